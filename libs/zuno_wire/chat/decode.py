"""Chat Completions chunks into events."""

from collections.abc import Mapping
from typing import Any, ClassVar

import msgspec

from zuno_proto.conversation import Json, Reasoning, Seal, ToolCall
from zuno_proto.routes import Route
from zuno_proto.stream import StopReason
from zuno_wire import failures, usage
from zuno_wire.decoding import Decoder, Draft

_FAILED = ("error", "network_error", "insufficient_system_resource")
_DETAIL_LABELS = ("type", "id", "format", "index")


class ChatDecoder(Decoder):
    STOPS: ClassVar[Mapping[str, StopReason]] = {
        "stop": "stop",
        "eos": "stop",
        "end_turn": "stop",
        "length": "length",
        "model_length": "length",
        "tool_calls": "tool-calls",
        "function_call": "tool-calls",
        "content_filter": "content-filter",
        "sensitive": "content-filter",
    }

    def __init__(self, route: Route) -> None:
        super().__init__(route)
        self._by_index: dict[int | None, tuple[Draft, ToolCall]] = {}
        self._by_id: dict[tuple[int | None, str], tuple[Draft, ToolCall]] = {}

    def _handle(self, event: Json, name: str) -> None:
        groq = event.get("x_groq")
        if counts := event.get("usage") or (groq and groq.get("usage")):
            self._meter(usage.from_chat(counts))
        if groq and groq.get("error"):  # why Groq stopped early
            self._fail(failures.stream_failure({"message": groq["error"], "code": 503}))
            return
        if self._upstream is None and type(provider := event.get("provider")) is str:
            self._upstream = provider
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            if delta := choice.get("delta"):
                self._delta(delta, event)
            if stop := choice.get("finish_reason"):
                if not counts and choice.get("usage"):  # Moonshot
                    self._meter(usage.from_chat(choice["usage"]))
                self._stop = self._string(stop)
                if stop in _FAILED:
                    broke_off = {"code": stop, "message": "The provider broke off its answer."}
                    self._fail(failures.stream_failure(choice.get("error") or broke_off))
                    return

    def _error(self, event: Json) -> None:
        if counts := event.get("usage"):
            self._meter(usage.from_chat(counts))
        super()._error(event)

    def _end_marker(self) -> None:
        if self._parts:
            self._finish()  # some vendors never send a finish reason
        else:
            super()._end_marker()

    def _delta(self, delta: Json, chunk: Json) -> None:
        thought = delta.get("reasoning_content") or delta.get("reasoning")
        details = delta.get("reasoning_details") or ()
        # OpenRouter sends the same words in both fields.
        if thought and not any(d.get("text") or d.get("summary") for d in details):
            self._think(thought)
        for detail in details:
            self._detail(detail)
        if content := delta.get("content"):
            if type(content) is list:
                self._typed_content(content)
            else:
                self._say(content)
        if refusal := delta.get("refusal"):
            self._say(refusal, refusal=True)
        for call in delta.get("tool_calls") or ():
            self._call(call, chunk)

    def _typed_content(self, content: list[Json]) -> None:
        """Mistral's reasoning models send a list in place of text."""
        for item in content:
            if item.get("type") == "thinking":
                for piece in item["thinking"]:
                    self._think(piece.get("text"))
            elif item.get("text"):
                self._say(item["text"])

    def _detail(self, detail: Json) -> None:
        text = detail.get("text") or detail.get("summary")
        labels = {key: detail[key] for key in _DETAIL_LABELS if detail.get(key) is not None}
        if data := detail.get("data"):
            seal = Seal(self._string(data), "encrypted")
            self._end(self._open(Reasoning("", seal, self._keep(labels))))
        elif text or detail.get("signature"):
            draft = self._current
            if draft and isinstance(draft.part, Reasoning) and _differ(draft.part.extra, labels):
                self._end(draft)
            part = self._think(text).part
            assert isinstance(part, Reasoning)
            part.extra = part.extra or self._keep(labels)
            if signature := detail.get("signature"):
                part.seal = Seal(self._string(signature), "signature")

    def _call(self, delta: Json, chunk: Json) -> None:
        function = delta.get("function") or delta.get("custom") or {}
        index, call_id, name = delta.get("index"), delta.get("id"), function.get("name")
        arguments = function.get("arguments", function.get("input"))
        # Some vendors leave `index` out, or at 0, so a new id always opens a new call.
        found = self._by_id.get((index, call_id)) if call_id else None
        if found is None and not (call_id and name):
            found = self._by_index.get(index)
            if found and call_id and not arguments:
                found = None
        if found is None or (name and arguments and not call_id and _is_whole(found[0])):
            call_id = call_id or self._call_id(chunk.get("id"), name, arguments)
            call = ToolCall(call_id, name or "", "")
            found = self._open(call), call
            self._by_id[index, call_id] = self._by_id[None, call_id] = found
        self._by_index[index] = self._by_index[None] = found
        draft, call = found
        call.name = call.name or name or ""
        if isinstance(arguments, dict):
            arguments = msgspec.json.encode(arguments).decode()
        self._append(draft, arguments)
        if signature := _google_signature(delta.get("extra_content")):
            call.seal = Seal(self._string(signature), "signature")


def _differ(known: Json | None, labels: Json) -> bool:
    if not known:
        return False
    return any(known.get(key) != labels.get(key) for key in ("type", "index"))


def _is_whole(draft: Draft) -> bool:
    """Whether the call came in one piece, so that another name must begin another call."""
    return len(draft.pieces) == 1 and draft.pieces[0].endswith("}")


def _google_signature(extra: Any) -> Any:
    return extra and (extra.get("google") or {}).get("thought_signature")
