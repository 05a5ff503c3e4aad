"""No way of reaching a model gets round a member's limits."""

import asyncio
import threading

import pytest

from tests.harness import eventually
from tests.members import new_member
from tests.standins import Answer, Fault
from zuno_proto import config, routing, sessions, team
from zuno_proto.errors import ZunoError
from zuno_proto.usage import RequestQuery

HELLO = [{"role": "user", "content": "hi"}]


async def limit(world, **limits):
    await world.owner.call(team.UPDATE_MEMBER, team.UpdateMember(member="ann", limits=limits))

    async def in_force():
        member = await world.cluster.replicas["routing"][0].identify(world.ann.token_id)
        return all(getattr(member.limits, name) == value for name, value in limits.items())

    await eventually(in_force)


async def configure(world, **value):
    edit = config.Edit(revision=(await world.shown()).revision, value=value, merge=True)
    await world.owner.call(config.EDIT, edit)


async def turn(bus, **request):
    """The code of its refusal, or None."""
    try:
        state = (await bus.call(routing.RUN, routing.TurnRequest(**request))).turn
    except ZunoError as error:
        return error.code
    return state.error and state.error.code


@pytest.mark.parametrize(
    ("limits", "code", "status"),
    [({"models": ["claude/*"]}, "forbidden", 403), ({"daily_tokens": 1}, "budget_spent", 402)],
)
async def test_every_way_to_a_model_passes_the_same_gate(world, limits, code, status):
    ann, http = world.ann.bus, world.cluster.http(world.ann.token)
    await configure(world, small_model="p/m", aliases={"other": ["p/m"]})
    session, _ = await world.session()
    imported = (await http.post("/api/session/import", content=await world.export())).json()
    child = await ann.call(sessions.CREATE, sessions.NewSession(parent_id=session))
    spent = RequestQuery(member="ann")

    async def counted():
        rows = (await ann.call(team.REQUESTS, spent)).data
        return sorted(row.purpose for row in rows) == ["main-turn"] * 2 + ["title"] * 2

    await eventually(counted)
    await limit(world, **limits)
    world.provider.requests.clear()

    for each in (None, session, imported["data"]["id"], child.id):
        assert await turn(ann, session=each, texts=["hi"]) == code
    assert await turn(ann, model="other", texts=["hi"]) == code
    assert await turn(ann, session=session, compact=True) == code
    body = {"model": "p/m", "input": "hi", "messages": HELLO, "max_tokens": 9}
    for path in ("responses", "responses/compact", "chat/completions", "messages"):
        assert (await http.post(f"/v1/{path}", json=body)).status_code == status, path
    assert world.provider.requests == []

    # Counting is free, so only the list of models stops it, and it generates nothing.
    asked = {"model": "p/m", "input": "hi", "stream": True}
    count = await http.post("/v1/responses/input_tokens", json=asked)
    assert count.status_code == (200 if status == 402 else status)
    assert {request.action for request in world.provider.requests} <= {"count"}


async def test_a_title_or_a_fallback_uses_no_model_that_the_member_was_not_given(world):
    retry = {"claude": {"retry": {"max_attempts": 1}}}
    await configure(world, small_model="p/m", aliases={"best": ["claude/m", "p/m"]}, provider=retry)
    carol = await new_member(world.cluster, "carol", models=["claude/m"])
    assert await turn(carol.bus, model="claude/m", texts=["hi"]) is None
    world.provider.script(Fault(503))
    assert await turn(carol.bus, model="claude/m", texts=["hi"]) == "transient"
    assert await turn(carol.bus, model="best", texts=["hi"]) == "forbidden"
    assert [request.wire for request in world.provider.requests] == ["messages"] * 2


async def test_a_hosted_tool_cannot_bring_a_model_of_its_own(world):
    http = world.cluster.http(world.ann.token)
    advisor = {"type": "advisor_20260301", "name": "advisor", "model": "dearer"}
    painter = {"type": "image_generation", "model": "dearer"}
    for path, body in {
        "messages": {"model": "claude/m", "messages": HELLO, "max_tokens": 9, "tools": [advisor]},
        "responses": {"model": "p/m", "input": "hi", "tools": [painter]},
    }.items():
        response = await http.post(f"/v1/{path}", json=body)
        assert response.status_code == 400 and "tools[0].model" in response.text
    assert world.provider.requests == []


@pytest.mark.parametrize(("fields", "each"), [({}, 32_000), ({"max_tokens": 5000}, 5000)])
async def test_a_request_for_several_answers_reserves_them_all(world, fields, each):
    await world.log_in(world.ann.bus, "spare")
    await limit(world, daily_tokens=10**9)
    http, finish = world.cluster.http(world.ann.token), threading.Event()
    world.provider.script(Answer("a", hold=True, resume=finish))
    body = {"model": "spare/m", "messages": HELLO, "n": 8, **fields}
    asking = asyncio.create_task(http.post("/v1/chat/completions", json=body))
    await asyncio.to_thread(world.provider.wait)
    (budget,) = (await http.get("/api/me")).json()["budgets"]
    finish.set()
    assert (await asking).status_code == 200
    assert 8 * each < budget["reserved"] < 9 * each
