"""Turns a one-context kubeconfig into a connection pool and headers, as client-go does."""

import base64
import math
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import urllib3

from fleettree.formats.json_text import Json
from fleettree.kube import oidc
from fleettree.kube.errors import Unreachable
from fleettree.kube.exec_plugins import run_plugin
from fleettree.kube.kubeconfig import cluster_of, user_of, with_user
from fleettree.kube.proxies import pool_through, proxy_from_environment

_CONNECTIONS = 6
_CREDENTIALS = {"token", "tokenFile", "username", "client-certificate", "client-certificate-data"}


@dataclass(frozen=True)
class Session:
    server: str
    pool: urllib3.PoolManager
    headers: urllib3.HTTPHeaderDict
    expires: float
    kubeconfig: Json  # for Helm


def open_session(kubeconfig: Json) -> Session:
    try:
        return _open(kubeconfig)
    except (OSError, ValueError) as error:
        raise Unreachable(f"its kubeconfig cannot be used: {error}") from None
    except (TypeError, KeyError, AttributeError):
        raise Unreachable("its kubeconfig has a field that is missing or of the wrong type") from None


def _open(kubeconfig: Json) -> Session:
    cluster, user = cluster_of(kubeconfig), user_of(kubeconfig)
    if "auth-provider" in user:
        # Given the provider, Helm might renew the token, and would have nowhere to save the new one.
        user = {key: user[key] for key in user if key != "auth-provider"} | {"token": oidc.id_token(user)}
    server, expires, issued = _server(cluster), math.inf, user
    headers = _impersonation(user) | {"User-Agent": "fleettree"}
    options: Json = {"maxsize": _CONNECTIONS, "block": True, "retries": False}
    if server.startswith("https://"):  # Credentials never travel in the clear.
        if "exec" in user and not _CREDENTIALS & user.keys():
            issued, expires = run_plugin(user["exec"], _with_authority_inline(cluster))
        headers |= _authorization(issued)
        tls = _tls(cluster, issued)
        options |= {
            "ssl_context": tls,
            "cert_reqs": tls.verify_mode,
            "server_hostname": cluster.get("tls-server-name"),
        }
    proxy = cluster.get("proxy-url") or proxy_from_environment(server)
    pool = pool_through(proxy, options) if proxy else urllib3.PoolManager(**options)
    return Session(server, pool, headers, expires, with_user(kubeconfig, user))


def _server(cluster: Json) -> str:
    scheme, _, rest = cluster["server"].rpartition("://")
    return f"{scheme.lower() or 'http'}://{rest.rstrip('/')}"


def _impersonation(user: Json) -> urllib3.HTTPHeaderDict:
    headers = urllib3.HTTPHeaderDict()
    for header, field in (("Impersonate-User", "as"), ("Impersonate-Uid", "as-uid")):
        if field in user:
            headers[header] = user[field]
    for group in user.get("as-groups", ()):
        headers.add("Impersonate-Group", group)
    for key, values in user.get("as-user-extra", {}).items():
        for value in values:
            headers.add(f"Impersonate-Extra-{quote(key, safe='')}", value)
    return headers


def _authorization(user: Json) -> dict[str, str]:
    token = user.get("token") or (Path(user["tokenFile"]).read_text() if "tokenFile" in user else "")
    if token := str(token).strip():
        if not (token.isascii() and token.isprintable()):
            # The HTTP library's own error would quote it.
            raise ValueError("the token has a character that no header may hold")
        return {"Authorization": f"Bearer {token}"}
    if "tokenFile" in user:
        raise ValueError(f"{user['tokenFile']} is empty")
    if "username" in user:
        login = f"{user['username']}:{user.get('password', '')}"
        return {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    return {}


def _pem(fields: Json, name: str) -> bytes | None:
    if f"{name}-data" in fields:
        return base64.b64decode(fields[f"{name}-data"])
    return Path(fields[name]).read_bytes() if name in fields else None


def _with_authority_inline(cluster: Json) -> Json:
    inline = {key: value for key, value in cluster.items() if key != "certificate-authority"}
    if authority := _pem(cluster, "certificate-authority"):
        inline["certificate-authority-data"] = base64.b64encode(authority).decode()
    return inline


def _tls(cluster: Json, user: Json) -> ssl.SSLContext:
    authority = _pem(cluster, "certificate-authority")
    context = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") if authority else None)
    # As in Go: any certificate that is given is trusted, and it need not be strictly well formed.
    context.verify_flags = (context.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    if cluster.get("insecure-skip-tls-verify") is True:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    if certificate := _pem(user, "client-certificate"):
        _load_pair(context, certificate, _pem(user, "client-key") or b"")
    return context


def _load_pair(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    """OpenSSL wants paths. These files have no name, so a kill leaves no key behind."""
    with tempfile.TemporaryFile() as certificate_file, tempfile.TemporaryFile() as key_file:
        for file, data in ((certificate_file, certificate), (key_file, key)):
            file.write(data)
            file.seek(0)  # On macOS, /dev/fd shares this offset. Each file is opened only once.
        context.load_cert_chain(f"/dev/fd/{certificate_file.fileno()}", f"/dev/fd/{key_file.fileno()}", "")
