"""Responses events into ours.

An item's `done` event is the truth: its ciphertext differs from the one in `added` and in the
final response, and some servers send no deltas, no indexes or an empty final `output`.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from zuno_proto.conversation import Json, Native, Reasoning, Seal, Text, ToolCall
from zuno_proto.routes import Route
from zuno_proto.stream import StopReason
from zuno_wire import failures, usage
from zuno_wire.decoding import Decoder, Draft
from zuno_wire.responses.encode import CALL_CONTEXT

_DELTAS = {
    "response.output_text.delta": "message",
    "response.refusal.delta": "message",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning.delta": "reasoning",
    "response.function_call_arguments.delta": "function_call",
}
_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.done")


@dataclass(slots=True, eq=False)
class _Item:
    type: str
    phase: Any = None
    drafts: list[Draft] = field(default_factory=list)  # a message has one for each content part
    content: object = None  # which content part the last draft holds
    plain: bool = False  # its reasoning came in the clear
    done: bool = False


class ResponsesDecoder(Decoder):
    STOPS: ClassVar[Mapping[str, StopReason]] = {
        "completed": "stop",
        "incomplete": "length",
        "max_output_tokens": "length",
        "max_tokens": "length",
        "max_messages": "length",
        "reasoning_deadline_exceeded": "length",
        "content_filter": "content-filter",
        "cancelled": "error",
    }

    def __init__(self, route: Route) -> None:
        super().__init__(route)
        self._expects_seals = route.options.reasoning_replay == "encrypted"
        self._sealed = False  # an envelope for a stored session has come
        self._by_key: dict[object, _Item] = {}
        self._by_type: defaultdict[str, list[_Item]] = defaultdict(list)
        # OpenRouter ends a reasoning item after the output that follows it. That output waits, so
        # that the seal keeps its place, unless the reasoning is plainly not going to have one.
        self._thinking: _Item | None = None
        self._waiting: list[tuple[Json, str]] = []

    def _handle(self, event: Json, name: str) -> None:
        name = event.get("type") or name
        if kind := _DELTAS.get(name):
            item = self._find(event, event.get("item_id"), kind)
            if item is None and kind == "function_call" and not self._waiting:
                return  # nothing has named the call yet, and its `done` event has all of it
            if not self._must_wait(item, kind, event, name):
                self._delta(item or self._add(event, {"type": kind}), event, name)
        elif name == "response.output_item.added":
            if not self._must_wait(None, event["item"]["type"], event, name):
                self._add(event, event["item"])
        elif name == "response.output_item.done":
            whole = event["item"]
            item = self._find(event, whole.get("id"), whole["type"], whole.get("call_id"))
            if not self._must_wait(item, whole["type"], event, name):
                self._complete(item or self._add(event, whole), whole)
        elif name in _ENDS:
            self._conclude(event.get("response") or {}, name.removeprefix("response."))

    def _find(self, event: Json, item_id: Any, kind: str, call_id: Any = None) -> _Item | None:
        index = event.get("output_index")
        item = self._by_key.get((kind, item_id if index is None else index))
        if item is None and call_id:
            return self._by_key.get((kind, call_id)) if index is None else None
        if item is None and index is None and (items := self._by_type.get(kind)):
            return None if items[-1].done else items[-1]
        return item

    def _must_wait(self, item: _Item | None, kind: str, event: Json, name: str) -> bool:
        thinking = self._thinking
        if thinking is None or item is not None:
            return False
        if not self._waiting and (
            kind == "reasoning" or (thinking.plain and not self._expects_seals)
        ):
            self._thinking = None
            return False
        self._waiting.append((self._keep(event), name))
        return True

    def _release(self) -> None:
        waiting, self._waiting, self._thinking = self._waiting, [], None
        for event, name in waiting:
            self._handle(event, name)

    def _stop_waiting(self) -> None:
        while self._waiting:
            self._release()

    def _add(self, event: Json, added: Json) -> _Item:
        kind = self._string(added["type"])
        self._spend(1024)
        item = _Item(kind, self._keep(added.get("phase")))
        self._by_type[kind].append(item)
        for key in (event.get("output_index"), event.get("item_id"), added.get("id")):
            if key is not None:
                self._by_key[kind, self._keep(key)] = item
        if kind == "function_call":
            name = added.get("name") or ""
            call_id = added.get("call_id") or added.get("id") or self._call_id(name)
            self._by_key[kind, call_id] = item
            item.drafts.append(self._open(ToolCall(call_id, name, "")))
        elif kind == "reasoning":
            item.drafts.append(self._open(Reasoning("")))
            self._thinking = item
        return item

    def _delta(self, item: _Item, event: Json, name: str) -> None:
        if item.type == "message":
            content = (name, event.get("content_index"))
            if content != item.content or item.drafts[-1].ended:
                item.content = content
                self._open_text(item, refusal=name == "response.refusal.delta")
        elif item.type == "reasoning":
            item.plain = name != "response.reasoning_summary_text.delta"
            if item.drafts[-1].ended:
                item.drafts.append(self._open(Reasoning("")))
        self._append(item.drafts[-1], event["delta"])

    def _open_text(self, item: _Item, refusal: bool) -> Draft:
        extra: Json = {"phase": item.phase} if item.phase else {}
        if item.drafts:
            extra["continues"] = True  # the same item as the part before it
        item.drafts.append(self._open(Text("", refusal, extra=extra or None)))
        return item.drafts[-1]

    def _complete(self, item: _Item, whole: Json) -> None:
        if item.done:
            return
        item.done = True
        if item.type == "message":
            self._complete_message(item, whole)
        elif item.type == "reasoning":
            self._complete_reasoning(item, whole)
        elif item.type == "function_call":
            draft = item.drafts[0]
            assert isinstance(draft.part, ToolCall)
            draft.part.name = draft.part.name or whole["name"]
            if extra := {key: whole[key] for key in CALL_CONTEXT if whole.get(key)}:
                draft.part.extra = self._keep(extra)
            self._settle(draft, whole.get("arguments"))
        else:
            sealed = whole.pop("encrypted_content", None)
            seal = Seal(self._string(sealed), "encrypted") if sealed else None
            self._end(self._open(Native(self._keep(whole), seal)))
        if item is self._thinking:
            self._release()

    def _complete_message(self, item: _Item, whole: Json) -> None:
        item.phase = self._keep(whole.get("phase")) or item.phase
        contents = [c for c in whole.get("content") or () if c.get("text") or c.get("refusal")]
        streamed = [draft for draft in item.drafts if draft.index >= 0]
        for position, content in enumerate(contents):
            if position < len(streamed):
                draft = streamed[position]
            else:
                draft = self._open_text(item, refusal=content.get("type") == "refusal")
            assert isinstance(draft.part, Text)
            if item.phase and not draft.ended:
                draft.part.extra = {**(draft.part.extra or {}), "phase": item.phase}
            if len(streamed) <= len(contents):
                self._settle(draft, content.get("text") or content["refusal"])
        for draft in streamed:
            self._end(draft)
        if self._sealed and not (contents or streamed):  # the envelope covers an empty message too
            draft = self._open_text(item, refusal=False)
            self._announce(draft)
            self._end(draft)

    def _complete_reasoning(self, item: _Item, whole: Json) -> None:
        summary, content = whole.get("summary") or [], whole.get("content") or []
        sealed = whole.get("encrypted_content")
        draft = item.drafts[-1]
        shown = draft.index >= 0
        if draft.ended:
            if shown and not sealed:
                return
            draft = self._open(Reasoning(""))
        part = draft.part
        assert isinstance(part, Reasoning)
        part.seal = Seal(self._string(sealed), "encrypted") if sealed else None
        self._sealed |= bool(sealed) and self._expects_seals
        part.extra = {key: whole[key] for key in ("id", "status") if whole.get(key)}
        part.extra = self._keep(part.extra | {"summary": summary})
        if not shown:
            self._append(draft, "".join(piece.get("text") or "" for piece in summary or content))
        if (content or item.plain) and not summary:
            part.extra["plain"] = True
        self._end(draft)

    def _settle(self, draft: Draft, whole: Any) -> None:
        """End a part with its whole text, streaming whatever the deltas left out."""
        if draft.ended:
            return
        streamed = "".join(draft.pieces)
        if whole and whole != streamed:
            if self._string(whole).startswith(streamed):
                self._append(draft, whole[len(streamed) :])
            else:
                draft.pieces = [whole]
        self._end(draft)

    def _conclude(self, response: Json, ending: str) -> None:
        if counts := response.get("usage"):
            self._meter(usage.from_responses(counts))
        status = response.get("status") or ending
        if response.get("error") or "failed" in (status, ending):
            self._fail(failures.stream_failure(response.get("error") or {}))
            return
        seen: Counter[str] = Counter()
        for whole in response.get("output") or ():
            items = self._by_type[whole["type"]]
            position = seen[whole["type"]]
            seen[whole["type"]] += 1
            if position >= len(items):
                self._stop_waiting()
            self._complete(
                items[position] if position < len(items) else self._add({}, whole), whole
            )
        self._stop_waiting()
        reason = (response.get("incomplete_details") or {}).get("reason")
        self._stop = self._string(reason or ("completed" if status == "done" else status))
        self._finish()
