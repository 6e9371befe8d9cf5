"""Reads where a helmfile's release has its chart: in a repository, in Git or in a folder."""

import re
from urllib.parse import parse_qs

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field
from fleettree.importers.helmfile.files import Helmfile
from fleettree.importers.releases import chart_at

Repositories = dict[str, Field]  # by name

# go-getter's form for a chart, and the helm-git plugin's for a repository.
_IN_GIT = re.compile(r"git(?:::|\+)(?P<url>\w+://[^/]*/[^?]*?)(?:@|//)(?P<path>[^?]*)\??(?P<query>.*)")


def chart_of(helmfile: Helmfile, given: Field, repositories: Repositories) -> Json:
    given["chartPath"].data()  # `helmfile build` repeats the chart here
    chart = given["chart"].text(given["directory"].text("") or None)
    version = given["version"].text("")
    plain_http = any([given["plainHttp"].flag(), given.document["helmDefaults"]["plainHttp"].flag()])
    prefix, _, name = chart.partition("/")
    if prefix in repositories:
        return {"plainHttp": plain_http} | _in_repository(repositories[prefix], name, version)
    if chart.startswith(("oci://", "http://", "https://")):
        return {"chart": chart, "version": version or None, "plainHttp": plain_http}
    if "://" in chart or "::" in chart:
        return _in_git(given["chart"], chart, "")
    return {"chart": _folder(helmfile, given["chart"], chart)}


def _in_repository(repository: Field, name: str, version: str) -> Json:
    repository.refusals("certFile keyFile caFile skipTLSVerify managed", "Log in with Helm, and take it out")
    repository.refusals("verify keyring registryConfig", "Take it out")
    url = repository["url"].text()
    if url.startswith("git+"):
        return _in_git(repository["url"], url, name)
    if repository["oci"].flag():
        url = f"oci://{url.removeprefix('oci://')}"
    chart = chart_at(url, name, version)
    if repository["plainHttp"].flag():
        chart["plainHttp"] = True
    login = {key: repository[key].text("") for key in ("username", "password")}
    if any(each.startswith("ref+") for each in login.values()):
        raise repository.error("a ref+ login is not supported. Log in with Helm, and take it out")
    return chart | ({"credentials": login} if all(login.values()) else {})


def _in_git(at: Field, address: str, name: str) -> Json:
    found = _IN_GIT.fullmatch(address)
    if found is None:
        raise at.error("of such addresses, only git::URL@FOLDER?ref=REF is supported. Use `git` or `url`")
    ref = parse_qs(found["query"]).get("ref", ["HEAD"])[0]
    folder = f"{found['path'].strip('/')}/{name}".strip("/")
    return {"chart": folder or ".", "git": {"url": found["url"], "ref": ref}}


def _folder(helmfile: Helmfile, at: Field, chart: str) -> str:
    path = helmfile.path(at, chart)
    folder = helmfile.root / path
    if folder.is_dir() and not (folder / "Chart.yaml").exists():
        raise at.error(f"{path} is not a chart. Take this release out, and list the folder under `manifests`")
    if not folder.exists() and chart.count("/") == 1 and not chart.startswith((".", "/")):
        raise at.error(f"there is neither a folder {path} nor a repository named {chart.partition('/')[0]}")
    return path
