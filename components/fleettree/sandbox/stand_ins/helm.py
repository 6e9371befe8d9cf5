"""Runs the real helm for the Flux stand-in."""

import base64
import gzip
import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from fleettree import programs
from fleettree.errors import FleetError
from fleettree.sandbox.api import Api, Object


class HelmFailed(FleetError):
    """Its text is what helm printed."""


@dataclass(frozen=True)
class Release:
    name: str
    namespace: str
    storage_namespace: str


@dataclass(frozen=True)
class Helm:
    """`api` and `kubeconfig` lead to the same cluster."""

    api: Api
    kubeconfig: str

    def upgrade(self, release: Release, chart: Path, values: Sequence[str], options: Object) -> None:
        """`options` is a HelmRelease's `install` or `upgrade`."""
        flags = {
            "take-ownership": not options.get("disableTakeOwnership"),
            "create-namespace": bool(options.get("createNamespace")),
            "no-hooks": bool(options.get("disableHooks")),
        }
        arguments = ["upgrade", "--install", "--server-side=true", "--force-conflicts"]
        arguments += [f"--{flag}={value}" for flag, value in flags.items()]
        with self._records_at_hand(release):
            self._run(release.namespace, [*arguments, "--", release.name, str(chart)], values)

    def uninstall(self, release: Release, options: Object) -> None:
        arguments = ["uninstall", "--ignore-not-found", f"--no-hooks={bool(options.get('disableHooks'))}"]
        with self._records_at_hand(release):
            self._run(release.namespace, [*arguments, "--", release.name])

    def newest(self, release: Release) -> Object | None:
        """Reads the latest revision, if there is one."""
        records = self._records(release, release.storage_namespace)
        if not records:
            return None
        record = max(records, key=lambda each: int(each["metadata"]["labels"]["version"]))
        packed = base64.b64decode(base64.b64decode(record["data"]["release"]))
        return dict(json.loads(gzip.decompress(packed)))

    def label(self, revision: Object, labels: dict[str, str]) -> None:
        """Labels a revision's objects, hooks and CRDs afterwards. Flux does so as it renders them."""
        files = revision["chart"].get("files") or ()
        texts = [revision.get("manifest", ""), *(each["manifest"] for each in revision.get("hooks") or ())]
        texts += [base64.b64decode(each["data"]).decode() for each in files if each["name"][:5] == "crds/"]
        for each in filter(None, (each for text in texts for each in yaml.safe_load_all(text))):
            namespace = each["metadata"].get("namespace") or revision["namespace"]
            address = each["apiVersion"], each["kind"], each["metadata"]["name"], namespace
            if self.api.get(*address):
                self.api.patch(*address, {"metadata": {"labels": labels}})

    @contextmanager
    def _records_at_hand(self, release: Release) -> Iterator[None]:
        """Flux can keep a release's records in another namespace. The helm program cannot, so they move."""
        self._move_records(release, release.storage_namespace, release.namespace)
        try:
            yield
        finally:
            self._move_records(release, release.namespace, release.storage_namespace)

    def _move_records(self, release: Release, source: str, destination: str) -> None:
        if source == destination:
            return
        for record in self._records(release, source):
            name, labels = record["metadata"]["name"], record["metadata"]["labels"]
            self.api.create(record | {"metadata": {"name": name, "namespace": destination, "labels": labels}})
            self.api.delete("v1", "Secret", name, source)

    def _records(self, release: Release, namespace: str) -> list[Object]:
        return self.api.list("v1", "Secret", namespace, f"owner=helm,name={release.name}")

    def _run(self, namespace: str, arguments: Sequence[str], values: Sequence[str] = ()) -> str:
        with tempfile.TemporaryDirectory() as home:
            flags = [f"--namespace={namespace}"]
            for number, (flag, text) in enumerate(
                [("kubeconfig", self.kubeconfig), *(("values", v) for v in values)]
            ):
                path = Path(home, str(number))
                path.write_text(text, encoding="utf-8")
                flags.append(f"--{flag}={path}")
            # None of the user's variables: HELM_KUBEAPISERVER would send it to another cluster.
            done = subprocess.run(
                [programs.find("helm"), *flags, *arguments],
                env={"HOME": home},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
            )
        if done.returncode:
            raise HelmFailed(done.stderr.strip())
        return done.stdout
