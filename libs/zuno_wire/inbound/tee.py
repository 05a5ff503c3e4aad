"""A decoder that also hands each of the provider's own events to a same-wire reply."""

from zuno_proto.stream import Event, Failed
from zuno_wire import failures
from zuno_wire.decoding import Decoder
from zuno_wire.inbound.reply import Relayed
from zuno_wire.limits import MISSHAPEN, WRONG_SHAPE


class Tee:
    """The real decoder stays the judge of usage, errors and whether the answer is whole."""

    def __init__(self, decoder: Decoder, reply: Relayed) -> None:
        self.done = False
        self._decoder = decoder
        self._reply = reply

    def feed(self, data: bytes | None) -> list[Event]:
        decoded: list[Event] = []
        if self.done:
            return decoded
        for theirs, events in self._decoder.relay(data):
            if theirs is not None and not (events and type(events[-1]) is Failed):
                try:
                    self._reply.relay(theirs)
                except WRONG_SHAPE:
                    self.done = True
                    return [*decoded, Failed(failures.malformed(MISSHAPEN))]
            decoded += events
        self.done = self._decoder.done
        return decoded

    def close(self) -> list[Event]:
        return self.feed(None)
