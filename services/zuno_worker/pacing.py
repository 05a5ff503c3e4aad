"""Under load, streams read on a shared beat, since most of a delta's cost is waking for it."""

import asyncio

from aiohttp import StreamReader

BEAT_SECONDS = 0.04
BUSY_STREAMS = 16
FREE_READS = 3  # after the first output, so that a short answer never waits
LARGE_READ_BYTES = 16 * 2**10  # already a batch


class Pacer:
    def __init__(self) -> None:
        self.streams = 0
        self._resting: dict[StreamReader, asyncio.Future[None]] = {}
        self._beating = False

    def applies(self, reads: int, last_size: int) -> bool:
        return self.streams >= BUSY_STREAMS and reads > FREE_READS and last_size < LARGE_READ_BYTES

    def rest(self, stream: StreamReader) -> asyncio.Future[None]:
        """Done at the next beat, or at `wake`."""
        loop = asyncio.get_running_loop()
        if not self._beating:
            self._beating = True
            loop.call_later(BEAT_SECONDS, self._beat)
        future = self._resting[stream] = loop.create_future()
        return future

    def wake(self, stream: StreamReader) -> None:
        future = self._resting.pop(stream, None)
        if future and not future.done():
            future.set_result(None)

    def _beat(self) -> None:
        self._beating = False
        for stream in list(self._resting):
            self.wake(stream)
