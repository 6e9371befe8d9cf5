"""A proxy on loopback that holds back all that clients send, as a long way to the servers would."""

import asyncio
import multiprocessing
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")


@contextmanager
def delayed(kubeconfig: Path, seconds: float) -> Iterator[Path]:
    """Yields a kubeconfig that reaches the same servers through the proxy."""
    text = kubeconfig.read_text()
    listeners = {port: socket.create_server(("127.0.0.1", 0)) for port in set(_PORT.findall(text))}
    copy = kubeconfig.with_name("delayed-kubeconfig")
    copy.write_text(_PORT.sub(lambda port: str(listeners[port[0]].getsockname()[1]), text))
    context = multiprocessing.get_context("fork")
    proxy = context.Process(target=lambda: asyncio.run(_serve(listeners, seconds)), daemon=True)
    proxy.start()
    try:
        yield copy
    finally:
        proxy.kill()


async def _serve(listeners: dict[str, socket.socket], seconds: float) -> None:
    for port, listener in listeners.items():

        async def connect(client: asyncio.StreamReader, to_client: asyncio.StreamWriter, port=port) -> None:
            to_client.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server, to_server = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(_copy(client, to_server, seconds), _copy(server, to_client, 0))

        await asyncio.start_server(connect, sock=listener)
    await asyncio.Event().wait()


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter, seconds: float) -> None:
    later = asyncio.get_running_loop().call_later
    with suppress(OSError):
        while data := await source.read(2**16):
            if seconds:
                later(seconds, target.write, data)
            else:
                target.write(data)
    later(seconds, target.close)
