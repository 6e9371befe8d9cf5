"""The sandbox's control planes, as a test sees them: by UID, and through the audit log."""

import json
import subprocess
import time
from contextlib import contextmanager

from fleettree import programs
from fleettree.sandbox import Client

WRITES = {"create", "update", "patch", "delete", "deletecollection"}


def _address(manifest):
    metadata = manifest["metadata"]
    return manifest["apiVersion"], manifest["kind"], metadata["name"], metadata.get("namespace")


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return found


class Plane:
    """Objects are named by a manifest. What it writes is a stranger's, to the fleet."""

    def __init__(self, sandbox, name):
        self.sandbox, self.name, self.client = sandbox, name, Client(sandbox, name)

    def get(self, manifest):
        return self.client.get(*_address(manifest))

    def uid(self, manifest):
        return (self.get(manifest) or {"metadata": {"uid": None}})["metadata"]["uid"]

    def uids(self, *manifests):
        """Of objects that must all exist, and not be on their way out."""
        found = [self.get(each) for each in manifests]
        for manifest, live in zip(manifests, found, strict=True):
            assert live and "deletionTimestamp" not in live["metadata"], (
                f"{self.name} lacks {_address(manifest)}"
            )
        return [live["metadata"]["uid"] for live in found]

    def lacks(self, *manifests):
        return not any(map(self.get, manifests))

    def marks(self, manifest):
        metadata = self.get(manifest)["metadata"]
        both = metadata.get("labels", {}) | metadata.get("annotations", {})
        return {key: value for key, value in both.items() if "fleettree.dev/" in key}

    def create(self, manifest):
        return self.client.create(manifest)["metadata"]["uid"]

    def patch(self, manifest, patch):
        return self.client.patch(*_address(manifest), patch)

    def delete(self, manifest):
        self.client.delete(*_address(manifest))
        eventually(lambda: self.lacks(manifest))

    def records(self, release, namespace="default"):
        found = self.client.list("v1", "Secret", namespace, f"owner=helm,name={release}")
        return sorted(found, key=lambda each: int(each["metadata"]["labels"]["version"]))

    def revisions(self, release, namespace="default"):
        return [each["metadata"]["uid"] for each in self.records(release, namespace)]

    def helm(self, *arguments):
        command = [
            programs.find("helm"),
            *arguments,
            f"--kubeconfig={self.sandbox.kubeconfig}",
            f"--kube-context={self.name}",
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def writes(self):
        """Fills a list with the (verb, resource, name) of what fleettree and Helm write, in order."""
        log, found = self.sandbox.audit_log(self.name), Writes()
        start = log.stat().st_size
        yield found
        with log.open() as lines:
            lines.seek(start)
            events = [json.loads(line) for line in lines]
        for event in sorted(events, key=lambda each: each["requestReceivedTimestamp"]):
            by_stand_in = event["user"]["username"] in ("sandbox", "flux-stand-in")
            if event["verb"] in WRITES and not by_stand_in and "dryRun" not in event["requestURI"]:
                found.append((event["verb"], event["objectRef"]["resource"], event["objectRef"].get("name")))
                found.times.append(event["requestReceivedTimestamp"])

    @contextmanager
    def stopped(self):
        self.sandbox.stop(self.name)
        try:
            yield
        finally:
            self.sandbox.start(self.name)


class Writes(list):
    def __init__(self):
        self.times = []

    @property
    def deleted(self):
        return [(resource, name) for verb, resource, name in self if verb.startswith("delete")]

    def time_of(self, verb, resource, name):
        return self.times[self.index((verb, resource, name))]
