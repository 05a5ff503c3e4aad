"""What a request keeps on its way to another wire."""

import json

import pytest

from tests.clients.gateway import INBOUND, events, sse
from tests.standins import Answer, Raw

PNG = "iVBORw0KGgoAAAANSUhEUg=="
URL = f"data:image/png;base64,{PNG}"
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": False}
TOOL = {"name": "ls", "description": "Lists."}
FORMAT = {"name": "output", "schema": SCHEMA}
SHARED = {"temperature": 0.5, "top_p": 0.9}

ONE_REQUEST = {
    "responses": {
        "instructions": "Be brief.",
        "input": [
            {
                "role": "user",
                "content": [
                    {"type": "input_text", "text": "What is it?"},
                    {"type": "input_image", "image_url": URL},
                ],
            },
            {"type": "function_call", "call_id": "a", "name": "ls", "arguments": '{"a":"b"}'},
            {"type": "function_call_output", "call_id": "a", "output": "files"},
        ],
        "tools": [{"type": "function", **TOOL, "parameters": SCHEMA}],
        "tool_choice": {"type": "function", "name": "ls"},
        "parallel_tool_calls": False,
        "text": {"format": {"type": "json_schema", **FORMAT}},
        "reasoning": {"effort": "none"},
        "max_output_tokens": 99,
    },
    "chat": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "What is it?"},
                    {"type": "image_url", "image_url": {"url": URL}},
                ],
            },
            {
                "role": "assistant",
                "tool_calls": [{"id": "a", "function": {"name": "ls", "arguments": '{"a":"b"}'}}],
            },
            {"role": "tool", "tool_call_id": "a", "content": "files"},
        ],
        "tools": [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}],
        "tool_choice": {"type": "function", "function": {"name": "ls"}},
        "parallel_tool_calls": False,
        "response_format": {"type": "json_schema", "json_schema": FORMAT},
        "reasoning_effort": "none",
        "max_completion_tokens": 99,
        "n": 1,
        "frequency_penalty": 0,
    },
    "messages": {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "What is it?"},
                    {
                        "type": "image",
                        "source": {"type": "base64", "media_type": "image/png", "data": PNG},
                    },
                ],
            },
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "a", "name": "ls", "input": {"a": "b"}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "a", "content": "files"}],
            },
        ],
        "tools": [{**TOOL, "input_schema": SCHEMA}],
        "tool_choice": {"type": "tool", "name": "ls", "disable_parallel_tool_use": True},
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "thinking": {"type": "disabled"},
        "max_tokens": 99,
    },
}


@pytest.mark.parametrize("outbound", [*INBOUND, "converse", "gemini"])
def test_one_request_in_three_spellings_reaches_a_provider_the_same(gateway, provider, outbound):
    for wire in INBOUND:
        if wire != outbound:
            answer = gateway.post(wire, f"{outbound}/m", **ONE_REQUEST[wire], **SHARED)
            assert answer.status_code == 200, answer.text
    first, *others = provider.requests
    assert all(other.body == first.body for other in others)
    for kept in ("Be brief.", "What is it?", PNG, "Lists.", "files", ":99", ":0.5", ":0.9"):
        assert kept.encode() in first.raw, kept


def test_choice_format_and_stops_are_kept(gateway):
    gateway.post("chat", "messages/m", **ONE_REQUEST["chat"], stop="END")
    for field in ("tool_choice", "output_config", "thinking"):
        assert gateway.sent[field] == ONE_REQUEST["messages"][field]
    assert gateway.sent["stop_sequences"] == ["END"]


def test_an_image_url_is_left_to_the_provider(gateway, provider):
    image = {"type": "image_url", "image_url": {"url": f"{provider.url}/cat.png"}}
    history = [{"role": "user", "content": [image]}]
    assert gateway.post("chat", "messages/m", messages=history).status_code == 200
    assert gateway.sent["messages"][0]["content"][0]["source"]["url"].endswith("/cat.png")
    assert gateway.post("chat", "converse/m", messages=history).status_code == 400
    assert len(provider.requests) == 1


GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": "start: PATCH"}
LONG = "mcp__a_server_with_a_name_that_goes_on.and_on_and_on_and_on_and_on"
CODEX_TOOLS = [
    {"type": "custom", "name": "patch", "format": GRAMMAR},
    {"type": "namespace", "name": "agents", "tools": [{"type": "function", "name": "spawn"}]},
    {"type": "namespace", "name": LONG, "tools": [{"type": "custom", "name": "js"}]},
    {"type": "tool_search", "execution": "client", "parameters": SCHEMA},
    {"type": "web_search", "external_web_access": False},
]


@pytest.mark.parametrize("as_item", [False, True])
def test_codexs_tools_come_back_as_they_were_declared(gateway, provider, as_item):
    def call_each(request):
        names = [tool["name"] for tool in request.body["tools"]]
        inputs = [{"input": '*** "x"\n'}, {"a": "b"}, {"input": "1+1"}, {"a": "find"}]
        return Answer(calls=list(zip(names, inputs, strict=True)))

    provider.script(call_each)
    history = [{"role": "user", "content": "hi"}]
    request = {"input": history, "client_metadata": {}}
    if as_item:
        history.insert(0, {"type": "additional_tools", "role": "developer", "tools": CODEX_TOOLS})
    else:
        request["tools"] = CODEX_TOOLS
    seen = events(gateway.post("responses", "messages/m", stream=True, **request).text)
    output = [event["item"] for event in seen if event["type"] == "response.output_item.done"]
    assert output == seen[-1]["response"]["output"]
    patch, spawn, script, search = output
    assert (patch["type"], patch["input"]) == ("custom_tool_call", '*** "x"\n')
    assert (spawn["type"], spawn["namespace"], spawn["name"]) == (
        "function_call",
        "agents",
        "spawn",
    )
    assert (script["namespace"], script["name"], script["input"]) == (LONG, "js", "1+1")
    assert (search["type"], search["arguments"]) == ("tool_search_call", {"a": "find"})
    assert "start: PATCH" in gateway.sent["tools"][0]["description"]

    found = [{"type": "function", "name": "found"}]
    history += output
    history += [
        {"type": f"{c['type']}_output", "call_id": c["call_id"], "output": "ok"} for c in output[:3]
    ]
    history.append({"type": "tool_search_output", "call_id": search["call_id"], "tools": found})
    assert gateway.post("responses", "messages/m", **request).status_code == 200
    names = [tool["name"] for tool in gateway.sent["tools"]]
    uses = gateway.sent["messages"][1]["content"]
    assert [use["name"] for use in uses] + ["found"] == names
    assert uses[0]["input"] == {"input": '*** "x"\n'}


def gemini(*parts, finish="STOP"):
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    chunks[-1]["candidates"][0]["finishReason"] = finish
    return Raw(sse(*chunks), piece=50)


@pytest.mark.parametrize("wire", INBOUND)
def test_geminis_signatures_return_beside_what_they_signed(gateway, provider, sdks, wire):
    provider.strict = False
    call = {"functionCall": {"name": "ls", "args": {}}, "thoughtSignature": "c2ln"}
    provider.script(
        gemini(call), gemini({"text": "done"}, {"text": "", "thoughtSignature": "bGF0"})
    )
    conversation = sdks.begin(wire)
    conversation.answer(conversation.ask("gemini/m").calls)
    assert conversation.ask("gemini/m").text == "done"
    conversation.say("more").ask("gemini/m")
    said = [content["parts"] for content in gateway.sent["contents"] if content["role"] == "model"]
    assert said == [[call], [{"text": "done", "thoughtSignature": "bGF0"}]]


@pytest.mark.parametrize("wire", INBOUND)
def test_an_answer_that_the_model_broke_off_is_an_error(gateway, provider, wire):
    provider.script(gemini({"text": ""}, finish="MALFORMED_FUNCTION_CALL"))
    assert "MALFORMED_FUNCTION_CALL" in gateway.post(wire, "gemini/m").json()["error"]["message"]


def test_calls_that_overlap_become_blocks_in_turn(gateway, provider):
    def piece(index, arguments, **fields):
        call = {"index": index, "function": {"arguments": arguments}}
        call["function"] |= {"name": fields.pop("name")} if fields else {}
        return {"choices": [{"delta": {"tool_calls": [call | fields]}}]}

    opening = [piece(0, '{"a"', id="a", name="ls"), piece(1, '{"b"', id="b", name="cat")]
    provider.script(
        Raw(sse(*opening, piece(1, ":2}"), piece(0, ":1}"), "data: [DONE]\n\n"), piece=90)
    )
    seen = events(gateway.post("messages", "compatible/m", stream=True).text)
    indexes = [event["index"] for event in seen if "index" in event]
    assert indexes == sorted(indexes)
    pieces = [
        (e["index"], e["delta"]["partial_json"]) for e in seen if "partial_json" in json.dumps(e)
    ]
    assert ["".join(text for n, text in pieces if n == index) for index in (0, 1)] == [
        '{"a":1}',
        '{"b":2}',
    ]


def test_broken_arguments_are_never_replaced(gateway, provider):
    provider.respond = lambda _: Answer(calls=[("ls", '{"a": ')])
    call = gateway.post("responses", "compatible/m").json()["output"][0]
    assert call["arguments"] == '{"a": '
    # A Messages body cannot hold them at all.
    assert gateway.post("messages", "compatible/m").status_code == 502


def test_an_id_that_messages_forbids_suits_both_providers(gateway, provider, sdks):
    provider.script(Answer(reasoning="why", calls=[("ls", "{}", "functions.ls:0")]))
    conversation = sdks.begin("messages")
    conversation.answer(conversation.ask("compatible/m").calls)
    history = list(conversation.history)
    conversation.ask("compatible/m")
    assert gateway.sent["messages"][-1]["tool_call_id"] == "functions.ls:0"
    conversation.history = history
    conversation.ask("messages/m")
    assert "thinking" not in gateway.sent  # this turn's own was withheld
    conversation.say("more").ask("messages/m")
    assert gateway.sent["thinking"]["budget_tokens"] == 4096
