"""Kills solo commands in the middle of logins and rotations. Run as a script, it prints a tally.

It forks each victim from a process that has done its imports, and has no threads of pytest's.
"""

import asyncio
import itertools
import json
import os
import random
import signal
import sys
import time
from collections import Counter

from zuno_db import engines
from zuno_host.solo import solo
from zuno_proto import auth, vault
from zuno_proto.base import Empty
from zuno_proto.settings import Settings
from zuno_vault.keyfile import KeySource
from zuno_vault.store import Store


async def work(seed, report, steps):
    chance = random.Random(seed)
    async with solo(os.environ) as bus:
        for step in steps:
            if step % 2 == seed % 2:
                report("rotate")
                await bus.call(auth.ROTATE_KEY, Empty())
            else:
                provider, key = f"p{chance.randrange(5)}", f"key-{seed}-{step}"
                report("login", provider, key)
                await bus.call(auth.LOGIN_KEY, auth.KeyLogin(provider=provider, key=key))
            report("done")


def killed(seed, chance):
    """What a victim reported before it died."""
    reading, writing = os.pipe()
    if (victim := os.fork()) == 0:
        try:
            asyncio.run(
                work(seed, lambda *w: os.write(writing, f"{' '.join(w)}\n".encode()), range(10_000))
            )
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading) as pipe:
        # Counting steps, not time, spreads the kills alike on a fast machine and a loaded one.
        lines = list(itertools.islice(pipe, 2))
        began = time.monotonic()
        lines += itertools.islice(pipe, 2)
        time.sleep(chance.uniform(0, 2 * (time.monotonic() - began)))
        os.kill(victim, signal.SIGKILL)
        lines += pipe
    assert os.waitstatus_to_exitcode(os.waitpid(victim, 0)[1]) == -signal.SIGKILL, "it failed"
    return [line.split() for line in lines]


def stored():
    settings = Settings(env=os.environ, database_url=os.environ.get("ZUNO_DATABASE_URL"))
    engine = engines.create(settings, "vault")
    with engine.connect() as connection:
        records = Store(KeySource(settings)).read(connection, vault.Read())
    engine.dispose()
    assert [record.problem for record in records if record.problem] == []
    return {record.slot.provider: json.loads(record.secret)["key"] for record in records}


def main(kills):
    asyncio.run(work(0, lambda *_: None, range(2)))
    chance, tally, acknowledged = random.Random(5), Counter(), stored()
    for seed in range(1, kills + 1):
        reports = killed(seed, chance)
        for began, ended in itertools.pairwise(reports):
            if began[0] == "login" and ended == ["done"]:
                acknowledged[began[1]] = began[2]
                tally["acknowledged"] += 1
        kind, *unfinished = reports[-1]
        tally[kind] += 1
        allowed = [acknowledged, acknowledged | dict([unfinished] if unfinished else [])]
        acknowledged = stored()
        assert acknowledged in allowed, (seed, acknowledged, allowed)
    print(json.dumps(tally))


if __name__ == "__main__":
    main(int(sys.argv[1]))
