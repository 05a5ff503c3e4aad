"""The auth service: provider logins, credential precedence and token refresh."""

from typing import Literal

from pydantic import ConfigDict, Field

from zuno_proto.base import Empty, Model
from zuno_proto.routes import Transport
from zuno_proto.subjects import Endpoint, Topic

Source = Literal["config", "personal", "team", "injected", "environment", "cloud", "none"]


class CredentialQuery(Model):
    model_config = ConfigDict(frozen=True)

    member: str  # the member's id
    provider: str
    transport: Transport


class Credential(Model):
    # "none" sends no key or, on Bedrock and Vertex, leaves it to the cloud's own chain.
    kind: Literal["key", "chatgpt", "none"]
    source: Source
    secret: str = Field("", repr=False)
    account: str = ""  # stable across refreshes, and not secret
    expires_ms: int | None = None  # ask again by then
    headers: dict[str, str] = Field(default_factory=dict, repr=False)  # ChatGPT's account headers


class HoldingsQuery(Model):
    member: str | None = None  # None: anyone's


class Holdings(Model):
    """The providers that have a credential, and where each comes from. No values."""

    providers: dict[str, Source]


CREDENTIAL = Endpoint("auth", "credential", CredentialQuery, Credential, ("worker",), timeout=90)
HOLDINGS = Endpoint("auth", "holdings", HoldingsQuery, Holdings, ("config",))

CHANGED = Topic("auth", "changed", Empty, ("auth", "worker", "config"))
