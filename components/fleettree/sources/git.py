"""Fetches one commit of a Git repository into the cache."""

import re
import shutil
import tempfile
from pathlib import Path

from fleettree import programs
from fleettree.documents.lock import LOCK_FILE, git_key
from fleettree.documents.remotes import without_password
from fleettree.errors import FleetError
from fleettree.sources.archives import unpack
from fleettree.sources.running import ProgramFailed, output_of, refuse_if_offline

_COMMIT = re.compile(r"[0-9a-f]{40}")
_SECONDS = 600
# Inside a Git hook these name the user's own repository.
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_SETTINGS = {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "GIT_TERMINAL_PROMPT": "0"}
# The files are the commit's own bytes, whatever .gitattributes and the user's settings ask for.
_ATTRIBUTES = "* -export-ignore -export-subst -text -eol -filter -ident -working-tree-encoding\n"


def is_commit(ref: str) -> bool:
    return _COMMIT.fullmatch(ref) is not None


def folder_of(commit: str) -> Path:
    return programs.cache_directory() / "git" / commit


def fetch(url: str, ref: str, pinned: str | None = None) -> str:
    """Returns the commit, whose files are then in the cache. The URL and ref must have been checked."""
    wanted = pinned or ref
    if is_commit(wanted) and folder_of(wanted).is_dir():
        return wanted
    name = git_key(url, ref)
    refuse_if_offline(name)
    with tempfile.TemporaryDirectory(prefix="fleettree-git-") as scratch:
        clone = _Clone(Path(scratch))
        try:
            commit = clone.fetch(url, wanted)
        except ProgramFailed as error:
            reason = str(error).replace(url, without_password(url))
            raise FleetError(
                f"{name} cannot be fetched: {reason} "
                "To use a folder instead, name it in the Fleet's `sources`"
            ) from None
        if pinned and commit != pinned:
            raise FleetError(
                f"{name} no longer has the commit {pinned} that {LOCK_FILE} pins. "
                "If its history was rewritten on purpose, run: fleettree lock --update"
            )
        if commit is None:
            raise FleetError(f"{without_password(url)} has no branch, tag or commit {ref}")
        if not folder_of(commit).is_dir():
            unpack(clone.archive(commit), folder_of(commit), name)
    return commit


class _Clone:
    def __init__(self, folder: Path) -> None:
        program = shutil.which("git")
        if program is None:
            raise FleetError("git is needed to fetch a repository, but it is not on PATH")
        self._program, self._folder = program, folder
        self._run("init", "--bare", "--template=")
        (folder / "info").mkdir()
        (folder / "info/attributes").write_text(_ATTRIBUTES)

    def fetch(self, url: str, ref: str) -> str | None:
        """Not every server gives out a single commit, and none finds one by a short name."""
        try:
            self._run("fetch", "--quiet", "--no-tags", "--depth=1", "--", url, ref)
            return self._commit("FETCH_HEAD")
        except ProgramFailed:
            everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
            self._run("fetch", "--quiet", "--", url, *(["HEAD"] if ref == "HEAD" else everything))
            return self._commit("FETCH_HEAD" if ref == "HEAD" else ref)

    def archive(self, commit: str) -> Path:
        file = self._folder / "files.tar"
        self._run("archive", "--format=tar", f"--output={file}", commit)
        return file

    def _commit(self, ref: str) -> str | None:
        try:
            return self._run("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
        except ProgramFailed:
            return None

    def _run(self, *arguments: str) -> str:
        inherited = programs.child_environment()
        environment = {name: value for name, value in inherited.items() if name not in _OTHER_REPOSITORY}
        command = [f"--git-dir={self._folder}", "-c", "maintenance.auto=false", "-c", "gc.auto=0", *arguments]
        return output_of(
            self._program, command, environment=environment | _SETTINGS, seconds=_SECONDS
        ).decode()
