"""A response as it arrives, for one reader."""

import asyncio
import zlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zuno_net.connection import Connection
    from zuno_net.destination import Destination

UNREAD_BYTES = 128 * 2**10  # past this the socket is not read, until the reader catches up
INFLATED_BYTES = 256 * 2**10  # at a time
GZIP_OR_ZLIB = zlib.MAX_WBITS | 32

Take = Callable[[bytes], bool | None]


class Response:
    """Read it to its end, or close it. A fault is raised once all that came before it is read."""

    def __init__(self, connection: "Connection", source: "Destination", *, inflate: bool) -> None:
        self.status = 0
        self.raw_headers: list[tuple[bytes, bytes]] = []
        self.size = 0  # of the body that has been read
        self.connection: Connection | None = connection  # until the response has all come, or ended
        self._source = source
        self._inflate = inflate
        self._inflater: zlib._Decompress | None = None
        self._unread = b""
        self._error: BaseException | None = None
        self._satisfied = False  # the reader has had enough for now
        self._waiting: tuple[Callable[[], bool], asyncio.Future[None]] | None = None

    @property
    def headers(self) -> dict[str, str]:
        """By lower-case name."""
        return {
            name.decode("latin-1").lower(): value.decode(errors="replace").strip()
            for name, value in self.raw_headers
        }

    async def head(self) -> None:
        """Wait for the status and the headers."""
        await self._until(lambda: bool(self.status or self._error))
        if self._error and not self.status:
            raise self._source.fault(self._error)

    async def read(self) -> bytes:
        """All that has arrived since the last read, waiting if nothing has. Empty at the end."""
        pieces: list[bytes] = []
        await self.feed(pieces.append)
        return b"".join(pieces)

    async def feed(self, take: Take) -> None:
        """Hand each read to `take` for as long as it returns true, or until the body ends.

        It is called straight from the socket's callback, which costs far less than waking a task.
        """
        self._satisfied = False
        await self._until(partial(self._hand_over, take))
        if self._error and not self._satisfied:
            raise self._source.fault(self._error)

    def close(self) -> None:
        """Hang up, unless it has all come. A reader then gets a fault."""
        if self.connection:
            self.connection.fail(EOFError())

    # For the connection

    def begin(self, status: int, headers: list[tuple[bytes, bytes]], encoding: bytes) -> None:
        self.status, self.raw_headers = status, headers
        if self._inflate and encoding in (b"gzip", b"x-gzip", b"deflate"):
            self._inflater = zlib.decompressobj(GZIP_OR_ZLIB)

    def arrived(self, data: bytes) -> None:
        self._unread += data
        self._step()
        if len(self._unread) > UNREAD_BYTES and self.connection:
            self.connection.pause()

    def end(self, data: bytes, error: BaseException | None = None) -> None:
        self.connection, self._error = None, self._error or error
        self.arrived(data)

    # Waiting

    async def _until(self, done: Callable[[], bool]) -> None:
        if not done():
            waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            self._waiting = done, waiter
            try:
                await waiter
            finally:
                self._waiting = None

    def _step(self) -> None:
        if self._waiting:
            done, waiter = self._waiting
            try:
                if not waiter.done() and done() and not waiter.done():
                    waiter.set_result(None)
            except Exception as error:
                if not waiter.done():
                    waiter.set_exception(error)

    def _hand_over(self, take: Take) -> bool:
        """Whether the reader has had all that it wants, or all that there is."""
        data, self._unread = self._unread, b""
        if self._inflater and data:
            data = self._inflated(self._inflater, data)
        if self.connection and self.connection.paused and not self._unread:
            self.connection.resume()
        if data:
            self.size += len(data)
            if not take(data):
                self._satisfied = True
                return True
        if self._unread:  # so that a body which inflates a thousandfold holds up nobody else
            asyncio.get_running_loop().call_soon(self._step)
            return False
        return self.connection is None

    def _inflated(self, inflater: "zlib._Decompress", data: bytes) -> bytes:
        if inflater.eof:  # gzip may come in several members
            inflater = self._inflater = zlib.decompressobj(GZIP_OR_ZLIB)
        try:
            data = inflater.decompress(data, INFLATED_BYTES)
            self._unread = inflater.unused_data or inflater.unconsumed_tail
            if not (self._unread or inflater.eof):
                data += inflater.decompress(b"")  # what the last few bits had no room for
        except zlib.error:
            self._unread, self._error = b"", zlib.error()
            self.close()
            return b""
        return data
