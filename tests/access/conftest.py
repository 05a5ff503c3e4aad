import pytest

from tests.access.world import World
from tests.auth.issuer import Issuer


@pytest.fixture
def issuer(provider):
    with Issuer(provider.keys) as started:
        yield started


@pytest.fixture
async def world(cluster, provider, issuer):
    return await World(cluster, provider, issuer).start()
