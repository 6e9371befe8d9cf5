"""Refuses, by name, what the stock Kubernetes plugin would ignore."""

from collections.abc import Iterator

from fleettree.documents.lock import is_remote
from fleettree.documents.specs import Cluster, Profile, Provider
from fleettree.errors import Problem
from fleettree.objects.phases import is_hook
from fleettree.planning.plan import Leaf, Part, Plan

UNDER_STOCK = "under delivery: pulumi-kubernetes"


def check_stock_features(plan: Plan) -> Iterator[Problem]:
    environment = plan.environment
    if environment.fleet.spec.delivery == "guarded":
        return
    if environment.fleet.spec.shards > 1:
        yield Problem(f"shards do not work {UNDER_STOCK}", environment.fleet.where("spec", "shards"))
    if environment.fleet.spec.granularity != "object":
        where = environment.fleet.where("spec", "granularity")
        yield Problem(f"granularity: profile does not work {UNDER_STOCK}. Remove that line", where)
    for documents in (environment.clusters, environment.profiles, environment.providers):
        for document in filter(_replaces_crds, documents.values()):
            yield Problem(f"crds: CreateReplace does not work {UNDER_STOCK}. Use Create", document.where())
    for part, leaf in plan.leaves():
        for feature in _unsupported(part, leaf, asked=plan.revealed):
            yield Problem(
                f"{feature} does not work {UNDER_STOCK} ({part.title})", leaf.origin, part.owner.cluster
            )


def _replaces_crds(document: Cluster | Profile | Provider) -> bool:
    shared = document.spec.shared.releases if isinstance(document, Provider) else []
    return any(
        release.via == "helm" and "crds" in release.model_fields_set and release.crds == "CreateReplace"
        for release in (*document.spec.releases, *shared)
    )


def _unsupported(part: Part, leaf: Leaf, *, asked: bool) -> Iterator[str]:
    """Only a plan that has `asked` the clusters knows which of them exist."""
    release = leaf.body if leaf.id.is_release else {}
    used = {
        "adopt: keep": part.adopt == "keep",
        "adopting a release": part.adopt == "own" and release,
        "`ignore`": leaf.ignore,
        "a hook among the manifests": not release and is_hook(leaf.body),
        "hooks: argocd": release.get("hooks") == "argocd",
        "patching a release": "patches" in release,
        "plainHttp": release.get("plainHttp"),
        "a locked chart": "pin" in release and is_remote(release),
        "a chart from Git or a URL": {"git", "url"} & release.keys(),
        "a chart whose dependencies are not in its charts/ folder": "dependencies" in release,
        "cluster.live before the cluster exists": part.awaits_cluster and asked,
        "a top-level field named id or urn": {"id", "urn"} & leaf.body.keys(),
    }
    return (feature for feature, found in used.items() if found)
