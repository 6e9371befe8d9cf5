"""Argo CD's Applications."""

import pytest
from importers.gitops import HERE, URL, after, application, argo_fleet, kept, put, put_chart, with_root
from importers.workspace import cluster, config_map, document, leaves, warned

from fleettree.formats.json_text import to_yaml
from fleettree.reports.rendering import rows_of
from support.documents import crd, deployment
from support.encryption import encrypter

LEAVES = {"mismatch", "retirement"}


def deployed(work, *documents, **fleet):
    return leaves(work.plan(*argo_fleet(**fleet), *documents), "hub")


def refusal(work, *documents):
    return work.refusal(*argo_fleet(), *documents)


def note(name, **data):
    return document("v1", "ConfigMap", name, data=data)


@pytest.mark.parametrize(
    ("directory", "names"),
    [
        ({}, {"top"}),
        ({"recurse": True}, {"top", "deep", "test"}),
        ({"recurse": True, "exclude": "{*/test.yaml,top.*}"}, {"deep"}),
        ({"recurse": True, "include": "*.json"}, {"deep"}),
    ],
)
def test_a_folder_gives_the_files_that_argo_cd_reads(work, directory, names):
    put(work, "app/top.yaml", note("top"))
    work.write("app/a/deep.json", '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "deep"}}')
    put(work, "app/a/b/test.yaml", note("test"))
    work.write("app/values.yaml", "replicas: 3\n")
    work.write("app/marked.yaml", "# +argocd:skip-file-rendering\n" + to_yaml(note("marked")))
    found = deployed(work, application(source={"directory": directory}))
    assert {name: each.id.ref.namespace for name, each in found.items()} == dict.fromkeys(names, "apps")


def test_a_broken_manifest_is_not_passed_over(work):
    work.write("app/note.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: [\n")
    assert "Application web: spec.source.path: app/note.yaml:" in refusal(work, application())


def test_kustomize_options_edit_the_folders_own_kustomization(work):
    put(work, "app/web.yaml", deployment("web"))
    work.write("app/kustomization.yaml", "{namePrefix: own-, resources: [web.yaml]}")
    work.write(
        "app/.argocd-source-web.yaml", "kustomize: {images: ['registry.example.com/app=mirror:5000/app:2']}"
    )
    options = {
        "namePrefix": "a-",
        "replicas": [{"name": "web", "count": "4"}],
        "commonLabels": {"of": "$ARGOCD_APP_NAME"},
    }
    spec = deployed(work, application(source={"kustomize": options}))["a-web"].body["spec"]
    assert spec["replicas"] == 4
    assert spec["selector"]["matchLabels"] == {"app": "web", "of": "web"}
    assert spec["template"]["spec"]["containers"][0]["image"] == "mirror:5000/app:2"


def test_values_merge_in_argo_cds_order(work):
    put_chart(work, "app")
    work.write("app/env/a.yaml", "{order: a, hosts: [{name: h}]}")
    work.write("app/env/z.yaml", "{order: z, glob: true}")
    work.write("shared/top.yaml", "top: true")
    work.write("app/banner.txt", "hello, you")
    helm = {
        "valueFiles": ["env/*.yaml", "/shared/top.yaml", "absent.yaml", "env/a.yaml"],
        "ignoreMissingValueFiles": True,
        "values": "unused: true",
        "valuesObject": {"own": "{{ kept }}", "count": 1},
        "parameters": [
            {"name": "count", "value": "2"},
            {"name": "text", "value": "2", "forceString": True},
            {"name": r"a\.b", "value": "$ARGOCD_APP_NAMESPACE,$OTHER$$"},
            {"name": "hosts[0].ports", "value": "{80,x}"},
        ],
        "fileParameters": [{"name": "banner", "path": "banner.txt"}],
    }
    assert deployed(work, application(source={"helm": helm}))["web"].body["values"] == {
        "order": "a",
        "glob": True,
        "top": True,
        "own": "{{ kept }}",
        "count": 2,
        "text": "2",
        "a.b": "apps,$",
        "hosts": [{"name": "h", "ports": [80, "x"]}],
        "banner": "hello, you",
    }


def test_a_remote_chart_takes_values_from_another_source(work):
    work.write("values/db.yaml", "size: 3")
    helm = {"releaseName": "db", "valueFiles": ["$own/values/db.yaml"]}
    chart = {"repoURL": "registry.example.com/charts", "chart": "db", "targetRevision": "1.2.3", "helm": helm}
    body = deployed(work, application(sources=[chart, {"repoURL": URL, "ref": "own"}]))["db"].body
    assert [body[key] for key in ("chart", "version", "values")] == [
        "oci://registry.example.com/charts/db",
        "1.2.3",
        {"size": 3},
    ]


def test_of_one_object_in_two_sources_the_last_is_used(work):
    put(work, "one/all.yaml", note("both", key="first"), note("only"))
    put(work, "two/all.yaml", note("both", key="last"))
    found = deployed(work, application(sources=[{"repoURL": URL, "path": each} for each in ("one", "two")]))
    assert {name: each.body["data"] for name, each in found.items()} == {"both": {"key": "last"}, "only": {}}


PRUNING = {"automated": {"prune": True}}


@pytest.mark.parametrize(
    ("fields", "keeps"),
    [
        ({}, set()),
        ({"finalizers": ["resources-finalizer.argocd.argoproj.io/background"]}, set()),
        ({"finalizers": []}, LEAVES),
        ({"syncPolicy": {"automated": {}}}, {"dropped"}),
        ({"syncPolicy": {"automated": {"prune": True, "enabled": False}}}, {"dropped"}),
        ({"syncPolicy": PRUNING | {"syncOptions": ["Prune=confirm", "Delete=false"]}}, LEAVES | {"dropped"}),
        ({"annotations": {"argocd.argoproj.io/sync-options": "Validate=false, Prune=false"}}, LEAVES),
    ],
)
def test_what_argo_cd_would_leave_is_kept(work, fields, keeps):
    put(work, "app/all.yaml", note("note"), crd("example.com"))
    found = deployed(work, application(**fields))
    assert kept(found["note"]) == keeps
    assert kept(found["widgets.example.com"]) == keeps | {"all-crds"}


def test_helms_policy_keeps_a_plain_manifest_too(work):
    put(
        work,
        "app/all.yaml",
        document("v1", "ConfigMap", "note", annotations={"helm.sh/resource-policy": "keep"}),
    )
    annotations = deployed(work, application())["note"].body["metadata"]["annotations"]
    assert annotations["fleettree.dev/on-removal"] == "keep"


def test_a_created_namespace_has_its_labels_and_stays(work):
    put(work, "app/all.yaml", note("note"))
    policy = {"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": {"labels": {"team": "a"}}}
    metadata = deployed(work, application(syncPolicy=policy))["apps"].body["metadata"]
    assert metadata == {
        "name": "apps",
        "labels": {"team": "a"},
        "annotations": {"fleettree.dev/on-removal": "keep"},
    }


@pytest.mark.parametrize(
    ("parent", "keeps"), [({}, set()), ({"finalizers": []}, LEAVES), ({"syncPolicy": {}}, LEAVES)]
)
def test_an_application_that_its_parent_would_leave_keeps_its_objects(work, parent, keeps):
    put(work, "app/all.yaml", note("note"))
    put(work, "apps/all.yaml", application())
    assert kept(deployed(work, application("parent", "apps", **parent))["note"]) == keeps


def test_a_root_may_hold_its_own_application_and_orders_by_waves(work):
    for name in ("early", "late"):
        put(work, f"{name}/all.yaml", note(name))
    early = application("early", "early", annotations={"argocd.argoproj.io/sync-wave": "-1"})
    argo = document("v1", "ConfigMap", "argocd-cm", labels={"app.kubernetes.io/part-of": "argocd"})
    put(work, "root/all.yaml", application("late", "late"), early, argo, note("beside"))
    put(work, "root/self.yaml", application("self", "root"))
    plan = work.plan(*argo_fleet(), with_root())
    assert set(leaves(plan, "a")) == {"early", "late", "beside"}
    assert after(plan) == {"early": set(), "late": {"early"}, "self": {"early"}}
    assert "Argo CD's own installation is left out" in warned(plan)


def test_a_chart_may_emit_applications_beside_its_objects(work):
    put(work, "app/all.yaml", note("note"))
    put_chart(work, "apps", to_yaml(application("{{ .Values.name }}")) + "---\n" + to_yaml(note("own")))
    plan = work.plan(*argo_fleet(), application("parent", "apps", source={"helm": {"values": "name: child"}}))
    assert {leaf.id.ref.name: part.name for part, leaf in plan.leaves() if not leaf.implicit} == {
        "note": "application/child",
        "parent": "application/parent",
    }
    assert [each.shown["kind"] for each in rows_of(plan, expand_charts=True)] == ["ConfigMap", "ConfigMap"]


def with_encrypted_values(work, monkeypatch, template):
    put(work, "app/all.yaml", note("note"))
    put_chart(work, "apps", template)
    encrypter(work.root / "key", monkeypatch)(
        work.root / "apps/secrets.yaml", "word: hunter2\nwanted: false\n"
    )
    return application("parent", "apps", source={"helm": {"valueFiles": ["secrets://secrets.yaml"]}})


@pytest.mark.parametrize(
    "template",
    [
        to_yaml(application(annotations={"word": "{{ .Values.word | b64enc }}"})),
        to_yaml(application(annotations={"word": "{{ required `a word` .Values.word }}"})),
        "{{ if .Values.wanted }}\n" + to_yaml(application()) + "{{ end }}",
    ],
    ids=["encoded", "required", "switch"],
)
def test_an_emitted_application_is_not_made_from_a_secrets_placeholder(work, monkeypatch, template):
    assert "depend on an encrypted value" in refusal(work, with_encrypted_values(work, monkeypatch, template))


def test_a_chart_that_emits_applications_may_use_secrets_in_its_own_objects(work, monkeypatch):
    template = (
        to_yaml(application()) + "---\n" + to_yaml(note("own", word="{{ required `it` .Values.word }}"))
    )
    assert set(deployed(work, with_encrypted_values(work, monkeypatch, template))) == {"note", "parent"}


def test_differences_to_ignore_become_pointers(work):
    put(work, "app/all.yaml", deployment("web"), config_map("note"))
    paths = {"jsonPointers": ["/spec/replicas"], "jqPathExpressions": ['.spec.containers[]?.env[0]["a/b"]']}
    found = deployed(work, application(ignoreDifferences=[{"group": "*", "kind": "Deployment"} | paths]))
    assert found["web"].ignore == ("/spec/replicas", "/spec/containers/*/env/0/a~1b")
    assert found["note"].ignore == ()


def test_a_destination_is_found_by_name_or_address(work):
    put(work, "app/all.yaml", note("note"))
    addressed = cluster("b")
    addressed["metadata"]["annotations"] = {"fleettree.dev/argocd-server": "https://b.example.com"}
    destinations = {
        "one": {"name": "a"},
        "two": {"server": "https://b.example.com/"},
        "three": {"name": "in-cluster"},
    }
    plan = work.plan(
        *argo_fleet(),
        cluster("a"),
        addressed,
        *(application(name, destination=each) for name, each in destinations.items()),
    )
    assert {part.name: part.owner.name for part in plan.parts()} == {
        "application/one": "a",
        "application/two": "b",
        "application/three": "hub",
    }


def test_a_plugin_is_refused_until_the_fleet_says_what_it_does(work):
    put(work, "app/all.yaml", note("note"))
    app = application(source={"plugin": {"name": "plain"}})
    assert "spec.source.plugin: not supported" in refusal(work, app)
    assert list(deployed(work, app, plugins={"plain": "directory"})) == ["note"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"destination": {"name": "elsewhere"}}, "exactly one Cluster must stand for elsewhere"),
        ({"destination": HERE | {"name": "hub"}}, "give exactly one of name and server"),
        ({"path": "absent"}, "there is no folder absent"),
        ({"path": "../.."}, "leads out of the project"),
        ({"path": "jsonnet"}, "is Jsonnet"),
        ({"source": {"repoURL": "--upload-pack=true"}}, "is not a Git URL"),
        ({"source": {"targetRevision": "--force"}}, "is not the name of a branch"),
        ({"source": {"helm": {"valueFiles": ["absent.yaml"]}}}, "there is no values file app/absent.yaml"),
        ({"source": {"helm": {"valueFiles": ["../../outside.yaml"]}}}, "leads out of the project"),
        ({"source": {"helm": {"valueFiles": ["$none/a.yaml"]}}}, "no source has the ref none"),
        ({"source": {"helm": {"releaseName": "--post-renderer=true"}}}, "cannot name a release"),
        (
            {"source": {"helm": {"parameters": [{"name": "a", "value": "$ARGOCD_APP_REVISION"}]}}},
            "is not known",
        ),
        ({"syncPolicy": {"automatd": {}}}, "spec.syncPolicy.automatd is not a field"),
        ({"syncPolicy": {"syncOptions": ["PrunePropagationPolicy=orphan"]}}, "orphan is not supported"),
        ({"annotations": {"argocd.argoproj.io/skip-reconcile": "true"}}, "may not be what runs"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_its_line(work, fields, message):
    put_chart(work, "app")
    work.write("jsonnet/main.jsonnet", "{}")
    assert message in refusal(work, application(**fields))


def test_a_misspelt_group_is_an_error_since_it_would_remove_the_application(work):
    assert "misspelt" in refusal(work, application() | {"apiVersion": "argoporj.io/v1alpha1"})


def test_a_misspelt_kind_in_a_root_is_an_error_too(work):
    put(work, "root/all.yaml", application() | {"kind": "APPLICATION"})
    assert "Did you mean Application?" in work.refusal(argo_fleet()[0], with_root("hub"))


def test_a_name_that_argo_cd_would_refuse_is_refused(work):
    put(work, "app/all.yaml", note("a"))
    assert "is a parameter missing?" in refusal(work, application("web-{{cluster}}"))


def test_an_empty_file_in_a_folder_stops_deletions(work):
    put(work, "app/a.yaml", note("a"))
    work.write("app/b.yaml", "\n")
    plan = work.plan(*argo_fleet(), application())
    assert [each.file for each in plan.environment.empty_files] == ["app/b.yaml"]
