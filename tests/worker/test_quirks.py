"""The ways in which real vendors break gateways, each met at the worker.

Errors inside a 200 and quota limits are in test_recovery.py, SigV4's pitfalls in test_clouds.py,
and proxy variables in test_proxies.py.
"""

import json

import pytest

from tests.harness import eventually
from tests.standins import Answer, Call, Raw, Thought, Usage
from tests.standins.framing import sse
from tests.worker.rig import ONCE, TOOLS, read_until, result, user
from zuno_proto.conversation import Message, Text, Tool, ToolCall
from zuno_proto.stream import Sent

CHAT = "openai-compatible"
DONE = b"data: [DONE]\n\n"


def assistant(*parts):
    return Message("assistant", list(parts))


def ls(call_id):
    return ToolCall(call_id, "ls", "{}")


def chunk(finish_reason=None, **delta):
    return sse({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def gemini(*parts, **candidate):
    return sse({"candidates": [{"content": {"role": "model", "parts": parts}, **candidate}]})


async def accepted(rig, *messages, tools=TOOLS, **controls):
    """The body of a request that the strict stand-in took."""
    reply = await rig.ask(*messages, tools=tools, **controls)
    assert (rig.provider.refusals, reply.failure) == ([], None)
    return rig.provider.requests[-1].body


async def after_calls(rig, first, **controls):
    results = user(*(result(call.id) for call in reversed(first.calls)))
    return await accepted(rig, user("hi"), first.message, results, **controls)


# Anthropic


@pytest.mark.parametrize("change", [{"apiKey": "other-key"}, {"model": {"id": "n"}}, {}])
async def test_thinking_signed_elsewhere_is_withheld_even_from_the_latest_turn(
    rig, provider, change
):
    await rig.start(p=rig.block("anthropic"), x=rig.block("anthropic", **change))
    provider.script(Answer(reasoning="theirs", calls=[("ls", {})]))
    first = await rig.ask(model="x/m", tools=TOOLS, effort="low")
    history = user("hi"), first.message, user(result(first.calls[0].id))
    second = await rig.ask(*history, tools=TOOLS, effort="low")
    assert second.text and provider.requests[0].issued
    assert provider.requests[1].seals == [] and b"theirs" not in provider.requests[1].raw
    assert list(second.of(Sent)[0].replay.withheld.values()) == ["origin"]


async def test_empty_and_redacted_thinking_go_back_unchanged_and_in_order(rig, provider):
    await rig.use("anthropic")
    provider.script(Answer(parts=[Thought(""), Thought("x", redacted=True), Call("ls")]))
    body = await after_calls(rig, await rig.ask(tools=TOOLS, effort="low"), effort="low")
    thinking, redacted, call = body["messages"][1]["content"]
    signature, data = provider.requests[0].issued
    assert thinking == {"type": "thinking", "thinking": "", "signature": signature}
    assert (redacted, call["type"]) == ({"type": "redacted_thinking", "data": data}, "tool_use")


async def test_empty_text_is_dropped_and_so_is_a_message_with_nothing_else(rig):
    await rig.use("anthropic")
    history = [user("a"), assistant(Text("")), user("b"), assistant(Text(""), ls("c1"))]
    body = await accepted(rig, *history, user(result("c1")))
    [said] = [message for message in body["messages"] if message["role"] == "assistant"]
    assert [block["type"] for block in said["content"]] == ["tool_use"]


async def test_a_call_without_a_result_gets_an_error_result_ahead_of_the_text(rig):
    await rig.use("anthropic")
    body = await accepted(rig, user("hi"), assistant(ls("a"), ls("b")), user("stop", result("a")))
    a, b, text = body["messages"][2]["content"]
    assert (a["tool_use_id"], b["tool_use_id"], text["text"]) == ("a", "b", "stop")
    assert b["is_error"] and not a.get("is_error")


async def test_foreign_call_ids_are_made_legal_alike_each_time_without_colliding(rig):
    await rig.use("anthropic")
    ids = ["fn.ls:0", "fn:ls.0", "fine_1"]
    history = user("hi"), assistant(*map(ls, ids)), user(*map(result, ids))
    body = await accepted(rig, *history)
    called = [block["id"] for block in body["messages"][1]["content"]]
    assert called == [block["tool_use_id"] for block in body["messages"][2]["content"]]
    assert len(set(called)) == 3 and called[2] == "fine_1"
    assert await accepted(rig, *history) == body


async def test_running_totals_of_usage_replace_each_other(rig, provider):
    await rig.use("anthropic")
    stop = {"stop_reason": "end_turn"}
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 30, "output_tokens": 1}}},
        {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 4}},
        {"type": "message_delta", "delta": stop, "usage": {"input_tokens": 30, "output_tokens": 9}},
        {"type": "message_stop"},
    ]
    provider.script(Raw(b"".join(sse(event, event["type"]) for event in events)))
    usage = (await rig.ask()).outcome.usage
    assert (usage.prompt, usage.completion) == (30, 9)


# Gemini


async def test_a_signature_that_comes_late_on_empty_text_goes_back(rig, provider):
    await rig.use("google")
    provider.verify_seals = False
    late = gemini({"text": "", "thoughtSignature": "c2ln"}, finishReason="STOP")
    provider.script(Raw(gemini({"text": "yes"}) + late))
    body = await accepted(rig, user("hi"), (await rig.ask()).message, user("and?"))
    parts = body["contents"][1]["parts"]
    assert "".join(part["text"] for part in parts) == "yes"
    assert parts[-1]["thoughtSignature"] == "c2ln"


async def test_parallel_calls_stay_together_as_signed_and_results_follow_in_call_order(
    rig, provider
):
    await rig.use("google")
    provider.verify_seals = False
    signed = gemini({"functionCall": {"name": "ls", "args": {}}, "thoughtSignature": "c2ln"})
    plain = gemini({"functionCall": {"name": "pwd", "args": {}}}, finishReason="STOP")
    provider.script(Raw(signed + plain))
    _, calls, results = (await after_calls(rig, await rig.ask(tools=TOOLS)))["contents"]
    sent = [(part["functionCall"]["name"], part.get("thoughtSignature")) for part in calls["parts"]]
    assert sent == [("ls", "c2ln"), ("pwd", None)]
    assert [part["functionResponse"]["name"] for part in results["parts"]] == ["ls", "pwd"]


async def test_gemini_gets_a_whole_json_schema_in_the_field_that_takes_one(rig):
    await rig.use("google")
    schema = {"type": "object", "additionalProperties": False}
    schema["properties"] = {"const": {"type": "integer", "exclusiveMinimum": 0}}
    body = await accepted(rig, tools=[Tool("ls", "List.", schema | {"$schema": "x"})])
    [declared] = body["tools"][0]["functionDeclarations"]
    assert declared["parametersJsonSchema"] == schema and "parameters" not in declared


# Bedrock


@pytest.mark.parametrize(("tools", "allowed"), [([], True), (TOOLS, False), (TOOLS, None)])
async def test_tool_history_becomes_text_when_converse_gets_no_tools(rig, tools, allowed):
    await rig.use("bedrock", toolCalls=allowed)
    history = user("hi"), assistant(ls("c1")), user(result("c1", "notes.txt"))
    body = json.dumps(await accepted(rig, *history, tools=tools))
    assert "notes.txt" in body
    assert not any(f'"{field}"' in body for field in ("toolConfig", "toolUse", "toolResult"))


async def test_converse_gets_no_blank_text(rig):
    await rig.use("bedrock")
    body = await accepted(rig, user("hi"), assistant(Text("\n"), ls("c1")), user(result("c1", "")))
    assert [list(block) for block in body["messages"][1]["content"]] == [["toolUse"]]
    assert body["messages"][2]["content"][0]["toolResult"]["content"][0]["text"].strip()


@pytest.mark.parametrize(
    ("way", "written", "raw"),
    [
        ("bedrock", 10, ("inputTokens", 10)),
        ("bedrock-invoke", 10, ("input_tokens", 10)),
        ("bedrock-mantle", 0, ("input_tokens", 100)),
    ],
)
async def test_cached_tokens_count_once_in_either_accounting(rig, provider, way, written, raw):
    await rig.use(way)
    provider.script(Answer("a", usage=Usage(20 - written, cache_read=80, cache_write=written)))
    usage = (await rig.ask()).outcome.usage
    assert (usage.prompt, usage.cache_read, usage.cache_write) == (100, 80, written)
    assert raw in usage.raw.items()


# Server-sent events and Chat


@pytest.mark.parametrize("newline", [b"\r\n", b"\r", b"\n"])
async def test_an_event_is_passed_on_at_once_however_its_lines_end(rig, provider, newline):
    await rig.use(CHAT)
    body = chunk(content="now").replace(b"data: ", b"data:").replace(b"\n", newline)
    provider.script(Raw(body, piece=len(body) // 2 - 1, delay=0.01, stall_after=len(body)))
    async with await rig.open() as stream:
        assert (await read_until(stream))[-1].text == "now"


async def test_text_survives_single_byte_reads_and_unicode_line_separators(rig, provider):
    await rig.use(CHAT)
    text = "雪🙂x\u2028y\u2029z\x85"
    provider.script(Raw(chunk("stop", content=text) + DONE, piece=1, delay=0.001))
    assert (await rig.ask()).text == text


async def test_keep_alives_are_skipped(rig, provider):
    await rig.use(CHAT, retry=ONCE)
    provider.script(Raw(b": hi\n\ndata: : hi\n\ndata:\n\n" + chunk("stop", content="a") + DONE))
    assert (await rig.ask()).text == "a"


async def test_either_terminator_completes_an_answer_and_neither_is_a_truncation(rig, provider):
    await rig.use(CHAT)
    usage = sse({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 1}})
    provider.script(Raw(chunk(content="a") + chunk("stop") + usage))
    reply = await rig.ask()
    assert (reply.text, reply.outcome.usage.prompt) == ("a", 3)

    left_open = chunk(content="b") + DONE
    provider.script(Raw(left_open, stall_after=len(left_open)))
    assert (await rig.ask()).text == "b"
    await eventually(lambda: provider.requests[1].hung_up)

    provider.script(Raw(chunk(content="half")), Answer("c"))
    reply = await rig.ask()
    assert (reply.text, reply.rollbacks[0].failure.code) == ("c", "upstream_stream_incomplete")


async def test_an_error_event_followed_by_done_is_not_an_empty_success(rig, provider):
    await rig.use(CHAT)
    provider.script(Raw(sse({"error": {"code": 503}}) + DONE))
    reply = await rig.ask()
    assert (reply.text, reply.rollbacks[0].failure.kind) == ("echo: hi", "transient")


@pytest.mark.parametrize("index", [{"index": 0}, {}])
async def test_a_new_id_opens_a_new_call_and_bad_arguments_are_left_as_they_came(
    rig, provider, index
):
    await rig.use(CHAT)
    wanted = [("a", "{}"), ("b", '{"x":')]
    calls = [index | {"id": id, "function": {"name": "ls", "arguments": raw}} for id, raw in wanted]
    provider.script(Raw(b"".join(chunk(tool_calls=[call]) for call in calls) + DONE))
    assert [(call.id, call.arguments) for call in (await rig.ask(tools=TOOLS)).calls] == wanted


@pytest.mark.parametrize("switch", [{"interleaved": {"field": "reasoning_content"}}, {}])
async def test_plain_reasoning_goes_back_only_to_a_model_that_wants_it(rig, provider, switch):
    await rig.use(CHAT, model=switch)
    call = {"index": 0, "id": "c1", "function": {"name": "ls", "arguments": "{}"}}
    provider.script(Raw(chunk(reasoning_content="r") + chunk("tool_calls", tool_calls=[call])))
    body = await after_calls(rig, await rig.ask(tools=TOOLS))
    assert body["messages"][1].get("reasoning_content") == ("r" if switch else None)
