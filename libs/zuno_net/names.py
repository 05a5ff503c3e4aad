"""Host names, looked up by the system."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from aiohappyeyeballs import AddrInfoType

KEPT_SECONDS = 10

LookUp = Callable[[str], Awaitable[Sequence[AddrInfoType]]]


async def look_up(host: str) -> Sequence[AddrInfoType]:
    return await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)


class Names:
    """A burst of new connections shares one look-up, since each would hold a thread."""

    def __init__(self) -> None:
        self._found: dict[str, asyncio.Task[Sequence[AddrInfoType]]] = {}

    def look_up(self, host: str) -> Awaitable[Sequence[AddrInfoType]]:
        task = self._found.get(host)
        if task is None:
            task = self._found[host] = asyncio.create_task(look_up(host))
            task.add_done_callback(partial(self._expire, host))
        return asyncio.shield(task)

    def _expire(self, host: str, task: asyncio.Task[Sequence[AddrInfoType]]) -> None:
        if task.cancelled() or task.exception():
            del self._found[host]
        else:
            task.get_loop().call_later(KEPT_SECONDS, self._found.pop, host)
