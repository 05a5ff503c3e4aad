"""The five wires, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from zuno_proto.conversation import Json, Prompt
from zuno_proto.routes import Route, Wire
from zuno_wire.chat import encode as chat
from zuno_wire.chat.decode import ChatDecoder
from zuno_wire.converse import encode as converse
from zuno_wire.converse.decode import ConverseDecoder
from zuno_wire.decoding import Decoder
from zuno_wire.gemini import encode as gemini
from zuno_wire.gemini.decode import GeminiDecoder
from zuno_wire.messages import betas
from zuno_wire.messages import encode as messages
from zuno_wire.messages.decode import MessagesDecoder
from zuno_wire.responses import encode as responses
from zuno_wire.responses.decode import ResponsesDecoder

__all__ = ["CODECS", "Codec", "Decoder"]


class Encoder(Protocol):
    def __call__(self, prompt: Prompt, route: Route, *, chatgpt: bool = False) -> Json:
        """The whole streaming body. It may hold `msgspec.Raw`, so serialise it with msgspec.

        Raises `ZunoError` for what the wire cannot carry.
        """


@dataclass(frozen=True, slots=True)
class Codec:
    encode: Encoder
    decoder: Callable[[Route], Decoder]
    # The headers without which an encoded body would be refused.
    headers: Callable[[Json, Route], dict[str, str]] = lambda body, route: {}


CODECS: dict[Wire, Codec] = {
    "responses": Codec(responses.encode, ResponsesDecoder),
    "chat": Codec(chat.encode, ChatDecoder),
    "messages": Codec(messages.encode, MessagesDecoder, betas.headers),
    "converse": Codec(converse.encode, ConverseDecoder),
    "gemini": Codec(gemini.encode, GeminiDecoder),
}
