"""The config service: zuno.json, the catalog and model resolution."""

from pydantic import Field

from zuno_proto.base import Empty, Model
from zuno_proto.conversation import Json
from zuno_proto.routes import Route, RouteKey, Transport
from zuno_proto.subjects import Endpoint, Topic


class Resolve(Model):
    model: str | None = Field(None, description="provider/model or an alias; else the default.")
    variant: str | None = None


class Hooks(Model):
    """Python callables, each as `module:function` or `/path/file.py:function`."""

    prepare_request: list[str] = []
    text_complete: list[str] = []


class Plan(Model):
    name: str  # the alias, or provider/model
    routes: list[Route]  # more than one only for an alias: its fallbacks, in order
    small: Route | None = None  # set only when `small_model` is
    hooks: Hooks = Field(default_factory=Hooks)


class AwsKeys(Model):
    access_key_id: str = Field(repr=False)
    secret_access_key: str = Field(repr=False)
    session_token: str | None = Field(None, repr=False)


class Target(Model):
    """A route with the parts that only a worker may see."""

    route: Route
    base_url: str | None = Field(None, repr=False)  # None: the transport's own endpoint
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    aws_keys: AwsKeys | None = None
    chatgpt_base_url: str | None = None


class CredentialRules(Model):
    """What auth must know of one provider, configured or well known."""

    id: str
    name: str
    configured: bool  # it has a block in zuno.json
    transports: list[Transport]  # of the provider and of each of its models
    has_url: bool
    env: list[str]
    api_key: str | None = Field(None, repr=False)  # "" is an explicit empty key
    oauth_issuer: str | None = None


class AllCredentialRules(Model):
    providers: dict[str, CredentialRules]


class AddProvider(Model):
    id: str
    block: Json
    default_model: str | None = None


class Edited(Model):
    revision: str


class Undo(Model):
    revision: str = Field(description="What the edit returned. A later edit refuses the undo.")


RESOLVE = Endpoint("config", "resolve", Resolve, Plan, ("routing",))
TARGET = Endpoint("config", "target", RouteKey, Target, ("worker",))
CREDENTIAL_RULES = Endpoint("config", "credential_rules", Empty, AllCredentialRules, ("auth",))
ADD_PROVIDER = Endpoint("config", "add_provider", AddProvider, Edited, ("admin",))
UNDO = Endpoint("config", "undo", Undo, Edited, ("admin",))

CHANGED = Topic("config", "changed", Empty, ("config", "auth", "routing", "worker", "api"))
