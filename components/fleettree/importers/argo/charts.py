"""An Application's source that is a chart becomes a release."""

import glob
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fleettree.errors import FleetError, Problems
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import merge_values, parse, parse_values, read_text
from fleettree.importers.argo.git_generator import files_below
from fleettree.importers.argo.sources import Source
from fleettree.importers.fields import Field
from fleettree.importers.gitops.building import Made
from fleettree.importers.gitops.origins import Derived
from fleettree.importers.gitops.repositories import Repository, blamed_on, literal
from fleettree.importers.helm_settings import read_setting, setting_layer
from fleettree.importers.releases import chart_at
from fleettree.objects.reading import objects_in
from fleettree.sources import sops
from fleettree.sources.charts import chart_in, template

_OF_APPLICATIONS = "argocd-apps"
_EMITTED = ("Application", "ApplicationSet")


@dataclass(frozen=True)
class _ValuesFile:
    repository: Repository | None  # None for a file inside a remote chart
    path: str
    optional: bool = False

    def entry(self) -> str | Json:
        if self.repository is None:
            return {"path": literal(self.path), "inChart": True, "optional": self.optional}
        entry = self.repository.entry(self.path)
        return entry if "git" in entry else str(entry["path"])


class Chart:
    def __init__(self, source: Source) -> None:
        self._source, self._helm = source, source.given["helm"]
        helm = self._helm
        helm.notices(
            "version passCredentials skipTests skipSchemaValidation", "it changes only how Helm works"
        )
        helm.notices("kubeVersion apiVersions", "a chart sees the cluster's own")
        self._files = self._values_files()
        self.release: Json = {
            "name": helm["releaseName"].text(source.given.document.name),
            "namespace": helm["namespace"].text(source.namespace or "default"),
            **self._chart(),
            "valuesFiles": [each.entry() for each in self._files],
            "values": self._values(),
            "crds": "Skip" if helm["skipCrds"].flag() else "CreateReplace",
            "hooks": "argocd",
        }

    def _chart(self) -> Json:
        source = self._source
        if not source.is_remote_chart:
            if not source.repository.path(f"{source.path}/Chart.yaml").is_file():
                raise source.given["path"].error(f"there is no Chart.yaml in {source.path}")
            return source.repository.entry(source.path, "chart")
        url, name = source.given["repoURL"].text(), source.given["chart"].text("")
        source.given["path"].text("")
        if not name:
            url, _, name = url.rstrip("/").rpartition("/")
        place = source.hub.repositories.sources.chart_repository(url if "://" in url else f"oci://{url}")
        return chart_at(place, name, "" if source.revision in ("HEAD", "*") else source.revision)

    def _values_files(self) -> list[_ValuesFile]:
        """A file counts once, and one that is named outright keeps that place among the globs."""
        optional, problems = self._helm["ignoreMissingValueFiles"].flag(), Problems()
        found: list[tuple[_ValuesFile, bool]] = []
        for given in self._helm["valueFiles"]:
            with problems.collect():
                file = self._located(given, optional)
                with blamed_on(given):
                    found += [(each, each == file) for each in _existing(file)]
        problems.raise_any()
        named = {file for file, outright in found if outright}
        return list(dict.fromkeys(file for file, outright in found if outright or file not in named))

    def _located(self, given: Field, optional: bool = False) -> _ValuesFile:
        source, text = self._source, given.text().removeprefix("secrets://")
        if "://" in text:
            raise given.error(
                "values are not downloaded. Keep the file in the repository, with SOPS if secret"
            )
        first, _, rest = text.partition("/")
        if first.startswith("$") and (other := source.named.get(first[1:])):
            repository = source.hub.repositories.at(other["repoURL"], other["targetRevision"].text("HEAD"))
            return _ValuesFile(repository, posixpath.normpath(source.expanded(given, rest)), optional)
        if first.startswith("$") and not first.lstrip("${").startswith("ARGOCD_"):
            raise given.error(f"no source has the ref {first[1:]}")
        path = source.expanded(given, text)
        if source.is_remote_chart:
            return _ValuesFile(None, path.lstrip("/"), optional)
        # Joining drops the chart's folder before a leading slash, which stands for the repository's top.
        inside = posixpath.normpath(posixpath.join(source.path, path).lstrip("/"))
        return _ValuesFile(source.repository, inside, optional)

    def _values(self) -> Json:
        helm, text = self._helm, self._helm["values"].text("")
        own = helm["valuesObject"].mapping()
        if helm["valuesObject"].value is None:
            with blamed_on(helm["values"]):
                own = parse_values(text, "values")
        settings = [(each["name"], self._parameter(each)) for each in helm["parameters"]]
        settings += [
            (each["name"], self._text(self._located(each["path"]), each)) for each in helm["fileParameters"]
        ]
        for name, value in settings:
            path = name.text()
            below = self._over_files(own) if "[" in path else own
            with blamed_on(name):
                own = merge_values(own, setting_layer(below, path, value))
        return own

    def _parameter(self, given: Field) -> object:
        text = self._source.expanded(given, given["value"].text(""))
        return read_setting(text, as_text=given["forceString"].flag())

    def _text(self, file: _ValuesFile, asking: Field, hide: sops.Hide | None = None) -> str:
        """`hide` gives what stands for each encrypted value."""
        with blamed_on(asking):
            if file.repository is None:
                raise FleetError(f"{file.path} is inside a remote chart, and is needed to read this source")
            path = file.repository.path(file.path)
            shown = file.repository.tree.shown(path)
            text = read_text(path, shown)
            if not sops.is_encrypted(text):
                return text
            if hide is None:
                raise FleetError(
                    f"{shown} is encrypted, so it cannot go into a parameter. Use `valuesObject`"
                )
            encrypted = self._source.hub.repositories.sources.sops_file(path, shown)
            return encrypted.masked_documents(hide, manifests=False)

    def _over_files(self, own: Json, hide: sops.Hide | None = None) -> Json:
        merged: Json = {}
        for file in self._files:
            text = self._text(file, self._helm["valueFiles"], hide)
            with blamed_on(self._helm["valueFiles"]):
                merged = merge_values(merged, parse_values(text, file.path))
        return merge_values(merged, own)

    def is_or_wraps(self, name: str) -> bool:
        if self._source.is_remote_chart:
            return bool(self.release["chart"].rpartition("/")[2] == name)
        with suppress(FleetError, TypeError, AttributeError):  # Helm says what is wrong with the file
            file = self._source.repository.path(f"{self._source.path}/Chart.yaml")
            about = parse_values(read_text(file, file.name), file.name)
            return name in [each.get("name") for each in (about, *(about.get("dependencies") or ()))]
        return False

    def may_emit_applications(self) -> bool:
        """Rendering every chart to find out would need them all at hand whenever the files are loaded."""
        if self.is_or_wraps(_OF_APPLICATIONS) or _names_an_application(
            to_json(self.release["values"]).encode()
        ):
            return True
        if self._source.is_remote_chart:
            return False
        files = files_below(self._source.repository.folder(self._source.path))
        return any(
            _names_an_application(each.read_bytes())
            for each in files
            if each.suffix in (".yaml", ".yml", ".tpl")
        )

    def objects(self) -> list[Made]:
        """No key is used, so Argo CD's documents must come out the same whatever is encrypted."""
        own = self.release["values"]
        values = self._over_files(own, lambda cipher, _: sops.placeholder(cipher))
        blank, found = self._over_files(own, lambda *_: ""), self._rendered(values)
        if blank == values:
            return found
        try:
            others = self._rendered(blank)
        except FleetError:  # the chart requires one of them
            others = self._rendered(self._over_files(own, lambda *_: "another"))
        if _documents(found) != _documents(others):
            raise self._helm["valueFiles"].error(
                "the Applications that this chart makes depend on an encrypted value. "
                "Name the encrypted file in the `valueFiles` of the Application that needs it"
            )
        return found

    def _rendered(self, values: Json) -> list[Made]:
        source, release = self._source, self.release
        sources = source.hub.repositories.sources
        tree = sources.project
        which: Json = {
            key: value for key, value in release.items() if key in ("chart", "repository", "version")
        }
        if not source.is_remote_chart:
            tree, which = source.repository.tree, {"chart": source.repository.inner(source.path)}
        with blamed_on(source.given):
            text = template(chart_in(sources, tree, which), release["name"], release["namespace"], values)
            found = objects_in(parse(text, release["chart"]))
        return [Made(value, lambda value: Derived(value, [], source.given.location)) for value, _ in found]


def _documents(objects: list[Made]) -> list[Json]:
    return [each.value for each in objects if each.ref.group == "argoproj.io" and each.ref.kind in _EMITTED]


def _names_an_application(data: bytes) -> bool:
    return (
        b"argoproj.io/v1alpha1" in data
        and re.search(rb"""kind"?:\s*["']?Application(Set)?\b""", data) is not None
    )


def _existing(file: _ValuesFile) -> list[_ValuesFile]:
    if file.repository is None or file.repository.path(file.path).is_file():
        return [file]
    top: Path = file.repository.path(".")
    names = sorted(glob.glob(file.path, root_dir=top, recursive=True))  # noqa: PTH207 (it allows ..)
    if not names and not file.optional:
        raise FleetError(
            f"there is no values file {file.repository.tree.shown(file.repository.path(file.path))}"
        )
    return [_ValuesFile(file.repository, name, file.optional) for name in names if (top / name).is_file()]
