"""The HTTP routes, put together."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from zuno_api import (
    catalog,
    configuration,
    credentials,
    errors,
    operations,
    sessions,
    team,
    usage,
    v1,
)
from zuno_api.access import Tokens
from zuno_api.front import Front
from zuno_bus import Bus
from zuno_proto import __version__
from zuno_proto.errors import ZunoError
from zuno_proto.settings import Settings

ROUTERS = (operations, sessions, catalog, usage, team, credentials, configuration, v1)


def routes() -> FastAPI:
    refusal = {"model": errors.ErrorBody, "description": "The cause, and what to do next."}
    app = FastAPI(
        title="Zuno",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": refusal, "5XX": refusal},
        generate_unique_id_function=lambda route: route.name,
    )
    for module in ROUTERS:
        app.include_router(module.router)
    for kind in (ZunoError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, errors.handle)
    return app


def create(bus: Bus, settings: Settings) -> ASGIApp:
    app = routes()
    app.state.bus = bus
    app.state.settings = settings
    tokens = Tokens(bus)
    return Front(bus, tokens, app, v1.create(bus, tokens))
