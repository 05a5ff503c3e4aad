"""Giving a JSONC text a new value while its comments, order and layout stay."""

import json
import re
from collections.abc import Iterator
from typing import Any

from zuno_config.documents import same
from zuno_proto import jsonc
from zuno_proto.conversation import Json
from zuno_proto.jsonc import Member, Node

# Replace text[start:end] with the string.
Splice = tuple[int, int, str]

_REST_OF_LINE = re.compile(r"[ \t]*(?=[\r\n])")


def rewrite(text: str, value: Json) -> list[Splice]:
    """The splices, in order, after which `text` parses to `value`."""
    return sorted(_Rewriter(text).document(value), key=lambda splice: splice[:2])


def apply(text: str, splices: list[Splice]) -> str:
    pieces, at = [], 0
    for start, end, new in splices:
        pieces += [text[at:start], new]
        at = end
    return "".join(pieces) + text[at:]


def inverse(text: str, splices: list[Splice]) -> list[Splice]:
    """The splices that turn the result back into `text`."""
    undone, shift = [], 0
    for start, end, new in splices:
        undone.append((start + shift, start + shift + len(new), text[start:end]))
        shift += len(new) - (end - start)
    return undone


class _Rewriter:
    def __init__(self, text: str) -> None:
        self.text = text
        ending = re.search(r"\r\n?|\n", text)
        self.newline = ending[0] if ending else "\n"
        step = re.search(r'[\r\n]([ \t]{1,8})"', text)
        self.step = step[1] if step else "  "

    def document(self, value: Json) -> Iterator[Splice]:
        root = jsonc.parse(self.text)
        if root.members is not None:
            yield from self._value(root, value, "")
        else:
            # The last line may be a comment.
            gap = self.newline if self.text and not self.text.endswith(self.newline) else ""
            yield root.start, root.end, gap + self._dump(value, "") + self.newline

    def _value(self, node: Node, value: Any, indent: str) -> Iterator[Splice]:
        if same(node.value, value):
            return
        if node.members is not None and isinstance(value, dict):
            yield from self._object(node, node.members, value, indent)
        else:
            yield node.start, node.end, self._dump(value, indent)

    def _object(
        self, node: Node, members: dict[str, Member], value: Json, outer: str
    ) -> Iterator[Splice]:
        present = list(members.values())
        inner = (present and self._indent_at(present[0].start)) or outer + self.step
        last = None
        for key, member in members.items():
            if key in value:
                yield from self._value(member.node, value[key], inner)
                last = member
            else:
                yield self._removal(member)
        added = [
            f"{self.newline}{inner}{self._dump(key, '')}: {self._dump(item, inner)}"
            for key, item in value.items()
            if key not in members
        ]
        trailing = bool(present) and present[-1].comma is not None
        if last and added and last.comma is None:
            yield last.node.end, last.node.end, ","
        elif last and not added and not trailing and last.comma is not None:
            yield last.comma, last.comma + 1, ""
        if added:
            at = self._back_over_blanks(node.end - 1)
            closing = "" if re.search(r"[\r\n]", self.text[at : node.end]) else self.newline + outer
            yield at, at, ",".join(added) + ("," if trailing else "") + closing

    def _removal(self, member: Member) -> Splice:
        start, end = member.start, member.node.end if member.comma is None else member.comma + 1
        # Take its line along, unless something else on that line would join the line above.
        if _REST_OF_LINE.match(self.text, end):
            start = self._back_over_blanks(start)
        return start, end, ""

    def _back_over_blanks(self, at: int) -> int:
        while self.text[at - 1] in " \t\r\n":
            at -= 1
        return at

    def _indent_at(self, at: int) -> str:
        """The indent of a key that begins its line, else nothing."""
        blanks = self.text[self._back_over_blanks(at) : at]
        lines = re.split(r"[\r\n]", blanks)
        return lines[-1] if len(lines) > 1 else ""

    def _dump(self, value: Any, indent: str) -> str:
        text = json.dumps(value, indent=self.step, ensure_ascii=False)
        return text.replace("\n", self.newline + indent)
