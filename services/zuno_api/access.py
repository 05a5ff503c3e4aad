"""Who is calling, and their way to the services."""

import hashlib
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import APIKeyHeader, HTTPBearer
from starlette.types import Scope

from zuno_bus import Bus, Stream
from zuno_bus.bus import MEMBER_LIFETIME
from zuno_proto import subjects, team
from zuno_proto.errors import Code, ZunoError
from zuno_proto.subjects import Endpoint, Reply


@dataclass(slots=True)
class Caller:
    """Calls the services in a member's name. They check the member's rights themselves."""

    bus: Bus
    member: team.Member

    async def call(
        self, endpoint: Endpoint[subjects.Request, Reply], request: subjects.Request
    ) -> Reply:
        return await self.bus.call(endpoint, request, token=self.member.token_id)

    def stream(
        self,
        endpoint: Endpoint[subjects.Request, Reply],
        request: subjects.Request,
        blob: bytes = b"",
    ) -> Stream[Reply]:
        return self.bus.stream(endpoint, request, blob=blob, token=self.member.token_id)


class Tokens:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._members = bus.cache(self._look_up, MEMBER_LIFETIME, team.ACCESS_CHANGED)

    async def caller(self, scope: Scope) -> Caller:
        """Some clients send both headers, with a leftover vendor key in one of them."""
        refusal = None
        for token in _presented(scope):
            try:
                member = await self._members.get(hashlib.sha256(token).hexdigest())
                return Caller(self._bus, member.unexpired())
            except ZunoError as error:
                if error.code is not Code.UNAUTHORIZED:
                    raise
                refusal = error
        raise refusal or ZunoError(
            Code.UNAUTHORIZED, "Send your Zuno token as `Authorization: Bearer` or `x-api-key`."
        )

    async def _look_up(self, digest: str) -> team.Member:
        return await self._bus.call(team.AUTHENTICATE, team.TokenDigest(sha256=digest))


def _presented(scope: Scope) -> list[bytes]:
    bearer = key = b""
    for name, value in scope["headers"]:
        if name == b"authorization" and value[:7].lower() == b"bearer ":
            bearer = value[7:].strip()
        elif name == b"x-api-key":
            key = value.strip()
    return [token for token in (bearer, key) if token]


async def _signed_in(
    request: Request,
    # These two only describe the headers in the OpenAPI document.
    _bearer: Annotated[object, Security(HTTPBearer(auto_error=False))],
    _key: Annotated[object, Security(APIKeyHeader(name="x-api-key", auto_error=False))],
) -> Caller:
    caller: Caller = request.scope["zuno.caller"]
    return caller


# A route's parameter. The token was checked in `front`, before the body was read.
SignedIn = Annotated[Caller, Depends(_signed_in)]
