"""Whoever can write a Secret must not be able to run a program, or read a file, where fleettree runs."""

import base64
import json
from types import SimpleNamespace

import pytest

from fleettree.kube.connections import secret_kubeconfig
from fleettree.kube.errors import BadKubeconfig


def read_from_a_secret(user):
    config = {
        "clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "a", "user": user}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    }
    secret = {"metadata": {}, "data": {"value": base64.b64encode(json.dumps(config).encode()).decode()}}
    stand_in = SimpleNamespace(name="the management cluster", get=lambda *_: secret)
    return secret_kubeconfig(stand_in, "default/a-kubeconfig/value")


@pytest.mark.parametrize(
    "user", [{"exec": {"command": "true"}}, {"tokenFile": "token"}, {"auth-provider": {"name": "oidc"}}]
)
def test_it_may_not_run_or_read_anything(user):
    with pytest.raises(BadKubeconfig, match="must be self-contained"):
        read_from_a_secret(user)


def test_it_may_hold_a_token():
    assert read_from_a_secret({"token": "t"})["users"][0]["user"] == {"token": "t"}
