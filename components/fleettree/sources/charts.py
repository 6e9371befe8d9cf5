"""Brings a release's chart to this machine, with its dependencies, and renders it as text."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from fleettree.documents.lock import LOCK_FILE, Pin, is_remote, lock_key
from fleettree.errors import Refused, bad_input
from fleettree.formats.json_text import Json, to_json
from fleettree.sources.archives import new_folder
from fleettree.sources.chart_folders import chart_digest, chart_files, check_links, own_folder
from fleettree.sources.chart_repositories import cached, pull
from fleettree.sources.dependencies import missing_dependencies
from fleettree.sources.helm_program import run_helm
from fleettree.sources.resolving import Sources
from fleettree.sources.trees import Tree

# Without a cluster Helm assumes an old Kubernetes, which many charts refuse.
OFFLINE_KUBERNETES = "v1.34.0"


def locate(root: Path, release: Json) -> tuple[Path, str]:
    """The chart on this machine, and its digest. A pinned chart that is cached needs no network."""
    if is_remote(release):
        digest = pin_of(release).digest
        return cached(digest), digest
    folder, digest = own_folder(root, release), release["pin"]["digest"]
    if "dependencies" not in release:
        return folder, digest
    dependencies = [locate(folder, _reached_like(release, each)) for each in release["dependencies"]]
    digests = to_json([digest, *(each for _, each in dependencies)])
    whole = f"sha256:{hashlib.sha256(digests.encode()).hexdigest()}"
    copy = cached(whole).with_suffix("")
    if not copy.is_dir():
        _assemble(folder, digest, [each for each, _ in dependencies], copy)
    return copy, whole


def pin_of(release: Json) -> Pin:
    """Fetches a remote chart unless it is pinned and cached."""
    if "pin" not in release:
        return pull(release)
    pinned = Pin(**release["pin"])
    if cached(pinned.digest).exists():
        return pinned
    pin = pull(release | {"version": pinned.version})
    if pin.digest != pinned.digest:
        raise Refused(
            f"{release['chart']} {pin.version} is no longer the chart that {LOCK_FILE} pins "
            f"({pin.digest}, not {pinned.digest}). If it was republished on purpose, run: "
            "fleettree lock --update"
        )
    return pinned


def remote_charts(release: Json) -> Iterator[Json]:
    """The release's own chart if that is remote, or else its remote dependencies."""
    if is_remote(release):
        yield release
    for each in release.get("dependencies", ()):
        yield from remote_charts(_reached_like(release, each))


def _reached_like(release: Json, dependency: Json) -> Json:
    """A login is not passed on, since the chart, not the document, says where a dependency is."""
    return dependency | {"plainHttp": True} if release.get("plainHttp") else dependency


def _assemble(chart: Path, digest: str, dependencies: list[Path], destination: Path) -> None:
    """Does what `helm dependency build` would, but in the cache, so the project's files stay as they are."""
    with new_folder(destination) as copy:
        for file in chart_files(chart):
            (copy / file.relative_to(chart)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy / file.relative_to(chart))
        if chart_digest(copy) != digest:
            raise Refused(f"{chart} has changed since it was planned. Run the command again")
        (copy / "charts").mkdir(exist_ok=True)
        for each in dependencies:
            if each.is_dir():
                run_helm(["package", f"--destination={copy / 'charts'}", "--", str(each)])
            else:
                shutil.copyfile(each, copy / "charts" / each.name)


def chart_in(sources: Sources, tree: Tree, release: Json) -> Path:
    """Finds a chart that planning itself needs, by a release's `chart`, `repository` and `version`."""
    if is_remote(release):
        release = sources.with_pin(release)
    else:
        folder = tree.path(release["chart"])
        if not (folder.is_file() or (folder / "Chart.yaml").is_file()):
            raise bad_input(f"there is no chart at {tree.shown(folder)}")
        check_links(tree, folder)
        missing = missing_dependencies(sources, tree, folder)
        release = (
            release
            | {"pin": {"digest": chart_digest(folder)}}
            | ({"dependencies": missing} if missing else {})
        )
    for each in remote_charts(release):
        sources.pins.used.charts[lock_key(each)] = pin_of(each)
    return locate(tree.folder, release)[0]


def template(chart: Path, name: str, namespace: str, values: Json, flags: Sequence[str] = ()) -> str:
    """Runs `helm template`. A --kube-version among the flags wins."""
    own = [f"--namespace={namespace}", f"--kube-version={OFFLINE_KUBERNETES}", "--values=-"]
    return run_helm(["template", *own, *flags, "--", name, str(chart.absolute())], stdin=to_json(values))
