"""The base of every message, and the ids and times inside them."""

import os
import time

import msgspec
from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    # Schemas are built on first use, so a command pays only for the messages it sends.
    model_config = ConfigDict(
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
    )


class Brief(msgspec.Struct, kw_only=True):
    """A message that every `/v1` request sends. It takes a third of a `Model`'s time."""


Payload = Model | Brief


class Empty(Model):
    """A message with nothing to say."""


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new_id(prefix: str) -> str:
    """An unguessable id such as `ses_…`. Ids made in different milliseconds sort by time."""
    return f"{prefix}_{now_ms():012x}{os.urandom(8).hex()}"
