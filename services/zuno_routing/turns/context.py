"""What the parts of one turn share: who it is for, how it asks a model, and how it is stopped."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import msgspec

from zuno_bus import REQUEST_ID, Bus, Stream
from zuno_proto import worker
from zuno_proto.config import Plan
from zuno_proto.conversation import Json, Prompt
from zuno_proto.errors import Code, Failure, FailureKind, ZunoError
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

LAST_WORD_SECONDS = 1.0
REPLAY_ADVICE = "The history is unchanged, and trying again will not help."
ADVICE = {FailureKind.CONTEXT_LIMIT: "Send less, or use a model with a larger context."}
ADVICE_BY_CODE = {
    "reasoning_replay_context_mismatch": REPLAY_ADVICE,
    "missing_tool_declaration": REPLAY_ADVICE,
    "missing_historical_tool_binding": REPLAY_ADVICE,
}


class Interrupted(Exception):
    """Someone stopped the turn. The argument says who."""


class TurnFailure(Exception):
    def __init__(self, code: str, message: str, diagnostics: Failure | None = None) -> None:
        self.error = MessageError(code=code, message=message, diagnostics=diagnostics)

    @classmethod
    def of_provider(cls, route: Route, failure: Failure) -> "TurnFailure":
        facts = [f"HTTP {failure.status}" if failure.status else None, failure.code]
        detail = ", ".join(filter(None, facts)) or failure.kind.value
        advice = ADVICE_BY_CODE.get(failure.code or "") or ADVICE.get(failure.kind)
        message = f"{route.name} failed ({detail}): {failure.reason}"
        return cls(failure.kind.value, f"{message}\n{advice}" if advice else message, failure)


def error_of(error: Exception) -> MessageError:
    """What may be shown of it."""
    if isinstance(error, TurnFailure):
        return error.error
    if isinstance(error, ZunoError):
        return MessageError(code=error.code.value, message=error.message)
    message = f"The routing service failed. Its log has more under {REQUEST_ID.get()}."
    return MessageError(code=Code.INTERNAL.value, message=message)


class Brake:
    """An interrupt takes effect only while the turn waits on others, never while it stores."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self._task: asyncio.Task[object] | None = None

    def pull(self, reason: str) -> None:
        if self.reason is None:
            self.reason = reason
            if self._task:
                self._task.cancel()

    @contextmanager
    def armed(self) -> Iterator[None]:
        if self.reason is not None:
            raise Interrupted(self.reason)
        task = self._task = asyncio.current_task()
        assert task is not None
        try:
            yield
        except (asyncio.CancelledError, Exception):
            if self.reason is None or task.cancelling() > 1:
                raise
        finally:
            self._task = None
        if self.reason is not None:
            task.uncancel()
            raise Interrupted(self.reason)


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
                await stream.cancel()
                return await listen()
        raise


def public(value: Failure | Tokens | MessageError | None) -> Json | None:
    return None if value is None else value.model_dump(mode="json")
