import pytest
from planning.fleets import chart, config, crd, manifest, write

from fleettree.formats.json_text import to_yaml
from fleettree.helm import charts

HOOK = manifest("ConfigMap", "hook", metadata={"annotations": {"helm.sh/hook": "pre-install"}})
PATCH = {"patch": config("plain", added="yes")}


def rendered(root, files, **fields):
    write(root, files=files)
    release = {"name": "app", "namespace": "apps", "chart": "chart", "pin": {"digest": ""}, "values": {}}
    return charts.render(root, release | fields)


def names(objects):
    return sorted(each["metadata"]["name"] for each in objects)


@pytest.mark.parametrize("patches", [[], [PATCH]])
def test_crd_folders_objects_and_hooks_are_told_apart(tmp_path, patches):
    files = {
        "crds/a.yaml": to_yaml(crd("widgets")) + "---\n" + to_yaml(crd("gizmos")),
        "charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}",
        "charts/sub/crds/b.yaml": to_yaml(crd("gadgets")),
        "charts/sub/templates/c.yaml": to_yaml(config("below")),
    }
    result = rendered(tmp_path, chart(config("plain"), crd("things"), HOOK, **files), patches=patches)
    assert names(result.crds) == ["gadgets.example.com", "gizmos.example.com", "widgets.example.com"]
    assert names(result.objects) == ["below", "plain", "things.example.com"]
    assert names(result.hooks) == ["hook"]


def test_patches_edit_and_delete_a_charts_objects_and_leave_no_trace(tmp_path):
    deletion = {"patch": manifest("ConfigMap", "gone") | {"$patch": "delete"}}
    replacing = {
        "target": {"name": "plain"},
        "patch": [{"op": "add", "path": "/metadata/annotations", "value": {"a": "b"}}],
    }
    result = rendered(
        tmp_path, chart(config("plain", on="y"), config("gone")), patches=[PATCH, deletion, replacing]
    )
    metadata = {"namespace": "apps", "annotations": {"a": "b"}}
    assert result.objects == [
        manifest("ConfigMap", "plain", metadata=metadata, data={"on": "y", "added": "yes"})
    ]


def test_a_patch_can_delete_a_charts_only_object(tmp_path):
    deletion = {"patch": manifest("ConfigMap", "gone") | {"$patch": "delete"}}
    assert rendered(tmp_path, chart(config("gone")), patches=[deletion]).objects == []


def test_crds_and_hooks_can_be_left_out(tmp_path):
    files = chart(config("plain"), HOOK, **{"crds/a.yaml": to_yaml(crd())})
    result = rendered(tmp_path, files, crds="Skip", hooks=False)
    assert (result.crds, names(result.objects), result.hooks) == ([], ["plain"], [])
