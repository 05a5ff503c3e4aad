"""What Claude accepts, on Messages and on Converse alike."""

import re
from dataclasses import dataclass

from pydantic.alias_generators import to_snake

from zuno_proto.conversation import Json, Message, Prompt, Reasoning, ToolResult
from zuno_proto.routes import Route
from zuno_wire import controls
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


@dataclass(slots=True)
class Generation:
    max_tokens: int
    thinking: Json | None
    output_config: Json
    sampling: controls.Sampling


def version(model: str) -> tuple[int, int]:
    """(4, 5) for `us.anthropic.claude-sonnet-4-5-20250929-v1:0`; (0, 0) if the id does not say."""
    found = _VERSION.search(model.lower())
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def generation(prompt: Prompt, route: Route, turns: list[Message], tools: Toolset) -> Generation:
    release = version(route.wire_model)
    max_tokens = controls.max_tokens(prompt, route) or controls.DEFAULT_MAX_TOKENS
    thinking, output_config = _thinking(prompt, route, release)
    if thinking and thinking.get("type") == "enabled":
        budget = min(thinking.get("budget_tokens") or _BUDGETS["high"], max_tokens - 1)
        # Each of these is a 400 with a thinking budget.
        if budget < _MIN_BUDGET or tools.mode == "required" or _began_unthinking(turns):
            thinking = None
        else:
            thinking = thinking | {"budget_tokens": budget}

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
    output_config = controls.vendor_fields(route, "effort")
    output_config |= controls.vendor_object(route, "output_config")
    if declared := controls.declared_reasoning(prompt, route, "thinking"):
        thinking = {to_snake(key): value for key, value in declared.items()}
    elif level is None:
        return None, output_config
    elif level == "off":
        return {"type": "disabled"}, {k: v for k, v in output_config.items() if k != "effort"}
    elif (configured := controls.vendor_object(route, "thinking")).get("type") == "adaptive":
        thinking = configured
        output_config.pop("effort", None)
    elif release >= _ADAPTIVE_ONLY:
        thinking = {"type": "adaptive", "display": "summarized"}
    else:
        thinking = {"type": "enabled", "budget_tokens": _BUDGETS.get(level)}
    if thinking.get("type") == "adaptive" and level not in (None, "off"):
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
