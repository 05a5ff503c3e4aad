"""Readers who wait for a session's next event.

News only saves them a wait: the log of every watched session is polled too, in one query.
Nothing is queued for a reader, so a stalled one holds no memory here.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from zuno_proto.transcript import ENDINGS, LoggedEvent

WAIT_SECONDS = 3.0


@dataclass(slots=True)
class _Watch:
    last: int = -1  # not known yet
    tail: Sequence[LoggedEvent] = ()  # the latest commit on this replica
    moved: asyncio.Event = field(default_factory=asyncio.Event)
    asked: float = 0.0


class Watchers:
    def __init__(self) -> None:
        self._watches: dict[str, _Watch] = {}

    def watch(self, name: str) -> int:
        """Follow a session from now on, and give `last`."""
        watch = self._watches.get(name) or self._watches.setdefault(name, _Watch())
        watch.asked = time.monotonic()
        return watch.last

    async def ending(self, name: str, after: int, seconds: float) -> None:
        """Return when a turn may have ended after that event, or the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while fresh := await self.next(name, after):
                    if any(event.type in ENDINGS for event in fresh):
                        return
                    after = fresh[-1].durable.seq

    async def next(self, name: str, after: int) -> list[LoggedEvent] | None:
        """The events that follow `after`, or none if none has come. None: read them in the log."""
        self.watch(name)
        watch = self._watches[name]
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                while 0 <= watch.last <= after:
                    await watch.moved.wait()
        if watch.last == after:
            return []
        start = after + 1 - watch.tail[0].durable.seq if watch.tail else -1
        return list(watch.tail[start:]) if 0 <= start < len(watch.tail) else None

    def last(self, name: str) -> int:
        return watch.last if (watch := self._watches.get(name)) else -1

    def heard(self) -> dict[str, int]:
        return {name: watch.last for name, watch in self._watches.items()}

    def reconcile(self, name: str, heard: int, stored: int) -> None:
        """`heard` is from before the log was read, and `stored` is -1 for no such session."""
        if stored < heard:  # deleted through another replica, and perhaps its id used again
            self.forget(name)
        self.advance(name, stored)

    def advance(self, name: str, last: int, tail: Sequence[LoggedEvent] = ()) -> None:
        watch = self._watches.get(name)
        if watch and last > watch.last:
            watch.last, watch.tail = last, tail
            watch.moved.set()
            watch.moved = asyncio.Event()

    def forget(self, name: str) -> None:
        self.advance(name, 2**63)
        self._watches.pop(name, None)

    def sweep(self) -> None:
        idle = time.monotonic() - 2 * WAIT_SECONDS
        self._watches = {name: w for name, w in self._watches.items() if w.asked > idle}
