"""Which of Bedrock's three transports serves a model, and whether Converse may send it tools."""

from zuno_proto.conversation import Json
from zuno_proto.routes import OPENAI_PROFILES, Transport

# Converse refuses a toolConfig, for good, from any family that does not take one.
_TOOL_FAMILIES = (
    "anthropic.claude",
    "amazon.nova-micro",
    "amazon.nova-lite",
    "amazon.nova-pro",
    "amazon.nova-premier",
    "cohere.command-r",
    "meta.llama3-1",
    "meta.llama3-2",
    "meta.llama3-3",
    "meta.llama4",
    "mistral.mistral-large",
    "mistral.mistral-small",
    "mistral.pixtral-large",
    "ai21.jamba-1-5",
)
_TOOLLESS = ("anthropic.claude-v2", "anthropic.claude-instant")


def is_openai_profile(model: str) -> bool:
    return model.lower().startswith(OPENAI_PROFILES)


def refusal(model: str, transport: Transport, *, pinned: bool) -> str | None:
    """Why the transport cannot serve the model. `pinned`: the model's own block chose it."""
    if pinned and transport in ("bedrock", "bedrock-mantle") and is_openai_profile(model):
        return f'{model} is an inference profile, which only "bedrock-runtime" serves. Use that.'
    if transport == "bedrock" and "openai.gpt-" in model.lower() and "gpt-oss" not in model.lower():
        return (
            f'Converse does not serve {model}. Use the transport "bedrock-mantle", or '
            '"bedrock-runtime" with an inference profile such as global.openai.….'
        )
    return None


def tool_override(options: Json, *ids: str) -> bool | None:
    """`modelCapabilities` for one of the model's ids, else `toolCalls`."""
    per_model = options.get("modelCapabilities", {})
    choices = [*(per_model.get(id, {}).get("tool_calls") for id in ids), options.get("toolCalls")]
    return next((choice for choice in choices if choice is not None), None)


def converse_takes_tools(model: str) -> bool:
    model = model.lower()
    return any(f in model for f in _TOOL_FAMILIES) and not any(f in model for f in _TOOLLESS)
