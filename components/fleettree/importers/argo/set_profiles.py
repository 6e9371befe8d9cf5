"""Names an ApplicationSet's units so that those of one add-on fold into one Profile."""

import re
from contextlib import suppress

from fleettree.errors import BadInput
from fleettree.formats.json_text import Json, to_json
from fleettree.importers.argo.clusters import Hub
from fleettree.importers.argo.templates import normalized
from fleettree.importers.fields import Foreign
from fleettree.importers.gitops.units import Unit
from fleettree.objects.selectors import LabelSelector


def profile_names(hub: Hub, document: Foreign, applications: list[Foreign]) -> list[str]:
    clusters = [_cluster_of(hub, each) for each in applications]
    whole = f"applicationset/{document.name}"
    # How many folders there are can change by chance, and a profile's name should not.
    if len(set(clusters)) == len(clusters) and '"git":' not in to_json(document["spec"]["generators"].value):
        return [whole] * len(applications)
    names = {each.cluster.name: normalized(each.name) for each in hub.known}
    parts = [
        _without(each.name, names.get(cluster, ""))
        for each, cluster in zip(applications, clusters, strict=True)
    ]
    if len(set(zip(clusters, parts, strict=True))) < len(parts):
        parts = [each.name for each in applications]
    return [f"{whole}/{each}" if each else whole for each in parts]


def _cluster_of(hub: Hub, application: Foreign) -> str:
    with suppress(BadInput):  # it is reported when the Application is read
        return hub.destination(application["spec"]["destination"])
    return application.name


def _without(name: str, cluster: str) -> str:
    return re.sub(rf"(^|-){re.escape(cluster)}(?=-|$)", "", name, count=1).strip("-") if cluster else name


def carry_selector(hub: Hub, document: Foreign, units: list[Unit]) -> None:
    """Where a lone `clusters` generator is all that places the set, a Profile can pick by the same labels."""
    first, *others = document["spec"]["generators"]
    if others or first.value.keys() != {"clusters"}:
        return
    selector = first["clusters"]["selector"].model(LabelSelector)
    picked = [each.name for each in hub.job.clusters if selector.matches(each.metadata.labels)]
    if picked == sorted(unit.cluster for unit in units if not unit.is_idle):
        for unit in units:
            unit.selector = _targets(selector)


def _targets(selector: LabelSelector) -> Json:
    if selector.empty:
        return {"allClusters": True}
    return {"clusterSelector": selector.model_dump(exclude_defaults=True)}
