import json
import random

import pytest
from reading.oracles import exactly, kubectl_reads

from fleettree.errors import BadInput
from fleettree.formats.yaml_reading import parse, read_text
from fleettree.objects.reading import objects_in

HEAD = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: NAME}\n"
JSON_HEAD = '{"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "NAME"}'

SCALARS = """
    2024-01-02 2024-01-02T03:04:05Z 2024-13-45 12:30:45 22:22 1:30.5 y Y n N yes No ON off oN tRUE ~ Null nULL
    0o14 0O14 089 014 0X1F -0x1f 0b101 1_000 0x_1f 1e3 1.0e3 1e-3 -.5 .5 +.5 1. 1234e56 1e999 1.0 1.0e+3 1.10
    -0 -0.0 +12 1e18 1.2345678912345678e18 1e21 9223372036854775807 9223372036854775808 -9223372036854775809
    18446744073709551616 0xffffffffffffffff 0x1ffffffffffffffff = << 1.2.3 . + ١٢ .1_0 ._1 .Nan
""".split()  # noqa: SIM905
FIELDS = [
    *(f"v: {scalar}" for scalar in SCALARS),
    *(f"v: {{{key}: a}}" for key in ("1", "1.0", "1.10", "1e6", "1e-5", "123456.7", "3.14159265358", "0x10")),
    *(f"v: {{{key}: a}}" for key in ("2024-01-02", "on", "y", "n", "'on'", "'<<'", "!!str 1.0")),
    *(f"v: {tagged}" for tagged in ("!!binary aGk=", "!!set {a}", "!foo bar", "!foo 1", "! 1", "!!str 1")),
    *(f"v: {tagged}" for tagged in ("!!int '1'", "!!float 1", "!!bool 'y'", "!!null ''", "!foo [1]")),
    "v: !!timestamp 2024-01-02",
    "v: {1: a, true: b}",
    "v: {a: 1, a: 2}",
    "v: {a: 2, <<: {a: 1}}",
    "v: {<<: {a: 1}, a: 2}",
    "a: &a {k: 1}\nb: &b {k: 2, l: 3}\nv: {<<: [*a, *b]}",
    "a: &x 1\nb: &x 2\nv: *x",
    "a: &x [&x 1]\nv: *x",
    "a: &x key\nv: {*x : 1}",
    'v: "\\\\/"',
    "v: '\\/'",
    "v: |\n  a",
    "v: >-\n  a\n  b\n\n  c\n",
    "v: |+\n  a\n\n---\n",
    "v: |\n  ---\n  a\n",
    "v:\t1\t\nw: 2",
    "v: café 😀 # comment",
    "v: 1\n...\n",
]
FILES = [
    *(HEAD + field for field in FIELDS),
    "\ufeff" + HEAD,
    "# first\n---\n\ufeff" + HEAD,
    ("---\n" + HEAD + "v: |\n  é\n  b\n---\n").replace("\n", "\r\n"),
    "---\n# only a comment\n---\n\n--- # note\n" + HEAD + "---\nnull\n---",
    "apiVersion: v1\nkind: List\nitems:\n- " + JSON_HEAD + "}",
    "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: NAME}",
    HEAD.replace("Sample", "AllowList"),
    JSON_HEAD + ', "v": "\\/ \\ud83d\\ude00"}',
]
JSON_FILES = [
    JSON_HEAD + ',\n\t"v": ["\\ud83d\\ude00", "\\ud83d", "\\/", 1.0, 1e3, 0.5, 9223372036854775808, "y"]}',
    JSON_HEAD.replace("NAME", "NAME-first") + "}\n" + JSON_HEAD + "}",
    "\ufeff" + JSON_HEAD + "}\r\n",
]
REFUSED = [
    *(HEAD + f"v: {value}" for value in (".inf", "-.INF", ".nan", "{~: a}", "{[a]: b}", '"\\/"', "*none")),
    *(HEAD + f"v: {value}" for value in ("&a [*a]", "{<<: 1}", "!!int a", "!!binary a", "\x01", "[a")),
    HEAD + "v:\n\ta: 1",
    "--- " + JSON_HEAD + "}",
]


def random_numbers():
    chance = random.Random(1)
    texts = ("".join(chance.choices("0011789._eExob+-", k=chance.randint(2, 6))) for _ in range(3000))
    return HEAD + "v:\n" + "".join(f"- {text}\n" for text in texts)


CASES = [
    *((text, "yaml") for text in (*FILES, *REFUSED, random_numbers())),
    *((t, "json") for t in JSON_FILES),
]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    for index, (text, suffix) in enumerate(CASES):
        (folder / f"c{index}.{suffix}").write_bytes(text.replace("NAME", f"c{index}").encode())
    return folder, kubectl_reads(folder)


def ours(folder, index):
    path = folder / f"c{index}.{CASES[index][1]}"
    objects = objects_in(parse(read_text(path, path.name), path.name))
    return {found["metadata"]["name"]: found for found, _ in objects}


def cases(refused):
    return [
        pytest.param(index, id=json.dumps(text.removeprefix(HEAD)[:50]))
        for index, (text, _) in enumerate(CASES)
        if (text in REFUSED) == refused
    ]


@pytest.mark.parametrize("index", cases(refused=False))
def test_a_file_means_what_it_means_to_kubectl(written, index):
    folder, theirs = written
    expected = {name: found for name, found in theirs.items() if name.partition("-")[0] == f"c{index}"}
    assert expected
    assert exactly(ours(folder, index)) == exactly(expected)


@pytest.mark.parametrize("index", cases(refused=True))
def test_what_kubectl_refuses_is_refused_with_its_line(written, index):
    folder, theirs = written
    assert f"c{index}" not in theirs
    with pytest.raises(BadInput, match=rf"^c{index}\.yaml:\d+: "):
        ours(folder, index)
