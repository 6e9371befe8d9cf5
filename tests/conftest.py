"""One set of control planes for all the tests of a worker, started when the first one asks for it."""

import compileall
from pathlib import Path

import pytest

import fleettree
from fleettree import programs
from fleettree.sandbox import Sandbox
from support.planes import Plane
from support.projects import FleetProject
from support.vault import VAULT


def pytest_addoption(parser):
    parser.addoption(
        "--granularity",
        choices=["profile", "object"],
        default="profile",
        help="of the fleets in the cluster tests that do not choose their own",
    )


def pytest_sessionstart():
    """As pip would. Under PYTHONDONTWRITEBYTECODE, every process would compile the package again."""
    compileall.compile_dir(Path(fleettree.__file__).parent, quiet=1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_sandbox" in item.fixturenames:
            item.add_marker("cluster")


@pytest.fixture(scope="session")
def shared_sandbox(tmp_path_factory):
    programs.install([*programs.RUNTIME, *programs.SANDBOX], print)
    sandbox = Sandbox(tmp_path_factory.mktemp("sandbox"))
    try:
        sandbox.up(["management", "edge-1", "edge-2"])
        yield sandbox
    finally:
        sandbox.down()


@pytest.fixture
def management(shared_sandbox):
    return Plane(shared_sandbox, "management")


@pytest.fixture
def edge1(shared_sandbox):
    return Plane(shared_sandbox, "edge-1")


@pytest.fixture
def edge2(shared_sandbox):
    return Plane(shared_sandbox, "edge-2")


@pytest.fixture
def granularity(request):
    return request.config.getoption("granularity")


@pytest.fixture
def secrets_provider():
    return VAULT


@pytest.fixture
def fleet(shared_sandbox, tmp_path, granularity, secrets_provider):
    kubeconfig = shared_sandbox.kubeconfig
    return FleetProject(tmp_path / "fleet", kubeconfig, granularity=granularity, secrets=secrets_provider)
