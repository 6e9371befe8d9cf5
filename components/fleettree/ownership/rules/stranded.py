"""Flux lets a HelmRelease go without uninstalling it, if it is suspended or has no kubeconfig."""

from dataclasses import dataclass

from fleettree.ownership.facts import Reason, Refuse, RemovalFacts


class Suspended(Reason):
    words = (
        "it is suspended, so Flux would drop it and leave its release installed. Resume it and run again, "
        "or detach to leave the release on purpose."
    )


@dataclass(frozen=True)
class KubeconfigLost(Reason):
    words = (
        "it has lost its kubeconfig ({error}), so Flux would drop it and leave its release installed. "
        "Restore the Secret, or declare the cluster gone: fleettree retire --gone"
    )
    error: str


def check(facts: RemovalFacts) -> Refuse | None:
    if not facts.flux_must_uninstall:
        return None
    if facts.manifest["spec"].get("suspend"):
        return Refuse(Suspended())
    return Refuse(KubeconfigLost(facts.kubeconfig_lost)) if facts.kubeconfig_lost else None
