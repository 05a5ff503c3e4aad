"""A byte stream to one IP address, directly or through a proxy that is never told a name.

The handshakes are written here because the libraries cannot tell a proxy's refusal from a dropped
connection, nor tunnel to an address and then verify a name.
"""

import asyncio
import base64
import re
import ssl
from urllib.parse import unquote_to_bytes, urlsplit

from zuno_net import faults
from zuno_net.faults import NetworkError
from zuno_net.public.addresses import Address

STATUS_LINE = re.compile(rb"HTTP/1\.\d (\d{3})")


class AddressRefused(NetworkError):
    """The proxy will not reach this address, but might reach another of the same host."""

    def __init__(self, message: str) -> None:
        super().__init__(message, lasting=True)


class Link:
    """A connection that can be wrapped in TLS, more than once."""

    def __init__(self) -> None:
        self.reader = asyncio.StreamReader()
        self._layers: list[asyncio.Transport] = []

    async def dial(self, host: str, port: int) -> None:
        protocol = asyncio.StreamReaderProtocol(self.reader)
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_connection(lambda: protocol, host, port)
        self._layers.append(transport)

    async def secure(self, trust: ssl.SSLContext, name: str) -> None:
        # A new reader, so that bytes which came before the handshake cannot pass as verified.
        self.reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(self.reader)
        loop = asyncio.get_running_loop()
        transport = await loop.start_tls(self._open(), protocol, trust, server_hostname=name)
        if transport is None:
            raise EOFError
        protocol.connection_made(transport)
        self._layers.append(transport)

    def send(self, data: bytes) -> None:
        self._open().write(data)

    def close(self) -> None:
        if self._layers:
            self._layers[0].abort()

    def _open(self) -> asyncio.Transport:
        if self._layers[-1].is_closing():
            raise EOFError
        return self._layers[-1]


async def negotiate(link: Link, proxy: str, address: Address, port: int) -> None:
    """Ask the proxy at the other end of `link` for a tunnel."""
    parts = urlsplit(proxy)
    user, password = unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or "")
    if parts.scheme.startswith("socks4"):
        await _socks4(link, address, port, user)
    elif parts.scheme.startswith("socks5"):
        await _socks5_login(link, user, password)
        await _socks5(link, address, port)
    else:
        await _connect(link, address, port, user, password)


def _refusal(answer: str, *, passing: bool = False, one_address: bool = False) -> NetworkError:
    message = f"The proxy {answer}."
    return AddressRefused(message) if one_address else NetworkError(message, lasting=not passing)


async def _connect(link: Link, address: Address, port: int, user: bytes, password: bytes) -> None:
    # Plain HTTP is tunnelled too: a forwarding proxy would replace Host with the address.
    target = f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
    head = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n".encode()
    if user or password:
        head += b"Proxy-Authorization: Basic %s\r\n" % base64.b64encode(user + b":" + password)
    link.send(head + b"\r\n")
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
            passing=status in faults.PASSING_CONNECT_STATUSES,
            one_address=status in (403, 404),
        )


async def _socks4(link: Link, address: Address, port: int, user: bytes) -> None:
    link.send(b"\4\1" + port.to_bytes(2) + address.packed + user + b"\0")
    version, reply, *_ = await link.reader.readexactly(8)
    if version != 0:
        raise _refusal("did not answer in SOCKS4")
    if reply != 0x5A:
        raise _refusal(
            f"gave SOCKS4 reply {reply:#04x}", passing=reply in faults.PASSING_SOCKS4_REPLIES
        )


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


async def _socks5(link: Link, address: Address, port: int) -> None:
    link.send(
        bytes([5, 1, 0, 1 if address.version == 4 else 4]) + address.packed + port.to_bytes(2)
    )
    version, reply = await link.reader.readexactly(2)
    if version != 5:
        raise _refusal("did not answer in SOCKS5")
    if reply != 0:
        raise _refusal(
            f"gave SOCKS5 reply {reply:#04x}",
            passing=reply in faults.PASSING_SOCKS5_REPLIES,
            one_address=reply in (0x02, 0x08),
        )
    # The rest is the proxy's own address and port.
    _, family = await link.reader.readexactly(2)
    length = {1: 4, 4: 16}.get(family) or (await link.reader.readexactly(1))[0]
    await link.reader.readexactly(length + 2)
