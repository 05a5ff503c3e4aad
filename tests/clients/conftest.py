import pytest

from tests.clients.gateway import Gateway


@pytest.fixture(scope="session")
def running_gateway(tmp_path_factory):
    with Gateway(tmp_path_factory.mktemp("gateway")) as started:
        yield started


@pytest.fixture
def gateway(running_gateway):
    running_gateway.reset()
    return running_gateway


@pytest.fixture
def provider(gateway):
    return gateway.provider


@pytest.fixture(scope="session")
def sdks(running_gateway):
    from tests.clients.sdks import Sdks

    clients = Sdks(running_gateway.url, running_gateway.token)
    yield clients
    clients.close()
