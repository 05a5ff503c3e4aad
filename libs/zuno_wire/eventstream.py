"""Amazon's binary EventStream, parsed and checksummed by botocore."""

import base64
import struct
from collections.abc import Iterator
from typing import Any

import msgspec

from zuno_wire.limits import MAX_EVENT_BYTES, Malformed, check_event
from zuno_wire.sse import Frame

_PRELUDE = 12


class Parser:
    """Gives the same frames as `sse.Parser`. An exception becomes a frame named `error`."""

    def __init__(self) -> None:
        from botocore.eventstream import EventStreamBuffer, ParserError

        self._buffer = EventStreamBuffer()
        self._damage = (ParserError, struct.error, KeyError, UnicodeDecodeError)
        self._pending = bytearray()
        self._length = 0  # of the message being read, once botocore has checked its prelude

    def feed(self, data: bytes) -> Iterator[Frame]:
        # botocore copies its whole buffer on each call, so it gets one message at a time.
        pending = self._pending
        pending += data
        while len(pending) >= (wanted := self._length - _PRELUDE if self._length else _PRELUDE):
            piece = bytes(pending[:wanted])
            del pending[:wanted]
            self._buffer.add_data(piece)
            try:
                message: Any = next(self._buffer, None)
            except self._damage:
                raise Malformed("an EventStream message is damaged") from None
            if message is not None:
                self._length = 0
                yield _frame(message.headers, message.payload)
            else:
                self._length = int.from_bytes(piece[:4])
                if not _PRELUDE < self._length <= MAX_EVENT_BYTES:
                    raise Malformed("an EventStream message has an impossible length")

    def close(self) -> list[Frame]:
        if self._pending or self._length:
            raise Malformed("the last EventStream message is cut short")
        return []


def _frame(headers: dict[str, str], payload: bytes) -> Frame:
    check_event(payload)
    match headers.get(":message-type"):
        case "exception":
            error = msgspec.json.decode(payload or b"{}") | {"code": headers.get(":exception-type")}
        case "error":
            error = {"code": headers.get(":error-code"), "message": headers.get(":error-message")}
        case _ if headers.get(":event-type") == "chunk":  # Invoke wraps the model's own events
            event = base64.b64decode(msgspec.json.decode(payload)["bytes"], validate=True)
            check_event(event)
            return Frame(event)
        case _:
            return Frame(payload, headers.get(":event-type", ""))
    return Frame(msgspec.json.encode(error), "error")
