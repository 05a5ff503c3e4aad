"""What the listings of members, tokens, usage and audit entries are asked with."""

from typing import Annotated

from pydantic import Field

from zuno_proto.base import Model

Moment = Annotated[int, Field(ge=0, le=2**47, description="Milliseconds since 1970.")]


class Paged(Model):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=r"^[0-9a-z_]{1,64}$", description="Of the last page.")
