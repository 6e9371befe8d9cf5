import pytest
from seeing.looking import Lookout

from fleettree.runner import live_view


@pytest.fixture
def lookout(shared_sandbox, tmp_path, monkeypatch):
    made = Lookout(tmp_path / "fleet", shared_sandbox.kubeconfig)
    monkeypatch.setattr(live_view, "read_state", made.state_of)
    return made
