"""httpx's API on our connections, for every request but a model's."""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from zuno_net.destination import Destination
from zuno_net.faults import CONNECT_SECONDS, NetworkError
from zuno_net.pool import Pool
from zuno_net.proxies import public_form
from zuno_net.response import Response
from zuno_proto import USER_AGENT

READ_SECONDS = 60.0
FRAMING = ("content-length", "transfer-encoding")  # the body goes whole, and the pool measures it
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def open_client(env: Mapping[str, str], trust: ssl.SSLContext | None = None) -> httpx.AsyncClient:
    """A client that follows no redirect, keeps no cookie, and routes by `proxy_for`.

    A network fault is an `httpx.TransportError` whose text is safe to show. A bad proxy or
    certificate variable is a `ZunoError`. `timeout=` bounds the wait for the headers and each read.
    """
    return httpx.AsyncClient(
        transport=_Transport(Pool(env, trust)),
        trust_env=False,
        follow_redirects=False,
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        timeout=httpx.Timeout(READ_SECONDS, connect=CONNECT_SECONDS),
        headers={"user-agent": USER_AGENT},
    )


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.scheme not in ("http", "https") or not request.url.host:
            raise httpx.UnsupportedProtocol("The URL must start with http:// or https://.")
        # httpx has already turned a URL's user and password into a header.
        to = self._pool.destination(str(request.url.copy_with(username=None, password=None)))
        headers = {name: value for name, value in request.headers.items() if name not in FRAMING}
        for name, value in headers.items():
            if CONTROL_CHARACTER.search(value):
                raise httpx.LocalProtocolError(f"The {name} header holds a control character.")
        body = await request.aread()
        seconds = request.extensions.get("timeout", {}).get("read")
        with _as_httpx(to, seconds, httpx.ConnectError):
            async with asyncio.timeout(seconds):
                response = await self._pool.request(
                    request.method, to, headers, body, inflate=False
                )
        return httpx.Response(
            response.status, headers=response.raw_headers, stream=_Body(response, to, seconds)
        )

    async def aclose(self) -> None:
        await self._pool.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: Response, source: Destination, seconds: float | None) -> None:
        self._response = response
        self._source = source
        self._seconds = seconds

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            with _as_httpx(self._source, self._seconds, httpx.ReadError):
                async with asyncio.timeout(self._seconds):
                    chunk = await self._response.read()
            if not chunk:
                return
            yield chunk

    async def aclose(self) -> None:
        self._response.close()


@contextmanager
def _as_httpx(
    peer: Destination, seconds: float | None, kind: type[httpx.TransportError]
) -> Iterator[None]:
    try:
        yield
    except NetworkError as error:
        raise kind(str(error)) from None
    except TimeoutError:
        where = public_form(str(peer.url))
        raise httpx.ReadTimeout(f"{where} sent nothing for {seconds:g} seconds.") from None
