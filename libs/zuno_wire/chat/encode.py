"""A prompt as a Chat Completions body."""

import re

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
from zuno_wire import content, controls, history
from zuno_wire.controls import present
from zuno_wire.tools import Toolset, toolset

_OPENAI_IDS = history.IdRule(lambda call_id: 0 < len(call_id) <= 40)
_MISTRAL_IDS = history.IdRule(re.compile(r"[A-Za-z0-9]{9}").fullmatch, prefix="", length=9)
_MISTRAL = re.compile(r"(?:mi|magi|dev|code|mini)stral|pixtral", re.IGNORECASE)
_AUDIO = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}
_VENDOR_FIELDS = ("thinking", "enable_thinking", "chat_template_kwargs", "service_tier", "seed")


def encode(prompt: Prompt, route: Route, *, chatgpt: bool = False) -> Json:
    tools = toolset(prompt, route)
    reasoner = controls.OPENAI_REASONER.search(route.wire_model)
    sampling = controls.sampling(prompt, route, usually=not reasoner)
    renamed = (_is_openai(route) and not _is_mistral(route)) or (
        reasoner and not _is_openrouter(route)
    )
    limit = required_limit_field(route) or ("max_completion_tokens" if renamed else "max_tokens")
    body = {
        "model": route.wire_model,
        "messages": _messages(prompt, route, tools),
        "stream": True,
        "stream_options": {"include_usage": True} if wants_stream_options(route) else None,
        limit: controls.max_tokens(prompt, route),
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "top_k": None if _is_openai(route) else sampling.top_k,
        "frequency_penalty": sampling.frequency_penalty,
        "presence_penalty": sampling.presence_penalty,
        "stop": prompt.stop or None,
        "store": route.options.store,
        "response_format": prompt.output_format and _response_format(prompt.output_format),
        "verbosity": controls.vendor_field(route, "text_verbosity"),
        "prompt_cache_key": controls.cache_key(prompt, route)
        if route.provider == "openai"
        else None,
        **_reasoning(prompt, route),
        **(_tools(tools) if tools else {}),
        **controls.vendor_fields(route, *_VENDOR_FIELDS),
    }
    return controls.finished(body, prompt, route)


def wants_stream_options(route: Route) -> bool:
    """Mistral reports usage unasked, and refuses fields that it does not know."""
    declared = route.options.stream_options
    return route.provider != "mistral" if declared is None else declared


def required_limit_field(route: Route) -> str | None:
    """Mistral refuses `max_completion_tokens`. DeepSeek ignores it, and the limit with it."""
    known = "max_tokens" if route.provider in ("mistral", "deepseek") else None
    return route.options.max_tokens_field or known


def _is_openai(route: Route) -> bool:
    return route.provider in ("openai", "azure", "azure-cognitive-services")


def _is_openrouter(route: Route) -> bool:
    return "openrouter" in (route.transport, route.provider)


def _is_mistral(route: Route) -> bool:
    return bool(_MISTRAL.search(route.wire_model)) and not _is_openrouter(route)


def _reasoning(prompt: Prompt, route: Route) -> Json:
    if declared := controls.declared_reasoning(prompt, route, "reasoning"):
        return {"reasoning": declared}
    level = controls.openai_effort(prompt, route)
    if level and _is_openrouter(route):
        return {"reasoning": {"effort": level}}
    return {"reasoning_effort": level}


def _response_format(wanted: OutputFormat) -> Json:
    if wanted.json_schema is None:
        return {"type": "json_object"}
    schema = {"name": wanted.name, "schema": wanted.json_schema, "strict": wanted.strict}
    return {"type": "json_schema", "json_schema": present(schema)}


def _tools(tools: Toolset) -> Json:
    functions = [
        {
            "type": "function",
            "function": present(
                {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": tool.strict or None,
                }
            ),
        }
        for tool in tools.locked
    ]
    named = [{"type": "function", "function": {"name": name}} for name in tools.only]
    choice = tools.verbatim or tools.mode
    if len(named) == 1:
        choice = named[0]
    elif named:
        choice = {"type": "allowed_tools", "allowed_tools": {"mode": tools.mode, "tools": named}}
    return {
        "tools": functions + tools.configured,
        "tool_choice": choice,
        "parallel_tool_calls": tools.parallel,
    }


def _ids(route: Route) -> history.IdRule:
    if _is_mistral(route):
        return _MISTRAL_IDS
    # These transports may lead to OpenAI.
    return (
        _OPENAI_IDS
        if _is_openai(route) or route.transport != "openai-compatible"
        else history.ANY_ID
    )


def _messages(prompt: Prompt, route: Route, tools: Toolset) -> list[Json]:
    system, rest = history.split_system(prompt)
    # Many open models' templates refuse a system message anywhere but first.
    developer = "system" if route.transport in ("openai", "openrouter") else "user"
    declared = history.declared_tools(prompt, route, tools.names)

    messages: list[Json] = [{"role": "system", "content": "\n\n".join(system)}] if system else []
    for message in history.paired(rest, _ids(route), declared=declared):
        if message.role != "assistant":
            _add_input(messages, message, "user" if message.role == "user" else developer, route)
        elif assistant := _assistant(message, route):
            messages.append(assistant)
    if context := history.developer_context(prompt):
        messages.append({"role": developer, "content": "\n\n".join(context)})
    elif prompt.purpose != "client" and (not messages or messages[-1]["role"] == "assistant"):
        messages.append({"role": "user", "content": history.CONTINUE})  # else it is a prefill
    return _results_acknowledged(messages) if _is_mistral(route) else messages


def _results_acknowledged(messages: list[Json]) -> list[Json]:
    """Mistral refuses a user's message straight after a tool's."""
    spaced: list[Json] = []
    for message in messages:
        if message["role"] == "user" and spaced and spaced[-1]["role"] == "tool":
            spaced.append({"role": "assistant", "content": history.NOTED})
        spaced.append(message)
    return spaced


def _add_input(messages: list[Json], message: Message, role: str, route: Route) -> None:
    blocks: list[Json] = []
    for part in message.parts:
        if type(part) is ToolResult:
            text, files = history.result_content(part)
            text = text or history.NO_OUTPUT
            messages.append({"role": "tool", "tool_call_id": part.call_id, "content": text})
            if files:  # a tool message holds only text
                blocks.append({"type": "text", "text": f"[Files from the call {part.call_id}]"})
                blocks += [_file(file, route) for file in files]
        elif type(part) is File:
            blocks.append(_file(part, route))
        elif type(part) is Text and part.text:
            blocks.append({"type": "text", "text": part.text})
    if any(block["type"] != "text" for block in blocks):
        messages.append({"role": "user", "content": blocks})
    elif blocks:  # text-only vendors refuse the list form
        messages.append({"role": role, "content": "\n\n".join(block["text"] for block in blocks)})


def _file(file: File, route: Route) -> Json:
    if content.is_image(file):
        image = present({"url": content.as_url(file), "detail": file.detail})
        return {"type": "image_url", "image_url": image}
    if (text := content.as_text(file)) is not None:
        return {"type": "text", "text": text}
    if file.data and file.media_type in _AUDIO:
        audio = {"data": file.data, "format": _AUDIO[file.media_type]}
        return {"type": "input_audio", "input_audio": audio}
    if file.data is None and not _is_openrouter(route):
        raise content.cannot_carry(file, route, "the file's contents")
    document = {"filename": content.file_name(file), "file_data": content.as_url(file)}
    return {"type": "file", "file": document}


def _assistant(message: Message, route: Route) -> Json | None:
    text = ""
    calls: list[Json] = []
    thoughts: list[Reasoning] = []
    for part in message.parts:
        if type(part) is ToolCall:
            function = {"name": part.name, "arguments": part.arguments or "{}"}
            calls.append({"id": part.id, "type": "function", "function": function})
            if part.seal:
                calls[-1]["extra_content"] = {"google": {"thought_signature": part.seal.value}}
        elif type(part) is Text:
            text += part.text
        elif type(part) is Reasoning:
            thoughts.append(part)
    if not calls and history.blank(text):
        return None
    assistant: Json = {"role": "assistant", "content": text or None}
    if calls:
        assistant["tool_calls"] = calls
    field = route.capabilities.interleaved
    if thoughts and (field == "reasoning_details" or any(part.seal for part in thoughts)):
        assistant["reasoning_details"] = [_detail(part) for part in thoughts]
    if field and field != "reasoning_details" and (thoughts or calls):
        # DeepSeek wants the field on every call, even one that another model made.
        assistant[field] = "".join(part.text for part in thoughts)
    return assistant


def _detail(part: Reasoning) -> Json:
    labels = part.extra or {}
    if part.seal and part.seal.kind != "signature":
        return {**labels, "type": "reasoning.encrypted", "data": part.seal.value}
    if labels.get("type") == "reasoning.summary":
        return {**labels, "summary": part.text}
    detail = {**labels, "type": "reasoning.text", "text": part.text}
    return detail | {"signature": part.seal.value} if part.seal else detail
