"""How a replica's messages reach its callers."""

import asyncio

from zuno_bus import frames
from zuno_bus.frames import Kind, Say
from zuno_bus.link import Link

BUNDLE = "bundle"  # in place of a call's id
BUNDLE_BYTES = 32 * 2**10
ENTRY_BYTES = 128  # at most, for a call's id and a frame's own fields


class Post:
    """The small frames that one turn of the loop has for one connection go as one message.

    That holds none back, since the link too writes at the end of the turn.
    """

    def __init__(self, link: Link, service: str) -> None:
        self.service = service
        self._link = link
        self._bundles: dict[str, list[tuple[str, Say]]] = {}
        self._size = 0
        self._open = False

    @property
    def chunk(self) -> int:
        """The most data that one message takes."""
        return self._link.max_payload - frames.OVERHEAD

    def send(self, subject: str, say: Say) -> None:
        """After every frame so far: a reply that goes by another way must not overtake them."""
        if self._bundles:
            self._flush()
        self._link.publish(subject, frames.encode(say))

    def bundle(self, subject: str, say: Say) -> None:
        size = len(say.data) + ENTRY_BYTES
        if not self._open:
            self._open = True
            asyncio.get_running_loop().call_soon(self._close)
            self.send(subject, say)  # it may well be the only one
        elif self._size + size > min(BUNDLE_BYTES, self.chunk):
            self.send(subject, say)
        else:
            self._size += size
            inbox, _, call_id = subject.rpartition(".")
            self._bundles.setdefault(inbox, []).append((call_id, say))

    def _close(self) -> None:
        self._open = False
        if self._bundles:
            self._flush()

    def _flush(self) -> None:
        for inbox, entries in self._bundles.items():
            say = Say(Kind.BUNDLE, self.service, frames.encode(entries))
            self._link.publish(f"{inbox}.{BUNDLE}", frames.encode(say))
        self._bundles.clear()
        self._size = 0
