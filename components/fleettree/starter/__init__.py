"""The files that `fleettree init` writes."""

import importlib.metadata
import json
import re
import secrets
from pathlib import Path

from fleettree.errors import FleetError, Refused, some
from fleettree.formats.json_text import to_json
from fleettree.reports.schema import document_schema

_HERE = Path(__file__).parent
_FLEET = ("Pulumi.yaml", "__main__.py", "plugins/pulumi-resource-*", "stacks/*/**/*", "templates/**/*")
_PROJECT = {"README.md": "README.md", ".gitignore": "gitignore", ".vscode/settings.json": "settings.json"}
_WORKFLOWS = {"github": ".github/workflows/fleet.yaml", "gitlab": ".gitlab-ci.yml"}
# A bare name would make pip install whatever a public index has under it.
_UNKNOWN_SOURCE = "git+https://example.invalid/fleettree.git"


def write_project(directory: Path, ci: str | None = None) -> None:
    files = _fleet_files() | {name: (_HERE / "project" / own).read_bytes() for name, own in _PROJECT.items()}
    name = f"name: {_project_name(directory)}".encode()
    files["Pulumi.yaml"] = re.sub(rb"(?m)^name: .*", name, files["Pulumi.yaml"])
    files["fleettree.schema.json"] = f"{to_json(document_schema(), 2)}\n".encode()
    files["requirements.txt"] = f"fleettree @ {installed_from() or _UNKNOWN_SOURCE}\n".encode()
    if ci:
        if ci not in _WORKFLOWS:
            raise FleetError(f"there are workflows for {' and '.join(_WORKFLOWS)}, not for {ci}")
        files[_WORKFLOWS[ci]] = (_HERE / "ci" / f"{ci}.yaml").read_bytes()
    try:
        _refuse_overwriting(directory, list(files))
        for file, content in files.items():
            _write(directory / file, content)
    except OSError as error:
        raise FleetError(f"cannot write {error.filename}: {error.strerror}") from None


def _fleet_files() -> dict[str, bytes]:
    """A wheel carries a copy of the repository's own fleet; an editable install has the repository."""
    source = _HERE / "fleet" if (_HERE / "fleet").is_dir() else _HERE.parents[2]
    return {
        file.relative_to(source).as_posix(): file.read_bytes()
        for pattern in _FLEET
        for file in sorted(source.glob(pattern))
        if file.is_file()
    }


def _project_name(directory: Path) -> str:
    """It becomes the label on live objects, so two fleets must never have the same one."""
    readable = re.sub(r"[^a-z0-9]+", "-", directory.resolve().name.lower())[:30].strip("-")
    return f"{readable or 'fleet'}-{secrets.token_hex(3)}"


def installed_from() -> str | None:
    """The address from which pip can install this very fleettree."""
    record = json.loads(importlib.metadata.distribution("fleettree").read_text("direct_url.json") or "{}")
    source: str | None = record.get("url")
    if control := record.get("vcs_info"):
        source = f"{control['vcs']}+{source}@{control['commit_id']}"
    return f"{source}#subdirectory={record['subdirectory']}" if "subdirectory" in record else source


def _refuse_overwriting(directory: Path, files: list[str]) -> None:
    folders = {directory / folder for file in files for folder in Path(file).parents}
    taken = [directory / file for file in files if _is_there(directory / file)]
    taken += [folder for folder in folders if _is_there(folder) and not folder.is_dir()]
    if taken:
        names = some(sorted(map(str, taken)))
        raise Refused(f"init overwrites nothing, and these exist: {names}. Choose another folder")


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(0o777 if content.startswith(b"#!") else 0o666, exist_ok=False)
    file.write_bytes(content)
