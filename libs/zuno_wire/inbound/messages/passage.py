"""A Messages request for a provider that speaks Messages."""

from zuno_proto.conversation import Json
from zuno_proto.routes import Route
from zuno_wire.inbound import seals, state
from zuno_wire.inbound.body import objects, splice

SEALED = {"thinking": "signature", "redacted_thinking": "data"}


def check(fields: Json) -> None:
    state.check_content(fields.get("system"), "system")
    for place, message in objects(fields.get("messages")):
        # An answer may name files that the provider's own tools made.
        if message.get("role") != "assistant":
            state.check_content(message.get("content"), f"messages[{place}].content")
            continue
        for index, block in objects(message.get("content")):
            if block.get("type") in ("image", "document", "container_upload"):
                state.check_content(block, f"messages[{place}].content[{index}]")


def history(body: bytes, fields: Json, origin: str) -> Json:
    """The body's fields, without the thinking that another origin signed."""
    edits: dict[int, Json | None] = {}
    for place, message in objects(fields.get("messages")):
        sealed, foreign = False, set()
        for index, block in objects(message.get("content")):
            # A provider that does not sign its thinking gets it back as it is.
            if (field := SEALED.get(str(block.get("type")))) and block.get(field):
                sealed = True
                if not seals.untag(block, field, origin):
                    foreign.add(index)
        if sealed:
            kept = [block for n, block in enumerate(message["content"]) if n not in foreign]
            edits[place] = (message | {"content": kept}) if kept else None
    return splice(body, "messages", edits)


def controls(out: Json, fields: Json, route: Route) -> None:
    """Messages stores nothing, and always reports its usage."""
