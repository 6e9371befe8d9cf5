"""Runs a program under Pulumi's mocks with the real SDKs, and keeps what it asked the engine for."""

import asyncio
import contextvars
import json

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.stack import run_pulumi_func

from fleettree.stack import stored


class _Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return "id", args.inputs

    def call(self, args):
        return {}


class Engine(MockMonitor):
    """A stand-in that records registrations, by URN."""

    def __init__(self, after=None):
        super().__init__(_Mocks())
        self.mocks.fleet_state = after and after.exported()
        self.requests = {}

    def make_urn(self, parent, type_, name):
        above = parent.split("::")[2] + "$" if parent and "pulumi:pulumi:Stack" not in parent else ""
        return f"urn:pulumi:dev::project::{above}{type_}::{name}"

    def RegisterResource(self, request):
        if request.type != "pulumi:pulumi:Stack":
            self.requests[self.make_urn(request.parent, request.type, request.name)] = request
        return super().RegisterResource(request)

    def run(self, program, preview=False):
        async def whole():
            pulumi.runtime.set_mocks(self.mocks, "project", "dev", preview, monitor=self)
            await run_pulumi_func(program)

        contextvars.Context().run(asyncio.run, whole())
        return self

    def urn(self, ending):
        (found,) = (urn for urn in self.requests if urn.endswith(ending))
        return found

    def __getitem__(self, ending):
        return self.requests[self.urn(ending)]

    def inputs(self, ending):
        return MessageToDict(self[ending].object)

    def of_type(self, prefix):
        return {urn: each for urn, each in self.requests.items() if each.type.startswith(prefix)}

    def prerequisites(self, ending):
        direct = self[ending].dependencies
        return set(direct).union(*map(self.prerequisites, direct))

    def exported(self):
        resources = [
            {
                "urn": urn,
                "type": each.type,
                "parent": each.parent,
                "provider": each.provider,
                "dependencies": list(each.dependencies),
                "retainOnDelete": each.retainOnDelete,
                "protect": each.protect,
                "inputs": _as_exported(MessageToDict(each.object)),
            }
            for urn, each in self.requests.items()
        ]
        return {"deployment": {"resources": resources}}


def is_secret(value):
    return isinstance(value, dict) and value.get(stored.SIGNATURE_KEY) == stored.SECRET_SIGNATURE


def _as_exported(value):
    if is_secret(value):
        return {stored.SIGNATURE_KEY: stored.SECRET_SIGNATURE, "plaintext": json.dumps(value["value"])}
    return {key: _as_exported(each) for key, each in value.items()} if isinstance(value, dict) else value
