"""A MultiClusterService, or a ClusterDeployment's services, becomes a Profile, by Sveltos's rules."""

from fleettree.documents.specs import Profile
from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import Import, adoption, as_stored, label_selector
from fleettree.importers.k0rdent import deployments
from fleettree.importers.k0rdent.templates import SYSTEM_NAMESPACE, chart_of, documents_of, find, need
from fleettree.importers.releases import finished, in_order
from fleettree.importers.sveltos import adjustments, charts, policies
from fleettree.importers.sveltos.profiles import reloads
from fleettree.importers.sveltos.references import FLUX_SOURCES, Address, References, format_of

_HIGHEST_TIER = 2147483647
_CATALOG = ("Release", "Credential", "ClusterTemplate", "ProviderTemplate", "ServiceTemplate")
_ACCESS = ("AccessManagement", "ClusterTemplateChain", "ServiceTemplateChain", "StateManagementProvider")


def add_profiles(job: Import) -> None:
    for document in documents_of(job, "MultiClusterService"):
        with job.reading(document):
            _add_multi_cluster_service(job, document)
    for document in documents_of(job, *deployments.KINDS):
        # Its other fields were checked when it became a cluster.
        document.whole -= {("spec", "serviceSpec"), ("spec", "services")}
        with job.problems.collect(document.parsed.location):
            _add_own_services(job, document)
            job.problems.found += [
                each for each in document.unknown_fields() if " spec.service" in each.message
            ]
    for document in documents_of(job, *_CATALOG, *_ACCESS):
        document.used = True
        if document.kind in _ACCESS:
            job.findings.warn(f"{document.kind} has no effect here", document.parsed.location)


def _add_multi_cluster_service(job: Import, document: Foreign) -> None:
    spec = document["spec"]
    targets = {
        "clusterSelector": label_selector(spec["clusterSelector"]),
        "dependsOn": spec["dependsOn"].texts(),
    }
    if keeps := spec["keepServicesOnSelectorMismatch"].flag():
        spec["keepServicesOnSelectorMismatch"].warn("the services also stay when this document is removed")
    leave = {"stopMatchingBehavior": "LeavePolicies"} if keeps else {}
    job.emit(
        Profile,
        document,
        document.name,
        targets | leave | _services(job, document, targets, SYSTEM_NAMESPACE),
    )


def _add_own_services(job: Import, document: Foreign) -> None:
    targets = {"clusterNames": [document.name]}
    spec = _services(job, document, targets, document.namespace)
    if document["spec"]["propagateCredentials"].flag(True):
        _propagate_credentials(job, document, spec)
    if spec["manifests"] or spec["releases"]:
        job.emit(Profile, document, f"clusterdeployment/{document.name}", targets | spec)


def _propagate_credentials(job: Import, document: Foreign, spec: Json) -> None:
    identity = deployments.identity_of(job, document)
    namespace, name = identity["namespace"] or document.namespace, identity["name"]
    template = find(job, "ConfigMap", namespace, f"{name}-resource-template")
    if template is None:
        document["spec"]["propagateCredentials"].warn(
            f"nothing is copied, as no ConfigMap {name}-resource-template is among the documents"
        )
        return
    manifests = policies.held_manifests(template, {"createNamespaces": True}, may_be_empty=True)
    spec["manifests"] += [document["spec"]["credential"].placed(each) for each in manifests]
    readable = {
        "InfrastructureProviderIdentity": find(job, identity["kind"], namespace, name),
        "InfrastructureProviderIdentitySecret": find(job, "Secret", namespace, f"{name}-secret"),
    }
    spec["inputs"] += [
        {"id": key, "object": as_stored(each)} for key, each in readable.items() if each and manifests
    ]


def _services(job: Import, document: Foreign, targets: Json, namespace: str) -> Json:
    spec = document["spec"]
    # The first API version has these directly in the spec.
    given = spec["serviceSpec"] if spec["serviceSpec"].value is not None else spec
    priority = spec["servicesPriority"].number(given["priority"].number(100))
    provider = given["provider"]
    provider["name"].notice("fleettree itself deploys the services")
    provider["selfManagement"].refuse("Add the management cluster as a Cluster whose labels match")
    provider["config"].refuse("Give syncMode, priority and the like directly in serviceSpec")
    adjustments.check_sync_mode(given["syncMode"])
    given["stopOnConflict"].notice("the higher priority wins each object, and a tie that differs is an error")
    given.notices("continueOnError driftIgnore", "nothing runs between one `up` and the next")
    references = References(job, job.served(targets), None)
    manifests, releases = policies.policies(references, given["policyRefs"]), list[Json]()
    enabled = [each for each in given["services"] if _is_enabled(each)]
    for service in enabled:
        template = need(job, "ServiceTemplate", namespace, service["template"])
        service.notices("templateChain version", "`template` alone says what is deployed")
        if template["spec"]["helm"]:
            releases.append(_release(References(job, references.clusters, namespace), service, template))
        else:
            manifests += [service.placed(each) for each in _resources(references, service, template)]
    return {
        "tier": _HIGHEST_TIER - priority,
        "adopt": adoption(document),
        "wait": False,
        "reload": reloads(given["reload"]),
        "inputs": policies.inputs(references, given["templateResourceRefs"]),
        "manifests": manifests,
        "releases": releases if any(each["needs"] for each in releases) else in_order(releases),
        "ignore": adjustments.ignored(given["driftExclusions"]),
    }


def _is_enabled(service: Field) -> bool:
    if service["disable"].flag() or charts.uninstalls(service["helmAction"]):
        service.data()
        return False
    return True


def _release(references: References, service: Field, template: Foreign) -> Json:
    options = charts.options_of(template["spec"]["helmOptions"])
    if service["helmOptions"]:
        own = charts.options_of(service["helmOptions"])
        unset = charts.options_of(Field(service.document, (*service.path, "helmOptions"), None))
        written = service["helmOptions"].value
        options |= {key: value for key, value in own.items() if key in written or value != unset[key]}
    release = {
        "name": service["name"].text(),
        "namespace": service["namespace"].text("default"),
        "needs": [
            f"{each['namespace'].text('default')}/{each['name'].text()}" for each in service["dependsOn"]
        ],
    }
    release |= chart_of(references.job, template) | options | charts.values_of(references, service)
    return service.placed(finished(release))


def _resources(references: References, service: Field, template: Foreign) -> list[Json]:
    service["name"].text()
    service["namespace"].notice("the objects of a template that is not a chart keep their own namespaces")
    service.refusals(
        "values valuesFrom dependsOn", "For a template that is not a chart, use a Sveltos profile"
    )
    is_kustomization = bool(template["spec"]["kustomize"])
    source = template["spec"]["kustomize" if is_kustomization else "resources"]
    if source["remoteSourceSpec"]:
        raise source["remoteSourceSpec"].error(
            "not supported. Use localSourceRef, with the Fleet's `sources`"
        )
    local, job = source["localSourceRef"], references.job
    kind = local["kind"].choice("ConfigMap", "Secret", *FLUX_SOURCES)
    home = local["namespace"].text(template.metadata.get("namespace") or SYSTEM_NAMESPACE)
    at = Address(home, local["name"].text(), source["path"].text(""))
    on_management = source["deploymentType"].choice("Remote", "Local") == "Local"
    common = {"createNamespaces": True, "target": "management" if on_management else None}
    template["spec"].notices("version k8sConstraint", "the cluster's version is not checked")
    job.problems.found += template.unknown_fields()
    if is_kustomization:
        return [(policies.kustomize_source(references, kind, at, local, optional=False) or {}) | common]
    if kind in FLUX_SOURCES:
        how = {"format": "literal"} | format_of(job.find(kind, at.namespace, at.name))
        return [{"path": references.folder(kind, at, local)} | how | common]
    return policies.held_manifests(job.need(kind, at.namespace, at.name, local), common)
