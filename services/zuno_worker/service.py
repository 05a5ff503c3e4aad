from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from zuno_bus import Bus
from zuno_proto.settings import Settings


@asynccontextmanager
async def run(bus: Bus, settings: Settings) -> AsyncIterator[None]:
    yield
