"""The `oidc` auth-provider, which is the only one that kubectl still has."""

import base64
import json
import os
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fleettree import programs
from fleettree.formats.json_text import Json
from fleettree.kube.errors import Unreachable

_SECONDS = 60
# An issuer may accept a refresh token only once.
_renewing = threading.Lock()


def id_token(user: Json) -> str:
    provider = user["auth-provider"]
    if provider.get("name") != "oidc":
        raise Unreachable(
            f"kubectl no longer has its auth-provider, {provider.get('name')}. Use an exec credential plugin"
        )
    if has_expired(user):
        raise Unreachable("its OIDC token has expired, and could not be renewed. Log in again")
    return str(provider["config"]["id-token"])


def has_expired(user: Json) -> bool:
    provider = user.get("auth-provider")
    if not isinstance(provider, dict) or provider.get("name") != "oidc":
        return False
    try:
        claims = json.loads(base64.urlsafe_b64decode(provider["config"]["id-token"].split(".")[1] + "=="))
        return bool(claims["exp"] < time.time())
    except (LookupError, ValueError, TypeError, AttributeError):
        return True


def renew(files: Sequence[Path], context: str) -> None:
    """Has kubectl make a request, for which it renews the tokens and saves them in the user's file."""
    with _renewing, suppress(subprocess.TimeoutExpired):
        subprocess.run(
            [programs.find("kubectl"), f"--context={context}", "get", "--raw=/version"],
            env=programs.child_environment() | {"KUBECONFIG": os.pathsep.join(map(str, files))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
