"""Sessions, their defaults, their messages and their events."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _session() -> sa.Column[int]:
    parent = sa.ForeignKey("sessions.key", ondelete="CASCADE")
    return sa.Column("session", Key, parent, primary_key=True)


def _sparse_index(name: str, table: str, *columns: str) -> None:
    present = sa.text(f"{columns[-1]} IS NOT NULL")
    op.create_index(name, table, columns, sqlite_where=present, postgresql_where=present)


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("key", Key, primary_key=True),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("parent", sa.BigInteger, nullable=False),
        sa.Column("updated_ms", sa.BigInteger, nullable=False),
        sa.Column("last_event", sa.BigInteger, nullable=False),
        sa.Column("last_message", sa.BigInteger, nullable=False),
        sa.Column("history_from", sa.BigInteger, nullable=False),
        sa.Column("turn", sa.String),
        sa.Column("commits", sa.BigInteger, nullable=False),
        sa.Column("lease_ms", sa.BigInteger, nullable=False),
        sa.Column("interrupt", sa.Boolean, nullable=False),
        sa.Column("info", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("sessions_by_id", "sessions", ["owner", "id"], unique=True)
    op.create_index("sessions_by_recency", "sessions", ["owner", "parent", "updated_ms", "key"])
    _sparse_index("sessions_by_turn", "sessions", "turn")
    op.create_table("defaults", _session(), sa.Column("data", sa.LargeBinary, nullable=False))
    op.create_table(
        "messages",
        _session(),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("receipt", sa.String),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_index("messages_by_id", "messages", ["session", "id"], unique=True)
    op.create_table(
        "events",
        _session(),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("subject", sa.String),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    _sparse_index("events_by_subject", "events", "session", "subject")
