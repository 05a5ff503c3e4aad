"""Real provider traffic, read in place from `../shared/recordings`, and how to compare with it.

@pytest.mark.parametrize("case", cases())
def test_something(case):
    events = ...  # from serving `case.body` under `case.status` and `case.headers`
    assert_expected(case, events)
"""

import base64
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from zuno_proto.conversation import Reasoning, Text, ToolCall
from zuno_proto.stream import Failed, Finish, Metered, PartEnd

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "recordings"
WIRES = ("responses", "chat", "messages", "converse", "gemini")
TRANSPORTS = {
    "responses": "openai",
    "chat": "openai-compatible",
    "messages": "anthropic",
    "converse": "bedrock",
    "gemini": "google",
}


def body_of(response):
    if "body_base64" in response:
        return base64.b64decode(response["body_base64"])
    return response["body"].encode()


@dataclass
class Case:
    path: Path

    @cached_property
    def data(self):
        return json.loads(self.path.read_bytes())

    @property
    def name(self):
        return f"{self.path.parent.name}/{self.path.stem}"

    @property
    def wire(self):
        return self.data["wire"]

    @property
    def transport(self):
        """One that speaks the case's wire."""
        return TRANSPORTS[self.wire]

    @property
    def status(self):
        return self.data["response"]["status"]

    @property
    def headers(self):
        return {name.lower(): value for name, value in self.data["response"]["headers"].items()}

    @property
    def body(self):
        return body_of(self.data["response"])

    @property
    def expect(self):
        return self.data["expect"]


def cases(*folders, where=None):
    """Parameters for a test: every case, or those in `folders` for which `where` holds."""
    if not FOLDER.is_dir():
        reason = "no recordings in ../shared/recordings"
        return [pytest.param(None, id="none", marks=pytest.mark.skip(reason=reason))]
    found = [Case(p) for name in folders or WIRES for p in sorted((FOLDER / name).glob("*.json"))]
    return [pytest.param(case, id=case.name) for case in found if where is None or where(case)]


def expected_usage(case):
    """`expect.usage`, with a cache count that exceeds its prompt held to it, as Zuno bills it."""
    usage = case.expect["usage"]
    return usage and usage | {"cache_read": min(usage["cache_read"], usage["prompt"])}


def assert_failure(case, failure):
    error = case.expect["error"]
    assert failure is not None
    assert failure.status == error["status"]
    assert failure.reason.startswith(error["message"])
    if error["code"] is not None:
        assert failure.code == str(error["code"])
    elif "x-amzn-errortype" not in case.headers:
        assert failure.code is None


def assert_expected(case, events, failure=None):
    """Check one attempt's events. Give `failure` when it is not among them as a `Failed`."""
    if events and isinstance(events[-1], Failed):
        failure = events[-1].failure
    if "error" in case.expect:
        assert_failure(case, failure)
        return
    assert failure is None
    expect = case.expect
    ends = sorted((e for e in events if isinstance(e, PartEnd)), key=lambda end: end.index)
    parts = [end.part for end in ends]
    texts = [part for part in parts if isinstance(part, Text)]
    assert "".join(part.text for part in texts if not part.refusal) == expect["text"]
    assert "".join(part.text for part in texts if part.refusal) == expect.get("refusal", "")
    assert "".join(p.text for p in parts if isinstance(p, Reasoning)) == expect["reasoning"]
    assert [part.seal.value for part in parts if part.seal] == expect["sealed"]
    assert [event.raw for event in events if isinstance(event, Finish)] == [expect["finish"]]

    calls = [part for part in parts if isinstance(part, ToolCall)]
    assert len(calls) == len(expect["tool_calls"])
    for call, wanted in zip(calls, expect["tool_calls"], strict=True):
        arguments = json.loads(call.arguments) if case.wire == "gemini" else call.arguments
        assert (call.name, arguments) == (wanted["name"], wanted["arguments"])
        assert call.id == wanted["id"] if wanted["id"] else call.id

    snapshots = [event.usage for event in events if isinstance(event, Metered)]
    if expect["usage"] is None:
        assert not snapshots
        return
    usage = snapshots[-1]
    assert usage.raw == expect["usage_raw"]
    assert expected_usage(case) == {
        "prompt": usage.prompt,
        "cache_read": usage.cache_read,
        "cache_write": usage.cache_write,
        "output": usage.completion,
        "reasoning": usage.reasoning,
    }
