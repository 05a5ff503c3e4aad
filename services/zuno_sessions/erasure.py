"""Erasing all of a removed member's sessions."""

from sqlalchemy import Connection, delete, select

from zuno_db import Database
from zuno_proto.base import Empty
from zuno_sessions.tables import sessions

BATCH = 50  # so that other members' turns can commit in between


async def erase(db: Database, owner: str) -> Empty:
    def some(connection: Connection) -> int:
        keys = select(sessions.c.key).where(sessions.c.owner == owner).limit(BATCH)
        return connection.execute(delete(sessions).where(sessions.c.key.in_(keys))).rowcount

    while await db.write(some):
        pass
    return Empty()
