"""One source of an Application: where it is, which kind it is, and the variables that it may use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from fleettree.formats.yaml_reading import merge_values, parse_values, read_text
from fleettree.importers.argo.clusters import Hub
from fleettree.importers.fields import Field
from fleettree.importers.gitops.repositories import Repository, blamed_on
from fleettree.sources import kustomization_file

_KINDS = ("helm", "kustomize", "directory")
_VARIABLE = re.compile(r"\$(?:(\$)|\{([^}]*)\}|(\d|\w+))")


@dataclass(frozen=True)
class Source:
    hub: Hub
    given: Field
    namespace: str  # the destination's
    named: Mapping[str, Field]  # the Application's sources that have a `ref`

    @property
    def path(self) -> str:
        return self.given["path"].text(".")

    @property
    def revision(self) -> str:
        return self.given["targetRevision"].text("HEAD")

    @property
    def is_remote_chart(self) -> bool:
        return bool(self.given["chart"].text("")) or self.given["repoURL"].text().startswith("oci://")

    @cached_property
    def repository(self) -> Repository:
        return self.hub.repositories.at(self.given["repoURL"], self.revision)

    def with_overrides(self) -> "Source":
        """A folder can change its own source's options, in files beside what it deploys."""
        if self.is_remote_chart:
            return self
        repository, value = self.repository, self.given.value
        fixed = {key: value.get(key) for key in ("repoURL", "path", "chart", "targetRevision")}
        with blamed_on(self.given["path"]):
            folder = repository.folder(self.path)
            for name in (".argocd-source.yaml", f".argocd-source-{self.given.document.name}.yaml"):
                if (folder / name).is_file():
                    shown = repository.tree.shown(file := repository.path(f"{self.path}/{name}"))
                    value = merge_values(value, parse_values(read_text(file, shown), shown)) | fixed
        return replace(self, given=replace(self.given, value=value))

    def kind(self) -> str:
        explicit = [
            each
            for each in _KINDS
            if isinstance(block := self.given[each].value, dict) and any(block.values())
        ]
        if len(explicit) > 1:
            raise self.given.error(f"a source cannot have both {explicit[0]} and {explicit[1]}")
        kind = self._kind_of_plugin() or next(iter(explicit), None) or self._kind_by_files()
        for other in set(_KINDS) - {kind}:
            self.given[other].mapping()
        return kind

    def _kind_by_files(self) -> str:
        if self.is_remote_chart:
            return "helm"
        folder = self.repository.folder(self.path)
        if kustomization_file.file_in(folder):
            return "kustomize"
        return "helm" if (folder / "Chart.yaml").is_file() else "directory"

    def _kind_of_plugin(self) -> str | None:
        plugin = self.given["plugin"]
        if plugin.value is None:
            return None
        name = plugin["name"].text("")
        if name not in self.hub.job.fleet.spec.plugins:
            raise plugin.error(
                "not supported, since it is a program on Argo CD's server. If it does no more than run "
                f"kustomize or helm, say so in the Fleet: plugins: {{{name or 'NAME'}: kustomize}}"
            )
        plugin.refusals("env parameters", "No plugin runs, so nothing would read this")
        return self.hub.job.fleet.spec.plugins[name]

    def expanded(self, given: Field, text: str) -> str:
        """Fills in Argo CD's variables. As there, any other name becomes empty."""
        document = self.given.document
        variables = {
            "ARGOCD_APP_NAME": document.name,
            "ARGOCD_APP_NAMESPACE": self.namespace,
            "ARGOCD_APP_PROJECT_NAME": document["spec"]["project"].text("default"),
            "ARGOCD_APP_SOURCE_PATH": self.given["path"].text(""),
            "ARGOCD_APP_SOURCE_REPO_URL": self.given["repoURL"].text(),
            "ARGOCD_APP_SOURCE_TARGET_REVISION": self.given["targetRevision"].text(""),
        }

        def value(found: re.Match[str]) -> str:
            name = found[2] or found[3] or ""
            if name.startswith(("ARGOCD_APP_REVISION", "KUBE_VERSION", "KUBE_API_VERSIONS")):
                raise given.error(f"${name} is not known from the files. Write its value here")
            return found[1] or variables.get(name, "")

        return _VARIABLE.sub(value, text)
