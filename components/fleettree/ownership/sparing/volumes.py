"""Data cannot be made again from the files, so volumes and their claims stay."""

from fleettree.objects.kinds import VOLUMES, Ref


def volume(ref: Ref) -> str | None:
    return "it is a volume, and may hold data" if ref.group_kind in VOLUMES else None
