"""Starts and stops a sandbox. All of its state is in its directory, so any process can carry on."""

import fcntl
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from fleettree import programs
from fleettree.errors import FleetError, Problems, some
from fleettree.sandbox.api import Api, Object
from fleettree.sandbox.control_plane import ADMIN, ADMIN_GROUP, SYSTEM_USER, ControlPlane
from fleettree.sandbox.daemon import Daemon, eventually, kill
from fleettree.sandbox.etcd import Etcd
from fleettree.sandbox.files import write_private
from fleettree.sandbox.ports import free_ports

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")
_START_SECONDS = 300
_BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


class Sandbox:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self.kubeconfig = self.directory / "kubeconfig"
        # The directory may hold files of the user's: only this folder and the kubeconfig are ours.
        self._state = self.directory / "sandbox-state"
        self._etcd = Etcd(self._state / "etcd")
        self._kubelet = Daemon(self._state, "kubelet-stand-in")

    def up(self, names: Sequence[str]) -> None:
        """Starts those that do not run, beside any that do, and waits until all of them are usable."""
        self._check_request(names)
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            with self._locked():
                self._create(names)
                self._start([self.control_plane(name) for name in names])
        except OSError as error:
            raise FleetError(f"Cannot start a sandbox in {self.directory}: {error}") from error

    def down(self) -> None:
        """Ends every process and removes the data."""
        if not self._state.exists():
            return
        with self._locked():
            kill(Daemon(pid_file.parent, pid_file.stem) for pid_file in self._state.rglob("*.pid"))
            self.kubeconfig.unlink(missing_ok=True)
            with suppress(FileNotFoundError):  # Another `down` had the lock first.
                shutil.rmtree(self._state)
        with suppress(OSError):
            self.directory.rmdir()

    def names(self) -> list[str]:
        """Every cluster, running or stopped."""
        return [plane.name for plane in self._planes()]

    def stop(self, name: str) -> None:
        """Makes a cluster dead to its clients. It keeps its port and its data."""
        plane = self.control_plane(name)
        with self._locked():
            # A controller manager left running would back off, and be slow for a while after `start`.
            kill([plane.api_server, plane.controller_manager])

    def start(self, name: str) -> None:
        plane = self.control_plane(name)
        with self._locked():
            self._start([plane])

    def audit_log(self, name: str) -> Path:
        return self.control_plane(name).audit_log

    def kubeconfig_for(self, name: str, user: str = ADMIN, groups: Sequence[str] = (ADMIN_GROUP,)) -> Object:
        """Refers to no file, and has the cluster as its current context."""
        return self.control_plane(name).kubeconfig_for(user, groups)

    def token(self, name: str) -> str:
        """An administrator's bearer token."""
        return self.control_plane(name).token(ADMIN)

    def control_plane(self, name: str) -> ControlPlane:
        if name not in self.names():
            raise FleetError(
                f"The sandbox in {self.directory} has no cluster {name!r}. "
                f"It has {some(self.names()) or 'none'}. Start it with `fleettree sandbox up`."
            )
        return self._plane(name)

    def _plane(self, name: str) -> ControlPlane:
        return ControlPlane(self._state / "clusters" / name)

    def _planes(self) -> list[ControlPlane]:
        return [
            plane for plane in map(ControlPlane, sorted(self._state.glob("clusters/*"))) if plane.exists()
        ]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self.directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _check_request(self, names: Sequence[str]) -> None:
        problems = Problems()
        for name in names:
            if not _NAME.fullmatch(name):
                problems.add(f"{name!r} cannot name a cluster. Use up to 63 of a-z, 0-9, and inner - and .")
        if self.kubeconfig.exists() and not self._state.exists():
            problems.add(f"{self.kubeconfig} exists and is not a sandbox's. Choose another directory.")
        for program in programs.SANDBOX:
            with problems.collect():
                programs.find(program)
        problems.raise_any()

    def _create(self, names: Sequence[str]) -> None:
        self._state.mkdir(mode=0o700, exist_ok=True)
        ports = free_ports(taken=[*self._etcd.ports, *(plane.port for plane in self._planes())])
        if not self._etcd.ports:
            self._etcd.create(ports)
        for plane in map(self._plane, names):
            if not plane.exists():
                kill([self._kubelet])  # It learns of the clusters when it starts.
                plane.create(next(ports))
        configs = [json.loads(plane.admin_kubeconfig.read_text()) for plane in self._planes()]
        merged = {
            section: [entry for config in configs for entry in config[section]]
            for section in ("clusters", "users", "contexts")
        }
        write_private(self.kubeconfig, json.dumps({"apiVersion": "v1", "kind": "Config"} | merged, indent=2))

    def _start(self, planes: Sequence[ControlPlane]) -> None:
        self._etcd.start()
        for plane in planes:
            plane.start_api_server(self._etcd)
        self._kubelet.start(
            [sys.executable, "-m", "fleettree.sandbox.stand_ins.kubelet"]
            + [str(plane.directory) for plane in self._planes()],
            {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        for plane in planes:
            _await(plane, plane.api(SYSTEM_USER).is_ready, [self._etcd.daemon, plane.api_server])
            plane.start_controller_manager()
        for plane in planes:
            settled = partial(_is_settled, plane.api(SYSTEM_USER))
            _await(plane, settled, [plane.api_server, plane.controller_manager, self._kubelet])


def _is_settled(api: Api) -> bool:
    """Whether a new cluster has all that it makes by itself, so that any later change is the user's."""
    return bool(api.list("v1", "Node")) and all(
        api.get("v1", "ServiceAccount", "default", namespace)
        and api.get("v1", "ConfigMap", "kube-root-ca.crt", namespace)
        for namespace in _BUILT_IN_NAMESPACES
    )


def _await(plane: ControlPlane, condition: Callable[[], bool], needed: Sequence[Daemon]) -> None:
    def holds() -> bool:
        for daemon in needed:
            daemon.require_running()
        return condition()

    if not eventually(holds, _START_SECONDS):
        raise FleetError(
            f"Cluster {plane.name} did not start in {_START_SECONDS} seconds. Its logs are in "
            f"{plane.directory}. Run `fleettree sandbox down`, and try again with fewer clusters."
        )
