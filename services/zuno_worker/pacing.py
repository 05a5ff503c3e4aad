"""Under load, streams read on a shared beat, since most of a delta's cost is waking for it.

The kernel does the holding back: a resting socket is not readable until it has a whole batch or
has closed. So the process sleeps between beats, with TLS too, and the reader needs no timer.
"""

import asyncio
import socket
import sys
from contextlib import suppress

from aiohttp import ClientResponse

BEAT_SECONDS = 0.04
BUSY_STREAMS = 16
FREE_READS = 3  # after the first output, so that a short answer never waits
BATCH_BYTES = 16 * 2**10
# Elsewhere, lowering a socket's mark may not wake its reader for what has already come.
SUPPORTED = sys.platform == "linux"


class Pacer:
    def __init__(self) -> None:
        self.streams = 0
        self._resting: list[Pace] = []

    def until_next_beat(self, pace: "Pace") -> None:
        if not self._resting:
            asyncio.get_running_loop().call_later(BEAT_SECONDS, self._beat)
        self._resting.append(pace)

    def _beat(self) -> None:
        for pace in self._resting:
            pace.wake()
        self._resting.clear()


class Pace:
    """One response's. Close it, so that its connection serves the next request at full speed."""

    def __init__(self, pacer: Pacer, response: ClientResponse) -> None:
        self._pacer = pacer
        self._content = response.content
        self._transport = response.connection.transport if response.connection else None
        self._reads = 0
        self._socket: socket.socket | None = None
        self._resting = False

    def after_output(self) -> None:
        self._reads += 1
        if self._reads <= FREE_READS or self._pacer.streams < BUSY_STREAMS or self._resting:
            return
        transport = self._transport
        # At the body's end the connection has gone back to the pool.
        if SUPPORTED and transport and not (transport.is_closing() or self._content.is_eof()):
            if self._socket is None:
                # Borrowed, since the loop's own stand-in for it is built anew for every call.
                self._socket = socket.socket(fileno=transport.get_extra_info("socket").fileno())
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, BATCH_BYTES)
            self._resting = True
            self._pacer.until_next_beat(self)

    def wake(self) -> None:
        if self._resting and self._socket:
            self._resting = False
            with suppress(OSError):  # the connection has ended meanwhile
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1)

    def close(self) -> None:
        self.wake()
        if self._socket:
            self._socket.detach()
