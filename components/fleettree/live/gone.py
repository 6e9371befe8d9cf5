"""A cluster that is declared gone must be gone, or its objects would be forgotten while they run on."""

from collections.abc import Iterable

from fleettree.changes.cluster_names import ClusterNames
from fleettree.documents.environment import Environment
from fleettree.errors import Refused
from fleettree.kube.api import Api
from fleettree.kube.connections import Connections
from fleettree.kube.sources import kubeconfig_sources
from fleettree.stack.state import State


def refuse_gone_that_answer(gone: Iterable[str], state: State, environment: Environment) -> None:
    """One that answers with another UID has been rebuilt, and the old one is gone all the same."""
    names, declared = ClusterNames.of(environment), set(gone)
    connections = Connections(environment.root, {**state.sources, **kubeconfig_sources(environment)})
    known = [name for name in state.cluster_uids if not declared.isdisjoint({name, names.today(name)})]
    for name, answer in connections.each(known, connections.connect).items():
        if isinstance(answer, Api) and answer.uid == state.cluster_uids[name]:
            raise Refused(
                f"{name} is declared gone, but it answers, and is the same cluster as ever. To delete its "
                f"objects, retire it without --gone. To leave them there: fleettree retire {name} --detach"
            )
