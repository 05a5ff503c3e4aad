"""Connections, kept for each host and proxy route, and not limited in number."""

import asyncio
import socket
import ssl
import time
from collections.abc import Hashable, Mapping
from functools import partial
from ipaddress import ip_address
from typing import Self
from weakref import WeakSet

from yarl import URL

from zuno_net import faults, tls
from zuno_net.connection import Connection
from zuno_net.destination import Destination
from zuno_net.faults import NetworkError
from zuno_net.names import Names
from zuno_net.proxies import proxy_for
from zuno_net.response import Response
from zuno_net.tunnel import Host, Link, reach

IDLE_SECONDS = 50.0  # under the 60 s after which most load balancers drop a quiet connection
SWEEP_SECONDS = 5.0


class Pool:
    """Follows no redirect, keeps no cookie, and limits only the time taken to connect.

    A network fault is a `NetworkError`. A bad proxy or certificate variable is a `ZunoError`.
    """

    def __init__(self, env: Mapping[str, str], trust: ssl.SSLContext | None = None) -> None:
        self._env = env
        self._given_trust = trust
        self._names = Names()
        self._connections = WeakSet[Connection]()
        self._idle: dict[Hashable, list[Connection]] = {}  # the latest used is last
        self._sweep: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        self._sweep, self._idle = None, {}
        for connection in list(self._connections):
            connection.close()
        await asyncio.sleep(0)  # in which the loop closes their sockets

    def destination(self, url: str) -> Destination:
        """`url` is sent as it is written, since a signature may cover its escapes."""
        proxy = proxy_for(url, self._env)
        # Loading the authorities takes tens of milliseconds, which plain HTTP need not pay.
        if url.startswith("https:") or (proxy or "").startswith("https:"):
            self._trust()  # so that a bad file is reported before anything is sent
        return Destination(URL(url, encoded=True), proxy)

    async def request(
        self,
        method: str,
        to: Destination,
        headers: Mapping[str, str],
        body: bytes,
        *,
        inflate: bool = True,
    ) -> Response:
        """Return at the response's headers. Not for HEAD, whose answer would seem cut short."""
        head = to.head(method, headers, len(body))
        reused = self._take_idle(to)
        while True:
            connection = reused or await self._connect(to)
            response = connection.send(to, head, body, inflate=inflate)
            try:
                await response.head()
                return response
            except BaseException as error:
                response.close()
                # The server may have been closing it just then. Only a GET is safe to send twice.
                if not (reused and method == "GET" and isinstance(error, NetworkError)):
                    raise
            reused = None

    def _take_idle(self, to: Destination) -> Connection | None:
        waiting = self._idle.get(to.route)
        while waiting:
            if (connection := waiting.pop()).is_open:
                return connection
        return None

    async def _connect(self, to: Destination) -> Connection:
        link = Link(self._names.look_up)
        try:
            async with asyncio.timeout(faults.CONNECT_SECONDS):
                host = await self._host_of(to)
                await reach(link, to.url, host, to.proxy, self._trust, forwarded=to.forwarded)
            connection = Connection(link, partial(self._keep, to.route))
        except BaseException as error:
            link.close()
            if isinstance(error, (NetworkError, *faults.FOREIGN)):
                raise to.fault(error) from None
            raise
        self._connections.add(connection)
        return connection

    async def _host_of(self, to: Destination) -> Host:
        host = to.url.raw_host or ""
        try:
            return ip_address(host)
        except ValueError:
            if not (to.proxy or "").startswith(("socks4:", "socks5:")):
                return host
        found = await self._names.look_up(host)
        # IPv4 first: SOCKS4 has nothing else, and we cannot tell whether the proxy has IPv6.
        return ip_address(min(found, key=lambda each: each[0] != socket.AF_INET)[4][0])

    def _trust(self) -> ssl.SSLContext:
        return self._given_trust or tls.trust(self._env)

    def _keep(self, route: Hashable, connection: Connection) -> None:
        connection.idle_since = time.monotonic()
        self._idle.setdefault(route, []).append(connection)
        if self._sweep is None:
            self._sweep_later()

    def _sweep_later(self) -> None:
        self._sweep = asyncio.get_running_loop().call_later(SWEEP_SECONDS, self._close_stale)

    def _close_stale(self) -> None:
        oldest = time.monotonic() - (IDLE_SECONDS - SWEEP_SECONDS)
        for route, waiting in list(self._idle.items()):
            for connection in waiting:
                if connection.idle_since < oldest:
                    connection.close()
            waiting[:] = (connection for connection in waiting if connection.is_open)
            if not waiting:
                del self._idle[route]
        self._sweep = None
        if self._idle:
            self._sweep_later()
