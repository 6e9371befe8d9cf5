"""Runs the real `helm`. Values and credentials reach it through pipes, never arguments or files."""

import os
import subprocess
import threading
from collections.abc import Sequence
from contextlib import ExitStack

from fleettree import programs
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_json
from fleettree.sources.secret_files import secret_file

# These would send Helm to another cluster, namespace or store than the one that was checked.
_OVERRIDING = ("HELM_KUBE", "HELM_NAMESPACE", "HELM_DRIVER", "HELM_DEBUG", "KUBECONFIG")
# More would only compete for the processors.
_busy = threading.Semaphore(2 * (os.cpu_count() or 1))
_running: set[subprocess.Popen[str]] = set()


class HelmError(FleetError):
    pass


def run_helm(
    arguments: Sequence[str],
    *,
    kubeconfig: Json | None = None,
    stdin: str = "",
    seconds: float = 300,
    variables: dict[str, str] | None = None,
) -> str:
    """Returns its output."""
    environment = {
        key: value for key, value in programs.child_environment().items() if not key.startswith(_OVERRIDING)
    }
    environment |= {"KUBECONFIG": os.devnull} | (variables or {})
    command = [str(programs.find("helm")), *arguments]
    with _busy, ExitStack() as files:
        if kubeconfig:
            environment["KUBECONFIG"] = files.enter_context(secret_file(to_json(kubeconfig)))
            # With the context named, an unreadable kubeconfig is an error, not a reason to use the pod's.
            environment["HELM_KUBECONTEXT"] = kubeconfig["current-context"]
        return _finished(command, environment, stdin, seconds)


def _finished(command: list[str], environment: dict[str, str], stdin: str, seconds: float) -> str:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", env=environment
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
    """Ends every helm that this process started."""
    for process in list(_running):
        process.kill()
