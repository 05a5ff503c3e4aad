import pytest

from tests.access.world import World
from tests.auth.issuer import Issuer


@pytest.fixture
def issuer(provider):
    with Issuer(provider.keys) as started:
        yield started


@pytest.fixture
def new_world(cluster, provider, issuer):
    return World(cluster, provider, issuer)


@pytest.fixture
async def world(new_world):
    return await new_world.start()
