"""Providers that work with only a key, with or without the catalog."""

from dataclasses import dataclass

from zuno_proto.routes import Transport

BEDROCK: tuple[Transport, ...] = ("bedrock", "bedrock-mantle", "bedrock-runtime")
VERTEX: tuple[Transport, ...] = ("google-vertex", "google-vertex-anthropic")


@dataclass(frozen=True)
class Known:
    name: str
    transport: Transport
    env: tuple[str, ...] = ()  # variables that hold its key
    url: str | None = None  # None: the transport's own endpoint


def cloud_of(transport: Transport) -> str | None:
    """The cloud whose own credential chain can sign for this transport."""
    return "AWS" if transport in BEDROCK else "Google Cloud" if transport in VERTEX else None


def _compatible(name: str, variable: str, url: str) -> Known:
    return Known(name, "openai-compatible", (variable,), url)


BUILT_IN = {
    "openai": Known("OpenAI", "openai", ("OPENAI_API_KEY",)),
    "anthropic": Known("Anthropic", "anthropic", ("ANTHROPIC_API_KEY",)),
    "google": Known("Google", "google", ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY")),
    "openrouter": Known(
        "OpenRouter", "openrouter", ("OPENROUTER_API_KEY",), "https://openrouter.ai/api/v1"
    ),
    "amazon-bedrock": Known("Amazon Bedrock", "bedrock"),
    "google-vertex": Known("Vertex", "google-vertex"),
    "google-vertex-anthropic": Known("Vertex (Anthropic)", "google-vertex-anthropic"),
    "azure": _compatible(
        "Azure", "AZURE_API_KEY", "https://${AZURE_RESOURCE_NAME}.openai.azure.com/openai/v1"
    ),
    "cerebras": _compatible("Cerebras", "CEREBRAS_API_KEY", "https://api.cerebras.ai/v1"),
    "deepinfra": _compatible(
        "Deep Infra", "DEEPINFRA_API_KEY", "https://api.deepinfra.com/v1/openai"
    ),
    "deepseek": _compatible("DeepSeek", "DEEPSEEK_API_KEY", "https://api.deepseek.com"),
    "fireworks-ai": _compatible(
        "Fireworks AI", "FIREWORKS_API_KEY", "https://api.fireworks.ai/inference/v1"
    ),
    "groq": _compatible("Groq", "GROQ_API_KEY", "https://api.groq.com/openai/v1"),
    "mistral": _compatible("Mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1"),
    "moonshotai": _compatible("Moonshot AI", "MOONSHOT_API_KEY", "https://api.moonshot.ai/v1"),
    "togetherai": _compatible("Together AI", "TOGETHER_API_KEY", "https://api.together.xyz/v1"),
    "vercel": _compatible(
        "Vercel AI Gateway", "AI_GATEWAY_API_KEY", "https://ai-gateway.vercel.sh/v1"
    ),
    "xai": _compatible("xAI", "XAI_API_KEY", "https://api.x.ai/v1"),
    "zai": _compatible("Z.AI", "ZHIPU_API_KEY", "https://api.z.ai/api/paas/v4"),
}
