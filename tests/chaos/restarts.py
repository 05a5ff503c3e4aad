"""Parts that are killed, and replicas that are replaced, under the mixed load."""

import asyncio
import itertools
import statistics
import time

import psutil

from tests.chaos.account import settle_accounts
from tests.chaos.load import Load
from tests.chaos.system import PARTS, Figure
from tests.harness import eventually, free_port
from zuno_proto.subjects import SERVICES

BACK_SECONDS = 5


async def kills(admin, chance, rounds=10, parts=PARTS):
    """SIGKILL each service, NATS and Postgres in turn."""
    system, recoveries, outages, api_outages = admin.system, [], [], []
    async with Load.running(admin, chance) as load:
        await load.until_served()
        for _ in range(rounds):
            for part in chance.sample(parts, len(parts)):
                await asyncio.sleep(chance.uniform(0.1, 1))
                killed = time.monotonic()
                await system.kill(part, down_seconds=chance.uniform(0, 2))
                returned = time.monotonic()
                last = await load.until_served()
                recoveries.append((time.monotonic() - returned, f"{last} after {part}"))
                outages.append(time.monotonic() - killed)
                if part == "api":
                    api_outages.append((killed, returned + recoveries[-1][0]))
    for began, broke, how in load.broken:
        assert any(began < back and killed < broke for killed, back in api_outages), how
    slowest, which = max(recoveries)
    median = statistics.median(seconds for seconds, _ in recoveries)
    return [
        Figure("kills", len(recoveries)),
        *await settle_accounts(load),
        Figure("clear errors", load.refusals.total()),
        Figure("connections broken by the api's death", len(load.broken)),
        Figure("from a part's return to every kind of request served, median", median, "s"),
        Figure(f"the same, slowest ({which})", slowest, "s", BACK_SECONDS),
        Figure("from the kill itself, median", statistics.median(outages), "s"),
        Figure("the same, slowest", max(outages), "s"),
        Figure("longest request", load.longest, "s"),
    ]


async def rolling(admin, chance, services=SERVICES, long_seconds=30):
    """Start second replicas, restart the first, then stop the second. No request fails."""
    system, seconds = admin.system, []
    async with Load.running(admin, chance) as load:
        for service in services:
            port = ("--port", free_port()) if service == "api" else ()
            seconds.append(await system.add_replica(service, *port))
            if port:
                system.urls.append(f"http://127.0.0.1:{port[1]}")
            await load.until_served()
            await system.restart(service, psutil.Process.terminate)
            await load.until_served()
        # Enough that the replicas about to stop are all but sure to have some.
        long = [load.order(10, long_seconds * 100) for _ in range(24)]
        kinds = itertools.cycle((load.stream, load.http_turn))
        running = asyncio.gather(*(load.attempt(next(kinds), order) for order in long))

        async def all_begun():
            return running.done() or {o.number for o in long} <= (await admin.provider()).keys()

        await eventually(all_begun)
        for second in seconds:
            second.terminate()
        for second in seconds:
            assert await asyncio.to_thread(second.wait, long_seconds + 60) == 0
        await running
        del system.urls[1:]
    assert not load.refusals and not load.broken, (load.refusals, load.broken)
    return [
        Figure("replicas stopped", 2 * len(services)),
        Figure("requests, none failed", len(load.sent)),
        Figure(f"of those, answers of {long_seconds} s that outlasted a stop", len(long)),
        *await settle_accounts(load),
    ]
