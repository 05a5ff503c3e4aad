"""Under load, streams read on a shared beat, since most of a delta's cost is waking for it.

The kernel does the holding back: a resting socket is not readable until it has a whole batch or
has closed. So the process sleeps between beats, with TLS too, and the reader needs no timer.
"""

import asyncio
import sys

from zuno_net.response import Response

BEAT_SECONDS = 0.04
BUSY_STREAMS = 16
FREE_READS = 3  # after the first output, so that a short answer never waits
BATCH_BYTES = 16 * 2**10
# Elsewhere, lowering a socket's mark may not wake its reader for what has already come.
SUPPORTED = sys.platform == "linux"


class Pacer:
    def __init__(self) -> None:
        self.streams = 0
        self._resting: list[Response] = []

    def after_output(self, response: Response, reads: int) -> None:
        """`reads` counts those of this response that brought output, or came after some."""
        if reads > FREE_READS and self.streams >= BUSY_STREAMS and SUPPORTED:
            connection = response.connection
            if connection and connection.wakes_at == 1:
                connection.wake_at(BATCH_BYTES)
                if not self._resting:
                    asyncio.get_running_loop().call_later(BEAT_SECONDS, self._beat)
                self._resting.append(response)

    def _beat(self) -> None:
        for response in self._resting:
            if response.connection:
                response.connection.wake_at(1)
        self._resting.clear()
