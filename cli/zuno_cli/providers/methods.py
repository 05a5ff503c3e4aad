"""The login methods, as people name them."""

from zuno_proto.auth import Method, ProviderAccess
from zuno_proto.errors import Code, ZunoError

LABELS: dict[Method, str] = {
    "chatgpt-browser": "ChatGPT Plus or Pro, in this machine's browser",
    "chatgpt-device": "ChatGPT Plus or Pro, with a code for another device",
    "api-key": "API key",
    "bedrock-bearer-token": "Amazon Bedrock API key (bearer token)",
}
ALIASES = {
    "chatgpt": "chatgpt-browser",
    "browser": "chatgpt-browser",
    "oauth": "chatgpt-browser",
    "device": "chatgpt-device",
    "headless": "chatgpt-device",
    "api": "api-key",
    "key": "api-key",
}
WITH_A_KEY: tuple[Method, ...] = ("api-key", "bedrock-bearer-token")

BEDROCK_PRECEDENCE = """\
Bedrock requests use the first of these that exists:
  1. AWS_BEARER_TOKEN_BEDROCK in the services' environment
  2. a non-empty options.apiKey in zuno.json
  3. the token that this login stores
  4. the AWS credential chain: profile, access keys, web identity, container or instance role
With a bearer token from 1 to 3, AWS credentials are not loaded and requests are not signed."""


def method_named(access: ProviderAccess, name: str) -> Method:
    wanted = ALIASES.get(name.lower(), name.lower())
    for method in access.methods:
        if method == wanted:
            return method
    offered = ", ".join(access.methods)
    raise ZunoError(Code.INVALID, f"{access.id} has no login method {name}. It has: {offered}.")
