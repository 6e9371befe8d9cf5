"""Keeps secrets that a document holds in the clear out of plans and messages."""

from collections.abc import Iterator
from contextlib import contextmanager

from fleettree.errors import FleetError, bad_input
from fleettree.rendering.scope import Scope
from fleettree.templating.go.templates import NO_LIBRARY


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
