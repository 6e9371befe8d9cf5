"""`pulumi-resource-fleettree`: one process, serving the whole fleet over gRPC on loopback."""

import gc
import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import any_pb2, empty_pb2, json_format, struct_pb2

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube import waiting
from fleettree.live.run import Run
from fleettree.live.step import Step, Unfinished
from fleettree.plugin import lifecycle
from fleettree.plugin.previewing import preview_changes
from fleettree.plugin.protocol import (
    engine_pb2,
    engine_pb2_grpc,
    plugin_pb2,
    provider_pb2,
    provider_pb2_grpc,
    status_pb2,
)
from fleettree.plugin.redacting import without_secrets
from fleettree.sources.helm_program import stop_helm
from fleettree.stack import stored
from fleettree.stack.intent import Intent
from fleettree.stack.nodes import Key
from fleettree.stack.options import RunOptions
from fleettree.stack.project_root import find_root
from fleettree.stack.state import key_of

_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_UPDATE = provider_pb2.PropertyDiff.UPDATE
_LARGEST_MESSAGE = 400 * 2**20
_WORKERS = 1024  # most of them only wait


class Plugin(provider_pb2_grpc.ResourceProviderServicer):  # type: ignore[misc]
    def __init__(self, engine_address: str) -> None:
        self._engine = engine_pb2_grpc.EngineStub(grpc.insecure_channel(engine_address))
        self._run: Run | None = None
        self._starting = threading.Lock()

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return plugin_pb2.PluginInfo()

    def Configure(self, request: Any, context: Any) -> Any:
        return provider_pb2.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    def Cancel(self, request: Any, context: Any) -> Any:
        waiting.cancelled.set()
        stop_helm()
        return empty_pb2.Empty()

    def Invoke(self, request: Any, context: Any) -> Any:
        arguments = _plain(request.args)
        run = self._run_of(arguments["project"], arguments["stack"])
        if "intent" in arguments:
            run.announce(Intent.parse(arguments["intent"]))
        run.texts.update(json.loads(arguments.get("texts", "{}")))
        return provider_pb2.InvokeResponse()

    def Check(self, request: Any, context: Any) -> Any:
        with self._step(request.urn, request.news, None, context) as (_, step):
            lifecycle.check(step)
        return provider_pb2.CheckResponse(inputs=request.news)

    def Diff(self, request: Any, context: Any) -> Any:
        with self._step(request.urn, request.news, request.olds, context) as (type_, step):
            old_inputs = _plain(request.old_inputs)
            changed = lifecycle.changed_inputs(type_, step, old_inputs)
        if not changed:
            return provider_pb2.DiffResponse(changes=provider_pb2.DiffResponse.DIFF_NONE)
        # By itself the engine would show a changed secret as unchanged.
        detailed = {
            path: provider_pb2.PropertyDiff(kind=kind, inputDiff=name in step.inputs | old_inputs)
            for name in changed
            for path, kind in _changed_paths(
                name, (step.outputs | old_inputs).get(name), step.inputs.get(name)
            )
        }
        return provider_pb2.DiffResponse(
            changes=provider_pb2.DiffResponse.DIFF_SOME,
            diffs=changed,
            detailedDiff=detailed,
            hasDetailedDiff=True,
        )

    def Create(self, request: Any, context: Any) -> Any:
        with self._step(request.urn, request.properties, None, context) as (type_, step):
            if request.preview:
                self._preview(request.urn, type_, step, {})
                return provider_pb2.CreateResponse(properties=request.properties)
            return provider_pb2.CreateResponse(
                id=stored.RESOURCE_ID, properties=_struct(lifecycle.ensure(type_, step, {}))
            )

    def Update(self, request: Any, context: Any) -> Any:
        with self._step(request.urn, request.news, request.olds, context) as (type_, step):
            if request.preview:
                self._preview(request.urn, type_, step, _plain(request.old_inputs))
                return provider_pb2.UpdateResponse(properties=request.olds)
            return provider_pb2.UpdateResponse(
                properties=_struct(lifecycle.ensure(type_, step, _plain(request.old_inputs)))
            )

    def Read(self, request: Any, context: Any) -> Any:
        with self._step(request.urn, request.inputs, request.properties, context) as (type_, step):
            found = lifecycle.read(type_, step)
        if found is None:
            return provider_pb2.ReadResponse()
        inputs = json_format.MessageToDict(request.inputs)
        seen = {
            key: inputs[key] | {"value": value}
            if isinstance(inputs[key], dict)
            else value  # secret if it was
            for key, value in found[1].items()
        }
        # A refresh shows what is in the outputs, and the next preview what is in the inputs.
        return provider_pb2.ReadResponse(
            id=request.id, properties=_struct(found[0] | seen), inputs=_struct(inputs | seen)
        )

    def Delete(self, request: Any, context: Any) -> Any:
        with self._step(request.urn, request.old_inputs, request.properties, context) as (type_, step):
            lifecycle.delete(type_, step)
        return empty_pb2.Empty()

    def _tell_wait(self, urn: str, step: Step, inputs: Any, text: str) -> None:
        """Pulumi shows an ephemeral message as the resource's status."""
        message = without_secrets(text, step, _is_secret(inputs, "manifest"))
        self._engine.Log(
            engine_pb2.LogRequest(severity=engine_pb2.INFO, message=message, urn=urn, ephemeral=True)
        )

    def _preview(self, urn: str, type_: str, step: Step, old_inputs: Json) -> None:
        if lines := preview_changes(type_, step, old_inputs):
            self._log(urn, engine_pb2.INFO, step.run.intent.hide_secrets("\n".join(lines)))

    def _log(self, urn: str, severity: Any, text: str) -> None:
        self._engine.Log(engine_pb2.LogRequest(severity=severity, message=text, urn=urn))

    def _run_of(self, project: str, stack: str) -> Run:
        with self._starting:
            self._run = self._run or Run(find_root() or Path.cwd(), project, stack, RunOptions.read())
            return self._run

    @contextmanager
    def _step(self, urn: str, inputs: Any, outputs: Any, context: Any) -> Iterator[tuple[str, Step]]:
        stack, project, types, name = urn.removeprefix("urn:pulumi:").split("::", 3)
        step = None
        try:
            step = Step(
                run=self._run_of(project, stack),
                name=Key(types, name).base.name,
                resource=key_of(urn),
                inputs=_plain(inputs),
                outputs=stored.recorded_outputs(_plain(outputs)) if outputs else {},
                warn=partial(self._log, urn, engine_pb2.WARNING),
            )
            waiting.listener.set(partial(self._tell_wait, urn, step, inputs))
            yield types.rpartition("$")[2], step
        except Exception as error:
            message = (
                str(error)
                if isinstance(error, FleetError)
                else f"a bug in fleettree:\n{traceback.format_exc()}"
            )
            message = without_secrets(message, step, _is_secret(inputs, "manifest")) if step else message
            if isinstance(error, Unfinished):
                context.set_trailing_metadata(
                    [("grpc-status-details-bin", _partial(message, error.outputs, inputs))]
                )
            context.abort(grpc.StatusCode.UNKNOWN, message)


def _changed_paths(path: str, old: Any, new: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in (key for key in old | new if old.get(key) != new.get(key)):
            plain = key and not {'"', "\\"} & set(key)
            yield from (
                _changed_paths(f'{path}["{key}"]', old.get(key), new.get(key)) if plain else [(path, _UPDATE)]
            )
    else:
        yield (
            path,
            provider_pb2.PropertyDiff.ADD
            if old is None
            else provider_pb2.PropertyDiff.DELETE
            if new is None
            else _UPDATE,
        )


def _is_secret(inputs: Any, name: str) -> bool:
    return name in inputs and not isinstance(inputs[name], str)


def _partial(message: str, outputs: Json, inputs: Any) -> bytes:
    """Tells the engine to keep the resource in state, and to update it next time."""
    detail = any_pb2.Any()
    detail.Pack(
        provider_pb2.ErrorResourceInitFailed(
            id=stored.RESOURCE_ID, properties=_struct(outputs), reasons=[message], inputs=inputs
        )
    )
    return bytes(
        status_pb2.Status(
            code=grpc.StatusCode.UNKNOWN.value[0], message=message, details=[detail]
        ).SerializeToString()
    )


def _plain(properties: Any) -> Json:
    def known(value: Any) -> Any:
        return (
            {k: known(each) for k, each in value.items() if each != _UNKNOWN}
            if isinstance(value, dict)
            else value
        )

    return dict(known(stored.revealed(json_format.MessageToDict(properties))))


def _struct(values: Json) -> Any:
    struct = struct_pb2.Struct()
    struct.update(values)
    return struct


def _outlive_nobody() -> None:
    """A plugin whose engine was killed must not go on writing beside the next run."""
    parent = os.getppid()
    with suppress(KeyboardInterrupt):
        while os.getppid() == parent:
            time.sleep(0.1)
    stop_helm()
    os._exit(0)


def main() -> None:
    sources = [each for each in sys.argv[1:] if not each.startswith("-") and ":" in each]
    if not sources:
        sys.exit("This is fleettree's resource plugin. Pulumi starts it; you do not have to.")
    gc.freeze()  # what was imported stays, so collections need not look at it
    options = [
        ("grpc.max_receive_message_length", _LARGEST_MESSAGE),
        ("grpc.server.max_pending_requests", 2**20),
        ("grpc.server.max_pending_requests_hard_limit", 2**20),
    ]
    server = grpc.server(ThreadPoolExecutor(_WORKERS), options=options)
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Plugin(sources[-1]), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    _outlive_nobody()


if __name__ == "__main__":
    main()
