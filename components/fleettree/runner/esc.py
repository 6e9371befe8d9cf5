"""The variables of a stack's ESC environments. The engine gives them to the program, but not to us."""

import atexit
import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.runner.project import Project
from fleettree.stack.pulumi_cli import pulumi


def esc_variables(project: Project) -> dict[str, str]:
    """Pulumi is asked only if the environment's stack imports some. Its shards have the same."""
    listed = project.stack_settings(project.environment_name).get("environment") or ()
    imports = listed.get("imports") or () if isinstance(listed, dict) else listed
    organisation = f"{project.stack.partition('/')[0]}/" if "/" in project.stack else ""
    return _open(project.root, tuple(organisation + each for each in imports if isinstance(each, str)))


@cache
def _open(root: Path, names: tuple[str, ...]) -> dict[str, str]:
    """A later environment overrides an earlier one."""
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda name: pulumi(root, None, "env", "open", "--format=json", name), names))
    variables: Json = {}
    files: Json = {}
    for values in (json.loads(each or "{}") or {} for each in answers):
        variables |= values.get("environmentVariables") or {}
        files |= values.get("files") or {}
    return _as_text(variables) | _written(_as_text(files))


def _as_text(values: dict[str, Any]) -> dict[str, str]:
    """ESC passes over lists and maps too."""
    return {
        name: value if isinstance(value, str) else "" if value is None else json.dumps(value)
        for name, value in values.items()
        if not isinstance(value, list | dict)
    }


def _written(files: dict[str, str]) -> dict[str, str]:
    """Each variable names a file with its text, in a private folder that goes with this process."""
    if not files:
        return {}
    folder = Path(tempfile.mkdtemp(prefix="fleettree-esc-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    paths = {name: folder / str(number) for number, name in enumerate(files)}
    for name, path in paths.items():
        path.write_text(files[name], encoding="utf-8")
    return {name: str(path) for name, path in paths.items()}
