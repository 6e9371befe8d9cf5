"""A release that changes its installer is one release under two leaves. Removing either uninstalls it."""

from collections.abc import Callable, Iterable, Iterator

from fleettree.changes.removals import Fate, Removal, renames
from fleettree.formats.json_text import Json
from fleettree.objects.flux_releases import release_made_by
from fleettree.objects.kinds import FLUX_RELEASE, Ref
from fleettree.ownership.leaves import LeafId
from fleettree.planning.plan import Plan


def wanted_yet_uninstalled(
    removals: Iterable[Removal], plan: Plan, place_of: Callable[[str], str]
) -> Iterator[str]:
    """Says why each such removal is refused."""
    renamed = renames(plan)

    def installed_by(leaf: LeafId, body: Json | None) -> tuple[str, Ref] | None:
        if leaf.is_release:
            return place_of(renamed.get(leaf.cluster, leaf.cluster)), leaf.ref
        if leaf.ref.group_kind != FLUX_RELEASE or body is None:
            return None
        cluster = leaf.owner.name if "kubeConfig" in (body.get("spec") or {}) else leaf.cluster
        return place_of(renamed.get(cluster, cluster)), release_made_by(body)

    going = {
        release: each.held.id
        for each in removals
        if each.fate is Fate.DELETED and (release := installed_by(each.held.id, each.held.manifest))
    }
    for part, leaf in plan.leaves() if going else ():
        if (release := installed_by(leaf.id, leaf.body)) and (old := going.get(release)):
            yield (
                f"removing {old.ref} of {old.owner} would uninstall {release[1]}, which {part.title} still "
                f"wants as {leaf.id.ref}. Keep its `via` and its cluster's previousNames as they were, or "
                "remove it in one run and add it in the next"
            )
