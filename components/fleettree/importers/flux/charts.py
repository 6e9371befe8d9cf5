"""Which chart a HelmRelease names, through its source."""

import posixpath

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.flux.common import path_in_source
from fleettree.importers.flux.holdings import Home
from fleettree.importers.flux.sources import POLLING, VERIFY, named, repository_of, source_of, spec_of
from fleettree.importers.gitops.repositories import Repository, blamed_on, literal
from fleettree.importers.releases import chart_at, login


def chart_of(home: Home, spec: Field) -> Json:
    """The fields of a release that say which chart it is."""
    if bool(spec["chart"]) == bool(spec["chartRef"]):
        raise spec.error("give exactly one of chart and chartRef")
    if spec["chart"]:
        spec["chart"]["metadata"].notice("no HelmChart object is made")
        return _by_name(home, spec["chart"]["spec"])
    reference = spec["chartRef"]
    kind = reference["kind"].choice("OCIRepository", "HelmChart", "ExternalArtifact")
    if kind == "ExternalArtifact":
        return _in_repository(repository_of(home, reference, "."), ".", reference)
    source = source_of(home, reference)
    chart = _by_name(home, source["spec"]) if kind == "HelmChart" else _from_registry(home, source)
    source.refuse_unknown_fields()
    return chart


def _by_name(home: Home, spec: Field) -> Json:
    _spec_of_chart(spec)
    reference, chart, version = spec["sourceRef"], spec["chart"].text(), spec["version"].text("")
    if reference["kind"].text() != "HelmRepository":
        chart = path_in_source(spec["chart"])
        repository = repository_of(home, reference, chart)
        own = _in_repository(repository, chart, spec["chart"])
        return own | _values_files(spec, repository, posixpath.join(chart, "values.yaml"))
    _, namespace, name = named(reference)
    version, files = "" if version == "*" else version, _values_files(spec, None, "values.yaml")
    if (mapped := home.job.source(namespace, name)) and not home.find(*named(reference)):
        return chart_at(mapped, chart, version) | files
    source = source_of(home, reference)
    source["spec"]["type"].choice("default", "oci")
    found = _remote(home, source, spec_of(source)["url"].text(), chart, version)
    source.refuse_unknown_fields()
    return found | files


def _spec_of_chart(spec: Field) -> None:
    spec.notices("interval accessFrom", POLLING)
    spec["reconcileStrategy"].notice("a release is upgraded whenever its chart's files change")
    spec["verify"].refuse(VERIFY)
    spec.refusals("suspend valuesFile", "Take it out")


def _in_repository(repository: Repository, chart: str, given: Field) -> Json:
    with blamed_on(given):
        return repository.entry(chart, "chart")


def _values_files(spec: Field, repository: Repository | None, own_values: str) -> Json:
    """Flux uses these in place of the chart's values, which is the same as over them if those come first."""
    files, optional = spec["valuesFiles"].texts(), spec["ignoreMissingValuesFiles"].flag()
    if files and posixpath.normpath(files[0].lstrip("/")) != posixpath.normpath(own_values.lstrip("/")):
        raise spec["valuesFiles"].error(f"a chart's own values always apply, so list {own_values} first")
    with blamed_on(spec["valuesFiles"]):
        entries = [
            repository.entry(each) if repository else {"path": literal(each), "inChart": True}
            for each in files
        ]
    return {"valuesFiles": [each | {"optional": optional} for each in entries[1:]]}


def _from_registry(home: Home, source: Foreign) -> Json:
    spec = spec_of(source)
    spec.notices("layerSelector ignore", "Helm takes the chart's layer whole")
    ref, (registry, _, chart) = spec["ref"], spec["url"].text().rstrip("/").rpartition("/")
    ref["semverFilter"].refuse("Narrow `semver`, or name a `tag`")
    digest, semver, tag = (ref[key].text("") for key in ("digest", "semver", "tag"))
    if not (digest or semver) and tag in ("", "latest"):
        raise ref.error("Helm cannot pull the tag `latest`. Give the chart's version as `tag`, or `semver`")
    spec["url"].warn(
        "Flux adds the digest to such a chart's version, and Helm does not. Labels that hold the version "
        "change at a takeover, which can restart Pods"
    )
    found = _remote(home, source, registry, chart, "" if digest else semver or tag.replace("_", "+"))
    if digest and found["chart"].startswith("oci://"):
        found["chart"] += f"@{digest}"
    return found


def _remote(home: Home, source: Foreign, url: str, chart: str, version: str) -> Json:
    spec = source["spec"]
    insecure, secret = spec["insecure"].flag(), spec["secretRef"]["name"].text("")
    if "://" not in url:
        raise spec["url"].error("must start with https://, http:// or oci://")
    place = home.job.source(source.namespace, source.name) or home.repositories.sources.chart_repository(url)
    found = chart_at(place, chart, version)
    if insecure and place.startswith("oci://"):
        found["plainHttp"] = True
    if secret and place == url:  # a login is for one host, so it does not follow `sources`
        if holder := home.find("Secret", source.namespace, secret):
            found["credentials"] = login(holder.document, url)
        else:
            spec["secretRef"].warn(f"the Secret {secret} is not in the files, so Helm's own logins are used")
    return found
