"""The keyword arguments of the components: a document's `spec`, with its top-level fields in snake_case.

What is nested inside them is spelled as in documents.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from fleettree.documents.specs import Adopt, Delivery, Granularity, Keep

Entry = Mapping[str, Any]


class FleetArgs(TypedDict, total=False):
    management: Entry
    vars: Entry
    delivery: Delivery
    granularity: Granularity
    delete_timeout: str
    max_deletions: int
    allow_empty: bool


class _OwnerArgs(TypedDict, total=False):
    manifests: Sequence[Entry]
    releases: Sequence[Entry]
    vars: Entry
    adopt: Adopt
    timeout: str


class ClusterArgs(_OwnerArgs, total=False):
    connection: Entry
    providers: Sequence[str]
    previous_names: Sequence[str]
    paused: bool
    protect: bool
    kube_version: str
    api_versions: Sequence[str]
    go_context: Mapping[str, Entry]


class _AddonArgs(_OwnerArgs, total=False):
    wait: bool
    patches: Sequence[Entry]
    ignore: Sequence[Entry]
    health_checks: Sequence[Entry]
    inputs: Sequence[Entry]
    reload: bool


class ProfileArgs(_AddonArgs, total=False):
    cluster_selector: Entry
    cluster_selectors: Sequence[Entry]
    cluster_names: Sequence[str]
    cluster_namespace: str
    all_clusters: bool
    except_clusters: Sequence[str]
    depends_on: Sequence[str | Entry]
    tier: int
    stop_matching_behavior: Literal["WithdrawPolicies", "LeavePolicies"]
    on_retirement: Literal["withdraw", "leave"]
    keep: Sequence[Keep]
    rollout: Entry


class ProviderArgs(_AddonArgs, total=False):
    family: str
    depends_on: Sequence[str]
    shared: Entry
    include_crds: bool
    include_namespace: bool
