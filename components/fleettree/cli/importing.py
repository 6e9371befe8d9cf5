"""The commands for other tools' files: convert and hub copy."""

import functools
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleettree.cli.options import Stack, project_root
from fleettree.errors import FleetError, Problem, Refused, some

if TYPE_CHECKING:
    from fleettree.documents.specs import Fleet
    from fleettree.formats.json_text import Json
    from fleettree.kube.api import Api
    from fleettree.kube.sources import KubeconfigSource

_COPIED = (
    "# Written by `fleettree hub copy`, which replaces this file. The hub's originals are never owned.\n"
)


def convert(
    files: Annotated[
        list[Path], typer.Argument(help="Files or folders, with what they refer to and the clusters.")
    ],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A new file. Default: print.")] = None,
) -> None:
    """Write fleettree documents for the files of Argo CD, Flux, Sveltos, helmfile and others."""
    from fleettree.loading.converting import convert_files
    from fleettree.reports.printing import warn

    if output and output.exists():
        raise Refused(f"{output} exists. Name a new file, so that nothing is lost")
    converted = convert_files(_root_or_here(), [each.absolute() for each in files])
    secrets = [Problem("the result holds the secrets that the files held, unencrypted")]
    warn([*converted.warnings, *(secrets if converted.holds_secrets else ())])
    if output:
        _write(output, converted.text, private=converted.holds_secrets)
        print(f"Wrote {output}. It replaces the documents that it was made from.", file=sys.stderr)
    else:
        sys.stdout.write(converted.text)


def copy_from_hub(
    stack: Stack = None,
    context: Annotated[str | None, typer.Option(help="The hub. Default: the management cluster.")] = None,
    kubeconfig: Annotated[str | None, typer.Option(help="The file that has --context.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: stacks/<env>/hub-objects.yaml.")
    ] = None,
    include_secrets: Annotated[
        bool, typer.Option("--include-secrets", help="Write the selected Secrets too, unencrypted.")
    ] = False,
) -> None:
    """Copy what the environment's placements select from a live hub into a file. Only reads the hub."""
    from fleettree.formats.json_text import to_yaml
    from fleettree.formats.yaml_reading import read_text
    from fleettree.kube.connections import Connections
    from fleettree.loading.environments import environment_directory
    from fleettree.loading.hub_copy import HubCopy
    from fleettree.objects.kinds import SECRET, Ref
    from fleettree.runner.project import Project

    root = project_root()
    directory = environment_directory(root, Project.offline(root, stack).environment_name)
    output = output or directory / "hub-objects.yaml"
    if output.exists() and not read_text(output, str(output)).startswith(_COPIED):
        raise Refused(f"{output} was not written by this command. Name another file with --output")
    copy = HubCopy(root, directory, output)
    source = _find_hub(copy.fleet, context, kubeconfig)
    hub = Connections(root, {"the hub": source}).connect("the hub")
    objects = copy.objects(
        functools.cache(lambda kind: hub.list_kind(kind, whole=True)), lambda name: _contents(hub, name)
    )
    secrets = [str(ref) for ref in map(Ref.of, objects) if ref.group_kind == SECRET]
    if secrets and not include_secrets:
        raise Refused(
            f"the placements select {some(secrets)}. To write them unencrypted, add --include-secrets"
        )
    _write(output, _COPIED + "---\n".join(map(to_yaml, objects)), private=bool(secrets))
    print(f"Copied {len(objects)} object{'' if len(objects) == 1 else 's'} to {output}.")


def _find_hub(fleet: "Fleet", context: str | None, kubeconfig: str | None) -> "KubeconfigSource":
    from fleettree.kube.sources import KubeconfigSource

    if context:
        path = kubeconfig and str(Path(kubeconfig).expanduser().absolute())
        return KubeconfigSource(context=context, kubeconfig=path)
    if fleet.spec.management and not kubeconfig:
        return KubeconfigSource.of(fleet.spec.management)
    raise FleetError("name the hub with --context: the current context is never used")


def _contents(hub: "Api", namespace: str) -> "list[Json]":
    kinds = [
        each for each in hub.discovery.everything() if each.namespaced and each.kind not in ("Event", "Pod")
    ]
    return [value for each in kinds for value in hub.list_resource(each, namespace, "", whole=True)]


def _root_or_here() -> Path:
    try:
        return project_root()
    except FleetError:
        return Path.cwd()


def _write(file: Path, text: str, *, private: bool) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        if private:
            file.chmod(0o600)
        file.write_text(text, "utf-8")
    except OSError as error:
        raise FleetError(f"{file} cannot be written: {error.strerror}") from None
