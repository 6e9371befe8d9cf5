import pytest

from fleettree.documents.specs import Cluster, Profile
from fleettree.documents.validation import validate
from fleettree.errors import BadInput, Location
from fleettree.formats.limits import MAX_FILE_BYTES, MAX_NESTING
from fleettree.formats.yaml_reading import parse, read_text
from fleettree.objects.reading import objects_in


def refusal(function, *arguments, **options):
    with pytest.raises(BadInput) as raised:
        function(*arguments, **options)
    return str(raised.value).splitlines()


def test_a_bom_and_crlf_give_the_clean_text(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffa: é\r\nb: 2\r\n".encode())
    assert read_text(tmp_path / "a", "a") == "a: é\nb: 2\n"


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1)])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding, line):
    (tmp_path / "a").write_text("a: 1\nb: é\n", encoding=encoding)
    assert refusal(read_text, tmp_path / "a", "a") == [f"a:{line}: is not UTF-8 text; save it as UTF-8"]


def test_unreadable_and_oversized_files_are_refused(tmp_path):
    with (tmp_path / "large").open("wb") as stream:
        stream.truncate(MAX_FILE_BYTES + 1)
    assert "larger than 64 MiB" in refusal(read_text, tmp_path / "large", "a")[0]
    assert refusal(read_text, tmp_path / "absent", "a") == ["a: cannot be read: No such file or directory"]
    assert refusal(read_text, tmp_path, "a") == ["a: cannot be read: Is a directory"]


@pytest.mark.parametrize("file", ["a.yaml", "a.json"])
def test_nesting_is_read_up_to_the_limit(file):
    assert parse("[" * MAX_NESTING + "]" * MAX_NESTING, file)[0].lines()[(0,) * (MAX_NESTING - 1)] == 1
    for depth in (MAX_NESTING + 1, 200_000):
        assert "nested more than 128" in refusal(parse, "[" * depth + "]" * depth, file)[0]


@pytest.mark.parametrize(
    ("first", "copies", "count", "reason"),
    [("x", 9, 12, "aliases expand"), ("x" * 100_000, 9, 4, "aliases expand"), ("x", 1, 200, "nested more")],
    ids=["many values", "long text", "deep"],
)
def test_aliases_cannot_pass_the_limits(first, copies, count, reason):
    levels = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * copies)}]\n" for n in range(count))
    assert reason in refusal(parse, f"a0: &a0 {first}\n" + "".join(levels), "a.yaml")[0]


def test_an_alias_is_a_copy():
    value = parse("a: &x {b: []}\nc: *x", "a.yaml")[0].value
    value["a"]["b"].append(1)
    assert value["c"] == {"b": []}


def test_every_broken_document_is_reported_with_its_line():
    problems = refusal(parse, "a: b: c\n---\nfine: 1\n---\n\nd: \x07\n---\na: 1\n...\nb: 2\n", "a.yaml")
    assert [problem.split(": ")[0] for problem in problems] == ["a.yaml:1", "a.yaml:6", "a.yaml:10"]


@pytest.mark.parametrize("text", ['{\n"a": 1,\n}', '{"a": NaN}', '{"a": 1e999}', "1" * 5000])
def test_broken_json_is_refused(text):
    assert refusal(parse, text, "a.json")[0].startswith("a.json:")


def test_a_repeated_key_is_an_error_only_when_asked():
    assert parse("a: 1\na: 2", "a.yaml")[0].value == {"a": 2}
    assert refusal(parse, "a: 1\na: 2", "a.yaml", unique_keys=True) == [
        "a.yaml:2: the key 'a' is given twice; remove one"
    ]
    assert "given twice" in refusal(parse, '{"a": 1, "a": 2}', "a.json", unique_keys=True)[0]
    assert parse("<<: {a: 1}\na: 2", "a.yaml", unique_keys=True)[0].value == {"a": 2}


def test_documents_and_fields_know_their_lines():
    first, second = parse("---\na: 1\n---\n\n---\n# note\nb:\n- on: 1\n\n- c\n", "a.yaml")
    assert (first.location, second.location) == (Location("a.yaml", 2), Location("a.yaml", 7))
    assert second.lines() == {("b",): 7, ("b", 0): 8, ("b", 0, "true"): 8, ("b", 1): 10}
    _, in_json = parse('{}\n{\n\t"a": "\\ud83d\\ude00",\n\t"b": 1}', "a.json")
    assert in_json.lines() == {("a",): 3, ("b",): 4}


def test_all_faults_of_objects_come_together():
    text = (
        "text\n---\nkind: Job\nmetadata:\n  generateName: a-\n---\napiVersion: v1\nkind: PodList\nitems:\n"
        "- metadata:\n    name: a\n    namespace: no\n    labels: {version: 1.10}\n"
    )
    assert refusal(objects_in, parse(text, "a")) == [
        "a:1: expected a Kubernetes object, found a string",
        "a:3: apiVersion: every Kubernetes object needs this field",
        "a:5: metadata.generateName: an object whose name the server picks cannot be found again "
        "to update or remove; give metadata.name",
        "a:12: items[0].metadata.namespace: expected a string, found a boolean; quote it",
        "a:13: items[0].metadata.labels.version: expected a string, found a number; quote it",
    ]


def test_all_faults_of_a_document_come_together_in_plain_words():
    text = """\
metadata: {name: a, labels: {enabled: yes}}
spec:
  cluster_names: []
  dependsOn: [[], {nme: a}]
  releases:
  - name: a
    values: hunter2
    valuesFiles: [{path: a, optional: 1}]
    crds: create
    timeout: soon
  rollout: {zzz: 1}
"""
    assert refusal(validate, Profile, parse(text, "a")[0]) == [
        "a:1: metadata.labels.enabled: expected a string, found a boolean; quote it",
        "a:3: spec.cluster_names: unknown field; did you mean clusterNames?",
        "a:4: spec.dependsOn[0]: expected a string or a mapping, found a list",
        "a:4: spec.dependsOn[1].nme: unknown field; did you mean name?",
        "a:6: spec.releases[0].chart: this field is required",
        "a:7: spec.releases[0].values: expected a mapping, found a string",
        "a:8: spec.releases[0].valuesFiles[0].optional: expected true or false, found a number",
        "a:9: spec.releases[0].crds: must be 'CreateReplace', 'Create' or 'Skip'",
        "a:10: spec.releases[0].timeout: 'soon' is not a duration such as 90s, 5m or 1h30m",
        "a:11: spec.rollout.zzz: unknown field; the fields here are waves, maxUpdate, soak, maxFailures",
    ]


def test_a_valid_document_knows_where_its_fields_are():
    cluster = validate(Cluster, parse("\nmetadata: {name: a}\nspec:\n  previousNames: [b]\n", "a")[0])
    assert cluster.spec.previous_names == ["b"]
    assert cluster.where("spec", "previousNames", 0) == Location("a", 4)
