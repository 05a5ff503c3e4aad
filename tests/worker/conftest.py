import pytest

from tests.harness.servers import Nats
from tests.worker.rig import Rig


@pytest.fixture(scope="module")
def nats(tmp_path_factory):
    server = Nats(tmp_path_factory.mktemp("nats"))
    server.start()
    yield server
    server.stop()


@pytest.fixture
def rig(provider, cluster):
    return Rig(cluster, provider)
