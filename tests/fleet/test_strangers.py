"""What is someone else's is neither taken nor deleted."""

from support.documents import (
    cluster,
    config_map,
    crd,
    deployment,
    manifest,
    namespace,
    profile,
    release,
    volume_claim,
    widget,
)
from support.projects import FleetProject


def test_what_exists_is_refused_unless_adopted(fleet, edge1):
    t = fleet.name
    owned, borrowed = config_map(t, a="1", b="2"), config_map(f"{t}-b")
    released, chart = (
        config_map(f"{t}-released"),
        fleet.chart("app", config_map("{{ .Release.Name }}-released", None)),
    )
    edge1.create(config_map(t, a="1", b="2", theirs="3"))
    edge1.create(borrowed)
    for name in (t, f"{t}-b"):
        edge1.helm("install", name, str(fleet.root / chart), "--server-side=false")
    let_go = borrowed, config_map(f"{t}-b-released")
    before = edge1.uids(owned, released, *let_go)

    fleet.write(cluster("edge-1"), profile("own", owned), profile("keep", releases=[release(t, chart)]))
    with edge1.writes() as writes:
        result = fleet.up("--continue-on-error", code="failure")
    assert writes == [] and result.text.count("already exists and is not this fleet's") >= 2

    def write(first):
        keep = profile("keep", borrowed, releases=[release(f"{t}-b", chart)], adopt="keep")
        fleet.write(cluster("edge-1"), profile("own", first, releases=[release(t, chart)], adopt="own"), keep)

    write(owned)
    assert "0 differences" in fleet.cli("drift", "--exit-code")
    fleet.up()
    write(config_map(t, a="1"))
    fleet.up()
    assert edge1.uids(owned, released, *let_go) == before and edge1.get(owned)["data"] == {
        "a": "1",
        "theirs": "3",
    }

    result = fleet.destroy()
    assert (
        f"kept ConfigMap default/{t}-b on edge-1" in result
        and f"kept Release default/{t}-b on edge-1" in result
    )
    assert edge1.lacks(owned, released) and edge1.records(t) == []
    assert edge1.uids(*let_go) == before[2:] and edge1.records(f"{t}-b")


def test_another_fleets_or_a_controllers_object_is_never_taken(fleet, shared_sandbox, tmp_path, edge1):
    t = fleet.name
    other = FleetProject(tmp_path / "other", shared_sandbox.kubeconfig)
    other.write(
        cluster("edge-1"), profile("addons", config_map(t), releases=[release(t, other.chart("app"))])
    )
    other.up()
    controlled = config_map(f"{t}-controlled")
    owner = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": t,
        "uid": edge1.uid(config_map(t)),
        "controller": True,
    }
    edge1.create(controlled | {"metadata": controlled["metadata"] | {"ownerReferences": [owner]}})

    releases = profile("releases", releases=[release(t, fleet.chart("app"))], adopt="own")
    fleet.write(cluster("edge-1"), profile("addons", config_map(t), controlled, adopt="own"), releases)
    with edge1.writes() as writes:
        result = fleet.up("--continue-on-error", code="failure")
        fleet.destroy()
    assert writes == [] and f"is controlled by ConfigMap default/{t}" in result
    assert f"ConfigMap default/{t} on edge-1 belongs to the fleet {other.name}.dev" in result
    assert f"Release default/{t} on edge-1 belongs to the fleet {other.name}.dev" in result


def test_replacements_and_copies_survive_and_what_is_gone_is_a_success(fleet, edge1):
    t = fleet.name
    replaced, cloned, gone, inside = (
        config_map(f"{t}-{name}") for name in ("replaced", "cloned", "gone", "inside")
    )
    chart, fixed = fleet.chart("app", config_map("{{ .Release.Name }}", None)), fleet.chart("fixed", inside)
    releases = [release(f"{t}-r", chart), release(f"{t}-g", chart), release(t, fixed)]
    fleet.write(cluster("edge-1"), profile("addons", replaced, cloned, gone, releases=releases))
    fleet.up()

    def copy_of(original, name):
        metadata = edge1.get(original)["metadata"]
        return manifest("v1", "ConfigMap", name, "default", metadata["annotations"], metadata["labels"])

    copies = [
        copy_of(cloned, f"{t}-copy"),
        copy_of(cloned, f"{t}-cloned"),
        copy_of(inside, f"{t}-inside"),
        replaced,
    ]
    for each in (replaced, cloned, gone, inside):
        edge1.delete(each)
    for each in copies:
        edge1.create(each)
    edge1.helm("uninstall", f"{t}-r", f"{t}-g")
    edge1.helm("install", f"{t}-r", str(fleet.root / chart))
    theirs = edge1.uids(*copies, config_map(f"{t}-r")), edge1.revisions(f"{t}-r")

    assert "does not know" not in fleet.cli("audit")
    result = fleet.destroy()
    for name in ("replaced", "cloned", "inside"):
        assert f"kept ConfigMap default/{t}-{name} on edge-1" in result
    assert f"kept Release default/{t}-r on edge-1: someone else's" in result
    with edge1.writes() as writes:
        fleet.cli("destroy", "--yes")  # an empty state is searched for by the marks
    assert writes == [] and (edge1.uids(*copies, config_map(f"{t}-r")), edge1.revisions(f"{t}-r")) == theirs
    assert edge1.records(t) == []


def test_a_shared_namespace_goes_with_its_last_owner(fleet, management):
    t = fleet.name
    own = config_map("{{ cluster.name }}", t)
    chart = fleet.chart("app", namespace(t), config_map("released", t))
    charted = profile(
        "charted",
        releases=[release(t, chart, target="management")],
        clusterNames=["edge-2"],
        dependsOn=["hub"],
    )
    hub = profile("hub", namespace(t), own, config_map("common", t), target="management")
    fleet.write(cluster("edge-1"), cluster("edge-2"), hub, charted)
    fleet.up()
    staying = namespace(t), config_map("common", t), config_map("edge-2", t), config_map("released", t)
    before = management.uids(*staying)

    fleet.retire("edge-1")
    assert management.lacks(config_map("edge-1", t)) and management.uids(*staying) == before

    fleet.up()
    assert "kept" not in fleet.destroy()
    assert management.lacks(namespace(t))


def test_containers_stay_while_they_hold_a_strangers_objects_or_a_volume(fleet, edge1):
    t = fleet.name
    groups = [f"{name}.{t}.example.com" for name in ("plain", "templated", "folder")]
    spaces = [namespace(f"{t}-{name}") for name in ("plain", "templated", "volume")]
    forced = namespace(f"{t}-forced", {"fleettree.dev/on-removal": "delete"})
    volumes = volume_claim("data", f"{t}-volume"), volume_claim(f"{t}-released")
    asked = config_map(t, annotations={"fleettree.dev/on-removal": "keep"})
    chart = fleet.chart("app", spaces[1], crd(groups[1]), volumes[1], crds=[crd(groups[2])])
    ours = deployment("web", f"{t}-plain"), widget(groups[0], "ours")
    addons = profile(
        "addons",
        spaces[0],
        spaces[2],
        forced,
        crd(groups[0]),
        volumes[0],
        asked,
        *ours,
        releases=[release(t, chart)],
    )
    fleet.write(cluster("edge-1"), addons)
    fleet.up()
    strangers = [
        *(widget(group, "theirs") for group in groups),
        *(config_map("theirs", f"{t}-{n}") for n in ("plain", "templated")),
    ]
    for each in (*strangers, config_map("theirs", f"{t}-forced")):
        edge1.create(each)
    kept = [*spaces, *map(crd, groups), *volumes, asked]
    before = edge1.uids(*kept, *strangers)

    result = fleet.destroy()
    assert edge1.uids(*kept, *strangers) == before and edge1.lacks(*ours, forced) and edge1.records(t) == []
    for each in kept:
        marks = edge1.marks(each)
        assert marks["fleettree.dev/kept"] in result and not any(key.startswith("claim.") for key in marks)

    fleet.up()  # what was kept is claimed again, with no adoption
    assert edge1.uids(*kept, *strangers) == before and not any(
        "fleettree.dev/kept" in edge1.marks(each) for each in kept
    )
    for each in strangers:
        edge1.delete(each)
    fleet.write(cluster("edge-1"))
    fleet.up()
    assert edge1.lacks(*spaces[:2], *map(crd, groups)) and edge1.uids(*kept[6:]) == before[6:9]
