"""A resting stream's socket, as the kernel sees it."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.harness import eventually
from tests.net.peer import CHUNKED, Peer, chunk
from zuno_worker import pacing
from zuno_worker.pacing import Pacer

pytestmark = pytest.mark.skipif(not pacing.SUPPORTED, reason="Only Linux paces streams.")


@pytest.fixture(params=["http", "https"])
async def stream(request, monkeypatch):
    """A response on a busy worker whose beat never comes by itself."""
    monkeypatch.setattr(pacing, "BEAT_SECONDS", 3600)
    async with Peer(request.param) as peer:
        pacer = Pacer()
        pacer.streams = pacing.BUSY_STREAMS
        response = await peer.ask(CHUNKED)
        yield SimpleNamespace(pacer=pacer, response=response, peer=peer, provider=peer.writers[0])


@pytest.fixture
async def read(stream):
    """The next read, once the stream rests."""
    stream.pacer.after_output(stream.response, pacing.FREE_READS + 1)
    return asyncio.create_task(stream.response.read())


async def test_a_delta_waits_for_the_beat(stream, read):
    stream.provider.write(chunk(b"delta"))
    assert not (await asyncio.wait([read], timeout=0.1))[0]
    stream.pacer._beat()
    assert await read == b"delta"


async def test_a_whole_batch_does_not_wait(stream, read):
    stream.provider.write(chunk(b"x" * pacing.BATCH_BYTES))
    await eventually(read.done)
    assert read.result()


async def test_a_provider_that_hangs_up_is_noticed_at_once(stream, read):
    stream.provider.write(chunk(b"last"))
    stream.provider.transport.abort()
    assert await read == b"last"


@pytest.mark.parametrize(
    ("streams", "reads"), [(pacing.BUSY_STREAMS, pacing.FREE_READS), (pacing.BUSY_STREAMS - 1, 99)]
)
async def test_the_first_deltas_and_a_quiet_worker_never_wait(stream, streams, reads):
    stream.pacer.streams = streams
    stream.pacer.after_output(stream.response, reads)
    stream.provider.write(chunk(b"delta"))
    assert await stream.response.read() == b"delta"


async def test_the_next_request_on_a_resting_connection_does_not_wait(stream, read):
    stream.provider.write(chunk(b"x" * pacing.BATCH_BYTES) + chunk(b""))
    await read
    while await stream.response.read():
        pass
    assert await (await stream.peer.ask()).read() == b"ok"
    assert len(stream.peer.writers) == 1
