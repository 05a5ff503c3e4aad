"""Who may call an endpoint. No I/O."""

from typing import Any

from zuno_bus.addresses import MEMBER, NOBODY, Identity
from zuno_proto.errors import Code, ZunoError
from zuno_proto.subjects import Endpoint
from zuno_proto.team import Member


def for_people(endpoint: Endpoint[Any, Any]) -> bool:
    return "member" in endpoint.callers or "admin" in endpoint.callers


def check(endpoint: Endpoint[Any, Any], caller: Identity, member: Member | None) -> None:
    """`member` is who the caller's token belongs to, if it named one."""
    if caller.sender != MEMBER and caller.sender in endpoint.callers:
        return
    if not (for_people(endpoint) and caller.sender in (MEMBER, "api")):
        raise ZunoError(Code.FORBIDDEN, f"{endpoint.service}.{endpoint.name} is not open to you.")
    if member is None or caller.token == NOBODY:
        raise ZunoError(Code.UNAUTHORIZED, "This request needs a member's token.")
    if not member.admin and "member" not in endpoint.callers:
        raise ZunoError(Code.FORBIDDEN, "Only an admin may do this. Ask one of your team's admins.")
