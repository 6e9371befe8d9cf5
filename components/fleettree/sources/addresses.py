"""Reads the ways in which a repository's address is written."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs

from fleettree.formats.paths import DOCUMENT_SUFFIXES

_SCHEME = r"[a-z][-+.a-z0-9]*://"
_SERVER = re.compile(
    rf"{_SCHEME}(?:[^/@]*@)?(?P<host>[^/]*?)(?::\d+)?(?=/|$)|(?:[^/@:]*@)?(?P<short>[^/:]+):", re.IGNORECASE
)
_BASE = re.compile(
    r"(?:git::)?(?P<server>file://|(?:https?|ssh)://[^/]+/|[a-z][-a-z0-9]*@[^/:]+[/:]|github\.com[/:])"
    r"(?P<path>[^?]*)\??(?P<query>.*)",
    re.IGNORECASE | re.DOTALL,
)
# Where the repository ends and the folder begins, in the order that kustomize looks.
_MARKED = (r"(.*?_git/[^/]+)/*(.*)", r"(.+?)//(.*)", r"(.*?\.git)(?:/|$)(.*)")


def repository_key(url: str) -> str:
    """Is equal for two spellings of a repository: with ssh or https, any case, and with or without .git."""
    found = _SERVER.match(url)
    plain = f"{found['host'] or found['short'] or ''}/{url[found.end() :].lstrip('/')}" if found else url
    return plain.lower().rstrip("/").removesuffix(".git")


@dataclass(frozen=True)
class RemoteBase:
    url: str
    ref: str
    path: str
    may_be_file: bool  # nothing in the address says that it is a repository


def is_download(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def remote_base(address: str) -> RemoteBase | None:
    """Splits an entry of a kustomization as kustomize does. None if it does not name a repository."""
    found = _BASE.fullmatch(address)
    if found is None:
        return None
    server, path, ref = _server(found["server"]), found["path"], _ref_in(found["query"])
    for pattern in _MARKED:
        if marked := re.fullmatch(pattern, path):
            return RemoteBase(server + marked[1], ref, marked[2].lstrip("/"), may_be_file=False)
    if server == "file://":
        return RemoteBase(server + path, ref, "", may_be_file=False)
    parts = path.split("/")
    if len(parts) < 2 or (is_download(address) and path.lower().endswith(DOCUMENT_SUFFIXES)):
        return None
    may_be_file = is_download(address) and ref == "HEAD"
    return RemoteBase(server + "/".join(parts[:2]), ref, "/".join(parts[2:]), may_be_file)


def _ref_in(query: str) -> str:
    parameters = parse_qs(query)
    refs = parameters.get("ref") or parameters.get("version")
    return refs[0] if refs else "HEAD"


def _server(written: str) -> str:
    if written.lower().startswith("github.com"):
        return "https://github.com/"
    return written if "://" in written else f"{written[:-1]}:"
