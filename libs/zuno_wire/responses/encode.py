"""A prompt as a Responses body."""

from dataclasses import replace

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
from zuno_proto.errors import Code, ZunoError
from zuno_proto.routes import Route
from zuno_wire import content, controls, history
from zuno_wire.controls import present
from zuno_wire.responses.chatgpt import restrict
from zuno_wire.tools import Toolset, toolset

ENCRYPTED = "reasoning.encrypted_content"
CALL_CONTEXT = ("namespace", "caller")  # what a call must come back with, if it came with it

_CALL_IDS = history.IdRule(lambda call_id: 0 < len(call_id) <= 64)
_MIN_OUTPUT_TOKENS = 16
# An item id points at state that the server did not keep. Other hosted calls require theirs.
_ID_IS_OPTIONAL = (
    "apply_patch_call",
    "compaction",
    "custom_tool_call",
    "shell_call",
    "tool_search_call",
    "tool_search_output",
    "web_search_call",
)


def encode(prompt: Prompt, route: Route, *, chatgpt: bool = False) -> Json:
    if prompt.stop:
        raise ZunoError(
            Code.INVALID,
            f"{route.name} speaks Responses, which has no stop sequences. "
            "Leave out `stop` or `stop_sequences`, or choose another model.",
        )
    options = route.options
    system = [text for text in prompt.system if not history.blank(text)]
    tools = toolset(prompt, route)
    reasoner = controls.OPENAI_REASONER.search(route.wire_model)
    sampling = controls.sampling(prompt, route, usually=not reasoner)
    limit = controls.max_tokens(prompt, route)
    body = {
        "model": route.wire_model,
        "instructions": system[0] if system else None,
        "input": _developer(system[1:]) + _input(prompt, route),
        "stream": True,
        "store": bool(options.store),
        "include": options.include,
        "max_output_tokens": limit and max(limit, _MIN_OUTPUT_TOKENS),
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "reasoning": _reasoning(prompt, route) or None,
        "text": _text(prompt, route) or None,
        "prompt_cache_key": controls.cache_key(prompt, route),
        **(_tools(tools) if tools else {}),
        **controls.vendor_fields(route, "service_tier", "truncation", "prompt_cache_retention"),
    }
    body = controls.finished(body, prompt, route)

    include = [name for name in body.pop("include", ()) if name != ENCRYPTED]
    if _wants_seals(prompt, route):
        include.append(ENCRYPTED)
    if include:
        body["include"] = include
    # xAI answers 400 to any metadata.
    if prompt.session_id and controls.foreground(prompt) and "grok" not in route.wire_model:
        body = controls.merged(body, {"metadata": {"zuno_session_id": prompt.session_id}})
    return restrict(body)[0] if chatgpt else body


def dropped_for_chatgpt(prompt: Prompt, route: Route) -> list[str]:
    """The fields that someone asked for and that backend does not get. Our own are not news."""
    body = encode(replace(prompt, messages=[], session_id=None), route)
    if not (prompt.max_tokens or route.options.max_tokens):
        body.pop("max_output_tokens", None)
    return restrict(body)[1]


def _wants_seals(prompt: Prompt, route: Route) -> bool:
    if route.options.reasoning_replay == "encrypted":
        return True
    # The option governs stored sessions. A client keeps its own history, seals included.
    return prompt.purpose == "client" and route.capabilities.reasoning


def _reasoning(prompt: Prompt, route: Route) -> Json:
    summary = prompt.reasoning_summary if route.capabilities.reasoning else None
    chosen = {
        "effort": controls.openai_effort(prompt, route),
        "summary": summary or route.options.reasoning_summary,
    }
    return present(chosen) | controls.declared_reasoning(prompt, route, "reasoning")


def _text(prompt: Prompt, route: Route) -> Json:
    text = present({"verbosity": controls.vendor_field(route, "text_verbosity")})
    text |= route.options.text or {}
    if wanted := prompt.output_format:
        text["format"] = {"type": "json_object"}
        if wanted.json_schema is not None:
            text["format"] = {
                "type": "json_schema",
                "name": wanted.name,
                "schema": wanted.json_schema,
                "strict": bool(wanted.strict),
            }
    return text


def _tools(tools: Toolset) -> Json:
    functions = [
        {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            # Left out, it means strict here, which makes every optional argument required.
            "strict": bool(tool.strict),
        }
        for tool in tools.locked
    ]
    choice = tools.verbatim or tools.mode
    if len(tools.only) == 1:
        choice = {"type": "function", "name": tools.only[0]}
    elif tools.only:
        named = [{"type": "function", "name": name} for name in tools.only]
        choice = {"type": "allowed_tools", "mode": tools.mode, "tools": named}
    return {
        "tools": functions + tools.configured,
        "tool_choice": choice,
        "parallel_tool_calls": tools.parallel,
    }


def _input(prompt: Prompt, route: Route) -> list[Json]:
    items: list[Json] = []
    after_assistant = False
    for message in history.paired(prompt.messages, _CALL_IDS, call_order=False):
        assistant = message.role == "assistant"
        added = _output_items(message) if assistant else _input_items(message, route)
        if added:
            if assistant and after_assistant:
                # Without this the two would read as one response, which neither seal covers.
                items += _developer(message.boundary or [])
            items += added
            after_assistant = assistant
    return items + _developer(prompt.developer)


def _developer(texts: list[str]) -> list[Json]:
    return [
        {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": text}]}
        for text in texts
        if not history.blank(text)
    ]


def _input_items(message: Message, route: Route) -> list[Json]:
    items: list[Json] = []
    shown: list[Text | File] = []
    for part in message.parts:
        if type(part) is ToolResult:
            text, files = history.result_content(part)
            output = _blocks(part.content, route) if files else text
            items.append(
                {"type": "function_call_output", "call_id": part.call_id, "output": output}
            )
        elif isinstance(part, Text | File):
            shown.append(part)
    if shown and (blocks := _blocks(shown, route)):
        items.append({"type": "message", "role": message.role, "content": blocks})
    return items


def _blocks(parts: list[Text | File], route: Route) -> list[Json]:
    single = route.options.responses_text_blocks == "single"
    blocks: list[Json] = []
    texts: list[str] = []
    first_text: Json = {}
    for part in parts:
        text = part.text if isinstance(part, Text) else content.as_text(part)
        if text is None:
            assert isinstance(part, File)
            blocks.append(_file(part))
        elif text:
            texts.append(text)
            if not (single and first_text):
                blocks.append({"type": "input_text", "text": text})
                first_text = first_text or blocks[-1]
    if single and first_text:
        first_text["text"] = "\n\n".join(texts)
    return blocks


def _file(file: File) -> Json:
    if content.is_image(file):
        url = content.as_url(file)
        return {"type": "input_image", "image_url": url, "detail": file.detail or "auto"}
    if file.url:
        return {"type": "input_file", "file_url": file.url}
    name = content.file_name(file)
    return {"type": "input_file", "filename": name, "file_data": content.as_url(file)}


def _output_items(message: Message) -> list[Json]:
    """A response's items in the order in which the model gave them."""
    items: list[Json] = []
    sealed = False  # a seal covers even empty text, and empty arguments, which are no JSON
    for part in message.parts:
        if type(part) is ToolCall:
            item = {
                "type": "function_call",
                "call_id": part.id,
                "name": part.name,
                "arguments": part.arguments or ("" if sealed else "{}"),
            }
            if part.extra:
                item |= {key: part.extra[key] for key in CALL_CONTEXT if key in part.extra}
            items.append(item)
        elif type(part) is Text:
            _add_text(items, part, sealed)
        elif type(part) is Reasoning:
            if reasoning := _reasoning_item(part):
                items.append(reasoning)
                sealed = sealed or part.seal is not None
        elif type(part) is Native:
            keep_id = part.item.get("type") not in _ID_IS_OPTIONAL
            native = {key: value for key, value in part.item.items() if keep_id or key != "id"}
            items.append(native | {"encrypted_content": part.seal.value} if part.seal else native)
    while items and items[-1].get("type") == "reasoning":
        items.pop()  # reasoning that explains no output is a 400
    return items


def _add_text(items: list[Json], part: Text, sealed: bool) -> None:
    previous = items[-1].get("type") if items else None
    if not (part.text or sealed or previous == "reasoning"):
        return
    extra = part.extra or {}
    block = (
        {"type": "refusal", "refusal": part.text}
        if part.refusal
        else {"type": "output_text", "text": part.text}
    )
    if extra.get("continues") and previous == "message":
        items[-1]["content"].append(block)
    else:
        item = {"type": "message", "role": "assistant", "content": [block]}
        items.append(item | {"phase": extra["phase"]} if "phase" in extra else item)


def _reasoning_item(part: Reasoning) -> Json | None:
    extra = part.extra or {}
    if part.seal:
        summary = extra.get("summary")
        if summary is None:
            summary = [{"type": "summary_text", "text": part.text}] if part.text else []
        item = {"type": "reasoning", "summary": summary, "encrypted_content": part.seal.value}
        return item | {"status": extra["status"]} if "status" in extra else item
    if extra.get("plain") and part.text:  # open-weight models want their own words back
        plain = [{"type": "reasoning_text", "text": part.text}]
        return {"type": "reasoning", "summary": [], "content": plain}
    return None
