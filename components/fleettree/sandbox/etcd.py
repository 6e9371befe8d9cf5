"""The one etcd that holds every cluster of a sandbox, each under its own prefix."""

import json
from collections.abc import Iterator
from pathlib import Path

from fleettree import programs
from fleettree.sandbox.authority import LOOPBACK, Authority
from fleettree.sandbox.daemon import Daemon
from fleettree.sandbox.files import write_private


class Etcd:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.authority = Authority(directory)
        self.daemon = Daemon(directory, "etcd")
        self._ports_file = directory / "ports.json"

    @property
    def ports(self) -> list[int]:
        """For clients and for peers; empty until it is created."""
        return json.loads(self._ports_file.read_text()) if self._ports_file.exists() else []

    def create(self, ports: Iterator[int]) -> None:
        self.directory.mkdir(exist_ok=True)
        self.authority.create()
        write_private(self._ports_file, json.dumps([next(ports), next(ports)]))

    def client_flags(self) -> list[str]:
        return [
            f"--etcd-servers=https://{LOOPBACK}:{self.ports[0]}",
            f"--etcd-cafile={self.authority.certificate}",
            f"--etcd-certfile={self.authority.server_certificate}",
            f"--etcd-keyfile={self.authority.server_key}",
        ]

    def start(self) -> None:
        clients, peers = (f"https://{LOOPBACK}:{port}" for port in self.ports)
        tls = [
            "client-cert-auth",
            f"trusted-ca-file={self.authority.certificate}",
            f"cert-file={self.authority.server_certificate}",
            f"key-file={self.authority.server_key}",
        ]
        self.daemon.start(
            [
                str(programs.find("etcd")),
                "--data-dir=data",
                f"--listen-client-urls={clients}",
                f"--advertise-client-urls={clients}",
                f"--listen-peer-urls={peers}",
                f"--initial-advertise-peer-urls={peers}",
                f"--initial-cluster=default={peers}",
                *(f"--{side}{flag}" for side in ("", "peer-") for flag in tls),
                "--unsafe-no-fsync",
                "--enable-grpc-gateway=false",
                "--snapshot-count=5000",  # Entries since the last snapshot stay in memory.
                "--logger=zap",
                "--log-level=warn",
            ]
        )
