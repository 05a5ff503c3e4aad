"""Picks the bus's own messages out of what a NATS server sends. No I/O."""

import logging
import re
from collections.abc import Callable, Mapping

from zuno_bus.link import Receiver

log = logging.getLogger(__name__)

# The subject, the subscription, any reply subject, the size of any headers, and the whole size.
# A sender may put anything but a space or a line feed in a subject.
_MESSAGE = re.compile(rb"(H)?MSG ([^ \n]+) (\d+) +(?:([^ \n]+) +)?(?(1)(\d+) )(\d+)\r\n")
_END = b"\r\n"


class Splitter:
    """Messages go to their subscription's receiver at once, and all else to `other` as it came."""

    def __init__(self, receivers: Mapping[int, Receiver], other: Callable[[bytes], None]) -> None:
        self._receivers = receivers
        self._other = other
        self._unfinished: list[bytes] = []
        self._lacking = 0

    def feed(self, data: bytes) -> None:
        """Once it has raised, the connection must end."""
        if self._unfinished:
            self._unfinished.append(data)
            self._lacking -= len(data)
            if self._lacking > 0:
                return
            data, self._unfinished = b"".join(self._unfinished), []
        start = 0
        while start < len(data):
            if head := _MESSAGE.match(data, start):
                end = head.end() + int(head[6]) + len(_END)
            elif not (end := data.find(b"\n", start) + 1):
                end = len(data) + 1
            elif data.startswith((b"MSG", b"HMSG"), start):
                raise ValueError("A message has no size, so its payload would pass for messages.")
            if end > len(data):
                self._unfinished, self._lacking = [data[start:]], end - len(data)
                return
            if head and (receive := self._receivers.get(int(head[3]))):
                payload = data[head.end() + int(head[5] or 0) : end - len(_END)]
                try:
                    receive(head[2].decode(), (head[4] or b"").decode(), payload)
                except Exception:  # it would close the connection
                    log.exception("A message could not be read.")
            else:
                self._other(data[start:end])
            start = end
