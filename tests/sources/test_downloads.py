import io
import shutil
import zipfile

import pytest
from planning.fleets import chart, cluster, profile, write
from sources.entries import lock, note, refused, release_texts, texts

from fleettree.sources import archives
from support.chart_servers import digest_of
from support.repositories import Link, tar_of


def zip_of(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


@pytest.mark.parametrize("name", ["install.yaml", "install", "v1/"])
def test_a_url_is_one_file_whatever_its_name(root, web, name):
    assert texts(root, {"url": web.serve(name, note("a"))}) == {"a": "x"}


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_a_path_is_inside_an_archive(root, web, pack):
    url = web.serve("release", pack({"top/app/a.yaml": note("a"), "top/b.yaml": note("b")}))
    assert texts(root, {"url": url, "path": "top/app"}) == {"a": "x"}


def test_a_chart_can_be_inside_an_archive(root, web):
    url = web.serve("source.tar.gz", tar_of(chart(note("a"))))
    assert release_texts(root, {"url": url, "chart": "chart"}) == {"a": "x"}


def test_a_path_needs_an_archive(root, web):
    assert "not a tar or zip archive" in refused(root, {"url": web.serve("a.yaml", note("a")), "path": "x"})


def test_a_pinned_download_is_not_asked_for_again(root, web):
    entry = {"url": web.serve("a.yaml", note("a"))}
    write(root, cluster("a"), profile("p", manifests=[entry]))
    assert lock(root) == [entry | {"change": "pinned", "digest": digest_of(note("a").encode())}]
    web.requests.clear()
    assert texts(root, entry) == {"a": "x"}
    assert web.requests == []


def test_a_pinned_download_that_changed_is_refused(root, web):
    entry = {"url": web.serve("a.yaml", note("a"))}
    write(root, cluster("a"), profile("p", manifests=[entry]))
    lock(root)
    shutil.rmtree(root.parent / "cache")
    web.serve("a.yaml", note("a", "altered"))
    assert "no longer the file that fleettree.lock pins" in refused(root, entry)


def test_a_download_that_is_cut_short_is_refused(root, web, monkeypatch):
    url = web.serve("a.yaml", f"{note('a')}---\n{note('b')}")
    handler = web.RequestHandlerClass
    monkeypatch.setattr(handler, "do_GET", lambda self: self.wfile.write(self.do_HEAD()[: len(note("a"))]))
    assert "ended before the whole file" in refused(root, {"url": url})


def test_a_missing_file_names_its_status(root, web):
    assert "404" in refused(root, {"url": f"http://{web.address}/absent.yaml"})


def test_only_http_is_downloaded(root):
    assert "is not an http:// or https:// URL" in refused(root, {"url": "file:///absent"})


@pytest.mark.parametrize("pack", [tar_of, zip_of])
@pytest.mark.parametrize("name", ["../../../../escaped.yaml", "{outside}/escaped.yaml"])
def test_an_entry_cannot_leave_its_archive(root, web, tmp_path, pack, name):
    url = web.serve("a", pack({name.format(outside=tmp_path): note("a")}))
    assert "leads out of it" in refused(root, {"url": url})
    assert list(tmp_path.rglob("escaped.yaml")) == []


@pytest.mark.parametrize("entry", [note("a"), Link("elsewhere")], ids=["file", "link"])
def test_nothing_is_written_through_a_link(root, web, tmp_path, entry):
    (tmp_path / "outside").mkdir()
    url = web.serve("a.tgz", tar_of({"door": Link(str(tmp_path / "outside")), "door/a.yaml": entry}))
    assert "cannot be unpacked" in refused(root, {"url": url})
    assert list((tmp_path / "outside").iterdir()) == []


def test_a_link_that_leads_out_reaches_nothing_in_the_cache(tmp_path):
    (tmp_path / "private").write_text("private")
    (tmp_path / "a.tgz").write_bytes(tar_of({"link": Link(str(tmp_path / "private"))}))
    archives.unpack(tmp_path / "a.tgz", tmp_path / "unpacked", "a.tgz")
    assert not (tmp_path / "unpacked/link").exists()


def test_an_archive_past_the_limit_is_refused(root, web, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 100)
    assert "holds more than" in refused(root, {"url": web.serve("a.tgz", tar_of({"a.yaml": " " * 101}))})


def test_a_damaged_archive_is_refused(root, web):
    whole = tar_of({f"{n}.yaml": note(f"a{n}", str(7**n)) for n in range(200)})
    assert "cannot be unpacked" in refused(root, {"url": web.serve("a.tgz", whole[: len(whole) // 2])})
