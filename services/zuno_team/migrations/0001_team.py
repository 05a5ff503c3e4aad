"""Members, tokens, audit, usage and reservations, with the first admin."""

import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

COUNTS = "input output reasoning cache_read cache_write estimated_tokens estimated_nanos"
REFUSAL = "The audit log is append-only."


def columns(kind: Any, names: str, **options: Any) -> list[sa.Column[Any]]:
    options.setdefault("nullable", False)
    return [sa.Column(name, kind, **options) for name in names.split()]


def upgrade() -> None:
    team = op.create_table(
        "team", *columns(sa.Text, "id", primary_key=True), *columns(sa.JSON, "budget")
    )
    members = op.create_table(
        "members",
        *columns(sa.Text, "id", primary_key=True),
        *columns(sa.Text, "name"),
        *columns(sa.Text, "handle", nullable=True, unique=True),
        *columns(sa.Boolean, "admin"),
        *columns(sa.JSON, "limits"),
        *columns(sa.BigInteger, "created_ms earned_us"),
        *columns(sa.BigInteger, "erasing_ms", nullable=True),
    )
    op.create_table(
        "tokens",
        *columns(sa.Text, "id", primary_key=True),
        *columns(sa.Text, "member_id", index=True),
        *columns(sa.Text, "sha256", unique=True),
        *columns(sa.Text, "hint"),
        *columns(sa.Text, "label", nullable=True),
        *columns(sa.BigInteger, "created_ms"),
        *columns(sa.BigInteger, "expires_ms revoked_ms last_used_ms", nullable=True),
    )
    op.create_table(
        "audit",
        *columns(sa.Text, "id", primary_key=True),
        *columns(sa.BigInteger, "time_ms"),
        *columns(sa.Text, "actor action target"),
        *columns(sa.JSON, "detail"),
    )
    op.create_table(
        "usage",
        *columns(sa.Text, "id", primary_key=True),
        *columns(sa.Text, "request_id member_id token_id model purpose status"),
        *columns(sa.Text, "alias session error", nullable=True),
        *columns(sa.BigInteger, f"time_ms attempts {COUNTS} duration_ms"),
        *columns(sa.BigInteger, "cost_nanos first_token_ms", nullable=True),
        sa.Index("ix_usage_member_id", "member_id", "id"),
    )
    op.create_table(
        "rollups",
        *columns(sa.BigInteger, "span_ms start_ms", primary_key=True),
        *columns(sa.Text, "member_id model", primary_key=True),
        *columns(sa.BigInteger, f"{COUNTS} duration_ms requests failed cancelled unpriced"),
        *columns(sa.BigInteger, "cost_nanos first_token_ms timed"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "spend",
        *columns(sa.Text, "period payer", primary_key=True),
        *columns(sa.BigInteger, "nanos tokens"),
    )
    op.create_table(
        "reservations",
        *columns(sa.Text, "id", primary_key=True),
        *columns(sa.Text, "member_id"),
        *columns(sa.BigInteger, "nanos tokens slot expires_ms"),
    )
    protect_audit()
    op.bulk_insert(team, [{"id": "team", "budget": {}}])
    owner = dict.fromkeys(("id", "name", "handle"), "owner")
    rest = {"admin": True, "limits": {}, "created_ms": int(time.time() * 1000), "earned_us": 0}
    op.bulk_insert(members, [owner | rest])


def protect_audit() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION '{REFUSAL}'; END $$"
        )
        op.execute(
            "CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit "
            "EXECUTE FUNCTION refuse()"
        )
        return
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER no_{change} BEFORE {change} ON audit "
            f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        )
