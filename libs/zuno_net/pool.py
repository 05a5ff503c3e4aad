"""Connections, kept for each proxy route, without aiohttp's limits on long and many streams."""

import ssl
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import unquote, urlsplit

import aiohttp
from aiohttp_socks import ProxyConnector, ProxyType
from yarl import URL

from zuno_net import faults, tls
from zuno_net.proxies import proxy_for

Headers = Mapping[str, str] | Iterable[tuple[str, str]]

IDLE_SECONDS = 50.0  # under the 60 s after which most load balancers drop a quiet connection
MAX_HEADER_BYTES = 64 * 2**10
READ_BUFFER_BYTES = 64 * 2**10  # reading pauses at twice this, until the caller catches up


@dataclass(frozen=True, slots=True)
class Destination:
    """A URL with its route worked out, to be used for any number of requests."""

    url: URL = field(repr=False)
    proxy: str | None = field(repr=False)
    trust: ssl.SSLContext | bool

    def fault(self, error: BaseException) -> faults.NetworkError:
        return faults.translate(error, str(self.url), self.proxy)


class Pool:
    """Follows no redirect, keeps no cookie, and limits only the time taken to connect."""

    def __init__(self, env: Mapping[str, str], trust: ssl.SSLContext | None = None) -> None:
        self._env = env
        self._trust = trust
        self._sessions: dict[str | None, aiohttp.ClientSession] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    def destination(self, url: str) -> Destination:
        """`url` is sent as it is written, since a signature may cover its escapes."""
        proxy = proxy_for(url, self._env)
        secure = url.startswith("https:") or (proxy or "").startswith("https:")
        # Loading the authorities takes tens of milliseconds, which plain HTTP need not pay.
        trust = (self._trust or tls.trust(self._env)) if secure else True
        return Destination(URL(url, encoded=True), proxy, trust)

    async def request(
        self, method: str, to: Destination, headers: Headers, body: bytes, *, inflate: bool = True
    ) -> aiohttp.ClientResponse:
        """Return at the response's headers. The caller reads it to its end, or closes it."""
        session = self._sessions.get(to.proxy) or self._open(to.proxy)
        try:
            return await session.request(
                method,
                to.url,
                headers=headers,
                data=body or None,
                ssl=to.trust,
                allow_redirects=False,
                auto_decompress=inflate,
            )
        except faults.FOREIGN as error:
            raise to.fault(error) from None

    def _open(self, proxy: str | None) -> aiohttp.ClientSession:
        socks = proxy if proxy and proxy.startswith("socks") else None
        limits: dict[str, Any] = {"limit": 0, "keepalive_timeout": IDLE_SECONDS}
        session = self._sessions[proxy] = aiohttp.ClientSession(
            connector=_socks(socks, limits) if socks else aiohttp.TCPConnector(**limits),
            proxy=None if socks else proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, connect=faults.CONNECT_SECONDS),
            read_bufsize=READ_BUFFER_BYTES,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        return session


async def read_some(response: aiohttp.ClientResponse, source: Destination) -> bytes:
    """All that has arrived since the last read, waiting if nothing has. Empty at the end."""
    content = response.content
    if content is aiohttp.EMPTY_PAYLOAD:
        return b""
    unread = content._buffer
    try:
        if not (unread or content.is_eof() or content.exception()):
            await content._wait("read_some")
        if len(unread) > 1:
            # Each delta is an HTTP chunk, and aiohttp would restart its parser for each one.
            unread.append(_take_all(unread))
        return await content.readany()
    except faults.FOREIGN as error:
        # aiohttp reports a cut ahead of the bytes before it, which may hold the whole answer.
        if unread:
            return _take_all(unread)
        raise source.fault(error) from None


def _take_all(pieces: deque[bytes]) -> bytes:
    data = b"".join(pieces)
    pieces.clear()
    return data


def _socks(proxy: str, limits: dict[str, Any]) -> ProxyConnector:
    parts = urlsplit(proxy)
    return ProxyConnector(
        host=parts.hostname or "",
        port=parts.port or 0,
        proxy_type=ProxyType.SOCKS4 if parts.scheme.startswith("socks4") else ProxyType.SOCKS5,
        username=unquote(parts.username or "") or None,
        password=unquote(parts.password or "") or None,
        rdns=parts.scheme in ("socks4a", "socks5h"),
        **limits,
    )
