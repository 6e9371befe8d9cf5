"""Which backend a project's state is in, and which of its stacks is selected."""

import json
import os
import secrets
from functools import cache
from pathlib import Path

from fleettree.errors import FleetError, some
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse_values, read_text
from fleettree.stack.project_root import PROJECT_FILE
from fleettree.stack.pulumi_cli import PulumiError, pulumi

LOCAL = ".fleettree"
_STATE = f"{LOCAL}/state"
_PLAIN_LOGIN_KEYS = {"version", "current", "accounts", "accessTokens"}
# Only what would end or change a URL's path: Pulumi remembers the selected stack by the URL's spelling.
_ESCAPES = str.maketrans({"%": "%25", "?": "%3F", "#": "%23"})


def read_settings(root: Path) -> Json:
    return parse_values(read_text(root / PROJECT_FILE, PROJECT_FILE), PROJECT_FILE)


def local_backend_variables(root: Path, settings: Json) -> dict[str, str]:
    """Makes a backend and a passphrase in the project's folder, unless the user has a backend."""
    if not _uses_local_backend(root, settings):
        return {}
    (root / _STATE).mkdir(parents=True, exist_ok=True)
    variables = {"PULUMI_BACKEND_URL": _local_url(root)}
    if not {"PULUMI_CONFIG_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE_FILE"} & os.environ.keys():
        variables["PULUMI_CONFIG_PASSPHRASE_FILE"] = str(_passphrase_file(root))
    return variables


def chosen_stack(root: Path) -> str:
    return _selected_stack(root, read_settings(root)) or default_stack(root)


def environments_in(root: Path) -> list[str]:
    return sorted(each.name for each in root.glob("stacks/*/") if each.name != "shared")


def default_stack(root: Path) -> str:
    present = environments_in(root)
    if len(present) != 1 and "dev" not in present:
        raise FleetError(f"say which environment with --stack. There are: {some(present, 20) or 'none'}")
    return present[0] if len(present) == 1 else "dev"


def _selected_stack(root: Path, settings: Json) -> str | None:
    """Asks what `pulumi stack select` chose. It makes no local backend."""
    variables = {}
    if _uses_local_backend(root, settings):
        if not (root / _STATE / ".pulumi" / "stacks").is_dir():
            return None
        variables["PULUMI_BACKEND_URL"] = _local_url(root)
    try:
        name = pulumi(root, None, "stack", "--show-name", "--fully-qualify-stack-names", variables=variables)
    except PulumiError as error:
        if "no stack selected" in str(error):
            return None
        raise
    # Backends without organisations make this one up.
    return name.strip().removeprefix(f"organization/{settings.get('name')}/")


def _local_url(root: Path) -> str:
    return f"file://{str(root / _STATE).translate(_ESCAPES)}"


def _uses_local_backend(root: Path, settings: Json) -> bool:
    if named := os.environ.get("PULUMI_BACKEND_URL"):
        return named == _local_url(root)
    return not (os.environ.get("PULUMI_ACCESS_TOKEN") or settings.get("backend") or _is_logged_in(root))


def _is_logged_in(root: Path) -> bool:
    """A login in plain text is read, and any other is asked about.

    The CLI answers alike for an expired login and for none, and some versions open an account for none.
    """
    folder = os.environ.get("PULUMI_CREDENTIALS_PATH") or os.environ.get("PULUMI_HOME")
    file = Path(folder or Path.home() / ".pulumi") / "credentials.json"
    try:
        saved = json.loads(file.read_bytes() or "{}")
    except FileNotFoundError:
        return False
    except (OSError, ValueError):
        saved = None
    plain = isinstance(saved, dict) and saved.keys() <= _PLAIN_LOGIN_KEYS
    current = saved.get("current") if plain else _who_am_i(root)
    # Pulumi notes as current any backend that it has used, another project's local one too.
    return bool(current) and f"/{_STATE}" not in current


@cache
def _who_am_i(root: Path) -> str:
    """Returns the backend's URL, or the error: a login that fails must not lead to a new, empty backend."""
    try:
        return str(json.loads(pulumi(root, None, "whoami", "--json"))["url"])
    except PulumiError as error:
        return str(error)


def _passphrase_file(root: Path) -> Path:
    path = root / LOCAL / "passphrase"
    if not path.exists():
        path.touch(0o600)
        path.write_text(secrets.token_urlsafe(32))
    return path
