"""A prompt as a Converse body. The model is in the URL."""

import re
from itertools import count

import msgspec

from zuno_proto.conversation import (
    File,
    Json,
    Message,
    OutputFormat,
    Prompt,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from zuno_proto.routes import Route
from zuno_wire import claude, content, controls, history
from zuno_wire.controls import present
from zuno_wire.messages import betas
from zuno_wire.tools import Toolset, object_schema, toolset

_CACHE = {"cachePoint": {"type": "default"}}
_IMAGES = {f"image/{name}": name for name in ("png", "jpeg", "gif", "webp")}
_DOCUMENTS = {
    content.PDF: "pdf",
    "application/msword": "doc",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.ms-excel": "xls",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9()\[\]-]+")
_NOT_IN_TOOL_NAMES = re.compile(r"[^A-Za-z0-9_-]")


def encode(prompt: Prompt, route: Route, *, chatgpt: bool = False) -> Json:
    tools = _toolset(prompt, route)
    texts, rest = history.split_system(prompt)
    declared = history.declared_tools(prompt, route, tools.names)
    if not tools:
        declared, rest = set(), [_without_seals_on_calls(message) for message in rest]
    rest = history.paired(rest, history.PLAIN_ID, declared=declared)
    turns = history.alternating(rest, prompt, unsigned=bool(route.capabilities.interleaved))
    wanted = prompt.output_format
    if wanted and wanted.json_schema is None:
        texts.append(controls.JSON_ONLY)

    system: list[Json] = [{"text": text} for text in texts]
    declarations = _declarations(tools)
    writer = _Blocks(route)
    blocks = [writer.turn(turn) for turn in turns]
    if controls.caching(prompt, route) and _has_cache(route):
        # Nova takes a cache point only after text.
        anywhere = "nova" not in route.wire_model.lower()
        for marked in (system or declarations, *(blocks[i] for i in claude.cached_turns(turns))):
            if marked and (anywhere or "text" in marked[-1]) and "document" not in marked[-1]:
                marked.append(_CACHE)
    blocks[-1] += [{"text": text} for text in history.developer_context(prompt)]

    inference, additional = _generation(prompt, route, turns, tools)
    additional = controls.merged(
        additional, controls.vendor_object(route, "additional_model_request_fields")
    )
    messages = [m for t, b in zip(turns, blocks, strict=True) for m in _messages(t.role, b, route)]
    body = {
        "system": system or None,
        "messages": messages,
        "toolConfig": present({"tools": declarations, "toolChoice": _choice(tools)})
        if tools
        else None,
        "inferenceConfig": inference or None,
        "additionalModelRequestFields": additional or None,
        "outputConfig": _output_config(wanted, route) if wanted and wanted.json_schema else None,
        "guardrailConfig": controls.vendor_field(route, "guardrail_config"),
        "performanceConfig": controls.vendor_field(route, "performance_config"),
    }
    body = controls.finished(body, prompt, route)
    if isinstance(own := body.get("additionalModelRequestFields"), dict):
        body["additionalModelRequestFields"] = betas.with_needed(own)
    return body


def calls_become_text(prompt: Prompt, route: Route) -> bool:
    """Converse refuses tool blocks without `toolConfig`. A seal over such a call cannot go back."""
    return not _toolset(prompt, route)


def _toolset(prompt: Prompt, route: Route) -> Toolset:
    tools = claude.choosable(toolset(prompt, route), prompt, route)
    return Toolset([], [], set()) if tools.mode == "none" else tools  # Converse has no such choice


def _without_seals_on_calls(message: Message) -> Message:
    if not any(isinstance(part, ToolCall) for part in message.parts):
        return message
    return Message(message.role, [part for part in message.parts if type(part) is not Reasoning])


def _is_claude(route: Route) -> bool:
    return "claude" in claude.name(route)


def _is_family(route: Route, *families: str) -> bool:
    return any(family in route.wire_model.lower() for family in families)


def _messages(role: str, blocks: list[Json], route: Route) -> list[Json]:
    """One turn, or three where the model refuses tool results beside what follows them."""
    results = [block for block in blocks if "toolResult" in block]
    rest = blocks[len(results) :]
    if _is_claude(route):
        apart = any("document" in block for block in rest)
    else:
        apart = _is_family(route, "meta.", "mistral.", "writer.") and any(
            block is not _CACHE for block in rest
        )
    if not (results and apart):
        return [{"role": role, "content": blocks}]
    return [
        {"role": "user", "content": results},
        {"role": "assistant", "content": [{"text": history.NOTED}]},
        {"role": "user", "content": rest},
    ]


def _has_cache(route: Route) -> bool:
    """A cache point is a ValidationException on a model that has no cache."""
    model = route.wire_model.lower()
    return (
        claude.version(route) >= (3, 7)
        or "claude-3-5-haiku" in model
        or "amazon.nova" in model
        or bool(route.prices and route.prices.cache_write and "claude-3" not in model)
    )


def _generation(
    prompt: Prompt, route: Route, turns: list[Message], tools: Toolset
) -> tuple[Json, Json]:
    """`inferenceConfig`, and the fields that Bedrock hands to the model as they are."""
    limit = controls.max_tokens(prompt, route)
    declared = controls.declared_reasoning(prompt, route, "reasoning_config")
    additional: Json
    if not declared and (_is_claude(route) or controls.vendor_field(route, "thinking")):
        generation = claude.generation(prompt, route, turns, tools)
        sampling = generation.sampling
        thinks = generation.thinking and generation.thinking.get("type") != "disabled"
        if thinks or claude.version(route) >= (3, 7):  # left out, it can mean only 4,096
            limit = generation.max_tokens
        additional = {
            "thinking": generation.thinking,
            "output_config": generation.output_config or None,
            "top_k": sampling.top_k,
        }
    else:
        sampling = controls.sampling(prompt, route)
        additional = {"reasoningConfig": declared} if declared else _effort(prompt, route)
        hardest = additional.get("reasoningConfig", {}).get("maxReasoningEffort") == "high"
        if hardest and _is_family(route, "amazon.nova"):  # which then refuses each of these
            limit, sampling = None, controls.Sampling()
    inference = {
        "maxTokens": limit,
        "temperature": sampling.temperature and min(sampling.temperature, 1.0),
        "topP": sampling.top_p,
        "stopSequences": prompt.stop or None,
    }
    return present(inference), present(additional)


def _effort(prompt: Prompt, route: Route) -> Json:
    """Converse has no field for it, so each family reads its own."""
    level = controls.effort(prompt, route)
    if level is None or _is_family(route, "deepseek.r1"):
        return {}
    word = {"off": "none", "minimal": "low"}.get(level, level)
    if _is_family(route, "gpt-oss", "deepseek.", "zai."):
        return {"reasoning_effort": word}
    if _is_family(route, "qwen."):
        return {"reasoning_config": word}
    if _is_family(route, "xai."):
        return {"reasoning": {"effort": word}}
    if level == "off":
        return {"reasoningConfig": {"type": "disabled"}}
    return {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": word}}


def _output_config(wanted: OutputFormat, route: Route) -> Json:
    rules = claude.closed(wanted.json_schema) if _is_claude(route) else wanted.json_schema
    schema = {"name": wanted.name, "schema": msgspec.json.encode(rules).decode()}
    return {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": schema}}}


def _declarations(tools: Toolset) -> list[Json]:
    specs = [
        {
            "name": tool.name,
            "description": tool.description or None,
            "inputSchema": {"json": object_schema(tool)},
        }
        for tool in tools.locked
    ]
    return [{"toolSpec": present(spec)} for spec in specs] + tools.configured


def _choice(tools: Toolset) -> Json | None:
    if tools.mode != "required" or len(tools.only) > 1:
        return None  # auto is the default, and some families refuse the field
    return {"tool": {"name": tools.only[0]}} if tools.only else {"any": {}}


class _Blocks:
    """Writes content blocks. Documents are numbered, as their names must differ in a request."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._numbers = count(1)
        self._has_status = _is_claude(route) or "nova" in route.wire_model.lower()
        # The kinds of file that the model takes inside a tool's result.
        self._in_results: tuple[str, ...] = ()
        if _is_claude(route) or _is_family(route, "meta."):
            self._in_results = ("image", "document")
        elif _is_family(route, "nova"):
            self._in_results = ("image",)

    def turn(self, turn: Message) -> list[Json]:
        blocks: list[Json] = []
        moved: list[Json] = []
        for part in turn.parts:
            if type(part) is Text:
                blocks.append({"text": part.text})
            elif type(part) is ToolCall:
                # A name that a model made up need not be one that Bedrock takes.
                name = _NOT_IN_TOOL_NAMES.sub("_", part.name)[:64]
                arguments = content.arguments_object(part.arguments)
                blocks.append({"toolUse": {"toolUseId": part.id, "name": name, "input": arguments}})
            elif type(part) is ToolResult:
                blocks.append({"toolResult": self._result(part, moved)})
            elif type(part) is Reasoning:
                blocks.append({"reasoningContent": _reasoning(part)})
            elif type(part) is File:
                blocks.append(self._file(part))
        blocks += moved
        if any("document" in b for b in blocks) and not any("text" in b for b in blocks):
            blocks.append({"text": "See the attached document."})  # one alone is refused
        return blocks

    def _result(self, result: ToolResult, moved: list[Json]) -> Json:
        """Files that cannot be in it are added to `moved`."""
        text, files = history.result_content(result)
        if history.blank(text):
            text = history.NO_OUTPUT
        if result.is_error and not self._has_status:
            text = f"Error: {text}"
        inside: list[Json] = [{"text": text}]
        for file in map(self._file, files):
            (inside if next(iter(file)) in ("text", *self._in_results) else moved).append(file)
        block = {"toolUseId": result.call_id, "content": inside}
        return block | {"status": "error"} if result.is_error and self._has_status else block

    def _file(self, file: File) -> Json:
        if (text := content.as_text(file)) is not None:
            return {"text": text}
        source: Json = {"bytes": file.data}
        if file.url:
            if not file.url.startswith("s3://"):
                raise content.cannot_carry(file, self._route, "its contents, or an s3:// URL")
            source = {"s3Location": {"uri": file.url}}
        if file.media_type in _IMAGES:
            return {"image": {"format": _IMAGES[file.media_type], "source": source}}
        if file.media_type not in _DOCUMENTS:
            accepted = "JPEG, PNG, GIF, WebP, PDF, Word, Excel or text"
            raise content.cannot_carry(file, self._route, accepted)
        stem = _NOT_IN_NAMES.sub(" ", content.file_name(file))[:150].strip()
        name = f"{stem} ({next(self._numbers)})".lstrip()
        return {"document": {"format": _DOCUMENTS[file.media_type], "name": name, "source": source}}


def _reasoning(part: Reasoning) -> Json:
    if part.seal and part.seal.kind == "redacted":
        return {"redactedContent": part.seal.value}
    return {
        "reasoningText": present({"text": part.text, "signature": part.seal and part.seal.value})
    }
