"""helmCharts."""

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field
from fleettree.importers.importing import data_of
from fleettree.importers.releases import chart_at, finished, go_values, helm_options, in_order, login
from fleettree.importers.sveltos.references import FLUX_SOURCES, Address, References, format_of

_FLUX_SCHEMES = {kind.lower(): kind for kind in FLUX_SOURCES}


def charts(references: References, given: Field) -> list[Json]:
    return in_order([release for chart in given if (release := _release(references, chart))])


def uninstalls(action: Field) -> bool:
    if action.choice("Install", "Uninstall") == "Install":
        return False
    action.warn("Uninstall removes the release only if this fleet installed it, or adopted it with `own`")
    return True


def _release(references: References, chart: Field) -> Json | None:
    if uninstalls(chart["helmChartAction"]):
        chart.data()
        return None
    chart.refusals(
        "signatureVerification provenanceVerification", "Pin the chart's digest with `fleettree lock`"
    )
    release = {"name": chart["releaseName"].text(), "namespace": chart["releaseNamespace"].text()}
    release |= _chart(references, chart) | options_of(chart["options"]) | _access(references, chart)
    return chart.placed(finished(release | values_of(references, chart)))


def options_of(options: Field) -> Json:
    return helm_options(
        options, options["installOptions"], options["upgradeOptions"], options["uninstallOptions"]
    )


def _chart(references: References, chart: Field) -> Json:
    url, version = chart["repositoryURL"].text(), chart["chartVersion"].text("")
    prefix = chart["repositoryName"].text("") + "/"
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in _FLUX_SCHEMES:
        return chart_at(url, chart["chartName"].text().removeprefix(prefix), version)
    chart["chartName"].data()
    namespace, name, path = [*rest.split("/", 2), "", ""][:3]
    kind = _FLUX_SCHEMES[scheme.lower()]
    return {"chart": references.folder(kind, Address(namespace, name, path), chart["repositoryURL"])}


def _access(references: References, chart: Field) -> Json:
    config = chart["registryCredentialsConfig"]
    config.refusals(
        "ca insecureSkipTLSVerify", "Add the registry's CA to this machine's trusted certificates"
    )
    config["key"].text("")
    access: Json = {"plainHttp": config["plainHTTP"].flag()}
    if not (reference := config["credentials"]):
        return access

    def make(at: Address) -> list[Json]:
        secret = references.job.need("Secret", at.namespace, at.name, reference)
        return [{"credentials": login(secret, chart["repositoryURL"].text())}]

    logins = references.entries(reference, make)
    if len(logins) > 1:
        raise reference.error("a login that differs by cluster is not supported. Give one name and namespace")
    return access | (logins[0] if logins else {})


def values_of(references: References, chart: Field) -> Json:
    """`values`, then the plain sources, then the templated ones."""
    values = go_values(chart["values"])
    layers = [layer for reference in chart["valuesFrom"] for layer in texts_from(references, reference)]
    layers.sort(key=lambda layer: layer["format"] == "go")
    return values | {"valuesTexts": [*values.get("valuesTexts", ()), *layers]}


def texts_from(references: References, reference: Field) -> list[Json]:
    kind, optional = reference["kind"].choice("ConfigMap", "Secret"), reference["optional"].flag()

    def make(at: Address) -> list[Json]:
        holder = references.document(kind, at, reference, optional)
        return [{"content": text} | format_of(holder) for text in data_of(holder).values()] if holder else []

    return references.entries(reference, make)
