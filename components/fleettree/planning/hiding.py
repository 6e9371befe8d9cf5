"""Keeps secrets that a document holds in the clear out of plans and messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fleettree.errors import FleetError, bad_input
from fleettree.importers.go_templates import NO_LIBRARY
from fleettree.model.base import Json
from fleettree.planning.plan import MASK
from fleettree.planning.scope import Scope


def blanked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: blanked(each) for key, each in value.items()}
    return MASK


def only_names(manifest: Json) -> Json:
    metadata = manifest["metadata"]
    names = {key: metadata[key] for key in ("name", "namespace") if key in metadata}
    identity = {"apiVersion": manifest["apiVersion"], "kind": manifest["kind"]}
    return dict(blanked(manifest)) | identity | {"metadata": blanked(metadata) | names}


class Watch:
    """Whether what was rendered since its making holds a secret."""

    def __init__(self, scope: Scope, declared: bool) -> None:
        self._scope, self._before, self._declared = scope, scope.clear_secrets_read, declared

    @property
    def secret(self) -> bool:
        return self._declared or self._scope.clear_secrets_read > self._before


@contextmanager
def watched(scope: Scope, declared: bool = False) -> Iterator[Watch]:
    watch = Watch(scope, declared)
    try:
        yield watch
    except FleetError as error:
        if not watch.secret:
            raise
        if NO_LIBRARY in str(error):
            raise bad_input(NO_LIBRARY) from None
        raise bad_input(
            "this does not render to valid YAML of the right shape. The reason is withheld, since it could "
            "quote a Secret: to see it, try the same with a ConfigMap of made-up values"
        ) from None
