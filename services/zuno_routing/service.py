from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from zuno_bus import Bus
from zuno_proto.settings import Settings
from zuno_routing import forward
from zuno_routing.dispatch import Dispatcher


@asynccontextmanager
async def run(bus: Bus, settings: Settings) -> AsyncIterator[None]:
    async with Dispatcher(bus) as dispatcher:
        forward.serve(bus, dispatcher)
        yield
