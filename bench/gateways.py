"""Zuno beside LiteLLM, Portkey and SMG."""

import asyncio
import random
from dataclasses import replace
from functools import partial
from statistics import median

from bench.client import keep_busy
from bench.conversations import SMALL, TURN
from bench.figures import Table, percentile
from bench.ours import OneProcess, Split
from bench.peers import LiteLLM, Portkey, Smg

SECONDS = 1.5
STREAMS = 50
PACED = replace(SMALL, stream=True, deltas=400, gap_ms=20)
BRIEF = replace(PACED, deltas=2, gap_ms=10)

REQUEST = "Small Chat request, 32 at once: CPU, ms"
DELTA = "50 streams, a delta every 20 ms: CPU a delta, µs"
TRANSLATED = "250 KB agent turn, Chat to Anthropic: CPU, ms"
SAME_WIRE = "250 KB agent turn, Chat to Chat: CPU, ms"
FIRST_TOKEN = "First token, idle, ms"
DELAY = "50 streams: a delta's delay, median, ms"
WORST_DELAY = "50 streams: a delta's delay, 99th percentile, ms"
BUSY_FIRST_TOKEN = "50 streams: first token, ms"
MEMORY = "Memory after all this (PSS), MB"
START = "Start to ready, s"

# A row, ours, the peer, and how many times less than the peer we mean to need.
TARGETS = (
    *((row, Split.name, LiteLLM.name, 10) for row in (REQUEST, DELTA, TRANSLATED)),
    *((row, Split.name, Portkey.name, 2) for row in (REQUEST, DELTA, TRANSLATED)),
    (SAME_WIRE, Split.name, Smg.name, 2),
    (FIRST_TOKEN, Split.name, LiteLLM.name, 4),
    (MEMORY, Split.name, LiteLLM.name, 1),
    (MEMORY, OneProcess.name, Portkey.name, 1),
    (START, OneProcess.name, LiteLLM.name, 4),
)


async def measure(rig):
    table = Table("Side by side", "Work")
    servers = [await rig.started(kind) for kind in (Split, OneProcess, LiteLLM, Portkey, Smg)]
    loads = [(REQUEST, "chat", SMALL, 32), (TRANSLATED, "messages", TURN, 4)]
    for row, upstream, shape, at_once in [*loads, (SAME_WIRE, "chat", TURN, 4)]:
        able = [server for server in servers if server.translates or upstream == "chat"]
        asks = {server: partial(server.door(upstream).ask, rig.http, shape) for server in able}
        for ask in asks.values():
            # Node compiles its hot code, and everyone opens their connections.
            await keep_busy(ask, at_once, SECONDS * 3)
        for server in rig.in_turn(able):
            table.add(row, server.name, await rig.cpu_each(server, asks[server], at_once, SECONDS))
    for server in rig.in_turn([*servers, rig.provider]):
        await _streams(rig, server, table)
    # It is quick to measure, and moves the most from one second to the next.
    for server in rig.in_turn([*servers, rig.provider] * 3):
        table.add(FIRST_TOKEN, server.name, await _first_token(rig, server))
    for server in servers:
        table.add(MEMORY, server.name, server.pss_mb())
    for server in servers[:2]:
        await server.check_usage()
    for server in servers:
        server.stop()
    for server in rig.in_turn(servers):
        table.add(START, server.name, await server.start())
        server.stop()
    return [table]


async def _streams(rig, server, table):
    door = server.door("chat")

    async def stream():
        # Real streams are not in step, and deltas that arrive together cost less.
        await asyncio.sleep(random.uniform(0, 0.5))
        return await door.ask(rig.http, PACED)

    spent, answers = await server.cpu_ms(keep_busy(stream, STREAMS, 0))
    if server is not rig.provider:
        table.add(DELTA, server.name, spent * 1000 / (STREAMS * PACED.deltas))
    delays = [delay for answer in answers for delay in answer.delays_ms()]
    table.add(DELAY, server.name, median(delays))
    table.add(WORST_DELAY, server.name, percentile(delays, 99))
    table.add(BUSY_FIRST_TOKEN, server.name, median(each.first_token_ms for each in answers))


async def _first_token(rig, server):
    door, times = server.door("chat"), []
    for _ in range(40):
        await asyncio.sleep(0.03)
        times.append((await door.ask(rig.http, BRIEF)).first_token_ms)
    return median(times)
