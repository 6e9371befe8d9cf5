import json

import pytest
from markdown_it import MarkdownIt
from planning.fleets import chart, cluster, config, manifest, profile, release, write
from reports.commands import commit, data, git, invoke, output

from fleettree.errors import FleetError

A = cluster("a")


def fields(plan):
    return {
        field["path"]: (field.get("before"), field.get("after"))
        for change in plan["changes"]
        for field in change["fields"]
    }


def test_one_line_on_500_clusters_is_a_short_comment(base, tmp_path):
    clusters = [cluster(f"edge-{number}") for number in range(500)]
    base(*clusters, profile("core", config("{{ cluster.name }}-x", url="v1/{{ cluster.name }}"), config("y")))
    write(
        tmp_path,
        *clusters,
        profile("core", config("{{ cluster.name }}-x", url="v2/{{ cluster.name }}"), config("y")),
    )
    comment = output(tmp_path, "plan", "--format", "markdown")
    assert len(comment.splitlines()) < 60
    assert "Profile core, on 500 clusters" in comment
    assert '+     data.url: "v2/<cluster>"' in comment


def test_changes_that_differ_are_not_folded(base, tmp_path):
    sized = profile("core", config("x", size="{{ vars.size }}"))
    base(*(cluster(name, vars={"size": "s"}) for name in "abc"), sized)
    write(tmp_path, *(cluster(name, vars={"size": size}) for name, size in ("am", "bm", "cl")), sized)
    changes = data(tmp_path, "plan")["changes"]
    assert [(each["clusters"], each["fields"][0]["after"]) for each in changes] == [
        (["a", "b"], "m"),
        (["c"], "l"),
    ]


def test_list_items_are_paired_by_name_and_true_is_not_one(base, tmp_path):
    def widget(*items, flag):
        return profile("core", manifest("Widget", "w", "example.com/v1", spec={"items": items, "flag": flag}))

    base(A, widget({"name": "x", "v": 1}, flag=1))
    write(tmp_path, A, widget({"name": "new"}, {"name": "x", "v": 2}, flag=True))
    assert fields(data(tmp_path, "plan")) == {
        "spec.items[name=x].v": (1, 2),
        "spec.items[name=new]": (None, {"name": "new"}),
        "spec.flag": (1, True),
    }


def test_a_long_text_shows_only_the_lines_that_change(base, tmp_path):
    text = "".join(f"line {number}\n" for number in range(100))
    base(A, profile("core", config("x", file=text)))
    write(tmp_path, A, profile("core", config("x", file=text.replace("line 50", "edited"))))
    shown = output(tmp_path, "plan")
    assert "-       line 50\n    +       edited" in shown
    assert "line 20" not in shown


def test_a_release_shows_its_objects_changes_without_random_fields(base, tmp_path):
    files = chart(config("x", size="{{ .Values.size }}", token="{{ randAlphaNum 20 }}"))
    base(A, profile("core", releases=[release(values={"size": "s"})]), files=files)
    write(tmp_path, A, profile("core", releases=[release(values={"size": "m"})]))
    assert fields(data(tmp_path, "plan")) == {"values.size": ("s", "m"), "data.size": ("s", "m")}


@pytest.mark.parametrize("format", ["text", "json", "markdown"])
def test_a_changed_secret_shows_as_changed_and_no_more(base, tmp_path, format):
    def fleet(password):
        hidden = release(valuesTexts=[{"content": f"password: {password}", "secret": True}])
        return A, profile("core", manifest("Secret", "s", stringData={"key": password}), releases=[hidden])

    base(*fleet("hunter2"), files=chart(config("x", leak="{{ .Values.password }}")))
    write(tmp_path, *fleet("hunter3"))
    shown = output(tmp_path, "plan", "--format", format)
    assert "hunter" not in shown
    assert all(path in shown for path in ("stringData.key", "values.password", "data.leak"))
    assert "hunter" not in output(tmp_path, "render", "--expand-charts", "--format", format)


def test_settings_that_touch_no_object_are_changes(base, tmp_path):
    base(A, profile("core", config("x")))
    assert invoke(tmp_path, "plan", "--exit-code").exit_code == 0
    write(tmp_path, cluster("a", connection={"context": "b"}), profile("core", config("x"), adopt="own"))
    assert invoke(tmp_path, "plan", "--exit-code").exit_code == 3
    assert fields(data(tmp_path, "plan")) == {"connection.context": ("a", "b"), "adopt": ("never", "own")}


def test_users_text_stays_inside_code_blocks_and_sends_no_escapes(base, tmp_path):
    text = "```\n````\n</details><img src=x> @team\n\x1b[2J\r\u202e[red]x"
    base(A)
    write(tmp_path, A, profile("``` <b>core", config("x", v="1")))
    commit(tmp_path)
    write(tmp_path, A, profile("``` <b>core", config("x", v=text)))
    comment, shown = output(tmp_path, "plan", "--format", "markdown"), output(tmp_path, "plan")
    tokens = MarkdownIt().parse(comment)
    assert [token.type for token in tokens if "@team" in token.content or "<b>" in token.content] == ["fence"]
    assert not {"\x1b", "\r", "\u202e"} & set(comment + shown)
    assert "[red]x" in shown


@pytest.mark.parametrize(("deleted", "all_fit"), [(100, True), (3000, False)])
def test_a_comment_fits_its_limit_by_cutting_deletions_last(base, tmp_path, deleted, all_fit):
    gone = [config(f"gone-{number}") for number in range(deleted)]
    base(A, profile("core", *gone, *(config(f"x-{number}", v="1") for number in range(300))))
    write(tmp_path, A, profile("core", *(config(f"x-{number}", v="é`" * 500) for number in range(300))))
    comment = output(tmp_path, "plan", "--format", "markdown")
    assert 50_000 < len(comment.encode()) < 65_536
    assert f"{deleted:,} to delete" in comment
    assert "cut to fit a comment" in comment
    assert (comment.count("- ConfigMap default/gone-") == deleted) == all_fit
    assert ("~ ConfigMap" in comment) == all_fit


def test_out_writes_the_json_plan(base, tmp_path):
    base(A, profile("core", config("x")))
    write(tmp_path, A)
    output(tmp_path, "plan", "--out", "plan.json")
    saved = json.loads((tmp_path / "plan.json").read_text())
    assert saved == data(tmp_path, "plan")
    assert (saved["environment"], len(saved["deletions"]), saved["digest"][:7]) == ("dev", 1, "sha256:")


def test_the_base_can_be_in_a_subfolder_that_archives_leave_out(tmp_path):
    root = tmp_path / "infra/my fleet"
    write(root, A, profile("core", config("x")), files={".gitattributes": "stacks export-ignore"})
    commit(tmp_path)
    write(root, A)
    commit(tmp_path)
    assert len(data(root, "plan", "--base", "HEAD~1")["deletions"]) == 1
    assert data(root, "plan")["deletions"] == []


def test_the_base_is_empty_outside_git_before_a_commit_and_for_a_new_environment(tmp_path):
    write(tmp_path, A, profile("core", config("x")))
    assert len(data(tmp_path, "plan")["creations"]) == 1
    git(tmp_path, "init")
    assert len(data(tmp_path, "plan")["creations"]) == 1
    commit(tmp_path)
    write(tmp_path, A, profile("core", config("x")), environment="prod")
    assert len(data(tmp_path, "plan", "--stack", "prod")["creations"]) == 1


@pytest.mark.parametrize("revision", ["nowhere", "--all", "^HEAD", "HEAD..HEAD", ""])
def test_a_base_that_is_no_commit_is_refused(base, tmp_path, revision):
    base(A)
    with pytest.raises(FleetError, match="not a commit"):
        invoke(tmp_path, "plan", f"--base={revision}")


def test_a_base_that_does_not_plan_is_named_as_the_cause(base, tmp_path):
    base(A, profile("core", config("x", v="{{ vars.missing }}")))
    write(tmp_path, A)
    with pytest.raises(FleetError, match=r"(?s)the base, HEAD, does not plan.*stacks/dev/fleet.yaml:\d+"):
        invoke(tmp_path, "plan")
