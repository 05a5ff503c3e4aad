"""`worker.GENERATE`: a canonical prompt in, canonical events out."""

from dataclasses import replace

import msgspec

from zuno_bus import Call
from zuno_proto.base import Model, now_ms
from zuno_proto.stream import Event, Rollback, Sent
from zuno_proto.worker import Generate, Outcome
from zuno_wire import replay
from zuno_wire.codecs import CODECS
from zuno_wire.responses.encode import dropped_for_chatgpt
from zuno_worker.receiver import Receiver
from zuno_worker.sender import Sender

# Several times faster than pydantic at the same JSON, which a test holds it to.
_dump = msgspec.json.Encoder(enc_hook=Model.model_dump).encode


async def generate(sender: Sender, call: Call, request: Generate) -> Outcome:
    upstream = await sender.prepare(request.member, request.route)
    route = upstream.route
    prompt, report = replay.select(request.prompt, route, upstream.origin, now_ms())
    codec = CODECS[route.wire]
    fields = codec.encode(prompt, route, chatgpt=upstream.chatgpt)
    body, headers = msgspec.json.encode(fields), codec.headers(fields, route)
    del fields  # or a long answer would keep the history once more
    dropped = dropped_for_chatgpt(prompt, route) if upstream.chatgpt else []
    frames = _Frames(call, Sent(1, upstream.origin, report, dropped))
    result = await sender.stream(upstream, body, frames, headers)
    return result.outcome(Outcome)


class _Frames(Receiver):
    def __init__(self, call: Call, sent: Sent) -> None:
        super().__init__(call)
        self._sent = sent

    async def sending(self, attempt: int) -> None:
        await self.call.send(self.frame([replace(self._sent, attempt=attempt)]))

    def frame(self, events: list[Event]) -> bytes:
        return _dump({"events": events}) if events else b""

    async def rolling_back(self, rollback: Rollback) -> None:
        await self.call.send(self.frame([rollback]))
