"""Holds a deployment's published HTTP port, and passes each connection to an api replica.

Docker gives a host port to one container only. Its DNS lists the replicas in a new order for each
look-up, and a connection tries them in turn. TLS passes through unread.
"""

import asyncio
import socket

from zuno_host.process import run_until_signalled
from zuno_proto.settings import HTTP_PORT

BACKLOG = 4096


class _Half(asyncio.Protocol):
    """One of a pair of sockets. It reads only as fast as the other can write."""

    def __init__(self, other: asyncio.Transport | None = None) -> None:
        self.other = other

    def data_received(self, data: bytes) -> None:
        if self.other and not self.other.is_closing():
            self.other.write(data)

    def pause_writing(self) -> None:
        if self.other:
            self.other.pause_reading()

    def resume_writing(self) -> None:
        if self.other:
            self.other.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        if self.other:
            self.other.close()


async def relay(listen: tuple[str, int], replicas: tuple[str, int]) -> None:
    loop = asyncio.get_running_loop()
    listener = socket.create_server(listen, backlog=BACKLOG)
    listener.setblocking(False)

    async def join(accepted: socket.socket) -> None:
        try:
            upstream, far = await loop.create_connection(_Half, *replicas)
        except OSError:
            accepted.close()
            return
        far.other, _ = await loop.connect_accepted_socket(lambda: _Half(upstream), accepted)
        if upstream.is_closing():
            far.other.close()

    with listener:
        async with asyncio.TaskGroup() as joining:
            while True:
                joining.create_task(join((await loop.sock_accept(listener))[0]))


if __name__ == "__main__":
    run_until_signalled(relay(("0.0.0.0", HTTP_PORT), ("api", HTTP_PORT)))
