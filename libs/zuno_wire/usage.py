"""Each wire's token counts, sorted into buckets that never overlap and never go negative."""

from typing import Any

from zuno_proto.conversation import Json
from zuno_proto.stream import Accounting, Usage

_MAX_COUNT = 1 << 31


def from_responses(raw: Json) -> Usage:
    return _openai(raw, "input_tokens", "output_tokens")


def from_chat(raw: Json) -> Usage:
    return _openai(raw, "prompt_tokens", "completion_tokens")


def from_messages(raw: Json) -> Usage:
    return _buckets(
        raw,
        "cache-beside-input",
        prompt=_count(raw, "input_tokens"),
        read=_count(raw, "cache_read_input_tokens"),
        write=_count(raw, "cache_creation_input_tokens"),
        completion=_count(raw, "output_tokens"),
        reasoning=_reported(raw.get("output_tokens_details"), "thinking_tokens"),
    )


def from_converse(raw: Json) -> Usage:
    return _buckets(
        raw,
        "cache-beside-input",
        prompt=_count(raw, "inputTokens"),
        read=_count(raw, "cacheReadInputTokens"),
        write=_count(raw, "cacheWriteInputTokens"),
        completion=_count(raw, "outputTokens"),
        reasoning=None,
    )


def from_gemini(raw: Json) -> Usage:
    reasoning = _reported(raw, "thoughtsTokenCount")
    return _buckets(
        raw,
        "cache-inside-input",
        prompt=_count(raw, "promptTokenCount") + _count(raw, "toolUsePromptTokenCount"),
        read=_count(raw, "cachedContentTokenCount"),
        write=0,
        completion=_count(raw, "candidatesTokenCount") + (reasoning or 0),
        reasoning=reasoning,
    )


def _openai(raw: Json, prompt_key: str, completion_key: str) -> Usage:
    prompt, completion = _count(raw, prompt_key), _count(raw, completion_key)
    cache = raw.get(f"{prompt_key}_details")
    reasoning = _reported(raw.get(f"{completion_key}_details"), "reasoning_tokens")
    if reasoning is None:
        reasoning = _reported(raw, "reasoning_tokens")
    if reasoning and _count(raw, "total_tokens") == prompt + completion + reasoning:
        completion += reasoning  # xAI's Chat counts reasoning beside the completion
    return _buckets(
        raw,
        "cache-inside-input",
        prompt=prompt,
        read=_count(cache, "cached_tokens")
        or _count(raw, "prompt_cache_hit_tokens")
        or _count(raw, "cached_tokens"),
        write=_count(cache, "cache_write_tokens"),
        completion=completion,
        reasoning=reasoning,
    )


def _buckets(
    raw: Json,
    accounting: Accounting,
    *,
    prompt: int,
    read: int,
    write: int,
    completion: int,
    reasoning: int | None,
) -> Usage:
    # Vendors have reported a detail larger than its total. The total is what they bill.
    if accounting == "cache-inside-input":
        read = min(read, prompt)
        write = min(write, prompt - read)
        prompt -= read + write
    if reasoning is not None:
        reasoning = min(reasoning, completion)
    return Usage(prompt, completion - (reasoning or 0), reasoning, read, write, accounting, raw)


def _reported(counts: Any, key: str) -> int | None:
    value = counts.get(key) if isinstance(counts, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < _MAX_COUNT else None


def _count(counts: Any, key: str) -> int:
    return _reported(counts, key) or 0
