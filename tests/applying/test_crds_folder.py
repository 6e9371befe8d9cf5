"""What is in a chart's crds/ is treated as a manifest is."""

from fleettree.formats.json_text import to_yaml
from support.documents import config_map, crd, release


def test_a_source_comment_in_a_file_hides_no_definition(bench, edge1):
    definitions = [crd(f"{name}.{bench.name}.example.com") for name in "abc"]
    texts = [f"---\n# Source: other/templates/crd.yaml\n{to_yaml(each)}" for each in definitions]
    bench.release(config_map(bench.name), crds=texts)
    bench.up()
    assert all(edge1.uid(each) for each in definitions)


def test_only_enabled_sub_charts_bring_their_definitions(bench, edge1):
    on, off = (crd(f"{name}.{bench.name}.example.com") for name in ("on", "off"))
    chart = bench.chart("app", config_map(bench.name), values={"two": {"enabled": False}})
    needs = [{"name": name, "version": "0.1.0", "condition": f"{name}.enabled"} for name in ("one", "two")]
    about = {"apiVersion": "v2", "version": "0.1.0"}
    bench.file(f"{chart}/Chart.yaml", to_yaml(about | {"name": "app", "dependencies": needs}))
    for name, definition in (("one", on), ("two", off)):
        bench.file(f"{chart}/charts/{name}/Chart.yaml", to_yaml(about | {"name": name}))
        bench.file(f"{chart}/charts/{name}/crds/widget.yaml", to_yaml(definition))
    bench.addons(releases=[release(bench.name, chart)])
    bench.up()
    assert edge1.uid(on)
    assert edge1.lacks(off)


def test_templates_see_the_charts_own_definitions(bench, edge1):
    group = f"{bench.name}.example.com"
    insisting = (
        f'{{{{ if not (.Capabilities.APIVersions.Has "{group}/v1") }}}}{{{{ fail "no" }}}}{{{{ end }}}}'
    )
    bench.release(config_map(bench.name), insisting, crds=[crd(group)])
    bench.up()
    assert edge1.uid(config_map(bench.name))


def test_a_patch_reaches_a_definition(bench, edge1):
    definition = crd(f"{bench.name}.example.com")
    patch = {"target": {"kind": "CustomResourceDefinition"}, "patch": {"metadata": {"labels": {"a": "b"}}}}
    bench.release(crds=[definition], profile={"patches": [patch]})
    bench.up()
    assert edge1.get(definition)["metadata"]["labels"]["a"] == "b"


def test_an_ignored_field_of_a_definition_keeps_its_live_value(bench, edge1):
    definition = crd(f"{bench.name}.example.com")
    for short in ("one", "two"):
        definition["spec"]["names"]["shortNames"] = [short]
        bench.release(crds=[definition], profile={"ignore": [{"paths": ["/spec/names/shortNames"]}]})
        bench.up()
    assert edge1.get(definition)["spec"]["names"]["shortNames"] == ["one"]


def test_a_definition_that_someone_deleted_is_drift(bench, edge1):
    definition = crd(f"{bench.name}.example.com")
    bench.release(crds=[definition])
    bench.up()
    edge1.delete(definition)
    bench.up(refresh=True)
    assert edge1.uid(definition)


def test_other_kinds_in_the_folder_go_when_the_chart_drops_them(bench, edge1):
    one, two = (config_map(f"{bench.name}-{name}") for name in ("one", "two"))
    bench.release(crds=[one, two])
    bench.up()
    before = edge1.uids(one)
    bench.release(crds=[one])
    bench.up()
    assert edge1.uids(one) == before
    assert edge1.lacks(two)
    bench.destroy()
    assert edge1.lacks(one)


def test_an_adopted_definition_is_reported_as_adopted(bench, edge1):
    definition = crd(f"{bench.name}.example.com")
    edge1.create(definition)
    bench.release(crds=[definition], profile={"adopt": "own"})
    assert bench.reported_up()[f"CustomResourceDefinition {definition['metadata']['name']}"] == "adopted"
