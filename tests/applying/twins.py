"""Takes one chart through the same steps on two clusters: with fleettree on one, and Helm on the other."""

import json
from contextlib import contextmanager

import yaml
from applying.bench import unpacked

from support.documents import release
from support.planes import WRITES

_THE_SERVERS = ("uid", "resourceVersion", "creationTimestamp", "managedFields", "generation")
_ALLOCATED = ("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort")
_TIMES = ("first_deployed", "last_deployed", "started_at", "completed_at")


class Twins:
    def __init__(self, bench, ours, helms, name, namespace="default"):
        self.bench, self.ours, self.helms, self.name, self.namespace = bench, ours, helms, name, namespace
        self._listed = {}  # every object and hook that a revision of Helm's has had
        self._hook_names = set()
        self.events = {}  # of the last step, by plane

    def deploy(self, chart, values):
        self.bench.addons(
            releases=[release(self.name, chart, self.namespace, values=values, wait=True)], timeout="2m"
        )
        file = self.bench.root / self.bench.file("values.json", json.dumps(values))
        flags = [f"--namespace={self.namespace}", f"--values={file}", "--create-namespace", "--wait"]
        with self._watching():
            self.bench.up()
            self.helms.helm("upgrade", "--install", self.name, str(self.bench.root / chart), *flags)
        stored = unpacked(self.helms.records(self.name, self.namespace)[-1])
        hooks = stored.get("hooks", [])
        self._hook_names |= {each["name"] for each in hooks}
        for text in (stored["manifest"], *(each["manifest"] for each in hooks)):
            for each in filter(None, yaml.load_all(text, yaml.CBaseLoader)):
                self.watch(each)

    def watch(self, manifest):
        metadata = {"namespace": self.namespace} | manifest["metadata"]
        self._listed[f"{manifest['kind']} {metadata['name']}"] = manifest | {"metadata": metadata}

    def remove(self):
        with self._watching():
            self.bench.destroy()
            self.helms.helm("uninstall", self.name, f"--namespace={self.namespace}", "--wait")

    def objects(self, plane):
        served = {k: v for k, v in self._listed.items() if plane.client.serves(v["apiVersion"], v["kind"])}
        return {key: _content(live) for key, each in served.items() if (live := plane.get(each))}

    def records(self, plane):
        found = plane.records(self.name, self.namespace)
        return [
            {"labels": _labels(each), "type": each["type"], "release": _timeless(unpacked(each))}
            for each in found
        ]

    def hook_writes(self, plane):
        """Lists the hooks that were made and deleted, in order. Helm also deletes what is not there."""
        return [
            ("deleted" if each["verb"] == "delete" else "made", target["resource"], target["name"])
            for each in self.events[plane.name]
            if (target := each["objectRef"]).get("name") in self._hook_names
            and each["responseStatus"]["code"] < 300
        ]

    @contextmanager
    def _watching(self):
        logs = {plane.name: plane.sandbox.audit_log(plane.name) for plane in (self.ours, self.helms)}
        starts = {name: log.stat().st_size for name, log in logs.items()}
        yield
        for name, log in logs.items():
            events = map(json.loads, log.read_bytes()[starts[name] :].splitlines())
            writes = [e for e in events if e["verb"] in WRITES and e["user"]["username"] != "sandbox"]
            self.events[name] = sorted(writes, key=lambda each: each["requestReceivedTimestamp"])


def _content(live):
    """Leaves out our marks, and what each server chooses for itself."""
    metadata = {key: value for key, value in live["metadata"].items() if key not in _THE_SERVERS}
    for field in ("labels", "annotations"):
        metadata[field] = {k: v for k, v in metadata.get(field, {}).items() if "fleettree.dev/" not in k}
    text = json.dumps(live | {"metadata": metadata, "status": None}).replace(live["metadata"]["uid"], "UID")
    return json.loads(text, object_hook=lambda each: {k: v for k, v in each.items() if k not in _ALLOCATED})


def _labels(record):
    labels = record["metadata"]["labels"].items()
    return {key: "" if key.endswith("At") else value for key, value in labels if "fleettree.dev/" not in key}


def _timeless(stored):
    def without_times(each):
        return {key: "a time" if key in _TIMES else value for key, value in each.items()}

    return json.loads(json.dumps(stored), object_hook=without_times)
