"""Real local proxies that can reach only the loopback ports a test gives them.

    with Proxy("socks5", credentials=("me", "pw")) as proxy:
        proxy.routes["api.vendor.test:443"] = provider.port    # or "host" for any port, or "*"
        proxy.refusals["93.184.216.34"] = 0x02                 # the same keys
        env = {"ALL_PROXY": proxy.url}
        ...
        assert proxy.targets == ["api.vendor.test:443"]

The kinds are "http" (absolute-form requests and CONNECT), "https" (the same inside TLS; pass
`ca=trustme.CA()`), "socks4" and "socks4a", and "socks5" and "socks5h". Each pair is one server
under two URL schemes. A target is `host:port` as the client named it, IPv6 without brackets.

Nothing is resolved, and only 127.0.0.1 is dialled, at a port from `routes`. A target with no route
is refused as unreachable, even a loopback one.

A refusal is an HTTP status or a SOCKS reply code, HANG (never answer), DROP (close), bytes to send
instead of an answer, or a list of those to use up one by one.
"""

import asyncio
import base64
import contextlib
import ipaddress
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from tests.standins.threaded import ThreadedServer, tls_context

KINDS = ("http", "https", "socks4", "socks4a", "socks5", "socks5h")
HANG = "hang"
DROP = "drop"


@dataclass
class Asked:
    host: str
    port: int
    method: str  # CONNECT, the method of a forwarded request, SOCKS4 or SOCKS5
    headers: dict = field(default_factory=dict)  # lower-case names


class Proxy(ThreadedServer):
    def __init__(self, kind="http", *, credentials=None, routes=None, ca=None):
        assert kind in KINDS and (ca or kind != "https")
        self.kind = kind
        self.credentials = credentials  # (user, password); SOCKS4 has only the user
        self.routes = dict(routes or {})
        self.refusals = {}
        self.requests = []  # an Asked for each client that got as far as naming a target
        self._tls = tls_context(ca, ["127.0.0.1"]) if kind == "https" else None

    @property
    def url(self):
        """With the credentials, if it wants any."""
        login = ":".join(quote(part, "") for part in self.credentials or ())
        return f"{self.kind}://{login and login + '@'}127.0.0.1:{self.port}"

    @property
    def targets(self):
        return [f"{asked.host}:{asked.port}" for asked in self.requests]

    @contextlib.asynccontextmanager
    async def listening(self):
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls)
        with contextlib.closing(server):
            yield server.sockets[0].getsockname()[1]

    async def _serve(self, reader, writer):
        speak = {"socks4": self._socks4, "socks5": self._socks5}.get(self.kind[:6], self._http)
        gone = contextlib.suppress(OSError, EOFError, asyncio.CancelledError)
        with gone, contextlib.closing(writer):
            await speak(reader, writer)

    async def _http(self, reader, writer):
        line, *fields = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        method, target, version = line.split(" ")
        headers = {k.lower(): v.strip() for k, _, v in (each.partition(":") for each in fields)}
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)

        def reply(status):
            ask = 'Proxy-Authenticate: Basic realm="proxy"\r\n' if status == 407 else ""
            return f"HTTP/1.1 {status} Refused\r\n{ask}Content-Length: 0\r\n\r\n".encode()

        if not url.hostname:
            return writer.write(reply(400))
        self.requests.append(asked := Asked(url.hostname, url.port or 80, method, headers))
        login = base64.b64encode(":".join(self.credentials or ()).encode()).decode()
        if self.credentials and headers.get("proxy-authorization") != f"Basic {login}":
            return writer.write(reply(407))
        if method == "CONNECT":
            return await self._relay(asked, reader, writer, reply, 502, b"HTTP/1.1 200 OK\r\n\r\n")
        # One request to a connection, so that each is recorded and routed.
        kept = [f for f in fields if not f.lower().startswith(("proxy-", "connection:"))]
        path = url._replace(scheme="", netloc="").geturl() or "/"
        head = "\r\n".join([f"{method} {path} {version}", *kept, "Connection: close", "", ""])
        return await self._relay(asked, reader, writer, reply, 502, b"", head.encode("latin-1"))

    async def _socks4(self, reader, writer):
        head = await reader.readexactly(8)
        user = (await reader.readuntil(b"\0"))[:-1].decode()
        host = str(ipaddress.ip_address(head[4:]))
        if host.startswith("0.0.0."):
            host = (await reader.readuntil(b"\0"))[:-1].decode()
        self.requests.append(asked := Asked(host, int.from_bytes(head[2:4]), "SOCKS4"))

        def reply(code):
            return bytes([0, code]) + bytes(6)

        if head[:2] != b"\4\1" or (self.credentials and user != self.credentials[0]):
            return writer.write(reply(0x5D))
        return await self._relay(asked, reader, writer, reply, 0x5B, reply(0x5A))

    async def _socks5(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        def reply(code):
            return bytes([5, code, 0, 1]) + bytes(6)

        method = 2 if self.credentials else 0
        if await reader.readexactly(1) != b"\5" or method not in await counted():
            return writer.write(b"\5\xff")
        writer.write(bytes([5, method]))
        if self.credentials:
            await reader.readexactly(1)
            if ((await counted()).decode(), (await counted()).decode()) != tuple(self.credentials):
                return writer.write(b"\1\1")
            writer.write(b"\1\0")
        _, command, _, family = await reader.readexactly(4)
        if family == 3:
            host = (await counted()).decode()
        else:
            host = str(ipaddress.ip_address(await reader.readexactly(4 if family == 1 else 16)))
        port = int.from_bytes(await reader.readexactly(2))
        self.requests.append(asked := Asked(host, port, "SOCKS5"))
        if command != 1:
            return writer.write(reply(0x07))
        return await self._relay(asked, reader, writer, reply, 0x04, reply(0))

    async def _relay(self, asked, reader, writer, reply, unreachable, granted, head=b""):
        refusal, port = _look_up(self.refusals, asked), _look_up(self.routes, asked)
        if isinstance(refusal, list):
            refusal = refusal.pop(0) if refusal else None
        if refusal is None and port is not None:
            try:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            except OSError:
                refusal = unreachable
            else:
                writer.write(granted)
                far_writer.write(head)
                await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))
                return
        if refusal == HANG:
            await reader.read()
        elif refusal != DROP:
            writer.write(refusal if isinstance(refusal, bytes) else reply(refusal or unreachable))


def _look_up(table, asked):
    keys = (f"{asked.host}:{asked.port}", asked.host, "*")
    return next((table[key] for key in keys if key in table), None)


async def _pipe(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
