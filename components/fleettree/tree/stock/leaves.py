"""`delivery: pulumi-kubernetes`: each leaf as a resource of the stock Kubernetes plugin."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version

import pulumi

from fleettree.errors import Problems
from fleettree.formats.fields import seconds
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import CASCADING_KINDS, CRD, NAMESPACE, annotations_of, with_metadata
from fleettree.ownership.facts import Delete, RemovalFacts
from fleettree.ownership.leaves import LeafId
from fleettree.ownership.marks import Claim, KeepWhen
from fleettree.ownership.verdicts import decide
from fleettree.stack import stored
from fleettree.stack.nodes import Key, Node
from fleettree.stack.resources import Stored
from fleettree.stack.stored import ResourceSettings, Secret
from fleettree.tree.graph import FLEET_OWNER
from fleettree.tree.preparing import RunInputs
from fleettree.tree.stock.providers import ADOPTING, StockProviders

_RELEASE = "kubernetes:helm.sh/v3:Release"
_WAIT_FOR = "pulumi.com/waitFor"
_TIMEOUT = "pulumi.com/timeoutSeconds"


@dataclass(frozen=True, kw_only=True)
class StockLeaf:
    type: str
    inputs: Json
    retained: bool
    adopting: bool
    protected: bool = False
    delete_timeout: str | None = None
    former_urn: str | None = None

    def options(self, provider: pulumi.ProviderResource) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(
            provider=provider,
            version=version("pulumi-kubernetes"),
            aliases=[self.former_urn] if self.former_urn else None,
            retain_on_delete=self.retained,
            protect=self.protected or None,
            custom_timeouts=pulumi.CustomTimeouts(delete=self.delete_timeout),
        )


def stock_leaves(
    nodes: Iterable[Node], run_inputs: RunInputs, providers: StockProviders
) -> dict[Key, StockLeaf]:
    """Raises BadInput if an object cannot keep its resource."""
    state, problems, leaves = run_inputs.state, Problems(), {}
    before = {run_inputs.names.object_of(each.leaf): each for each in state.leaves}
    for node in (each for each in nodes if each.key.is_leaf):
        leaf = LeafId.parse(node.key.name)
        if node.owner in run_inputs.frozen or node.inputs.keys() == {"terms"}:
            leaves[node.key] = _replayed(state.nodes[node.key])
            continue
        old = before.get(run_inputs.names.object_of(leaf))
        if old and providers.identifier(old.leaf.cluster) != providers.identifier(leaf.cluster):
            problems.add(
                f"{leaf.ref} cannot move from {old.leaf.cluster} to {leaf.cluster} without being deleted, "
                "under delivery: pulumi-kubernetes. Use previousNames, "
                "or remove it now and add it in the next run"
            )
        cluster = run_inputs.environment.clusters.get(leaf.owner.cluster or "")
        leaves[node.key] = _planned(leaf, node.inputs, old, protected=bool(cluster and cluster.spec.protect))
    problems.raise_any()
    return leaves


def _replayed(old: Stored) -> StockLeaf:
    resource = old.resource
    delete_timeout = (resource.get("customTimeouts") or {}).get("delete")
    return StockLeaf(
        type=resource["type"],
        inputs=old.given,
        retained=bool(resource.get("retainOnDelete")),
        adopting=resource["provider"].rpartition("::")[0].endswith(ADOPTING),
        protected=bool(resource.get("protect")),
        delete_timeout=f"{delete_timeout}s" if delete_timeout else None,
    )


def _planned(leaf: LeafId, inputs: Json, old: Stored | None, *, protected: bool) -> StockLeaf:
    settings, plain = ResourceSettings.parse(inputs["terms"]), stored.revealed(inputs)
    keep_when = frozenset(map(KeepWhen, settings.keep_when))
    retained = bool(keep_when & {KeepWhen.ON_MISMATCH, KeepWhen.ON_RETIREMENT, KeepWhen.DROPPED})
    if leaf.is_release:
        type_, given = _RELEASE, _release_inputs(stored.release_in(plain), settings)
    else:
        manifest = json.loads(plain["manifest"])
        type_ = (
            f"kubernetes:{leaf.ref.group or 'core'}/{manifest['apiVersion'].split('/')[-1]}:{leaf.ref.kind}"
        )
        given = _manifest_inputs(manifest, leaf, settings, secret=isinstance(inputs["manifest"], Secret))
        retained = retained or _stays(manifest, leaf, settings)
    return StockLeaf(
        type=type_,
        inputs=given,
        retained=retained,
        adopting=settings.adopt == "own" or (retained and leaf.ref.group_kind in CASCADING_KINDS),
        protected=protected,
        delete_timeout=settings.delete_timeout,
        former_urn=old.resource["urn"] if old else None,
    )


def _stays(manifest: Json, leaf: LeafId, settings: ResourceSettings) -> bool:
    keep_when = frozenset(map(KeepWhen, settings.keep_when))
    verdict = decide(RemovalFacts(manifest=manifest, claim=Claim("", leaf, "", keep_when=keep_when)))
    if not isinstance(verdict, Delete):
        return True
    # Nothing looks inside a Namespace or CRD before it goes, so it goes only where that was asked for.
    return bool(verdict.conditions) and (settings.implicit or not _included(leaf, keep_when))


def _included(leaf: LeafId, keep_when: frozenset[KeepWhen]) -> bool:
    """By a Provider's includeCRDs or includeNamespace."""
    kept = KeepWhen.NAMESPACES if leaf.ref.group_kind == NAMESPACE else KeepWhen.CRDS
    return not leaf.owner.cluster and leaf.owner != FLEET_OWNER and kept not in keep_when


def _manifest_inputs(manifest: Json, leaf: LeafId, settings: ResourceSettings, *, secret: bool) -> Json:
    # A marker awaits workloads at their part's end. skipAwait would also skip the wait for their deletion.
    ready = "condition=Ready" if settings.wait else "jsonpath={.metadata.name}"
    waits = {
        _WAIT_FOR: "condition=Established" if leaf.ref.group_kind == CRD else ready,
    } | ({_TIMEOUT: str(math.ceil(seconds(settings.timeout)))} if settings.wait else {})
    manifest = with_metadata(manifest, annotations=waits | annotations_of(manifest))
    if not secret:
        return manifest
    metadata = {
        key: value if key in ("name", "namespace") else Secret(value)
        for key, value in manifest["metadata"].items()
    }
    hidden = {key: Secret(value) for key, value in manifest.items() if key not in ("apiVersion", "kind")}
    return manifest | hidden | {"metadata": metadata}


def _release_inputs(release: Json, settings: ResourceSettings) -> Json:
    repository = {"repo": release["repository"]} if "repository" in release else {}
    repository |= {key: Secret(value) for key, value in release.get("credentials", {}).items()}
    inputs = {
        "name": release["name"],
        "namespace": release["namespace"],
        "chart": release["chart"],
        "version": release.get("version"),
        "repositoryOpts": repository or None,
        "values": Secret(release["values"]),
        "resetValues": True,
        # The plugin would not notice an edit to a local chart's templates.
        "description": release.get("pin", {}).get("digest"),
        "skipCrds": release.get("crds") == "Skip",
        "skipAwait": not settings.wait,
        "waitForJobs": release.get("waitForJobs", False),
        "atomic": release.get("atomic", False),
        "disableWebhooks": not release.get("hooks", True),
        "timeout": math.ceil(seconds(release.get("timeout", settings.timeout))),
    }
    return {key: value for key, value in inputs.items() if value is not None}
