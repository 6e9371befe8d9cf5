"""Finds, in the project's other environments, the clusters that one environment no longer declares."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fleettree.changes.change_set import NewHome
from fleettree.documents.environment import Environment
from fleettree.documents.specs import Cluster
from fleettree.kube.sources import KubeconfigSource, kubeconfig_sources
from fleettree.loading.environments import environment_names, load_what_can_be_read
from fleettree.ownership.leaves import MANAGEMENT

# Whether a cluster of an environment is the one that had this name.
Recognise = Callable[[Environment, Cluster, str], bool]


def find_new_homes(
    environment: Environment,
    departed: Mapping[str, KubeconfigSource | None],
    old_management: KubeconfigSource | None,
    recognise: Recognise | None = None,
) -> dict[str, NewHome]:
    """`departed` says how each was reached. It takes `recognise` to find one with a new connection."""
    # The Fleet document may have gone with the clusters.
    management = kubeconfig_sources(environment).get(MANAGEMENT) or old_management
    homes: dict[str, NewHome] = {}
    ways = {_way(name, source, management): name for name, source in departed.items()}
    for way, _ in _ways_in(environment):
        ways.pop(way, None)  # it is still here, under another name
    for name in environment_names(environment.root) if ways else ():
        other = load_what_can_be_read(environment.root, name)
        for way, cluster in _ways_in(other):
            if way in ways:
                homes[ways[way]] = NewHome(name, cluster.name)
        for old in set(ways.values()) - homes.keys():
            similar = [each for each in other.clusters.values() if _resembles(each, old, departed[old])]
            if found := [each for each in similar if recognise and recognise(other, each, old)]:
                homes[old] = NewHome(name, found[0].name)
            elif _is_in_unread_file(other, old):
                homes[old] = NewHome(name, old, certain=False)
    return homes


def _way(name: str, source: KubeconfigSource | None, management: KubeconfigSource | None) -> object:
    """Equal for two documents of one cluster. One with no connection has only its name."""
    if source is None:
        return name, management
    return replace(source, text=None), management if source.secret else None


def _ways_in(environment: Environment) -> Iterator[tuple[object, Cluster]]:
    sources = kubeconfig_sources(environment)
    for name, cluster in environment.clusters.items():
        yield _way(name, sources.get(name), sources.get(MANAGEMENT)), cluster


def _resembles(cluster: Cluster, name: str, source: KubeconfigSource | None) -> bool:
    connection = cluster.spec.connection
    same_context = connection and source and source.context and connection.context == source.context
    return bool(same_context) or name in (cluster.name, *cluster.spec.previous_names)


def _is_in_unread_file(environment: Environment, name: str) -> bool:
    files = {each.location.file for each in environment.unread if each.location}
    return name not in environment.clusters and any(
        _mentions(environment.root / file, name) for file in files
    )


def _mentions(path: Path, name: str) -> bool:
    """A fault of a whole environment is reported for its folder."""
    for file in path.rglob("*.*") if path.is_dir() else [path]:
        with suppress(OSError):
            if name.encode() in file.read_bytes():
                return True
    return False
