"""What the parts of one turn share: who it is for, and how it asks a model and pays."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from zuno_bus import Bus, Stream
from zuno_proto import worker
from zuno_proto.config import Plan
from zuno_proto.conversation import Json, Prompt
from zuno_proto.errors import Failure, ZunoError
from zuno_proto.limits import NANOS
from zuno_proto.routes import Route
from zuno_proto.sessions import Session, Spend
from zuno_proto.stream import Event, Usage
from zuno_proto.team import Member
from zuno_proto.transcript import MessageError, Tokens
from zuno_proto.worker import Outcome
from zuno_routing.dispatch import Dispatcher
from zuno_routing.turns.history import History
from zuno_routing.turns.journal import Journal
from zuno_routing.turns.stopping import Brake

LAST_WORD_SECONDS = 1.0


@dataclass(slots=True)
class Context:
    bus: Bus
    dispatcher: Dispatcher
    member: Member
    request_id: str
    session: Session
    turn_id: str
    plan: Plan  # frozen for the turn: every request in it has these routes and retry policies
    history: History
    journal: Journal
    brake: Brake

    async def generate(
        self,
        plan: Plan,
        prompt: Prompt,
        *,
        start: Callable[[Route, Failure | None], None],
        hear: Callable[[Event], None],
        usage: Callable[[], Usage | None],
    ) -> tuple[Route, Outcome]:
        """`start` is told of each route that is tried, and of how the one before it failed."""
        failure: Failure | None = None

        async def attempt(route: Route) -> Outcome:
            nonlocal failure
            start(route, failure)
            request = worker.Generate(member=self.member.id, route=route.key, prompt=prompt)
            async with self.bus.stream(worker.GENERATE, request) as stream:
                outcome = await _outcome(stream, hear)
            failure = outcome.failure
            return outcome

        return await self.dispatcher.run(
            self.member,
            plan,
            attempt,
            purpose=prompt.purpose,
            request_id=self.request_id,
            prompt_bytes=len(msgspec.json.encode(prompt)),
            max_tokens=prompt.max_tokens,
            session=self.session.id,
            prefer=self.history.last_model,
            partial_usage=usage,
        )

    def charge(self, route: Route, usage: Usage | None) -> tuple[Tokens | None, float | None]:
        """Add a request to the session's totals, and give its tokens and dollars."""
        if usage is None:
            return None, None
        tokens = Tokens.of(usage)
        cost = route.prices.cost(usage) / NANOS if route.prices else None
        self.journal.next.spent.append(Spend(tokens=tokens, cost=cost))
        return tokens, cost


async def _outcome(stream: Stream[Outcome], hear: Callable[[Event], None]) -> Outcome:
    async def listen() -> Outcome:
        async for frame in stream:
            for event in worker.Events.model_validate_json(frame).events:
                hear(event)
        return stream.reply

    try:
        return await listen()
    except asyncio.CancelledError:
        # What was already on its way belongs to the partial answer, and its usage is owed.
        with suppress(ZunoError, TimeoutError):
            async with asyncio.timeout(LAST_WORD_SECONDS):
                stream.cancel()
                return await listen()
        raise


def public(value: Failure | Tokens | MessageError | None) -> Json | None:
    return None if value is None else value.model_dump(mode="json")
