"""However broken a history is, the body that goes out is one that the service takes."""

import copy
import json
import random

import botocore.session
import httpx
import pytest
from botocore.validate import ParamValidator

from tests.standins import Provider
from tests.wire.support import encode, route
from zuno_proto.conversation import (
    File,
    Message,
    OutputFormat,
    Reasoning,
    Text,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
)

CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
NOVA = "us.amazon.nova-pro-v1:0"
IDS = ["a", "b", "call_0", "fn.ls:0", "fn:ls.0", "x" * 90, ""]
TEXTS = ["", " \n", "hello", "雪\u2028🙂"]
FILES = [File("image/png", "cG5n"), File("application/pdf", "cGRm", name="a  b.c.pdf")]
ARGUMENTS = ["", "{}", '{"a": 1}', '{"cut', "[]"]


def random_message(rng):
    def text():
        return Text(rng.choice(TEXTS))

    def content():
        return rng.choice([text, text, lambda: rng.choice(FILES)])()

    def call():
        return ToolCall(rng.choice(IDS), rng.choice(["ls", "gone"]), rng.choice(ARGUMENTS))

    def result():
        shown = [content() for _ in range(rng.randrange(3))]
        return ToolResult(rng.choice(IDS), shown, rng.random() < 0.2)

    role = rng.choice(["user", "user", "assistant", "assistant", "developer"])
    makers = {
        "user": [content, result],
        "assistant": [text, call, call, lambda: Reasoning("hm")],
        "developer": [text],
    }[role]
    return Message(role, [rng.choice(makers)() for _ in range(rng.randrange(4))])


def random_request(rng):
    messages = [random_message(rng) for _ in range(rng.randrange(8))]
    messages.insert(rng.randint(0, len(messages)), Message("user", [Text("hi")]))
    return messages, {
        "system": rng.sample(TEXTS, rng.randrange(3)),
        "developer": rng.sample(TEXTS, rng.randrange(3)),
        "tools": rng.choice([None, [], [Tool("ls")], [Tool("ls", "d", {}), Tool("pwd")]]),
        "tool_choice": rng.choice(
            [None, *map(ToolChoice, ["auto", "none", "required"]), ToolChoice("tool", "pwd")]
        ),
        "parallel_tool_calls": rng.choice([None, False]),
        "effort": rng.choice([None, "off", "minimal", "high", "max"]),
        "max_tokens": rng.choice([None, 1, 2000]),
        "temperature": rng.choice([None, 0, 1.5]),
        "output_format": rng.choice(
            [None, OutputFormat(), OutputFormat({"type": "object", "properties": {"a": {}}})]
        ),
        "purpose": rng.choice(["main-turn", "client", "compaction"]),
    }


@pytest.fixture(scope="module")
def standin():
    with Provider() as provider, httpx.Client(base_url=provider.url, trust_env=False) as client:
        yield client


@pytest.mark.parametrize(
    ("target", "path"),
    [
        (route("responses"), "/v1/responses"),
        (route("responses"), "/codex/responses"),
        (route("chat", transport="openai"), "/v1/chat/completions"),
        (route("chat", transport="openrouter"), "/api/v1/chat/completions"),
        (route("messages"), "/v1/messages"),
        (route("messages", transport="bedrock"), f"/model/{CLAUDE}/invoke-with-response-stream"),
        (route("converse", CLAUDE), f"/model/{CLAUDE}/converse-stream"),
        (route("converse", NOVA), f"/model/{NOVA}/converse-stream"),
        (route("gemini", "gemini-3"), "/v1beta/models/gemini-3:streamGenerateContent?alt=sse"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_strict_provider_takes_any_history_and_the_history_is_unchanged(standin, target, path):
    key = {"messages": "x-api-key", "gemini": "x-goog-api-key"}.get(target.wire)
    headers = {"authorization": "Bearer test-key", "anthropic-version": "2023-06-01"}
    headers |= {key: "test-key"} if key and target.transport != "bedrock" else {}
    headers |= {"chatgpt-account-id": "a"} if "codex" in path else {}
    for seed in range(120):
        messages, fields = random_request(random.Random(seed))
        before = copy.deepcopy((messages, fields))
        body = encode(target, *messages, chatgpt="codex" in path, **fields)
        assert (messages, fields) == before
        response = standin.post(path, json=body, headers=headers)
        assert response.status_code == 200, (seed, response.text, json.dumps(body))


@pytest.mark.parametrize("model", [CLAUDE, NOVA, "meta.llama3-3-70b-instruct-v1:0"])
def test_converse_bodies_fit_botocores_model_of_the_service(model):
    service = botocore.session.get_session().get_service_model("bedrock-runtime")
    shape = service.operation_model("ConverseStream").input_shape
    for seed in range(300):
        messages, fields = random_request(random.Random(seed))
        body = encode(route("converse", model), *messages, stop=["END"], **fields)
        report = ParamValidator().validate(body | {"modelId": model}, shape)
        assert not report.has_errors(), (seed, report.generate_report())
