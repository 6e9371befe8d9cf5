"""Reads what a HelmRelease asks for, by Flux's defaults."""

import base64
import hashlib
import json

from fleettree.errors import FleetError
from fleettree.sandbox.api import Api, Object
from fleettree.sandbox.stand_ins.helm import Release

_LONGEST_RELEASE_NAME = 53


class Missing(FleetError):
    """Something that the HelmRelease refers to is not there."""


def release_of(helm_release: Object) -> Release:
    metadata, spec = helm_release["metadata"], helm_release["spec"]
    target = spec.get("targetNamespace")
    name = spec.get("releaseName") or (f"{target}-{metadata['name']}" if target else metadata["name"])
    if len(name) > _LONGEST_RELEASE_NAME:
        name = f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return Release(
        name, target or metadata["namespace"], spec.get("storageNamespace") or metadata["namespace"]
    )


def values_of(api: Api, helm_release: Object) -> list[str]:
    """The texts of the values files, weakest first."""
    texts = []
    for reference in helm_release["spec"].get("valuesFrom", []):
        if "targetPath" in reference:
            raise Missing("The Flux stand-in has no support for valuesFrom with a targetPath.")
        keys = [reference.get("valuesKey", "values.yaml")]
        try:
            texts.append(_read_key(api, helm_release, reference["kind"], reference["name"], keys))
        except Missing:
            if not reference.get("optional"):
                raise
    return [*texts, json.dumps(helm_release["spec"].get("values", {}), ensure_ascii=False, sort_keys=True)]


def kubeconfig_of(api: Api, helm_release: Object) -> str | None:
    """None when the release is for the HelmRelease's own cluster."""
    if "kubeConfig" not in helm_release["spec"]:
        return None
    reference = helm_release["spec"]["kubeConfig"]["secretRef"]
    keys = [reference["key"]] if "key" in reference else ["value", "value.yaml"]
    return _read_key(api, helm_release, "Secret", reference["name"], keys)


def _read_key(api: Api, helm_release: Object, kind: str, name: str, keys: list[str]) -> str:
    namespace = helm_release["metadata"]["namespace"]
    data: dict[str, str] = (api.get("v1", kind, name, namespace) or {}).get("data", {})
    for key in keys:
        if key in data:
            return base64.b64decode(data[key]).decode() if kind == "Secret" else data[key]
    raise Missing(f"There is no {kind} {namespace}/{name} with the key {keys[0]}.")
