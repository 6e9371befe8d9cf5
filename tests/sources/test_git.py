import shutil

import pytest
from planning.fleets import chart, cluster, profile, write
from reports.commands import data
from sources.entries import lock, note, objects, refused, refused_release, release_body, release_texts, texts

from fleettree.documents.lock import read_lock
from fleettree.errors import FleetError
from fleettree.sources.addresses import repository_key
from support.repositories import Link


@pytest.mark.parametrize("ref", ["HEAD", "main", "refs/heads/main", "v2", "{commit}", "{commit:.8}"])
def test_a_ref_gives_its_own_files(root, repository, ref):
    repository.commit({"app/a.yaml": note("a", "old")})
    commit = repository.commit({"app/a.yaml": note("a", "new"), "other.yaml": note("other")})
    repository.git("tag", "--annotate", "--message=two", "v2")
    assert texts(root, {"git": repository.at(ref.format(commit=commit)), "path": "app"}) == {"a": "new"}


def test_a_server_of_plain_files_gives_an_older_commit(root, repository, web):
    commit = repository.commit({"a.yaml": note("a", "old")})
    repository.commit({"a.yaml": note("a", "new")})
    assert texts(root, {"git": {"url": repository.serve(web), "ref": commit}}) == {"a": "old"}


def test_a_pin_holds_until_update(root, repository):
    entry = {"git": repository.at(), "path": "a.yaml"}
    repository.commit({"a.yaml": note("a", "old")})
    write(root, cluster("a"), profile("p", manifests=[entry]))
    lock(root)
    newer = repository.commit({"a.yaml": note("a", "new")})
    shutil.rmtree(root.parent / "cache")
    assert [each["change"] for each in lock(root)] == ["unchanged"]
    assert texts(root, entry) == {"a": "old"}
    assert lock(root, "--update") == [{"git": f"{repository.url} main", "change": "updated", "commit": newer}]
    assert texts(root, entry) == {"a": "new"}


def test_a_locked_fleet_plans_without_the_repository(root, repository):
    repository.commit({"a.yaml": note("a")})
    write(root, cluster("a"), profile("p", manifests=[{"git": repository.at()}]))
    assert "is not pinned" in data(root, "plan")["notes"][0]
    lock(root)
    shutil.rmtree(repository.folder)
    assert data(root, "plan")["notes"] == []


def test_a_pinned_commit_that_is_gone_is_not_replaced_by_the_branch(root, repository):
    repository.commit({"a.yaml": note("a")})
    write(root, cluster("a"), profile("p", manifests=[{"git": repository.at()}]))
    lock(root)
    shutil.rmtree(root.parent / "cache")
    shutil.rmtree(repository.folder / ".git")
    repository.git("init", "--initial-branch=main")
    repository.commit({"a.yaml": note("a", "rewritten")})
    assert "no longer has the commit" in refused(root, {"git": repository.at()})


def test_a_failed_fetch_is_an_error_even_where_nothing_is_allowed(root, tmp_path):
    message = refused(root, {"git": {"url": (tmp_path / "absent").as_uri()}, "allowEmpty": True})
    assert message.startswith("stacks/dev/fleet.yaml:")
    assert "cannot be fetched" in message


def test_offline_nothing_is_fetched(root, repository, web, monkeypatch):
    repository.commit({"a.yaml": note("a")})
    monkeypatch.setenv("FLEETTREE_OFFLINE", "1")
    assert "FLEETTREE_OFFLINE" in refused(root, {"git": {"url": repository.serve(web)}})
    assert "FLEETTREE_OFFLINE" in refused(root, {"url": web.serve("a.yaml", note("a"))})
    assert web.requests == []


def test_update_with_a_name_renews_only_that_pin(root, repository, web):
    repository.commit({"a.yaml": note("a")})
    entries = [{"git": repository.at()}, {"url": web.serve("b.yaml", note("b"))}]
    write(root, cluster("a"), profile("p", manifests=entries))
    lock(root)
    repository.commit({"a.yaml": note("a", "new")})
    web.serve("b.yaml", note("b", "new"))
    assert [each["change"] for each in lock(root, "--update", "upstream")] == ["updated", "unchanged"]
    before = read_lock(root)
    with pytest.raises(FleetError, match=r"called upsteam\. There are: b\.yaml, upstream"):
        lock(root, "--update", "upsteam")
    assert read_lock(root) == before


def test_attributes_change_no_file(root, repository):
    attributes = "a.yaml export-ignore\nb.yaml export-subst\n"
    repository.commit({".gitattributes": attributes, "a.yaml": note("a"), "b.yaml": note("b", "$Format:%H$")})
    assert texts(root, {"git": repository.at()}) == {"a": "x", "b": "$Format:%H$"}


@pytest.mark.parametrize(
    "git",
    [
        {"url": "ext::touch made"},
        {"url": "fd::0"},
        {"url": "--upload-pack=touch made"},
        {"url": "ssh://-oProxyCommand=true/repo"},
        {"url": "git@-oProxyCommand=true:repo"},
        {"url": "helper://127.0.0.1/repo"},
        {"url": "file:///absent", "ref": "--upload-pack=true"},
        {"url": "file:///absent", "ref": "+main:refs/heads/x"},
        {"url": "file:///absent", "ref": "main~1"},
    ],
)
def test_an_address_that_git_would_obey_is_refused_as_the_file_is_read(root, git):
    assert " is not " in refused(root, {"git": git})


def test_a_password_in_a_url_is_refused_and_not_repeated(root):
    message = refused(root, {"git": {"url": "https://me:hunter2@127.0.0.1/repo"}})
    assert "cannot hold a password" in message
    assert "hunter2" not in message


@pytest.mark.parametrize("path", ["..", "../*", "{outside}", "link.yaml", "linked"])
def test_nothing_outside_the_repository_is_read(root, repository, tmp_path, path):
    outside = tmp_path / "outside.yaml"
    outside.write_text(note("outside"))
    repository.commit({"link.yaml": Link(str(outside)), "linked/a.yaml": Link("../link.yaml")})
    assert "leads out of" in refused(root, {"git": repository.at(), "path": path.format(outside=outside)})


def test_a_link_inside_the_repository_is_followed(root, repository):
    repository.commit({"real/a.yaml": note("a"), "app": Link("real"), "stray": Link("/absent")})
    assert list(objects(root, {"git": repository.at(), "path": "app"})) == ["a"]


def test_an_error_names_the_repository_the_file_and_the_line(root, repository):
    repository.commit({"app/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: 5}\n"})
    assert refused(root, {"git": repository.at(), "path": "app"}).startswith(
        f"{repository.url}#main/app/a.yaml:3"
    )


def test_sources_gives_a_folder_for_every_spelling_and_one_for_a_ref(root, monkeypatch):
    monkeypatch.setenv("FLEETTREE_OFFLINE", "1")
    options = {
        "files": {"any/app/a.yaml": note("a", "any"), "one/app/a.yaml": note("a", "one")},
        "sources": {"git@git.example:Org/Repo.git": "any", "https://git.example/org/repo#v1": "one"},
    }
    url = "https://git.example/org/repo/"
    assert texts(root, {"git": {"url": url, "ref": "main"}, "path": "app"}, **options) == {"a": "any"}
    assert texts(root, {"git": {"url": url, "ref": "v1"}, "path": "app"}, **options) == {"a": "one"}
    assert lock(root) == []


def test_different_repositories_have_different_keys():
    urls = ["https://a.example/x/y", "https://b.example/x/y", "https://a.example/x/z", "file:///x/y"]
    assert len(set(map(repository_key, urls))) == len(urls)


def test_a_chart_and_its_values_come_from_git(root, repository):
    repository.commit(chart(note("a", "{{ .Values.text }}")) | {"values/prod.yaml": "text: from Git"})
    values = [{"git": repository.at(), "path": "values/prod.yaml"}]
    assert release_texts(root, {"git": repository.at(), "chart": "chart", "valuesFiles": values}) == {
        "a": "from Git"
    }


def test_a_chart_that_sources_maps_is_a_local_chart(root):
    options = {"files": {f"copy/{name}": text for name, text in chart(note("a")).items()}}
    mapped = {"git": {"url": "file:///absent"}, "chart": "chart"}
    body = release_body(root, mapped, sources={"file:///absent": "copy"}, **options)
    assert body == release_body(root, {"chart": "copy/chart"}, **options)


def test_a_chart_cannot_read_through_a_link_that_leaves_the_repository(root, repository, tmp_path):
    (tmp_path / "private").write_text("private")
    repository.commit(chart(note("a")) | {"chart/files/key": Link(str(tmp_path / "private"))})
    assert "leads out of" in refused_release(root, {"git": repository.at(), "chart": "chart"})
