import asyncio
import json
import os
from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.harness import eventually
from zuno_config.catalog_source import CatalogSource
from zuno_config.state import State
from zuno_proto import config
from zuno_proto.errors import ZunoError
from zuno_proto.settings import Settings

MANTLE = {
    "npm": "@ai-sdk/amazon-bedrock/mantle",
    "api": "https://bedrock-mantle.${AWS_REGION}.api.aws/openai/v1",
    "shape": "responses",
}
CATALOG = {
    "acme": {
        "name": "Acme",
        "env": ["ACME_ACCOUNT_ID", "ACME_API_KEY"],
        "npm": "@ai-sdk/openai-compatible",
        "api": "https://acme.test/v1",
        "models": {
            "big": {
                "id": "big",
                "name": "Big",
                "reasoning": True,
                "interleaved": {"field": "reasoning_content"},
                "knowledge": "2026",
                "experimental": {"modes": {}},
                "limit": {"context": 1000, "output": 0},
                "cost": {"input": 1, "output": 2, "input_audio": 9},
            },
            "odd": {"name": "Odd", "cost": {"input": "free"}, "status": "new", "limit": 4},
            "claude": {"provider": {"npm": "@ai-sdk/anthropic", "api": "https://acme.test/a/v1"}},
            "broken": 7,
        },
    },
    "groq": {"npm": "@ai-sdk/groq", "env": ["GROQ_API_KEY"], "models": {}},
    "amazon-bedrock": {
        "npm": "@ai-sdk/amazon-bedrock",
        "env": ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
        "models": {
            "openai.gpt-5.5": {"provider": MANTLE},
            "us.openai.on-mantle": {"provider": MANTLE},
            "openai.gpt-oss": {"provider": MANTLE | {"api": MANTLE["api"].replace("/openai", "")}},
            "global.openai.gpt-5.5": {},
        },
    },
    "junk": {"env": 3},
}


@pytest.fixture
async def mirror(home):
    """Serves `body`, after any `statuses`, once `open` is set."""
    site = SimpleNamespace(body=json.dumps(CATALOG), statuses=[], hits=0, open=asyncio.Event())
    site.open.set()

    async def answer(_request):
        site.hits += 1
        await site.open.wait()
        return web.Response(text=site.body, status=site.statuses.pop() if site.statuses else 200)

    app = web.Application()
    app.router.add_get("/api.json", answer)
    runner = web.AppRunner(app, shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    del home.env["ZUNO_DISABLE_MODELS_FETCH"]
    home.env["ZUNO_MODELS_URL"] = f"http://127.0.0.1:{runner.addresses[0][1]}"
    yield site
    await runner.cleanup()


@pytest.fixture
async def command(home, cluster):
    """The config state of one solo command."""
    bus, states = await cluster.as_service("config"), []

    def start():
        states.append(State(bus, Settings(env=home.env, solo=True)))
        return states[-1]

    yield start
    for state in states:
        await state.source.close()


def test_the_catalog_describes_a_model_and_the_config_corrects_it(load):
    block = {"models": {"big": {"limit": {"context": 500}}, "nick": {"id": "big"}}}
    resolver = load({"provider": {"acme": block}}, CATALOG)
    big = resolver.target("acme/big")
    assert (big.base_url, big.route.wire) == ("https://acme.test/v1", "chat")
    assert (big.route.limit.context, big.route.limit.output) == (500, None)
    assert big.route.capabilities.interleaved == "reasoning_content"
    assert resolver.target("acme/nick").route.prices.output == 2
    claude = resolver.target("acme/claude")
    assert (claude.base_url, claude.route.wire) == ("https://acme.test/a/v1", "messages")
    assert resolver.target("groq/x").base_url == "https://api.groq.com/openai/v1"


def test_what_is_odd_in_the_catalog_costs_only_that_piece(load):
    resolver = load({}, CATALOG)
    assert resolver.model("acme/odd").facts == {"name": "Odd"}
    assert resolver.target("acme/broken").route.prices is None
    assert "junk" not in resolver.provider_ids()


def test_a_resellers_key_never_goes_to_the_vendor_whose_protocol_it_speaks(load):
    claude = {"provider": {"npm": "@ai-sdk/anthropic"}}
    with pytest.raises(ZunoError, match="There is no URL"):
        load({}, {"shop": {"npm": "shop", "models": {"claude": claude}}}).target("shop/claude")


def test_replicas_with_different_catalogs_agree_on_a_route(load):
    priced = {"groq": {"models": {"m": {"cost": {"input": 1, "output": 2}, "reasoning": True}}}}
    with_prices = load({}, priced).target("groq/m").route
    assert with_prices.prices and with_prices.key == load({}).target("groq/m").route.key
    limited = {"provider": {"groq": {"models": {"m": {"limit": {"output": 5}}}}}}
    assert load(limited).target("groq/m").route.key != with_prices.key


def test_only_variables_that_hold_keys_are_taken_for_keys(load):
    rules = load({}, CATALOG).credential_rules.providers
    assert (rules["acme"].env, rules["amazon-bedrock"].env) == (["ACME_API_KEY"], [])


def test_the_catalog_chooses_among_bedrocks_transports(load):
    resolver = load({"provider": {"amazon-bedrock": {"options": {"region": "eu-west-1"}}}}, CATALOG)
    found = [resolver.target(f"amazon-bedrock/{m}") for m in CATALOG["amazon-bedrock"]["models"]]
    assert [(each.route.transport, each.base_url) for each in found] == [
        ("bedrock-mantle", None),
        ("bedrock-mantle", None),
        ("bedrock-mantle", "https://bedrock-mantle.eu-west-1.api.aws/v1"),
        ("bedrock-runtime", None),
    ]


def test_other_publishers_on_vertex_speak_chat_with_googles_credentials(load):
    api = "https://${GOOGLE_VERTEX_ENDPOINT}/v1/projects/p/locations/l/endpoints/openapi"
    models = {"meta/llama": {"provider": {"npm": "@ai-sdk/openai-compatible", "api": api}}}
    catalog = {"google-vertex": {"npm": "@ai-sdk/google-vertex", "models": models}}
    found = load({}, catalog).target("google-vertex/meta/llama")
    assert (found.route.transport, found.route.wire) == ("google-vertex", "chat")
    assert found.base_url is None


async def test_a_provider_that_only_the_catalog_knows_is_fetched_once(mirror, command):
    first = command()
    plans = await asyncio.gather(*(first.plan("acme/big", None) for _ in range(3)))
    assert plans[0] == await command().plan("acme/big", None)
    assert mirror.hits == 1


async def test_a_command_never_waits_for_a_catalog_that_it_can_do_without(home, mirror, command):
    mirror.open.clear()
    home.configure({"provider": {"p": {"api": "https://gateway.example.com/v1"}}})
    await command().plan("p/m", None)
    assert not home.paths.cache.exists()
    state = command()
    assert (await state.plan("groq/m", None)).routes[0].wire == "chat"
    await eventually(lambda: mirror.hits)
    await command().plan("groq/m", None)
    mirror.open.set()
    await eventually(state.source.path.exists)
    assert mirror.hits == 1


async def test_a_missing_catalog_is_named_when_it_is_the_cause(mirror, command):
    mirror.statuses = [503] * 3
    state = command()
    for _ in range(2):
        with pytest.raises(
            ZunoError, match=r'no provider "acme".*catalog: the server answered 503'
        ):
            await state.plan("acme/big", None)
    assert mirror.hits == 3


async def test_a_bad_download_never_replaces_the_cache(home, mirror):
    source = CatalogSource(home.env)
    mirror.statuses = [500, 500]
    await source.refresh()
    for mirror.body in ("<html>Sign in</html>", '{"error": {"message": "no"}}'):
        with pytest.raises(ZunoError, match="not a catalog"):
            await source.refresh()
    assert CatalogSource(home.env).current().provider("acme").name == "Acme"


async def test_a_damaged_or_old_cache_is_fetched_again(home, mirror):
    path = CatalogSource(home.env).path
    path.parent.mkdir(parents=True)
    path.write_text('{"acme": ')
    await CatalogSource(home.env).update()
    await CatalogSource(home.env).update()
    assert (mirror.hits, json.loads(path.read_text())) == (1, CATALOG)
    os.utime(path, (0, 0))
    await CatalogSource(home.env).update()
    assert mirror.hits == 2


@pytest.mark.parametrize("variable", ["ZUNO_MODELS_PATH", "ZUNO_DISABLE_MODELS_FETCH"])
async def test_downloads_can_be_turned_off(home, mirror, variable):
    source = CatalogSource(home.env | {variable: "true"})
    await source.update()
    with pytest.raises(ZunoError, match=variable):
        await source.refresh()
    assert mirror.hits == 0


async def test_a_server_fetches_by_itself_and_refreshes_on_request(home, mirror, cluster):
    home.env["ACME_API_KEY"] = "k"
    await cluster.start("team", "vault", "auth", "config")

    async def names(**query):
        found = await cluster.owner.call(config.MODELS, config.ModelsQuery(**query))
        return [model.full_name for model in found.models]

    assert await eventually(names) == ["acme/big", "acme/broken", "acme/claude", "acme/odd"]
    mirror.body = json.dumps({"acme": CATALOG["acme"] | {"models": {"new": {}}}})
    assert await names(refresh=True) == ["acme/new"]
