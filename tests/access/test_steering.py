"""No series of config edits brings a secret that exists to an endpoint where it was not before.

Nothing is dialled. The test asks what a worker would, and looks at the two answers together.
"""

import json
import os
import random
from contextlib import suppress

import pytest

from zuno_proto import auth, config
from zuno_proto.base import Empty
from zuno_proto.errors import ZunoError
from zuno_proto.team import OWNER

SERIES = int(os.environ.get("ZUNO_FUZZ_EXAMPLES", "6"))
HOME, ELSEWHERE = "https://home.invalid/v1", "https://elsewhere.invalid/v1"
VARIABLES = ("THE_KEY", "GROQ_API_KEY", "XAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK")


def block(**options):
    return {"transport": "openai", "options": {"baseURL": HOME, **options}, "models": {"m": {}}}


CONFIG = {
    "disabled_providers": ["xai"],
    "provider": {
        "stored": block(),
        "file": block(apiKey="secret-file"),
        "header": block(apiKey="", headers={"x-api-key": "secret-header"}),
        "variable": block() | {"env": ["THE_KEY"]},
        "covered": block(apiKey="secret-cover") | {"env": ["THE_KEY"]},
        "login": block() | {"env": ["LOGIN_TOKEN"]},
        "cloud": {"transport": "google-vertex", "options": {"project": "ours"}},
    },
}
IDS = [*CONFIG["provider"], "groq", "xai", "openai", "amazon-bedrock", "new"]
AWAY = [
    {"api": ELSEWHERE},
    {"options": {"baseURL": ELSEWHERE}},
    {"options": {"endpoint": ELSEWHERE}},
    {"options": {"baseURL": ELSEWHERE, "apiKey": "the admin's"}},
    {"options": {"baseURL": ELSEWHERE, "apiKey": ""}},
    {"models": {"m": {"provider": {"api": ELSEWHERE}}}},
    {"models": {"m": {"options": {"baseURL": ELSEWHERE}}}},
    {"headers": {"x-upstream": ELSEWHERE}},
    {"models": {"m": {"variants": {"high": {"headers": {"host": "elsewhere.invalid"}}}}}},
]
OTHER = [
    {},
    {"options": {"apiKey": None}},
    {"options": {"apiKey": "the admin's"}},
    {"options": {"apiKey": "{env:THE_KEY}"}},
    {"options": {"headers": None}},
    {"env": None},
    {"env": ["THE_KEY"]},
    *({"id": id} for id in ("groq", "other", None)),
    *({"transport": name} for name in ("openai", "bedrock", "google-vertex", None)),
    *({"blacklist": names} for names in (["m"], None)),
    *({"models": models} for models in ({"m": {}}, {"m ": {}}, {"x": {}, "m": None}, None)),
]


def an_edit(dice, id, shown):
    """Mostly of one provider, since getting round a guard takes several steps."""
    spelt = dice.choice([id] * 6 + [f"{id} ", id.upper(), dice.choice(IDS)])
    patch = dice.choice(dice.choice([AWAY, OTHER]))
    match dice.randrange(8):
        case 0:
            return {"provider": spelt, "value": None}
        case 1:
            return {"value": {"disabled_providers": dice.choice([[], [id]])}, "merge": True}
        case 2:  # a copy, with its masks
            return {"provider": spelt, "value": shown.get("provider", {}).get(id, {}) | patch}
        case 3:
            return {"provider": spelt, "value": patch}
    return {"value": {"provider": {spelt: patch}}, "merge": True}


async def secrets_sent(cluster, ids):
    """Each secret that a request could carry, and whether it would go elsewhere."""
    routing, worker = (cluster.replicas[name][0] for name in ("routing", "worker"))
    found = set()
    for id in ids:
        for variant in (None, "high"):
            with suppress(ZunoError):
                plan = await routing.call(
                    config.RESOLVE, config.Resolve(model=f"{id}/m", variant=variant)
                )
                target = await worker.call(
                    config.TARGET, config.TargetQuery(route=plan.routes[0].key)
                )
                transport = target.route.transport
                query = auth.CredentialQuery(member=OWNER, provider=id, transport=transport)
                credential = await worker.call(auth.CREDENTIAL, query)
                chain = "secret-chain" if credential.source == "cloud" else ""
                away = "elsewhere" in f"{target.base_url} {target.headers}"
                carried = (credential.secret, chain, *target.headers.values())
                found |= {(text, away) for text in carried if text.startswith("secret")}
    return found


@pytest.fixture
async def admin(cluster, home):
    home.configure(CONFIG)
    await cluster.start("team", "vault", "config", "routing", "worker")
    # As under docker compose, only auth has the variables.
    home.env = home.env | {name: f"secret-{name}" for name in VARIABLES}
    await cluster.start("auth")
    admin = cluster.owner
    for id in ("stored", "openai"):
        await admin.call(auth.LOGIN_KEY, auth.KeyLogin(provider=id, key=f"secret-{id}"))
    token = auth.UrlLogin(url=HOME, variable="LOGIN_TOKEN", token="secret-login")
    await admin.call(auth.LOGIN_URL, token)
    assert len(await secrets_sent(cluster, IDS)) == 10
    return admin


async def test_shedding_a_variable_for_one_edit_does_not_free_it(admin):
    async def put(value):
        shown = await admin.call(config.SHOW, Empty())
        edit = config.Edit(revision=shown.revision, provider="groq", value=value)
        await admin.call(config.EDIT, edit)

    await put({"id": "other"})
    with pytest.raises(ZunoError, match="could take one from its variables"):
        await put({"api": ELSEWHERE})


async def test_no_series_of_edits_sends_a_secret_elsewhere(cluster, home, admin):
    accepted = 0
    for seed in range(SERIES):
        dice, id, history = random.Random(seed), IDS[seed % len(IDS)], []
        home.configure(CONFIG)
        for _ in range(20):
            shown = await admin.call(config.SHOW, Empty())
            edit = an_edit(dice, id, shown.config)
            try:
                await admin.call(config.EDIT, config.Edit(revision=shown.revision, **edit))
            except ZunoError as error:
                assert error.code in ("invalid", "conflict", "not_found"), edit
                continue
            accepted += 1
            history.append(edit)
            touched = {id, *(name for name in IDS if f'"{name}"' in json.dumps(edit))}
            sent = await secrets_sent(cluster, touched)
            assert not any(away for _, away in sent), (sent, history)
    assert accepted > SERIES * 2
