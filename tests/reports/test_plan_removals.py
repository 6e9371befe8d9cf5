import pytest
from planning.fleets import chart, cluster, config, contents, crd, manifest, profile, provider, release, write
from reports.commands import data, output

from fleettree.formats.json_text import to_yaml

ON = {"addons": "yes"}
A, B = cluster("a", ON), cluster("b", ON)
CORE = profile("core", config("settings"), on=ON)


def told(entries, field="remark"):
    return {each["subject"]: each[field] for each in entries}


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        ([cluster("a"), CORE], "a no longer matches core"),
        ([B, CORE], "a is retired"),
        ([A], "Profile core is removed"),
        ([A, profile("core", config("other"))], "no longer in Profile core"),
    ],
)
def test_a_deletion_names_its_leaf_and_cause(base, tmp_path, after, cause):
    base(A, CORE)
    write(tmp_path, *after)
    [deletion] = data(tmp_path, "plan")["deletions"]
    assert (deletion["leaf"], deletion["cause"]) == ("a/cluster//ConfigMap/default/settings", cause)
    assert "inRelease" not in deletion


def test_deletions_come_before_what_is_kept_created_and_changed(base, tmp_path):
    base(
        A, profile("core", config("old"), config("edited", v="1"), manifest("PersistentVolumeClaim", "data"))
    )
    write(tmp_path, A, profile("core", config("new"), config("edited", v="2")))
    titles = [line for line in output(tmp_path, "plan").splitlines() if line.isalpha()]
    assert titles == ["Deleted", "Kept", "Created", "Changed"]


def test_a_removed_release_lists_what_goes_and_what_stays(base, tmp_path):
    kept = manifest("ConfigMap", "kept", metadata={"annotations": {"helm.sh/resource-policy": "keep"}})
    hook = manifest("ConfigMap", "hook", metadata={"annotations": {"helm.sh/hook": "pre-install"}})
    objects = config("plain"), kept, hook, manifest("PersistentVolumeClaim", "data")
    files = chart(*objects, **{"crds/a.yaml": to_yaml(crd())})
    base(A, profile("core", releases=[release(namespace="apps")]), files=files)
    write(tmp_path, A)
    plan = data(tmp_path, "plan")
    assert {
        each.get("inRelease", {}).get("name", each["leaf"]): each["remark"] for each in plan["deletions"]
    } == {
        "a/cluster//Namespace//apps": "only if fleettree created it and nothing foreign is in it",
        "a/cluster/helm.sh/Release/apps/app": "",
        "plain": "",
        "hook": "only if its hook has left it there",
        "widgets.example.com": "only if fleettree created it and nothing foreign is in it",
    }
    assert {each["inRelease"]["name"] for each in plan["kept"]} == {"kept", "data"}


def test_an_upgrade_lists_the_objects_that_it_drops(base, tmp_path):
    files = chart(config("always"), f"{{{{ if .Values.extra }}}}\n{to_yaml(config('extra'))}{{{{ end }}}}")
    base(A, profile("core", releases=[release(values={"extra": True})]), files=files)
    write(tmp_path, A, profile("core", releases=[release()]))
    [deletion] = data(tmp_path, "plan")["deletions"]
    assert deletion["leaf"] == "a/cluster/helm.sh/Release/default/app"
    assert deletion["inRelease"] == {
        "group": "",
        "kind": "ConfigMap",
        "namespace": "default",
        "name": "extra",
    }


def test_a_profile_left_behind_is_told_that_its_prerequisite_goes(base, tmp_path):
    left = profile("app", config("app"), on=ON, dependsOn=["core"], stopMatchingBehavior="LeavePolicies")
    base(A, CORE, left)
    write(tmp_path, cluster("a"), CORE, left)
    plan = data(tmp_path, "plan")
    assert list(told(plan["deletions"])) == ["ConfigMap default/settings"]
    assert "LeavePolicies" in plan["kept"][0]["remark"]
    assert "its prerequisite core goes" in plan["kept"][0]["cause"]


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ([A, profile("basics", config("settings"))], "Profile core is now basics"),
        ([A, profile("core"), profile("other", config("settings"))], "from Profile core to Profile other"),
        ([cluster("z", ON, previousNames=["a"]), CORE], "Cluster a is now z"),
        (
            [cluster("z", ON, connection={"context": "a"}), CORE],
            "from Profile core of a to Profile core of z",
        ),
    ],
)
def test_renames_and_moves_delete_and_create_nothing(base, tmp_path, after, words):
    base(A, CORE)
    write(tmp_path, *after)
    plan = data(tmp_path, "plan")
    assert plan["deletions"] == plan["creations"] == plan["kept"] == []
    assert words in output(tmp_path, "plan")


def test_an_object_that_another_cluster_shares_is_kept(base, tmp_path):
    shared = profile("core", **contents(config("common"), target="management"))
    base(A, B, shared)
    write(tmp_path, B, shared)
    plan = data(tmp_path, "plan")
    assert plan["deletions"] == []
    assert [each["remark"] for each in plan["kept"]] == ["Profile core of b still wants it"]


def test_a_removed_provider_keeps_its_crds(base, tmp_path):
    base(provider("aws", config("controller"), crd()))
    write(tmp_path)
    plan = data(tmp_path, "plan")
    assert told(plan["deletions"], "cause") == {"ConfigMap default/controller": "Provider aws is removed"}
    assert "includeCRDs" in told(plan["kept"])["CustomResourceDefinition widgets.example.com"]


def test_pausing_deletes_nothing_but_retiring_a_paused_cluster_does(base, tmp_path):
    base(A, cluster("b", ON, paused=True), CORE)
    write(tmp_path, cluster("a", paused=True), CORE)
    assert [each["cluster"] for each in data(tmp_path, "plan")["deletions"]] == ["b"]


def test_an_object_that_opts_in_may_be_recreated(base, tmp_path):
    metadata = {"annotations": {"fleettree.dev/on-immutable": "recreate"}}
    base(A, profile("core", manifest("ConfigMap", "x", metadata=metadata, data={"v": "1"})))
    write(tmp_path, A, profile("core", manifest("ConfigMap", "x", metadata=metadata, data={"v": "2"})))
    plan = data(tmp_path, "plan")
    assert (list(told(plan["recreations"])), plan["deletions"]) == (["ConfigMap default/x"], [])


def test_the_guards_that_would_refuse_up_are_named(base, tmp_path):
    base(cluster("a", ON, protect=True), B, CORE)
    write(tmp_path, CORE, maxDeletions=1)
    protect, too_many, empty = data(tmp_path, "plan")["refusals"]
    assert "protect is set on a." in protect
    assert "FLEETTREE_ALLOW_DELETIONS=2" in too_many
    assert "allowEmpty" in empty


@pytest.mark.parametrize(("then", "now"), [(True, False), (False, True)])
def test_protect_on_either_side_refuses_any_deletion(base, tmp_path, then, now):
    base(cluster("a", ON, protect=then), CORE)
    write(tmp_path, cluster("a", protect=now), CORE)
    assert "up would be refused\n    ! protect is set on a." in output(tmp_path, "plan")


def test_a_selector_picks_a_cluster_by_the_labels_that_it_loses(base, tmp_path):
    base(cluster("a", ON | {"zone": "x"}), B, CORE)
    write(tmp_path, cluster("a"), cluster("b"), CORE)
    assert [each["cluster"] for each in data(tmp_path, "plan", "-l", "zone=x")["deletions"]] == ["a"]


@pytest.mark.parametrize(("then", "now"), [("helm", "flux"), ("flux", "helm")])
def test_a_change_of_installer_is_named_as_refused(base, tmp_path, then, now):
    def installed(via):
        remote = release(chart="oci://127.0.0.1:1/app", version="1.0.0", via=via)
        return provider("metal", releases=[remote])

    base(installed(then))
    write(tmp_path, installed(now))
    [refusal] = data(tmp_path, "plan")["refusals"]
    assert "would uninstall Release default/app" in refusal


def test_removing_a_paused_clusters_provider_is_named_as_refused(base, tmp_path):
    base(provider("aws", config("controller")), cluster("a", providers=["aws"]))
    write(tmp_path, cluster("a", paused=True))
    assert data(tmp_path, "plan")["refusals"] == ["Provider aws cannot be removed: a still uses it"]


def test_a_feature_that_the_stock_delivery_lacks_is_named_as_refused(base, tmp_path):
    base(A, CORE, delivery="pulumi-kubernetes")
    write(tmp_path, A, profile("core", config("settings"), adopt="keep"), delivery="pulumi-kubernetes")
    [refusal] = data(tmp_path, "plan")["refusals"]
    assert "adopt: keep does not work under delivery: pulumi-kubernetes" in refusal
