"""Secrets in SOPS files are opened for a run, and shown as placeholders everywhere else."""

from collections.abc import Callable

from fleettree.rendering.files import Files
from fleettree.rendering.scope import Scope
from fleettree.sources.sops import placeholder


def masked_or_revealed(masked: Callable[[], str], revealed: Callable[[], str], scope: Scope) -> str:
    scope.used_secrets = True
    if scope.reveal:
        return revealed()
    if scope.facts.secret:
        revealed()  # fails here, where sops' reason can be shown
    return masked()


def decrypt(name: str, files: Files, scope: Scope, *, manifests: bool) -> str:
    """The file's documents as YAML text."""
    file = files.sources.sops_file(files.tree.path(name), files.shown(name))

    def mask() -> str:
        return file.masked_documents(lambda ciphertext, _: placeholder(ciphertext), manifests=manifests)

    return masked_or_revealed(
        lambda: files.once(("masked", name, manifests), mask),
        lambda: files.once(("decrypted", name), lambda: file.decrypted.decode()),
        scope,
    )
