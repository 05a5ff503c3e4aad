"""A mixed load that writes down all that Zuno acknowledges."""

import asyncio
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager

from tests.chaos.client import PATHS, Broken, Refused
from tests.chaos.orders import Order
from tests.chaos.system import KEYLESS
from zuno_bus import files
from zuno_cli.connection import join
from zuno_proto import routing
from zuno_proto.errors import ZunoError

PAUSE_SECONDS = 0.25
PATIENCE_SECONDS = 60
TURNS_A_SESSION = 8


class Load:
    """Streams on every client wire, with and without a budget; turns by HTTP and bus; logins."""

    def __init__(self, admin, plain, budgeted, bus, chance):
        self.admin, self.plain, self.budgeted = admin, plain, budgeted
        self.kinds = (self.stream, self.budgeted_stream, self.http_turn, self.bus_turn, self.login)
        self.sent = {}  # every order, by its number
        self.answered = set()  # numbers: a whole answer came, so there must be a usage row
        self.admitted = set()  # numbers: the prompt was said to be stored
        self.sessions = defaultdict(list)  # the orders sent to each, by (client, id)
        self.logins = []  # (client, provider, order)
        self.refusals = Counter()
        self.broken = []  # (when it began, when it broke, how)
        self.longest = 0.0
        self._bus = bus
        self._chance = chance
        self._idle = defaultdict(list)  # sessions, by client
        self._vacant = []  # (client, provider)
        self._stopping = False

    @classmethod
    @asynccontextmanager
    async def running(cls, admin, chance, each=3):
        """`each` callers of every kind, until the end of the block."""
        plain, budgeted = await admin.new_member(), await admin.new_member(daily_usd=10**6)
        await admin.json("PATCH", "/admin/members/owner", {"limits": {"requests_per_minute": None}})
        server = files.load(files.ServerFile, admin.system.home.paths.server)
        async with await join(server.owner, server.url) as bus, asyncio.TaskGroup() as callers:
            load = cls(admin, plain, budgeted, bus, chance)
            for kind in load.kinds:
                for _ in range(1 if kind == load.login else each):
                    callers.create_task(load._keep_calling(kind))
            yield load
            load._stopping = True

    async def until_served(self):
        """Return once one new request of every kind has succeeded, with the last kind's name."""

        async def insist(kind):
            while not await self.attempt(kind, self.order(2, 0)):
                assert time.monotonic() < deadline, f"no {kind.__name__} is served: {self.refusals}"
                await asyncio.sleep(0.1)
            return time.monotonic(), kind.__name__.replace("_", " ")

        deadline = time.monotonic() + PATIENCE_SECONDS
        return max(await asyncio.gather(*map(insist, self.kinds)))[1]

    async def stream(self, order, client=None):
        await (client or self.plain).stream(order, self._chance.choice(list(PATHS)))
        self.answered.add(order.number)

    async def budgeted_stream(self, order):
        await self.stream(order, self.budgeted)

    async def login(self, order):
        """Never twice for one member and provider, since the second would hide a loss."""
        if not self._vacant:
            client = await self.admin.new_member()
            self._vacant += [(client, provider) for provider in KEYLESS]
        client, provider = self._vacant.pop()
        await client.json("PUT", f"/api/credentials/{provider}", {"key": order.key})
        self.logins.append((client, provider, order))

    async def http_turn(self, order):
        """A prompt whose fate is unknown is sent again under its key, as a careful client does."""
        async with self._session(self.budgeted, order) as session:
            path = f"/api/session/{session}"
            body = {"prompt": {"text": order.prompt}, "idempotencyKey": str(order.number)}
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not await self.attempt(self.budgeted.json, "POST", f"{path}/prompt", body):
                assert time.monotonic() < deadline, f"{session} took no prompt: {self.refusals}"
                await asyncio.sleep(PAUSE_SECONDS)
            self.admitted.add(order.number)
            turn = {"status": "running"}
            while turn["status"] == "running":  # a replica that is stopping answers early
                turn = (await self.budgeted.json("POST", f"{path}/wait"))["data"]["turn"]
            self._end_turn(order, turn)

    async def bus_turn(self, order):
        """As `zuno run` does."""
        async with self._session(self.admin, order) as session:
            request = routing.TurnRequest(session=session, texts=[order.prompt])
            try:
                async with self._bus.stream(routing.RUN, request) as stream:
                    async for _ in stream:
                        self.admitted.add(order.number)
            except ZunoError as error:
                raise Refused(None, error.message) from None
            self._end_turn(order, stream.reply.turn.model_dump())

    def _end_turn(self, order, turn):
        if turn["status"] != "completed":
            error = turn.get("error") or {"message": f"The turn is {turn['status']}."}
            raise Refused(None, error["message"])
        self.answered.add(order.number)

    @asynccontextmanager
    async def _session(self, client, order):
        """One that nobody is using. One whose turn failed is used again too."""
        if idle := self._idle[client]:
            session = idle.pop(0)
        else:
            session = (await client.new_session()).rpartition("/")[2]
        self.sessions[client, session].append(order)
        try:
            yield session
        finally:
            if len(self.sessions[client, session]) < TURNS_A_SESSION:
                idle.append(session)

    def order(self, deltas, gap_ms):
        order = Order(deltas, gap_ms)
        self.sent[order.number] = order
        return order

    async def attempt(self, kind, *arguments):
        began = time.monotonic()
        try:
            async with asyncio.timeout(2 * PATIENCE_SECONDS):
                await kind(*arguments)
        except Refused as refusal:
            self.refusals[refusal.message] += 1
        except Broken as fault:
            self.broken.append((began, time.monotonic(), str(fault)))
        else:
            return True
        finally:
            self.longest = max(self.longest, time.monotonic() - began)
        return False

    async def _keep_calling(self, kind):
        while not self._stopping:
            order = self.order(self._chance.randint(1, 12), self._chance.choice((0, 10, 80)))
            await self.attempt(kind, order)
            await asyncio.sleep(self._chance.uniform(0, 2 * PAUSE_SECONDS))
