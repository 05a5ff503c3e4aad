"""Real providers' traffic, served on a socket and read through the worker."""

import pytest
import pytest_asyncio

from tests.harness import Cluster, Home
from tests.recordings import assert_expected, cases, expected_usage
from tests.standins import Provider, Raw
from tests.worker.rig import ONCE, ONE_PER_WIRE, Rig
from zuno_proto.stream import Failed

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_rig(nats, tmp_path_factory):
    cluster = Cluster(Home(tmp_path_factory.mktemp("home")), nats)
    with Provider() as provider:
        rig = Rig(cluster, provider)
        await rig.start(**{way: rig.block(way, retry=ONCE) for way in ONE_PER_WIRE})
        yield rig
        await cluster.close()


@pytest.mark.parametrize("case", cases())
async def test_a_recording_gives_what_the_vendors_own_sdk_read_from_it(shared_rig, case):
    shared_rig.provider.script(Raw(case.body, case.status, piece=1021, headers=case.headers))
    reply = await shared_rig.ask(model=f"{case.transport}/m")
    assert_expected(case, reply.events, reply.failure)
    assert not reply.of(Failed)
    if reply.failure:
        assert reply.failure.request_id
    elif usage := expected_usage(case):
        billed = reply.outcome.usage
        assert (billed.prompt, billed.completion) == (usage["prompt"], usage["output"])
