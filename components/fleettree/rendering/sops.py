"""SOPS files: opened by the real `sops` for a run, and shown with placeholders everywhere else."""

import hashlib
import re
from functools import reduce
from operator import getitem
from typing import Any

from fleettree.errors import Location, bad_input
from fleettree.formats.json_text import to_json
from fleettree.formats.yaml_reading import parse
from fleettree.ownership.marks import ON_IMMUTABLE, ON_REMOVAL
from fleettree.rendering.files import Files
from fleettree.rendering.scope import Scope

_CIPHERTEXT = "ENC[AES256_GCM,"
_ENCRYPTED_VALUE = re.compile(
    r"""^[^#\n]*[:-]\s+["']?ENC\[AES256_GCM,|":\s*"ENC\[AES256_GCM,""", re.MULTILINE
)
_PUBLIC = {
    ("apiVersion",),
    ("kind",),
    ("metadata", "name"),
    ("metadata", "namespace"),
    ("metadata", "annotations", ON_REMOVAL),
    ("metadata", "annotations", ON_IMMUTABLE),
}


def is_encrypted(text: str) -> bool:
    return _CIPHERTEXT in text and _ENCRYPTED_VALUE.search(text) is not None


def refuse_encrypted(text: str, file: str) -> None:
    if is_encrypted(text):
        raise bad_input(
            "this holds SOPS-encrypted values, which would be applied as they are. "
            "Give the encrypted file a `path` of its own",
            Location(file),
        )


def decrypt(file: str, files: Files, scope: Scope, *, manifests: bool) -> str:
    """The file's documents as YAML text."""
    scope.used_secrets = True
    if scope.reveal:
        return files.decrypted(file)
    if scope.facts.secret:
        files.decrypted(file)  # fails here, where sops' reason can be shown
    return files.once(("masked", file, manifests), lambda: _masked_text(file, files, manifests))


def _masked_text(file: str, files: Files, manifests: bool) -> str:
    documents = [
        {key: value for key, value in each.value.items() if key != "sops"}
        for each in parse(files.text(file), file)
        if isinstance(each.value, dict)
    ]

    def masked(value: Any, index: int, path: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {key: masked(each, index, (*path, key)) for key, each in value.items()}
        if isinstance(value, list):
            return [masked(each, index, (*path, "")) for each in value]
        if not (isinstance(value, str) and value.startswith(_CIPHERTEXT)):
            return value
        if manifests and path in _PUBLIC:
            # An object's name is in its URN, and a plan must say whether it would be deleted.
            return reduce(getitem, path, parse(files.decrypted(file), file)[index].value)
        # The ciphertext's digest lets a plan show that a value changed.
        return f"(secret:{hashlib.sha256(value.encode()).hexdigest()[:8]})"

    return "\n---\n".join(to_json(masked(document, index, ())) for index, document in enumerate(documents))
