import pytest

from tests.team.gate import Gate


@pytest.fixture
async def gate(cluster, provider, request):
    if "database" in request.fixturenames:
        cluster.database_url = request.getfixturevalue("database")
    return await Gate(cluster, provider).start()
