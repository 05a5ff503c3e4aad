"""Which of a history's seals may go out in one request, and why the others stay behind.

A seal is bound to its origin and to the output that follows it. Sending one anywhere else is a
permanent 400, while leaving it out only costs the model some context. So when in doubt, withhold.
"""

from dataclasses import replace

from zuno_proto.conversation import (
    File,
    Message,
    Native,
    Part,
    Prompt,
    Reasoning,
    Seal,
    Text,
    ToolCall,
    ToolResult,
)
from zuno_proto.routes import Route
from zuno_proto.stream import Replay, Withheld
from zuno_wire.claude import refuses_old_thinking
from zuno_wire.converse.encode import calls_become_text

AUXILIARY = ("title", "summary", "compaction")
# These may sign an answer after its output. The others refuse reasoning that nothing follows.
SIGN_AFTERWARDS = ("chat", "gemini")


def select(prompt: Prompt, route: Route, origin: str, now_ms: int) -> tuple[Prompt, Replay]:
    """The prompt as it may be sent to `origin`, and a report that is true of it."""
    report = Replay()
    # A client's history is its own: it chose what to keep, and it sends its own boundaries.
    governed = route.wire == "responses" and prompt.purpose != "client"
    ambiguous: set[int] = set()
    if governed:
        ambiguous, report.restored_boundaries = _boundaries(prompt.messages, origin)
    loses_calls = route.wire == "converse" and calls_become_text(prompt, route)
    off = (
        prompt.purpose in AUXILIARY
        or (governed and route.options.reasoning_replay == "off")
        or refuses_old_thinking(prompt, route)
    )

    def objection(message: Message) -> Withheld | None:
        if message.origin != origin:
            return "origin"
        if off:
            return "off"
        max_age = route.options.reasoning_replay_max_age
        if governed and max_age is not None and now_ms - message.created_ms >= max_age:
            return "age"
        if loses_calls and _has_calls(message):
            return "no-output"
        return None

    messages = []
    for index, message in enumerate(prompt.messages):
        if message.role != "assistant" or _is_plain(message):
            messages.append(message)
        elif parts := _sift(message, route, origin, objection(message), index in ambiguous, report):
            messages.append(message if parts == message.parts else replace(message, parts=parts))
    return replace(prompt, messages=messages), report


def seal_of(part: Part) -> Seal | None:
    return None if isinstance(part, File | ToolResult) else part.seal


def _is_plain(message: Message) -> bool:
    """Most of an agent's history: words and calls that any origin takes as they are."""
    for part in message.parts:
        if not (type(part) is Text or type(part) is ToolCall) or part.seal or part.extra:
            return False
    return bool(message.parts) and type(message.parts[-1]) is ToolCall


def _sift(
    message: Message,
    route: Route,
    origin: str,
    objection: Withheld | None,
    ambiguous: bool,
    report: Replay,
) -> list[Part]:
    """The parts of one response that go out: none, if it has no output left."""
    foreign = message.origin != origin
    last_output = _last_output(message, origin)
    if last_output >= 0 and route.wire in SIGN_AFTERWARDS:
        last_output = len(message.parts)
    kept: list[Part] = []
    for index, part in enumerate(message.parts):
        why = None
        if seal := seal_of(part):
            orphan = last_output < 0 or (isinstance(part, Reasoning) and index > last_output)
            why = objection or ("no-output" if orphan else "ambiguous" if ambiguous else None)
            if why:
                report.withheld[seal.ref] = why
            else:
                report.replayed.append(seal.ref)
        if isinstance(part, Reasoning | Native) and (why or foreign):
            continue
        if isinstance(part, Text | ToolCall) and (why or (foreign and part.extra)):
            part = replace(part, seal=None, extra=None if foreign else part.extra)
        kept.append(part)
    return kept if last_output >= 0 else []


def _last_output(message: Message, origin: str) -> int:
    for index in reversed(range(len(message.parts))):
        match message.parts[index]:
            case Text(text) if text and not text.isspace():
                return index
            case Native() if message.origin == origin:
                return index
            case ToolCall() | File():
                return index
    return -1


def _boundaries(messages: list[Message], origin: str) -> tuple[set[int], int]:
    """The responses that would run together on the wire, and how many boundaries prevent that."""
    ambiguous: set[int] = set()
    restored = 0
    previous: int | None = None
    for index, message in enumerate(messages):
        if message.role != "assistant":
            previous = None
        elif _last_output(message, origin) >= 0:
            if previous is not None and any(map(str.strip, message.boundary or ())):
                restored += 1
            elif previous is not None:
                ambiguous |= {previous, index}
            # A call is always followed by a result, even if the encoder has to supply one.
            previous = None if _has_calls(message) else index
    return ambiguous, restored


def _has_calls(message: Message) -> bool:
    return any(isinstance(part, ToolCall) for part in message.parts)
