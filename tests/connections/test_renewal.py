"""Credentials that change, and logins that need a person."""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleettree.kube.connections import Connections
from fleettree.kube.errors import BadKubeconfig, Unreachable
from fleettree.kube.kubeconfig import user_of
from fleettree.kube.sources import KubeconfigSource
from fleettree.ownership.leaves import MANAGEMENT
from support.documents import manifest
from support.planes import eventually


def connect(path):
    source = KubeconfigSource(kubeconfig=str(path), context="edge")
    return Connections(path.parent, {"edge": source}).connect("edge").transport


def token_sent(transport):
    return transport.request("GET", "/api", "ask")["authorization"][0].removeprefix("Bearer ")


def test_a_refused_token_is_read_again_from_its_secret(
    servers, write_kubeconfig, certificates, shared_sandbox, management, tmp_path
):
    authority = base64.b64encode((certificates / "root.crt").read_bytes()).decode()
    cluster = {"certificate-authority": None, "certificate-authority-data": authority}

    def holding(token):
        return {"stringData": {"value": write_kubeconfig(cluster, {"token": token}).read_text()}}

    secret = manifest("v1", "Secret", "renewed-kubeconfig", "default", **holding("old"))
    management.create(secret)
    sources = {
        MANAGEMENT: KubeconfigSource(kubeconfig=str(shared_sandbox.kubeconfig), context="management"),
        "edge": KubeconfigSource(secret="default/renewed-kubeconfig/value"),
    }
    transport = Connections(tmp_path, sources).connect("edge").transport
    management.patch(secret, holding("new"))
    servers.api.refused.add("old")
    assert token_sent(transport) == "new"
    assert user_of(transport.kubeconfig) == {"token": "new"}, "Helm would get the old one"


def test_a_kubeconfig_that_has_moved_to_another_server_is_not_followed(servers, write_kubeconfig):
    transport = connect(write_kubeconfig(user={"token": "old"}))
    write_kubeconfig({"server": "https://0.0.0.0:<api>"}, {"token": "new"})
    servers.api.refused.add("old")
    with pytest.raises(Unreachable, match="changed to another server"):
        token_sent(transport)


def test_a_plugins_prompt_is_shown_while_it_waits(write_kubeconfig, tmp_path, capsys):
    answer = json.dumps({"status": {"token": "issued"}})
    script = f"printf 'Enter ABCD' >&2; until [ -e \"$0\" ]; do sleep 0.02; done; echo '{answer}'"
    path = write_kubeconfig(
        user={"exec": {"command": "sh", "args": ["-c", script, str(tmp_path / "entered")]}}
    )
    with ThreadPoolExecutor() as pool:
        connecting = pool.submit(connect, path)
        try:
            eventually(lambda: "Enter ABCD" in capsys.readouterr().err, 10)
        finally:
            (tmp_path / "entered").touch()
    assert token_sent(connecting.result()) == "issued"


def test_a_missing_plugins_hint_is_passed_on(write_kubeconfig):
    with pytest.raises(Unreachable, match=r"cannot be run.*Install the cloud's CLI"):
        connect(
            write_kubeconfig(user={"exec": {"command": "absent", "installHint": "Install the cloud's CLI"}})
        )


def jwt(expires):
    return (
        f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': int(expires)}).encode()).decode().rstrip('=')}.x"
    )


def test_an_expired_oidc_token_is_renewed_and_saved(servers, write_kubeconfig, certificates):
    servers.api.id_token = jwt(time.time() + 3600)
    settings = {
        "idp-issuer-url": "https://127.0.0.1:<api>",
        "idp-certificate-authority": str(certificates / "root.crt"),
        "client-id": "fleet",
        "id-token": jwt(1),
        "refresh-token": "once",
    }
    path = write_kubeconfig(user={"auth-provider": {"name": "oidc", "config": settings}})
    assert token_sent(connect(path)) == servers.api.id_token
    assert "once+1" in path.read_text()


@pytest.mark.parametrize(
    ("cluster", "user"),
    [
        (None, {"token": "hunter\n2"}),
        ({"proxy-url": "http://me:hunter/2@127.0.0.1:<proxy>"}, None),
        ({"proxy-url": "http://me:hunter@127.0.0.1:<plain>"}, None),
    ],
)
def test_an_error_quotes_no_credential(write_kubeconfig, cluster, user):
    with pytest.raises(Unreachable) as raised:
        connect(write_kubeconfig(cluster, user))
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize("text", ["users:\n- user: {token: 'hunter", "hunter", "users: [hunter]"])
def test_a_broken_file_is_named_and_not_quoted(tmp_path, text):
    (tmp_path / "config").write_text(text)
    with pytest.raises(BadKubeconfig, match=r"^\S+/config(:\d+)? is not a readable kubeconfig$"):
        connect(tmp_path / "config")
