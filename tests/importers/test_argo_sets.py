"""Argo CD's ApplicationSets: generators, both forms of template, and what is kept."""

import pytest
from changes.fleets import changes_between
from importers.gitops import (
    FINALIZER,
    URL,
    after,
    application_set,
    application_spec,
    argo_fleet,
    kept,
    put,
    put_chart,
)
from importers.workspace import cluster, config_map, document, leaves, served

CLUSTERS = cluster("a", env="test"), cluster("b", env="live"), cluster("c", env="live")
ON_EACH = {"server": "{{server}}", "namespace": "apps"}


@pytest.fixture(autouse=True)
def chart(work):
    put_chart(work, "app")


def showing(text, **spec):
    """An Application whose release shows what the template makes of the text."""
    return application_spec(source={"helm": {"valuesObject": {"shown": text}}}, **spec)


def planned(work, generators, name, app=None, **spec):
    return work.plan(*argo_fleet(), *CLUSTERS, application_set(generators, name, app, **spec))


def shown(work, generators, name, text, **spec):
    found = leaves(planned(work, generators, name, showing(text), **spec), "hub")
    return {name: each.body["values"]["shown"] for name, each in found.items()}


def listed(*elements):
    return {"list": {"elements": list(elements)}}


def git(**fields):
    return {"git": {"repoURL": URL, "revision": "HEAD"} | fields}


def test_the_plain_form_leaves_an_unknown_name_as_written(work):
    generators = [listed({"id": "one", "values": {"size": "3"}})]
    assert shown(work, generators, "{{id}}", "{{ values.size }} {{ .Values.x }}") == {
        "one": "3 {{ .Values.x }}"
    }


def test_go_templates_see_nested_data_and_argo_cds_functions(work):
    generators = [{"list": {"elementsYaml": "[{id: My_App, ports: [80]}]"}}]
    text = '{{ index .ports 0 }} {{ .absent }} {{ .absent | default "x" }} {{ "Big Red.Barn" | slugify 9 }}'
    assert shown(work, generators, "{{ normalize .id }}", text, goTemplate=True) == {
        "my-app": "80 <no value> x big-red"
    }


def test_a_missing_label_is_empty_text_to_index(work):
    generators = [{"clusters": {"selector": {"matchLabels": {"env": "test"}}}}]
    text = '{{ .metadata.labels.env }}[{{ index .metadata.labels "absent" }}]'
    assert shown(work, generators, "{{ .name }}", text, goTemplate=True) == {"a": "test[]"}


@pytest.mark.parametrize(
    ("selector", "picked"),
    [
        ({}, ["a", "b", "c", "hub"]),
        ({"matchLabels": {"env": "live"}}, ["b", "c"]),
        ({"matchLabels": {"argocd.argoproj.io/secret-type": "cluster"}}, ["a", "b", "c"]),
        ({"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["live"]}]}, ["a"]),
    ],
)
def test_the_clusters_generator_picks_its_own_cluster_only_with_no_selector(work, selector, picked):
    plan = planned(
        work, [{"clusters": {"selector": selector}}], "{{name}}-web", showing("", destination=ON_EACH)
    )
    assert served(plan) == picked
    assert list(plan.environment.profiles) == ["applicationset/set"]


def test_a_profile_keeps_the_selector_where_all_clusters_get_the_same(work):
    app = application_spec(source={"helm": {"releaseName": "web"}}, destination=ON_EACH)
    plan = planned(work, [{"clusters": {"selector": {"matchLabels": {"env": "live"}}}}], "{{name}}-web", app)
    spec = plan.environment.profiles["applicationset/set"].spec
    assert (spec.cluster_selector.match_labels, spec.cluster_names) == ({"env": "live"}, [])
    assert len(spec.releases) == 1


def test_git_directories_stop_at_a_slash_and_exclusions_win(work):
    for folder in ("One_1", "two", "two/deep", ".hidden"):
        work.write(f"apps/{folder}/file", "")
    generator = git(directories=[{"path": "apps/two", "exclude": True}, {"path": "apps/*"}])
    assert shown(work, [generator], "{{path.basenameNormalized}}", "{{path}} {{path[0]}}") == {
        "one-1": "apps/One_1 apps"
    }


@pytest.mark.parametrize(
    ("go", "name", "text"),
    [
        (False, "{{app.name}}", "{{app.size}} {{in.path}} {{in.path.filename}} {{values.own}}"),
        (True, "{{.app.name}}", "{{.app.size}} {{.in.path.path}} {{.in.path.filename}} {{.values.own}}"),
    ],
)
def test_git_files_cross_slashes_and_give_each_mapping(work, go, name, text):
    work.write("conf/eu/x/app.yaml", "[{app: {name: one, size: 1}}, {app: {name: two, size: true}}]")
    generator = git(files=[{"path": "conf/*.yaml"}], pathParamPrefix="in", values={"own": name})
    assert shown(work, [generator], name, text, goTemplate=go) == {
        "one": "1 conf/eu/x app.yaml one",
        "two": "true conf/eu/x app.yaml two",
    }


def test_a_matrix_renders_its_second_generator_with_the_first(work):
    second = {
        "clusters": {
            "selector": {"matchLabels": {"env": "{{.env}}"}},
            "values": {"outer": "{{.env}}", "own": "{{.name}}"},
        }
    }
    generators = [{"matrix": {"generators": [listed({"env": "live", "project": "first"}), second]}}]
    text = "{{.values.outer}} {{.values.own}} {{.project}}"
    assert shown(work, generators, "{{.name}}", text, goTemplate=True) == {
        "b": "live b first",
        "c": "live c first",
    }


def test_each_folder_of_a_matrix_is_one_profile_for_all_clusters(work):
    for folder in ("db", "web"):
        put_chart(work, f"apps/{folder}")
    generators = [{"matrix": {"generators": [git(directories=[{"path": "apps/*"}]), {"clusters": {}}]}}]
    plan = planned(
        work, generators, "{{name}}-{{path.basename}}", application_spec("{{path}}", destination=ON_EACH)
    )
    assert list(plan.environment.profiles) == ["applicationset/set/db", "applicationset/set/web"]


def test_a_merge_overrides_by_keys_and_a_selector_filters(work):
    base = {"clusters": {"values": {"size": "small"}}}
    overrides = listed({"name": "b", "values.size": "big"}, {"name": "unmatched", "values.size": "big"})
    generator = {
        "merge": {"mergeKeys": ["name"], "generators": [base, overrides]},
        "selector": {"matchLabels": {"metadata.labels.env": "live"}},
    }
    assert shown(work, [generator], "{{name}}", "{{values.size}}") == {"b": "big", "c": "small"}


def test_a_generators_template_and_then_the_patch_win(work):
    own = {"metadata": {}, "spec": {"project": "", "source": {"repoURL": "", "helm": {"releaseName": "own"}}}}
    generator = {"list": {"elements": [{"big": True}], "template": own}}
    patch = "{{ if .big }}spec: {source: {helm: {valuesObject: {shown: 9}}}}{{ end }}"
    assert shown(work, [generator], "web", "plain", goTemplate=True, templatePatch=patch) == {"own": 9}


@pytest.mark.parametrize(
    ("policy", "finalizers", "stays"),
    [
        ({}, [], False),
        ({}, ["example.com/other"], True),
        ({"preserveResourcesOnDeletion": True}, [], True),
        ({"preserveResourcesOnDeletion": True}, [FINALIZER], False),
        ({"applicationsSync": "create-update"}, [], True),
    ],
)
def test_objects_stay_where_the_set_would_leave_them(work, policy, finalizers, stays):
    document = application_set([listed({"id": "web"})], "{{id}}", syncPolicy=policy)
    document["spec"]["template"]["metadata"]["finalizers"] = finalizers
    web = leaves(work.plan(*argo_fleet(), document), "hub")["web"]
    assert ({"mismatch", "retirement"} <= kept(web)) == stays


def rolling(*values, **last):
    steps = [{"matchExpressions": [{"key": "step", "operator": "In", "values": [each]}]} for each in values]
    steps[-1] |= last
    return {"type": "RollingSync", "rollingSync": {"steps": steps}}


def test_steps_that_split_clusters_become_waves(work):
    generators = [{"clusters": {"selector": {"matchExpressions": [{"key": "env", "operator": "Exists"}]}}}]
    strategy, labels = rolling("test", "live", maxUpdate="50%"), {"step": "{{metadata.labels.env}}"}
    plan = planned(
        work, generators, "{{name}}", showing("", destination=ON_EACH), labels=labels, strategy=strategy
    )
    assert plan.waves == {"applicationset/set": (("a",), ("b",), ("c",))}


def test_steps_that_split_applications_become_dependencies(work):
    plan = planned(
        work,
        [listed({"id": "web"}, {"id": "db"})],
        "{{id}}",
        labels={"step": "{{id}}"},
        strategy=rolling("db", "web"),
    )
    assert after(plan, "hub") == {"db": set(), "web": {"db"}}


ONE, TWO = listed({"id": "one"}), listed({"id": "two"})


@pytest.mark.parametrize(
    ("generators", "spec", "message"),
    [
        ([ONE, ONE], {}, "a second Application is named one"),
        ([{"pullRequest": {}}], {}, "spec.generators[0].pullRequest: not supported"),
        ([{"lists": {}}], {}, "a generator has exactly one of"),
        (
            [{"clusters": {"selectr": {}}}],
            {"app": showing("", destination=ON_EACH), "name": "{{name}}"},
            "selectr is not a field",
        ),
        ([{"matrix": {"generators": [ONE, TWO]}}], {}, "both generators give id"),
        (
            [{"merge": {"mergeKeys": ["x"], "generators": [listed({"id": "a"}, {"id": "b"}), ONE]}}],
            {},
            "two sets",
        ),
        ([git(directories=[{"path": "*"}], repoURL="ext::true")], {}, "is not a Git URL"),
        (
            [ONE],
            {"name": "{{.absent}}", "goTemplate": True, "goTemplateOptions": ["missingkey=error"]},
            "missing key",
        ),
        ([ONE], {"strategy": rolling("other")}, "Application one is in no step"),
        ([ONE], {"strategy": rolling("x", maxUpdate=0), "labels": {"step": "x"}}, "above 0"),
        ([{"clusters": {}}], {"name": "{{name}}", "app": showing("{{server}}")}, "uses a cluster's address"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_its_line(work, generators, spec, message):
    assert message in work.refusal(
        *argo_fleet(), *CLUSTERS, application_set(generators, **{"name": "{{id}}"} | spec)
    )


def deletions_after(work, change):
    """A set gives two clusters a folder each, and then `change` edits that of b."""
    for name in "ab":
        put(work, f"own/{name}/all.yaml", config_map("note"))
    listed = {"list": {"elements": [{"name": "a"}, {"name": "b"}]}}
    app = application_spec("own/{{name}}", destination={"name": "{{name}}", "namespace": "apps"})
    documents = *argo_fleet(), cluster("a"), cluster("b"), application_set([listed], "{{name}}", app)
    before = work.plan(*documents)
    change(work.root / "own/b/all.yaml")
    return [each.id.ref.name for each in changes_between(before, work.plan(*documents)).deletions]


def test_skipping_an_object_on_one_of_a_sets_clusters_cannot_delete_it(work):
    skipped = document("v1", "ConfigMap", "note", "default", annotations={"argocd.argoproj.io/hook": "Skip"})
    assert deletions_after(work, lambda file: put(work, file, skipped)) == []


def test_an_application_that_has_become_empty_prunes_nothing(work):
    assert deletions_after(work, lambda file: file.write_text("# nothing\n")) == []


def test_an_application_prunes_what_it_has_replaced(work):
    assert deletions_after(work, lambda file: put(work, file, config_map("other"))) == ["note"]
