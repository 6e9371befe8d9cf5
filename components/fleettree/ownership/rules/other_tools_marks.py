"""Whoever marked an object so that another tool would not delete it wants it to stay."""

from dataclasses import dataclass

from fleettree.objects.kinds import (
    annotations_of,
    labels_of,
)
from fleettree.ownership.facts import Keep, Reason, RemovalFacts

# Each key, with the values that keep an object. Some of these tools read labels as well as annotations.
_KEEPING = {
    "helm.sh/resource-policy": {"keep"},
    "kustomize.toolkit.fluxcd.io/prune": {"disabled"},
    "kustomize.toolkit.fluxcd.io/reconcile": {"disabled"},
    "kustomize.toolkit.fluxcd.io/ssa": {"ignore"},
    "argocd.argoproj.io/sync-options": {"prune=false", "delete=false", "prune=confirm", "delete=confirm"},
    "kapp.k14s.io/delete-strategy": {"orphan"},
    "cli-utils.sigs.k8s.io/on-remove": {"keep"},
    "client.lifecycle.config.k8s.io/deletion": {"detach"},
}


@dataclass(frozen=True)
class MarkedToStay(Reason):
    words = "it is {marked} {key}: {value}"
    marked: str
    key: str
    value: str


def check(facts: RemovalFacts) -> Keep | None:
    marks = {"annotated": annotations_of(facts.manifest), "labelled": labels_of(facts.manifest)}
    for marked, entries in marks.items():
        for key, keeping in _KEEPING.items():
            for value in str(entries.get(key)).split(","):
                if value.strip().lower() in keeping:
                    return Keep(MarkedToStay(marked, key, value.strip()))
    return None
