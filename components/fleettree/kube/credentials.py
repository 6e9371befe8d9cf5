"""Turns a one-context kubeconfig into a connection pool and headers."""

import base64
import json
import math
import ssl
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.config.config_exception import ConfigException
from kubernetes.config.kube_config import KubeConfigLoader

from fleettree import programs
from fleettree.formats.json_text import Json
from fleettree.kube.errors import Unreachable

_EXEC_SECONDS = 60
_CONNECTIONS = 6
# The library shares its temporary key files between loaders.
_loading = threading.Lock()


@dataclass(frozen=True)
class Session:
    server: str
    pool: urllib3.PoolManager
    headers: urllib3.HTTPHeaderDict
    expires: float


def open_session(kubeconfig: Json) -> Session:
    cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    expires = math.inf
    if "exec" in user:
        # The library's own runner has no time limit, passes on the stack's passphrase, and goes on
        # without credentials when the plugin fails.
        issued, expires = _run_plugin(user["exec"], cluster)
        user = {key: value for key, value in user.items() if key != "exec"} | issued
    configuration = Configuration()
    try:
        with _loading, tempfile.TemporaryDirectory() as scratch:
            resolved = kubeconfig | {"users": [{"name": "fleet", "user": user}]}
            KubeConfigLoader(resolved, temp_file_path=scratch).load_and_set(configuration)
            tls = _tls(configuration)
    except (ConfigException, OSError, ValueError) as error:
        raise Unreachable(f"its credentials cannot be loaded: {error}") from None
    token = configuration.api_key.get("BearerToken", "").strip()
    if "auth-provider" in user and not token:
        raise Unreachable("its auth-provider gave no token. Use an exec credential plugin")
    headers = urllib3.HTTPHeaderDict(
        {"User-Agent": "fleettree"} | ({"Authorization": token} if token else {})
    )
    for header, field in (("Impersonate-User", "as"), ("Impersonate-Uid", "as-uid")):
        if field in user:
            headers[header] = user[field]
    for group in user.get("as-groups", ()):
        headers.add("Impersonate-Group", group)
    return Session(configuration.host, _pool(cluster, tls), headers, expires)


def _tls(configuration: Configuration) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    context.verify_flags &= (
        ~ssl.VERIFY_X509_STRICT
    )  # many clusters' authorities fail it, and kubectl does not ask
    if not configuration.verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return context


def _pool(cluster: Json, tls: ssl.SSLContext) -> urllib3.PoolManager:
    server = urlsplit(cluster["server"])
    options: Json = {"maxsize": _CONNECTIONS, "block": True, "retries": False}
    if server.scheme == "https":
        options |= {
            "ssl_context": tls,
            "cert_reqs": tls.verify_mode,
            "server_hostname": cluster.get("tls-server-name"),
        }
    host = server.hostname or ""
    direct = host in ("localhost", "::1") or host.startswith("127.") or proxy_bypass(host)
    proxy = cluster.get("proxy-url") or (None if direct else getproxies().get(server.scheme))
    if not proxy:
        return urllib3.PoolManager(**options)
    source = urllib3.util.parse_url(proxy)
    if source.scheme not in ("http", "https"):
        raise Unreachable(f"its proxy speaks {source.scheme}, and only http and https proxies are supported")
    return urllib3.ProxyManager(
        proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=source.auth), **options
    )


def _run_plugin(plugin: Json, cluster: Json) -> tuple[Json, float]:
    command = plugin.get("command", "")
    spec: Json = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        extensions = {each["name"]: each.get("extension") for each in cluster.get("extensions", ())}
        spec["cluster"] = cluster | {"config": extensions.get("client.authentication.k8s.io/exec")}
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    variables = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    try:
        done = subprocess.run(
            [command, *(plugin.get("args") or ())],
            env=programs.child_environment() | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=_EXEC_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unreachable(f"its credential plugin {command} gave no answer in {_EXEC_SECONDS} s") from None
    except OSError as error:
        raise Unreachable(f"its credential plugin {command} cannot be run: {error.strerror}") from None
    if done.returncode:
        raise Unreachable(f"its credential plugin {command} failed: {done.stderr.strip() or done.returncode}")
    try:
        return _issued(json.loads(done.stdout)["status"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreachable(f"its credential plugin {command} printed no token or certificate") from None


def _issued(status: Json) -> tuple[Json, float]:
    expiry = status.get("expirationTimestamp")
    expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
    if status.get("token"):
        return {"token": status["token"]}, expires
    pair = {
        "client-certificate-data": status["clientCertificateData"],
        "client-key-data": status["clientKeyData"],
    }
    return {field: base64.b64encode(pem.encode()).decode() for field, pem in pair.items()}, expires
