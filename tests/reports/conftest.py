import pytest
from planning.fleets import write
from reports.commands import commit


@pytest.fixture
def base(tmp_path):
    """Writes a fleet and commits it."""

    def committed(*documents, **options):
        write(tmp_path, *documents, **options)
        commit(tmp_path)

    return committed
