"""A request's generation controls: the prompt's where it has them, else the route's."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from pydantic.alias_generators import to_camel

from zuno_proto.conversation import Json, Prompt
from zuno_proto.errors import Code, ZunoError
from zuno_proto.routes import Route
from zuno_wire import levels

DEFAULT_MAX_TOKENS = 32_000
JSON_ONLY = "Answer with one JSON object and nothing else."
# OpenAI's reasoning models, which refuse sampling controls and `max_tokens`.
OPENAI_REASONER = re.compile(r"(?:^|[./])(?:o\d|gpt-[5-9](?!.*chat)|codex-|computer-use)")

_PROTECTED = frozenset(
    """model messages input instructions stream tools tool_choice max_tokens max_completion_tokens
    max_output_tokens system contents systemInstruction system_instruction toolConfig tool_config
    modelId""".split()  # noqa: SIM905
)


@dataclass(slots=True)
class Sampling:
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None


def sampling(prompt: Prompt, route: Route, *, usually: bool = True) -> Sampling:
    """`usually` says whether such a model takes them, for when its config does not."""
    declared, options = route.capabilities.sampling, route.options
    if not (usually if declared is None else declared):
        return Sampling()
    return Sampling(
        options.temperature if prompt.temperature is None else prompt.temperature,
        options.top_p if prompt.top_p is None else prompt.top_p,
        options.top_k,
        options.frequency_penalty,
        options.presence_penalty,
    )


def max_tokens(prompt: Prompt, route: Route) -> int | None:
    """None when nothing is known: a guess above the model's real limit would be a 400."""
    limit = route.limit.output
    if prompt.max_tokens:
        return min(prompt.max_tokens, limit or prompt.max_tokens)
    return route.options.max_tokens or (min(limit, DEFAULT_MAX_TOKENS) if limit else None)


def effort(prompt: Prompt, route: Route) -> str | None:
    """The reasoning level. Clients ask for one blindly, so theirs needs a model that reasons."""
    level = prompt.effort if prompt.effort and route.capabilities.reasoning else None
    chosen = level or route.options.reasoning_effort
    return (
        levels.nearest(route.wire_model, "off" if chosen == "none" else chosen) if chosen else None
    )


def openai_effort(prompt: Prompt, route: Route) -> str | None:
    level = effort(prompt, route)
    if level == "max" and route.options.reasoning_effort != "max":
        return "xhigh"  # few models have `max`, and their config says so
    return "none" if level == "off" else level


def vendor_field(route: Route, name: str) -> Any:
    """An option that is the vendor's own field, spelt the vendor's way or in camel case."""
    extra = route.options.model_extra
    if not extra:
        return None
    return extra[name] if name in extra else extra.get(to_camel(name))


def vendor_object(route: Route, name: str) -> Json:
    value = vendor_field(route, name)
    if value is None or isinstance(value, dict):
        return value or {}
    raise ZunoError(
        Code.MISCONFIGURED,
        f"The option `{to_camel(name)}` of {route.name} must be an object. Fix it in zuno.json.",
    )


def vendor_fields(route: Route, *names: str) -> Json:
    if not route.options.model_extra:
        return {}
    return present({name: vendor_field(route, name) for name in names})


def declared_reasoning(prompt: Prompt, route: Route, name: str) -> Json:
    """The vendor's reasoning field from config, unless the request chose a level of its own."""
    overridden = prompt.effort and route.capabilities.reasoning and not route.variant
    return {} if overridden else vendor_object(route, name)


def foreground(prompt: Prompt) -> bool:
    return prompt.purpose in ("main-turn", "child-turn")


def caching(prompt: Prompt, route: Route) -> bool:
    """A title or summary is never continued, and writing a cache costs more than plain input."""
    return route.options.prompt_cache and (foreground(prompt) or prompt.purpose == "client")


def cache_key(prompt: Prompt, route: Route) -> str | None:
    if not caching(prompt, route):
        return None
    if prompt.cache_key and len(prompt.cache_key) <= 64:
        return prompt.cache_key
    source = prompt.cache_key or prompt.session_id
    return hashlib.sha256(source.encode()).hexdigest()[:32] if source else None


def present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def merged(base: Json, over: Json) -> Json:
    """Objects merge, anything else replaces, and null removes. Neither argument is changed."""
    result = dict(base)
    for key, value in over.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


def with_overrides(body: Json, *overrides: Json | None) -> Json:
    """Lay `extraBody` and a hook's parameters over a body, apart from the protected fields."""
    for fields in filter(None, overrides):
        allowed = {key: value for key, value in fields.items() if key not in _PROTECTED}
        if isinstance(metadata := allowed.get("metadata"), dict):
            allowed["metadata"] = {k: v for k, v in metadata.items() if k != "zuno_session_id"}
            if not allowed["metadata"]:
                del allowed["metadata"]
        body = merged(body, allowed)
    return body


def finished(body: Json, prompt: Prompt, route: Route) -> Json:
    return with_overrides(present(body), route.options.extra_body, prompt.parameters)
