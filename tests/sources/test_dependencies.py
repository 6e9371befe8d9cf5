import subprocess

import pytest
from planning.fleets import chart, cluster, profile, release, write
from reports.commands import data
from sources.entries import lock, note, refused_release, release_body, release_texts

from fleettree import programs
from fleettree.formats.json_text import to_yaml
from support.chart_servers import OciRegistry, packaged

WRAPPER = {"chart": "chart"}


def inner(version, name="inner"):
    text = "{{ .Chart.Version }} {{ .Values.text }}"
    return packaged(
        name, version, {"templates/a.yaml": note("{{ .Chart.Name }}", text), "values.yaml": "text: own"}
    )


def wrapper(*dependencies, **files):
    metadata = {"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": list(dependencies)}
    return chart(**{"Chart.yaml": to_yaml(metadata)} | files)


def on(server, name="inner", **fields):
    return {"name": name, "version": "^1.0.0", "repository": f"http://{server.address}"} | fields


def test_dependencies_are_fetched_with_aliases_and_conditions_and_leave_the_project_alone(root, charts):
    charts.publish(inner("1.0.0"))
    files = wrapper(on(charts, alias="one"), on(charts, alias="two", condition="two.enabled"))
    values = {"one": {"text": "given"}, "two": {"enabled": False}}
    assert release_texts(root, WRAPPER | {"values": values}, files=files) == {"one": "1.0.0 given"}
    assert not (root / "chart/charts").exists()


def test_a_dependency_can_be_in_a_registry(root):
    with OciRegistry() as registry:
        registry.publish(inner("1.0.0"))
        files = wrapper(on(registry, repository=f"oci://{registry.address}/charts"))
        assert release_texts(root, WRAPPER | {"plainHttp": True}, files=files) == {"inner": "1.0.0 own"}


def test_a_pinned_dependency_holds_and_needs_no_server(root, charts):
    charts.publish(inner("1.0.0"))
    write(root, cluster("a"), profile("p", releases=[release()]), files=wrapper(on(charts)))
    assert "inner ^1.0.0 is not pinned" in data(root, "plan")["notes"][0]
    lock(root)
    charts.publish(inner("1.1.0"))
    assert [each["change"] for each in lock(root)] == ["unchanged"]
    charts.requests.clear()
    assert release_texts(root, WRAPPER) == {"inner": "1.0.0 own"}
    assert charts.requests == []


def test_update_with_a_charts_name_leaves_the_other_pins(root, charts):
    for name in ("one", "two"):
        charts.publish(inner("1.0.0", name))
    write(
        root,
        cluster("a"),
        profile("p", releases=[release()]),
        files=wrapper(on(charts, "one"), on(charts, "two")),
    )
    lock(root)
    for name in ("one", "two"):
        charts.publish(inner("1.1.0", name))
    lock(root, "--update", "two")
    assert release_texts(root, WRAPPER) == {"one": "1.0.0 own", "two": "1.1.0 own"}


def test_helms_own_lock_decides_while_it_is_up_to_date(root, charts):
    charts.publish(inner("1.0.0"))
    write(root, files=wrapper(on(charts, version=">=1.0.0", condition="inner.on", tags=["a"], alias="x")))
    subprocess.run(
        [programs.find("helm"), "dependency", "update", root / "chart"], check=True, capture_output=True
    )
    (root / "chart/charts/inner-1.0.0.tgz").unlink()
    assert [each["version"] for each in release_body(root, WRAPPER)["dependencies"]] == ["1.0.0"]
    edited = release_body(root, WRAPPER, files=wrapper(on(charts, version="^2")))
    assert [each["version"] for each in edited["dependencies"]] == ["^2"]


def test_a_dependency_that_is_in_the_chart_adds_nothing_to_the_release(root, charts):
    write(root, files=wrapper(on(charts), **{"charts/README": ""}))
    (root / "chart/charts/any-name.tgz").write_bytes(inner("1.0.0").archive)
    assert release_body(root, WRAPPER).keys() == {"name", "namespace", "chart", "pin", "values"}


def test_an_edit_to_a_local_dependency_changes_the_release(root):
    files = wrapper({"name": "lib", "version": "1.0.0", "repository": "file://../lib"})
    files |= {
        "lib/Chart.yaml": "{apiVersion: v2, name: lib, version: 1.0.0}",
        "lib/templates/a.yaml": note("a"),
    }
    assert release_texts(root, WRAPPER, files=files) == {"a": "x"}
    assert release_texts(root, WRAPPER, files={"lib/templates/a.yaml": note("a", "edited")}) == {
        "a": "edited"
    }


def test_a_local_dependency_of_a_chart_in_git_stays_in_its_repository(root, repository):
    repository.commit(wrapper({"name": "lib", "repository": "file://../../lib"}))
    assert "leads out of" in refused_release(root, WRAPPER | {"git": repository.at()})


@pytest.mark.parametrize(
    ("dependency", "words"),
    [
        ({"name": "a", "repository": "@stable"}, "must be a URL"),
        ({"name": "a"}, "must be a URL"),
        ({"name": "a", "repository": "file://../absent"}, "no chart is there"),
        ({"name": "app", "repository": "file://."}, "depends on itself"),
        ("a", "each needs a name"),
    ],
)
def test_a_dependency_that_cannot_be_found_is_named_with_its_file(root, dependency, words):
    message = refused_release(root, WRAPPER, files=wrapper(dependency))
    assert message.startswith("chart/Chart.yaml")
    assert words in message


def test_a_values_file_can_be_inside_a_remote_chart(root, charts):
    charts.publish(packaged("app", "1.0.0", {"profiles/large.yaml": "text: large"}))
    files = [
        {"path": "profiles/large.yaml", "inChart": True},
        {"path": "no.yaml", "inChart": True, "optional": True},
    ]
    assert release_body(root, charts.source("app") | {"valuesFiles": files})["values"] == {"text": "large"}


@pytest.mark.parametrize("as_folder", [False, True], ids=["another URL", "a folder"])
def test_sources_can_put_a_mirror_in_place_of_a_dependencys_repository(root, charts, as_folder):
    charts.publish(inner("1.0.0"))
    files = wrapper({"name": "inner", "version": "1.0.0", "repository": "http://127.0.0.1:1/stable"})
    files["vendor/inner/Chart.yaml"] = to_yaml({"apiVersion": "v2", "name": "inner", "version": "1.0.0"})
    files["vendor/inner/templates/a.yaml"] = note("inner", "vendored")
    sources = {"http://127.0.0.1:1/stable": "vendor" if as_folder else f"http://{charts.address}"}
    found = release_texts(root, WRAPPER, files=files, sources=sources)
    assert found == {"inner": "vendored" if as_folder else "1.0.0 own"}
