"""Input past the limits of size and nesting, from a caller and from a provider."""

import asyncio
import time
from contextlib import suppress

from tests.chaos.client import PATHS, Refused, read_answer
from tests.chaos.orders import Order
from tests.chaos.provider import EXCESSES, MEGABYTE
from tests.chaos.system import Figure

CAP_MB = 512
QUICK_SECONDS = 5
DEEP = b"[" * 10**6 + b"]" * 10**6
DENSE = b"[%b0]" % (b"[]," * 10**7)
HISTORY = b'"model":"p/m","max_tokens":9,"messages":[{"role":"user","content":"hi"}]'
TOOL = b'{"prompt":{"text":"hi"},"tools":[{"name":"f","parameters":{"a":%b}}]}'


async def from_callers(admin, _chance):
    """Each is refused with a reason, and the next request is served."""
    member, times = await admin.new_member(), {}
    session = await member.new_session()
    targets = {
        "/v1/chat/completions": b'{%b,"metadata":{"a":%%b}}' % HISTORY,
        "/v1/messages": b'{%b,"metadata":{"a":%%b}}' % HISTORY,
        f"{session}/prompt": TOOL,
        "/api/session/import": b'{"format":"zuno-session","version":1,"messages":%b}',
        "/admin/members": b'{"name":"a","limits":{"models":%b}}',
    }

    async def endless(shape):
        yield shape.partition(b"%b")[0] + b'"'
        for _ in range(4096):
            yield MEGABYTE

    with admin.system.capped(CAP_MB) as growth:
        for path, shape in targets.items():
            client = admin if path.startswith("/admin") else member
            bodies = {"endless": endless(shape), "deep": shape % DEEP, "dense": shape % DENSE}
            for name, body in bodies.items():
                request = client.open("POST", path, body)
                times[f"{name} body, {path}"] = await _refusal_time(request, name, (400, 413))
        for name, opening, piece in (
            ("endless path", b"GET /", MEGABYTE),
            ("endless header", b"GET /health HTTP/1.1\r\nx-long: ", MEGABYTE),
            ("endless headers", b"GET /health HTTP/1.1\r\n", b"a: b\r\n" * 2**17),
        ):
            times[name] = await _cut_off_time(admin.system.served.port, name, opening, piece)
        await member.stream(Order())
    return _figures(times, growth)


async def from_providers(admin, _chance, manners=tuple(EXCESSES)):
    """Relayed, translated and in a turn, each ends in a reason, and the provider is hung up on."""
    member, times = await admin.new_member(), {}

    async def streamed(order, wire):
        await read_answer(await member.begin(order, wire), order)

    async def turn(order):
        session = await member.new_session()
        await member.json("POST", f"{session}/prompt", {"prompt": {"text": order.prompt}})
        if error := (await member.json("POST", f"{session}/wait"))["data"]["turn"]["error"]:
            raise Refused(200, error["message"])

    with admin.system.capped(CAP_MB) as growth:
        for manner in manners:
            for way in (*PATHS, "turn"):
                order = Order(manner=manner)
                request = turn(order) if way == "turn" else streamed(order, way)
                name = f"{manner}, {way}"
                times[name] = await _refusal_time(request, name, (200, 400, 424, 502))
        await member.stream(Order())
    assert not await admin.provider()
    return _figures(times, growth)


async def _refusal_time(request, name, statuses):
    began = time.monotonic()
    try:
        await request
    except Refused as refusal:
        assert refusal.status in statuses, f"{name}: {refusal}"
        return time.monotonic() - began
    raise AssertionError(f"{name} was taken")


async def _cut_off_time(port, name, opening, piece):
    began = time.monotonic()
    _, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        with suppress(ConnectionError):
            writer.write(opening)
            for _ in range(64):
                writer.write(piece)
                await writer.drain()
            raise AssertionError(f"an {name} was still being read after 48 MB")
    finally:
        writer.transport.abort()
    return time.monotonic() - began


def _figures(times, growth):
    slowest, grown = max(times, key=times.get), max(growth, key=growth.get)
    return [
        Figure("inputs, each refused with a reason", len(times)),
        Figure(f"slowest refusal ({slowest})", times[slowest], "s", QUICK_SECONDS),
        Figure(f"most that a process grew ({grown})", growth[grown], "MB"),
    ]
