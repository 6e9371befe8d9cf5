"""Plans and states of small fleets, made in memory."""

from pathlib import Path

from fleettree.changes.change_set import RunScope
from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.comparing import compare
from fleettree.changes.deployed import Deployed
from fleettree.documents.specs import KINDS
from fleettree.errors import Problems
from fleettree.loading.environments import assemble
from fleettree.planning.planner import make_plan
from support.documents import connection, document


def environment_of(*documents, root=Path(), **fleet):
    own = document("Fleet", "dev", **{"management": connection("management")} | fleet)
    models = [KINDS[each["kind"]].model_validate(each) for each in (own, *documents)]
    return assemble(root, models[0], models, Problems())


def plan_of(*documents, **fleet):
    return make_plan(environment_of(*documents, **fleet))


def changes_between(before, after, deployed=None, **scope):
    """Of two plans. `deployed` stands in for the first, where a state would know more."""
    names = ClusterNames.offline(before.environment, after.environment)
    return compare(deployed or Deployed.of(before), after, RunScope(names=names, **scope))


def told(changes):
    """Each entry as text."""
    return sorted(
        f"{each.action} {each.leaf.ref.name} of {each.leaf.owner}"
        + (f": {each.remark}" if each.remark else "")
        for each in changes.entries()
    )
