"""What Flux's and Argo CD's files say never becomes an option, a command or a template."""

import pytest
from importers.gitops import (
    application,
    argo_fleet,
    helm_release,
    kustomization,
    put,
    put_chart,
    source,
    with_root,
)
from importers.workspace import config_map, leaves

from fleettree.errors import FleetError
from fleettree.formats.json_text import to_yaml
from fleettree.helm import charts
from support.chart_servers import ChartRepository, packaged

MARKUP = "{{ secret('a') }} {% if %} $(touch mark)"


@pytest.mark.parametrize(
    "given",
    [
        {"repoURL": "--upload-pack=touch {mark}"},
        {"repoURL": "ext::touch {mark}"},
        {"repoURL": "ssh://-oProxyCommand=touch {mark}/a"},
        {"repoURL": "file://{root}", "targetRevision": "--upload-pack=touch {mark}"},
    ],
)
def test_an_applications_url_or_revision_is_refused_before_git_sees_it(work, given):
    given = {key: text.format(mark=work.root / "mark", root=work.root) for key, text in given.items()}
    assert "spec.source.repoURL: " in work.refusal(*argo_fleet(), application(source=given))
    assert not (work.root / "mark").exists()


@pytest.mark.parametrize("field", ["chart", "version"])
def test_helm_takes_a_charts_name_and_version_for_no_option(work, field):
    with ChartRepository() as server:
        server.publish(packaged("web", "1.0.0", {}))
        release = helm_release("web")
        release["spec"]["chart"]["spec"][field] = "--untar"
        put(
            work, "root/all.yaml", source("HelmRepository", "charts", url=f"http://{server.address}"), release
        )
        body = leaves(work.plan(with_root()), "a")["web"].body
        with pytest.raises(FleetError, match=r"helm pull: .*--untar"):
            charts.render(work.root, body)


def test_folders_named_like_options_and_templates_are_folders(work):
    put(work, "--help/{{ a }}/all.yaml", config_map("note", key="${KEY}"))
    patch = {"patch": to_yaml(config_map("note", patched=MARKUP))}
    spec = {"patches": [patch], "postBuild": {"substitute": {"KEY": f"a {MARKUP}"}}}
    put(work, "root/k.yaml", kustomization("k", "--help/{{ a }}", **spec))
    found = leaves(work.plan(with_root()), "a")["note"].body["data"]
    assert found == {"key": f"a {MARKUP}", "patched": MARKUP}


def test_an_applications_chart_and_parameters_reach_helm_as_they_are(work):
    put_chart(work, "--help", to_yaml(config_map("note")).replace("{}", "{{ toJson .Values }}"))
    helm = {"parameters": [{"name": "key", "value": "--set=a {{ b }}"}], "valuesObject": {"own": MARKUP}}
    plan = work.plan(*argo_fleet(), application(path="--help", source={"helm": helm}))
    (note,) = charts.render(work.root, leaves(plan, "hub")["web"].body).objects
    assert note["data"] == {"key": "--set=a {{ b }}", "own": MARKUP}
