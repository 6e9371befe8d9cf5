import json
import os
import ssl
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from cryptography import x509

from fleettree.sandbox.authority import new_key, pem, sign
from support.echo_servers import Echo, HttpProxy, SocksProxy, serving


def _issue(name, issuer=None, extension=None):
    subject, key = x509.Name.from_rfc4514_string(f"CN={name}"), new_key()
    signer = (issuer.subject, issuer.key) if issuer else (subject, key)
    certificate = sign(subject, key, *signer, [extension] if extension else [])
    return SimpleNamespace(subject=subject, key=key, certificate=certificate, key_pem=pem(key))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder of NAME.crt and NAME.key. The root signs `intermediate`, which signs `server` and `client`."""
    is_authority = x509.BasicConstraints(ca=True, path_length=None)
    addresses = [x509.IPAddress(ip_address(each)) for each in ("127.0.0.1", "0.0.0.0")]
    root = _issue("root", None, is_authority)
    intermediate = _issue("intermediate", root, is_authority)
    issued = {
        "root": root,
        "intermediate": intermediate,
        "stranger": _issue("stranger", None, is_authority),
        "server": _issue(
            "server", intermediate, x509.SubjectAlternativeName([*addresses, x509.DNSName("api")])
        ),
        "client": _issue("client", root),
    }
    issued["server"].certificate += intermediate.certificate
    folder = tmp_path_factory.mktemp("certificates")
    for name, each in issued.items():
        (folder / f"{name}.crt").write_bytes(each.certificate)
        (folder / f"{name}.key").write_bytes(each.key_pem)
    return folder


@pytest.fixture
def servers(certificates, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    tls.load_verify_locations(certificates / "root.crt")
    tls.verify_mode = ssl.CERT_OPTIONAL
    with (
        serving(Echo, tls) as api,
        serving(Echo) as plain,
        serving(HttpProxy) as proxy,
        serving(HttpProxy, tls) as tls_proxy,
        serving(SocksProxy) as socks,
    ):
        proxy.passed = tls_proxy.passed = socks.passed
        yield SimpleNamespace(api=api, plain=plain, proxy=proxy, tls_proxy=tls_proxy, socks=socks)


@pytest.fixture
def write_kubeconfig(tmp_path, certificates, servers):
    """Writes the context `edge`. In text, <api> and the like stand for the servers' ports."""
    (tmp_path / "pki").symlink_to(certificates)

    def fill(text):
        for name, server in vars(servers).items():
            text = text.replace(f"<{name}>", str(server.server_port))
        return text

    def write(cluster=None, user=None, context=None):
        cluster = {"server": "https://127.0.0.1:<api>", "certificate-authority": "pki/root.crt"} | (
            cluster or {}
        )
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user or {"token": "t"}}],
            "contexts": [{"name": "edge", "context": context or {"cluster": "c", "user": "u"}}],
        }
        (tmp_path / "config").write_text(fill(json.dumps(config)))
        return tmp_path / "config"

    write.fill = fill
    return write
