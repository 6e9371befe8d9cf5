"""The claims that a stack's clusters carry, whatever its state says."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fleettree.errors import FleetError
from fleettree.kube.errors import NoKubeconfigYet
from fleettree.kube.search import Marked, Search, search
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner
from fleettree.tree.layout import Survey


@dataclass(frozen=True)
class Census:
    found: dict[LeafId, Marked]
    searched: set[str]  # sites
    unreachable: dict[str, str]  # by site, why
    unseen: list[str]  # why a part of a cluster could not be searched


def take_census(
    survey: Survey, fleet: str, expected: Iterable[LeafId] = (), only: str | None = None
) -> Census:
    """`expected` leaves tell a user with rights in a few namespaces where to look."""
    sites, environment = survey.sites, survey.environment
    for site, address in survey.state.addresses.items():
        sites.addresses.setdefault(site, address)
    own = {name for name in environment.clusters if environment.shard_of(name) == survey.shard}
    previous = {old for each in environment.clusters.values() for old in each.spec.previous_names}
    names = {MANAGEMENT, *([only] if only else own | (survey.state.addresses.keys() - previous))}
    namespaces = {
        leaf.ref.namespace or "default" for leaf in (*expected, *(each.leaf for each in survey.state.leaves))
    }
    outcomes = sites.each(
        sorted(names & sites.addresses.keys() - survey.switches.gone),
        lambda site: search(sites.connect(site), fleet, namespaces),
    )
    searches = {site: outcome for site, outcome in outcomes.items() if isinstance(outcome, Search)}
    found: dict[LeafId, Marked] = {}
    for site, each in searches.items():
        releases = {
            marked.claim.leaf.ref for marked in each.found if marked.claim.leaf.owner.kind != "release"
        }
        for marked in each.found:
            claim = marked.claim
            if claim.leaf.owner.kind != "release":
                if claim.shard == survey.shard or claim.leaf.owner.cluster in own:
                    found[claim.leaf] = marked
                    _learn_former_name(survey, site, claim.leaf)
            elif claim.leaf.ref not in releases and (site != MANAGEMENT or not survey.shard):
                # A chart's CRDs were applied, and the run ended before Helm wrote a record.
                leaf = _stand_in_leaf(site, claim.leaf)
                found.setdefault(leaf, replace(marked, claim=replace(claim, leaf=leaf, shard=survey.shard)))
    return Census(
        found=found,
        searched={
            site for site, outcome in outcomes.items() if isinstance(outcome, Search | NoKubeconfigYet)
        },
        unreachable={
            site: str(outcome)
            for site, outcome in outcomes.items()
            if isinstance(outcome, FleetError) and not isinstance(outcome, NoKubeconfigYet)
        },
        unseen=[reason for each in searches.values() for reason in each.unseen],
    )


def _learn_former_name(survey: Survey, site: str, leaf: LeafId) -> None:
    """A claim found under a name that no document has is reached the way that it was found."""
    survey.sites.addresses.setdefault(leaf.site, survey.sites.addresses[site])


def _stand_in_leaf(site: str, release: LeafId) -> LeafId:
    if site == MANAGEMENT:
        return LeafId(Owner("family", "recovered"), "management", release.ref)
    return LeafId(Owner("cluster", site), "cluster", release.ref)
