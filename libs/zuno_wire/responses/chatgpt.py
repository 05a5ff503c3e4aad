"""The ChatGPT backend takes only part of Responses, and answers 400 to the rest."""

from typing import Any

import msgspec

from zuno_proto.conversation import Json

_ALLOWED = frozenset(
    """model instructions input tools tool_choice parallel_tool_calls reasoning text include store
    stream prompt_cache_key service_tier client_metadata""".split()  # noqa: SIM905
)
_INSTRUCTIONS = "You are a helpful assistant."


def restrict(body: Json) -> tuple[Json, list[str]]:
    """A Responses body as the backend takes it, and the names of the fields left out.

    Values, and the items of `input`, may be `msgspec.Raw`. `body` is not changed.
    """
    allowed = {key: value for key, value in body.items() if key in _ALLOWED}
    items = _plain(body.get("input")) or []
    if isinstance(items, str):
        items = [{"role": "user", "content": [{"type": "input_text", "text": items}]}]
    allowed |= {
        "instructions": _plain(body.get("instructions")) or _INSTRUCTIONS,
        "input": [_item(_plain(item)) for item in items] if isinstance(items, list) else items,
        "store": False,
        "stream": True,
    }
    overruled = {"store"} if _plain(body.get("store")) else set()
    return allowed, sorted(body.keys() - _ALLOWED | overruled)


def _plain(value: Any) -> Any:
    return msgspec.json.decode(value) if isinstance(value, msgspec.Raw) else value


def _item(item: Any) -> Any:
    if isinstance(item, dict):
        if item.get("type") == "reasoning" and "status" in item:
            return {key: value for key, value in item.items() if key != "status"}
        if item.get("role") == "system":
            return item | {"role": "developer"}
    return item
