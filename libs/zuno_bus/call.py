"""One request, as the service that answers it sees it."""

import asyncio
import math
import time

from zuno_bus import frames
from zuno_bus.addresses import Identity
from zuno_bus.frames import Ask, Kind, Say
from zuno_bus.link import Link
from zuno_proto.base import Model
from zuno_proto.errors import Code, ZunoError
from zuno_proto.team import Member


class Outlet:
    """Sends to one inbox, in chunks that fit, never more than a window ahead of the reader."""

    def __init__(self, link: Link, service: str, subject: str, offset: int = 0) -> None:
        self.subject = subject
        self.offset = offset
        self._link = link
        self._service = service
        self._read = offset
        self._room: asyncio.Event | None = None

    def credit(self, offset: int) -> None:
        self._read = max(self._read, offset)
        if self._room:
            self._room.set()

    async def send(self, kind: Kind, data: bytes, head_size: int = 0, relayed: int = 0) -> None:
        limit = self._link.max_payload - frames.OVERHEAD
        start = 0
        while len(data) - start > limit:
            await self._emit(Say(Kind.MORE, self._service, data[start : start + limit]))
            start += limit
        await self._emit(
            Say(kind, self._service, data[start:], 0, head_size, relayed, start // limit)
        )

    async def signal(self, kind: Kind, data: bytes) -> None:
        """Send outside the numbered stream, whatever the reader has yet to read."""
        await self._link.publish(self.subject, frames.encode(Say(kind, self._service, data)))

    async def _emit(self, say: Say) -> None:
        while say.kind is not Kind.REPLY and self.offset - self._read > frames.WINDOW:
            self._room = asyncio.Event()
            await self._room.wait()
        say.offset = self.offset
        self.offset += len(say.data) + frames.FRAME_COST
        await self._link.publish(self.subject, frames.encode(say))


class Call:
    """What a handler knows of its caller, and its way to send frames.

    When the caller cancels or vanishes, the handler's task is cancelled, once. A handler may catch
    that and still return a reply, which `Stream.stop` waits for.
    """

    def __init__(self, caller: Identity, ask: Ask, replies: Outlet, outlet: Outlet) -> None:
        self.caller = caller
        self.request_id = ask.request_id
        self.blob = b""
        self.replies = replies
        self.outlet = outlet
        self.identified: Member | None = None
        self.deadline = math.inf if ask.timeout is None else time.monotonic() + ask.timeout
        self.silent_ticks = 0
        self.upload: asyncio.Future[bytes] | None = None
        self.task: asyncio.Task[None] | None = None
        self.aborted: ZunoError | None = None

    @property
    def member(self) -> Member:
        if self.identified is None:
            raise ZunoError(Code.UNAUTHORIZED, "This request needs a member's token.")
        return self.identified

    async def send(self, frame: Model | bytes) -> None:
        """Send one frame. Waits while the reader is a window behind. One sender at a time."""
        data = frame if isinstance(frame, bytes) else frames.dump(frame)
        await self.outlet.send(Kind.FRAME, data)

    def abort(self, why: ZunoError) -> None:
        if self.aborted is None:
            self.aborted = why
            if self.task:
                self.task.cancel()
