"""What a document puts on clusters: manifests, releases, and the patches and checks over them."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from fleettree.documents.remotes import Remote
from fleettree.formats.fields import Duration, Model
from fleettree.formats.json_text import Json
from fleettree.objects.selectors import LabelSelector, ObjectSelector

Target = Literal["cluster", "management"]
Format = Literal["literal", "jinja", "clusterctl", "kustomize", "go"]


class ForClusters(Model):
    """An entry that may be for some of its document's clusters only. The three fields are united."""

    cluster_selector: LabelSelector | None = Field(None, description="Default: every cluster.")
    cluster_selectors: list[LabelSelector] = []
    cluster_names: list[str] = []

    @property
    def for_all(self) -> bool:
        return self.cluster_selector is None and not self.cluster_selectors and not self.cluster_names

    def picks(self, name: str, labels: Mapping[str, str]) -> bool:
        selectors = (self.cluster_selector, *self.cluster_selectors)
        return name in self.cluster_names or any(each and each.matches(labels) for each in selectors)


class Kustomize(Model):
    files: dict[str, str] = Field({}, description="A folder's files by name; `path` is then inside it.")
    components: list[str] = Field([], description="Folders, relative to `path`.")
    edits: Json = Field({}, description="Fields to lay on the folder's own kustomization.")
    values: dict[str, str] | None = Field(None, description="Makes the output a Go template over these.")


class Manifest(Remote, ForClusters):
    path: str | None = Field(None, description="A file, folder or glob. *.j2 is rendered.")
    content: str | None = Field(None, description="YAML text, in place of a path.")
    objects: list[Json] | None = Field(None, description="Literal objects, in place of a path.")
    format: Format | None = Field(None, description="Default: by the file's name; literal for content.")
    namespace: str | None = Field(None, description="For objects that name none. A template.")
    create_namespaces: bool = Field(False, description="Create the objects' namespaces where missing.")
    target: Target | None = Field(None, description="Default in a Profile: cluster.")
    allow_empty: bool = False
    last_wins: bool = Field(False, description="Of an object that this entry gives twice, take the last.")
    force_namespace: bool = Field(False, description="`namespace` replaces the objects' own.")
    annotations: dict[str, str] = Field({}, description="Added to each object.")
    labels: dict[str, str] = Field({}, description="Added to each object's own metadata.")
    exclude: list[ObjectSelector] = Field([], description="Objects to leave out.")
    substitute: dict[str, str] | None = Field(None, description="Fills in ${NAME} as Flux does. Templates.")
    secret: bool = Field(False, description="Never show more of these objects than their names.")
    kustomize: Kustomize | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        path = "." if self.is_elsewhere else self.path
        if [path, self.content, self.objects].count(None) != 2:
            raise ValueError("give exactly one of path, content and objects; git and url go with path")
        if self.is_elsewhere and self.kustomize and self.kustomize.files:
            raise ValueError("`kustomize.files` cannot go with git or url")
        return self

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if self.kustomize and self.format != "kustomize":
            raise ValueError("`kustomize` needs format: kustomize")
        if self.force_namespace and not self.namespace:
            raise ValueError("forceNamespace needs `namespace`")
        if self.objects is not None and self.format == "go":
            raise ValueError("format: go needs `path` or `content`")
        return self


class ValuesFile(Remote):
    path: str
    optional: bool = False
    in_chart: bool = Field(False, description="`path` is inside the release's chart.")

    @model_validator(mode="after")
    def _in_one_place(self) -> Self:
        if self.in_chart and self.is_elsewhere:
            raise ValueError("inChart cannot go with git or url")
        return self


class ValuesText(ForClusters):
    content: str | None = Field(None, description="Helm values as YAML text.")
    path: str | None = Field(None, description="In place of content: a values file that wins over `values`.")
    format: Literal["literal", "go"] = "literal"
    secret: bool = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.content is None) == (self.path is None):
            raise ValueError("give either content or path")
        if self.path is not None and self.format == "go":
            raise ValueError("format: go needs `content`")
        return self


class Input(ForClusters):
    """An object that Go templates can read. It is not deployed."""

    id: str = Field(description="Its name in getResource and .MgmtResources.")
    object: Json


class Credentials(Model):
    """Templates, so that they can call secret()."""

    username: str
    password: str


class Release(Remote, ForClusters):
    name: str
    namespace: str = "default"
    chart: str = Field(description="A local chart, oci://…, or a name in `repository`.")
    repository: str | None = None
    version: str | None = None
    credentials: Credentials | None = Field(None, description="Default: Helm's own logins.")
    plain_http: bool = Field(False, description="For an OCI registry without TLS.")
    values: Json = {}
    values_files: list[str | ValuesFile] = []
    values_texts: list[ValuesText] = Field([], description="Merged in order, over `values`.")
    format: Literal["jinja", "go"] = Field(
        "jinja", description="With go, the names are Go templates, and `values` and `credentials` literal."
    )
    needs: list[str] = []
    crds: Literal["CreateReplace", "Create", "Skip"] = "CreateReplace"
    wait: bool | None = Field(None, description="Default: awaited at the profile's end, if that waits.")
    wait_for_jobs: bool = False
    timeout: Duration | None = None
    atomic: bool = Field(False, description="Roll back a failed upgrade; remove a failed install.")
    hooks: bool | Literal["argocd"] = Field(
        True, description="Run the chart's hooks. With argocd, Argo CD's annotations make hooks too."
    )
    target: Target | None = None
    via: Literal["helm", "flux"] = "helm"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.is_elsewhere and (self.repository or "://" in self.chart):
            raise ValueError("with git or url, `chart` is a folder inside it, and there is no `repository`")
        if self.hooks == "argocd" and self.via == "flux":
            raise ValueError("Flux does not read Argo CD's annotations, so hooks: argocd cannot go with it")
        return self


class Contents(Model):
    manifests: list[Manifest] = []
    releases: list[Release] = []


class Patch(ForClusters):
    patch: Json | list[Json] | str = Field(description="A strategic merge patch, or a JSON Patch list.")
    target: ObjectSelector | None = Field(None, description="Default: the object that the patch names.")
    format: Literal["jinja", "go", "literal"] = "jinja"
    secret: bool = Field(False, description="Never show more of what it patches than the names.")
    lenient: bool = Field(False, description="On manifests, `add` makes missing maps and `remove` may miss.")


class Ignore(Model):
    paths: list[str] = Field(description="JSON Pointers to fields that another controller owns.")
    target: ObjectSelector = ObjectSelector()


class HealthCheck(Model):
    api_version: str
    kind: str
    name: str
    namespace: str | None = None
    target: Target | None = None
    json_path: str = Field(description="Must find something; with `equals`, only that value.")
    equals: Any = None
