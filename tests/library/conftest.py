import pytest
from library.mocked import Engine

from fleettree import Fleet
from fleettree.formats.json_text import to_yaml
from support.documents import connection, document


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "Pulumi.yaml").write_text("name: project\nruntime: python\n")
    (tmp_path / "stacks/dev").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def mocked_up(folder):
    """Registers these documents under mocks, with the state that the run `after` would have left."""

    def run(*documents, after=None, program=Fleet.from_directory, **fleet):
        everything = [
            document("Fleet", "dev", **{"management": connection("management")} | fleet),
            *documents,
        ]
        (folder / "stacks/dev/fleet.yaml").write_text("---\n".join(map(to_yaml, everything)))
        return Engine(after).run(program)

    return run
