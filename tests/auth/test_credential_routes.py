import json

from tests.auth.support import SERVICES, credential, import_entries, log_in, refusal
from tests.harness import eventually
from tests.members import new_member
from zuno_proto import auth, team
from zuno_proto.base import Empty
from zuno_proto.errors import Code

CANARY = "CANARY-7f3"


async def started(cluster, provider):
    cluster.home.use(provider)
    await cluster.start(*SERVICES, "api")
    return await new_member(cluster, "root", admin=True), await new_member(cluster, "ana")


async def test_credentials_are_write_only_and_every_change_is_audited(cluster, provider, caplog):
    caplog.set_level("INFO")
    root, ana = await started(cluster, provider)
    admin, member = cluster.http(root.token), cluster.http(ana.token)
    answers = []

    async def send(client, method, path, status=200, **options):
        answers.append(await client.request(method, path, **options))
        assert answers[-1].status_code == status, answers[-1].text
        return answers[-1].json()

    async def source():
        data = (await send(member, "GET", "/api/credentials"))["data"]
        return next((each["source"], each["variable"]) for each in data if each["id"] == "p")

    assert await source() == ("environment", "P_KEY")
    await send(admin, "PUT", "/admin/credentials/p", json={"key": CANARY})
    assert await source() == ("team", None)
    assert (await credential(await cluster.as_service("worker"), "p", ana.id)).secret == CANARY
    await send(member, "PUT", "/api/credentials/p", json={"key": CANARY})
    assert await source() == ("personal", None)
    await send(admin, "PUT", "/admin/credentials/p", 400, json={"key": f"{CANARY}\0"})
    await send(admin, "PUT", "/admin/credentials/p", 400, json={"key": [CANARY]})
    await send(admin, "PUT", "/admin/credentials/nobody", 404, json={"key": CANARY})

    first = await send(admin, "GET", "/admin/credentials?limit=1")
    second = await send(admin, "GET", "/admin/credentials", params={"cursor": first["cursor"]})
    rows = [(e["scope"], e["member"], e["author"]) for e in first["data"] + second["data"]]
    assert (rows, second["cursor"]) == ([("personal", ana.id, "ana"), ("team", None, "root")], None)

    assert (await send(admin, "POST", "/admin/vault/rotate-key"))["data"]["credentials"] == 2
    await send(admin, "DELETE", "/admin/credentials/p", params={"member": ana.id})
    await send(admin, "DELETE", "/admin/credentials/p")
    await send(admin, "DELETE", "/admin/credentials/p", 404)
    assert await source() == ("environment", "P_KEY")

    async def audited():
        page = await cluster.owner.call(team.LIST_AUDIT, team.AuditQuery())
        found = [each for each in page.data if each.action.startswith(("credential", "vault"))]
        return len(found) >= 5 and found

    entries = await eventually(audited)
    assert sorted((e.action, e.actor, e.detail.get("scope")) for e in entries) == [
        ("credential.login", "ana", "personal"),
        ("credential.login", "root", "team"),
        ("credential.logout", "root", "personal"),
        ("credential.logout", "root", "team"),
        ("vault.rotate_key", "root", None),
    ]
    assert CANARY not in "".join([repr(entries), caplog.text, *(each.text for each in answers)])
    assert cluster.home.files_holding(CANARY) == []


async def test_a_member_changes_and_sees_only_their_own(cluster, provider):
    root, ana = await started(cluster, provider)
    await log_in(root.bus, "p", "roots")
    await log_in(root.bus, "p", "teams", "team")
    url = auth.UrlLogin(url="https://sso.test", variable="P_KEY", token="t", scope="team")
    for work in (
        log_in(ana.bus, "p", "k", "team"),
        import_entries(ana.bus, {}, scope="team"),
        ana.bus.call(auth.LOGIN_URL, url),
        ana.bus.call(auth.METHODS, auth.ProviderQuery(provider="p", scope="team")),
        ana.bus.call(auth.LOGOUT, auth.Logout(provider="p", scope="team")),
        ana.bus.call(auth.LOGOUT, auth.Logout(provider="p", member=root.id)),
        ana.bus.call(auth.LIST, auth.ListQuery(everyone=True)),
        ana.bus.call(auth.ROTATE_KEY, Empty()),
    ):
        assert (await refusal(work)).code is Code.FORBIDDEN
    assert "--team" in (await refusal(ana.bus.call(auth.LOGOUT, auth.Logout(provider="p")))).message
    listing = await ana.bus.call(auth.LIST, auth.ListQuery())
    assert ([each.scope for each in listing.data], listing.location) == (["team"], None)


async def test_odd_text_is_refused_on_either_store(cluster, provider, database):
    cluster.database_url = database
    root, _ = await started(cluster, provider)
    admin, headers = cluster.http(root.token), {"content-type": "application/json"}
    answers = [
        await admin.put(
            "/admin/credentials/p", content=json.dumps({"key": "\ud800"}), headers=headers
        ),
        await admin.put("/admin/credentials/p%00", json={"key": "k"}),
        await admin.put("/admin/credentials/p", json={"key": "k" * 20_000}),
        await admin.delete("/admin/credentials/p?member=%00"),
        await admin.delete("/admin/credentials/p?member=*"),
        await admin.delete("/admin/credentials/%ff"),
    ]
    assert [each.status_code for each in answers] == [400, 400, 400, 400, 404, 404]
    await import_entries(root.bus, {"https://sso.test/a": {"type": "v9", "x": "\0"}})
    assert (await admin.delete("/api/credentials/https%3A%2F%2Fsso.test%2Fa")).status_code == 200
