"""The team service: members, tokens, limits, usage and audit."""

from pydantic import Field

from zuno_proto.base import Empty, Model, new_id, now_ms
from zuno_proto.errors import Code, ZunoError
from zuno_proto.subjects import SERVICES, Endpoint, Ledger, Topic

# The id and name of the first admin, and the id of the token that their machine's CLI uses.
OWNER = "owner"


class Member(Model):
    """Who is calling, as every service sees them."""

    id: str
    name: str
    admin: bool
    token_id: str
    expires_ms: int | None = None

    def unexpired(self) -> "Member":
        if self.expires_ms is not None and self.expires_ms <= now_ms():
            raise ZunoError(Code.UNAUTHORIZED, "This token has expired. Ask an admin for another.")
        return self


class TokenId(Model):
    id: str


class TokenDigest(Model):
    sha256: str = Field(repr=False)


class BusAccess(Model):
    """Short-lived credentials for the bus, on the host that issued them."""

    token_id: str
    jwt: str = Field(repr=False)
    seed: str = Field(repr=False)
    expires_ms: int
    port: int


class AuditEntry(Model):
    id: str = Field(default_factory=lambda: new_id("aud"))
    time_ms: int = Field(default_factory=now_ms)
    actor: str
    action: str
    target: str
    detail: dict[str, str] = Field(default_factory=dict)


# Both refuse an unknown, expired or revoked token as `unauthorized`.
IDENTIFY = Endpoint(
    "team", "identify", TokenId, Member, ("config", "auth", "routing", "sessions", "team"), 5
)
AUTHENTICATE = Endpoint("team", "authenticate", TokenDigest, Member, ("api",), timeout=5)
# Through the api alone, so that renewing bus credentials takes the token itself.
BUS_ACCESS = Endpoint("team", "bus_access", Empty, BusAccess, ("api",))

ACCESS_CHANGED = Topic("team", "access_changed", Empty, SERVICES)

AUDIT = Ledger("team", "audit", AuditEntry, ("config", "auth"))
