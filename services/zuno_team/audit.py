"""The audit log. Triggers in the database refuse any change to it but an insert."""

from sqlalchemy import Connection, or_, select

from zuno_db import upsert
from zuno_proto.team import AuditEntry, AuditPage, AuditQuery
from zuno_team.queries import page, storable
from zuno_team.tables import audit


def note(connection: Connection, actor: str, action: str, target: str, **detail: object) -> None:
    """Record a change of our own, in the transaction that makes it."""
    texts = {name: str(value) for name, value in detail.items()}
    store(connection, [AuditEntry(actor=actor, action=action, target=target, detail=texts)])


def store(connection: Connection, entries: list[AuditEntry]) -> None:
    rows = [
        {name: storable(value) if isinstance(value, str) else value for name, value in entry}
        for entry in entries
    ]
    connection.execute(upsert(connection, audit).on_conflict_do_nothing(), rows)


def listing(connection: Connection, wanted: AuditQuery) -> AuditPage:
    query = select(audit).where(audit.c.time_ms >= wanted.since_ms)
    if wanted.until_ms is not None:
        query = query.where(audit.c.time_ms < wanted.until_ms)
    if wanted.actor:
        query = query.where(audit.c.actor == wanted.actor)
    if wanted.target:
        query = query.where(audit.c.target == wanted.target)
    if wanted.action:
        family = audit.c.action.startswith(f"{wanted.action}.", autoescape=True)
        query = query.where(or_(audit.c.action == wanted.action, family))
    rows, cursor = page(connection, query, audit.c.id, wanted, newest=True)
    return AuditPage(data=[AuditEntry(**row._mapping) for row in rows], cursor=cursor)
