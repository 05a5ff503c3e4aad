"""Storing usage rows: each is counted once, however often and by whichever way it arrives."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Table, bindparam, insert, select

from zuno_db import upsert
from zuno_proto.base import Empty
from zuno_proto.usage import UsageRow, UsageRows
from zuno_team.accounts import DAY_MS, HOUR_MS, periods
from zuno_team.grants import RELEASE
from zuno_team.queries import TEAM, lock, storable
from zuno_team.tables import COUNTS, TOKEN_BUCKETS, rollups, spend, usage

CHUNK = 5000  # a statement's parameters are limited

_KNOWN = select(usage.c.id).where(usage.c.id.in_(bindparam("ids")))
_INSERT = insert(usage)
_additions: dict[tuple[str, str], Any] = {}

Sums = dict[tuple[Any, ...], dict[str, int]]


def settle(connection: Connection, batch: UsageRows) -> Empty:
    """Spend rises and the reservations end in one transaction, so no check sees neither."""
    lock(connection)
    for start in range(0, len(batch.rows), CHUNK):
        rows = {row.id: row for row in batch.rows[start : start + CHUNK]}
        ids = {"ids": list(rows)}
        connection.execute(RELEASE, ids)
        for known in connection.execute(_KNOWN, ids).scalars():
            del rows[known]
        if rows:
            _store(connection, list(rows.values()))
    return Empty()


def _store(connection: Connection, rows: Sequence[UsageRow]) -> None:
    hours: dict[tuple[int, str, str], list[UsageRow]] = defaultdict(list)
    for row in rows:
        row.model = storable(row.model)
        row.alias = row.alias and storable(row.alias)
        row.session = row.session and storable(row.session)
        hours[row.time_ms // HOUR_MS * HOUR_MS, row.member_id, row.model].append(row)
    connection.execute(_INSERT, [vars(row) for row in rows])

    rolled: Sums = defaultdict(dict)
    charged: Sums = defaultdict(dict)
    for (hour, member_id, model), group in hours.items():
        sums = _sums(group)
        for span in (HOUR_MS, DAY_MS):
            _add(rolled[span, hour // span * span, member_id, model], sums)
        charge = {
            "nanos": sums["cost_nanos"] + sums["estimated_nanos"],
            "tokens": sum(sums[name] for name in TOKEN_BUCKETS) + sums["estimated_tokens"],
        }
        for period in periods(hour):
            for payer in (member_id, TEAM):
                _add(charged[period.key, payer], charge)
    _add_to_table(connection, rollups, rolled)
    _add_to_table(connection, spend, charged)


def _sums(rows: Sequence[UsageRow]) -> dict[str, int]:
    # Rows turned into columns, so that each sum is one pass in C.
    column = dict(
        zip(vars(rows[0]), zip(*(vars(r).values() for r in rows), strict=True), strict=True)
    )
    return {name: sum(column[name]) for name in COUNTS} | {
        "requests": len(rows),
        "failed": column["status"].count("failed"),
        "cancelled": column["status"].count("cancelled"),
        "unpriced": column["cost_nanos"].count(None),
        "cost_nanos": sum(filter(None, column["cost_nanos"])),
        "timed": len(rows) - column["first_token_ms"].count(None),
        "first_token_ms": sum(filter(None, column["first_token_ms"])),
    }


def _add(total: dict[str, int], more: Mapping[str, int]) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount


def _add_to_table(connection: Connection, table: Table, sums: Sums) -> None:
    keys = table.primary_key.columns.keys()
    kind = (connection.dialect.name, table.name)
    if kind not in _additions:
        new = upsert(connection, table)
        added = {c.name: c + new.excluded[c.name] for c in table.c if not c.primary_key}
        _additions[kind] = new.on_conflict_do_update(index_elements=keys, set_=added)
    rows = [dict(zip(keys, key, strict=True)) | amounts for key, amounts in sums.items()]
    connection.execute(_additions[kind], rows)
