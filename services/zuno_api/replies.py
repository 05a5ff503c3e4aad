"""The shapes that routes answer in: one thing as `{data}`, and many a page at a time."""

from typing import Annotated, Generic, TypeVar

from fastapi import Query

from zuno_proto.base import Model

T = TypeVar("T")

Limit = Annotated[int, Query(ge=1, le=10_000)]
Cursor = Annotated[str | None, Query(max_length=1024, description="Of the last page.")]


class Data(Model, Generic[T]):
    data: T


def page(names: list[str], cursor: str | None, limit: int) -> tuple[list[str], str | None]:
    """The first names after the cursor, and the next cursor."""
    later = sorted(name for name in names if cursor is None or name > cursor)
    return later[:limit], later[limit - 1] if len(later) > limit else None
