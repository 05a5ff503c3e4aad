"""A prompt as a Gemini body. The model is in the URL."""

import base64
import re

from zuno_proto.conversation import (
    File,
    Json,
    Message,
    Native,
    Prompt,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from zuno_proto.routes import Route
from zuno_wire import content, controls, history
from zuno_wire.controls import present
from zuno_wire.decoding import MADE_UP_ID
from zuno_wire.tools import Toolset, toolset

# Gemini 3 refuses a call without a signature. Google publishes these for calls that it did not
# make, and Vertex documents only the second.
_UNSIGNED = base64.b64encode(b"context_engineering_is_the_way_to_go").decode()
_UNSIGNED_ON_VERTEX = base64.b64encode(b"skip_thought_signature_validator").decode()

_BEFORE_3 = re.compile(r"gemini-[12]\b")
_ALWAYS_THINKS = re.compile(r"gemini-([\d.]+-)?pro")
_LEVELS = {"xhigh": "high", "max": "high"}
_BUDGETS = {"minimal": 512, "low": 1024, "medium": 4096, "high": 16_000}
_MAX_BUDGET = 24_576
_MODES = {"required": "ANY"}


def encode(prompt: Prompt, route: Route, *, chatgpt: bool = False) -> Json:
    tools = toolset(prompt, route)
    system, rest = history.split_system(prompt)
    declared = history.declared_tools(prompt, route, tools.names)
    rest = history.paired(rest, history.ANY_ID, declared=declared)
    turns = history.alternating(rest, prompt, trailing_reasoning=True)
    turns[-1].parts += map(Text, history.developer_context(prompt))

    contents: list[Json] = []
    calls: list[Json] = []
    for turn in turns:
        if turn.role == "assistant":
            parts = _model_parts(turn, route)
            calls = [part["functionCall"] for part in parts if "functionCall" in part]
            contents.append({"role": "model", "parts": parts})
        else:
            contents += _user_contents(turn, calls)
    body = {
        "systemInstruction": {"parts": [{"text": text} for text in system]} if system else None,
        "contents": contents,
        "tools": _declarations(tools) or None,
        "toolConfig": _tool_config(tools),
        "generationConfig": _generation(prompt, route) or None,
        "safetySettings": controls.vendor_field(route, "safety_settings"),
    }
    return controls.finished(body, prompt, route)


def _generation(prompt: Prompt, route: Route) -> Json:
    sampling = controls.sampling(prompt, route)
    config: Json = {
        "maxOutputTokens": controls.max_tokens(prompt, route),
        "temperature": sampling.temperature,
        "topP": sampling.top_p,
        "topK": sampling.top_k,
        "frequencyPenalty": sampling.frequency_penalty,
        "presencePenalty": sampling.presence_penalty,
        "stopSequences": prompt.stop or None,
        "thinkingConfig": _thinking(prompt, route),
    }
    if wanted := prompt.output_format:
        config["responseMimeType"] = "application/json"
        config["responseJsonSchema"] = wanted.json_schema and _schema(wanted.json_schema)
    return present(config) | controls.vendor_object(route, "generation_config")


def _thinking(prompt: Prompt, route: Route) -> Json | None:
    if declared := controls.declared_reasoning(prompt, route, "thinking_config"):
        return declared
    level = controls.effort(prompt, route)
    if level is None:
        return None
    budgeted = _BEFORE_3.search(route.wire_model)  # these refuse a level
    if level == "off":
        if not _ALWAYS_THINKS.search(route.wire_model):
            return {"includeThoughts": False, "thinkingBudget": 0}
        least = {"thinkingBudget": 128} if budgeted else {"thinkingLevel": "low"}
        return {"includeThoughts": False, **least}
    if budgeted:
        return {"includeThoughts": True, "thinkingBudget": _BUDGETS.get(level, _MAX_BUDGET)}
    return {"includeThoughts": True, "thinkingLevel": _LEVELS.get(level, level)}


def _schema(schema: Json) -> Json:
    return {key: value for key, value in schema.items() if key != "$schema"}


def _declarations(tools: Toolset) -> list[Json]:
    # `parameters` takes only a subset of JSON Schema.
    functions = [
        {
            "name": tool.name,
            "description": tool.description,
            "parametersJsonSchema": _schema(tool.parameters),
        }
        for tool in tools.locked
    ]
    return ([{"functionDeclarations": functions}] if functions else []) + tools.configured


def _tool_config(tools: Toolset) -> Json | None:
    if not tools.mode or not tools.names:
        return None
    mode = _MODES.get(tools.mode, tools.mode.upper())
    config = {"mode": mode, "allowedFunctionNames": tools.only or None}
    return {"functionCallingConfig": present(config)}


def _model_parts(turn: Message, route: Route) -> list[Json]:
    vertex = route.transport == "google-vertex"
    parts: list[Json] = []
    first_call = True
    for part in turn.parts:
        written: Json
        if type(part) is ToolCall:
            call = {"name": part.name, "args": content.arguments_object(part.arguments)}
            # Vertex refuses ids on the models that give none.
            if part.extra or not (vertex or part.id.startswith(MADE_UP_ID)):
                call["id"] = part.id
            written = {"functionCall": call}
            if first_call and not _BEFORE_3.search(route.wire_model):
                written["thoughtSignature"] = _UNSIGNED_ON_VERTEX if vertex else _UNSIGNED
            first_call = False
        elif isinstance(part, Text):
            written = {"text": part.text}
        elif isinstance(part, Reasoning):
            written = {"text": part.text, "thought": True}
        elif isinstance(part, Native):
            written = dict(part.item)
        else:
            if isinstance(part, File):
                parts.append(_file(part))
            continue
        if part.seal:
            written["thoughtSignature"] = part.seal.value
        parts.append(written)
    return parts


def _user_contents(turn: Message, calls: list[Json]) -> list[Json]:
    """The answers to `calls` in a content of their own, then whatever else the user sent."""
    responses: list[Json] = []
    others: list[Json] = []
    for part in turn.parts:
        if type(part) is ToolResult:
            call = calls[len(responses)]
            text, files = history.result_content(part)
            response = {
                "name": call["name"],
                "response": {"error" if part.is_error else "output": text},
            }
            if "id" in call:
                response["id"] = call["id"]
            responses.append({"functionResponse": response})
            others += map(_file, files)
        elif type(part) is Text:
            others.append({"text": part.text})
        elif type(part) is File:
            others.append(_file(part))
    return [{"role": "user", "parts": parts} for parts in (responses, others) if parts]


def _file(file: File) -> Json:
    if (text := content.as_text(file)) is not None:
        return {"text": text}
    if file.url:
        known = None if "*" in file.media_type else file.media_type or None
        return {"fileData": present({"mimeType": known, "fileUri": file.url})}
    return {"inlineData": {"mimeType": file.media_type, "data": file.data}}
