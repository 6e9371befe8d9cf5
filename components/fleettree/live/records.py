"""Helm's own record of a release: one Secret for each revision."""

import base64
import gzip
import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.helm.output import objects_in_chart_output
from fleettree.kube.api import Api
from fleettree.objects.kinds import SECRET, Ref, labels_of

HIDDEN = "#fleettree# "
_HIDDEN_LINE = re.compile(f"^{HIDDEN}", re.MULTILINE)


@dataclass(frozen=True)
class Record:
    secret: Json

    @property
    def revision(self) -> int:
        return int(labels_of(self.secret)["version"])

    @property
    def status(self) -> str:
        return labels_of(self.secret)["status"]

    @cached_property
    def release(self) -> Json:
        packed = base64.b64decode(base64.b64decode(self.secret["data"]["release"]))
        return dict(json.loads(gzip.decompress(packed)))

    @property
    def manifest(self) -> str:
        return _HIDDEN_LINE.sub("", self.release.get("manifest", ""))

    @cached_property
    def objects(self) -> list[Json]:
        return objects_in_chart_output(self.manifest, self.release["namespace"])

    @property
    def hooks(self) -> list[Json]:
        return self.release.get("hooks") or []


def records_of(api: Api, release: Ref) -> list[Record]:
    """Oldest first."""
    secrets = api.list_kind(SECRET, release.namespace, f"owner=helm,name={release.name}", whole=True)
    records = [
        Record(each) for each in secrets if each["metadata"]["name"].startswith(record_name(release.name))
    ]
    return sorted(records, key=lambda record: record.revision)


def record_name(release: str, revision: int | str = "") -> str:
    return f"sh.helm.release.v1.{release}.v{revision}"


def packed(release: Json) -> Json:
    return {
        "release": base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode()))).decode()
    }


def rewrite(api: Api, record: Record, **changes: Any) -> Record:
    release = record.release | changes
    labels = {"status": release["info"]["status"]}
    return Record(api.patch(record.secret, {"metadata": {"labels": labels}, "data": packed(release)}))
