"""Both precedence lists, judged by what arrives at the provider."""

import json

import pytest

from tests.auth.support import (
    SERVICES,
    arrives,
    credential,
    generate,
    import_entries,
    log_in,
    refusal,
)
from tests.members import new_member
from tests.standins import AWS_KEY_ID, AWS_SECRET
from zuno_proto import auth
from zuno_proto.team import OWNER

ALL = "personal personal-url team team-url first second"
# options.apiKey, what else there is, and the key that must arrive
ORDINARY = [
    ("config", ALL, "config"),
    ("", ALL, ""),
    (None, ALL, "personal"),
    (None, "personal-url team team-url first second", "personal-url"),
    (None, "team team-url first second", "team"),
    (None, "team-url first second", "team-url"),
    (None, "first second", "first"),
    (None, "second", "second"),
    (None, "", ""),
]
BEDROCK = [
    ("config", "personal team first", "config"),
    ("", "personal team first", "personal"),
    (None, "personal team first", "personal"),
    (None, "team first", "team"),
    (None, "first", "signed"),
    ("", "", "signed"),
]


async def what_arrives(cluster, provider, transport, rows):
    home, blocks, stored = cluster.home, {}, {"personal": {}, "team": {}}
    for n, (api_key, present, _) in enumerate(rows):
        options = {} if api_key is None else {"apiKey": api_key}
        blocks[f"p{n}"] = provider.block(transport, **options) | {"env": [f"A{n}", f"B{n}"]}
        present = present.split()
        home.env[f"A{n}"] = "first" if "first" in present else ""
        home.env[f"B{n}"] = "second" if "second" in present else ""
        for scope, entries in stored.items():
            if scope in present:
                entries[f"p{n}"] = {"type": "api", "key": scope}
            if f"{scope}-url" in present:
                token = {"type": "wellknown", "key": f"B{n}", "token": f"{scope}-url"}
                entries[f"https://sso.test/{n}"] = token
    home.configure({"provider": blocks})
    provider.keys |= dict.fromkeys(["", "config", "bearer", *ALL.split()], "a")
    await cluster.start(*SERVICES)
    for scope, entries in stored.items():
        await import_entries(cluster.owner, entries, scope=scope)
    as_routing = await cluster.as_service("routing")
    for name in blocks:
        assert (await generate(as_routing, f"{name}/m")).failure is None
    return ["signed" if each.signature else each.key for each in provider.requests]


async def test_the_ordinary_order(cluster, provider):
    arrived = await what_arrives(cluster, provider, "openai-compatible", ORDINARY)
    assert arrived == [expected for *_, expected in ORDINARY]


@pytest.mark.parametrize("transport", ["bedrock", "bedrock-mantle", "bedrock-runtime"])
@pytest.mark.parametrize("variable", ["", "bearer"])
async def test_the_bedrock_order(cluster, provider, monkeypatch, transport, variable):
    aws = {"AWS_ACCESS_KEY_ID": AWS_KEY_ID, "AWS_SECRET_ACCESS_KEY": AWS_SECRET}
    for name, value in aws.items():
        monkeypatch.setenv(name, value)
    cluster.home.env |= aws | {"AWS_BEARER_TOKEN_BEDROCK": variable}
    arrived = await what_arrives(cluster, provider, transport, BEDROCK)
    assert arrived == [variable or expected for *_, expected in BEDROCK]
    assert cluster.home.files_holding(AWS_SECRET) == []


async def test_injected_content_hides_the_vault_and_is_never_copied_into_it(
    cluster, home, provider
):
    home.use(provider)
    provider.keys |= {"injected": "a", "stored": "a"}
    home.env["ZUNO_AUTH_CONTENT"] = json.dumps(
        {"p": {"type": "api", "key": "injected"}, "q": {"type": "api", "key": "q"}}
    )
    await cluster.start(*SERVICES)
    as_routing = await cluster.as_service("routing")
    assert "ZUNO_AUTH_CONTENT" in (await log_in(cluster.owner, "p", "stored")).notes[0]
    await arrives(provider, as_routing, "p/m", "injected")

    await cluster.stop("auth", "worker")
    del home.env["ZUNO_AUTH_CONTENT"]
    await cluster.start("auth", "worker")
    await arrives(provider, as_routing, "p/m", "stored")
    listing = await cluster.owner.call(auth.LIST, auth.ListQuery())
    assert [each.provider for each in listing.data] == ["p"]


async def test_damaged_injected_content_is_an_error_not_a_fall_back(cluster, home, provider):
    home.use(provider)
    home.env["ZUNO_AUTH_CONTENT"] = '{"p": {"key": "CANARY'
    await cluster.start(*SERVICES)
    error = await refusal(generate(await cluster.as_service("routing"), "p/m"))
    assert error.message.startswith("ZUNO_AUTH_CONTENT is damaged")
    assert "CANARY" not in error.message
    assert provider.requests == []


async def test_each_change_reaches_the_next_requests_of_the_right_members(cluster, home, provider):
    home.use(provider)
    provider.keys |= dict.fromkeys(["admins", "teams", "anas"], "a")
    await cluster.start(*SERVICES)
    ana, as_routing = await new_member(cluster, "ana"), await cluster.as_service("routing")

    async def expect(owners, anas):
        await arrives(provider, as_routing, "p/m", owners, OWNER)
        await arrives(provider, as_routing, "p/m", anas, ana.id)

    await expect("test-key", "test-key")
    assert "teammates will not get it" in (await log_in(cluster.owner, "p", "admins")).notes[-1]
    await expect("admins", "test-key")
    assert (
        "still use your personal key"
        in (await log_in(cluster.owner, "p", "teams", "team")).notes[0]
    )
    await expect("admins", "teams")
    assert (await log_in(ana.bus, "p", "anas")).notes == []
    await expect("admins", "anas")
    left = await ana.bus.call(auth.LOGOUT, auth.Logout(provider="p"))
    assert left.notes == ["Requests to p now use the team's key."]
    await expect("admins", "teams")


async def test_the_account_follows_the_key_and_not_its_source(cluster, home, provider):
    home.use(provider)
    await cluster.start(*SERVICES)
    as_worker = await cluster.as_service("worker")
    accounts = [(await credential(as_worker, "p")).account]
    for key in ("test-key", "other-key"):
        await log_in(cluster.owner, "p", key)
        accounts.append((await credential(as_worker, "p")).account)
    assert accounts[0] == accounts[1] != accounts[2]


async def test_settings_that_are_declared_beside_a_key_are_never_sent_as_one(
    cluster, home, provider
):
    settings = ["GOOGLE_VERTEX_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS", "AZURE_RESOURCE_NAME"]
    home.env |= dict.fromkeys(settings, "a-setting") | {"AZURE_API_KEY": "the-key"}
    blocks = {
        "v": provider.block("google-vertex") | {"env": settings},
        "z": provider.block("openai") | {"env": [*settings, "AZURE_API_KEY"]},
    }
    home.configure({"provider": blocks})
    await cluster.start(*SERVICES)
    as_worker = await cluster.as_service("worker")
    assert (await credential(as_worker, "v", transport="google-vertex")).source == "cloud"
    assert (await credential(as_worker, "z")).secret == "the-key"


async def test_holdings_count_every_secret_that_an_edit_could_redirect(cluster, home, provider):
    block = provider.block("openai")
    hidden = provider.block("openai", apiKey="") | {"env": ["KEY"]}
    blocks = {"bare": block, "anas": block, "hidden": hidden, "aws": provider.block("bedrock")}
    home.configure({"provider": blocks})
    home.env["KEY"] = "k"
    await cluster.start(*SERVICES)
    ana, as_config = await new_member(cluster, "ana"), await cluster.as_service("config")
    await log_in(ana.bus, "anas", "k")
    await import_entries(ana.bus, {"orphan": {"type": "api", "key": "k"}})

    async def holdings(member):
        return (await as_config.call(auth.HOLDINGS, auth.HoldingsQuery(member=member))).providers

    shared = {"hidden": "environment", "aws": "cloud"}
    assert await holdings(OWNER) == shared
    assert await holdings(ana.id) == shared | {"anas": "personal"}
    assert await holdings(None) == shared | {"anas": "personal", "orphan": "personal"}
