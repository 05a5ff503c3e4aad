"""A prompt as an Anthropic Messages body, in its direct, Vertex or Bedrock Invoke form."""

from zuno_proto.conversation import (
    File,
    Json,
    Native,
    Part,
    Prompt,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from zuno_proto.routes import Route
from zuno_wire import claude, content, controls, history
from zuno_wire.messages import betas
from zuno_wire.tools import Toolset, object_schema, toolset

_CACHE = {"type": "ephemeral"}
_IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")


def envelope(route: Route) -> Json:
    """The fields that differ by transport. On the clouds, the model is in the URL."""
    if route.transport == "bedrock":
        return {"anthropic_version": "bedrock-2023-05-31"}
    if route.transport == "google-vertex-anthropic":
        return {"anthropic_version": "vertex-2023-10-16", "stream": True}
    return {"model": route.wire_model, "stream": True}


def encode(prompt: Prompt, route: Route, *, chatgpt: bool = False) -> Json:
    tools = claude.choosable(toolset(prompt, route), prompt, route)
    texts, rest = history.split_system(prompt)
    declared = history.declared_tools(prompt, route, tools.names)
    rest = history.paired(rest, history.PLAIN_ID, declared=declared)
    turns = history.alternating(rest, prompt, unsigned=bool(route.capabilities.interleaved))
    generation = claude.generation(prompt, route, turns, tools)
    if wanted := prompt.output_format:
        if wanted.json_schema is None:
            texts.append(controls.JSON_ONLY)
        else:
            generation.output_config["format"] = {
                "type": "json_schema",
                "schema": claude.closed(wanted.json_schema),
            }

    system = [_text(text) for text in texts]
    declarations = _declarations(tools)
    blocks = [[_block(part, route) for part in turn.parts] for turn in turns]
    if controls.caching(prompt, route):
        # Tools come before the system prompt in the cached prefix, so one mark covers both.
        for marked in (system or declarations, *(blocks[i] for i in claude.cached_turns(turns))):
            if marked:
                marked[-1] = {**marked[-1], "cache_control": _CACHE}
    blocks[-1] += map(_text, history.developer_context(prompt))

    body = {
        **envelope(route),
        "max_tokens": generation.max_tokens,
        "system": system or None,
        "messages": [{"role": t.role, "content": b} for t, b in zip(turns, blocks, strict=True)],
        "tools": declarations or None,
        "tool_choice": _tool_choice(tools) if tools else None,
        "thinking": generation.thinking,
        "output_config": generation.output_config or None,
        "temperature": generation.sampling.temperature,
        "top_p": generation.sampling.top_p,
        "top_k": generation.sampling.top_k,
        "stop_sequences": prompt.stop or None,
        **controls.vendor_fields(route, "service_tier", "context_management"),
    }
    body = controls.finished(body, prompt, route)
    return betas.with_needed(body) if route.transport == "bedrock" else body


def _declarations(tools: Toolset) -> list[Json]:
    locked = [
        controls.present(
            {
                "name": tool.name,
                "description": tool.description or None,
                "input_schema": object_schema(tool),
            }
        )
        for tool in tools.locked
    ]
    return locked + tools.configured


def _tool_choice(tools: Toolset) -> Json | None:
    if tools.mode == "none":
        return {"type": "none"}
    choice: Json = {"type": "auto"}
    if tools.mode == "required" and len(tools.only) <= 1:
        choice = {"type": "tool", "name": tools.only[0]} if tools.only else {"type": "any"}
    if tools.parallel is False:
        return choice | {"disable_parallel_tool_use": True}
    return choice if tools.mode else None


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _block(part: Part, route: Route) -> Json:
    if type(part) is Text:
        if part.extra and (citations := part.extra.get("citations")):
            return {"type": "text", "text": part.text, "citations": citations}
        return {"type": "text", "text": part.text}
    if type(part) is ToolCall:
        arguments = content.arguments_object(part.arguments)
        use = {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}
        if part.extra and "caller" in part.extra:
            use["caller"] = part.extra["caller"]
        return use
    if type(part) is ToolResult:
        return _tool_result(part, route)
    if isinstance(part, Reasoning):
        if part.seal and part.seal.kind == "redacted":
            return {"type": "redacted_thinking", "data": part.seal.value}
        signature = part.seal.value if part.seal else ""
        return {"type": "thinking", "thinking": part.text, "signature": signature}
    if isinstance(part, Native):
        return part.item
    assert isinstance(part, File)
    return _file(part, route)


def _tool_result(result: ToolResult, route: Route) -> Json:
    text, files = history.result_content(result)
    block: Json = {"type": "tool_result", "tool_use_id": result.call_id}
    if files:
        shown = [p for p in result.content if isinstance(p, File) or not history.blank(p.text)]
        block["content"] = [_block(part, route) for part in shown]
    else:
        block["content"] = history.NO_OUTPUT if history.blank(text) else text
    if result.is_error:
        block["is_error"] = True
    return block


def _file(file: File, route: Route) -> Json:
    if (text := content.as_text(file)) is not None:
        return _text(text)
    kind = "image" if content.is_image(file) else "document"
    if file.url:
        return {"type": kind, "source": {"type": "url", "url": file.url}}
    if file.media_type not in (*_IMAGES, content.PDF):
        raise content.cannot_carry(file, route, "JPEG, PNG, GIF, WebP, PDF or text")
    source = {"type": "base64", "media_type": file.media_type, "data": file.data}
    return {"type": kind, "source": source}
