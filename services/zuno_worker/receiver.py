"""The caller's side of `Sender`: what it is told along the way, and what it gets at the end."""

from dataclasses import dataclass
from typing import Any, TypeVar

from zuno_bus import Call
from zuno_proto.errors import Failure
from zuno_proto.routes import Route
from zuno_proto.stream import Event, Rollback, Usage
from zuno_proto.worker import Outcome
from zuno_wire.codecs import CODECS
from zuno_wire.decoding import Decoder

AnyOutcome = TypeVar("AnyOutcome", bound=Outcome)


class Receiver:
    """Takes the attempts of one request. Override what you need."""

    def __init__(self, call: Call) -> None:
        self.call = call

    def decoder(self, route: Route) -> Decoder:
        """A new one for each attempt. Its `tap` gets the provider's own events."""
        return CODECS[route.wire].decoder(route)

    def committed(self) -> bool:
        """Whether it has passed on something that it cannot take back, which ends the retries."""
        return False

    async def sending(self, attempt: int) -> None:
        """An attempt, counted from 1, is about to go out."""

    def frame(self, events: list[Event]) -> bytes:
        """What to send the caller for one read, if anything. `Failed` goes to the result."""
        return b""

    async def rolling_back(self, rollback: Rollback) -> None:
        """The attempt failed, and another follows after `rollback.delay`."""


@dataclass(slots=True)
class Result:
    """The state of a request's last attempt. The failure and an error's body are redacted."""

    failure: Failure | None = None
    usage: Usage | None = None
    attempts: int = 1
    produced_output: bool = False
    first_token_ms: int | None = None  # since the first attempt began
    cancelled: bool = False
    status: int | None = None
    body: bytes = b""  # of an HTTP error, or of a `fetch`

    def outcome(self, kind: type[AnyOutcome], **more: Any) -> AnyOutcome:
        known = {name: getattr(self, name) for name in Outcome.__struct_fields__}
        return kind(**known | more)
