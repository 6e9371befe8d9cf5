"""Helm's own record of a release: one Secret for each revision."""

import base64
import gzip
import json
import re
import time
from dataclasses import dataclass
from functools import cached_property

from fleettree.formats.json_text import Json
from fleettree.helm.output import hooks_in, objects_in_chart_output
from fleettree.kube.api import Api
from fleettree.objects.hooks import BEFORE_CREATION, Hook
from fleettree.objects.kinds import SECRET, Ref, labels_of
from fleettree.ownership.release_marks import REVISION_LABEL

# The first release of fleettree commented a manifest out while Helm ran, and a killed run left it so.
_HIDDEN_LINE = re.compile("^#fleettree# ", re.MULTILINE)


@dataclass(frozen=True)
class Revision:
    """What a record holds."""

    release: Json

    @property
    def number(self) -> int:
        return int(self.release["version"])

    @property
    def manifest(self) -> str:
        stored = self.release.get("manifest", "")
        return _HIDDEN_LINE.sub("", stored).removesuffix("\n") if _HIDDEN_LINE.match(stored) else stored

    @cached_property
    def objects(self) -> list[Json]:
        """Of an object that a chart has twice, the last counts."""
        listed = objects_in_chart_output(self.manifest, self.release["namespace"])
        return list({Ref.of(each).key: each for each in listed}.values())

    @cached_property
    def hooks(self) -> list[Hook]:
        return [hook for hooks in self._hooks_by_entry for hook in hooks]

    @cached_property
    def _hooks_by_entry(self) -> list[list[Hook]]:
        return [hooks_in(entry, self.release["namespace"]) for entry in self.release.get("hooks") or ()]

    def with_last_runs(self, last_runs: dict[Hook, Json]) -> Json:
        entries = []
        for entry, hooks in zip(self.release.get("hooks") or (), self._hooks_by_entry, strict=True):
            runs = [last_runs[hook] for hook in hooks if hook in last_runs]
            as_run = {"delete_policies": [BEFORE_CREATION]} | entry  # Helm writes the default down too
            entries.append(as_run | {"last_run": runs[-1]} if runs else entry)
        return self.release | {"hooks": entries} if entries else self.release


@dataclass(frozen=True)
class Record:
    secret: Json

    @property
    def number(self) -> int:
        return int(labels_of(self.secret)["version"])

    @property
    def status(self) -> str:
        return labels_of(self.secret)["status"]

    @property
    def made_by_fleettree(self) -> bool:
        return labels_of(self.secret).get(REVISION_LABEL) == str(self.number)

    @cached_property
    def revision(self) -> Revision:
        packed = base64.b64decode(base64.b64decode(self.secret["data"]["release"]))
        return Revision(json.loads(gzip.decompress(packed)))


def records_of(api: Api, release: Ref) -> list[Record]:
    """Oldest first."""
    secrets = api.list_kind(SECRET, release.namespace, f"owner=helm,name={release.name}", whole=True)
    records = [Record(each) for each in secrets if each["metadata"]["name"].startswith(_name(release.name))]
    return sorted(records, key=lambda record: record.number)


def new_secret(release: Json, labels: dict[str, str]) -> Json:
    name, version = release["name"], str(release["version"])
    own = {"owner": "helm", "name": name, "version": version, "status": release["info"]["status"]}
    metadata = {
        "name": _name(name) + version,
        "namespace": release["namespace"],
        "labels": labels | own | {"createdAt": str(int(time.time()))},
    }
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1", "metadata": metadata}
    return secret | {"data": _packed(release)}


def rewrite(api: Api, record: Record, release: Json) -> Record:
    labels = {"status": release["info"]["status"], "createdAt": None, "modifiedAt": str(int(time.time()))}
    return Record(api.patch(record.secret, {"metadata": {"labels": labels}, "data": _packed(release)}))


def with_status(release: Json, status: str, description: str = "") -> Json:
    info = release["info"] | {"status": status} | ({"description": description} if description else {})
    return release | {"info": info}


def _name(release: str) -> str:
    return f"sh.helm.release.v1.{release}.v"


def _packed(release: Json) -> Json:
    text = json.dumps(release, ensure_ascii=False, separators=(",", ":"))
    return {"release": base64.b64encode(base64.b64encode(gzip.compress(text.encode(), 6))).decode()}
