import jsonschema
import pytest
import yaml
from planning.fleets import chart, cluster, config, contents, manifest, profile, provider, release, write
from reports.commands import data, invoke, output

from fleettree.errors import FleetError


@pytest.fixture
def root(tmp_path):
    write(
        tmp_path,
        provider("aws", config("controller")),
        cluster("a", {"env": "prod"}, providers=["aws"], **contents(config("machines"))),
        cluster("b", {"env": "test"}),
        profile(
            "core", config("settings", v="1"), releases=[release(namespace="apps")], clusterNames=["late"]
        ),
        profile("strict", config("settings", v="2"), on={"env": "prod"}, tier=10),
        files=chart(manifest("Secret", "token", stringData={"key": "hunter2"})),
    )
    return tmp_path


def test_render_lists_each_object_and_release_with_its_owner(root):
    rows = data(root, "render")
    assert [(each.pop("cluster"), each.pop("owner"), each.pop("target"), *each) for each in rows] == [
        (None, "aws", "management", "object"),
        ("a", "a", "management", "object"),
        ("a", "core", "cluster", "release"),
        ("a", "strict", "cluster", "object"),
        ("b", "core", "cluster", "object"),
        ("b", "core", "cluster", "release"),
    ]


def test_render_as_text_is_the_same_in_yaml_with_warnings_apart(root):
    result = invoke(root, "render")
    bodies = [each.get("object") or each["release"] for each in data(root, "render")]
    assert list(yaml.safe_load_all(result.stdout)) == bodies
    assert "# Profile strict on a\n" in result.stdout
    assert "names late, which is not in the fleet yet" in result.stderr


def test_expanded_charts_have_their_secrets_masked(root):
    _, secret = data(root, "render", "--expand-charts", "--cluster", "b")
    assert (secret["inRelease"], secret["object"]["stringData"]) == ("apps/app", {"key": "(secret)"})


@pytest.mark.parametrize("choice", [("--cluster", "c"), ("-l", "env=none"), ("-l", "=")])
def test_a_choice_of_no_cluster_is_an_error(root, choice):
    with pytest.raises(FleetError, match=r"cluster|selector"):
        invoke(root, "render", *choice)


def test_the_tree_nests_objects_under_profiles_under_clusters(root):
    assert output(root, "tree", "-l", "env=test").splitlines() == [
        "Fleet dev",
        "└─ Cluster b",
        "   └─ Profile core",
        "      ├─ Namespace apps  created if missing",
        "      ├─ ConfigMap default/settings",
        "      └─ Release apps/app",
    ]
    assert [each["name"] for each in data(root, "tree")["children"]] == ["aws", "a", "b"]


def test_a_name_stays_text_in_every_form_of_the_tree(tmp_path):
    write(tmp_path, cluster("a"), profile('[b]"] --> `x`', config("x")))
    assert 'Profile [b]"] --> `x`' in output(tmp_path, "tree")
    assert '- `` Profile [b]"] --> `x` ``' in output(tmp_path, "tree", "--format", "markdown")
    assert 'n1 --> n2["Profile #91;b#93;#34;#93; --#62; #96;x#96;"]' in output(
        tmp_path, "tree", "--format", "mermaid"
    )


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ("b", "Profile strict  label env must be prod, but is test"),
        ("b", "deleted: Release apps/app"),
        ("strict", "strict (tier 10) overrides core (tier 100)"),
        ("Profile/strict", "moved: ConfigMap default/settings (from Profile strict to Profile core)"),
        ("configmap/default/settings", "which matches by allClusters  b"),
        ("ConfigMap settings", "strict (tier 10) overrides core"),
        ("aws", "cannot be removed while a cluster names it"),
    ],
)
def test_why_explains_matches_overrides_and_removal(root, asked, words):
    assert words in output(root, "why", asked)


def test_why_suggests_a_close_name(root):
    with pytest.raises(FleetError, match="Did you mean settings"):
        invoke(root, "why", "setings")


@pytest.mark.parametrize(
    ("document", "valid"),
    [
        (profile("p", config("x"), dependsOn=[{"name": "q", "optional": True}], vars=None), True),
        (provider("p", includeCRDs=True), True),
        ({"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "anything": 1}, True),
        (None, True),
        (profile("p", teir=1), False),
        (cluster("c", paused="yes"), False),
        (cluster("c") | {"kind": "Clutser"}, False),
    ],
)
def test_the_schema_checks_our_documents_only(tmp_path, document, valid):
    schema = yaml.safe_load(output(tmp_path, "schema"))
    jsonschema.Draft7Validator.check_schema(schema)
    assert jsonschema.Draft7Validator(schema).is_valid(document) == valid


def test_shards_hold_each_cluster_once_and_wait_for_the_base(tmp_path):
    names = [f"edge-{number}" for number in range(20)]
    write(tmp_path, *map(cluster, names), shards=2)
    stacks = data(tmp_path, "shards")
    assert [each["stack"] for each in stacks] == ["dev", "dev.shard-0", "dev.shard-1"]
    assert sorted(stacks[1]["clusters"] + stacks[2]["clusters"]) == sorted(names)
    first, *rest = yaml.safe_load_all(
        output(tmp_path, "shards", "--operator", "--repo", "https://example.com/f")
    )
    assert "prerequisites" not in first["spec"]
    for spec in (each["spec"] for each in (first, *rest)):
        assert (spec["refresh"], spec["continueResyncOnCommitMatch"]) == (True, True)
        assert spec["updateTemplate"] == {"spec": {"continueOnError": True}}
    assert [each["spec"]["prerequisites"] for each in rest] == [[{"name": first["metadata"]["name"]}]] * 2
    assert invoke(tmp_path, "shards", "--operator").exit_code == 2
