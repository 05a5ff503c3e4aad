"""Having the other services erase what a removed member kept there.

Nobody could reach it again, so keeping it would only be a risk. The removal itself records that
this is due, and so it happens even if a service is down, or this one dies.
"""

import asyncio
import logging
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection, select, update

from zuno_bus import Bus
from zuno_db import Database
from zuno_proto import auth, sessions, team
from zuno_proto.base import Empty, now_ms
from zuno_proto.errors import ZunoError
from zuno_proto.subjects import Endpoint
from zuno_team.tables import members

log = logging.getLogger(__name__)

ERASERS = (auth.ERASE, sessions.ERASE)
RETRY_SECONDS = 30.0
# A request that began before the removal may still store something. By then none is running.
SETTLED_MS = 600_000


async def erase(bus: Bus, member_id: str) -> bool:
    """Whether every service has done it."""
    removed = team.Removed(member_id=member_id)
    return all(await asyncio.gather(*(_ask(bus, each, removed) for each in ERASERS)))


async def keep_erasing(bus: Bus, db: Database) -> None:
    while True:
        await asyncio.sleep(RETRY_SECONDS)
        with suppress(ZunoError):  # the database's health check says why
            for member_id, removed_ms in await db.read(_due):
                last = now_ms() > removed_ms + SETTLED_MS
                if await erase(bus, member_id) and last:
                    await db.write(partial(_finish, member_id))


def _due(connection: Connection) -> list[tuple[str, int]]:
    query = select(members.c.id, members.c.erasing_ms).where(members.c.erasing_ms.is_not(None))
    return [(row.id, row.erasing_ms) for row in connection.execute(query)]


def _finish(member_id: str, connection: Connection) -> None:
    connection.execute(update(members).where(members.c.id == member_id).values(erasing_ms=None))


async def _ask(bus: Bus, endpoint: Endpoint[team.Removed, Empty], removed: team.Removed) -> bool:
    try:
        await bus.call(endpoint, removed)
    except ZunoError as error:
        log.warning("A removed member's data will be erased later. %s", error.message)
        return False
    return True
