"""Opening a nats-py connection, with settings that suit long streams."""

import asyncio
import logging
import os
import ssl
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from zuno_bus import keys
from zuno_bus.link import Receiver
from zuno_bus.splitter import Splitter
from zuno_proto.base import Model
from zuno_proto.errors import Code, ZunoError

# nats-py imports aiohttp for WebSockets, which we never use. That is a third of a command's
# start-up, and a None in sys.modules makes it do without.
_hide_aiohttp = sys.modules.setdefault("aiohttp", None) is None  # type: ignore[arg-type]
try:
    import nats.aio.client
    import nats.errors
    from nats.aio.subscription import Subscription
finally:
    if _hide_aiohttp:
        del sys.modules["aiohttp"]

__all__ = [
    "NATS_ERRORS",
    "Address",
    "Client",
    "Subscription",
    "dial",
    "host_and_port",
    "is_loopback",
    "trusting",
]

log = logging.getLogger(__name__)

NATS_ERRORS = (nats.errors.Error, OSError, TimeoutError)
MAX_PENDING = 2**28  # bytes that wait for a connection
Callback = Callable[[], Awaitable[None]]


class Client(nats.aio.client.Client):
    """Can hand messages over as they are read, so in their order across subscriptions.

    nats-py has a queue and a task for each subscription, and another pair for writing. Going round
    them takes some of its private names, which is why pyproject.toml bounds its version.
    """

    def __init__(self) -> None:
        super().__init__()
        self._receivers: dict[int, Receiver] = {}
        self._writing = False
        self._answers: dict[str, asyncio.Future[bytes]] = {}
        self._answers_at = ""

    async def listen(self, subject: str, queue: str, receive: Receiver) -> Subscription:
        """`receive` still gets what was on its way when the subscription ended."""
        self._receivers[self._sid + 1] = receive
        return await self.subscribe(subject, queue)

    def post(self, subject: str, data: bytes, reply: str) -> None:
        """Publish. All that one turn of the loop posts is written together, or on reconnecting."""
        if len(data) > self._max_payload or self._pending_data_size > MAX_PENDING:
            # As with any lost message, the other end notices the gap or the silence.
            log.warning("A message of %d bytes was not sent.", len(data))
            return
        head = f"PUB {subject} {reply} {len(data)}\r\n".encode()
        self._pending += (head, data, b"\r\n")
        self._pending_data_size += len(head) + len(data) + 2
        if not self._writing:
            self._writing = True
            asyncio.get_running_loop().call_soon(self._write)

    async def ask(self, subject: str, data: bytes, seconds: float) -> bytes:
        """nats-py's `request` at a fifth of its cost. The answer is empty if nobody listens."""
        if not self._answers_at:
            self._answers_at = f"{self.new_inbox()}."
            await self.listen(f"{self._answers_at}*", "", self._answered)
        reply = self._answers_at + os.urandom(8).hex()
        answer = self._answers[reply] = asyncio.Future[bytes]()
        self.post(subject, data, reply)
        try:
            async with asyncio.timeout(seconds):
                return await answer
        finally:
            del self._answers[reply]

    def _answered(self, subject: str, _reply: str, data: bytes) -> None:
        if (answer := self._answers.get(subject)) and not answer.done():
            answer.set_result(data)

    def _write(self) -> None:
        self._writing = False
        if self._transport and self.is_connected:
            pending, self._pending, self._pending_data_size = self._pending, [], 0
            try:
                self._transport.write(b"".join(pending))
            except (OSError, RuntimeError) as error:  # the reader will find it closed too
                log.debug("%s", error)

    async def _read_loop(self) -> None:
        """nats-py starts this for each connection, and reads only what is not ours."""
        reader: Any = self._transport._io_reader  # type: ignore[union-attr]
        early = bytes(reader._buffer)
        reader._buffer.clear()
        reader.feed_data = Splitter(self._receivers, reader.feed_data).feed
        reader.feed_data(early)
        await super()._read_loop()


class Address(Model):
    url: str  # nats://host:port, or tls://host:port
    ca: str | None = None  # PEM; the system's trust store if there is none
    tls_name: str | None = None  # the name in the certificate, if it is not the URL's host

    @property
    def netloc(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def dial(
    address: Address,
    credentials: keys.Credentials,
    jwt: str,
    reconnected: Callback | None = None,
    closed: Callback | None = None,
) -> Client:
    """Fail at once if the server is not there. Once connected, reconnect without limit."""
    client = Client()
    try:
        await client.connect(
            address.url,
            name=credentials.identity.sender,
            user_jwt_cb=jwt.encode,
            signature_cb=lambda nonce: keys.sign(credentials.seed, nonce.encode()),
            inbox_prefix=credentials.identity.inbox.rstrip("."),
            tls=trusting(address.ca) if address.url.startswith("tls://") else None,
            tls_hostname=address.tls_name,
            error_cb=_log_error,
            allow_reconnect=False,
            max_reconnect_attempts=1,  # nats-py applies it to the first connection too
            reconnect_time_wait=0.25,  # type: ignore[arg-type]
            connect_timeout=5,
            ping_interval=5,
            max_outstanding_pings=3,
            # Streams have their own windows. Past this size a publish would wait, and nats-py
            # swallows a cancellation that arrives while it does.
            pending_size=MAX_PENDING,
            skip_subject_validation=True,
        )
    except NATS_ERRORS as error:
        with suppress(Exception):
            await client.close()
        raise _refusal(address, error) from None
    client.options |= {"allow_reconnect": True, "max_reconnect_attempts": -1}
    client._reconnected_cb = reconnected
    client._closed_cb = closed
    return client


def trusting(ca: str | None) -> ssl.SSLContext:
    """Trust only this certificate, whether or not it is a root; or else the system's store."""
    context = ssl.create_default_context(cadata=ca)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _refusal(address: Address, error: Exception) -> ZunoError:
    where = f"NATS at {address.netloc}"
    if "authorization" in str(error).lower():
        return ZunoError(Code.UNAUTHORIZED, f"{where} refused these credentials.")
    if isinstance(error, ssl.SSLError):
        return ZunoError(Code.MISCONFIGURED, f"{where} failed the TLS check: {error.reason}.")
    return ZunoError(Code.UNAVAILABLE, f"{where} is not answering. Is it running?")


async def _log_error(error: Exception) -> None:
    lost = isinstance(error, OSError | nats.errors.StaleConnectionError)
    log.log(logging.DEBUG if lost else logging.WARNING, "%s", error)
