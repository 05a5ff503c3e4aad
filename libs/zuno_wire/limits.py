"""How much a provider may send in one answer. Each limit is far above real traffic."""

from typing import Any

from zuno_proto.density import DENSE_FROM, MAX_VALUES, is_dense

MAX_EVENT_BYTES = 32 << 20  # a generated image arrives in one event
MAX_OUTPUT_BYTES = 64 << 20
MAX_PARTS = 10_000
MAX_DEPTH = 100


class Malformed(ValueError):
    """The provider's bytes break the wire's rules, or a limit."""


def check_event(data: bytes) -> None:
    """Refuse, before it is parsed, an event that would take too much memory."""
    if len(data) > MAX_EVENT_BYTES:
        raise too_large()
    if len(data) > DENSE_FROM and (data.count(b"\n") > MAX_VALUES or is_dense([data])):
        raise Malformed(f"one event has more than {MAX_VALUES:,} values")


def too_large() -> Malformed:
    return Malformed(f"one event is larger than {MAX_EVENT_BYTES >> 20} MiB")


def check_depth(value: Any) -> None:
    """Refuse JSON that the recursive serialisers further on could not carry."""
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
        ]
        if not level:
            return
    raise Malformed(f"JSON is nested more than {MAX_DEPTH} deep")
