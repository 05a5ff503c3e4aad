"""JSON with comments and trailing commas, parsed so that each value knows where it was."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

MAX_DEPTH = 64

_BLANK = re.compile(r"(?:[\s\ufeff]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\\r\n]+|\\.)*+"')
_SCALAR = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_LINE_END = re.compile(r"\r\n?|\n")


class SyntaxFault(Exception):
    """The message gives a position and never quotes the text, which may hold a key."""


@dataclass(slots=True)
class Node:
    value: Any
    start: int
    end: int
    members: "dict[str, Member] | None" = None  # of an object


@dataclass(slots=True)
class Member:
    start: int  # of the key
    node: Node
    comma: int | None


def parse(text: str, max_depth: int = MAX_DEPTH) -> Node:
    """A text with no value in it is an empty object whose `members` are None."""
    parser = _Parser(text, max_depth)
    if not parser.peek():
        return Node({}, len(text), len(text))
    node = parser.value(0)
    if parser.peek():
        raise parser.fault("There is more after the last closing brace. Check that braces pair up.")
    return node


def line_of(text: str, node: Node, path: Sequence[str | int]) -> int:
    """The line of the deepest key of `path` that is there."""
    at = node.start
    for step in path:
        if not (isinstance(step, str) and node.members and step in node.members):
            break
        at, node = node.members[step].start, node.members[step].node
    return len(_LINE_END.findall(text, 0, at)) + 1


class _Parser:
    def __init__(self, text: str, max_depth: int) -> None:
        self.text = text
        self.max_depth = max_depth
        self.at = 0

    def peek(self) -> str:
        if blank := _BLANK.match(self.text, self.at):
            self.at = blank.end()
        return self.text[self.at : self.at + 1]

    def fault(self, problem: str) -> SyntaxFault:
        lines = _LINE_END.split(self.text[: self.at])
        return SyntaxFault(f"{len(lines)}:{len(lines[-1]) + 1}: {problem}")

    def value(self, depth: int) -> Node:
        first, start = self.peek(), self.at
        if depth > self.max_depth:
            raise self.fault(f"This is nested more than {self.max_depth} levels deep.")
        if self.text.startswith(("{env:", "{file:"), start):
            raise self.fault("Put {env:…} and {file:…} in double quotes: they stand for text.")
        if first == "{":
            return self._object(depth)
        if first == "[":
            return self._array(depth)
        if first == '"':
            return Node(self._string(), start, self.at)
        scalar = _SCALAR.match(self.text, start)
        if scalar is None:
            raise self._expected("a value: an object, a list, quoted text, a number, true or false")
        value = json.loads(scalar[0])
        if isinstance(value, float) and math.isinf(value):
            raise self.fault("This number is too large.")
        self.at = scalar.end()
        return Node(value, start, self.at)

    def _object(self, depth: int) -> Node:
        start, members = self.at, dict[str, Member]()
        self.at += 1
        while self.peek() != "}":
            key_start = self.at
            if self.peek() != '"':
                raise self._expected('a key in double quotes, or "}"')
            key = self._string()
            if key in members:
                self.at = key_start
                raise self.fault(f'The key "{key[:120]}" is here twice. Keep one.')
            if self.peek() != ":":
                raise self._expected('":"')
            self.at += 1
            members[key] = Member(key_start, self.value(depth + 1), self._comma("}"))
        self.at += 1
        return Node({key: m.node.value for key, m in members.items()}, start, self.at, members)

    def _array(self, depth: int) -> Node:
        start, items = self.at, []
        self.at += 1
        while self.peek() != "]":
            items.append(self.value(depth + 1).value)
            self._comma("]")
        self.at += 1
        return Node(items, start, self.at)

    def _comma(self, closer: str) -> int | None:
        if self.peek() == closer:
            return None
        if self.peek() != ",":
            raise self._expected(f'"," or "{closer}"')
        self.at += 1
        return self.at - 1

    def _string(self) -> str:
        quoted = _STRING.match(self.text, self.at)
        if quoted is None:
            raise self.fault("This string does not end on its line. Add the closing quote.")
        try:
            value: str = json.loads(quoted[0], strict=False)
        except ValueError:
            raise self.fault("This string has a bad escape. Write a backslash as \\\\.") from None
        if _SURROGATE.search(value):
            raise self.fault("This string holds half of a surrogate pair.")
        self.at = quoted.end()
        return value

    def _expected(self, what: str) -> SyntaxFault:
        found = self.peek()
        if not found:
            return self.fault(f"The text ends where {what} should be. Check that braces pair up.")
        if self.text.startswith("/*", self.at):
            return self.fault('This comment never ends. Close it with "*/".')
        if found == "`":
            return self.fault("Remove the Markdown fence.")
        if found in "'\u2018\u2019\u201c\u201d":
            return self.fault('Use plain double quotes (") here.')
        return self.fault("Comments begin with //." if found == "#" else f"Expected {what}.")
