"""The server and the proxies see the same from fleettree as from kubectl.

No proxy is used for a loopback address, so those cases name the server 0.0.0.0, which also is this machine.
"""

import base64
import json
import os
import subprocess
from pathlib import Path

import pytest

from fleettree import programs
from fleettree.kube import kubeconfig
from fleettree.kube.errors import Unreachable
from fleettree.kube.proxies import proxy_from_environment
from fleettree.kube.transport import Transport

EXEC = "client.authentication.k8s.io/v1"
PAIR = {"client-certificate": "pki/client.crt", "client-key": "pki/client.key"}
NO_AUTHORITY = {"certificate-authority": None}
REMOTE = {"server": "https://0.0.0.0:<api>"}
PROXY = "127.0.0.1:<proxy>"


def plugin(script='echo "$ANSWER"', **status):
    answer = json.dumps({"apiVersion": EXEC, "kind": "ExecCredential", "status": status})
    variables = [{"name": "ANSWER", "value": answer}]
    fields = {"command": "sh", "args": ["-c", script.replace("echo", "printf %s")], "env": variables}
    return {"exec": {"apiVersion": EXEC, "interactiveMode": "Never", **fields}}


@pytest.fixture
def compare(servers, monkeypatch):
    """Returns what both clients showed of themselves, or None if both failed."""

    def by_kubectl():
        command = [programs.find("kubectl"), "--context=edge", "get", "--raw=/api"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def by_fleettree():
        try:
            return Transport("edge", kubeconfig.from_file(Path("/"), None, "edge")).request("GET", "/api", "")
        except Unreachable:
            return None

    def seen(client):
        servers.proxy.passed.clear()
        answer = client()
        return answer and answer | {"proxy": set(servers.proxy.passed)}

    def both(*files):
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
        expected = seen(by_kubectl)
        assert seen(by_fleettree) == expected
        return expected

    return both


ACCEPTED = {
    "an intermediate as the authority": ({"certificate-authority": "pki/intermediate.crt"}, None),
    "no verification": (NO_AUTHORITY | {"insecure-skip-tls-verify": True}, None),
    "another name for the server": ({"server": "https://localhost:<api>", "tls-server-name": "api"}, None),
    "a server with a slash": ({"server": "https://127.0.0.1:<api>/"}, None),
    "no credentials over plain HTTP": (NO_AUTHORITY | {"server": "http://127.0.0.1:<plain>"}, None),
    "plain HTTP with no scheme": (NO_AUTHORITY | {"server": "127.0.0.1:<plain>"}, None),
    "a certificate": (None, PAIR),
    "a certificate and a token": (None, PAIR | {"token": "t"}),
    "a token's file": (None, {"tokenFile": "token"}),
    "a password": (None, {"username": "é", "password": "p:w"}),
    "impersonation": (
        None,
        {"token": "t", "as": "a", "as-uid": "1", "as-groups": ["g", "h"], "as-user-extra": {"x.io/k": ["v"]}},
    ),
    "a plugin": (None, plugin(token="issued")),
    "a token before a plugin": (None, plugin(token="issued") | {"token": "t"}),
    "a certificate before a plugin": (None, plugin(token="issued") | PAIR),
    "a null plugin": (None, {"exec": None, "token": "t"}),
}


@pytest.mark.parametrize(("cluster", "user"), ACCEPTED.values(), ids=ACCEPTED)
def test_an_accepted_kubeconfig(compare, write_kubeconfig, tmp_path, cluster, user):
    (tmp_path / "token").write_text("from-a-file\n")
    assert compare(write_kubeconfig(cluster, user))


REFUSED = {
    "another authority": ({"certificate-authority": "pki/stranger.crt"}, None),
    "no authority": (NO_AUTHORITY, None),
    "a name that the certificate lacks": ({"server": "https://localhost:<api>"}, None),
    "a missing token file": (None, {"tokenFile": "absent"}),
    "a certificate with no key": (None, {"client-certificate": "pki/client.crt"}),
    "a failing plugin": (None, plugin("exit 1")),
    "a plugin that issues nothing": (None, plugin()),
    "a plugin that needs a terminal": (
        None,
        {"exec": plugin(token="t")["exec"] | {"interactiveMode": "Always"}},
    ),
    "a removed auth-provider": (None, {"auth-provider": {"name": "gcp"}}),
}


@pytest.mark.parametrize(("cluster", "user"), REFUSED.values(), ids=REFUSED)
def test_a_refused_kubeconfig(compare, write_kubeconfig, cluster, user):
    assert compare(write_kubeconfig(cluster, user)) is None


def test_certificates_as_data(compare, write_kubeconfig, certificates):
    def data(name):
        return base64.b64encode((certificates / name).read_bytes()).decode()

    cluster = NO_AUTHORITY | {"certificate-authority-data": data("root.crt")}
    user = {"client-certificate-data": data("client.crt"), "client-key-data": data("client.key")}
    assert compare(write_kubeconfig(cluster, user))["certificate"] == "client"


def test_a_plugin_that_issues_a_token_and_a_certificate(compare, write_kubeconfig, certificates):
    certificate, key = ((certificates / name).read_text() for name in ("client.crt", "client.key"))
    user = plugin(token="issued", clientCertificateData=certificate, clientKeyData=key)
    seen = compare(write_kubeconfig(None, user))
    assert (seen["certificate"], seen["authorization"]) == ("client", ["Bearer issued"])


def test_a_context_with_no_user(compare, write_kubeconfig):
    cluster = NO_AUTHORITY | {"server": "http://127.0.0.1:<plain>"}
    assert compare(write_kubeconfig(cluster, context={"cluster": "c"}))


def test_merged_files_of_which_one_is_empty_and_one_is_missing(compare, write_kubeconfig, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "other").mkdir()
    (tmp_path / "other/token").write_text("first")
    (tmp_path / "other/config").write_text("\ufeffusers:\r\n- name: u\r\n  user: {tokenFile: token}\r\n")
    files = [tmp_path / name for name in ("absent", "empty", "other/config")]
    assert compare(*files, write_kubeconfig())["authorization"] == ["Bearer first"]


PROXIED = {
    "a proxy": ({"HTTPS_PROXY": f"http://{PROXY}"}, {""}),
    "no scheme": ({"https_proxy": PROXY}, {""}),
    "an escaped password": ({"HTTPS_PROXY": f"http://me:p%40ss%2F%C3%A9@{PROXY}"}, {"me:p@ss/é"}),
    "a login and no scheme": ({"HTTPS_PROXY": f"me:pass@{PROXY}"}, {"me:pass"}),
    "capitals first": ({"HTTPS_PROXY": f"upper:x@{PROXY}", "https_proxy": f"lower:x@{PROXY}"}, {"upper:x"}),
    "a proxy over TLS": ({"HTTPS_PROXY": "https://127.0.0.1:<tls_proxy>"}, {""}),
    "SOCKS": ({"HTTPS_PROXY": "socks5://me:p%40ss@127.0.0.1:<socks>"}, {"socks me:p@ss"}),
    "only for HTTP": ({"HTTP_PROXY": PROXY, "ALL_PROXY": PROXY}, set()),
    "except its network": ({"HTTPS_PROXY": PROXY, "NO_PROXY": "example.com, 0.0.0.0/8"}, set()),
    "except another network": ({"HTTPS_PROXY": PROXY, "NO_PROXY": "10.0.0.0/8"}, {""}),
    "except its address": ({"HTTPS_PROXY": PROXY, "no_proxy": "0.0.0.0"}, set()),
    "except its port": ({"HTTPS_PROXY": PROXY, "NO_PROXY": "0.0.0.0:<api>"}, set()),
    "except another port": ({"HTTPS_PROXY": PROXY, "NO_PROXY": "0.0.0.0:1"}, {""}),
    "except the end of its address": ({"HTTPS_PROXY": PROXY, "NO_PROXY": ".0.0"}, {""}),
    "except all": ({"HTTPS_PROXY": PROXY, "NO_PROXY": "example.com,*"}, set()),
}


@pytest.mark.parametrize(("variables", "passed"), PROXIED.values(), ids=PROXIED)
def test_proxy_variables(compare, write_kubeconfig, monkeypatch, variables, passed):
    for name, value in variables.items():
        monkeypatch.setenv(name, write_kubeconfig.fill(value))
    assert compare(write_kubeconfig(REMOTE))["proxy"] == passed


def test_loopback_is_never_proxied_by_a_variable(compare, write_kubeconfig, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", write_kubeconfig.fill(PROXY))
    assert compare(write_kubeconfig())["proxy"] == set()


def test_the_kubeconfigs_proxy_has_no_exceptions(compare, write_kubeconfig, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    assert compare(write_kubeconfig({"proxy-url": "socks5://127.0.0.1:<socks>"}))["proxy"] == {"socks "}


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("api.corp.test", "corp.test", True),
        ("corp.test", "CORP.test", True),
        ("corp.test", ".corp.test", False),
        ("api.corp.test", "*.corp.test", True),
        ("megacorp.test", "corp.test", False),
        ("api.corp.test", "corp.test:443", True),
        ("api.corp.test:6443", "corp.test:443", False),
        ("[fd00::1]:6443", "fd00::/8", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("[fd00::1]", "fd00::2,,:443", False),
    ],
)
def test_names_in_no_proxy(monkeypatch, server, no_proxy, direct):
    """These follow Go's source. To ask kubectl would take a connection that leaves the machine."""
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_from_environment(f"https://{server}") == (None if direct else "http://proxy.test")
