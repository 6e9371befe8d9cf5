"""Which owners a run leaves exactly as they are."""

from collections.abc import Iterable, Set

from fleettree.changes.cluster_names import ClusterNames
from fleettree.documents.environment import Environment
from fleettree.ownership.leaves import Owner
from fleettree.stack.options import RunOptions


def frozen_owners(environment: Environment, deployed: Set[Owner], options: RunOptions) -> set[Owner]:
    """Clusters are in it under all their names."""
    names = ClusterNames.of(environment)
    clusters = {*(owner.name for owner in deployed if owner.cluster), *environment.clusters}
    frozen = {
        Owner("cluster", name) for name in clusters if _is_frozen(names.today(name), environment, options)
    }
    return frozen | _frozen_providers(
        environment, {owner for owner in deployed if not owner.cluster}, options
    )


def _is_frozen(name: str, environment: Environment, options: RunOptions) -> bool:
    if options.passes_over(Owner("cluster", name)) or name in options.failed:
        return True
    return name in environment.clusters and (environment.clusters[name].spec.paused or name in options.gone)


def _frozen_providers(environment: Environment, deployed: set[Owner], options: RunOptions) -> set[Owner]:
    declared = _with_prerequisites(environment, environment.providers)
    frozen = deployed - declared if options.hold_providers else set()
    if not options.clusters:
        return frozen
    chosen = (cluster for name, cluster in environment.clusters.items() if name in options.clusters)
    needed = _with_prerequisites(environment, (name for cluster in chosen for name in cluster.spec.providers))
    return frozen | ((declared | deployed) - needed)


def _with_prerequisites(environment: Environment, providers: Iterable[str]) -> set[Owner]:
    """These providers, those that they depend on, and their families."""
    owners: set[Owner] = set()
    waiting = list(providers)
    while waiting:
        provider = environment.providers.get(waiting.pop())
        if provider and Owner("provider", provider.name) not in owners:
            owners |= {Owner("provider", provider.name), Owner("family", provider.family)}
            waiting += provider.spec.depends_on
    return owners
