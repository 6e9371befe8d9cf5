import pytest
from applying.bench import Bench


@pytest.fixture
def bench(shared_sandbox, tmp_path, granularity):
    return Bench(tmp_path / "fleet", shared_sandbox.kubeconfig, granularity=granularity)


@pytest.fixture(params=["manifests", "chart"])
def deliver(request, bench):
    """Writes the files so that edge-1 gets these objects: once as manifests, and once in a chart."""

    def write(*objects, **spec):
        if request.param == "chart":
            bench.release(*objects, profile=spec)
        else:
            bench.manifests(*objects, **spec)

    return write
