"""A placement becomes a Profile that holds copies of the hub's objects."""

from fleettree.documents.specs import Profile
from fleettree.errors import BadInput
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import Import, adoption, data_of
from fleettree.importers.inventory import add_cluster
from fleettree.importers.kubefleet.hub_objects import (
    ENVELOPES,
    GROUP,
    MEMBER_GROUP,
    OLD_GROUP,
    Selector,
    selected,
    stripped,
)
from fleettree.importers.kubefleet.overrides import Override, override_of
from fleettree.importers.kubefleet.scheduling import Taints, targets_of
from fleettree.objects.kinds import NAMESPACE, Ref
from fleettree.objects.reading import object_faults, objects_in

_ENVELOPE_ANNOTATION = "kubernetes-fleet.io/envelope-configmap"


def _members(job: Import) -> list[Foreign]:
    return job.of(MEMBER_GROUP, "MemberCluster") + job.of(OLD_GROUP, "MemberCluster")


def placements_in(job: Import) -> list[Foreign]:
    kinds = ("ClusterResourcePlacement", "ResourcePlacement")
    return job.of(GROUP, *kinds) + job.of(OLD_GROUP, *kinds)


def add_clusters(job: Import) -> None:
    for document in _members(job):
        with job.reading(document):
            spec = document["spec"]
            spec.notices("identity heartbeatPeriodSeconds deleteOptions", "no agent runs in a member")
            spec["state"].refuse("To take a member out of the fleet, remove its documents", harmless="Join")
            _taints_of(document)
            add_cluster(job, document, {})


def _taints_of(member: Foreign) -> list[tuple[str, str]]:
    for each in member["spec"]["taints"]:
        each["effect"].choice("NoSchedule")
    return [(each["key"].text(), each["value"].text("")) for each in member["spec"]["taints"]]


def add_profiles(job: Import) -> None:
    taints: dict[str, list[tuple[str, str]]] = {}
    for member in _members(job):
        with job.problems.collect():
            taints[member.name] = _taints_of(member)
    overrides: list[Override] = []
    for document in sorted(job.of(GROUP, "ClusterResourceOverride", "ResourceOverride"), key=str):
        with job.reading(document):
            overrides.append(override_of(document))
    contents: dict[Foreign, list[Json]] = {}
    for placement in placements_in(job):
        placement.used = True
        with job.problems.collect():
            contents[placement] = _manifests(job, placement)
    for placement, manifests in contents.items():
        with job.reading(placement):
            spec = _spec(job, placement, taints) | {"manifests": manifests}
            spec["patches"] = [
                patch for each in overrides for patch in each.patches_for(placement, _objects(manifests))
            ]
            spec["dependsOn"] = _namespace_placers(placement, contents)
            job.emit(Profile, placement, _name(placement), spec)
    _warn_of_idle_overrides(job, overrides, contents)
    _warn_of_unselected_envelopes(job)


def _warn_of_idle_overrides(
    job: Import, overrides: list[Override], contents: dict[Foreign, list[Json]]
) -> None:
    for each in overrides:
        if not any(
            each.patches_for(placement, _objects(manifests)) for placement, manifests in contents.items()
        ):
            job.findings.warn(
                f"{each.document} changes nothing that is placed", each.document.parsed.location
            )


def _warn_of_unselected_envelopes(job: Import) -> None:
    for envelope in job.of(GROUP, *ENVELOPES):
        if not envelope.used:
            envelope.used = True
            job.findings.warn(
                f"{envelope} is not deployed: no placement selects it", envelope.parsed.location
            )


def _name(placement: Foreign) -> str:
    return (
        f"{placement.namespace}/{placement.name}" if placement.kind == "ResourcePlacement" else placement.name
    )


def _objects(manifests: list[Json]) -> list[Json]:
    return [value for entry in manifests for value in entry["objects"]]


def _namespace_placers(placement: Foreign, contents: dict[Foreign, list[Json]]) -> list[Json]:
    """A ResourcePlacement goes after whatever puts its namespace on the members."""
    if placement.kind != "ResourcePlacement":
        return []
    home = Ref(*NAMESPACE, "", placement.namespace)
    return [
        {"name": _name(other), "optional": True}
        for other, manifests in contents.items()
        if home in map(Ref.of, _objects(manifests))
    ]


def _manifests(job: Import, placement: Foreign) -> list[Json]:
    hub = {id(each.value): each for each in job.foreign}
    entries, seen = [], set[int]()
    for selector, values in selected(placement, [each.value for each in job.foreign]):
        if not values:
            _report_empty_selection(placement, selector)
        objects: list[Json] = []
        for value in values:
            if id(value) not in seen:
                objects += _unwrapped(job, hub[id(value)])
        seen.update(map(id, values))
        if objects:
            entries.append(selector.field.placed({"objects": objects}))
    return entries


def _report_empty_selection(placement: Foreign, selector: Selector) -> None:
    what = f"{selector.group_kind[1]} {selector.name}".strip()
    if selector.name:
        raise selector.field.error(
            f"no {what} that can be placed is among the documents. Add it to this environment's files, "
            "or run `fleettree hub copy`. (The namespaces default, kube-* and fleet-* are never placed.)"
        )
    selector.field.warn(f"{placement.name} selects no {what} among the documents")


def _unwrapped(job: Import, document: Foreign) -> list[Json]:
    document.used = True
    if document.group == GROUP:
        return _open_envelope(job, document)
    if document.kind == "ConfigMap" and _ENVELOPE_ANNOTATION in document.annotations:
        try:
            return [
                value for key, text in data_of(document).items() for value, _ in objects_in(parse(text, key))
            ]
        except BadInput as error:
            raise document.error(str(error)) from None
    return [stripped(document.value)]


def _open_envelope(job: Import, envelope: Foreign) -> list[Json]:
    held = [envelope["data"][key] for key in sorted(envelope["data"].mapping())]
    for each in held:
        for path, fault in object_faults(each.value):
            raise each.error(f"{'.'.join(map(str, path))}: {fault}")
    job.problems.found += envelope.unknown_fields()
    return [each.value for each in held]


def _spec(job: Import, placement: Foreign, taints: Taints) -> Json:
    spec = placement["spec"]
    spec.notices("revisionHistoryLimit statusReportingScope", "there is no hub to keep history or status")
    strategy = spec["strategy"]
    strategy["type"].refuse("Convert this, and use `rollout.waves` in the Profile", harmless="RollingUpdate")
    strategy["reportBackStrategy"].notice("there is no hub to report to")
    strategy["rollingUpdate"].notices(
        "maxSurge unavailablePeriodSeconds", "clusters go in batches of maxUnavailable"
    )
    batch = strategy["rollingUpdate"]["maxUnavailable"]
    size = _batch_size(batch)
    abandon = strategy["deleteStrategy"]["propagationPolicy"]
    leaves = abandon.choice("Delete", "Abandon") == "Abandon"
    if leaves:
        abandon.warn("Abandon also leaves the objects on a cluster that is no longer picked")
    targets, adopt = targets_of(job, placement, taints), _adoption(placement, strategy["applyStrategy"])
    if adopt == "own":
        _refuse_owning_originals(job, placement, targets)
    return targets | {
        "adopt": adopt,
        "wait": False,
        "stopMatchingBehavior": "LeavePolicies" if leaves else "WithdrawPolicies",
        "onRetirement": "leave" if leaves else "withdraw",
        "rollout": batch.placed({"maxUpdate": size}) if size else None,
    }


def _batch_size(max_unavailable: Field) -> object:
    """None for all clusters at once. The Profile's model checks the value."""
    if max_unavailable.data() in (0, "0%"):
        return 1
    return None if max_unavailable.value == "100%" else max_unavailable.value


def _refuse_owning_originals(job: Import, placement: Foreign, targets: Json) -> None:
    management = job.fleet.spec.management
    if not management:
        return
    for cluster in job.served(targets):
        if cluster.spec.connection == management:
            raise placement.error(f"`own` would take the hub's originals on {cluster.name}. Use `keep`")


def _adoption(placement: Foreign, strategy: Field) -> str:
    if strategy["type"].choice("ClientSideApply", "ServerSideApply", "ReportDiff") == "ReportDiff":
        # Leaving the placement out would delete what it placed before.
        raise strategy["type"].error(
            "ReportDiff is not supported. Take it out, and run `fleettree preview` or `drift`"
        )
    strategy["whenToApply"].refuse("Run `fleettree drift` before `up`, and take it out", harmless="Always")
    strategy.notices(
        "comparisonOption allowCoOwnership serverSideApplyConfig",
        "objects are applied on the server, and shared by placements that agree on them",
    )
    when = strategy["whenToTakeOver"].choice("Always", "IfNoDiff", "Never")
    if when == "IfNoDiff":
        strategy["whenToTakeOver"].warn("IfNoDiff counts as Never: an object that is in the way is refused")
    return adoption(placement, "keep" if when == "Always" else "never")
