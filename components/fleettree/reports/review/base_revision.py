"""The plan that the files of an earlier Git revision give."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fleettree.documents.environment import Environment
from fleettree.errors import FleetError
from fleettree.loading.environments import load_environment
from fleettree.planning.plan import Plan
from fleettree.planning.planner import make_plan


@dataclass(frozen=True)
class Base:
    plan: Plan
    commit: str | None = None
    paused: frozenset[str] = frozenset()


@contextmanager
def base_revision(now: Environment, name: str, revision: str | None) -> Iterator[Base]:
    """Its files last as long as the block. With no `revision` it is HEAD, or empty where there is none."""
    commit, empty = _commit(now.root, revision), make_plan(Environment(root=now.root, fleet=now.fleet))
    if commit is None:
        yield Base(empty)
        return
    with tempfile.TemporaryDirectory(prefix="fleettree-base-") as scratch:
        root = _checked_out(now.root, commit, Path(scratch).resolve())
        directory = root / "stacks" / name
        try:
            base = _planned(load_environment(root, directory), now) if directory.is_dir() else Base(empty)
        except FleetError as error:
            raise FleetError(
                f"the base, {revision or 'HEAD'}, does not plan, so there is nothing to compare with. "
                f"Give --base a revision that does, such as the last one applied. At the base:\n{error}"
            ) from None
        yield replace(base, commit=commit)


def _planned(then: Environment, now: Environment) -> Base:
    """A cluster that was paused holds objects all the same, and they can go once it no longer is."""
    still = {name for name, each in now.clusters.items() if each.spec.paused}
    resumed = {name for name, each in then.clusters.items() if each.spec.paused} - still
    plan = make_plan(then.with_paused(resumed, False))
    return Base(replace(plan, environment=then), paused=frozenset(resumed))


def _commit(root: Path, revision: str | None) -> str | None:
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        if revision is not None:
            raise FleetError(f"--base needs a Git repository, and {root} is not in one")
        return None
    asked = "HEAD" if revision is None else revision
    found = _git(root, "rev-parse", "--revs-only", "--end-of-options", f"{asked}^{{commit}}")
    commit = found.removeprefix("--end-of-options").strip()
    if not commit.isalnum() and revision is not None:
        raise FleetError(f"{revision!r} is not a commit here. In a shallow clone, fetch it first")
    return commit or None


def _checked_out(root: Path, commit: str, scratch: Path) -> Path:
    """Through an index of its own: `git archive` would leave out whatever is marked export-ignore."""
    top, index = Path(_git(root, "rev-parse", "--show-toplevel")), str(scratch / "index")
    _git(top, "-c", "core.sparseCheckout=false", "read-tree", commit, GIT_INDEX_FILE=index)
    _git(top, "checkout-index", "--all", f"--prefix={scratch}/files/", GIT_INDEX_FILE=index)
    return scratch / "files" / _git(root, "rev-parse", "--show-prefix")


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    if (program := shutil.which("git")) is None:
        raise FleetError("git is needed to read the base revision, but it is not on PATH")
    done = subprocess.run(
        [program, *arguments], cwd=folder, env=os.environ | variables, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise FleetError(f"git cannot read the base revision: {done.stderr.strip()}")
    return done.stdout.removesuffix("\n")
