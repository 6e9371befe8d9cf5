"""An Application becomes one unit, with entries for all of its sources."""

import re

from fleettree.importers.argo.charts import Chart
from fleettree.importers.argo.clusters import SKIP, Hub, refuse_unknown_address
from fleettree.importers.argo.differences import ignored
from fleettree.importers.argo.folders import from_directory, from_kustomization
from fleettree.importers.argo.output import Output
from fleettree.importers.argo.sources import Source
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.gitops.repositories import blamed_on
from fleettree.importers.gitops.units import LEAVE, Unit
from fleettree.importers.importing import adoption
from fleettree.ownership.marks import ON_REMOVAL

FINALIZER = "resources-finalizer.argocd.argoproj.io"

_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?")
_OPTIONS_READ = ("Prune", "Delete", "CreateNamespace", "RespectIgnoreDifferences")


def sync_options(texts: list[str]) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (each.partition("=") for each in texts)}


def read_application(hub: Hub, document: Foreign, unit: Unit) -> Output:
    """Fills in the unit, whose cluster is set, and returns what the sources gave."""
    spec = document["spec"]
    _check(document)
    options = _options(spec["syncPolicy"]["syncOptions"])
    prunes = _prunes(spec["syncPolicy"]) and options.get("Prune", "true") == "true"
    cascades = _has_finalizer(document) and options.get("Delete", "true") == "true"
    unit.abandons_children = not (prunes and cascades)
    unit.settings |= ({} if cascades else LEAVE) | {
        "adopt": adoption(document),
        "ignore": ignored(
            spec["ignoreDifferences"], respected=options.get("RespectIgnoreDifferences") == "true"
        ),
    }
    unit.keep("crds")
    unit.keep("createdNamespaces")
    namespace = spec["destination"]["namespace"].text("")
    output = Output(hub, unit, namespace)
    for source in _sources(hub, spec, namespace):
        _add_source(source.with_overrides(), output)
    with blamed_on(spec["sources"] or spec["source"]):
        output.finish(creates_namespace=options.get("CreateNamespace") == "true")
    _add_namespace(spec["syncPolicy"]["managedNamespaceMetadata"], options, output)
    if not prunes:
        unit.keep("dropped")
    elif output.is_empty and not spec["syncPolicy"]["automated"]["allowEmpty"].flag():
        unit.stops_pruning = True
        hub.job.findings.warn(
            f"{document.name} has no objects, so {unit.name} prunes nothing. To prune, set allowEmpty",
            unit.origin,
        )
    return output


def _check(document: Foreign) -> None:
    spec = document["spec"]
    refuse_unknown_address(document)
    if not _NAME.fullmatch(document.name):
        raise document.error(
            "a name has only lower-case letters, digits, '-' and '.'. In a set, is a parameter missing?"
        )
    if document.annotations.get(SKIP, "false").lower() != "false":
        raise document.error(f"with {SKIP}, the files may not be what runs. Set `paused` on the Cluster")
    spec["project"].notice("an AppProject's limits are not checked")
    spec.notices("info revisionHistoryLimit", "it is only for Argo CD's pages")
    document["operation"].data()
    spec["sourceHydrator"].refuse("Name the folder of the dry source in `source`")
    spec["syncPolicy"]["retry"].notice("what fails is tried again by the next `up`")


def _options(given: Field) -> dict[str, str]:
    options = sync_options(given.texts())
    if options.get("PrunePropagationPolicy") == "orphan":
        raise given.error("PrunePropagationPolicy=orphan is not supported. Take it out, or use Prune=false")
    for name in sorted(options.keys() - _OPTIONS_READ):
        given.warn(f"{name} has no effect here: objects are applied server-side, and pruned last")
    return options


def _prunes(policy: Field) -> bool:
    automated = policy["automated"]
    automated["selfHeal"].notice("changes are applied by `up`")
    automated["allowEmpty"].flag()
    enabled, prunes = automated["enabled"].flag(True), automated["prune"].flag()
    if automated.value is None or not enabled:
        automated.warn("without it a person starts each sync, but `up` applies every Application")
    return enabled and prunes


def _has_finalizer(document: Foreign) -> bool:
    return any(each.partition("/")[0] == FINALIZER for each in document["metadata"]["finalizers"].texts())


def _sources(hub: Hub, spec: Field, namespace: str) -> list[Source]:
    listed = list(spec["sources"])
    if listed:
        spec["source"].data()
    named = {ref: each for each in listed or [spec["source"]] if (ref := each["ref"].text(""))}
    sources = []
    for each in listed or [spec["source"]]:
        each["name"].text("")
        source = Source(hub, each, namespace, named)
        deploys = each["path"].text("") or source.is_remote_chart or not listed
        each["targetRevision"].text("")
        if deploys:
            sources.append(source)
    return sources


def _add_source(source: Source, output: Output) -> None:
    kind = source.kind()
    if kind == "helm":
        output.add_chart(Chart(source))
    elif source.is_remote_chart:
        raise source.given.error("only a chart is read from a registry. Keep these files in a Git repository")
    else:
        pieces = from_kustomization(source) if kind == "kustomize" else from_directory(source)
        output.add_folder(source.repository, source.path, pieces)


def _add_namespace(given: Field, options: dict[str, str], output: Output) -> None:
    labels, annotations = given["labels"].text_mapping(), given["annotations"].text_mapping()
    declared = any(
        (each.ref.kind, each.ref.name) == ("Namespace", output.namespace) for each in output.objects
    )
    if (labels or annotations) and options.get("CreateNamespace") == "true" and not declared:
        metadata = {
            "name": output.namespace,
            "labels": labels,
            "annotations": annotations | {ON_REMOVAL: "keep"},
        }
        output.unit.manifests.append(
            {"objects": [{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}]}
        )
