"""A ClusterProfile or Profile becomes one Profile."""

from fleettree.documents.specs import Profile
from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import Import, adoption, label_selector
from fleettree.importers.sveltos import adjustments, charts, policies
from fleettree.importers.sveltos.references import References


def add_profiles(job: Import) -> None:
    documents = {
        _name(each): each for each in job.of("config.projectsveltos.io", "ClusterProfile", "Profile")
    }
    own: dict[str, Json] = {}
    for name, document in documents.items():
        document.used = True
        with job.problems.collect():
            own[name] = _targets(job, document)
    for name in own:
        with job.reading(documents[name]):
            job.emit(Profile, documents[name], name, _spec(job, documents[name], _with_dependents(name, own)))


def _name(document: Foreign, name: str | None = None) -> str:
    name = name or document.name
    return f"{document.namespace}/{name}" if document.kind == "Profile" else name


def _targets(job: Import, document: Foreign) -> Json:
    spec = document["spec"]
    spec["setRefs"].refuse("Name the clusters in clusterRefs, or select them by label")
    return {
        "clusterSelector": label_selector(spec["clusterSelector"]),
        "clusterNames": [_cluster_name(job, each) for each in spec["clusterRefs"]],
        "clusterNamespace": document.namespace if document.kind == "Profile" else None,
        "dependsOn": [_name(document, each) for each in spec["dependsOn"].texts()],
    }


def _cluster_name(job: Import, reference: Field) -> str:
    reference.data()
    name, namespace = reference["name"].text(), reference["namespace"].text("")
    for cluster in job.clusters:
        if cluster.name == name and namespace not in ("", cluster.metadata.namespace):
            raise reference.error(
                f"the cluster {name} is in the namespace {cluster.metadata.namespace}, not {namespace}. "
                "If it is the one that is meant, set metadata.namespace in its document"
            )
    return name


def _with_dependents(name: str, own: dict[str, Json]) -> Json:
    """Sveltos deploys a prerequisite wherever a profile that needs it goes."""
    reached = [name]
    for needed in reached:
        reached += [other for other in own if needed in own[other]["dependsOn"] and other not in reached]
    selectors: list[Json] = []
    for each in reached[1:]:
        if own[each]["clusterSelector"] not in ({}, own[name]["clusterSelector"], *selectors):
            selectors.append(own[each]["clusterSelector"])
    names = dict.fromkeys(cluster for each in reached for cluster in own[each]["clusterNames"])
    return own[name] | {"clusterSelectors": selectors, "clusterNames": list(names)}


def _spec(job: Import, document: Foreign, targets: Json) -> Json:
    spec = document["spec"]
    if "profile.projectsveltos.io/paused" in document.annotations:
        raise document.error("profile.projectsveltos.io/paused is not supported. Pause its clusters instead")
    adjustments.check_sync_mode(spec["syncMode"])
    spec["continueOnConflict"].notice("the lower tier wins each object, and a tie that differs is an error")
    spec.notices("continueOnError maxConsecutiveFailures", "a run stops at a failure, and the next goes on")
    spec["preDeployChecks"].refuse("Put `healthChecks` in a fleettree Profile that this one depends on")
    spec.refusals("preDeleteChecks postDeleteChecks", "Removal waits until each object is gone: take it out")
    references = References(job, job.served(targets), targets["clusterNamespace"])
    manifests = policies.policies(references, spec["policyRefs"])
    manifests += policies.kustomizations(references, spec["kustomizationRefs"])
    releases = charts.charts(references, spec["helmCharts"])
    if checked := bool(spec["validateHealths"].data()):
        spec["validateHealths"].warn(
            "Lua and CEL are not run. The profile waits until its own objects and releases are ready instead"
        )
        for release in releases:
            release["wait"] = True
    leave = spec["stopMatchingBehavior"].choice("WithdrawPolicies", "LeavePolicies")
    return targets | {
        "tier": spec["tier"].number(100),
        "stopMatchingBehavior": leave,
        "onRetirement": "leave" if leave == "LeavePolicies" else "withdraw",
        "rollout": spec["maxUpdate"].placed({"maxUpdate": spec["maxUpdate"].data()})
        if spec["maxUpdate"]
        else None,
        "adopt": adoption(document),
        "wait": checked,
        "reload": reloads(spec["reloader"]),
        "inputs": policies.inputs(references, spec["templateResourceRefs"]),
        "manifests": manifests,
        "releases": releases,
        "patches": adjustments.patches(references, spec, manifests),
        "ignore": adjustments.ignored(spec["driftExclusions"]),
    }


def reloads(given: Field) -> bool:
    if given.flag():
        given.warn(
            "restarts a workload when `up` changes a ConfigMap or Secret among the same profile's manifests, "
            "or in the workload's own chart"
        )
    return given.flag()
