"""The environment variables under which plain `pulumi` works in a project."""

import json
import os
import secrets
import sys
from pathlib import Path

from fleettree import programs
from fleettree.runner.project import Project, pulumi_home

LOCAL = ".fleettree"
SANDBOX_DIRECTORY = f"{LOCAL}/sandbox"


def variables_for(project: Project) -> dict[str, str]:
    """The backend and passphrase are local ones only where the environment names none."""
    scripts, pulumi = Path(sys.executable).parent, programs.find("pulumi").parent
    present = os.environ.get("PATH", "").split(os.pathsep)
    # A pulumi that is too old must not come first, but the cache must not hide a newer program of the user's.
    ahead = [str(each) for each in (scripts, pulumi) if str(each) not in present]
    variables = {
        "PATH": os.pathsep.join(dict.fromkeys([*ahead, *present, str(programs.bin_directory())])),
        "PULUMI_PYTHON_CMD": sys.executable,
        "PULUMI_SKIP_UPDATE_CHECK": "true",
    }
    state = project.root / LOCAL / "state"
    if not _has_backend(project) or os.environ.get("PULUMI_BACKEND_URL") == f"file://{state}":
        state.mkdir(parents=True, exist_ok=True)
        variables["PULUMI_BACKEND_URL"] = f"file://{state}"
        if not {"PULUMI_CONFIG_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE_FILE"} & os.environ.keys():
            variables["PULUMI_CONFIG_PASSPHRASE_FILE"] = str(_passphrase_file(project))
    return variables


def _has_backend(project: Project) -> bool:
    credentials = pulumi_home() / "credentials.json"
    logged_in = credentials.exists() and json.loads(credentials.read_bytes() or "{}").get("current", "")
    # Pulumi notes as "current" any backend that it has used, another project's local one too.
    return bool(
        os.environ.get("PULUMI_BACKEND_URL")
        or os.environ.get("PULUMI_ACCESS_TOKEN")
        or project.settings.get("backend")
        or (logged_in and not logged_in.endswith(f"/{LOCAL}/state"))
    )


def _passphrase_file(project: Project) -> Path:
    path = project.root / LOCAL / "passphrase"
    if not path.exists():
        path.touch(0o600)
        path.write_text(secrets.token_urlsafe(32))
    return path
