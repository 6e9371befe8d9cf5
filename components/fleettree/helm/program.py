"""Runs the real `helm`. Values and credentials reach it through pipes and unlinked files, never arguments."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from fleettree import programs
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_json

POST_RENDERER = "fleettree-patches"
EDITS_VARIABLE = "FLEETTREE_EDITS_FILE"

# These would send Helm to another cluster, namespace or store than the one that was checked.
_OVERRIDING = ("HELM_KUBE", "HELM_NAMESPACE", "HELM_DRIVER", "HELM_DEBUG", "KUBECONFIG")
# More would only compete for the processors. A helm that waits for workloads takes no turn.
_busy = threading.Semaphore(2 * (os.cpu_count() or 1))
_waiting = threading.Semaphore(64)
_running: set[subprocess.Popen[str]] = set()


class HelmError(FleetError):
    pass


def run_helm(
    arguments: Sequence[str],
    *,
    kubeconfig: Json | None = None,
    stdin: str = "",
    edits: Json | None = None,
    seconds: float = 300,
    waits: bool = False,
    variables: dict[str, str] | None = None,
    hand: Sequence[int] = (),
) -> str:
    """Its output. `edits` are for the post-renderer; `hand` has the descriptors that `variables` name."""
    environment = {
        key: value for key, value in programs.child_environment().items() if not key.startswith(_OVERRIDING)
    }
    turn: AbstractContextManager[object] = _waiting if waits else _busy
    with (
        turn,
        tempfile.TemporaryFile("w") as config,
        tempfile.TemporaryFile("w") if edits else nullcontext() as file,
    ):
        config.write(to_json(kubeconfig or {"apiVersion": "v1", "kind": "Config"}))
        config.flush()
        environment |= {"KUBECONFIG": f"/dev/fd/{config.fileno()}"} | (variables or {})
        command, handed = [str(programs.find("helm")), *arguments], [config.fileno(), *hand]
        if file:
            file.write(to_json(edits))
            file.flush()
            command.insert(2, f"--post-renderer={POST_RENDERER}")
            environment |= _post_renderer_variables(environment, file.fileno())
            handed.append(file.fileno())
        return _finished(command, environment, handed, stdin, seconds)


def _post_renderer_variables(environment: dict[str, str], descriptor: int) -> dict[str, str]:
    ours = str(Path(__file__).with_name("plugins"))
    return {
        "HELM_PLUGINS": os.pathsep.join(filter(None, (ours, environment.get("HELM_PLUGINS")))),
        "FLEETTREE_PYTHON": sys.executable,
        EDITS_VARIABLE: f"/dev/fd/{descriptor}",
    }


def _finished(
    command: list[str], environment: dict[str, str], handed: list[int], stdin: str, seconds: float
) -> str:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", env=environment, pass_fds=handed
    ) as process:
        _running.add(process)
        try:
            output, errors = process.communicate(stdin, seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            raise HelmError(f"helm {command[1]} did not finish in {seconds:.0f} s") from None
        finally:
            _running.discard(process)
    if process.returncode:
        _, found, reason = errors.partition("Error: ")
        raise HelmError(f"helm {command[1]}: {(reason if found else errors).strip() or 'it was stopped'}")
    return output


def stop_helm() -> None:
    """Ends every helm that this process started. A release left pending is repaired by the next run."""
    for process in list(_running):
        process.kill()
