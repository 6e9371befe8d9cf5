"""Arguments in, exit code out. Commands import what they need when they run, so that --help is quick."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from fleettree.cli import changing, discovering, importing, inspecting, reporting, scaffolding, setting_up
from fleettree.errors import FleetError


def _group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
    )


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fleettree {version('fleettree')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _application() -> typer.Typer:
    app = _group(
        "Puts manifests and Helm releases on a fleet of Kubernetes clusters, and takes them off exactly."
    )
    app.callback()(_options)
    for command in (
        *(scaffolding.init, setting_up.env, setting_up.demo),
        *(reporting.plan, reporting.render, reporting.tree, reporting.why, inspecting.urn),
        *(changing.preview, changing.up, changing.destroy, changing.retire, changing.move),
        *(inspecting.status, inspecting.diff, inspecting.drift, inspecting.audit, discovering.discover),
        *(scaffolding.lock, scaffolding.schema, scaffolding.shards, importing.convert),
    ):
        app.command()(command)
    groups: dict[tuple[str, str], dict[str, Callable[..., None]]] = {
        ("tools", "The programs that fleettree runs."): {"install": setting_up.install_tools},
        ("sandbox", "Real control planes on this machine."): {
            "up": setting_up.sandbox_up,
            "down": setting_up.sandbox_down,
        },
        ("hub", "A KubeFleet hub."): {"copy": importing.copy_from_hub},
    }
    for (name, summary), commands in groups.items():
        app.add_typer(group := _group(summary), name=name)
        for verb, function in commands.items():
            group.command(verb)(function)
    return app


def main() -> None:
    try:
        _application()(prog_name="fleettree")
    except FleetError as error:
        from fleettree.cli.terminal import printable

        sys.exit("\n".join(f"error: {printable(line)}" for line in str(error).splitlines()))
