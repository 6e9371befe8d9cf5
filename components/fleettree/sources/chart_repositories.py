"""Pulls charts from repositories and registries into a cache that is keyed by digest."""

import base64
import re
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from fleettree import programs
from fleettree.documents.lock import Pin, lock_key
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import parse_values
from fleettree.sources.chart_folders import chart_digest, chart_metadata
from fleettree.sources.helm_program import HelmError, run_helm
from fleettree.sources.running import refuse_if_offline
from fleettree.sources.secret_files import secret_file

_DOCKER_HUB = ("docker.io", "registry-1.docker.io")
# Helm gives no other sign. Any other failure may be the network's, or a login's.
_NO_SUCH_CHART = re.compile(
    r'chart "[^"]*" .*not found in|could not locate a version matching'
    r"|unable to locate any tags|: not found$",
    re.IGNORECASE,
)

_pulling: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
_pulled: dict[str, Pin] = {}


class NoSuchChart(HelmError):
    """The repository or registry has answered, and lacks the chart or that version of it."""


def cached(digest: str) -> Path:
    return programs.cache_directory() / "charts" / f"{digest.rpartition(':')[2]}.tgz"


def pull(release: Json) -> Pin:
    key = lock_key(release)
    with _pulling[key]:
        if key not in _pulled:
            refuse_if_offline(key)
            cached("").parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cached("").parent) as scratch:
                archive = _download(release, Path(scratch))
                pin = Pin(version=str(chart_metadata(archive).get("version")), digest=chart_digest(archive))
                archive.replace(cached(pin.digest))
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
    if release.get("plainHttp"):
        flags.append("--plain-http")
    with _login_variables(chart, repository, login, scratch) as variables:
        if repository:
            alias = "private" if login else _known_repositories().get(repository.rstrip("/"))
            if alias:
                run_helm(["repo", "update", "--", alias], variables=variables)
                chart = f"{alias}/{chart}"
            else:
                flags.append(f"--repo={repository}")
        _pull([*flags, "--", chart], variables)
    return next(scratch.glob("*.tgz"))


@contextmanager
def _login_variables(
    chart: str, repository: str, login: Json | None, scratch: Path
) -> Iterator[dict[str, str]]:
    """Helm's environment for a login, which it reads from a file that lasts as long as the block."""
    if not login:
        yield {}
    elif chart.startswith("oci://"):
        with secret_file(to_json(registry_logins(urlsplit(chart).netloc, login))) as config:
            yield {"HELM_REGISTRY_CONFIG": config}
    else:
        repositories = {"repositories": [{"name": "private", "url": repository} | login]}
        with secret_file(to_json(repositories)) as config:
            yield {"HELM_REPOSITORY_CONFIG": config, "HELM_REPOSITORY_CACHE": str(scratch)}


def _pull(arguments: list[str], variables: dict[str, str]) -> None:
    try:
        run_helm(["pull", *arguments], variables=variables)
    except HelmError as error:
        if _NO_SUCH_CHART.search(str(error)):
            raise NoSuchChart(str(error)) from None
        raise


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
