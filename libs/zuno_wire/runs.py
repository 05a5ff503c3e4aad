"""Deltas that arrive in one read are joined into one event, before anything parses them.

Their reader would get them at the same moment anyway, and each costs as much as a hundred joined.
Events are joined only if they hold nothing but a piece of text and its labels, and have the same
bytes apart from that piece and their padding. All others pass as they came.

A run may go on for many reads. Those are compared with its last event, and are never parsed.
"""

import re
from functools import cached_property

from zuno_proto.routes import Wire

_TEXT = rb'(?:[^"\\\n]++|\\[^u\n]|\\u[0-9a-fA-F]{4})*+'
_PADDING = rb'(?:"obfuscation":"\w*+",?|"sequence_number":\d++,?| ++)*+'
_piece = re.compile(_TEXT).match
_after_letters = re.compile(rb'\w*+"\}\n\n').fullmatch
_after_spaces = re.compile(rb" *+\}\n\n").fullmatch


def _labels(names: bytes, *others: bytes) -> bytes:
    """Members that add nothing when they are repeated: these, and any that is empty."""
    named = rb'"(?:%b)":(?:"[^"\\\n]*+"|\d++)' % names
    return rb"(?:(?:%b),?)*+" % b"|".join(
        (named, rb'"(?!obfuscation)\w++":(?:null|""|\[\])', *others)
    )


class Run:
    """What the events of a run have before their text, and between it and their padding."""

    __slots__ = ("_closing", "_ends", "_opening")

    def __init__(self, opening: bytes, rest: bytes) -> None:
        closing, key, _ = rest.partition(b'"obfuscation":"')
        self._opening = opening
        self._closing = closing + key if key else rest[:-1].rstrip(b" ")
        self._ends = _after_letters if key else _after_spaces

    def more(self, events: bytes) -> tuple[bytes, bytes] | None:
        """If all of `events` go on with it: them as one event, and its text, still escaped."""
        before, *rests = events.split(self._opening)
        if before or not rests:
            return None
        texts, closing = [], self._closing
        for rest in rests:
            piece = _piece(rest)
            end = piece.end() if piece else 0
            if not (rest.startswith(closing, end) and self._ends(rest, end + len(closing))):
                return None
            texts.append(rest[:end])
        text = b"".join(texts)
        return self._opening + text + rest[end:], text


class Runs:
    """`parts` make up one event. Each but the text and the padding must repeat exactly."""

    def __init__(self, *parts: bytes) -> None:
        self._parts = parts
        self._opening = sum(part is not _PADDING for part in parts[: parts.index(_TEXT)])

    def join(self, events: bytes) -> bytes:
        """`events` begins where an event does, and may end anywhere."""
        if not 0 <= events.find(b"\n\n") < len(events) - 2:
            return events
        return self._run.sub(self._joined, b"\n\n" + events)[2:]

    def after(self, event: bytes) -> Run | None:
        """The run that this event would begin, where the wire pads events only at their end."""
        found = self._parts.count(_PADDING) == 1 and self._event.fullmatch(event)
        return Run(event[: found.start(1)], event[found.end(1) :]) if found else None

    @cached_property
    def _event(self) -> re.Pattern[bytes]:
        return re.compile(
            b"".join(b"(%b)" % each if each is _TEXT else each for each in self._parts)
        )

    @cached_property
    def _run(self) -> re.Pattern[bytes]:
        first, again, groups = [], [], 0
        for part in self._parts:
            groups += part is not _PADDING
            first.append(part if part is _PADDING else b"(%b)" % part)
            again.append(part if part in (_PADDING, _TEXT) else rb"\%d" % groups)
        return re.compile(
            rb"\n\n%b(?P<rest>(?:\n\n%b(?=\n\n))++)" % (b"".join(first), b"".join(again))
        )

    def _joined(self, run: re.Match[bytes]) -> bytes:
        events, end = run.string, run.end(self._opening + 1)
        pieces = map(_piece, run["rest"].split(run[self._opening])[1:])
        texts = [piece[0] for piece in pieces if piece]
        return b"".join([events[run.start() : end], *texts, events[end : run.start("rest")]])


_CHAT = _labels(b"id|object|created|model|provider|system_fingerprint|service_tier")
_CHOICE = _labels(b"index|role")
_CALL = _labels(b"index|type")
_KIND = (
    rb"response\.(?:output_text|refusal|reasoning_text|reasoning_summary_text"
    rb"|function_call_arguments|custom_tool_call_input)\.delta"
)
_ITEM = _labels(b"item_id|output_index|content_index|summary_index", rb'"type":"%b"' % _KIND)

RUNS: dict[Wire, Runs] = {
    "chat": Runs(
        rb'data: \{%b"choices":\[\{%b"delta":\{%b' % (_CHAT, _CHOICE, _CHOICE)
        + rb'(?:"(?:content|reasoning|reasoning_content)"'
        + rb'|"tool_calls":\[\{%b"function":\{"arguments"):"' % _CALL,
        _TEXT,
        rb'"(?:\}\}\])?,?%b\},?%b\}\],?%b' % (_CHOICE, _CHOICE, _CHAT),
        _PADDING,
        rb"\}",
    ),
    "messages": Runs(
        rb'event: content_block_delta\ndata: \{"type":"content_block_delta","index":\d++,"delta":'
        rb'\{"type":"(?:text_delta","text|thinking_delta","thinking|input_json_delta","partial_json)":"',
        _TEXT,
        rb'"\}',
        _PADDING,
        rb"\}",
    ),
    "responses": Runs(
        *(rb"(?:event: %b\n)?data: \{%b" % (_KIND, _ITEM), _PADDING, _ITEM + rb'"delta":"'),
        _TEXT,
        *(rb'",?' + _ITEM, _PADDING, _ITEM, _PADDING, _ITEM + rb"\}"),
    ),
}
