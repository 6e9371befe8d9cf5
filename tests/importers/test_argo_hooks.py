"""What Argo CD takes for a hook is never deployed as an ordinary object."""

import pytest
from importers.gitops import application, argo_fleet, kept, put, put_chart
from importers.workspace import leaves

from fleettree.formats.json_text import to_yaml
from fleettree.helm import charts
from fleettree.objects.kinds import annotations_of
from fleettree.objects.phases import hook_of, is_hook
from support.documents import config_map, job, manifest

ARGO, HELM, WAVE = "argocd.argoproj.io/hook", "helm.sh/hook", "argocd.argoproj.io/sync-wave"


def from_folder(work, *objects):
    put(work, "app/all.yaml", config_map("plain"), *objects)
    return leaves(work.plan(*argo_fleet(), application()), "hub")


def from_chart(work, *objects):
    put_chart(work, "app", "---\n".join(map(to_yaml, (config_map("plain"), *objects))))
    return charts.render(work.root, leaves(work.plan(*argo_fleet(), application()), "hub")["web"].body)


def test_helms_hook_among_manifests_runs_at_installs_and_upgrades_in_the_wave_of_its_weight(work):
    task = job("task", annotations={HELM: "post-install", "helm.sh/hook-weight": "-5"})
    hook = hook_of(from_folder(work, task)["task"].body)
    assert (hook.events, hook.weight) == ({"post-install", "post-upgrade"}, -5)


def test_an_account_for_several_moments_is_there_from_the_first(work):
    account = manifest("v1", "ServiceAccount", "runner", "apps", {HELM: "post-install,pre-install"})
    assert hook_of(from_folder(work, account)["runner"].body).events == {"pre-install", "pre-upgrade"}


@pytest.mark.parametrize(
    "marks", [{HELM: "test"}, {HELM: "pre-rollback"}, {ARGO: "SyncFail"}, {ARGO: "Skip"}]
)
def test_a_hook_that_a_sync_does_not_run_is_left_out(work, marks):
    assert set(from_folder(work, job("task", annotations=marks))) == {"plain"}


def test_skipping_an_object_cannot_delete_it(work):
    assert "dropped" in kept(from_folder(work, config_map("note", annotations={ARGO: "Skip"}))["plain"])


def test_a_namespace_that_is_a_hook_is_applied_and_stays(work):
    body = from_folder(work, manifest("v1", "Namespace", "early", None, {ARGO: "PreSync"}))["early"].body
    assert annotations_of(body) == {"fleettree.dev/on-removal": "keep"}


def test_a_hook_that_asks_for_a_generated_name_gets_a_fixed_one(work):
    task = job("migrate-", annotations={ARGO: "PreSync"})
    task["metadata"]["generateName"] = task["metadata"].pop("name")
    assert is_hook(from_folder(work, task)["migrate-hook"].body)


def test_a_misspelt_hook_is_refused(work):
    put(work, "app/all.yaml", job("task", annotations={ARGO: "Presync"}))
    assert "there is no hook 'Presync'" in work.refusal(*argo_fleet(), application())


@pytest.mark.parametrize(
    ("marks", "events"),
    [
        ({ARGO: "PreSync"}, "pre-install,pre-upgrade"),
        ({ARGO: "Sync", WAVE: "-1"}, "pre-install,pre-upgrade"),
        ({ARGO: "Sync"}, "post-install,post-upgrade"),
        ({ARGO: "PostDelete", HELM: "pre-install"}, "post-delete"),
        ({HELM: "pre-install"}, "pre-install"),
    ],
)
def test_in_a_chart_argo_cds_hooks_become_helms(work, marks, events):
    rendered = from_chart(work, job("task", annotations=marks))
    assert [annotations_of(each)[HELM] for each in rendered.hooks] == [events]


def test_in_a_chart_skip_switches_a_hook_off(work):
    rendered = from_chart(work, job("task", annotations={ARGO: "Skip", HELM: "pre-install"}))
    assert [each["metadata"]["name"] for each in (*rendered.objects, *rendered.hooks)] == ["plain"]
