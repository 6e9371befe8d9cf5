"""A second environment, and a move to it that is cut short."""

from unittest import mock

from fleettree.formats.json_text import to_yaml
from fleettree.runner.events import Report
from fleettree.runner.moving import Move, move
from fleettree.runner.operations import Operation
from fleettree.runner.project import Project
from support.documents import connection, document


def write_prod(fleet, *documents, **spec):
    own = document(
        "Fleet", "prod", **{"management": connection("management"), "granularity": fleet.granularity} | spec
    )
    fleet.file("stacks/prod/fleet.yaml", "---\n".join(map(to_yaml, (own, *documents))))
    fleet.share_secrets_provider("prod")


def fleet_of(plane, manifest):
    return plane.marks(manifest)["fleettree.dev/fleet"].rpartition(".")[2]


def kill_before_letting_go(fleet, name="edge-1"):
    """Leaves the cluster in the states of both environments."""
    target = Operation(project=Project(fleet.root, "prod"), variables={}, progress=mock.Mock())
    with mock.patch.dict("os.environ", fleet.variables), mock.patch.object(Move, "_let_go", Report):
        assert move(target, name, None).succeeded
