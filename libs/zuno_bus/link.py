"""What the bus needs from a broker."""

from collections.abc import Awaitable, Callable
from typing import Protocol

# Takes the subject, the reply subject and the payload. It never blocks, so one slow request
# cannot hold up a subscription. One sender's messages come in order, whatever their subjects.
# An empty payload is the broker saying that nobody listens.
Receiver = Callable[[str, str, bytes], None]
Wake = Callable[[str], Awaitable[None]]
Unsubscribe = Callable[[], Awaitable[None]]
Consumer = Callable[[list[bytes]], Awaitable[None]]


class Link(Protocol):
    wake: Wake | None  # starts a service that has not been asked before
    on_reconnect: Callable[[], None]
    max_payload: int

    @property
    def connected(self) -> bool: ...

    def publish(self, subject: str, data: bytes, reply: str = "") -> None:
        """Never waits: streams have windows of their own."""

    async def subscribe(self, subject: str, receive: Receiver, queue: str = "") -> Unsubscribe: ...

    async def flush(self) -> None:
        """Return once the broker has seen everything sent so far."""

    async def append(self, subject: str, data: bytes) -> None:
        """Return once the record is stored."""

    async def consume(self, subject: str, take: Consumer) -> None:
        """Hand over records from now on. A batch comes again unless `take` returns."""

    async def close(self) -> None: ...
