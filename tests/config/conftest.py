import json

import pytest

from zuno_config.catalog import Catalog
from zuno_config.layers import Loader
from zuno_config.resolver import Resolver
from zuno_proto.errors import ZunoError


@pytest.fixture
def load(home):
    """The resolver of a config, without a bus."""

    def load(config=None, catalog=None, **env):
        if config is not None:
            home.configure(config)
        env = home.env | env
        listed = Catalog(json.dumps(catalog or {}).encode())
        return Resolver(Loader(env).load(), listed, env).checked()

    return load


@pytest.fixture
def refusal(load):
    """Why a config does not load."""

    def refusal(config=None, **env):
        with pytest.raises(ZunoError) as refused:
            load(config, **env)
        return refused.value.message

    return refusal
