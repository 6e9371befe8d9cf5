"""Chooses the ports that the servers keep for the sandbox's life."""

import random
import socket
from collections.abc import Collection, Iterator

from fleettree.errors import FleetError
from fleettree.sandbox.authority import LOOPBACK

# Below the range for outgoing connections, one of which could take the port of a stopped server.
_PORTS = range(20000, 32000)


def free_ports(taken: Collection[int]) -> Iterator[int]:
    # Not the shared generator: two seeded test processes would choose the same ports.
    for port in random.SystemRandom().sample(_PORTS, len(_PORTS)):
        if port not in taken and _is_free(port):
            yield port
    raise FleetError(f"The sandbox found no free port from {_PORTS.start} to {_PORTS.stop} on {LOOPBACK}.")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True
