"""What a `prepare_request` hook may not change. It compares hashes, and never quotes. No I/O."""

from collections.abc import Iterator

from zuno_proto.conversation import Message, Prompt, ToolCall, ToolResult
from zuno_proto.transcript import digest
from zuno_wire.replay import groups, seal_of

RESERVED = ("input", "messages", "contents", "model")


class Guard:
    """`replayable` has the refs of the seals that this request could carry."""

    def __init__(self, prompt: Prompt, replayable: set[str]) -> None:
        self._replayable = replayable
        self._groups = list(self._sealed(prompt.messages))
        self._exchanges = _exchanges(prompt)
        self._tools = {tool.name: digest(tool) for tool in prompt.tools or ()}
        self._seals = _seals(prompt)

    @property
    def sealed(self) -> bool:
        return bool(self._groups)

    def breach(self, prompt: Prompt) -> str | None:
        """What was done that must not be, if anything."""
        for name in RESERVED:
            if name in prompt.parameters:
                return f"set the parameter `{name}`, which is reserved"
        names = [tool.name for tool in prompt.tools or ()]
        for tool in prompt.tools or ():
            if self._tools.get(tool.name) != digest(tool) or names.count(tool.name) > 1:
                return "added or altered a tool, and may only remove them"
        found = [hashed for _, hashed in self._sealed(prompt.messages)]
        for index, (start, expected) in enumerate(self._groups):
            if found[index : index + 1] != [expected]:
                return f"changed the sealed answer at message {start}, or what stands beside it"
        if len(found) > len(self._groups) or not _seals(prompt) <= self._seals:
            return "added or altered a seal"
        if _exchanges(prompt) != self._exchanges:
            return "changed a past tool call or its result"
        return None

    def _sealed(self, messages: list[Message]) -> Iterator[tuple[int, str]]:
        """Where each sealed group begins, and a hash of it and of its input boundary."""
        for group in groups(messages):
            answers = [messages[index] for index in group.indexes]
            seals = (seal_of(part) for answer in answers for part in answer.parts)
            if any(seal and seal.ref in self._replayable for seal in seals):
                # A user's words are not sealed. That there were some is.
                asked = any(message.role == "user" for message in group.inputs)
                yield group.indexes[0], digest((answers, asked or (group.inputs, group.restored)))


def _seals(prompt: Prompt) -> set[str]:
    return {
        digest((seal, message.role, message.origin))
        for message in prompt.messages
        for part in message.parts
        if (seal := seal_of(part))
    }


def _exchanges(prompt: Prompt) -> str:
    parts = (part for message in prompt.messages for part in message.parts)
    return digest([part for part in parts if isinstance(part, ToolCall | ToolResult)])
