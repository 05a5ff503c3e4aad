"""The reasoning levels that each model is known to take. Any other is a 400."""

import re
from functools import lru_cache
from typing import get_args

from zuno_proto.conversation import Effort

_SCALE: tuple[str, ...] = get_args(Effort)

# The first pattern found in the id decides. A model that is not here gets what was asked for.
_TAKEN = {
    r"gpt-oss|\bo[134]\b": "low medium high",
    r"gpt-5-pro": "high",
    r"gpt-5\.\d-pro": "medium high xhigh",
    r"gpt-5\.\d-chat": "medium",
    r"gpt-5(-mini|-nano)?(-\d{4}-\d\d-\d\d)?$": "minimal low medium high",
    r"gpt-5\.1(-\d{4}-\d\d-\d\d)?$": "off low medium high",
    r"gpt-6(\.\d)?-astra|gpt-6\.\d-sol": "low medium high xhigh max",
    r"gpt-5\.\d|gpt-6": "off low medium high xhigh max",
    r"claude-(fable|mythos|opus-5[-.][5-9]\b|sonnet-5[-.][6-9]\b)": "low medium high xhigh max",
    r"anthropic/claude-sonnet-5[-.]5\b": "low medium high xhigh max",  # routers cannot turn it off
    r"gemini-3-pro": "low high",
    r"gemini-(3\.\d-pro|3\.[78]-flash|4-)": "low medium high",
    r"gemini-3\.[56]-flash": "minimal low medium high",
    r"gemma-4": "minimal high",
    r"xai\.grok|grok-4\.7": "low medium high xhigh",
    r"grok-4\.[56]": "low medium high",
    r"grok-4\.3|amazon\.nova": "off low medium high",
    r"^mistral-(small|medium)": "off high",
    r"zai\.glm-5\.3": "low medium high xhigh max",
    r"zai\.glm|deepseek\.v3": "off high",
    r"qwen\.qwen3": "off low high",
}


@lru_cache(maxsize=1024)
def nearest(model: str, level: str) -> str:
    """`level`, or the model's closest, the higher of two. Only `off` ever becomes `off`."""
    taken = next((v.split() for k, v in _TAKEN.items() if re.search(k, model.lower())), None)
    if taken is None or level in taken or level not in _SCALE:
        return level
    thinking = [each for each in reversed(taken) if each != "off"]
    return min(thinking, key=lambda each: abs(_SCALE.index(each) - _SCALE.index(level)))
