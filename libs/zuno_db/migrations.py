"""Alembic runs that are safe when several processes start at once."""

import threading
import zlib
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from zuno_db.engines import schema
from zuno_proto.errors import Code, ZunoError

# Alembic's `op` is one global, and a process may host several services.
_alembic = threading.Lock()


def newest(revisions: Path) -> str:
    """Read from the file names, since importing Alembic would double a command's start-up."""
    return max(path.name.partition("_")[0] for path in revisions.glob("[0-9]*.py"))


def current(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


def upgrade(connection: Connection, service: str, revisions: Path) -> None:
    """Runs in one write transaction, so it happens whole or not at all."""
    if connection.dialect.name == "postgresql":
        name = schema(service)
        lock = {"key": zlib.crc32(name.encode())}
        connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), lock)
        # A role that was given its schema may not create one, even IF NOT EXISTS.
        if not inspect(connection).has_schema(name):
            connection.execute(text(f"CREATE SCHEMA {name}"))
    found, known = current(connection), newest(revisions)
    if found is not None and found > known:
        raise ZunoError(
            Code.MISCONFIGURED,
            f"The {service} database is at migration {found}, from a newer Zuno than this one "
            f"(which knows {known}). Upgrade Zuno. Nothing was changed.",
        )
    if found != known:
        with _alembic:
            _run(connection, revisions)


def _run(connection: Connection, revisions: Path) -> None:
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext, MigrationStep
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(revisions, version_locations=[revisions])

    def steps(heads: tuple[str, ...], _context: MigrationContext) -> list[MigrationStep]:
        pending = reversed(list(scripts.iterate_revisions("head", heads or "base")))
        return [MigrationStep.upgrade_from_script(scripts.revision_map, s) for s in pending]

    context = MigrationContext.configure(connection, opts={"fn": steps})
    with Operations.context(context):
        context.run_migrations()
