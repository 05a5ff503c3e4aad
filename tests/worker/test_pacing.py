"""A resting stream's socket, as the kernel sees it."""

import asyncio
import socket

import pytest

from tests.harness import eventually
from zuno_net.pool import Pool, read_some
from zuno_worker import pacing
from zuno_worker.pacing import Pace, Pacer

pytestmark = pytest.mark.skipif(not pacing.SUPPORTED, reason="Only Linux paces streams.")


@pytest.fixture
async def resting(monkeypatch):
    """A pace that rests until a beat that never comes, its next read, and the provider's end."""
    monkeypatch.setattr(pacing, "BEAT_SECONDS", 3600)
    writers = []

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        writers.append(writer)

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server, Pool({}) as pool:
        to = pool.destination(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        response = await pool.request("GET", to, {}, b"")
        pacer = Pacer()
        pacer.streams = pacing.BUSY_STREAMS
        pace = Pace(pacer, response)
        for _ in range(pacing.FREE_READS + 1):
            pace.after_output()
        ours = response.connection.transport.get_extra_info("socket")
        assert ours.getsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT) == pacing.BATCH_BYTES
        yield pace, asyncio.create_task(read_some(response, to)), writers[0]
        pace.close()
        response.close()
        writers[0].close()


@pytest.mark.parametrize("release", [Pace.wake, Pace.close])
async def test_a_delta_waits_for_the_beat_or_for_the_streams_end(resting, release):
    pace, read, provider = resting
    provider.write(b"delta")
    assert not (await asyncio.wait([read], timeout=0.1))[0]
    release(pace)
    assert await read == b"delta"


async def test_a_whole_batch_does_not_wait(resting):
    _, read, provider = resting
    provider.write(b"x" * pacing.BATCH_BYTES)
    await eventually(read.done)
    assert read.result()


async def test_a_provider_that_hangs_up_is_noticed_at_once(resting):
    _, read, provider = resting
    provider.write(b"last")
    provider.close()
    assert await read == b"last"
