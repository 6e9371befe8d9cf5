"""The demo's temporary project and sandbox, and the real commands that it runs there."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fleettree.demo.moments import Moment, Observer
from fleettree.errors import FleetError
from fleettree.runner.project import Project
from fleettree.runner.shell import SANDBOX_DIRECTORY
from fleettree.runner.stacks import select_stack
from fleettree.sandbox import Sandbox
from fleettree.sandbox.authority import LOOPBACK
from fleettree.sandbox.stand_ins import ClusterApiStandIn, FluxStandIn
from fleettree.starter import write_project

MANAGEMENT = "management"
_CLUSTERS = (MANAGEMENT, "edge-1", "edge-2", "edge-3")
_HERE = Path(__file__).parent
_UNASKED = ("--yes", "--skip-preview", "--non-interactive", "--color=never")


class Stage:
    def __init__(self, root: Path, sandbox: Sandbox) -> None:
        self.root, self.sandbox, self.observer = root, sandbox, Observer(sandbox)

    def add(self, *names: str) -> None:
        for name in names:
            shutil.copyfile(_HERE / "documents" / f"{name}.yaml", self._file(name))

    def remove(self, *names: str) -> None:
        for name in names:
            self._file(name).unlink()

    def edit(self, name: str, old: str, new: str) -> None:
        self._file(name).write_text(self._file(name).read_text().replace(old, new))

    @contextmanager
    def restoring(self, *names: str) -> Iterator[None]:
        """What the block does to these files is undone at its end."""
        texts = {file: file.read_text() for file in map(self._file, names)}
        yield
        for file, text in texts.items():
            file.write_text(text)

    def up(self, *, fails: bool = False) -> Moment:
        return self._pulumi("up", fails=fails)

    def retire(self, cluster: str, *, fails: bool = False) -> Moment:
        urn = self.fleettree("urn", cluster).strip()
        return self._pulumi("destroy", "--target", urn, "--target-dependents", fails=fails)

    def fleettree(self, *arguments: str) -> str:
        return self._run(sys.executable, "-m", "fleettree.cli", *arguments)

    def _pulumi(self, *arguments: str, fails: bool) -> Moment:
        print(f"  $ pulumi {shlex.join(arguments)}", end="", flush=True)
        start = time.monotonic()
        output = self._run("pulumi", *arguments, *_UNASKED, fails=fails)
        print(f"  ({'failed, as it should, ' * fails}{time.monotonic() - start:.0f} s)", flush=True)
        return self.observer.look(output)

    def _run(self, *command: str, fails: bool = False) -> str:
        done = subprocess.run(command, cwd=self.root, input="", capture_output=True, encoding="utf-8")
        if bool(done.returncode) != fails:
            raise FleetError(
                f"not as promised: {shlex.join(command)} exited with {done.returncode}:\n"
                f"{done.stdout}{done.stderr}"
            )
        return done.stdout + done.stderr * fails

    def _file(self, name: str) -> Path:
        return self.root / "stacks" / "dev" / f"{name}.yaml"


@contextmanager
def temporary_stage() -> Iterator[Stage]:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="fleettree-"))).resolve()
        root = folder / "demo"
        _shut_out_the_users_settings(folder)
        write_project(root)
        shutil.copytree(_HERE / "templates", root / "templates", dirs_exist_ok=True)
        sandbox = Sandbox(root / SANDBOX_DIRECTORY)
        cleanup.callback(sandbox.down)
        print(f"\nStarting control planes on {LOOPBACK}: {', '.join(_CLUSTERS)}", flush=True)
        sandbox.up(_CLUSTERS)
        select_stack(Project(root, "dev"))
        cleanup.enter_context(ClusterApiStandIn(sandbox, MANAGEMENT, {}))
        charts = {"placeholder": root / "templates" / "placeholder"}
        cleanup.enter_context(FluxStandIn(sandbox, MANAGEMENT, charts))
        yield Stage(root, sandbox)


def _shut_out_the_users_settings(folder: Path) -> None:
    """With no login in sight, the project gets a backend and a passphrase of its own."""
    for name in list(os.environ):
        if name.startswith(("PULUMI_", "FLEETTREE_", "HELM_", "KUBECONFIG")) and name != "FLEETTREE_CACHE":
            del os.environ[name]
    os.environ.update(PULUMI_HOME=str(folder / "pulumi"), NO_PROXY=LOOPBACK, no_proxy=LOOPBACK)
