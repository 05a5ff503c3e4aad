"""Usage is counted once, and every report agrees with the rows."""

import asyncio
import random
from collections import Counter

import pytest

from tests.harness import eventually
from tests.members import new_member
from tests.team.rows import at, row
from zuno_proto import team
from zuno_proto.base import now_ms
from zuno_proto.errors import ZunoError
from zuno_proto.usage import ReportQuery, RequestQuery, UsageRows

HOUR, DAY = 3_600_000, 86_400_000
START = at("2026-01-30")


@pytest.fixture
async def routing(cluster, database):
    cluster.database_url = database
    await cluster.start("team", "team")
    return await cluster.as_service("routing")


async def all_pages(bus, endpoint, query):
    found = []
    while True:
        page = await bus.call(endpoint, query)
        found += page.data
        if page.cursor is None:
            return found
        query.cursor = page.cursor


async def test_reports_agree_with_rows_that_came_twice_by_both_ways(cluster, routing):
    chance = random.Random(6)
    people = ["owner", (await new_member(cluster, "ana")).id]
    rows = [
        row(
            chance.choice(people),
            START + chance.randrange(4 * DAY),
            model=chance.choice(["p/m", "q/n"]),
            input=chance.randrange(10**6),
            cost_nanos=chance.randrange(10**12),
        )
        for _ in range(300)
    ]
    batches = [UsageRows(rows=rows[start : start + 30]) for start in range(0, 300, 20)]
    await asyncio.gather(
        *(routing.append(team.USAGE, batch) for batch in batches),
        *(routing.call(team.SETTLE, batch) for batch in batches),
    )
    await routing.append(team.USAGE, UsageRows(rows=[row("owner", START - 1, model="last")]))
    await eventually(lambda: all_pages(cluster.owner, team.REQUESTS, RequestQuery(model="last")))

    for by, since, until in [
        (["day", "member", "model"], START, START + 9 * DAY),
        (["day"], START + 5 * HOUR, START + 55 * HOUR),
        (["hour", "model"], START + DAY, START + 2 * DAY),
        (["member"], START + 7 * HOUR, START + 3 * DAY),
        ([], START, START + DAY),
    ]:
        span = HOUR if "hour" in by else DAY if "day" in by else None
        inside = [r for r in rows if since <= r.time_ms < until]
        expected = Counter()
        for r in inside:
            start = span and r.time_ms // span * span
            who = r.member_id if "member" in by else None
            expected[start, who, r.model if "model" in by else None] += r.cost_nanos
        query = ReportQuery(by=by, since_ms=since, until_ms=until, limit=7)
        total = (await cluster.owner.call(team.REPORT, query)).total
        assert (total.requests, total.input) == (len(inside), sum(r.input for r in inside))
        groups = await all_pages(cluster.owner, team.REPORT, query)
        assert {(g.start_ms, g.member_id, g.model): g.cost_nanos for g in groups} == expected

        query = RequestQuery(since_ms=since, until_ms=until, limit=70)
        listed = await all_pages(cluster.owner, team.REQUESTS, query)
        assert [r.id for r in listed] == sorted((r.id for r in inside), reverse=True)


async def test_a_report_has_what_a_chart_needs_and_no_cost_for_an_unpriced_model(cluster, routing):
    rows = [
        row("owner", START, input=20, cache_read=70, cache_write=10, output=5, reasoning=3),
        row("owner", START, status="failed", duration_ms=300, cost_nanos=1_500_000_000),
        row("owner", START, status="cancelled", duration_ms=600, first_token_ms=40),
        row("owner", START, model="z/\0", session="\0", input=9, cost_nanos=None),
    ]
    await routing.call(team.SETTLE, UsageRows(rows=rows))
    report = await cluster.owner.call(team.REPORT, ReportQuery(by=["model"]))
    known, unknown = report.data
    assert (known.requests, known.failed, known.cancelled, known.tokens) == (3, 1, 1, 108)
    assert (known.cost_usd, known.cache_hit_rate) == (1.5, 0.7)
    assert (known.mean_duration_ms, known.mean_first_token_ms) == (300, 40)
    assert (unknown.cost_usd, unknown.unpriced) == (None, 1)
    assert (report.total.cost_usd, report.total.unpriced) == (1.5, 1)


async def test_members_see_only_their_own_usage_and_admins_a_removed_members(cluster, routing):
    await cluster.start("api")
    ana, bob = await new_member(cluster, "ana", admin=True), await new_member(cluster, "bob")
    rows = [row(ana.id, now_ms(), input=1), row(bob.id, now_ms(), input=20)]
    await routing.call(team.SETTLE, UsageRows(rows=rows))
    for member, own in ((ana, 1), (bob, 20)):
        http = cluster.http(member.token)
        for path in ("/api/usage", "/api/usage/requests"):
            for params in ({}, {"member": "ana"}, {"member": "bob"}):
                data = (await http.get(path, params=params)).json()["data"]
                assert [(each["member"], each["input"]) for each in data] == [(member.name, own)]
        assert (await http.get("/api/me")).json()["spend"]["monthly_tokens"] == own
    for endpoint in (team.REPORT, team.REQUESTS):
        assert [g.input for g in (await bob.bus.call(endpoint, endpoint.request())).data] == [20]
        with pytest.raises(ZunoError, match="Only an admin"):
            await bob.bus.call(endpoint, endpoint.request(member="ana"))

    admin = cluster.http(ana.token)
    await admin.delete("/admin/members/bob")
    report = (await admin.get("/admin/usage", params={"by": ["hour", "member"]})).json()
    assert {group["member"]: group["input"] for group in report["data"]} == {"ana": 1, "bob": 20}
    assert (await admin.get("/admin/usage?member=bob")).json()["total"]["input"] == 20
    assert (await admin.get("/admin/budget")).json()["spend"]["monthly_tokens"] == 21
