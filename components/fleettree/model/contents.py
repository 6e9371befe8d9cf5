"""What a document puts on clusters: manifests, releases, and the patches and checks over them."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from fleettree.model.base import Duration, Json, Model
from fleettree.model.selectors import LabelSelector, ObjectSelector

Target = Literal["cluster", "management"]
Format = Literal["literal", "jinja", "clusterctl", "kustomize"]


class Manifest(Model):
    path: str | None = Field(None, description="A file, folder or glob. *.j2 is rendered.")
    content: str | None = Field(None, description="YAML text, in place of a path.")
    objects: list[Json] | None = Field(None, description="Literal objects, in place of a path.")
    format: Format | None = Field(None, description="Default: by the file's name; literal for content.")
    namespace: str | None = Field(None, description="For objects that name none. A template.")
    create_namespaces: bool = Field(False, description="Create the objects' namespaces where missing.")
    target: Target | None = Field(None, description="Default in a Profile: cluster.")
    allow_empty: bool = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.path, self.content, self.objects].count(None) != 2:
            raise ValueError("give exactly one of path, content and objects")
        return self


class ValuesFile(Model):
    path: str
    optional: bool = False


class Credentials(Model):
    """Templates, so that they can call secret()."""

    username: str
    password: str


class Release(Model):
    name: str
    namespace: str = "default"
    chart: str = Field(description="A local chart, oci://…, or a name in `repository`.")
    repository: str | None = None
    version: str | None = None
    credentials: Credentials | None = Field(None, description="Default: Helm's own logins.")
    plain_http: bool = Field(False, description="For an OCI registry without TLS.")
    values: Json = {}
    values_files: list[str | ValuesFile] = []
    needs: list[str] = []
    crds: Literal["CreateReplace", "Create", "Skip"] = "CreateReplace"
    wait: bool | None = Field(None, description="Default: awaited at the profile's end, if that waits.")
    wait_for_jobs: bool = False
    timeout: Duration | None = None
    atomic: bool = Field(False, description="Roll back a failed upgrade; remove a failed install.")
    hooks: bool = Field(True, description="Run the chart's hooks.")
    target: Target | None = None
    via: Literal["helm", "flux"] = "helm"


class Contents(Model):
    manifests: list[Manifest] = []
    releases: list[Release] = []


class Patch(Model):
    patch: Json | list[Json] | str = Field(description="A strategic merge patch, or a JSON Patch list.")
    target: ObjectSelector | None = Field(None, description="Default: the object that the patch names.")
    cluster_selector: LabelSelector | None = Field(None, description="Default: every cluster.")
    cluster_names: list[str] = []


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
