"""Arguments and files for `zuno run` and `zuno session`, refused with the cause."""

from pathlib import Path
from typing import TypeVar

import click
from pydantic import ValidationError

from zuno_proto.base import Model
from zuno_proto.errors import Code, ZunoError

Message = TypeVar("Message", bound=Model)


def checked(kind: type[Message], **fields: object) -> Message:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        if error.errors()[0]["loc"] in (("session",), ("parent_id",)):
            message = "That is not a session's id. `zuno session list` shows yours."
            raise ZunoError(Code.NOT_FOUND, message) from None
        raise ZunoError(Code.INVALID, cause(error)) from None


def cause(error: ValidationError) -> str:
    first = error.errors()[0]
    steps = (f"item {step + 1}" if isinstance(step, int) else step for step in first["loc"])
    problem = "Unknown key" if first["type"] == "extra_forbidden" else first["msg"]
    return f"{': '.join([*steps, problem])}."


def read_file(path: Path, limit: int) -> bytes:
    with click.open_file(path, "rb") as file:
        data: bytes = file.read(limit + 1)
    if len(data) > limit:
        name = click.format_filename(path)
        raise ZunoError(Code.TOO_LARGE, f"{name} is over the limit of {limit >> 20} MB.")
    return data
