"""Fetches remote charts into a cache keyed by digest, and renders charts."""

import base64
import re
import tarfile
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

from fleettree import programs
from fleettree.documents.lock import LOCK_FILE, Pin, is_remote, lock_key
from fleettree.errors import FleetError, Refused
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import parse_values
from fleettree.helm.output import objects_in_chart_output
from fleettree.helm.program import run_helm
from fleettree.helm.secret_files import secret_file
from fleettree.objects.kinds import annotations_of
from fleettree.sources.chart_folders import chart_digest, chart_files, own_folder

HOOK = "helm.sh/hook"
_DOCKER_HUB = ("docker.io", "registry-1.docker.io")
# Without a cluster Helm assumes an old Kubernetes, which many charts refuse.
_OFFLINE_KUBERNETES = "v1.34.0"
_FIRST_TEMPLATE = re.compile(r"^# Source: [^/\n]+(/charts/[^/\n]+)*/templates/", re.MULTILINE)
# Helm's template functions that use chance, the clock or a map's order.
_CHANCE = re.compile(
    rb"\{\{[^}]*?(?<![.\w])"
    rb"(rand[A-Z]|gen[A-Z]|(uuidv4|now|ago|shuffle|htpasswd|bcrypt|encryptAES|keys|values)\b)"
)

_pulling: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
_pulled: dict[str, Pin] = {}


@dataclass(frozen=True)
class Rendered:
    crds: list[Json]  # of the crds/ folders, which Helm keeps out of its record
    objects: list[Json]
    hooks: list[Json]


def locate(root: Path, release: Json) -> tuple[Path, str]:
    """The chart on this machine, and its digest. A pinned chart that is cached needs no network."""
    if not is_remote(release):
        return own_folder(root, release), release["pin"]["digest"]
    pinned = release.get("pin")
    if pinned and _cached(pinned["digest"]).exists():
        return _cached(pinned["digest"]), pinned["digest"]
    pin = pull(release | {"version": pinned["version"]} if pinned else release)
    if pinned and pin.digest != pinned["digest"]:
        raise Refused(
            f"{release['chart']} {pin.version} is no longer the chart that {LOCK_FILE} pins "
            f"({pin.digest}, not {pinned['digest']}). If it was republished on purpose, run: "
            "fleettree lock --update"
        )
    return _cached(pin.digest), pin.digest


def _cached(digest: str) -> Path:
    return programs.cache_directory() / "charts" / f"{digest.rpartition(':')[2]}.tgz"


def pull(release: Json) -> Pin:
    key = lock_key(release)
    with _pulling[key]:
        if key not in _pulled:
            _cached("").parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=_cached("").parent) as scratch:
                archive = _download(release, Path(scratch))
                pin = Pin(version=_version(archive), digest=chart_digest(archive))
                archive.replace(_cached(pin.digest))
            _pulled[key] = pin
        return _pulled[key]


def _download(release: Json, scratch: Path) -> Path:
    chart, repository, login = release["chart"], release.get("repository", ""), release.get("credentials")
    if repository.startswith("oci://"):
        chart, repository = f"{repository.rstrip('/')}/{chart}", ""
    if login and not repository and not chart.startswith("oci://"):
        raise FleetError(
            f"credentials cannot go with the address {chart}. Give `repository` and the chart's name"
        )
    flags = [f"--destination={scratch}", f"--version={release.get('version', '')}"]
    flags += ["--plain-http"] if release.get("plainHttp") else []
    with ExitStack() as files:
        variables = {}
        if login and chart.startswith("oci://"):
            logins = registry_logins(urlsplit(chart).netloc, login)
            variables = {"HELM_REGISTRY_CONFIG": files.enter_context(secret_file(to_json(logins)))}
        elif login:
            logins = {"repositories": [{"name": "private", "url": repository} | login]}
            variables = {
                "HELM_REPOSITORY_CONFIG": files.enter_context(secret_file(to_json(logins))),
                "HELM_REPOSITORY_CACHE": str(scratch),
            }
        if repository:
            alias = "private" if login else _known_repositories().get(repository.rstrip("/"))
            if alias:
                run_helm(["repo", "update", "--", alias], variables=variables)
                chart = f"{alias}/{chart}"
            else:
                flags.append(f"--repo={repository}")
        run_helm(["pull", *flags, "--", chart], variables=variables)
    return next(scratch.glob("*.tgz"))


def registry_logins(host: str, login: Json) -> Json:
    """Builds a Docker config file, in which Docker Hub goes by the address of its first API."""
    key = "https://index.docker.io/v1/" if host in _DOCKER_HUB else host
    token = base64.b64encode(f"{login['username']}:{login['password']}".encode()).decode()
    return {"auths": {key: {"auth": token}}}


@cache
def _known_repositories() -> dict[str, str]:
    """Those of `helm repo add`, by URL: Helm uses their logins only when they are named."""
    listed = parse_values(f"repositories: {run_helm(['repo', 'list', '--output=json'])}", "helm repo list")
    return {each["url"].rstrip("/"): each["name"] for each in listed["repositories"] or ()}


def _version(archive: Path) -> str:
    text = next(
        data for name, data in _members(archive.read_bytes()) if re.fullmatch(r"[^/]+/Chart\.yaml", name)
    )
    return str(parse_values(text.decode("utf-8-sig"), "Chart.yaml")["version"])


def _members(archive: bytes) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=BytesIO(archive)) as tar:
        for member in tar:
            if file := tar.extractfile(member) if member.isfile() else None:
                yield member.name, file.read()


def _unpacked(files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    for name, data in files:
        yield from _unpacked(_members(data)) if name.endswith(".tgz") else [(name, data)]


def _sources(chart: Path) -> Iterator[tuple[str, bytes]]:
    """Every file of the chart and its subcharts."""
    return _unpacked((str(file), file.read_bytes()) for file in chart_files(chart))


@cache
def has_crds_or_hooks(chart: Path) -> bool:
    """Only such a chart has to be rendered before it is installed."""
    return any("/crds/" in name or HOOK.encode() in data for name, data in _sources(chart))


def may_vary(root: Path, release: Json) -> bool:
    """Whether two renderings can differ. Values count, since a chart can treat them as templates."""
    return _calls_chance(*locate(root, release)) or bool(_CHANCE.search(to_json(release["values"]).encode()))


@cache
def _calls_chance(chart: Path, _digest: str) -> bool:
    return any(_CHANCE.search(data) for _, data in _sources(chart))


def edits_for(release: Json, held: Json | None = None) -> Json | None:
    if not (release.get("patches") or held):
        return None
    return {"namespace": release["namespace"], "patches": release.get("patches", []), "held": held or {}}


@cache
def looks_up(chart: Path) -> bool:
    return any(b"lookup" in data for _, data in _sources(chart))


def render(
    root: Path,
    release: Json,
    kubernetes: str = _OFFLINE_KUBERNETES,
    api_versions: Sequence[str] = (),
    *,
    upgrade: bool = False,
    kubeconfig: Json | None = None,
) -> Rendered:
    """As `helm template` does. Without a kubeconfig, `lookup` finds nothing."""
    flags = [
        f"--namespace={release['namespace']}",
        f"--kube-version={kubernetes}",
        "--values=-",
        "--skip-tests",
    ]
    flags += [f"--api-versions={each}" for each in api_versions]
    flags += ["--is-upgrade"] if upgrade else []
    flags += [] if release.get("crds") == "Skip" else ["--include-crds"]
    flags += [] if release.get("hooks", True) else ["--no-hooks"]
    flags += ["--dry-run=server", "--take-ownership", "--disable-openapi-validation"] if kubeconfig else []
    arguments = ["template", *flags, "--", release["name"], str(locate(root, release)[0])]
    text = run_helm(
        arguments, kubeconfig=kubeconfig, stdin=to_json(release["values"]), edits=edits_for(release)
    )
    split = found.start() if (found := _FIRST_TEMPLATE.search(text)) else len(text)
    crds, rest = (
        objects_in_chart_output(part, release["namespace"]) for part in (text[:split], text[split:])
    )
    return Rendered(
        crds=crds,
        objects=[each for each in rest if HOOK not in annotations_of(each)],
        hooks=[each for each in rest if HOOK in annotations_of(each)],
    )
