"""The bus's link over NATS."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from zuno_bus.connection import NATS_ERRORS, Address, Client, Subscription, dial
from zuno_bus.keys import Credentials
from zuno_bus.ledgers import Ledgers
from zuno_bus.link import Consumer, Receiver, Unsubscribe, Wake
from zuno_bus.tasks import Tasks
from zuno_proto.errors import ZunoError

log = logging.getLogger(__name__)

REDIAL_SECONDS = 1.0
FLUSH_SECONDS = 5


@dataclass(eq=False)
class _Wanted:
    subject: str
    queue: str
    receive: Receiver
    live: Subscription | None = None


class NatsLink:
    def __init__(self, address: Address, credentials: Credentials) -> None:
        self.wake: Wake | None = None
        self.on_reconnect: Callable[[], None] = lambda: None
        self._address = address
        self._credentials = credentials
        self._nats = Client()
        self.max_payload = self._nats.max_payload
        self._ledgers = Ledgers(address, credentials)
        self._wanted: list[_Wanted] = []
        self._tasks = Tasks()
        self._closing = False

    @classmethod
    async def open(cls, address: Address, credentials: Credentials) -> Self:
        link = cls(address, credentials)
        await link._dial()
        return link

    @property
    def connected(self) -> bool:
        return self._nats.is_connected

    def publish(self, subject: str, data: bytes, reply: str = "") -> None:
        self._nats.post(subject, data, reply)

    async def subscribe(self, subject: str, receive: Receiver, queue: str = "") -> Unsubscribe:
        wanted = _Wanted(subject, queue, receive)
        self._wanted.append(wanted)
        wanted.live = await self._nats.listen(subject, queue, receive)

        async def unsubscribe() -> None:
            self._wanted.remove(wanted)
            with suppress(*NATS_ERRORS):
                if wanted.live:
                    await wanted.live.unsubscribe()
                if self.connected:
                    await self.flush()  # for the requests that were already on their way

        return unsubscribe

    async def flush(self) -> None:
        # nats-py writes its PING ahead of buffered commands, so only the second is a barrier.
        await self._nats.flush(FLUSH_SECONDS)
        await self._nats.flush(FLUSH_SECONDS)

    async def append(self, subject: str, data: bytes) -> None:
        await self._ledgers.append(subject, data)

    async def consume(self, subject: str, take: Consumer) -> None:
        await self._ledgers.consume(subject, take)

    async def close(self) -> None:
        self._closing = True
        await self._tasks.cancel()
        await self._ledgers.close()
        with suppress(*NATS_ERRORS):
            if self.connected:
                await self.flush()
        with suppress(*NATS_ERRORS):
            await self._nats.close()

    async def _dial(self) -> None:
        credentials = self._credentials
        self._nats = await dial(
            self._address, credentials, credentials.jwt, self._reconnected, self._closed
        )
        self.max_payload = self._nats.max_payload

    async def _reconnected(self) -> None:
        log.info("Reconnected to NATS.")
        self.max_payload = self._nats.max_payload
        self.on_reconnect()

    async def _closed(self) -> None:
        # After some protocol errors nats-py closes for good instead of reconnecting.
        if not self._closing:
            self._tasks.spawn(self._rebuild())

    async def _rebuild(self) -> None:
        while not self.connected:
            await asyncio.sleep(REDIAL_SECONDS)
            with suppress(ZunoError):
                await self._dial()
        for wanted in self._wanted:
            wanted.live = await self._nats.listen(wanted.subject, wanted.queue, wanted.receive)
        await self._reconnected()
