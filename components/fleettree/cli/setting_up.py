"""The commands that prepare a machine: programs, shell variables and the sandbox."""

import shlex
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from fleettree.cli.options import Stack, project_root
from fleettree.errors import FleetError


def install(names: Sequence[str]) -> None:
    from fleettree import programs

    programs.install(names, lambda line: print(line, file=sys.stderr, flush=True))


def install_tools(
    development: Annotated[
        bool, typer.Option("--development", help="Also what fleettree's own tests need.")
    ] = False,
) -> None:
    """Install the programs that are missing or too old, from conda-forge into a user cache."""
    from fleettree import programs

    names = [*programs.RUNTIME, *programs.SANDBOX, *(programs.DEVELOPMENT if development else ())]
    install(names)
    for name in names:
        print(f"{name}: {programs.find(name)}")


def env(stack: Stack = None) -> None:
    """Print the shell exports after which plain `pulumi` works here: eval "$(fleettree env)"."""
    from fleettree.runner.project import Project
    from fleettree.runner.shell import variables_for

    variables = variables_for(Project(project_root(), stack)) | ({"PULUMI_STACK": stack} if stack else {})
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")


def sandbox_up(
    clusters: Annotated[
        list[str] | None, typer.Argument(help="Default: the contexts that the documents name.")
    ] = None,
    stack: Stack = None,
) -> None:
    """Start a control plane for each cluster whose kubeconfig is the sandbox's, and select the stack."""
    from fleettree import programs
    from fleettree.kube.sources import kubeconfig_sources
    from fleettree.runner.project import Project
    from fleettree.runner.shell import SANDBOX_DIRECTORY
    from fleettree.runner.stacks import select_stack
    from fleettree.sandbox import Sandbox

    project = Project(project_root(), stack)
    sandbox = Sandbox(project.root / SANDBOX_DIRECTORY)
    names = clusters or [
        each.context
        for each in kubeconfig_sources(project.load()).values()
        if each.context
        and each.kubeconfig
        and (project.root / each.kubeconfig).resolve() == sandbox.kubeconfig.resolve()
    ]
    if not names:
        raise FleetError(
            f"no connection of {project.environment_name} has the kubeconfig {SANDBOX_DIRECTORY}/kubeconfig"
        )
    install([*programs.RUNTIME, *programs.SANDBOX])
    sandbox.up(sorted(set(names)))
    select_stack(project)
    print(f"Running: {', '.join(sandbox.names())}. Their kubeconfig is {sandbox.kubeconfig}")


def sandbox_down() -> None:
    """Stop the sandbox's control planes and discard their data."""
    from fleettree.runner.shell import SANDBOX_DIRECTORY
    from fleettree.sandbox import Sandbox

    Sandbox(project_root() / SANDBOX_DIRECTORY).down()
    print("The sandbox is down.")


def demo() -> None:
    """Fill a fleet of local control planes, retire a cluster, and show what went and what stayed."""
    from fleettree import programs
    from fleettree.demo import run_demo

    install([*programs.RUNTIME, *programs.SANDBOX])
    run_demo()
