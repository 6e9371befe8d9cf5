"""The file in which Pulumi keeps a stack's configuration."""

from pathlib import Path
from typing import Any

from fleettree.formats.json_text import Json, to_json
from fleettree.formats.paths import shown
from fleettree.formats.yaml_reading import parse_values, read_text


def stack_settings(root: Path, stack: str) -> Json:
    """Reads Pulumi.<stack>.yaml, if there is one."""
    folder = str(_read(root, root / "Pulumi.yaml").get("stackConfigDir", ""))
    return _read(root, root / folder / f"Pulumi.{stack}.yaml")


def encrypted_settings(root: Path, stack: str) -> dict[str, str]:
    """The ciphertext of each secret, by its key as `secret()` takes it. It needs no backend or passphrase."""
    project, config = _read(root, root / "Pulumi.yaml"), stack_settings(root, stack).get("config")
    return {
        key.removeprefix(f"{project.get('name')}:"): to_json(value)
        for key, value in (config if isinstance(config, dict) else {}).items()
        if _is_encrypted(value)
    }


def _read(root: Path, file: Path) -> Json:
    return parse_values(read_text(file, shown(root, file)), shown(root, file)) if file.is_file() else {}


def _is_encrypted(value: Any) -> bool:
    if isinstance(value, dict):
        return "secure" in value or any(map(_is_encrypted, value.values()))
    return isinstance(value, list) and any(map(_is_encrypted, value))
