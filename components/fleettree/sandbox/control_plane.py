"""One cluster of a sandbox: its files, its API server and its controller manager."""

import base64
import json
import secrets
from collections.abc import Sequence
from pathlib import Path

from fleettree import programs
from fleettree.sandbox.api import Api, Object
from fleettree.sandbox.authority import LOOPBACK, Authority, new_key, pem
from fleettree.sandbox.daemon import Daemon
from fleettree.sandbox.etcd import Etcd
from fleettree.sandbox.files import write_private

ADMIN = "admin"
ADMIN_GROUP = "system:masters"
CLIENT_USER = "sandbox"
SYSTEM_USER = "system:sandbox"  # The controller manager, the kubelet stand-in and the start-up checks.

_CONTROLLERS = (
    "clusterrole-aggregation",
    "daemonset",
    "deployment",
    "endpoints",
    "garbage-collector",
    "job",
    "namespace",
    "persistentvolume-protection",
    "persistentvolumeclaim-protection",
    "replicaset",
    "root-ca-certificate-publisher",
    "serviceaccount",
    "statefulset",
    "ttl-after-finished",
)

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "None", "users": [SYSTEM_USER, "system:apiserver", "system:anonymous"]},
        {"level": "Metadata"},
    ],
}

# No Pod runs, and a Service's address may be a real host on the user's network. Calls to webhooks and
# aggregated APIs behind a Service go to a socket that does not exist, and fail at once.
_EGRESS = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [
        {
            "name": "cluster",
            "connection": {
                "proxyProtocol": "HTTPConnect",
                "transport": {"uds": {"udsName": "the-sandbox-runs-no-pods"}},
            },
        }
    ],
}


class ControlPlane:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.name = directory.name
        self.authority = Authority(directory)
        self.api_server = Daemon(directory, "kube-apiserver")
        self.controller_manager = Daemon(directory, "kube-controller-manager")
        self.audit_log = directory / "audit.log"
        self.admin_kubeconfig = directory / "admin.kubeconfig"

    def exists(self) -> bool:
        return self.admin_kubeconfig.exists()

    def create(self, port: int) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        self.authority.create()
        tokens = {user: secrets.token_hex(24) for user in (ADMIN, CLIENT_USER, SYSTEM_USER)}
        write_private(self.directory / "port", str(port))
        files = {
            "tokens.csv": "".join(f"{token},{user},{user},{ADMIN_GROUP}\n" for user, token in tokens.items()),
            "service-accounts.key": pem(new_key()).decode(),
            "audit-policy.json": json.dumps(_AUDIT_POLICY),
            "egress.json": json.dumps(_EGRESS),
            "system.kubeconfig": json.dumps(self._kubeconfig(SYSTEM_USER, {"token": tokens[SYSTEM_USER]})),
            self.audit_log.name: "",
        }
        for name, content in files.items():
            write_private(self.directory / name, content)
        # Last, because it marks the cluster as complete.
        write_private(self.admin_kubeconfig, json.dumps(self.kubeconfig_for(ADMIN, [ADMIN_GROUP])))

    @property
    def port(self) -> int:
        return int((self.directory / "port").read_text())

    @property
    def server(self) -> str:
        return f"https://{LOOPBACK}:{self.port}"

    def token(self, user: str) -> str:
        rows = (line.split(",") for line in (self.directory / "tokens.csv").read_text().splitlines())
        return next(row[0] for row in rows if row[1] == user)

    def api(self, user: str) -> Api:
        return Api(self.server, self.authority.certificate, self.token(user))

    def kubeconfig_for(self, user: str, groups: Sequence[str]) -> Object:
        certificate, key = self.authority.issue_client(user, groups)
        credentials = {"client-certificate-data": _base64(certificate), "client-key-data": _base64(key)}
        return self._kubeconfig(user, credentials)

    def _kubeconfig(self, user: str, credentials: Object) -> Object:
        entry = f"{user}@{self.name}"
        authority = _base64(self.authority.certificate.read_bytes())
        cluster = {"server": self.server, "certificate-authority-data": authority}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": self.name, "cluster": cluster}],
            "users": [{"name": entry, "user": credentials}],
            "contexts": [{"name": self.name, "context": {"cluster": self.name, "user": entry}}],
            "current-context": self.name,
        }

    def start_api_server(self, etcd: Etcd) -> None:
        self.api_server.start(
            [
                str(programs.find("kube-apiserver")),
                *etcd.client_flags(),
                f"--etcd-prefix=/{self.name}",
                f"--bind-address={LOOPBACK}",
                f"--advertise-address={LOOPBACK}",
                f"--secure-port={self.port}",
                "--endpoint-reconciler-type=none",  # The others refuse a loopback address.
                f"--tls-cert-file={self.authority.server_certificate}",
                f"--tls-private-key-file={self.authority.server_key}",
                f"--client-ca-file={self.authority.certificate}",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-account-key-file=service-accounts.key",
                "--service-account-signing-key-file=service-accounts.key",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--egress-selector-config-file=egress.json",
                "--allow-privileged",
                "--disable-admission-plugins=TaintNodesByCondition",  # No controller would lift the taint.
                "--audit-policy-file=audit-policy.json",
                f"--audit-log-path={self.audit_log}",
                "--audit-log-mode=blocking",
                "--watch-cache=false",
                "--enable-priority-and-fairness=false",
                "--profiling=false",
            ]
        )

    def start_controller_manager(self) -> None:
        self.controller_manager.start(
            [
                str(programs.find("kube-controller-manager")),
                "--kubeconfig=system.kubeconfig",
                f"--root-ca-file={self.authority.certificate}",
                "--controllers=" + ",".join(f"{name}-controller" for name in _CONTROLLERS),
                "--secure-port=0",
                "--leader-elect=false",
                "--kube-api-qps=1000",
                "--kube-api-burst=2000",
            ]
        )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
