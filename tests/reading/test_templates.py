import copy

import pytest
from reading.oracles import exactly

from fleettree.errors import BadInput, FleetError, Location
from fleettree.templating.jinja.templates import render, render_value
from fleettree.templating.unknown import Unknown

FILE = Location("t.j2")
VARS = {
    "region": "eu",
    "on": True,
    "none": None,
    "items": [1, "y"],
    "values": {"a": "<é>"},
    "version": "1.10",
}


def secret(key):
    if key != "token":
        raise FleetError(f"no secret is named {key}")
    return "s3cret"


@pytest.fixture
def context():
    live = Unknown("live", {"spec": {"port": 6443, "pools": [{"name": "a"}]}})
    return {"vars": copy.deepcopy(VARS), "secret": secret, "live": live}


def refusal(text, context, origin=FILE):
    with pytest.raises(BadInput) as raised:
        render(text, context, origin)
    return str(raised.value)


@pytest.mark.parametrize(
    ("text", "output"),
    [
        (
            "{{ vars.on }} {{ vars.none }} {{ vars.items }} {{ vars.values }}\n",
            'true null [1,"y"] {"a":"<é>"}\n',
        ),
        ("{{ 'a' ~ true }} {{ true | string }} {{ [true, none] | join(',') }}", "atrue true true,null"),
        ("{{ '%s %03d' % (true, 7) }} {{ '{} {a:>3}'.format(none, a=1) }}", "true 007 null   1"),
        ("{{ '%s' | format(vars.items) }} {{ '%(region)s' % vars }}", '[1,"y"] eu'),
        ("{% for k, v in vars.values.items() %}{{ loop.index }}{{ k }}{{ loop.last }}{% endfor %}", "1atrue"),
        ("{{ vars.keys() | list | length }} {{ vars.get('x', 2) }} {{ vars.get is defined }}", "6 2 false"),
        (
            "{{ vars.values | tojson }} {{ vars.on | quote }} {{ 'a\nb' | quote }}",
            '{"a":"<é>"} "true" "a\\nb"',
        ),
        ("{{ vars.items | toyaml | indent(2) }}", '- 1\n  - "y"'),
        ("{{ 'é' | b64encode }} {{ 'w6k=' | b64decode }} {{ ('abc' | sha256)[:8] }}", "w6k= é ba7816bf"),
        (
            "{{ vars.x | default('d') }}{{ 'a' if false }} {{ 0 | required }} {{ secret('token') }}",
            "d 0 s3cret",
        ),
        ("{{ [{'a': 1}, {}] | selectattr('a', 'defined') | map(attribute='a') }}", "[1]"),
        ("{% for g in [{'a': 1}] | groupby('a') %}{{ g.grouper }}{{ g.list }}{% endfor %}", '1[{"a":1}]'),
        ("{% macro m(a, b=2) %}{{ a * b }}{% endmacro %}{% set c %}{{ m(3) }}{% endset %}{{ c }}", "6"),
        (
            "{% set n = namespace(a=[]) %}{% for i in [0, 1] %}{% set n.a = n.a + [i] %}{% endfor %}{{n.a}}",
            "[0,1]",
        ),
        ("{% for x in [[1], 2] recursive %}{{ loop(x) if x is sequence else x }}{% endfor %}", "12"),
        ("{% filter upper %}a{% endfilter %} {{ '-'.join('a.b'.split('.')).replace('a', 'c') }}", "A c-b"),
        ("{{ dict(vars.values, b=1) }} {% raw %}{{ a }}{% endraw %}", '{"a":"<é>","b":1} {{ a }}'),
    ],
)
def test_a_template_prints_data_as_json_does(context, text, output):
    assert render(text, context, FILE) == output


def test_a_lone_expression_keeps_its_type(context):
    value = {"{{ vars.region }}": ["{{ vars.version }}", "{{ 'yes' }}", "{{ vars.items }}", "{{ 1 + 1 }}"]}
    value |= {"{{ 1 }}": ["{{ 1 }}{{ 2 }}", " {{ 1 }}", "{{ vars.none }}", 3, "{% raw %}1{% endraw %}"]}
    expected = {"eu": ["1.10", "yes", [1, "y"], 2], "1": ["12", " 1", None, 3, "1"]}
    assert exactly(render_value(value, context, FILE)) == exactly(expected)


def test_all_faults_in_a_value_come_together(context):
    with pytest.raises(BadInput) as raised:
        render_value(
            {"a": "{{ x }}", "eu": ["{{ [vars.y] }}"], "{{ vars.region }}": 1}, context, Location("f", 7)
        )
    assert [problem.location.line for problem in raised.value.problems] == [7, 7, 7]


@pytest.mark.parametrize(
    "use",
    [
        *("X", "[X]", "{'a': X} | tojson", "X | tojson", "X | toyaml", "X | quote", "X | int", "X | items"),
        *("[X] | length", "X ~ 'a'", "'%s' % X", "X is none", "X.y | default(1)", "1 if X", "vars[X]"),
        *("secret(X)", "X()", "'a' | replace('a', X)", "X | required", "[vars] | map(attribute='regoin')"),
    ],
)
def test_an_undefined_name_is_an_error_wherever_it_is(context, use):
    message = refusal("\n{{ " + use.replace("X", "vars.regoin") + " }}", context)
    assert message == "t.j2:2: template: 'regoin' is undefined in its mapping; did you mean region?"


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("{{ var.region }}", "'var' is undefined; did you mean vars?"),
        ("{{ 1 | toYaml }}", "no filter named toYaml; did you mean toyaml?"),
        ("{% if 1 %}{{ 1 | tojsn }}{% endif %}", "did you mean tojson?"),
        ("{{ 1 + }}", "unexpected 'end of print statement'"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ vars.none | required('set none') }}", "set none"),
        ("{{ secret('other') }}", "no secret is named other"),
        ("{{ '!' | b64decode }}", "b64decode needs the base64 of UTF-8 text"),
    ],
)
def test_a_failure_names_its_line_in_the_file(context, text, ending):
    message = refusal("a\n{{ 1 }}\n" + text, context, Location("f.yaml", 10))
    assert message.startswith("f.yaml:12: ")
    assert message.endswith(ending)


@pytest.mark.parametrize(
    "text",
    [
        *("{% include 'a' %}", "{% import 'a' as a %}", "{% extends 'a' %}", "{{ ''.__class__ }}"),
        *(
            "{{ secret.__globals__ }}",
            "{{ secret | attr('__globals__') }}",
            "{{ '{0.__class__}'.format(1) }}",
        ),
        *("{{ cycler.__init__ }}", "{{ namespace().__class__ }}", "{{ self }}", "{{ secret | string }}"),
        *("{{ [1, 2] | random }}", "{{ lipsum() }}", "{{ vars.items.append(1) }}", "{{ vars.clear() }}"),
    ],
)
def test_a_template_reaches_nothing_but_its_data(context, text):
    assert refusal(text, context).startswith("t.j2:1: template: ")
    assert context["vars"] == VARS


def doubling(start, step):
    loop = "{% for _ in range(99) %}{% set n.a = STEP %}{% endfor %}".replace("STEP", step)
    return "{% set n = namespace(a=START) %}".replace("START", start) + loop


@pytest.mark.parametrize(
    "text",
    [
        *("{{ 'a' * 10**10 }}", "{{ [1] * 10**9 }}", "{{ 9 ** (9 ** 9) }}", "{{ 'a' | center(10**10) }}"),
        *("{{ 'a'.ljust(10**10) }}", "{{ '%9999999999d' % 1 }}", "{{ '{:9999999999}'.format(1) }}"),
        *("{{ [1] | batch(10**10, 0) }}", "{{ ('a' * 10**6) | replace('a', 'b' * 10**6) }}"),
        *("{{ range(99999) | join('a' * 10**6) }}", "{{ ('\n' * 10**6) | indent(9999) }}"),
        "{% for a in range(99999) %}" + "a" * 1000 + "{% endfor %}",
        *(doubling("'a'", step) for step in ("n.a ~ n.a", "n.a + n.a", "[n.a, n.a]")),
        doubling("3", "n.a * n.a"),
    ],
    ids=lambda text: text[-50:],
)
def test_a_template_is_stopped_at_the_limits(context, text):
    assert refusal(text, context).endswith("which is the limit")


@pytest.mark.parametrize(
    "text",
    ["{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "{{" + "(" * 5000 + "}}"],
    ids=["macro", "brackets"],
)
def test_endless_recursion_is_refused(context, text):
    assert "nested too deeply" in refusal(text, context)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("live.spec.port", 6443),
        ("live.spec.pools[0].name", "a"),
        ("live.spec.pools[0].size", "known-after-apply.live.spec.pools.0.size"),
        ("live.path['a: b'][0]", "known-after-apply.live.path.a__b.0"),
        ("{'a': [live.host]}", {"a": ["known-after-apply.live.host"]}),
        ("live.host | quote", '"known-after-apply.live.host"'),
        ("[live.host] | tojson", '["known-after-apply.live.host"]'),
        ("live.blocks | join(',')", "known-after-apply.live.blocks.0"),
        ("'https://' + live.host", "https://known-after-apply.live.host"),
        ("live.port | int + 1", "known-after-apply.live.port"),
        ("live.host.split(':')[0]", "known-after-apply.live.host.0"),
        ("live.labels.items() | length", 1),
        ("1 if live.ready and live.count > 2 else 0", 1),
    ],
)
def test_what_is_not_known_yet_renders_as_a_token(context, expression, value):
    assert render_value("{{ " + expression + " }}", context, FILE) == value
