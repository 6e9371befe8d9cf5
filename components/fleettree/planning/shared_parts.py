"""Recognises what a provider's instances must share: CRDs, webhook registrations, and what serves them."""

from collections.abc import Iterator, Sequence
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import CRD, NAMESPACE, REGISTRATIONS, SERVICE, WORKLOADS, Ref, annotations_of
from fleettree.planning.plan import Leaf

_RBAC = "rbac.authorization.k8s.io"
_CERT_MANAGER = "cert-manager.io"
# Where a Pod template names a ConfigMap or Secret: the field, its kind, and the key that has the name.
_POD_REFERENCES = {
    "configMap": ("ConfigMap", "name"),
    "configMapRef": ("ConfigMap", "name"),
    "configMapKeyRef": ("ConfigMap", "name"),
    "secret": ("Secret", "secretName"),
    "secretRef": ("Secret", "name"),
    "secretKeyRef": ("Secret", "name"),
}


def shared_refs(leaves: Sequence[Leaf], declared_shared: Sequence[Leaf]) -> set[Ref]:
    """Those of an instance's leaves that belong to its family."""
    manifests = {leaf.id.ref: leaf.body for leaf in leaves if not leaf.id.is_release}
    pending = [ref for ref in manifests if ref.group_kind in (CRD, *REGISTRATIONS)]
    pending += [_namespace_of(leaf.id.ref) for leaf in declared_shared]
    return _with_all_they_need(pending, manifests)


def _with_all_they_need(refs: list[Ref], manifests: dict[Ref, Json]) -> set[Ref]:
    """Follows references from object to object, and gives those that are among the manifests."""
    pending = list(refs)
    shared: set[Ref] = set()
    while pending:
        ref = pending.pop()
        if ref in shared:
            continue
        shared.add(ref)
        if ref in manifests:
            pending += [_namespace_of(ref), *_named_by(ref, manifests[ref])]
        pending += [
            other for other, body in manifests.items() if _serves(other, body, ref, manifests.get(ref))
        ]
    return shared & manifests.keys()


def _namespace_of(ref: Ref) -> Ref:
    return Ref(*NAMESPACE, "", ref.namespace)


def _named_by(ref: Ref, manifest: Json) -> Iterator[Ref]:
    if certificate := annotations_of(manifest).get("cert-manager.io/inject-ca-from"):
        namespace, _, name = certificate.partition("/")
        yield Ref(_CERT_MANAGER, "Certificate", namespace, name)
    if ref.group_kind == CRD:
        yield from _services_in(_field(manifest, "spec", "conversion"))
    elif ref.group_kind in REGISTRATIONS:
        yield from _services_in(manifest)
    elif ref.group_kind in WORKLOADS:
        yield from _named_by_pod(_field(manifest, "spec", "template", "spec"), ref.namespace)
    elif target := _field(manifest, "roleRef") or _field(manifest, "spec", "issuerRef"):
        kind = str(target.get("kind", "Issuer"))
        namespace = "" if kind.startswith("Cluster") else ref.namespace
        yield Ref(ref.group, kind, namespace, str(target.get("name")))


def _services_in(registration: Json) -> Iterator[Ref]:
    for key, service in _mappings(registration):
        if key == "service":
            yield Ref(*SERVICE, str(service.get("namespace")), str(service.get("name")))


def _named_by_pod(pod: Json, namespace: str) -> Iterator[Ref]:
    yield Ref("", "ServiceAccount", namespace, str(pod.get("serviceAccountName")))
    for key, reference in _mappings(pod):
        if key in _POD_REFERENCES:
            kind, name_key = _POD_REFERENCES[key]
            yield Ref("", kind, namespace, str(reference.get(name_key)))


def _serves(ref: Ref, manifest: Json, needed: Ref, needed_manifest: Json | None) -> bool:
    """Whether the object provides for `needed` without being named by it."""
    if needed.group_kind == SERVICE and ref.group_kind in WORKLOADS and ref.namespace == needed.namespace:
        selector = _field(needed_manifest, "spec", "selector")
        pod_labels = _field(manifest, "spec", "template", "metadata", "labels")
        return bool(selector) and selector.items() <= pod_labels.items()
    if needed.kind == "ServiceAccount" and ref.group == _RBAC:
        account = {"kind": "ServiceAccount", "name": needed.name, "namespace": needed.namespace}
        return any(account.items() <= subject.items() for _, subject in _mappings(manifest.get("subjects")))
    if needed.kind == "Secret" and ref.group_kind == (_CERT_MANAGER, "Certificate"):
        return (ref.namespace, _field(manifest, "spec").get("secretName")) == (needed.namespace, needed.name)
    return False


def _field(manifest: Any, *path: str) -> Json:
    for key in path:
        manifest = manifest.get(key) if isinstance(manifest, dict) else None
    return manifest if isinstance(manifest, dict) else {}


def _mappings(value: Any, key: str = "") -> Iterator[tuple[str, Json]]:
    """Every mapping at any depth, with the key that it is under."""
    if isinstance(value, dict):
        yield key, value
        for name, each in value.items():
            yield from _mappings(each, name)
    elif isinstance(value, list):
        for each in value:
            yield from _mappings(each, key)
