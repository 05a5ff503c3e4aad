"""The vendors' own libraries accept the stand-in, and it refuses what the vendors refuse."""

import copy
import json
import ssl
import subprocess
import sys
import threading

import anthropic
import botocore.session
import httpx
import openai
import pytest
import trustme
from botocore.config import Config
from botocore.exceptions import ClientError

from tests.standins import AWS_KEY_ID, AWS_SECRET, Answer, Fault, Provider, Raw, Thought, Usage

ARN = "arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/p1"
ARGUMENTS = '{ "path" :"雪"}'
USER = {"role": "user", "content": "hi"}
STEP = Answer(
    "I will look",
    reasoning="a listing helps",
    calls=[("ls", {"path": "雪"})],
    usage=Usage(input=7, output=3, reasoning=2, cache_read=80),
)


@pytest.fixture
def post(provider):
    with httpx.Client(base_url=provider.url, trust_env=False) as client:

        def send(path, body, key="test-key"):
            headers = {"authorization": f"Bearer {key}", "x-goog-api-key": key}
            return client.post(path, json=body, headers=headers | {"anthropic-version": "1"})

        yield send


def sdk(kind, url):
    return kind(base_url=url, api_key="test-key", max_retries=0)


def bedrock(provider, secret=AWS_SECRET):
    return botocore.session.get_session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=provider.url,
        aws_access_key_id=AWS_KEY_ID,
        aws_secret_access_key=secret,
        config=Config(retries={"max_attempts": 0}, proxies={}),
    )


def test_the_openai_sdk_completes_a_sealed_tool_loop_on_responses(provider):
    provider.script(STEP)
    client = sdk(openai.OpenAI, provider.url + "/v1").responses
    with client.stream(model="m", input=[USER], include=["reasoning.encrypted_content"]) as stream:
        items = [event.item for event in stream if event.type == "response.output_item.done"]
        first = stream.get_final_response()
    assert (first.output_text, first.output[2].arguments) == ("I will look", ARGUMENTS)
    assert (first.usage.input_tokens, first.usage.output_tokens) == (87, 5)
    result = {"type": "function_call_output", "call_id": items[2].call_id, "output": "a"}
    assert client.create(model="m", input=[USER, *items, result]).output_text == "echo: hi"
    assert provider.requests[1].seals == provider.requests[0].issued == list(provider.seals) != []
    assert client.input_tokens.count(model="m", input="hi").input_tokens > 0
    assert client.compact(model="m", input="hi").output[-1].type == "compaction"


@pytest.mark.parametrize(("base", "seals"), [("/v1", 0), ("/api/v1", 1)])
def test_the_openai_sdk_completes_a_tool_loop_on_chat(provider, base, seals):
    provider.script(STEP, STEP)
    client = sdk(openai.OpenAI, provider.url + base).chat.completions
    with client.stream(model="m", messages=[USER], stream_options={"include_usage": True}) as s:
        streamed = s.get_final_completion()
    assert streamed.choices[0].message.tool_calls[0].function.arguments == ARGUMENTS
    assert (streamed.choices[0].finish_reason, streamed.usage.total_tokens) == ("tool_calls", 92)
    message = client.create(model="m", messages=[USER]).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "a"}
    client.create(model="m", messages=[USER, message, result])
    assert len(provider.requests[-1].seals) == seals


def test_the_anthropic_sdk_completes_a_signed_tool_loop(provider):
    provider.script(Answer(parts=[Thought(redacted=True), *STEP.parts], usage=STEP.usage))
    client = sdk(anthropic.Anthropic, provider.url).messages
    with client.stream(model="m", max_tokens=9, messages=[USER]) as stream:
        first = stream.get_final_message()
    assert (first.content[1].thinking, first.content[3].input) == (STEP.reasoning, {"path": "雪"})
    assert (first.usage.input_tokens, first.usage.output_tokens) == (7, 5)
    result = {"type": "tool_result", "tool_use_id": first.content[3].id, "content": "a"}
    history = [USER, {"role": "assistant", "content": first.content}, USER | {"content": [result]}]
    assert client.create(model="m", max_tokens=9, messages=history).content[0].text == "echo: hi"
    assert provider.requests[1].seals == provider.requests[0].issued
    assert client.count_tokens(model="m", messages=[USER]).input_tokens > 0


def test_botocore_signs_for_an_arn_and_parses_both_event_streams(provider):
    provider.script(STEP, Answer("a b", end_after=1, error=Fault(429)))
    client, messages = bedrock(provider), [{"role": "user", "content": [{"text": "hi"}]}]
    events = list(client.converse_stream(modelId=ARN, messages=messages)["stream"])
    deltas = [
        event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event
    ]
    assert "".join(delta["toolUse"]["input"] for delta in deltas if "toolUse" in delta) == ARGUMENTS
    assert events[-1]["metadata"]["usage"]["cacheReadInputTokens"] == 80
    assert (provider.requests[0].model, provider.requests[0].signature.region) == (ARN, "us-east-1")
    with pytest.raises(ClientError, match="throttlingException"):
        list(client.converse_stream(modelId="m", messages=messages)["stream"])
    body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": [USER]}
    invoked = client.invoke_model_with_response_stream(
        modelId="m", body=json.dumps(body), contentType="application/json"
    )
    assert json.loads(list(invoked["body"])[-1]["chunk"]["bytes"]) == {"type": "message_stop"}
    with pytest.raises(ClientError, match="InvalidSignatureException"):
        bedrock(provider, "another secret").converse(modelId=ARN, messages=messages)


def developer(text):
    return {"role": "developer", "content": text}


def test_an_envelope_opens_only_in_the_context_that_sealed_it(provider, post):
    def ask(*items, key="test-key", model="m"):
        body = {"model": model, "input": items, "include": ["reasoning.encrypted_content"]}
        reply = post("/v1/responses", body, key).json()
        return reply.get("output") or reply["error"]["code"]

    provider.respond = lambda request: Answer(parts=[Thought("1"), "one", Thought("2"), "two"])
    first = ask(USER, developer("volatile"))
    second = ask(USER, *first, developer("go on"))
    history = [USER, *first, developer("go on"), *second, USER]
    edited = first[3] | {"content": "2"}
    for accepted in (
        history,
        [USER, first[1], first[3], developer("go on"), *second[1:], USER],  # earlier ones withheld
        [USER, *second, USER],  # compacted
    ):
        assert isinstance(ask(*accepted), list)
    for refused in (
        ask(*history, key="other-key"),
        ask(*history, model="n"),
        ask(USER, first[1], first[3], *second, USER),
        ask(USER, *first, developer("go"), *second, USER),
        ask(USER, *first[:3], edited, USER),
        ask(USER, *first, edited, USER),
        ask(USER, *first[:2], USER),
        ask(USER, *first[2:], USER),
        ask(USER, first[0] | {"id": "rs_invented"}, *first[1:], USER),
    ):
        assert refused == "reasoning_replay_context_mismatch"


def test_arguments_are_bound_as_bytes_unless_told_otherwise(provider, post):
    provider.script(STEP)
    body = {"model": "m", "input": [USER], "include": ["reasoning.encrypted_content"]}
    *output, call = post("/v1/responses", body).json()["output"]
    call["arguments"] = json.dumps(json.loads(call["arguments"]))
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": ""}
    body["input"] += [*output, call, result]
    assert post("/v1/responses", body).status_code == 400
    provider.arguments_by_value = True
    assert post("/v1/responses", body).status_code == 200


SIGNING = {
    "/v1/messages": (
        {"model": "m", "max_tokens": 9, "messages": [USER]},
        lambda reply: {"role": "assistant", "content": reply["content"]},
    ),
    "/model/m/converse": (
        {"messages": [{"role": "user", "content": [{"text": "hi"}]}]},
        lambda reply: reply["output"]["message"],
    ),
    "/v1beta/models/m:generateContent": (
        {"contents": [{"role": "user", "parts": [{"text": "hi"}]}]},
        lambda reply: reply["candidates"][0]["content"],
    ),
}


@pytest.mark.parametrize("path", SIGNING)
def test_a_signature_opens_only_for_its_account_and_output(provider, post, path):
    body, message_of = copy.deepcopy(SIGNING[path])
    provider.script(Answer("sunny", reasoning="look up"))
    history = body.get("messages") or body["contents"]
    history += [message_of(post(path, body).json()), history[0]]
    assert post(path, body).status_code == 200
    assert provider.requests[1].seals == list(provider.seals) != []
    assert post(path, body, "other-key").status_code == 400
    assert post(path, json.loads(json.dumps(body).replace("sunny", "rainy"))).status_code == 400
    assert ["account" in provider.refusals[0], "output" in provider.refusals[1]] == [True, True]


def responses(*items, **rest):
    return "/v1/responses", {"model": "m", "input": [USER, *items], **rest}


def chatgpt(**rest):
    body = {"model": "m", "input": [USER], "instructions": "i", "store": False, "stream": True}
    return "/backend-api/codex/responses", body | rest


def messages(*blocks, **rest):
    history = [USER, {"role": "assistant", "content": blocks}, USER]
    return "/v1/messages", {"model": "m", "max_tokens": 9, "messages": history, **rest}


def converse(*blocks, **rest):
    history = [
        {"role": "user", "content": [{"text": "hi"}]},
        {"role": "assistant", "content": blocks},
    ]
    return "/model/m/converse-stream", {"messages": history, **rest}


def gemini(*contents, **rest):
    history = [{"role": "user", "parts": [{"text": "hi"}]}, *contents]
    return "/v1beta/models/gemini-3:generateContent", {"contents": history, **rest}


CALLED = {"role": "model", "parts": [{"functionCall": {"name": "ls", "args": {}}}]}
ANSWERED = {"role": "user", "parts": [{"functionResponse": {"name": "ls", "response": {}}}]}
OPEN_SCHEMA = {"name": "ls", "parameters": {"type": "object", "additionalProperties": False}}
REFUSED = {
    "Unknown parameter: 'max_tokens'": responses(max_tokens=1),
    "not found": responses({"type": "reasoning", "id": "rs_1", "summary": []}),
    "following item": responses({"type": "reasoning", "summary": [], "encrypted_content": "s"}),
    "No tool output": responses(
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": ""}
    ),
    "Unsupported parameter: metadata": chatgpt(metadata={}),
    "Store must": chatgpt(store=True),
    "answers no call": (
        "/v1/chat/completions",
        {"model": "m", "messages": [{"role": "tool", "tool_call_id": "c", "content": ""}]},
    ),
    "non-whitespace": messages({"type": "text", "text": ""}),
    "id must match": messages({"type": "tool_use", "id": "fn.ls:0", "name": "ls", "input": {}}),
    "needs one result": messages({"type": "tool_use", "id": "a", "name": "ls", "input": {}}),
    "not among the tools": messages(tool_choice={"type": "tool", "name": "gone"}),
    "blank": converse({"text": "\n"}),
    "toolConfig must": converse({"toolUse": {"toolUseId": "a", "name": "ls", "input": {}}}),
    "maximum of 64": converse({"toolUse": {"toolUseId": "a" * 65, "name": "ls", "input": {}}}),
    "reasoningConfig": converse({"text": "a"}, reasoningConfig={}),
    "Nothing is served": (f"/model/{ARN}/converse-stream", {}),
    "thought_signature": gemini(CALLED, ANSWERED),
    "do not match": gemini(CALLED | {"parts": CALLED["parts"] * 2}, ANSWERED, ANSWERED),
    "additionalProperties": gemini(tools=[{"functionDeclarations": [OPEN_SCHEMA]}]),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_the_vendors_refuse_is_refused(provider, post, reason):
    reply = post(*REFUSED[reason])
    assert reply.status_code in (400, 404)
    assert reason in provider.refusals[0] and reason in reply.text


def test_a_bad_key_is_refused_in_each_vendors_shape(post):
    assert post(*responses(), "bad").json()["error"]["code"] == "invalid_api_key"
    assert post(*messages(), "bad").json()["error"]["type"] == "authentication_error"
    assert post(*gemini(), "bad").json()["error"]["status"] == "INVALID_ARGUMENT"
    assert post(*converse(), "bad").headers["x-amzn-errortype"] == "AccessDeniedException"
    assert "detail" in post(*chatgpt(), "bad").json()


def test_streams_can_end_early_be_cut_and_stall(provider, post):
    path, body = responses(stream=True)
    provider.script(Answer("a b c", end_after=2), Raw(b"abcdef", end_after=4, piece=1))
    assert post(path, body).text.count("event: response.output_text.delta") == 2
    assert post(path, body).text == "abcd"
    provider.script(Answer("a b c", cut_after=2))
    with pytest.raises(httpx.RemoteProtocolError):
        post(path, body)
    resume = threading.Event()
    provider.script(Answer("a b", stall_after=1), Answer("a b", stall_after=1, resume=resume))
    options = {"json": body, "headers": {"authorization": "Bearer test-key"}, "trust_env": False}
    with httpx.stream("POST", provider.url + path, **options):
        assert not provider.wait(4).closed.is_set()
    assert provider.requests[3].closed.wait(30) and provider.requests[3].hung_up
    with httpx.stream("POST", provider.url + path, **options) as reply:
        resume.set()
        assert b"response.completed" in reply.read()


def test_it_serves_tls():
    ca, context = trustme.CA(), ssl.create_default_context()
    ca.configure_trust(context)
    with Provider(ca=ca) as provider:
        assert httpx.get(provider.url, verify=context, trust_env=False).status_code == 404


def test_it_serves_on_its_own_until_told_to_stop(pytestconfig):
    command = [sys.executable, "-m", "tests.standins", "0"]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE) as server:
        try:
            client = sdk(openai.OpenAI, server.stdout.readline().decode().strip())
            assert client.responses.create(model="m", input="hi").output_text == "echo: hi"
        finally:
            server.terminate()
    assert server.returncode == 0
