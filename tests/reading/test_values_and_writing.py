import copy
import json
import random

import pytest
from reading.oracles import exactly, helm_reads, kubectl_reads

from fleettree.errors import BadInput
from fleettree.formats.json_text import to_json, to_yaml
from fleettree.formats.yaml_reading import merge_values, parse, parse_values

VALUES_FILES = [
    "a: {b: 1, c: [1, 2], d: {e: y}}\nf: 1e3\non: 0o14\nwhen: 2024-01-02\n---\na: {d: {g: 2}}\nh: {i: 1}",
    "",
    "# only a comment\n",
    "null\n",
    "\ufeffa: {c: []}\r\nh: text\r\ndefaults: {dropped: null}\r\nblock: |\r\n  é",
    '{"a": {"d": {}}, "f": {"now": "a mapping"}}',
]
AWKWARD = [
    *(
        "y",
        "No",
        "1e3",
        "0o14",
        "089",
        "1.10",
        "~",
        "null",
        "",
        " ",
        "<<",
        "=",
        "-",
        "- a",
        "a: b",
        "a:",
        "a #b",
    ),
    *(
        "22:22",
        "2024-01-02",
        "---",
        "a\n---\nb\n",
        "a\n",
        "a\n\n",
        "\na",
        " a\nb",
        "a\n b \n\nc",
        "a\n ",
        "a\tb",
    ),
    *(
        "a\r\nb",
        "😀",
        "é",
        "\x00\x1b",
        "\x7f\x85\x9f",
        "\u2028\u2029",
        "\ufeff\ufffe\uffff",
        "\\/",
        "'\"",
        "{{ a }}",
    ),
]


def awkward_data():
    chance = random.Random(1)
    pieces = [*"ay:/ #-|>\n\n'\"\\1.,[{&*!%@?é", "\xa0"]
    texts = AWKWARD + ["".join(chance.choices(pieces, k=chance.randint(1, 7))) for _ in range(1500)]
    return {
        "keys": {text: text for text in texts},
        "items": [texts, [[["a\nb"], {}], [], {"a": "b\nc\n", "d": [{"e": None}]}]],
        "others": [0, -1, 1.5, 1e-7, 1e30, 2**53, True, False, None],
    }


def test_values_files_merge_as_in_helm(tmp_path):
    merged = {}
    for text in VALUES_FILES:
        merged = merge_values(merged, parse_values(text, "values.yaml"))
    theirs = helm_reads(tmp_path / "files", *VALUES_FILES)
    assert theirs["defaults"] == {"kept": 1}
    assert exactly(helm_reads(tmp_path / "merged", to_json(merged))) == exactly(theirs)


def test_merging_values_changes_neither_input():
    inputs = [{"a": {"b": 1, "c": 2}}, {"a": {"b": None}}]
    before = copy.deepcopy(inputs)
    assert merge_values(*inputs) == {"a": {"b": None, "c": 2}}
    assert inputs == before


def test_values_that_are_not_a_mapping_are_refused():
    with pytest.raises(BadInput, match=r"v\.yaml:3: expected a mapping of Helm values, found a list"):
        parse_values("a: 1\n---\n- b\n", "v.yaml")


@pytest.mark.parametrize("write", [to_json, to_yaml])
def test_written_text_is_read_back_exactly(tmp_path, write):
    manifest = {"apiVersion": "v1", "kind": "Sample", "metadata": {"name": "a"}, "data": awkward_data()}
    # The comment makes each reader take even JSON as YAML.
    text = "# written\n" + write(manifest)
    (tmp_path / "a.yaml").write_text(text, encoding="utf-8")
    assert exactly(kubectl_reads(tmp_path)["a"]) == exactly(manifest)
    assert exactly(helm_reads(tmp_path / "helm", text)["data"]) == exactly(manifest["data"])
    assert exactly(parse(text, "a.yaml")[0].value) == exactly(manifest)


def test_json_is_compact_and_sorted():
    assert to_json({"b": [1, None], "a": "<é>"}) == '{"a":"<é>","b":[1,null]}'
    assert json.loads(to_json(AWKWARD)) == AWKWARD


def test_yaml_is_in_block_style():
    assert to_yaml({"b": [{"c": "d:1", "e": "f\ng\n"}], "a": "on"}) == (
        'b:\n  - c: d:1\n    e: |\n      f\n      g\na: "on"\n'
    )


def test_yaml_can_hold_a_very_long_key():
    value = [{"k" * 2000: {"a": 1}, "l" * 2000: "b\nc"}]
    assert parse(to_yaml(value), "a.yaml")[0].value == value
