"""Reading one session: pages of its messages and events, and the story of one request."""

from functools import cache

from sqlalchemy import Executable, Table, bindparam, func, select

from zuno_proto import transcript
from zuno_proto.conversation import Json
from zuno_proto.errors import Code, ZunoError
from zuno_proto.sessions import (
    EnvelopeFate,
    EventPage,
    ListEvents,
    MessagePage,
    MessageQuery,
    RequestReport,
)
from zuno_proto.transcript import AssistantInfo, Fate, ReplayRecord, StoredMessage
from zuno_sessions.record import Record, plain_id
from zuno_sessions.tables import events, messages

PAGE_BYTES = 4 * 2**20
MAX_SEQ = 2**63 - 1


def message_page(record: Record, query: MessageQuery) -> MessagePage:
    after = int(query.cursor.partition(".")[0]) if query.cursor else None
    rows, more = _page(record, messages, after, query.limit, descending=query.order == "desc")
    data = [StoredMessage.model_validate_json(data) for _, data in rows]
    return MessagePage(data=data, cursor=str(rows[-1][0]) if more else None)


def event_page(record: Record, query: ListEvents) -> EventPage:
    if query.after >= record.last_event:
        return EventPage(data=[])
    rows, more = _page(record, events, query.after, query.limit)
    return EventPage(data=[record.event(*row) for row in rows], has_more=more)


def message(record: Record, message_id: str) -> StoredMessage:
    where = (messages.c.session == record.key, messages.c.id == message_id)
    data = record.connection.scalar(select(messages.c.data).where(*where))
    if data is None:
        raise ZunoError(Code.NOT_FOUND, f"Session {record.id} has no message {message_id}.")
    return StoredMessage.model_validate_json(data)


def report(record: Record, message_id: str) -> RequestReport:
    info = message(record, message_id).info
    if not isinstance(info, AssistantInfo):
        raise ZunoError(Code.NOT_FOUND, "Only an assistant's message comes from a request.")
    logged = record.events_about(message_id)
    request = next((e.data for e in reversed(logged) if e.type == transcript.REQUEST), None)
    edits: dict[str, Json] = {}
    link = plain_id(request and request.get("historyEditID"))
    while link and link not in edits and (edit := _receipt(record, link)):
        edits[link] = edit
        link = plain_id(edit.get("previous"))
    return RequestReport(
        request=request,
        attempts=[event.data for event in logged if event.type == transcript.ATTEMPT],
        receipt=_receipt(record, plain_id(request and request.get("promptReceiptID"))),
        history_edits=list(reversed(edits.values())),
        envelopes=_envelopes(record, info) if info.replay else [],
    )


def _receipt(record: Record, receipt_id: str | None) -> Json | None:
    found = record.events_about(receipt_id) if receipt_id else []
    return {"id": receipt_id, **found[0].data} if found else None


def _envelopes(record: Record, info: AssistantInfo) -> list[EnvelopeFate]:
    holders: dict[str, str] = {}
    records: dict[str, ReplayRecord] = {}
    query = select(messages.c.data).where(messages.c.session == record.key)
    for data in record.connection.scalars(query.order_by(messages.c.seq)):
        earlier = StoredMessage.model_validate_json(data)
        if earlier.info.id == info.id:
            break
        if isinstance(earlier.info, AssistantInfo):
            holders |= {part.id: earlier.info.id for part in earlier.parts}
            if earlier.info.replay:
                records[earlier.info.id] = earlier.info.replay
    fates: dict[str, Fate] = {}
    link = info.replay
    while link:
        for part, fate in link.changes.items():
            fates.setdefault(part, fate)
        link = records.pop(link.base or "", None)
    return [
        EnvelopeFate(part_id=part, message_id=holder, fate=fates[part])
        for part, holder in holders.items()
        if part in fates
    ]


def _page(
    record: Record, table: Table, after: int | None, limit: int, *, descending: bool = False
) -> tuple[list[tuple[int, bytes]], bool]:
    """Up to `limit` rows, fewer if they are large, and whether more follow."""
    sizes, rows = _page_queries(table, descending)
    if after is None:
        after = MAX_SEQ if descending else 0
    among = {"key": record.key, "after": after, "limit": limit + 1}
    found = record.connection.execute(sizes, among).all()
    chosen: list[int] = []
    total = 0
    for number, size in found[:limit]:
        total += size
        if chosen and total > PAGE_BYTES:
            break
        chosen.append(number)
    if not chosen:
        return [], False
    between = {"key": record.key, "first": min(chosen), "last": max(chosen)}
    page = [(row.seq, row.data) for row in record.connection.execute(rows, between)]
    return page, len(found) > len(chosen)


@cache
def _page_queries(table: Table, descending: bool) -> tuple[Executable, Executable]:
    """Building a statement costs more than running it."""
    seq, own = table.c.seq, table.c.session == bindparam("key")
    order = seq.desc() if descending else seq.asc()
    beyond = seq < bindparam("after") if descending else seq > bindparam("after")
    sizes = select(seq, func.length(table.c.data)).where(own, beyond).limit(bindparam("limit"))
    rows = select(seq, table.c.data).where(own, seq.between(bindparam("first"), bindparam("last")))
    return sizes.order_by(order), rows.order_by(order)
