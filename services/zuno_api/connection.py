"""uvicorn's HTTP connection, with the limits that it lacks and a gentler goodbye."""

import asyncio
from typing import cast

from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from zuno_api import errors
from zuno_proto.errors import Code, ZunoError

WIRE = "zuno.wire"  # in a request's scope
MAX_HEAD = 64 * 2**10
SENDING_SECONDS = 120  # for a request's whole head, or for the next piece of its body
READING_SECONDS = 600  # for a client that has stopped reading to go on
# A client may be sending its next request just as we close, and cannot know that it never ran.
# So where there is time, we wait longer than most clients keep an idle connection.
LINGER_SECONDS = 16
LINGER_SHARE = 1 / 20  # of the grace, at most


class Wire:
    """One answer's way to its client.

    Its head goes with its first bytes, which spares both ends a call and a wake-up.
    """

    def __init__(self, transport: asyncio.Transport, flow: FlowControl) -> None:
        self._transport = transport
        self._flow = flow
        self._head: bytes | None = None  # empty once it has gone
        self.is_closing = transport.is_closing

    def has_room(self) -> bool:
        return not (self._flow.write_paused or self.is_closing())

    def write_chunk(self, data: bytes) -> None:
        """More of a body that has begun, and has no stated length."""
        if data:
            self._transport.write(b"%x\r\n%b\r\n" % (len(data), data))

    def write(self, data: bytes) -> None:
        if self._head is None:
            self._head = data
            asyncio.get_running_loop().call_soon(self._flush)
        else:
            head, self._head = self._head, b""
            self._transport.write(head + data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")


class Connection(HttpToolsProtocol):
    _unparsed = 0  # httptools keeps a head, or a trailer, however long it grows
    _whole = False  # the latest request has all come
    _leaving = False
    _sending: asyncio.TimerHandle | None = None
    _reading: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._sending = self.loop.call_later(SENDING_SECONDS, transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in (self._sending, self._reading):
            if timer:
                timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        self._whole = False
        super().data_received(data)
        if self._unparsed > MAX_HEAD:
            self._refuse_head()
        elif not (self._whole or self._sending):
            self._sending = self.loop.call_later(SENDING_SECONDS, self.transport.abort)

    def on_headers_complete(self) -> None:
        self._progress()
        super().on_headers_complete()
        wire = cast(dict[str, object], self.scope)[WIRE] = Wire(self.transport, self.flow)
        self.cycle.transport = cast(asyncio.Transport, wire)
        if self._leaving:
            self.cycle.keep_alive = False

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        if not self.cycle.response_complete:  # else it was refused, and is only being skipped
            self._progress()
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.cycle.response_complete:  # else no other timer would end an idle connection
            self._progress()
            self._whole = True
        super().on_message_complete()

    def pause_writing(self) -> None:
        self._reading = self.loop.call_later(READING_SECONDS, self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._reading:
            self._reading.cancel()
        super().resume_writing()

    def shutdown(self) -> None:
        """Close after an answer that says so, or else after a quiet moment."""
        self._leaving = True
        grace = self.config.timeout_graceful_shutdown or 0
        linger = self.timeout_keep_alive = min(LINGER_SECONDS, int(grace * LINGER_SHARE))
        if self.cycle is None or self.cycle.response_complete:
            self._progress()
            self._sending = self.loop.call_later(linger, self.transport.close)
        elif not self.cycle.response_started:
            self.cycle.keep_alive = False

    def _progress(self) -> None:
        self._unparsed = 0
        if self._sending:
            self._sending.cancel()
            self._sending = None

    def _refuse_head(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            message = f"The request's path and headers are over {MAX_HEAD >> 10} KB. Send less."
            body = errors.response_for(ZunoError(Code.TOO_LARGE, message)).body
            self.transport.write(
                b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n"
                b"content-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
                % (len(body), bytes(body))
            )
        self.transport.close()
