from support.projects import FleetProject


def test_a_state_whose_metadata_a_kill_has_emptied_is_opened_again(tmp_path):
    (tmp_path / "kubeconfig").write_text("{}")
    fleet = FleetProject(tmp_path / "fleet", tmp_path / "kubeconfig")
    fleet.write()
    [metadata] = (fleet.root / "state").glob(".pulumi/stacks/*/dev.json.attrs")
    metadata.write_bytes(b"")
    assert "EOF" in fleet.pulumi("stack", "export", code="failure")

    fleet.cli("destroy", "--yes", code=None)
    assert fleet.resources() == []
