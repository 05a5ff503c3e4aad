"""Joining the deltas of one read changes where the text divides, and nothing else."""

import json
import random

import pytest

from tests.recordings import cases
from zuno_wire import sse
from zuno_wire.runs import JOINS

TEXTS = ["a", "", " b", 'say "hi"', "\\", "\n", "é😀", '"delta":"', '","refusal":"x', "data: {"]


def chat(text, choice=None, **delta):
    choices = [{"index": 0, "delta": {"content": text, **delta}, "logprobs": None} | (choice or {})]
    return {"id": "c", "choices": choices, "usage": None, "obfuscation": "x" * len(text)}


def call(text, index=0, **function):
    calls = [{"index": index, "function": {**function, "arguments": text}}]
    return {"id": "c", "choices": [{"index": 0, "delta": {"tool_calls": calls}}]}


def messages(text, index=0, kind="text_delta", field="text"):
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, field: text}}


def responses(text, kind="output_text", **more):
    head = {"type": f"response.{kind}.delta", "sequence_number": len(text), "item_id": "i"}
    return head | {"delta": text, "logprobs": [], "obfuscation": "x" * len(text)} | more


def stream(*events, ascii=False):
    dumps = json.JSONEncoder(ensure_ascii=ascii, separators=(",", ":")).encode
    return b"".join(sse.frame(dumps(event).encode(), event.get("type", "")) for event in events)


@pytest.mark.parametrize(
    ("wire", "event"),
    [("chat", chat), ("chat", call), ("messages", messages), ("responses", responses)],
)
def test_a_run_becomes_its_first_event_with_all_the_text(wire, event):
    chance = random.Random(1)
    for _ in range(200):
        texts = ["first", *chance.choices(TEXTS, k=chance.randint(1, 6)), "last"]
        texts = [text for text in texts if text or wire != "chat"]
        data = stream(*map(event, texts), ascii=chance.random() < 0.5)
        (frame,) = sse.Parser(JOINS[wire]).feed(data)
        wanted = json.dumps(event("first")).replace('"first"', json.dumps("".join(texts)))
        assert json.loads(frame.data) == json.loads(wanted)


@pytest.mark.parametrize(
    ("wire", "events"),
    [
        ("chat", [chat("a", reasoning="r")] * 2),
        ("chat", [chat("a", {"logprobs": {"content": [{"token": "a"}]}})] * 2),
        ("chat", [chat("a", {"token_ids": [7]})] * 2),
        ("chat", [chat("a"), chat("b", {"index": 1})]),
        ("chat", [chat("a"), chat("b", {"finish_reason": "stop"})]),
        ("chat", [chat("a") | {"usage": {"total_tokens": 1}}] * 2),
        ("chat", [call("{}", name="ls")] * 2),
        ("chat", [call("a"), call("b", 1)]),
        ("messages", [messages("a"), messages("b", 1)]),
        ("messages", [messages("a", kind="signature_delta", field="signature")] * 2),
        ("responses", [responses("a"), responses("b", item_id="j")]),
        ("responses", [responses("a", logprobs=[{"token": "a"}])] * 2),
        ("responses", [responses("YQ==", "audio")] * 2),
    ],
)
def test_events_that_hold_anything_more_pass_as_they_came(wire, events):
    assert JOINS[wire](stream(*events)) == stream(*events)


def test_an_unfinished_event_is_left_for_the_next_read():
    last = stream(chat("c"))
    for cut in range(len(last)):
        assert JOINS["chat"](stream(chat("a"), chat("b")) + last[:cut]).endswith(
            b"\n\n" + last[:cut]
        )


@pytest.mark.parametrize("case", cases(*JOINS, where=lambda case: case.status == 200))
def test_the_long_answers_of_openai_and_anthropic_are_joined(case):
    apart = sse.Parser().feed(case.body)
    fewer = sse.Parser(JOINS[case.wire]).feed(case.body)
    assert fewer[-1:] == apart[-1:]
    if len(apart) > 40 and (case.wire == "messages" or case.path.name.startswith("openai-")):
        assert len(fewer) < len(apart)
