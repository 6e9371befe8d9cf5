"""What the running Pulumi program knows: its stack's state and secrets, and its kubeconfigs."""

import signal
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import pulumi

from fleettree.documents.environment import Environment, split_stack
from fleettree.errors import FleetError, Problems
from fleettree.formats.json_text import to_json
from fleettree.kube.sources import KubeconfigSource, kubeconfig_sources
from fleettree.ownership.leaves import MANAGEMENT, Owner, describe_cluster
from fleettree.ownership.marks import fleet_label
from fleettree.stack import stored
from fleettree.stack.options import RunOptions
from fleettree.stack.project_root import find_root
from fleettree.stack.shards import EnvironmentStates
from fleettree.stack.state import State
from fleettree.tree import sdk
from fleettree.tree.declarations import Kubeconfig
from fleettree.tree.preparing import RunInputs

Kubeconfigs = Mapping[str, pulumi.Output[str]]  # secret, by cluster


def read_run_inputs(
    load: Callable[[Path], Environment], given: Mapping[str, Kubeconfig], problems: Problems
) -> tuple[RunInputs, Kubeconfigs]:
    """Returns once each kubeconfig is known, or known to be unknown."""
    mocks = sdk.current_mocks()
    root = find_root() or Path.cwd()
    environment, state = (
        (load(root), State(getattr(mocks, "fleet_state", None))) if mocks else _load_with_state(load, root)
    )
    sources = kubeconfig_sources(environment)
    kubeconfigs: dict[str, pulumi.Output[str]] = {}
    handed: dict[str, KubeconfigSource | None] = {}
    for cluster, kubeconfig in given.items():
        output = pulumi.Output.secret(kubeconfig).apply(_as_text)
        text, names = sdk.wait_for(output), _all_names(environment, cluster)
        kubeconfigs |= dict.fromkeys(names, output)
        handed |= dict.fromkeys(names, replace(sources[cluster], text=text) if text else None)
        if text == "":
            problems.add(f"the kubeconfig of {describe_cluster(cluster)} is empty")
        elif text is None and not pulumi.runtime.is_dry_run():
            environment = _left_as_it_is(environment, state, names)
    name, shard = split_stack(pulumi.get_stack())
    run_inputs = RunInputs(
        environment=environment,
        state=state,
        secret=_secret,
        options=RunOptions.read(),
        shard=shard,
        fleet=fleet_label(pulumi.get_project(), name),
        states=None if mocks else EnvironmentStates(root, _stack_reference()),
        handed=dict.fromkeys(sources) if mocks else handed,  # a unit test contacts no cluster
    )
    return run_inputs, kubeconfigs


def _load_with_state(load: Callable[[Path], Environment], root: Path) -> tuple[Environment, State]:
    _end_quietly_when_interrupted()
    with ThreadPoolExecutor(1) as pool:
        export = pool.submit(State.export, root, _stack_reference())
        environment = load(root)
        pulumi.runtime.invoke(stored.ANNOUNCE, announcement())  # starts the plugin meanwhile
    return environment, export.result()


def _all_names(environment: Environment, cluster: str) -> list[str]:
    """Today's comes last."""
    return (
        [cluster] if cluster == MANAGEMENT else [*environment.clusters[cluster].spec.previous_names, cluster]
    )


def announcement(**arguments: str) -> dict[str, str]:
    return {"project": pulumi.get_project(), "stack": pulumi.get_stack()} | arguments


def _end_quietly_when_interrupted() -> None:
    """Newer engines interrupt the program after a failed run, and its host would print a traceback."""
    own_process = threading.current_thread() is threading.main_thread()
    if own_process and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _as_text(kubeconfig: Any) -> str:
    return to_json(kubeconfig) if isinstance(kubeconfig, Mapping) else str(kubeconfig or "")


def _left_as_it_is(environment: Environment, state: State, names: list[str]) -> Environment:
    """What gives the cluster's kubeconfig failed. The engine would skip its writes, but not its deletes."""
    cluster_name = names[-1]
    if cluster_name == MANAGEMENT:
        raise FleetError(
            "the kubeconfig of the management cluster is not known, so the fleet is left as it is"
        )
    pulumi.warn(f"the kubeconfig of {cluster_name} is not known, so {cluster_name} is left as it is")
    if not any(Owner("cluster", name) in state.owners for name in names):
        return environment
    return environment.with_paused([cluster_name], True)


def _stack_reference() -> str:
    organisation, stack = pulumi.get_organization(), pulumi.get_stack()
    return stack if organisation == "organization" else f"{organisation}/{pulumi.get_project()}/{stack}"


def _secret(key: str) -> str | None:
    value: str | None = pulumi.runtime.get_config(key if ":" in key else f"{pulumi.get_project()}:{key}")
    return value
