import shutil
import subprocess

import pytest
from planning.fleets import chart, cluster, leaves, planned, profile, write
from sources.entries import lock, note, objects, refused, texts

from fleettree import programs
from fleettree.formats.json_text import to_yaml
from fleettree.sources.addresses import remote_base
from fleettree.sources.kustomize import build
from fleettree.sources.resolving import Sources
from support.chart_servers import packaged

APP = {"path": "app"}
PATCH = "- {op: replace, path: /data/text, value: patched}"
PLUGIN = {
    "apiVersion": "builtin",
    "kind": "PatchTransformer",
    "metadata": {"name": "p"},
    "target": {"name": "a"},
}


def app(**fields):
    return {"app/kustomization.yaml": to_yaml(fields)}


def test_files_above_the_folder_build_as_with_kustomizes_rule_off(root):
    replacement = {
        "source": {"name": "a", "fieldPath": "data.text"},
        "targets": [{"select": {"name": "b"}, "fieldPaths": ["data.text"]}],
    }
    files = app(
        resources=["../shared/a.yaml", "../base"],
        components=["../component"],
        patchesStrategicMerge=["../shared/merge.yaml"],
        replacements=[{"path": "../shared/replacement.yaml"}],
        configMapGenerator=[
            {
                "name": "made",
                "files": ["../shared/x.conf", "key=../x.conf", "kustomization.yaml"],
                "envs": ["../.env"],
            }
        ],
        transformers=["../shared/plugin.yaml", "../plugins"],
    ) | {
        "shared/a.yaml": note("a"),
        "shared/merge.yaml": note("c", "merged"),
        "shared/replacement.yaml": to_yaml(replacement),
        "shared/x.conf": "one\r\n",
        "shared/plugin.yaml": to_yaml(PLUGIN | {"path": "../shared/patch.yaml"}),
        "shared/patch.yaml": PATCH,
        "plugins/kustomization.yaml": "resources: [p.yaml]",
        "plugins/p.yaml": to_yaml(
            PLUGIN | {"metadata": {"name": "q"}, "path": "own.yaml", "target": {"name": "d"}}
        ),
        "app/own.yaml": PATCH,
        "x.conf": "two",
        ".env": "A=1\n",
        "base/Kustomization": "Resources: [b.yaml, ../c.yaml]",
        "base/b.yaml": note("b"),
        "c.yaml": note("c"),
        "component/kustomization.yml": "{kind: Component, resources: [../d.yaml]}",
        "d.yaml": note("d"),
    }
    write(root, files=files)
    oracle = [programs.find("kubectl"), "kustomize", "--load-restrictor=LoadRestrictionsNone", root / "app"]
    sources = Sources(root)
    assert build(sources, sources.project, "app").text == subprocess.check_output(oracle).decode()


@pytest.mark.parametrize(
    "fields",
    [
        {"resources": ["../../private.yaml"]},
        {"resources": ["link.yaml"]},
        {"patches": [{"path": "../../private.yaml"}]},
        {"configMapGenerator": [{"name": "a", "files": ["key=../../private.yaml"]}]},
        {"secretGenerator": [{"name": "a", "ENVS": ["../../private.yaml"]}]},
        {"transformers": [to_yaml(PLUGIN | {"path": "../../private.yaml"})]},
        {
            "helmCharts": [{"name": "chart", "valuesFile": "../../private.yaml"}],
            "helmGlobals": {"chartHome": ".."},
        },
        {"helmCharts": [{"name": "chart"}], "helmGlobals": {"chartHome": "../.."}},
    ],
)
def test_a_file_outside_the_project_is_refused(root, fields):
    write(root, files=app(**fields) | chart())
    (root.parent / "private.yaml").write_text(note("private"))
    (root / "app/link.yaml").symlink_to(root.parent / "private.yaml")
    assert "leads out of the project" in refused(root, APP)


def test_a_base_beside_the_project_is_still_built(root):
    write(root.parent, files={"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": note("a")})
    assert texts(root, APP, files=app(resources=["../../base"])) == {"a": "x"}


def test_a_base_in_git_cannot_name_a_folder_outside_it(root, repository):
    repository.commit(app(resources=["../.."]))
    assert "leads out of" in refused(root, APP | {"git": repository.at()})


def test_a_fetched_kustomization_cannot_name_a_repository_on_this_machine(root, repository):
    repository.commit(app(resources=[f"{repository.url}//base"]))
    assert "is on this machine" in refused(root, APP | {"git": repository.at()})


def test_all_missing_files_are_named_at_their_kustomization(root):
    lines = refused(root, APP, files=app(resources=["one.yaml", "../two.yaml"])).splitlines()
    assert [line.partition(" cannot be read")[0] for line in lines] == [
        "app/kustomization.yaml: app/one.yaml",
        "app/kustomization.yaml: two.yaml",
    ]


def test_kustomizes_own_error_names_the_users_file(root):
    message = refused(root, APP, files=app(resources=["../bad.yaml"]) | {"bad.yaml": "kind: [\n"})
    assert "bad.yaml" in message
    assert "moved" not in message
    assert "fleettree-kustomize" not in message


def test_a_cycle_of_bases_is_an_error(root):
    files = app(resources=["../other"]) | {"other/kustomization.yaml": "resources: [../app]"}
    assert "cycle" in refused(root, APP, files=files)


def test_edits_replace_text_and_add_to_lists(root):
    files = app(resources=["a.yaml"], namePrefix="own-") | {"app/a.yaml": note("a"), "b.yaml": note("b")}
    edits = {"namePrefix": "edited-", "resources": ["../b.yaml"]}
    entry = APP | {"format": "kustomize", "kustomize": {"edits": edits}}
    assert list(objects(root, entry, files=files)) == ["edited-a", "edited-b"]


def test_a_folder_without_a_kustomization_gives_its_yaml_and_its_kustomizations(root):
    files = {"app/a.yaml": note("a"), "app/deep/b.yml": note("b"), "app/c.json": "{}"}
    files |= {
        "app/own/kustomization.yaml": "resources: [d.yaml]",
        "app/own/d.yaml": note("d"),
        "app/own/e.yaml": "",
    }
    assert list(objects(root, APP | {"format": "kustomize"}, files=files)) == ["a", "b", "d"]


def test_remote_bases_and_files_are_pinned_and_then_need_no_server(root, repository, web):
    nested = web.serve("b.yaml", note("b", "old"))
    repository.commit(
        {"base/kustomization.yaml": f"resources: [../a.yaml, {nested}]", "a.yaml": note("a", "old")}
    )
    files = app(
        resources=[f"{repository.url}//base?ref=main", web.serve("org/releases/latest", note("c", "old"))]
    )
    write(root, cluster("a"), profile("p", manifests=[APP]), files=files)
    assert len(lock(root)) == 3
    shutil.rmtree(repository.folder)
    web.files.clear()
    web.requests.clear()
    assert texts(root, APP) == {"a": "old", "b": "old", "c": "old"}
    assert web.requests == []


def test_a_remote_bases_ref_cannot_be_an_option(root, repository):
    files = app(resources=[f"{repository.url}//base?ref=--upload-pack=true"])
    assert "is not the name of a branch" in refused(root, APP, files=files)


@pytest.mark.parametrize(
    ("address", "parts"),
    [
        ("github.com/org/repo/a/b?ref=v1", ("https://github.com/org/repo", "v1", "a/b")),
        (
            "https://git.example/group/sub/repo//a?version=v1&timeout=9",
            ("https://git.example/group/sub/repo", "v1", "a"),
        ),
        ("git@git.example:org/repo.git/a", ("git@git.example:org/repo.git", "HEAD", "a")),
        ("ssh://git@git.example:22/org/repo", ("ssh://git@git.example:22/org/repo", "HEAD", "")),
        (
            "https://git.example/org/project/_git/repo/a",
            ("https://git.example/org/project/_git/repo", "HEAD", "a"),
        ),
        ("https://git.example/org/repo/releases/v1/install.yaml", None),
        ("../base", None),
    ],
)
def test_a_remote_base_is_split_as_kustomize_splits_it(address, parts):
    base = remote_base(address)
    assert (base and (base.url, base.ref, base.path)) == parts


def inner(version):
    text = "{{ .Chart.Version }} {{ .Release.Name }} {{ .Release.Namespace }} {{ .Values.a }} {{ .Values.b }}"
    return packaged(
        "inner", version, {"templates/a.yaml": note("a", text), "values.yaml": "{a: own, b: own}"}
    )


@pytest.mark.parametrize(
    ("fields", "values"),
    [
        ({"valuesFile": "../values.yaml", "valuesInline": {"a": "inline"}}, "inline file"),
        (
            {"valuesFile": "../values.yaml", "valuesInline": {"a": "inline"}, "valuesMerge": "replace"},
            "inline own",
        ),
        ({"valuesInline": {"a": "inline"}, "valuesMerge": "merge"}, "own own"),
        ({"valuesInline": {"a": "inline"}, "additionalValuesFiles": ["../values.yaml"]}, "file file"),
    ],
)
def test_helm_charts_are_rendered_with_their_values_and_then_transformed(root, fields, values):
    entry = {"name": "inner.tgz", "releaseName": "web"} | fields
    write(
        root,
        files=app(namePrefix="my-", namespace="apps", helmCharts=[entry], helmGlobals={"chartHome": "."}),
    )
    (root / "app/inner.tgz").write_bytes(inner("1.0.0").archive)
    found = texts(root, APP, files={"values.yaml": "{a: file, b: file}"})
    assert found == {"my-a": f"1.0.0 web apps {values}"}


def test_a_chart_can_be_named_by_a_generator(root):
    generator = {"apiVersion": "builtin", "kind": "HelmChartInflationGenerator", "metadata": {"name": "g"}}
    files = app(generators=["helm.yaml"]) | chart(note("a", "{{ .Values.text }}"))
    files["app/helm.yaml"] = to_yaml(
        generator | {"name": "chart", "chartHome": "..", "valuesInline": {"text": "given"}}
    )
    assert texts(root, APP, files=files) == {"a": "given"}


def test_a_remote_chart_in_helm_charts_is_pinned(root, charts):
    charts.publish(inner("1.0.0"))
    files = app(helmCharts=[{"name": "inner", "repo": f"http://{charts.address}"}])
    write(root, cluster("a"), profile("p", manifests=[APP]), files=files)
    lock(root)
    charts.publish(inner("1.1.0"))
    assert [each["change"] for each in lock(root)] == ["unchanged"]
    assert texts(root, APP)["a"].startswith("1.0.0 ")


def test_a_kustomization_is_built_once_for_all_clusters(root, web):
    files = app(resources=[web.serve("a.yaml", note("a"))])
    plan = planned(root, cluster("a"), cluster("b"), profile("p", manifests=[APP]), files=files)
    assert len(leaves(plan)) == 2
    assert web.requests == ["/a.yaml"]


def test_sources_can_put_a_folder_in_place_of_the_repository_of_helm_charts(root):
    files = app(helmCharts=[{"name": "chart", "repo": "http://127.0.0.1:1/stable"}]) | chart(note("a"))
    assert texts(root, APP, files=files, sources={"http://127.0.0.1:1/stable": "."}) == {"a": "x"}


def test_a_plain_name_among_patches_means_what_it_did_in_kustomize_4(root):
    files = app(resources=["a.yaml"], patches=["patch.yaml"])
    files |= {"app/a.yaml": note("a"), "app/patch.yaml": note("a", "patched")}
    assert texts(root, APP, files=files) == {"a": "patched"}
