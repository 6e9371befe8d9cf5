"""Kubernetes' own namespaces stay."""

from fleettree.objects.kinds import NAMESPACE, SYSTEM_NAMESPACES, Ref


def system_namespace(ref: Ref) -> str | None:
    return (
        "it is a system namespace" if ref.group_kind == NAMESPACE and ref.name in SYSTEM_NAMESPACES else None
    )
