"""One HTTP/1.1 connection, for one exchange at a time. llhttp does the parsing."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from zuno_net.destination import Destination
from zuno_net.response import Response
from zuno_net.tunnel import Link

MAX_UNPARSED = 128 * 2**10  # of a head or a trailer, which the parser would keep however long

# Only these are looked at in every response.
_ENCODING, _LENGTH, _TRANSFER = b"content-encoding", b"content-length", b"transfer-encoding"


class Connection(asyncio.Protocol):
    """`release` gets it back whenever it is fit for another request.

    Anything that comes while no answer is due ends it, so one caller never gets another's bytes.
    """

    def __init__(self, link: Link, release: Callable[["Connection"], None] | None = None) -> None:
        self.paused = False
        self.wakes_at = 1
        self.idle_since = 0.0
        self._link = link
        self._release = release
        self._response: Response | None = None
        self._headers: list[tuple[bytes, bytes]] = []
        self._body: list[bytes] = []
        self._unparsed = 0
        self._whole = False
        self._reusable = False
        self._ends_by_closing = False
        self.on_body = self._body.append  # called for each delta, so it is no Python function
        self._parser: HttpResponseParser | None = HttpResponseParser(self)
        # Browsers take these liberties from a server, so some servers have never noticed them.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        self._transport = link.hand_over(self)

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    def send(self, to: Destination, head: bytes, body: bytes, *, inflate: bool = True) -> Response:
        # From Python 3.12, asyncio tries for ever to send an empty piece.
        self._transport.writelines((head, body) if body else (head,))
        self._whole = self._ends_by_closing = False
        self._response = Response(self, to, inflate=inflate)
        return self._response

    def fail(self, error: BaseException) -> None:
        self._link.close()
        self._end(error)

    def close(self) -> None:
        self.fail(EOFError())

    def pause(self) -> None:
        if not self.paused and self.is_open:
            self.paused = True
            self._link.tcp.pause_reading()

    def resume(self) -> None:
        self.paused = False
        if self.is_open:
            self._link.tcp.resume_reading()

    def wake_at(self, size: int) -> None:
        """Have the kernel hold what comes until it is this many bytes, or the peer hangs up.

        It lasts until the response ends.
        """
        self.wakes_at = size
        with suppress(OSError):  # it has just been closed
            self._link.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)

    # For the loop

    def data_received(self, data: bytes) -> None:
        response = self._response
        if response is None or self._parser is None:
            return self.close()
        self._unparsed += len(data)
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            return self.fail(HttpParserError())
        if self._whole:
            self._finish()
        elif self._body:
            self._unparsed = 0
            response.arrived(self._take_body())
        elif self._unparsed > MAX_UNPARSED:
            self.fail(HttpParserError())
        else:
            response.arrived(b"")
        return None

    def eof_received(self) -> None:
        """Left alone, the transport would first wait to send the rest of the request."""
        self.connection_lost(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._parser = None  # which refers back to us
        self._whole |= self._ends_by_closing and error is None
        self.fail(error or EOFError())

    # For the parser

    def on_message_begin(self) -> None:
        if self._whole:
            raise HttpParserError  # a second answer to one request
        self._headers = []

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        assert self._parser and self._response
        status = self._parser.get_status_code()
        if status < 200:
            return
        headers, self._headers = self._headers, []  # a trailer is no header
        named = {name.lower(): value for name, value in headers}
        chunked = b"chunked" in named.get(_TRANSFER, b"").lower()
        self._ends_by_closing = not (chunked or _LENGTH in named)
        # With two framings, something on the way may have taken the answer to end elsewhere.
        self._reusable = self._parser.should_keep_alive() and not (chunked and _LENGTH in named)
        self._unparsed = 0
        self._response.begin(status, headers, named.get(_ENCODING, b"").strip().lower())

    def on_message_complete(self) -> None:
        assert self._response
        self._whole = bool(self._response.status)

    def _finish(self) -> None:
        # A server that has answered without reading the whole request may never read the rest.
        if self._release and self._reusable and not self._link.unsent:
            self._unparsed = 0
            if self.paused:
                self.resume()
            if self.wakes_at > 1:
                self.wake_at(1)
            self._release(self)
            self._end(None)
        else:
            self.close()

    def _end(self, error: BaseException | None) -> None:
        response, self._response = self._response, None
        if response:
            response.end(self._take_body(), None if self._whole else error)

    def _take_body(self) -> bytes:
        data = b"".join(self._body)
        self._body.clear()
        return data
