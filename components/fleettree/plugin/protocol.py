"""The modules that Pulumi's SDK has generated for its gRPC protocol.

Importing them by their own names would import the whole SDK, which is a third of the plugin's start.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGE = "pulumi_protocol"


def _load(name: str) -> Any:
    if _PACKAGE not in sys.modules:
        sdk = find_spec("pulumi")
        assert sdk and sdk.origin, "the pulumi package is a dependency"
        sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
        sys.modules[_PACKAGE].__path__ = [str(Path(sdk.origin).parent / "runtime" / "proto")]
    return import_module(f"{_PACKAGE}.{name}")


engine_pb2, engine_pb2_grpc = _load("engine_pb2"), _load("engine_pb2_grpc")
provider_pb2, provider_pb2_grpc = _load("provider_pb2"), _load("provider_pb2_grpc")
plugin_pb2, status_pb2 = _load("plugin_pb2"), _load("status_pb2")
