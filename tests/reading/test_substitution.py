import re
from pathlib import Path

import pytest

from fleettree.errors import BadInput
from fleettree.formats.yaml_reading import parse, read_text
from fleettree.objects.reading import objects_in
from fleettree.templating.clusterctl.substitution import substitute

SAMPLES = Path(__file__).parents[3] / "shared/samples/clusterctl"
VARIABLES = {"V": "ab.cd.ab", "EMPTY": "", "COUNT": 3, "ON": True, "LIST": ["a"], "NESTED": "${V}"}


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("${V} ${ V } $V ${EMPTY}${NESTED}", "ab.cd.ab ab.cd.ab $V ${V}"),
        ("$$ $${V} $$${COUNT} C:\\\\a\\/ $", "$ ${V} $3 C:\\\\a\\/ $"),
        ("${COUNT} ${ON} ${LIST}", '3 true ["a"]'),
        ('${A:=a} ${B=b} ${C:-c} ${EMPTY:=e} ${COUNT:=9} ${D:=""} ${E:=x${COUNT}y}', 'a b c e 3 "" x3y'),
        ("${A:=a}-${A}", "a-"),
        ("${V^} ${V^^} ${NESTED,,} ${#V}", "Ab.cd.ab AB.CD.AB ${v} 8"),
        ("${V#*.} ${V##*.} ${V%.*} ${V%%.*}", "cd.ab ab ab.cd ab"),
        ("${V:3} ${V:3:2} ${V:${COUNT}:1}", "cd.ab cd c"),
        ("${V/ab/x} ${V//ab/x} ${V/#ab/x} ${V/%ab/x} ${V//./}", "x.cd.ab x.cd.x x.cd.ab ab.cd.x abcdab"),
        ("${V//./\\/}", "ab/cd/ab"),
    ],
)
def test_variables_are_filled_as_clusterctl_fills_them(text, result):
    assert substitute(text, VARIABLES, "f") == result


def test_all_missing_variables_are_named_at_once():
    with pytest.raises(BadInput) as raised:
        substitute("${CONT}\n${A:=}\n${CONT} ${B#x} ${C:=c}", VARIABLES, "f")
    assert str(raised.value).splitlines() == [
        "f:1: ${CONT} has no value: set it in vars; did you mean COUNT?",
        "f:2: ${A} has no value: set it in vars",
        "f:3: ${B} has no value: set it in vars",
    ]


@pytest.mark.parametrize(
    "text", ["${}", "${V", "${V-a}", "${V[0]}", "${V/a}", "${A:=" * 5000], ids=lambda t: t[:9]
)
def test_a_broken_form_is_refused_with_its_line(text):
    with pytest.raises(BadInput, match=r"^f:2: "):
        substitute("a\n" + text, VARIABLES, "f")


def test_output_past_the_limit_is_refused():
    with pytest.raises(BadInput, match="which is the limit"):
        substitute("${V}" * 100, {"V": "a" * 10**6}, "f")


@pytest.mark.samples
def test_every_published_file_substitutes_and_parses():
    paths = sorted(SAMPLES.iterdir())
    assert paths
    for path in paths:
        text = read_text(path, path.name)
        filled = substitute(text, dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), "x"), path.name)
        assert "${" not in filled
        assert len(objects_in(parse(filled, path.name))) == len(re.findall(r"(?m)^kind:", text))
