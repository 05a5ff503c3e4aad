"""The three kinds of subject, each declared once with its messages and who may use it.

NATS permissions and the services' own checks are both derived from these declarations.
"""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar, get_args

from zuno_proto.base import Payload

Service = Literal["config", "vault", "auth", "routing", "worker", "sessions", "team", "api"]
SERVICES: tuple[Service, ...] = get_args(Service)

# A member or an admin calls with their own bus credentials, or through the api service.
Caller = Service | Literal["member", "admin"]

Request = TypeVar("Request", bound=Payload)
Reply = TypeVar("Reply", bound=Payload)


@dataclass(frozen=True, eq=False)
class Endpoint(Generic[Request, Reply]):
    """A request that one replica answers: any number of frames, then one reply."""

    service: Service
    name: str
    request: type[Request]
    reply: type[Reply]
    callers: tuple[Caller, ...]
    timeout: float | None = 30  # None: for as long as both ends are alive
    relays_to: Service | None = None  # its frames may go straight to this service
    # It never reads its blob. A large one stays with the caller, for whoever it relays to.
    passes_blob: bool = False
    # It has no frames, and running it twice does no harm. So it is asked again if its replica
    # dies, long before the many requests that share its answer would give up.
    repeatable: bool = False


@dataclass(frozen=True, eq=False)
class Topic(Generic[Request]):
    """News for every replica of the listeners. It can be missed, so it only drops caches."""

    service: Service
    name: str
    message: type[Request]
    listeners: tuple[Service, ...]


@dataclass(frozen=True, eq=False)
class Ledger(Generic[Request]):
    """Records that wait on disk until their service has taken them, at least once."""

    service: Service
    name: str
    message: type[Request]
    writers: tuple[Service, ...]
