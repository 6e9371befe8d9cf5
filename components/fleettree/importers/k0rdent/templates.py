"""Finds a template, and the chart that it stands for."""

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import Import
from fleettree.importers.releases import chart_at, login

GROUPS = ("k0rdent.mirantis.com", "hmc.mirantis.com")
SYSTEM_NAMESPACE = "kcm-system"

_FLUX = "source.toolkit.fluxcd.io"


def documents_of(job: Import, *kinds: str) -> list[Foreign]:
    return [each for group in GROUPS for each in job.of(group, *kinds)]


def find(job: Import, kind: str, namespace: str, name: str) -> Foreign | None:
    """k0rdent copies templates and credentials from its own namespace, and its charts give them none."""
    for place in (namespace, SYSTEM_NAMESPACE, "hmc-system"):
        if found := job.find(kind, place, name):
            return found
    found = job.find(kind, "default", name)
    return found if found and not found.metadata.get("namespace") else None


def need(job: Import, kind: str, namespace: str, name: Field) -> Foreign:
    return find(job, kind, namespace, name.text()) or job.need(kind, namespace, name.text(), name)


def chart_of(job: Import, template: Foreign) -> Json:
    spec = template["spec"]
    for about in ("providers", "providerContracts", "capiContracts", "k8sVersion", "version"):
        spec[about].data()
    spec["k8sConstraint"].notice("the cluster's version is not checked")
    helm = spec["helm"]
    if source := helm["chartSource"]:
        local = source["localSourceRef"]
        source["remoteSourceSpec"].refuse("Check it out, and use localSourceRef with the Fleet's `sources`")
        source["deploymentType"].refuse("Use a fleettree Profile with target: management", harmless="Remote")
        chart = _from_source(job, template, local, source["path"].text("."), "")
    elif reference := helm["chartRef"]:
        chart = _referred_chart(job, template, reference)
    else:
        chart = _from_chart_spec(job, template, helm["chartSpec"])
    job.problems.found += template.unknown_fields()
    return chart


def _from_chart_spec(job: Import, holder: Foreign, spec: Field) -> Json:
    spec.notices("interval reconcileStrategy suspend ignoreMissingValuesFiles", "charts are fetched by `up`")
    spec["valuesFiles"].refuse("Put those values in `config` or `values`")
    spec["verify"].refuse("Pin the chart's digest with `fleettree lock`")
    return _from_source(job, holder, spec["sourceRef"], spec["chart"].text(), spec["version"].text(""))


def _referred_chart(job: Import, template: Foreign, reference: Field) -> Json:
    reference["apiVersion"].data()
    kind = reference["kind"].choice("HelmChart", "OCIRepository")
    source = need(job, kind, reference["namespace"].text(template.namespace), reference["name"])
    if kind == "HelmChart":
        return _from_chart_spec(job, source, source["spec"])
    wanted = source["spec"]["ref"]
    wanted["digest"].refuse("Give a tag, and pin its digest with `fleettree lock`")
    url, _, chart = source["spec"]["url"].text().rpartition("/")
    return chart_at(url, chart, wanted["semver"].text("") or wanted["tag"].text("")) | _access(job, source)


def _from_source(job: Import, holder: Foreign, reference: Field, chart: str, version: str) -> Json:
    reference["apiVersion"].data()
    kind, name = reference["kind"].text(), reference["name"].text()
    namespace = reference["namespace"].text(holder.metadata.get("namespace") or SYSTEM_NAMESPACE)
    source = find(job, kind, namespace, name)
    if location := job.source(namespace, name):
        return chart_at(location, chart, version)
    if source and (source.group, kind) == (_FLUX, "HelmRepository"):
        return chart_at(source["spec"]["url"].text(), chart, version) | _access(job, source)
    raise reference.error(
        f"{kind} {name} is not known. "
        + (
            "Add it to this environment's files, or give its URL"
            if kind == "HelmRepository"
            else "Check it out, and name the folder"
        )
        + f" in the Fleet: sources: {{{name}: …}}"
    )


def _access(job: Import, source: Foreign) -> Json:
    spec = source["spec"]
    spec["certSecretRef"].refuse("Add the registry's CA to this machine's trusted certificates")
    spec["verify"].refuse("Pin the chart's digest with `fleettree lock`")
    access: Json = {"plainHttp": spec["insecure"].flag()}
    if spec["secretRef"]:
        access["credentials"] = login(
            need(job, "Secret", source.namespace, spec["secretRef"]["name"]), spec["url"].text()
        )
    return access
