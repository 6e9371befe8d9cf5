import pytest
from planning.fleets import chart, cluster, leaves, planned, profile, refusal, release


def documents(**values):
    return cluster("a"), profile("core", releases=[release(values=values)])


@pytest.mark.parametrize(
    "text",
    [
        "{{ $labels.instance }} is down",
        '{{ template "slack.title" . }}',
        "{{ .CommonLabels.alertname }}",
        "{{ range .Alerts }}x{{ end }}",
        "{{instance}}",
        "{{ namespace }}/{{ pod }}",
        "{{cluster}}",
        "load of {{ cluster }}",
        "{{ 'of ' ~ fleet }}",
    ],
)
def test_braces_for_grafana_or_alertmanager_get_a_hint(tmp_path, text):
    message = refusal(tmp_path, *documents(legendFormat=text), files=chart())
    assert "stacks/dev/fleet.yaml:" in message
    assert "{% raw %}" in message


def test_a_misspelt_variable_gets_no_such_hint(tmp_path):
    assert "{% raw %}" not in refusal(tmp_path, *documents(size="{{ vars.size }}"), files=chart())


def test_raw_passes_them_on_and_a_cluster_can_still_be_data(tmp_path):
    values = {
        "text": "{% raw %}{{ cluster }}{% endraw %}",
        "own": "{{ cluster }}",
        "json": "{{ cluster | tojson }}",
    }
    found = leaves(planned(tmp_path, *documents(**values), files=chart()))[-1].body["values"]
    assert (found["text"], found["own"]["name"]) == ("{{ cluster }}", "a")
    assert '"name":' in found["json"]
