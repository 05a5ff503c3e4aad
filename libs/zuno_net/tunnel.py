"""A byte stream to one host, directly or through a proxy.

The handshakes are written here because the libraries cannot tell a proxy's refusal from a dropped
connection, nor tunnel to an address and then verify a name.
"""

import asyncio
import re
import socket
import ssl
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import urlsplit

from aiohappyeyeballs import start_connection
from yarl import URL

from zuno_net import names, proxies
from zuno_net.faults import NetworkError

Host = IPv4Address | IPv6Address | str  # a name is for the proxy to resolve

NEXT_ADDRESS_SECONDS = 0.25  # after which a host's next address is tried beside the last
STATUS_LINE = re.compile(rb"HTTP/1\.\d (\d{3})")

# A proxy's answers that another try may change. 501 says that it has no CONNECT at all.
PASSING_CONNECT_STATUSES = frozenset({408, 429, *range(500, 600)}) - {501}
# A general failure, an unreachable network or host, a refusal, an expiry.
PASSING_SOCKS5_REPLIES = frozenset({0x01, 0x03, 0x04, 0x05, 0x06})
PASSING_SOCKS4_REPLIES = frozenset({0x5B})  # "rejected or failed"


class AddressRefused(NetworkError):
    """The proxy will not reach this address, but might reach another of the same host."""

    def __init__(self, message: str) -> None:
        super().__init__(message, lasting=True)


class _Reading(asyncio.StreamReaderProtocol):
    def eof_received(self) -> bool:
        """Close, so that whoever gets the link next can see that it has ended."""
        super().eof_received()
        return False


class Link:
    """A connection that can be wrapped in TLS, more than once."""

    socket: socket.socket

    def __init__(self, look_up: names.LookUp = names.look_up) -> None:
        self.reader = asyncio.StreamReader()
        self._look_up = look_up
        self._layers: list[asyncio.Transport] = []

    async def dial(self, host: str, port: int) -> None:
        found = [
            (family, kind, number, name, (at[0], port, *at[2:]))
            for family, kind, number, name, at in await self._look_up(host)
        ]
        self.socket = await start_connection(found, happy_eyeballs_delay=NEXT_ADDRESS_SECONDS)
        protocol = _Reading(self.reader)
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_connection(lambda: protocol, sock=self.socket)
        self._layers.append(transport)

    async def secure(self, trust: ssl.SSLContext, name: str) -> None:
        # A new reader, so that bytes which came before the handshake cannot pass as verified.
        self.reader = asyncio.StreamReader()
        protocol = _Reading(self.reader)
        loop = asyncio.get_running_loop()
        transport = await loop.start_tls(self._open(), protocol, trust, server_hostname=name)
        if transport is None:
            raise EOFError
        protocol.connection_made(transport)
        self._layers.append(transport)

    def send(self, data: bytes) -> None:
        self._open().write(data)

    def hand_over(self, protocol: asyncio.Protocol) -> asyncio.Transport:
        """From now on `protocol` gets all that comes."""
        transport = self._open()
        transport.set_protocol(protocol)
        return transport

    @property
    def tcp(self) -> asyncio.Transport:
        """The one to pause: a TLS layer that is paused drops what it holds when the peer closes."""
        return self._layers[0]

    @property
    def unsent(self) -> int:
        return sum(layer.get_write_buffer_size() for layer in self._layers)

    def close(self) -> None:
        for layer in self._layers:
            layer.abort()

    def _open(self) -> asyncio.Transport:
        if self._layers[-1].is_closing():
            raise EOFError
        return self._layers[-1]


async def reach(
    link: Link,
    url: URL,
    host: Host,
    proxy: str | None,
    trust: Callable[[], ssl.SSLContext],
    *,
    forwarded: bool = False,
) -> None:
    """Connect to `url` at `host`, or only as far as the proxy if requests are `forwarded` by it."""
    if proxy is None:
        await link.dial(str(host), url.port or 0)
    else:
        via = urlsplit(proxy)
        await link.dial(via.hostname or "", via.port or 0)
        if via.scheme == "https":
            await link.secure(trust(), via.hostname or "")
        if not forwarded:
            await _negotiate(link, proxy, host, url.port or 0)
    if url.scheme == "https":
        await link.secure(trust(), (url.raw_host or "").rstrip("."))


async def _negotiate(link: Link, proxy: str, host: Host, port: int) -> None:
    """Ask the proxy at the other end of `link` for a tunnel."""
    user, password = proxies.login(proxy)
    if proxy.startswith("socks4"):
        await _socks4(link, host, port, user)
    elif proxy.startswith("socks5"):
        await _socks5_login(link, user, password)
        await _socks5(link, host, port)
    else:
        await _connect(link, host, port, proxies.authorization(proxy))


def _refusal(answer: str, *, passing: bool = False, one_address: bool = False) -> NetworkError:
    message = f"The proxy {answer}."
    return AddressRefused(message) if one_address else NetworkError(message, lasting=not passing)


async def _connect(link: Link, host: Host, port: int, authorization: str) -> None:
    target = f"[{host}]:{port}" if isinstance(host, IPv6Address) else f"{host}:{port}"
    link.send(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{authorization}\r\n".encode())
    try:
        status = 100
        while status < 200:
            line = STATUS_LINE.match(await link.reader.readuntil(b"\n"))
            if not line:
                raise _refusal("did not answer in HTTP")
            status = int(line[1])
            while status < 300 and (await link.reader.readuntil(b"\n")).strip():
                pass
    except asyncio.LimitOverrunError:
        raise _refusal("did not answer in HTTP") from None
    if status >= 300:
        raise _refusal(
            f"answered CONNECT with status {status}",
            passing=status in PASSING_CONNECT_STATUSES,
            one_address=status in (403, 404),
        )


async def _socks4(link: Link, host: Host, port: int, user: bytes) -> None:
    if isinstance(host, IPv4Address):
        target = host.packed + user
    elif isinstance(host, str):  # SOCKS4a: an address that cannot exist announces a name
        target = b"\0\0\0\1" + user + b"\0" + host.encode("idna")
    else:
        raise _refusal("speaks SOCKS4, which cannot reach an IPv6 address")
    link.send(b"\4\1" + port.to_bytes(2) + target + b"\0")
    version, reply, *_ = await link.reader.readexactly(8)
    if version != 0:
        raise _refusal("did not answer in SOCKS4")
    if reply != 0x5A:
        raise _refusal(f"gave SOCKS4 reply {reply:#04x}", passing=reply in PASSING_SOCKS4_REPLIES)


async def _socks5_login(link: Link, user: bytes, password: bytes) -> None:
    if max(len(user), len(password)) > 255:
        raise _refusal("cannot take a user name or password of over 255 bytes")
    link.send(b"\5\2\0\2" if user else b"\5\1\0")
    version, method = await link.reader.readexactly(2)
    if version != 5:
        raise _refusal("did not answer in SOCKS5")
    if method == 2 and user:
        link.send(bytes([1, len(user), *user, len(password), *password]))
        if (await link.reader.readexactly(2))[1] != 0:
            raise _refusal("refused the user name and password")
    elif method != 0:
        raise _refusal("wants a login. Put user:password@ in its URL")


async def _socks5(link: Link, host: Host, port: int) -> None:
    if not isinstance(host, str):
        target = bytes([1 if host.version == 4 else 4]) + host.packed
    elif len(name := host.encode("idna")) <= 255:
        target = bytes([3, len(name)]) + name
    else:
        raise _refusal("cannot take a host name of over 255 bytes")
    link.send(b"\5\1\0" + target + port.to_bytes(2))
    version, reply = await link.reader.readexactly(2)
    if version != 5:
        raise _refusal("did not answer in SOCKS5")
    if reply != 0:
        raise _refusal(
            f"gave SOCKS5 reply {reply:#04x}",
            passing=reply in PASSING_SOCKS5_REPLIES,
            one_address=reply in (0x02, 0x08),
        )
    # The rest is the proxy's own address and port.
    _, family = await link.reader.readexactly(2)
    length = {1: 4, 4: 16}.get(family) or (await link.reader.readexactly(1))[0]
    await link.reader.readexactly(length + 2)
