"""The Fleet, Cluster, Profile and Provider documents."""

import re
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from fleettree.documents.contents import Contents, HealthCheck, Ignore, Input, Patch
from fleettree.errors import Location
from fleettree.formats.fields import Duration, Model, Name, OwnerName
from fleettree.formats.json_text import FieldPath, Json
from fleettree.objects.selectors import LabelSelector

API_VERSION = "fleettree.dev/v1"

Adopt = Literal["never", "keep", "own"]
Keep = Literal["dropped", "crds", "chartCrds", "createdNamespaces"]
Granularity = Literal["object", "profile"]
Delivery = Literal["guarded", "pulumi-kubernetes"]


class Metadata(Model):
    name: Name
    namespace: str = "default"
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class OwnerMetadata(Metadata):
    name: OwnerName


class Document(Model):
    api_version: Literal["fleettree.dev/v1"] = "fleettree.dev/v1"
    metadata: Metadata

    _origin: Location | None = PrivateAttr(None)
    _lines: dict[FieldPath, int] = PrivateAttr(default_factory=dict)

    @property
    def name(self) -> str:
        return self.metadata.name

    def placed(self, origin: Location | None, lines: dict[FieldPath, int] | None = None) -> Self:
        """Records where the document and its fields were read from."""
        self._origin, self._lines = origin, lines or {}
        return self

    def where(self, *path: str | int) -> Location | None:
        """The line of a field, or of the nearest field around it that the file has."""
        if self._origin is None:
            return None
        while path and path not in self._lines:
            path = path[:-1]
        return Location(self._origin.file, self._lines[path]) if path else self._origin


class SecretRef(Model):
    name: str
    namespace: str | None = Field(None, description="Default: the cluster's namespace.")
    key: str = "value"


class Connection(Model):
    kubeconfig: str | None = Field(None, description="A file. Default: $KUBECONFIG, else ~/.kube/config.")
    context: str | None = None
    secret_ref: SecretRef | None = Field(None, description="A kubeconfig Secret on the management cluster.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.secret_ref and self.kubeconfig:
            raise ValueError("give kubeconfig or secretRef, not both")
        if not self.secret_ref and not self.context:
            raise ValueError("context is required: the current context is never used")
        return self


class FleetSpec(Model):
    management: Connection | None = None
    include: list[str] = []
    vars: dict[str, Any] = {}
    delivery: Delivery = "guarded"
    granularity: Granularity = Field(
        "object", description="Whether a Pulumi resource stands for one manifest, or for all of a profile's."
    )
    delete_timeout: Duration = "5m"
    max_deletions: int = Field(100, ge=0, description="The most that one `up` may delete.")
    shards: int = Field(1, ge=1, le=1000, description="How many stacks the clusters are spread over.")
    allow_empty: bool = Field(False, description="Lets one `up` retire every cluster.")
    sources: dict[str, str] = Field(
        {},
        description="The folder that stands for a repository's URL, or for URL#ref. By a Flux source's name, "
        "its folder or chart repository.",
    )
    plugins: dict[str, Literal["kustomize", "helm", "directory"]] = Field(
        {}, description="Argo CD's plugins that do no more than one of these."
    )

    @model_validator(mode="after")
    def _management_is_a_file(self) -> Self:
        if self.management and self.management.secret_ref:
            raise ValueError("management needs a kubeconfig file: there is no cluster to read a Secret from")
        return self


class Fleet(Document):
    kind: Literal["Fleet"] = "Fleet"
    spec: FleetSpec = FleetSpec()


class ClusterSpec(Contents):
    connection: Connection | None = Field(None, description="Needed once something targets the cluster.")
    providers: list[str] = []
    roots: list[str] = Field([], description="Folders of Flux or Argo CD files whose own cluster this is.")
    vars: dict[str, Any] = {}
    previous_names: list[OwnerName] = []
    paused: bool = Field(False, description="Leave the cluster exactly as it is.")
    protect: bool = Field(False, description="Refuse every removal until an `up` has unset this.")
    adopt: Adopt = "never"
    timeout: Duration = "5m"
    go_context: dict[str, Json] = Field({}, description="Objects for Go templates, such as Cluster.")
    kube_version: str | None = Field(None, description="What charts see offline, such as 1.33.2.")
    api_versions: list[str] = Field([], description="APIs beyond the built-in ones that charts see offline.")

    @field_validator("kube_version")
    @classmethod
    def _is_a_version(cls, text: str | None) -> str | None:
        if text is not None and not re.fullmatch(r"v?\d+\.\d+(\.\d+)?([-+][-+.\w]+)?", text):
            raise ValueError("expected a version of Kubernetes, such as 1.33.2")
        return text


class Cluster(Document):
    kind: Literal["Cluster"] = "Cluster"
    metadata: OwnerMetadata
    spec: ClusterSpec = ClusterSpec()

    @property
    def first_name(self) -> str:
        """For what must stay the same across a rename."""
        return (self.spec.previous_names or [self.name])[0]


class Dependency(Model):
    name: str
    optional: bool = Field(False, description="Only orders; the other profile need not match.")


class Rollout(Model):
    waves: list[LabelSelector] = Field([], description="Clusters that match none go last.")
    max_update: int | str | None = Field(None, description="Clusters at a time: a count, or such as 25%.")
    soak: Duration | None = Field(None, description="How long a wave must stay healthy before the next.")
    max_failures: int | str = Field(0, description="Of each wave's clusters: a count, or such as 10%.")

    @model_validator(mode="after")
    def _positive(self) -> Self:
        size = str(self.max_update).removesuffix("%")
        if self.max_update is not None and not (size.isdecimal() and int(size) > 0):
            raise ValueError("maxUpdate must be a count above 0, or a percentage such as 25%")
        if not str(self.max_failures).removesuffix("%").isdecimal():
            raise ValueError("maxFailures must be a count, or a percentage such as 10%")
        return self

    def failures_allowed(self, wave_size: int) -> int:
        """Never all of a wave, which would then have proven nothing."""
        limit = str(self.max_failures)
        asked = wave_size * int(limit[:-1]) // 100 if limit.endswith("%") else int(limit)
        return min(asked, max(wave_size - 1, 0))


class AddonSpec(Contents):
    """What Profiles and Providers have in common."""

    adopt: Adopt = "never"
    wait: bool = True
    timeout: Duration = "5m"
    vars: dict[str, Any] = {}
    patches: list[Patch] = []
    ignore: list[Ignore] = []
    health_checks: list[HealthCheck] = []
    inputs: list[Input] = []
    reload: bool = Field(False, description="Restart workloads when a ConfigMap or Secret here changes.")


class ProfileSpec(AddonSpec):
    cluster_selector: LabelSelector = Field(LabelSelector(), description="Empty matches nothing.")
    cluster_names: list[str] = []
    all_clusters: bool = False
    cluster_selectors: list[LabelSelector] = Field([], description="More selectors; any one may match.")
    cluster_namespace: str | None = Field(None, description="Only clusters of this namespace.")
    except_clusters: list[str] = Field([], description="Never these, whatever else picks them.")
    depends_on: list[str | Dependency] = []
    tier: int = Field(100, description="The lower tier wins an object that two profiles want.")
    stop_matching_behavior: Literal["WithdrawPolicies", "LeavePolicies"] = "WithdrawPolicies"
    on_retirement: Literal["withdraw", "leave"] = "withdraw"
    keep: list[Keep] = Field([], description="What removal leaves on the cluster.")
    rollout: Rollout | None = None

    @property
    def dependencies(self) -> list[Dependency]:
        return [Dependency(name=each) if isinstance(each, str) else each for each in self.depends_on]


class Profile(Document):
    kind: Literal["Profile"] = "Profile"
    spec: ProfileSpec = ProfileSpec()

    def picks(self, cluster: Cluster) -> str | None:
        """The field by which the profile picks the cluster, if it does."""
        spec, metadata = self.spec, cluster.metadata
        if cluster.name in spec.except_clusters or spec.cluster_namespace not in (None, metadata.namespace):
            return None
        if spec.all_clusters:
            return "allClusters"
        if cluster.name in spec.cluster_names:
            return "clusterNames"
        for selector in (spec.cluster_selector, *spec.cluster_selectors):
            if not selector.empty and selector.matches(metadata.labels):
                return "clusterSelector" if selector is spec.cluster_selector else "clusterSelectors"
        return None


class ProviderSpec(AddonSpec):
    family: OwnerName | None = Field(None, description="Default: the provider's name.")
    depends_on: list[str] = []
    shared: Contents = Contents()
    include_crds: bool = Field(False, alias="includeCRDs")
    include_namespace: bool = False


class Provider(Document):
    kind: Literal["Provider"] = "Provider"
    metadata: OwnerMetadata
    spec: ProviderSpec = ProviderSpec()

    @property
    def family(self) -> str:
        return self.spec.family or self.name


KINDS: dict[str, type[Document]] = {kind.__name__: kind for kind in (Fleet, Cluster, Profile, Provider)}
