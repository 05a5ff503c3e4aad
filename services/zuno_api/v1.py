from fastapi import APIRouter
from starlette.responses import Response
from starlette.types import ASGIApp

from zuno_api.access import Tokens
from zuno_bus import Bus

router = APIRouter()  # only describes /v1 in the OpenAPI document


def create(bus: Bus, tokens: Tokens) -> ASGIApp:
    return Response(status_code=404)
