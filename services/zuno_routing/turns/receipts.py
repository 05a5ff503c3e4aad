"""Receipts: what a model was really shown, beyond the stored history. No I/O.

Each is named after its content, so a session stores it once however often it recurs.
"""

from dataclasses import replace
from difflib import SequenceMatcher

import msgspec

from zuno_proto.conversation import Json, Message, Prompt
from zuno_proto.transcript import digest, receipt_id

# The history is stored already, and the rest is never model input.
NOT_SHOWN = ("messages", "purpose", "session_id", "cache_key")


def receipt(assembled: Prompt, actual: Prompt) -> Json:
    before = _projection(assembled)
    after = before if actual is assembled else _projection(actual)
    data = {
        "assemblySha256": digest(before),
        "actualSha256": digest(after),
        "hookTransformed": after != before,
        "providerProjection": before,
    }
    return data | {"actualProviderProjection": after} if after != before else data


def history_edits(assembled: list[Message], actual: list[Message]) -> list[Json]:
    """What hooks did to the history, as a chain in which each edit names the one before it.

    A hook that makes the same edits to every request adds only the new links.
    """
    if actual == assembled:
        return []
    edits: list[Json] = []

    def link(index: int, removed: int, shown: Message | None) -> None:
        previous = receipt_id(edits[-1]) if edits else None
        edits.append(
            {"previous": previous, "index": index, "removed": removed, "shown": _plain(shown)}
        )

    old, new = ([digest(message) for message in messages] for messages in (assembled, actual))
    for action, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if action != "equal":
            for message in actual[new_start:new_end]:
                link(start, int(start < end), message)
                start += start < end
            if start < end:
                link(start, end - start, None)
    return edits


def _projection(prompt: Prompt) -> Json:
    fields: Json = msgspec.to_builtins(replace(prompt, messages=[]))
    shown = {name: value for name, value in fields.items() if name not in NOT_SHOWN}
    return {name: value for name, value in shown.items() if value not in (None, {})}


def _plain(message: Message | None) -> Json | None:
    if message is None:
        return None
    parts: list[Json] = msgspec.to_builtins(message.parts)
    for part in parts:
        part.pop("seal", None)
    return {"role": message.role, "parts": parts}
