"""A configured stand-in on every wire, and a client for the session API."""

import json
from contextlib import asynccontextmanager

from tests.harness import eventually
from tests.members import new_member

WIRES = {
    "p": ("openai", "responses"),
    "chat": ("openai-compatible", None),
    "router": ("openrouter", None),
    "claude": ("anthropic", None),
    "aws": ("bedrock", None),
    "gemini": ("google", None),
}
LS = {
    "name": "ls",
    "description": "List a folder.",
    "parameters": {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
    },
}
REPLAY_FIELDS = (
    "reasoningReplay",
    "replayedReasoningCapsules",
    "withheldReasoningCapsules",
    "restoredReasoningReplayBoundaries",
    "withheldAmbiguousReasoningCapsules",
)


def configure(home, provider, key="test-key", replay="encrypted", options=None, **top):
    """Providers named as in WIRES, each with the models `m`, `n` and the unpriced `free`."""
    blocks = {}
    for name, (transport, surface) in WIRES.items():
        block = blocks[name] = provider.block(transport, surface, apiKey=key)
        block["retry"] = {"max_attempts": 3, "initial_delay_ms": 1, "max_delay_ms": 2}
        model = block["models"]["m"]
        block["models"] |= {"n": model, "free": {k: v for k, v in model.items() if k != "cost"}}
    blocks["p"]["options"] |= {"reasoningReplay": replay, **(options or {})}
    home.configure({"model": "p/m", "provider": blocks, **top})


def requests_in(events):
    """The record of each foreground request, as it stood when the request ended."""
    logged = (event["data"] for event in events if event["type"] == "session.provider.request")
    return [request for request in logged if request["status"] != "started"]


def text_of(message):
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")


def streamed(events, kind="text.delta"):
    inner = (event["data"]["event"] for event in events if event["type"] == "provider")
    return [event for event in inner if event["type"] == kind]


def shape(request):
    """A Responses input as a list of words."""
    return [item.get("role") or item["type"] for item in request.body["input"]]


class Team:
    def __init__(self, cluster, home, provider):
        self.cluster, self.home, self.provider = cluster, home, provider

    async def start(self, **config):
        configure(self.home, self.provider, **config)
        await self.cluster.start()
        return await self.member("ana")

    async def member(self, name, **options):
        member = await new_member(self.cluster, name, **options)
        return Client(self.cluster.http(member.token), member)

    async def restart(self, **config):
        """Everything that holds a route, a key or a session stops, and starts on a new config."""
        services = ("routing", "worker", "sessions", "auth", "config")
        await self.cluster.stop(*services)
        configure(self.home, self.provider, **config)
        await self.cluster.start(*services)


class Client:
    def __init__(self, http, member):
        self.http, self.member = http, member

    async def session(self, **body):
        return Session(self.http, data(await self.http.post("/api/session", json=body))["id"])

    async def load(self, document):
        reply = await self.http.post("/api/session/import", json=document)
        return Session(self.http, data(reply)["id"])


class Session:
    def __init__(self, http, id):
        self.http, self.id, self.url = http, id, f"/api/session/{id}"

    async def prompt(self, text="", **body):
        return await self.http.post(f"{self.url}/prompt", json={"prompt": {"text": text}} | body)

    async def wait(self):
        return data(await self.http.post(f"{self.url}/wait"))["turn"]

    async def say(self, text="", expect="completed", **body):
        data(await self.prompt(text, **body))
        turn = await self.wait()
        assert turn["status"] == expect, turn
        return turn

    async def begin(self, text, until, **body):
        """Start a turn, and return once its logged text has reached `until`."""
        after = data(await self.prompt(text, **body))["after"]

        async def said():
            return until in "".join(e["text"] for e in streamed(await self.events(after)))

        await eventually(said)

    async def interrupt(self):
        data(await self.http.post(f"{self.url}/interrupt"))
        return await self.wait()

    async def compact(self):
        data(await self.http.post(f"{self.url}/compact"))
        return await self.wait()

    async def info(self):
        return data(await self.http.get(self.url))

    async def messages(self):
        return data(await self.http.get(f"{self.url}/message?order=asc&limit=200"))

    async def events(self, after=0):
        return data(await self.http.get(f"{self.url}/history?after={after}&limit=1000"))

    async def last_request(self):
        return requests_in(await self.events())[-1]

    async def report(self):
        message = (await self.messages())[-1]["info"]["id"]
        return data(await self.http.get(f"{self.url}/message/{message}/request"))

    async def export(self):
        return (await self.http.get(f"{self.url}/export")).json()

    async def pending(self):
        return (await self.events())[-1]["data"]["pendingCalls"]

    @asynccontextmanager
    async def listen(self, last_id=None, http=None):
        headers = {"last-event-id": last_id} if last_id else {}
        async with (http or self.http).stream("GET", f"{self.url}/event", headers=headers) as reply:
            assert reply.status_code == 200
            yield _frames(reply)


async def _frames(reply):
    """(id, payload) pairs."""
    last_id = None
    async for line in reply.aiter_lines():
        if line.startswith("id: "):
            last_id = line[4:]
        elif line.startswith("data: "):
            yield last_id, json.loads(line[6:])


def data(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["data"]


def refusal(reply, status):
    assert reply.status_code == status, reply.text
    return reply.json()["error"]["message"]
