"""The settings that point another tool at Zuno. They name the token's variable, never its value."""

import json
import shlex

from zuno_proto.errors import Code, ZunoError
from zuno_proto.routes import Limit

TOKEN = "ZUNO_TOKEN"
_NEEDS = f"with your token in {TOKEN}"


def render(tool: str, url: str, model: str, limit: Limit | None = None) -> str:
    """`limit` is the model's, for the tools that compact a conversation by it."""
    url, limit = url.rstrip("/"), limit or Limit()
    match tool:
        case "codex":
            return _codex(url, model, limit)
        case "opencode":
            return _opencode(url, model, limit)
        case "claude":
            return _claude(url, model)
        case "openai":
            return _openai(url, model)
    raise ZunoError(Code.INVALID, "There are settings for codex, opencode, claude and openai.")


def _codex(url: str, model: str, limit: Limit) -> str:
    # A JSON string is also a TOML string, as long as it needs no surrogate pairs.
    name, base = (json.dumps(text, ensure_ascii=False) for text in (model, f"{url}/v1"))
    window = f"model_context_window = {limit.context}\n" if limit.context else ""
    return f"""\
# For ~/.codex/config.toml, above any [table]. Run Codex {_NEEDS}.
model = {name}
model_provider = "zuno"
{window}
[model_providers.zuno]
name = "Zuno"
base_url = {base}
env_key = "{TOKEN}"
wire_api = "responses"\
"""


def _opencode(url: str, model: str, limit: Limit) -> str:
    # opencode derives thinking budgets from these, and takes a missing one for 0.
    limits = {"context": limit.context or 128_000, "output": limit.output or 16_000}
    provider = {
        "npm": "@ai-sdk/openai",
        "name": "Zuno",
        "options": {"baseURL": f"{url}/v1", "apiKey": f"{{env:{TOKEN}}}"},
        "models": {model: {"reasoning": True, "tool_call": True, "limit": limits}},
    }
    return json.dumps({"model": f"zuno/{model}", "provider": {"zuno": provider}}, indent=2)


def _claude(url: str, model: str) -> str:
    # Claude Code also sends background requests, to models of its own choosing.
    roles = ["MODEL", *(f"DEFAULT_{size}_MODEL" for size in ("OPUS", "SONNET", "HAIKU"))]
    variables = {"ANTHROPIC_BASE_URL": url} | {f"ANTHROPIC_{role}": model for role in roles}
    return _exports("Claude Code and Anthropic's SDKs", variables, "ANTHROPIC_AUTH_TOKEN")


def _openai(url: str, model: str) -> str:
    variables = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": model}
    return _exports("OpenAI's SDKs", variables, "OPENAI_API_KEY")


def _exports(tool: str, variables: dict[str, str], key: str) -> str:
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    return "\n".join([f"# For {tool}, in a shell {_NEEDS}.", *lines, f'export {key}="${TOKEN}"'])
