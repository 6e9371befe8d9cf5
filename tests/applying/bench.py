"""A fleet repository that is run in process: the real Helm and API servers, with a stand-in engine."""

import base64
import gzip
import json
import shutil
import uuid
from contextlib import contextmanager, suppress
from unittest import mock

from properties.stand_in_engine import StandInEngine

from fleettree.kube.transport import Transport
from fleettree.stack.outcomes import read_outcomes
from support.documents import cluster, namespace, profile, release
from support.projects import FleetProject


class Bench(FleetProject):
    def __init__(self, root, kubeconfig, name=None, granularity="profile"):
        self.granularity = granularity
        self.root, self.name = root, name or f"t{uuid.uuid4().hex[:7]}"
        root.mkdir()
        shutil.copy(kubeconfig, root / "kubeconfig")
        self.engine = StandInEngine(root, self.name)

    def addons(self, *objects, **spec):
        """Writes the files with one profile, for edge-1."""
        self.write(cluster("edge-1"), profile("addons", *objects, **{"timeout": "20s"} | spec))

    def manifests(self, *objects, **spec):
        self.addons(manifests=[{"objects": list(objects)}], **spec)

    def release(self, *objects, crds=(), name=None, profile=None, **fields):
        """Writes the files with one release, of a chart of these objects."""
        entry = release(name or self.name, self.chart("app", *objects, crds=crds), **fields)
        self.addons(releases=[entry], **profile or {})

    def nothing(self):
        self.write(cluster("edge-1"))

    def up(self, *, refresh=False):
        errors = self.engine.up(refresh=refresh)
        assert errors == []
        return "\n".join(self.engine.warnings)

    def reported_up(self):
        """Runs `up`, and returns what it has reported of each object and release."""
        file = self.root / "outcomes"
        assert self.engine.up(outcomes=str(file)) == []
        with file.open("rb") as stream:
            return {each.subject: each.action for each in read_outcomes(stream)}

    def failing_up(self):
        errors = self.engine.up()
        assert errors, "the run succeeded"
        return "\n".join(errors)

    def destroy(self):
        errors = self.engine.destroy()
        assert errors == []
        return "\n".join(self.engine.warnings)

    def install_by_hand(self, plane, *objects, flags=("--server-side=false",)):
        """With these flags Helm writes as Helm 3 did."""
        plane.helm("install", self.name, str(self.root / self.chart("app", *objects)), *flags)


class _Killed(BaseException):
    pass


@contextmanager
def killed_after(writes):
    """A stand-in for `kill -9`: no request follows that write. Yields the writes that were made."""
    real, made = Transport.request, []

    def request(transport, method, path, *arguments, **options):
        if len(made) >= writes:
            raise _Killed
        if method != "GET":
            made.append(path)
        return real(transport, method, path, *arguments, **options)

    with mock.patch.object(Transport, "request", request), suppress(_Killed):
        yield made


def annotated(manifest, annotations):
    metadata = manifest["metadata"]
    return manifest | {"metadata": metadata | {"annotations": metadata.get("annotations", {}) | annotations}}


def hook(manifest, events, weight=None, policy=None):
    given = {"helm.sh/hook": events, "helm.sh/hook-weight": weight, "helm.sh/hook-delete-policy": policy}
    return annotated(manifest, {key: str(value) for key, value in given.items() if value is not None})


def statuses(plane, name, namespace="default"):
    return [each["metadata"]["labels"]["status"] for each in plane.records(name, namespace)]


def unpacked(record):
    return json.loads(gzip.decompress(base64.b64decode(base64.b64decode(record["data"]["release"]))))


def rename_writer(plane, manifest, name):
    """Makes an object look as if a program of this name, with Helm inside, had written it."""
    entries = plane.get(manifest)["metadata"]["managedFields"]
    renamed = [each | {"manager": name} if each["manager"].lower() == "helm" else each for each in entries]
    plane.patch(manifest, {"metadata": {"managedFields": renamed}})


def store_records_in(plane, name, to):
    """A stand-in for Flux's `storageNamespace`: moves a release's records to a new namespace."""
    plane.create(namespace(to))
    for record in plane.records(name):
        metadata = {key: record["metadata"][key] for key in ("name", "labels")} | {"namespace": to}
        plane.create(record | {"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
        plane.client.delete("v1", "Secret", metadata["name"], "default")
