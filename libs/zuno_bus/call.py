"""One request, as the service that answers it sees it."""

import asyncio
import math
import time
from collections.abc import Coroutine

from zuno_bus import frames
from zuno_bus.addresses import Identity
from zuno_bus.frames import Ask, Kind, Say
from zuno_bus.post import Post
from zuno_proto.base import Model
from zuno_proto.errors import Code, ZunoError
from zuno_proto.team import Member

UPLOAD_SECONDS = 15


class Outlet:
    """Sends to one inbox, in chunks that fit, never more than a window ahead of the reader."""

    def __init__(self, post: Post, subject: str, offset: int = 0) -> None:
        self.subject = subject
        self.offset = offset
        self.upload: asyncio.Future[bytes] | None = None
        self._post = post
        self._service = post.service
        self._chunk = post.chunk
        self._read = offset
        self._room: asyncio.Event | None = None

    def credit(self, offset: int) -> None:
        self._read = max(self._read, offset)
        if self._room:
            self._room.set()

    def offer(self, frame: bytes) -> bool:
        """Send a frame, unless that would take waiting or more than one message."""
        if self._full or len(frame) > self._chunk:
            return False
        self._post.bundle(self.subject, Say(Kind.FRAME, self._service, frame, self.offset))
        self.offset += len(frame) + frames.FRAME_COST
        return True

    async def send(self, kind: Kind, data: bytes, head_size: int = 0, relayed: int = 0) -> None:
        limit, start = self._chunk, 0
        while len(data) - start > limit:
            await self._wait_for_room()
            self._emit(Say(Kind.MORE, self._service, data[start : start + limit]))
            start += limit
        if kind is not Kind.REPLY:
            await self._wait_for_room()
        self._emit(Say(kind, self._service, data[start:], 0, head_size, relayed, start // limit))

    async def pull(self, instance: str, size: int) -> bytes:
        """The last `size` bytes of what the reader has to give."""
        chunks, lacking = [], size
        while lacking > 0:
            self.upload = asyncio.get_running_loop().create_future()
            self.signal(Kind.PULL, instance.encode(), lacking)
            try:
                async with asyncio.timeout(UPLOAD_SECONDS):
                    chunks.append(await self.upload)
            except TimeoutError:
                message = "Part of the request was lost on the bus. Try again."
                raise ZunoError(Code.UNAVAILABLE, message) from None
            lacking -= len(chunks[-1]) or frames.MAX_BODY
        self.upload = None
        if lacking:
            raise ZunoError(Code.INVALID, "The request's chunks do not add up to its size.")
        return b"".join(chunks)

    def signal(self, kind: Kind, data: bytes, offset: int = 0) -> None:
        """Send outside the numbered stream, whatever the reader has yet to read."""
        self._post.send(self.subject, Say(kind, self._service, data, offset))

    @property
    def _full(self) -> bool:
        return self.offset - self._read > frames.WINDOW

    async def _wait_for_room(self) -> None:
        while self._full:
            self._room = asyncio.Event()
            await self._room.wait()

    def _emit(self, say: Say) -> None:
        say.offset = self.offset
        self.offset += len(say.data) + frames.FRAME_COST
        self._post.send(self.subject, say)


class Call:
    """What a handler knows of its caller, and its way to send frames.

    When the caller cancels or vanishes, the handler's task is cancelled, once. A handler may catch
    that and still return a reply, which `Stream.stop` waits for.
    """

    def __init__(self, caller: Identity, ask: Ask, replies: Outlet, outlet: Outlet) -> None:
        self.caller = caller
        self.request_id = ask.request_id
        self.blob = b""
        self.held = ask.held  # the size of a blob that has stayed with the caller
        self.replies = replies
        self.outlet = outlet
        self.identified: Member | None = None
        self.deadline = math.inf if ask.timeout is None else time.monotonic() + ask.timeout
        self.silent_ticks = 0
        self.share = 0  # of the replica's room
        self.task: asyncio.Task[None] | None = None
        self.aborted: ZunoError | None = None

    @property
    def member(self) -> Member:
        if self.identified is None:
            raise ZunoError(Code.UNAUTHORIZED, "This request needs a member's token.")
        return self.identified

    @property
    def blob_size(self) -> int:
        return self.held or len(self.blob)

    def send(self, frame: Model | bytes) -> Coroutine[None, None, None]:
        """Send one frame. Waits while the reader is a window behind. One sender at a time."""
        data = frame if isinstance(frame, bytes) else frames.dump(frame)
        return self.outlet.send(Kind.FRAME, data)

    def abort(self, why: ZunoError) -> None:
        if self.aborted is None:
            self.aborted = why
            if self.task:
                self.task.cancel()
