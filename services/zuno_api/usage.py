"""Usage: the team's for admins, and each member's own."""

from typing import Annotated

from fastapi import APIRouter, Query

from zuno_api.access import SignedIn
from zuno_proto import team
from zuno_proto.usage import (
    OwnReportQuery,
    OwnRequestQuery,
    Report,
    ReportQuery,
    RequestPage,
    RequestQuery,
)

router = APIRouter(tags=["usage"])


@router.get("/api/usage")
async def own_usage(caller: SignedIn, query: Annotated[OwnReportQuery, Query()]) -> Report:
    """Your own totals, grouped as for `/admin/usage`."""
    return await caller.call(team.REPORT, ReportQuery(member=caller.member.id, **dict(query)))


@router.get("/api/usage/requests")
async def own_requests(caller: SignedIn, query: Annotated[OwnRequestQuery, Query()]) -> RequestPage:
    """Your own requests, newest first."""
    return await caller.call(team.REQUESTS, RequestQuery(member=caller.member.id, **dict(query)))


@router.get("/admin/usage")
async def team_usage(caller: SignedIn, query: Annotated[ReportQuery, Query()]) -> Report:
    """Totals, oldest first. Repeat `by` to group by several things: `by=hour&by=model`."""
    return await caller.call(team.REPORT, query)


@router.get("/admin/usage/requests")
async def team_requests(caller: SignedIn, query: Annotated[RequestQuery, Query()]) -> RequestPage:
    """One row for each request, newest first."""
    return await caller.call(team.REQUESTS, query)
