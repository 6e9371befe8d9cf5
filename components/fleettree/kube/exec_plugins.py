"""Runs a kubeconfig's exec credential plugin."""

import base64
import codecs
import json
import math
import os
import subprocess
import sys
import threading
from collections import defaultdict
from datetime import datetime
from typing import IO

from fleettree import programs
from fleettree.formats.json_text import Json
from fleettree.kube.errors import Unreachable

_SECONDS = 60
_SECONDS_AFTER_A_PROMPT = 600

_first_run: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
_has_run: set[str] = set()


def run_plugin(plugin: Json, cluster: Json) -> tuple[Json, float]:
    """Returns the fields of a kubeconfig's user that the plugin issued, and when they expire."""
    command = plugin.get("command", "")
    # The first run is alone, so that one login can serve all the clusters.
    with _first_run[command]:
        if command not in _has_run:
            _has_run.add(command)
            return _run(command, plugin, cluster)
    return _run(command, plugin, cluster)


def _run(command: str, plugin: Json, cluster: Json) -> tuple[Json, float]:
    interactive = _is_interactive(plugin)
    variables = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    variables["KUBERNETES_EXEC_INFO"] = json.dumps(_request(plugin, cluster, interactive))
    try:
        output = _output_of([command, *(plugin.get("args") or ())], variables, interactive)
    except OSError as error:
        hint = f". {plugin['installHint'].strip()}" if plugin.get("installHint") else ""
        raise Unreachable(f"its credential plugin {command} cannot be run: {error.strerror}{hint}") from None
    try:
        return _issued(json.loads(output)["status"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreachable(f"its credential plugin {command} printed no token or certificate") from None


def _is_interactive(plugin: Json) -> bool:
    mode = plugin.get("interactiveMode", "IfAvailable")
    if mode == "Always" and not os.isatty(0):
        raise Unreachable(f"its credential plugin {plugin.get('command')} needs a terminal, and has none")
    return mode != "Never" and os.isatty(0)


def _request(plugin: Json, cluster: Json, interactive: bool) -> Json:
    spec: Json = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        extensions = {each["name"]: each.get("extension") for each in cluster.get("extensions", ())}
        spec["cluster"] = {key: value for key, value in cluster.items() if key != "extensions"}
        spec["cluster"]["config"] = extensions.get("client.authentication.k8s.io/exec")
    return {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}


def _output_of(command: list[str], variables: dict[str, str], interactive: bool) -> bytes:
    said: list[str] = []
    reader, writer = os.pipe()
    relay = threading.Thread(target=_relay, args=(os.fdopen(reader, "rb", 0), said), daemon=True)
    relay.start()
    try:
        process = subprocess.Popen(
            command,
            env=programs.child_environment() | variables,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=writer,
        )
    finally:
        os.close(writer)
    with process:
        try:
            output = _wait(process, said)
        except subprocess.TimeoutExpired:
            process.kill()
            raise Unreachable(f"its credential plugin {command[0]} gave no answer in time") from None
    relay.join(1)  # A browser that the plugin started may hold the pipe for long.
    if process.returncode:
        reason = "".join(said).strip() or process.returncode
        raise Unreachable(f"its credential plugin {command[0]} failed: {reason}")
    return output


def _wait(process: subprocess.Popen[bytes], said: list[str]) -> bytes:
    try:
        return process.communicate(timeout=_SECONDS)[0]
    except subprocess.TimeoutExpired:
        if not said:
            raise
    return process.communicate(timeout=_SECONDS_AFTER_A_PROMPT - _SECONDS)[0]


def _relay(errors: IO[bytes], said: list[str]) -> None:
    """Shows the plugin's stderr as it comes: a person may have to enter a code before the plugin ends."""
    with errors:
        for text in codecs.iterdecode(iter(lambda: errors.read(4096), b""), "utf-8", "replace"):
            said.append(text)
            print(text, end="", file=sys.stderr, flush=True)


def _issued(status: Json) -> tuple[Json, float]:
    user = {"token": status["token"]} if status.get("token") else {}
    if status.get("clientCertificateData") or not user:
        user["client-certificate-data"] = base64.b64encode(status["clientCertificateData"].encode()).decode()
        user["client-key-data"] = base64.b64encode(status["clientKeyData"].encode()).decode()
    expiry = status.get("expirationTimestamp")
    return user, datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
