"""Anthropic's beta flags, which each of its hosts takes in its own way."""

from zuno_proto.conversation import Json
from zuno_proto.routes import Route

HEADER = "anthropic-beta"
BINDING = "thinking-binding-controls-2026-08-01"

# Clients that take Zuno for Anthropic send these unasked, and both clouds answer 400 to them.
_NOT_ON_CLOUDS = (
    "advisor-tool-",
    "extended-cache-ttl-",
    "oauth-",
    "prompt-caching-",
    "redact-thinking-",
)
_RENAMED = {"advanced-tool-use-2025-11-20": "tool-search-tool-2025-10-19"}


def on_clouds(header: str) -> list[str]:
    """A client's flags, as Bedrock and Vertex know them."""
    flags = filter(None, header.replace(" ", "").split(","))
    return [_RENAMED.get(flag, flag) for flag in flags if not flag.startswith(_NOT_ON_CLOUDS)]


def with_needed(fields: Json) -> Json:
    """Claude's own fields for Bedrock, which reads the flags from the body."""
    if not _controls_binding(fields) or BINDING in (flags := fields.get("anthropic_beta") or []):
        return fields
    return fields | {"anthropic_beta": [*flags, BINDING]}


def headers(body: Json, route: Route) -> dict[str, str]:
    return {HEADER: BINDING} if route.transport != "bedrock" and _controls_binding(body) else {}


def _controls_binding(fields: Json) -> bool:
    return isinstance(thinking := fields.get("thinking"), dict) and "block_binding" in thinking
