"""Turns of a stored session, as the CLI and the session API take them."""

import random
from contextlib import asynccontextmanager

import msgspec

from bench.conversations import code, prose
from bench.orders import MARK, Order
from bench.ours import model
from zuno_bus import files
from zuno_bus.files import ServerFile
from zuno_cli.connection import join
from zuno_proto import routing, transcript

MODEL = model("messages")


@asynccontextmanager
async def owner_of(server, http):
    announced = files.load(ServerFile, server.home.paths.server)
    async with await join(announced.owner, server.url) as bus:
        yield Owner(server, http, bus)


class Owner:
    """Whoever runs commands on the server's machine."""

    def __init__(self, server, http, bus):
        self.bus = bus
        self._http = http
        self._url = server.url
        self._headers = server.member("owner").headers
        self._chance = random.Random(1)

    async def api(self, method, path, body=None):
        url = self._url + path
        async with self._http.request(method, url, json=body, headers=self._headers) as response:
            assert response.status == 200, await response.text()
            return msgspec.json.decode(await response.read())

    async def session_of(self, turns, bytes_each):
        session = None
        for marks in range(turns):
            text = code(self._chance, bytes_each) + MARK
            session = await self.over_the_bus(session, Order(8, marks=marks), text)
        return session

    async def over_the_bus(self, session, order, text=None):
        request = routing.TurnRequest(
            session=session, model=MODEL, texts=[self._prompt(order, text)]
        )
        async with self.bus.stream(routing.RUN, request) as stream:
            events = [event async for frame in stream for event in msgspec.json.decode(frame)]
        live = [data["event"] for kind, data in events if kind == transcript.STREAM]
        order.check("".join(event["text"] for event in live if event["type"] == "text.delta"))
        return stream.reply.session

    async def over_http(self, session, order):
        """Prompt, wait, and read the answer."""
        session = session or (await self.api("POST", "/api/session", {}))["data"]["id"]
        path, body = f"/api/session/{session}", {"prompt": {"text": self._prompt(order)}}
        await self.api("POST", f"{path}/prompt", body | {"model": MODEL})
        await self.api("POST", f"{path}/wait")
        (last,) = (await self.api("GET", f"{path}/message?limit=1"))["data"]
        order.check("".join(part["text"] for part in last["parts"]))

    def _prompt(self, order, text=None):
        return f"{text or prose(self._chance, 650)} {order}"
