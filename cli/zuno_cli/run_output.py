"""Showing a turn as it runs: as text for people and files, or as one JSON event a line."""

import asyncio
import os
import re
import sys
from collections.abc import Callable

import click
import msgspec

from zuno_bus import Stream
from zuno_cli.connection import Connection
from zuno_cli.output import note, plain, say_json
from zuno_proto import routing, transcript
from zuno_proto.conversation import Json
from zuno_proto.errors import Code, ZunoError
from zuno_proto.routing import TurnEnded, TurnRequest

KEYS = ("_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "ZUNO_AUTH_CONTENT")
CONFIGS = ("ZUNO_CONFIG", "ZUNO_CONFIG_CONTENT")
# By the code of a failure, how the names end of the variables that bear on it.
SUSPECTS: dict[str, tuple[str, ...]] = {
    "auth": KEYS,
    "misconfigured": KEYS + CONFIGS,
    "not_found": CONFIGS,
    "transient": ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"),
}

decode_frame = msgspec.json.Decoder(list[tuple[str, Json]]).decode


class EventPrinter:
    def __call__(self, kind: str, data: Json) -> None:
        if kind == transcript.STREAM:
            data = {"step": data["step"], **data["event"]}
            kind = data.pop("type")
            if kind in ("text.delta", "reasoning.delta"):
                kind = kind.removesuffix(".delta")
        say_json({"type": kind.replace(".", "_"), **data}, indent=None)


class TextPrinter:
    """A terminal sees each word at once. A file gets a step when it is committed, as it was."""

    def __init__(self, *, show_reasoning: bool = False) -> None:
        self._live = sys.stdout.isatty()
        self._show_reasoning = show_reasoning
        self._step: list[str] = []
        self._session = ""

    def __call__(self, kind: str, data: Json) -> None:
        match kind:
            case transcript.STREAM:
                self._stream(data["event"])
            case "session.materialized":
                self._session = data["sessionID"]
            case "step.completed":
                if data["finishReason"] in ("stop", "unknown") and not self._step:
                    note("The model's answer was empty.")
                self._end_step(keep=True)
                if data["finishReason"] == "length":
                    note("The answer stopped at the model's output limit.")
            case transcript.INTERRUPTED:
                self._end_step(keep=True)
            case transcript.FAILED | transcript.STEP_BEGUN:
                self._end_step(keep=False)
            case "status.detail":
                note(data["message"])
            case "tool.call.started":
                note(f"Tool call {data['callID']}: {data['name']} {data['arguments']}")
            case "tool.dispatch.blocked":
                note(f"Refused {data['callID']}: {data['reason']}")
            case transcript.COMPLETED if calls := data.get("pendingCalls"):
                results = " ".join(f"--tool-result {call['callID']}=TEXT" for call in calls)
                note(f"Continue with: zuno run -s {self._session} {results}")

    def _stream(self, event: Json) -> None:
        match event["type"]:
            case "text.delta":
                self._step.append(event["text"])
                if self._live:
                    click.echo(plain(event["text"]), nl=False)
            case "reasoning.delta" if self._show_reasoning:
                click.echo(plain(event["text"]), nl=False, err=True)
            case "reasoning.end" if self._show_reasoning:
                click.echo(err=True)
            case "retry.rollback":
                self._end_step(keep=False)
                why = event["diagnostics"]["reason"]
                wait = event["delayMs"] / 1000
                note(
                    f"{why}\nStarting over in {wait:.0f} s ({event['attempt']} of {event['max']})."
                )

    def _end_step(self, *, keep: bool) -> None:
        text, self._step = "".join(self._step), []
        ending = "\n" if text and not text.endswith("\n") else ""
        if self._live:
            click.echo(ending, nl=False)
        elif keep:
            click.echo((text + ending).encode(), nl=False)


async def follow(
    zuno: Connection, request: TurnRequest, show: Callable[[str, Json], None]
) -> TurnEnded:
    """Run the turn, and raise unless it completes. Ctrl+C interrupts it and shows what was kept."""
    ending: Json = {}

    def show_all(frame: bytes) -> None:
        for kind, data in decode_frame(frame):
            if kind in transcript.ENDINGS:
                ending.update(data)
            show(kind, data)

    async def read(stream: Stream[TurnEnded]) -> TurnEnded:
        async for frame in stream:
            # In a thread: a slow reader of stdout must not stop the heartbeats, or a solo turn.
            await asyncio.to_thread(show_all, frame)
        return stream.reply

    try:
        async with zuno.bus.stream(routing.RUN, request) as stream:
            ended = await _to_the_end(stream, asyncio.create_task(read(stream)))
    except ZunoError as error:
        if not ending:
            problem = {"code": error.code.value, "message": error.message, "diagnostics": None}
            await asyncio.to_thread(show, transcript.FAILED, problem)
        raise ZunoError(error.code, _explained(zuno, error.code, error.message)) from None
    if ended.turn and (failure := ended.turn.error):
        raise ZunoError(Code.UNAVAILABLE, _explained(zuno, failure.code, failure.message))
    if ended.turn and ended.turn.status == "interrupted":
        raise ZunoError(Code.CANCELLED, ending["reason"])
    return ended


async def _to_the_end(stream: Stream[TurnEnded], reading: asyncio.Task[TurnEnded]) -> TurnEnded:
    try:
        return await asyncio.shield(reading)
    except asyncio.CancelledError:
        await stream.cancel()
        await asyncio.wait([reading])
        if not reading.exception():
            note(f"Interrupted. What was said so far is in session {reading.result().session}.")
        raise
    finally:
        reading.cancel()


def _explained(zuno: Connection, code: str, message: str) -> str:
    """Name the variables that the user may have expected to prevent this failure."""
    suspects = SUSPECTS.get(code)
    if not (zuno.remote and suspects):
        return message
    words = re.findall(r"\w+", message)
    names = [
        name
        for name, value in sorted(os.environ.items())
        if value and (name.upper().endswith(suspects) or ("_" in name and name in words))
    ]
    if not names:
        return message
    return (
        f"{message}\nThis command's {', '.join(names)} had no effect: the server at {zuno.url} "
        "makes the request, with its own environment and the keys from `zuno auth login`."
    )
