"""What Claude accepts, on Messages and on Converse alike."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic.alias_generators import to_snake

from zuno_proto.conversation import Json, Message, Prompt, Reasoning, ToolResult
from zuno_proto.routes import Route
from zuno_wire import controls, levels
from zuno_wire.tools import Toolset

_MIN_BUDGET = 1024
_BUDGETS = {
    "minimal": _MIN_BUDGET,
    "low": _MIN_BUDGET,
    "medium": 4096,
    "high": 16_000,
    "xhigh": 24_000,
    "max": 31_999,
}
_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d{1,2}))?(?!\d)")
_ONE_SAMPLER = (4, 1)  # from here on, temperature or top_p but not both
_ADAPTIVE_ONLY = (4, 7)  # from here on, no thinking budget and no sampling
# From here on (and for Fable and Mythos from 5.1), thinking is bound to all that came before it.
_BOUND = (5, 5)
_BOUND_EARLY = re.compile(r"claude-(?:fable|mythos)-")
_DROP_STALE = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
_OFF = ("disabled", "between_tools")
_SCHEMA_MAPS = ("properties", "$defs", "definitions")
_SCHEMA_PARTS = ("items", "anyOf", "allOf")


@dataclass(slots=True)
class Generation:
    max_tokens: int
    thinking: Json | None
    output_config: Json
    sampling: controls.Sampling


def name(route: Route) -> str:
    """An application profile's ARN names no model, but its entry in the config may."""
    return (route.wire_model if "claude" in route.wire_model.lower() else route.model).lower()


def version(route: Route) -> tuple[int, int]:
    """(4, 5) for `us.anthropic.claude-sonnet-4-5-20250929-v1:0`; (0, 0) if the id does not say."""
    found = _VERSION.search(name(route))
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _binds_thinking(route: Route) -> bool:
    return version(route) >= ((5, 1) if _BOUND_EARLY.search(name(route)) else _BOUND)


def refuses_old_thinking(prompt: Prompt, route: Route) -> bool:
    """With thinking off, a model that binds it cannot be asked to drop the blocks gone stale."""
    if route.wire not in ("messages", "converse") or not _binds_thinking(route):
        return False
    thinking, _ = _thinking(prompt, route, version(route))
    return thinking is not None and thinking.get("type") in _OFF


def choosable(tools: Toolset, prompt: Prompt, route: Route) -> Toolset:
    """The newest models cannot be forced to call a tool. A client hears that from the provider."""
    unforced = _binds_thinking(route) and "haiku" not in name(route)
    if tools.mode == "required" and unforced and prompt.purpose != "client":
        tools.mode, tools.only = None, []
    return tools


def closed(schema: Any) -> Any:
    """An answer's schema, with the `additionalProperties: false` that each object must have."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    result = schema | {key: closed(schema[key]) for key in _SCHEMA_PARTS if key in schema}
    for key in _SCHEMA_MAPS:
        if isinstance(schema.get(key), dict):
            result[key] = {field: closed(each) for field, each in schema[key].items()}
    if schema.get("properties"):  # closing a free-form object would empty it
        result.setdefault("additionalProperties", False)
    return result


def generation(prompt: Prompt, route: Route, turns: list[Message], tools: Toolset) -> Generation:
    release = version(route)
    max_tokens = controls.max_tokens(prompt, route) or controls.DEFAULT_MAX_TOKENS
    thinking, output_config = _thinking(prompt, route, release)
    if thinking and thinking.get("type") == "enabled":
        budget = min(thinking.get("budget_tokens") or _BUDGETS["high"], max_tokens - 1)
        # Each of these is a 400 with a thinking budget.
        if budget < _MIN_BUDGET or tools.mode == "required" or _began_unthinking(turns):
            thinking = None
        else:
            thinking = thinking | {"budget_tokens": budget}
    elif (
        _binds_thinking(route)
        and (not thinking or thinking.get("type") == "adaptive")
        and any(type(part) is Reasoning for turn in turns for part in turn.parts)
    ):
        # Developer context, a compaction or another tool set would else end the session for good.
        thinking = {"type": "adaptive", **_DROP_STALE, **(thinking or {})}

    sampling = controls.sampling(prompt, route, usually=release < _ADAPTIVE_ONLY)
    if thinking and thinking.get("type") != "disabled":
        sampling = controls.Sampling()
    elif sampling.temperature is not None:
        sampling.temperature = min(sampling.temperature, 1.0)
        if release >= _ONE_SAMPLER:
            sampling.top_p = None
    return Generation(max_tokens, thinking, output_config, sampling)


def _thinking(prompt: Prompt, route: Route, release: tuple[int, int]) -> tuple[Json | None, Json]:
    level = controls.effort(prompt, route)
    level = level and levels.nearest(name(route), level)
    output_config = controls.vendor_fields(route, "effort")
    output_config |= controls.vendor_object(route, "output_config")
    if declared := controls.declared_reasoning(prompt, route, "thinking"):
        thinking = {to_snake(key): value for key, value in declared.items()}
    elif level is None:
        return None, output_config
    elif level == "off":
        off = "between_tools" if release == (5, 5) and "sonnet" in name(route) else "disabled"
        return {"type": off}, {k: v for k, v in output_config.items() if k != "effort"}
    elif (configured := controls.vendor_object(route, "thinking")).get("type") == "adaptive":
        thinking = configured
        output_config.pop("effort", None)
    elif release >= _ADAPTIVE_ONLY:
        thinking = {"type": "adaptive", "display": "summarized"}
    else:
        thinking = {"type": "enabled", "budget_tokens": _BUDGETS.get(level)}
    if thinking.get("type") == "adaptive" and level not in (None, "off"):
        if level == "xhigh" and release == (4, 6):
            level = "max"
        output_config.setdefault("effort", "low" if level == "minimal" else level)
    return thinking, output_config


def _began_unthinking(turns: list[Message]) -> bool:
    """Whether the request continues an assistant's turn that has no thinking to show."""
    continues = False
    for turn in reversed(turns):
        if turn.role == "assistant":
            if any(isinstance(part, Reasoning) for part in turn.parts):
                return False
            continues = True
        elif not turn.parts or not isinstance(turn.parts[0], ToolResult):
            break
    return continues


def cached_turns(turns: list[Message]) -> list[int]:
    """Where to mark the cache: the end of this request, and the end of the one before it.

    The second mark finds the earlier entry even when more blocks were added since than the
    service looks back over.
    """
    marked: list[int] = []
    for position in range(len(turns) - 1, -1, -1):
        if turns[position].role == "user" and turns[position].parts:
            marked.append(position)
            if len(marked) == 2:
                break
    return marked
