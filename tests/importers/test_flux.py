"""Flux's documents under a Cluster's roots."""

import pytest
from importers.gitops import (
    CHARTS,
    after,
    helm_release,
    kept,
    kustomization,
    put,
    put_chart,
    source,
    with_root,
)
from importers.workspace import cluster, config_map, document, fleet, leaves, secret, warned

from fleettree.formats.json_text import to_yaml
from support.encryption import encrypter
from support.repositories import Repository

LEAVES = {"mismatch", "retirement"}
PRUNE_OFF = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}


def released(work, *documents, supplied=()):
    put(work, "root/all.yaml", CHARTS, *documents)
    return leaves(work.plan(with_root(), *supplied), "a")


def test_a_root_is_built_by_its_own_kustomization_and_without_flux_itself(work):
    controller = document("v1", "ServiceAccount", "controller", labels={"app.kubernetes.io/part-of": "flux"})
    own = kustomization("flux-system", "./clusters/a", postBuild={"substitute": {"WHICH": "web"}})
    put(work, "checkout/clusters/a/flux-system/gotk.yaml", own, controller)
    put(work, "checkout/clusters/a/apps.yaml", kustomization("apps", "./apps/${WHICH}"))
    put(work, "checkout/apps/web/all.yaml", config_map("web"))
    plan = work.plan(with_root(folder="checkout/clusters/a"))
    assert list(leaves(plan, "a")) == ["web"]
    assert "Flux's own installation is left out" in warned(plan)


@pytest.mark.parametrize(
    ("spec", "own", "of_its_release"),
    [
        ({}, set(), set()),
        ({"prune": False}, LEAVES | {"dropped"}, LEAVES),
        ({"deletionPolicy": "Orphan"}, LEAVES, LEAVES),
        ({"prune": False, "deletionPolicy": "Delete"}, {"dropped"}, LEAVES),
    ],
)
def test_what_flux_would_leave_is_kept(work, spec, own, of_its_release):
    put(work, "app/all.yaml", config_map("note"), helm_release("web"))
    found = released(work, kustomization("k", "app", **spec))
    assert kept(found["note"]) == own
    assert kept(found["web"]) == of_its_release | {"folder-crds"}


def test_a_document_that_is_not_pruned_keeps_all_below_it(work):
    put(work, "app/all.yaml", config_map("note"), helm_release("web"))
    found = released(work, kustomization("k", "app", PRUNE_OFF))
    assert [kept(found[name]) & LEAVES for name in ("note", "web")] == [LEAVES, LEAVES]


def test_marks_on_objects_carry_over(work):
    def marked(name, field, mark, value):
        marks = {field: {f"kustomize.toolkit.fluxcd.io/{mark}": value}}
        return document("v1", "ConfigMap", name, "default", data={}, **marks)

    put(
        work,
        "app/all.yaml",
        marked("spared", "labels", "prune", "Disabled"),
        marked("forced", "annotations", "force", "enabled"),
        marked("once", "annotations", "ssa", "IfNotPresent"),
        marked("skipped", "annotations", "reconcile", "disabled"),
    )
    found = released(work, kustomization("k", "app", commonMetadata={"labels": {"team": "a"}}))
    assert found["spared"].body["metadata"]["annotations"] == {"fleettree.dev/on-removal": "keep"}
    assert found["forced"].body["metadata"]["annotations"]["fleettree.dev/on-immutable"] == "recreate"
    assert found["once"].ignore == ("/data",)
    assert found["once"].body["metadata"]["labels"] == {"team": "a"}
    assert "skipped" not in found
    assert "dropped" in kept(found["once"]), "an object that gains the mark must not be deleted"


def test_a_kustomization_comes_after_the_releases_of_those_that_it_depends_on(work):
    put(work, "first/all.yaml", helm_release("operator"))
    put(
        work,
        "second/all.yaml",
        config_map("note"),
        helm_release("web"),
        helm_release("last", dependsOn=[{"name": "web"}]),
    )
    put(
        work,
        "root/all.yaml",
        CHARTS,
        kustomization("first", "first"),
        kustomization("second", "second", dependsOn=[{"name": "first"}]),
    )
    assert after(work.plan(with_root())) == {
        "operator": set(),
        "second": {"operator"},
        "web": {"second"},
        "last": {"web"},
    }


def test_variables_come_from_what_a_later_kustomization_builds(work):
    put(work, "app/all.yaml", config_map("note", key="${COLOUR} ${SIZE}"))
    put(work, "settings/all.yaml", config_map("settings", "flux-system", COLOUR="red", SIZE="small"))
    variables = {
        "substituteFrom": [{"kind": "ConfigMap", "name": "settings", "optional": True}],
        "substitute": {"SIZE": "big"},
    }
    found = released(work, kustomization("a", "app", postBuild=variables), kustomization("z", "settings"))
    assert found["note"].body["data"] == {"key": "red big"}


def test_an_encrypted_variable_is_deployed_but_not_shown(work, tmp_path, monkeypatch):
    held = document("v1", "Secret", "vars", "flux-system", stringData={"WORD": "hunter2"})
    encrypter(tmp_path / "key", monkeypatch)(
        work.root / "root/vars.yaml", to_yaml(held), "--encrypted-regex=stringData"
    )
    put(
        work,
        "app/all.yaml",
        config_map("note", key="${WORD}"),
        helm_release("web", values={"word": "${WORD}"}),
    )
    found = released(
        work, kustomization("k", "app", postBuild={"substituteFrom": [{"kind": "Secret", "name": "vars"}]})
    )
    assert found["note"].body["data"] == {"key": "hunter2"}
    assert found["web"].body["values"] == {"word": "hunter2"}
    assert "hunter2" not in str([each.shown for each in found.values()])


def test_clusters_share_a_profile_and_get_their_own_inputs(work):
    def for_cluster(name):
        marks = {"fleettree.dev/for-clusters": name}
        return document("v1", "ConfigMap", "vars", "flux-system", annotations=marks, data={"WHO": name})

    put(work, "app/all.yaml", config_map("note", key="${WHO} in ${ZONE}"))
    put(
        work,
        "root/k.yaml",
        kustomization("k", "app", postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}),
    )
    clusters = with_root("a", vars={"ZONE": "eu"}), with_root("b", vars={"ZONE": "us"})
    plan = work.plan(*clusters, for_cluster("a"), for_cluster("b"))
    assert list(plan.environment.profiles) == ["kustomization/flux-system/k"]
    assert [leaves(plan, name)["note"].body["data"]["key"] for name in "ab"] == ["a in eu", "b in us"]


def test_all_missing_inputs_are_named_at_once(work):
    put(work, "app/all.yaml", config_map("note", key="${ONE} ${TWO}"))
    inputs = [{"kind": "Secret", "name": "login"}, {"kind": "ConfigMap", "name": "sizes"}]
    put(
        work,
        "root/all.yaml",
        helm_release("web", valuesFrom=inputs),
        kustomization("k", "app", postBuild={"substitute": {"A": "b"}}),
    )
    message = work.refusal(with_root())
    wanted = (
        "Secret flux-system/login",
        "ConfigMap flux-system/sizes",
        "HelmRepository flux-system/charts",
        "ONE, TWO",
    )
    assert [each for each in wanted if each not in message] == []


def test_refusals_name_the_file_and_line_that_a_field_was_built_from(work):
    put(work, "base/web.yaml", helm_release("web", suspend=True), helm_release("other", colour="red"), CHARTS)
    put(work, "root/patch.yaml", helm_release("web", upgrade={"force": True}))
    work.write("root/kustomization.yaml", "{resources: [../base/web.yaml], patches: [{path: patch.yaml}]}")
    message = work.refusal(with_root())
    assert "base/web.yaml:14: HelmRelease web: spec.suspend: not supported" in message
    assert "root/patch.yaml:15: HelmRelease web: spec.upgrade.force: not supported" in message
    assert "HelmRelease other: spec.colour is not a field that fleettree knows" in message


def test_a_release_has_the_name_that_flux_gave_it(work):
    long = "a-name-that-is-longer-than-the-fifty-three-that-helm-allows"
    found = released(
        work,
        helm_release("plain"),
        helm_release("moved", targetNamespace="apps"),
        helm_release("x", releaseName="given"),
        helm_release(long),
    )
    assert {name: each.id.ref.namespace for name, each in found.items()} == {
        "plain": "flux-system",
        "apps-moved": "apps",
        "given": "flux-system",
        "a-name-that-is-longer-than-the-fifty-thr-a028c197f292": "flux-system",
    }


def test_values_merge_in_fluxs_order(work):
    layers = [
        {"kind": "Secret", "name": "s", "valuesKey": "port", "targetPath": "hosts[0].port"},
        {"kind": "ConfigMap", "name": "c"},
        {"kind": "ConfigMap", "name": "absent", "optional": True},
    ]
    release = helm_release(
        "web", valuesFrom=layers, values={"b": "{{ own }}", "hosts": [{"name": "h", "port": 1}]}
    )
    supplied = (
        secret("s", "flux-system", port="8443"),
        config_map("c", "flux-system", **{"values.yaml": "{a: 1, b: 1}"}),
    )
    web = released(work, release, supplied=supplied)["web"]
    assert web.body["values"] == {"a": 1, "b": "{{ own }}", "hosts": [{"name": "h", "port": 8443}]}
    assert "8443" not in str(web.shown)


@pytest.mark.parametrize(
    ("built", "fields"),
    [
        (
            helm_release("web"),
            {"patches": [{"patch": to_yaml(helm_release("web", values={"word": "${WORD}"}))}]},
        ),
        (config_map("web"), {"commonMetadata": {"annotations": {"word": "${WORD}"}}}),
    ],
)
def test_a_secret_that_is_substituted_into_a_kustomization_stays_secret_below_it(work, built, fields):
    put(work, "app/all.yaml", built)
    put(work, "middle/all.yaml", kustomization("app", "app", postBuild={"substitute": {"a": "b"}}, **fields))
    middle = kustomization(
        "middle", "middle", postBuild={"substituteFrom": [{"kind": "Secret", "name": "s"}]}
    )
    web = released(work, middle, supplied=[secret("s", "flux-system", WORD="hunter2")])["web"]
    assert "hunter2" in str(web.body)
    assert "hunter2" not in str(web.shown)


def test_each_kind_of_source_gives_its_chart(work):
    put_chart(work, "charts/own")
    own = {"spec": {"chart": "./charts/own", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}}
    found = released(
        work,
        source("OCIRepository", "image", url="oci://registry.example.com/charts/db", ref={"semver": "1.x"}),
        helm_release("db", chartRef={"kind": "OCIRepository", "name": "image"}),
        helm_release("own", chart=own),
        helm_release("web"),
    )
    assert {
        name: [each.body.get(key) for key in ("chart", "repository", "version")]
        for name, each in found.items()
    } == {
        "db": ["oci://registry.example.com/charts/db", None, "1.x"],
        "own": ["charts/own", None, None],
        "web": ["web", "https://charts.example.com", None],
    }


def test_a_releases_options_carry_over(work):
    patch = {"target": {"kind": "Service"}, "patch": '[{"op": "remove", "path": "/spec/type"}]'}
    upgrade = {"crds": "CreateReplace", "remediation": {"retries": 2}}
    found = released(
        work,
        helm_release("plain"),
        helm_release(
            "web", upgrade=upgrade, timeout="9m", postRenderers=[{"kustomize": {"patches": [patch]}}]
        ),
    )
    options = ("crds", "atomic", "timeout", "wait", "waitForJobs")
    assert [found["plain"].body.get(each) for each in options] == ["Create", None, None, True, True]
    assert [found["web"].body.get(each) for each in options] == [None, True, "9m", True, True]
    assert found["web"].body["patches"] == [patch | {"patch": [{"op": "remove", "path": "/spec/type"}]}]


def test_a_kubeconfig_sends_objects_to_the_cluster_that_has_it(work):
    put(work, "root/all.yaml", CHARTS, helm_release("web", kubeConfig={"secretRef": {"name": "spoke"}}))
    assert "exactly one Cluster must stand for flux-system/spoke" in work.refusal(with_root())
    spoke = cluster("b", "flux-system", {"connection": {"secretRef": {"name": "spoke"}}})
    plan = work.plan(with_root(), spoke)
    assert [list(leaves(plan, name)) for name in "ab"] == [[], ["web"]]


def test_an_artifact_is_read_in_its_repository_without_ignored_files(work):
    copy = [{"from": "@repo/apps/live/**", "to": "@artifact/live/"}]
    spec = {
        "sources": [{"alias": "repo", "kind": "GitRepository", "name": "flux-system"}],
        "artifacts": [{"name": "apps", "copy": copy}],
    }
    generator = document(
        "source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "g", "flux-system", spec=spec
    )
    put(work, "apps/live/note.yaml", config_map("note"))
    put(work, "apps/live/draft.yaml", config_map("draft"))
    work.write(".sourceignore", "draft.*\n")
    found = released(
        work, generator, kustomization("k", "./live", sourceRef={"kind": "ExternalArtifact", "name": "apps"})
    )
    assert list(found) == ["note"]


def from_git(work, **spec):
    reference = {"kind": "GitRepository", "name": "other"}
    put(
        work,
        "root/all.yaml",
        source("GitRepository", "other", **spec),
        kustomization("k", "app", sourceRef=reference),
    )
    return with_root()


def test_another_repository_is_read_at_its_revision(work, tmp_path_factory):
    other = Repository(tmp_path_factory.mktemp("git") / "other")
    commit = other.commit({"app/note.yaml": to_yaml(config_map("note", key="old"))})
    other.commit({"app/note.yaml": to_yaml(config_map("note", key="new"))})
    plan = work.plan(from_git(work, url=other.url, ref={"branch": "main", "commit": commit}, ignore="*.md"))
    assert leaves(plan, "a")["note"].body["data"] == {"key": "old"}


@pytest.mark.parametrize(
    ("url", "branch"),
    [
        ("--upload-pack=touch {mark}", "main"),
        ("ext::touch {mark}", "main"),
        ("file://{root}", "--upload-pack=touch {mark}"),
    ],
)
def test_a_url_or_ref_never_becomes_an_option(work, url, branch):
    url, branch = (each.format(mark=work.root / "mark", root=work.root) for each in (url, branch))
    assert "GitRepository other: spec.url: " in work.refusal(from_git(work, url=url, ref={"branch": branch}))
    assert not (work.root / "mark").exists()


def test_a_path_cannot_leave_its_repository(work):
    put(work, "outside/all.yaml", config_map("note"))
    put(work, "checkout/root/k.yaml", kustomization("k", "../outside"))
    message = work.refusal(fleet(sources={"flux-system": "checkout"}), with_root(folder="checkout/root"))
    assert "there is no folder checkout/outside" in message


def test_a_path_above_the_top_starts_at_the_top(work):
    put(work, "app/all.yaml", config_map("note"))
    put(work, "root/k.yaml", kustomization("k", "../app"))
    assert set(leaves(work.plan(with_root()), "a")) == {"note"}


@pytest.mark.parametrize(
    ("folder", "why"), [("absent", "there is no folder"), ("plain", "holds no Kustomization")]
)
def test_a_root_without_documents_is_an_error_and_not_an_empty_cluster(work, folder, why):
    put(work, "plain/note.yaml", config_map("note"))
    assert why in work.refusal(with_root(folder=folder))


def test_an_empty_file_in_a_build_stops_deletions(work):
    put(work, "root/k.yaml", kustomization("k", "app"))
    work.write("app/release.yaml", "")
    work.write("app/later.yaml", "# meant to be empty\n")
    assert [each.file for each in work.plan(with_root()).environment.empty_files] == ["app/release.yaml"]
