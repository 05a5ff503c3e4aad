import json

import pytest

from tests.standins import Answer, Fault
from tests.turns.talk import LS, streamed, text_of

# Each turn's system prompt says what the hooks do.
HOOKS = """
import asyncio
from zuno_proto.conversation import Message, Text, Tool

after = {}

def prepare(request):
    prompt, messages = request.prompt, request.prompt.messages
    before, _, after[request.session_id] = prompt.system[0].partition(" THEN ")
    exec(before)

async def complete(segment):
    await asyncio.sleep(0)
    return eval(after[segment.session_id] or "None")
"""


@pytest.fixture
async def client(team, tmp_path):
    file = tmp_path / "hooks.py"
    file.write_text(HOOKS)
    hooks = {"prepare_request": [f"{file}:prepare"], "text_complete": [f"{file}:complete"]}
    return await team.start(hooks=hooks)


async def test_the_receipt_has_what_the_hook_left_and_calls_are_checked_against_it(
    client, provider
):
    session = await client.session()
    code = "prompt.tools.pop(); prompt.developer.append('Today.'); prompt.parameters['user'] = 'u'"
    code = f"if request.step == 1: {code}"
    provider.script(Answer(calls=[("rm", {})]), Answer("Fine."))
    await session.say("hi", system=[code], tools=[LS, {"name": "rm"}])

    for request in provider.requests:
        assert [tool["name"] for tool in request.body["tools"]] == ["ls"]
    assert provider.requests[0].body["user"] == "u"
    assert "not a tool of this turn" in provider.requests[1].body["input"][-1]["output"]
    events = await session.events()
    receipt = next(e["data"] for e in events if e["type"] == "session.prompt.assembled")
    assert receipt["hookTransformed"]
    assert receipt["providerProjection"]["developer"] == []
    assert receipt["actualProviderProjection"]["developer"] == ["Today."]
    assert [e["data"] for e in events if e["type"] == "tool.snapshot.locked"] == [
        {"toolIDs": ["ls"]}
    ]


async def test_edits_to_the_history_are_stored_once_and_the_history_is_not_changed(
    client, provider
):
    session = await client.session()
    code = "for m in messages:\n if m.role == 'user': m.parts[0].text = m.parts[0].text.upper()"
    provider.respond = lambda _: Answer("Sealed.", reasoning="hm")
    for word in ("one", "two", "three"):
        await session.say(word, system=[code])

    assert (provider.requests[-1].text, len(provider.requests[-1].seals)) == ("THREE", 2)
    assert [text_of(m) for m in await session.messages()][::2] == ["one", "two", "three"]
    edits = (await session.report())["historyEdits"]
    assert [(e["index"], e["shown"]["parts"][0]["text"]) for e in edits] == [
        *((0, "ONE"), (2, "TWO"), (4, "THREE"))
    ]
    assert sum(e["type"] == "session.prompt.edited" for e in await session.events()) == 3


async def test_the_guard_refuses_what_would_break_a_seal_before_anything_is_sent(client, provider):
    session = await client.session()
    provider.script(Answer("Sealed.", reasoning="hm", calls=[("ls", {"path": "."}, "c")]))
    await session.say("one", system=["pass"], tools=[LS])
    await session.say(toolResults=[{"callID": "c", "output": "a.txt"}])
    [envelope] = provider.requests[0].issued
    for code, cause in {
        "messages[1].parts[1].text = 'x'": "sealed answer at message 1",
        "messages[1].parts.reverse()": "sealed answer",
        "del messages[1].parts[0]": "sealed answer",
        "messages[1].origin = 'x'": "sealed answer",
        "messages.insert(1, Message('assistant', [Text('x')]))": "sealed answer",
        "messages.append(messages[1])": "added or altered a seal",
        "messages[2].parts[0].content[0].text = 'x'": "past tool call",
        "request.model = 'p/n'": "changed the model",
        "request.surface = 'chat'": "changed the surface",
        "prompt.parameters['input'] = []": "`input`",
        "prompt.parameters['messages'] = []": "`messages`",
        "prompt.parameters['model'] = 'n'": "`model`",
        "prompt.tools.append(Tool('new'))": "only remove",
        "prompt.tools[0].description = 'x'": "only remove",
        "prompt.temperature = 'warm'": "wrong type",
        "raise KeyError('operator' + 'secret')": "raised KeyError",
        "raise SystemExit": "raised",
    }.items():
        turn = await session.say("two", system=[code], tools=[LS], expect="failed")
        assert (turn["error"]["code"], cause in turn["error"]["message"]) == ("hook", True), turn
        assert envelope not in json.dumps(turn) and "operatorsecret" not in json.dumps(turn)
    assert len(provider.requests) == 2

    await session.say(system=["messages[3].parts[0].text = 'Unsealed, so mine to edit.'"])
    assert b"mine to edit" in provider.requests[-1].raw
    assert provider.requests[-1].seals == [envelope]


async def test_a_hook_may_choose_another_allowed_model_while_nothing_is_sealed(
    client, team, provider
):
    await (await client.session()).say("hi", system=["request.model = 'claude/m'"])
    assert provider.requests[0].wire == "messages"
    limited = await (await team.member("bo", models=["p/*"])).session()
    turn = await limited.say("hi", system=["request.model = 'claude/m'"], expect="failed")
    assert turn["error"]["code"] == "forbidden"


async def test_text_that_a_hook_replaces_is_neither_stored_nor_streamed(client, provider):
    session = await client.session()
    provider.script(Answer("The code is 1234."))
    await session.say("hi", system=["pass THEN segment.text.replace('12' + '34', '****')"])
    assert text_of((await session.messages())[-1]) == "The code is ****."
    assert [event["text"] for event in streamed(await session.events())] == ["The code is ****."]
    assert "is 1234" not in json.dumps(await session.export())


async def test_rewriting_sealed_text_fails_the_turn_and_keeps_the_original(client, provider):
    session = await client.session()
    provider.script(Answer("Original.", reasoning="hm"))
    turn = await session.say("hi", system=["pass THEN 'Re' + 'written.'"], expect="failed")
    assert (turn["error"]["code"], len(provider.requests)) == ("hook", 1)
    assert text_of((await session.messages())[-1]) == "Original."
    assert "Rewritten" not in json.dumps(await session.export())

    await session.say("again", system=["pass"])
    assert provider.requests[-1].seals == provider.requests[0].issued


async def test_the_guard_keeps_the_input_that_parts_two_answers(client, team, provider):
    session = await client.session()
    provider.script(Answer("Plain."), *[Answer("Sealed.", reasoning="hm")] * 2)
    await session.say("one", system=["pass"])
    await session.say(developer=["Go on."])
    await session.say("two")
    for code in (
        "messages[3].parts[0].text = ''",
        "messages[3].parts.clear()",
        "messages[3].role = 'developer'",
        "messages[2].boundary = ['Stop.']",
        "messages.insert(2, Message('developer', [Text('Stop.')]))",
        "del messages[1]",
    ):
        turn = await session.say("three", system=[code], expect="failed")
        assert "sealed answer" in turn["error"]["message"], code
    assert len(provider.requests) == 3

    # A boundary stands between this text and the sealed answer after it.
    await session.say(system=["messages[1].parts[0].text = 'Edited.'"])
    assert (b"Edited." in provider.requests[-1].raw, len(provider.requests[-1].seals)) == (True, 2)


async def test_a_seal_that_will_never_go_back_protects_no_text(client, team, provider, tmp_path):
    session = await client.session()
    provider.script(Answer("The code is 1234 and", reasoning="hm", end_after=5, error=Fault(400)))
    await session.say("hi", system=["pass THEN 'Hidden.'"], expect="failed")
    assert text_of((await session.messages())[-1]) == "Hidden."

    provider.script(Answer("Sealed.", reasoning="hm"))
    await session.say(system=["pass"])
    hooks = {"prepare_request": [f"{tmp_path}/hooks.py:prepare"]}
    await team.restart(options={"reasoningReplayMaxAge": 1}, hooks=hooks)
    await session.say("two", system=["messages[1].parts[1].text = 'Expired.'"])
    assert (b"Expired." in provider.requests[-1].raw, provider.requests[-1].seals) == (True, [])
