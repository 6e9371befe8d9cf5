"""`reload: true`: a workload's Pods change whenever a ConfigMap or Secret that they use does."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fleettree.formats.json_text import to_json
from fleettree.formats.yaml_reading import merge_values
from fleettree.objects.kinds import Ref
from fleettree.planning.plan import Leaf

CHECKSUM = "fleettree.dev/config-checksum"

_RESTARTABLE = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")}
_KIND_AT = dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap") | dict.fromkeys(
    ("secret", "secretRef", "secretKeyRef"), "Secret"
)


def with_checksums(leaves: list[Leaf]) -> list[Leaf]:
    known = {leaf.id: leaf for leaf in leaves}

    def stamped(leaf: Leaf) -> Leaf:
        ids = (
            replace(leaf.id, ref=Ref("", kind, leaf.id.ref.namespace, name))
            for kind, name in sorted(set(_references(leaf.body.get("spec"))))
        )
        used = [known[each] for each in ids if each in known]
        if not used:
            return leaf
        data = [[each.body.get(field) for field in ("data", "stringData", "binaryData")] for each in used]
        digest = hashlib.sha256(to_json(data).encode()).hexdigest()[:16]
        stamp = {"spec": {"template": {"metadata": {"annotations": {CHECKSUM: digest}}}}}
        return replace(leaf, body=merge_values(leaf.body, stamp))

    return [stamped(leaf) if leaf.id.ref.group_kind in _RESTARTABLE else leaf for leaf in leaves]


def _references(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _references(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _KIND_AT and isinstance(item, dict):
                yield _KIND_AT[key], str(item.get("name") or item.get("secretName"))
            else:
                yield from _references(item)
