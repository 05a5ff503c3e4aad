"""The gate that every model request passes: limits, fallback, and one usage row."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Self, TypeVar

from zuno_bus import Bus
from zuno_bus.tasks import Tasks
from zuno_proto import config, routing
from zuno_proto.config import Plan
from zuno_proto.conversation import Purpose
from zuno_proto.errors import Code, ZunoError
from zuno_proto.routes import Route
from zuno_proto.stream import Usage
from zuno_proto.team import Member
from zuno_proto.usage import Status
from zuno_proto.worker import Outcome
from zuno_routing.admission import Rates, Reservations
from zuno_routing.costs import Tab, priced
from zuno_routing.metering import Meter

Ending = TypeVar("Ending", bound=Outcome)

PLAN_LIFETIME = 30.0
MAX_STUCK = 50_000


class Dispatcher:
    """Enter it before the bus starts."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._plans = bus.cache(self._resolve, PLAN_LIFETIME, config.CHANGED)
        self._rates = Rates(bus)
        self._reservations = Reservations(bus)
        self._meter = Meter(bus)
        self._tasks = Tasks()
        self._stuck: dict[str, str] = {}
        bus.listen(routing.STUCK, self._stick)

    async def __aenter__(self) -> Self:
        self._tasks.spawn(self._reservations.keep_alive())
        self._tasks.spawn(self._meter.keep_trying())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._reservations.flush()
        await self._tasks.cancel()
        await self._meter.flush()

    async def plan(self, member: Member, model: str | None, variant: str | None) -> Plan:
        """The plan is shared between requests, so copy it to change it."""
        plan = await self._plans.get((model, variant))
        if not member.allows(plan.name):
            raise ZunoError(
                Code.FORBIDDEN,
                f"You may not use {plan.name}. `zuno models` lists what you may, and an admin "
                "can allow more with `zuno team limit`.",
            )
        if plan.small and not member.allows(plan.small.name):
            return plan.model_copy(update={"small": None})
        return plan

    async def run(
        self,
        member: Member,
        plan: Plan,
        attempt: Callable[[Route], Awaitable[Ending]],
        *,
        purpose: Purpose,
        request_id: str,
        prompt_bytes: int,
        max_tokens: int | None,
        answers: int = 1,
        session: str | None = None,
        prefer: str | None = None,
        partial_usage: Callable[[], Usage | None] | None = None,
        free: bool = False,
    ) -> tuple[Route, Ending]:
        """Return once the usage row is stored. A request that a limit refuses leaves none.

        `prefer` is the provider/model that the session last used. `partial_usage` is asked when
        `attempt` raises. An attempt may instead catch its cancellation and return what it knows.
        No budget applies to a `free` request, such as counting tokens.
        """
        routes = plan.routes
        in_money = not free and (member.limits.in_money or member.team_budget.in_money)
        if in_money:
            routes = priced(routes)
        conversation = None
        if len(routes) > 1:
            if session and purpose == "client":
                conversation = _conversation(member, plan, session)
                prefer = self._stuck.get(conversation)
            routes = sorted(routes, key=lambda route: route.name != prefer)
        reserves = in_money or (not free and _is_counted(member))

        self._meter.check_room()
        await self._rates.take(member)
        tab = Tab(
            member=member,
            asked_for=plan.name,
            route=routes[0],
            purpose=purpose,
            request_id=request_id,
            session=session,
            prompt_bytes=prompt_bytes,
            max_tokens=max_tokens,
            free=free,
            answers=answers,
        )
        if reserves:
            try:
                await self._reservations.take(tab.reservation(routes))
            except asyncio.CancelledError:
                # It may have been granted, and only a row gives it back at once.
                await self._reservations.flush()
                await self._close(tab, "cancelled", None, None, settles=True)
                raise
        try:
            outcome, cancelled = await _try_in_order(tab, routes, attempt)
        except BaseException as error:
            usage = partial_usage() if partial_usage else None
            with suppress(ZunoError):
                await self._close(tab, *_ending_of(error), usage, settles=reserves)
            raise
        failure = None if cancelled else outcome.failure
        status: Status = "cancelled" if cancelled else "failed" if failure else "ok"
        kind = failure.kind.value if failure else None
        await self._close(tab, status, kind, outcome.usage, settles=reserves)
        if conversation and not failure and tab.route is not routes[0]:
            stuck = routing.Stuck(conversation=conversation, model=tab.route.name)
            self._stick(stuck)
            self._bus.publish(routing.STUCK, stuck)
        return tab.route, outcome

    async def _close(
        self, tab: Tab, status: Status, error: str | None, usage: Usage | None, *, settles: bool
    ) -> None:
        try:
            await self._meter.record(tab.row(status, error, usage), settles=settles)
        finally:
            self._reservations.let_go(tab.id)

    async def _resolve(self, key: tuple[str | None, str | None]) -> Plan:
        return await self._bus.call(config.RESOLVE, config.Resolve(model=key[0], variant=key[1]))

    def _stick(self, stuck: routing.Stuck) -> None:
        """A client's conversation is stored nowhere, so every replica remembers where it went."""
        self._stuck.pop(stuck.conversation, None)
        self._stuck[stuck.conversation] = stuck.model
        if len(self._stuck) > MAX_STUCK:
            del self._stuck[next(iter(self._stuck))]


async def _try_in_order(
    tab: Tab, routes: list[Route], attempt: Callable[[Route], Awaitable[Ending]]
) -> tuple[Ending, bool]:
    """The last outcome, and whether the request was cancelled."""
    task = asyncio.current_task()
    assert task is not None
    cancellations = task.cancelling()
    for route in routes:
        tab.route, tab.outcome = route, None
        tab.attempts += 1
        tab.outcome = outcome = await attempt(route)
        tab.attempts += outcome.attempts - 1
        cancelled = outcome.cancelled or task.cancelling() > cancellations
        failure = outcome.failure
        if cancelled or outcome.produced_output or failure is None:
            break
        if not failure.retryable(after_output=False):
            break
    return outcome, cancelled


def _is_counted(member: Member) -> bool:
    limits = member.limits
    return limits.in_tokens or member.team_budget.in_tokens or bool(limits.concurrent_requests)


def _conversation(member: Member, plan: Plan, session: str) -> str:
    return hashlib.sha256(f"{member.id}\0{plan.name}\0{session}".encode()).hexdigest()[:32]


def _ending_of(error: BaseException) -> tuple[Status, str | None]:
    code = error.code if isinstance(error, ZunoError) else Code.INTERNAL
    if isinstance(error, asyncio.CancelledError) or code is Code.CANCELLED:
        return "cancelled", None
    return "failed", code.value
