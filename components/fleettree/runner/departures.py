"""Finds the environment that a moving cluster leaves, and moves the cluster's file where that is plain."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.deployed import Deployed, DeployedLeaf
from fleettree.documents.environment import Environment
from fleettree.errors import FleetError, Refused, some
from fleettree.formats.yaml_reading import parse, read_text
from fleettree.live.new_homes import new_homes_of_undeclared
from fleettree.loading.environments import environment_names, load_what_can_be_read
from fleettree.ownership.leaves import Owner
from fleettree.runner.project import Project
from fleettree.runner.stacks import enter
from fleettree.stack.pulumi_cli import PulumiError
from fleettree.stack.shards import EnvironmentStates
from fleettree.stack.state import State


@dataclass(frozen=True, kw_only=True)
class Departure:
    project: Project
    environment: Environment
    states: list[State]
    owners: set[Owner]  # the cluster, by the names that those states have for it
    new_name: str

    @cached_property
    def deployed(self) -> Deployed:
        return Deployed.together(each.deployed for each in self.states)

    @cached_property
    def leaves(self) -> list[DeployedLeaf]:
        """The cluster's, with those that a run which was killed may have created without recording them."""
        noted = (each for state in self.states for each in state.additions if each.reached)
        known = {each.leaf: DeployedLeaf(id=each.leaf, part=each.part, body=None) for each in noted}
        known.update(self.deployed.leaves)
        return [each for each in known.values() if each.id.owner in self.owners]

    @cached_property
    def cluster_uids(self) -> dict[str, str]:
        return {name: uid for state in self.states for name, uid in state.cluster_uids.items()}


def states_of(project: Project) -> list[State]:
    """Those of all the environment's stacks that exist."""
    enter(project)
    states = EnvironmentStates(project.root, project.stack)
    return [states.of_shard(shard) for shard in states.stacks]


def other_environments(target: Project, given: str | None) -> list[Project]:
    """Those that the cluster may be leaving."""
    named = [replace(target, asked_stack=given)] if given else []
    if named and named[0].environment_name != target.environment_name:
        return named
    organisation = target.stack.removesuffix(target.stack_name)
    names = (name for name in environment_names(target.root) if name != target.environment_name)
    return [replace(target, asked_stack=organisation + name) for name in names]


def find_departure(sources: list[Project], target: Project, cluster: str) -> Departure | None:
    """The cluster must be in that environment's state, and no longer in its documents."""
    for source in sources:
        environment = load_what_can_be_read(source.root, source.environment_name)
        try:
            states = states_of(source)
        except PulumiError as error:
            raise FleetError(
                f"{error}\nThe old and the new environment must have one backend and passphrase. "
                "Name the old one with --stack"
            ) from None
        homes = new_homes_of_undeclared(environment, states)
        here = {
            old: home.cluster for old, home in homes.items() if home.environment == target.environment_name
        }
        if new_name := here.get(cluster) or (cluster if cluster in here.values() else None):
            owners = {Owner("cluster", old) for old, new in here.items() if new == new_name}
            return Departure(
                project=source, environment=environment, states=states, owners=owners, new_name=new_name
            )
    return None


def ways_back(sources: list[Project], states: list[State], cluster: str) -> Iterator[Departure]:
    """From each environment that may have claims of a move which was cut short before it recorded them.

    `states` are those of the environment that still has the cluster, since only they know its leaves.
    """
    owner = Owner("cluster", cluster)
    for source in sources:
        environment = load_what_can_be_read(source.root, source.environment_name)
        declared = ClusterNames.of(environment).today(cluster) in environment.clusters
        if not (declared or any(owner in each.owners for each in states_of(source))):
            yield Departure(
                project=source, environment=environment, states=states, owners={owner}, new_name=cluster
            )


@contextmanager
def document_moved(sources: list[Project], target: Project, cluster: str) -> Iterator[None]:
    """Moves the Cluster's file to the target unless it is there, and moves it back if the block fails."""
    arrived = target.load()
    if ClusterNames.of(arrived).today(cluster) in arrived.clusters:
        yield
        return
    environments = {
        each.environment_name: load_what_can_be_read(each.root, each.environment_name) for each in sources
    }
    declaring = {
        name: each.clusters[cluster] for name, each in environments.items() if cluster in each.clusters
    }
    if not declaring:
        yield  # it may have a new name
        return
    if len(declaring) > 1:
        raise FleetError(f"{some(declaring)} each have a cluster {cluster}. Say which moves with --stack")
    [(source, document)] = declaring.items()
    where = document.where()
    old = target.root / (where.file if where else "")
    new = target.root / "stacks" / target.environment_name / old.name
    is_its_own = old.is_relative_to(target.root / "stacks" / source) and _count_documents(old) == 1
    if not is_its_own or new.exists():
        raise Refused(
            f"move the Cluster document of {cluster} from {where} to stacks/{target.environment_name}/, "
            "and run this again. fleettree moves only a file that holds nothing else, to a name that is free"
        )
    old.rename(new)
    try:
        yield
    except BaseException:
        new.rename(old)
        raise


def _count_documents(file: Path) -> int:
    return len(list(parse(read_text(file, file.name), file.name)))
