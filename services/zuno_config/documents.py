"""JSON values as trees: merging them, walking them and naming a place in them."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from zuno_proto.conversation import Json

KeyPath = tuple[str | int, ...]


class Fault(Exception):
    """Something wrong at a key path. Whoever knows the files adds the file and the line."""

    def __init__(self, path: KeyPath, problem: str) -> None:
        super().__init__(f"{dotted(path)}: {problem}" if path else problem)
        self.path = path


def dotted(path: KeyPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:120]}" for step in path)
    return "".join(steps).removeprefix(".")


def merge(weaker: Json, stronger: Json) -> Json:
    """Objects merge, anything else replaces, and null leaves the weaker value."""
    merged = dict(weaker)
    for key, value in stronger.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = merge(merged[key], value)
        elif value is not None or key not in merged:
            merged[key] = value
    return merged


def lookup(value: Any, path: KeyPath) -> Any:
    """None if nothing is there."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def map_strings(value: Any, change: Callable[[KeyPath, str], Any], path: KeyPath = ()) -> Any:
    if isinstance(value, dict):
        return {key: map_strings(item, change, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change, (*path, n)) for n, item in enumerate(value)]
    return change(path, value) if isinstance(value, str) else value


def same(one: Any, other: Any) -> bool:
    """Unlike `==`, tells true from 1."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def changes(old: Any, new: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    """The deepest keys at which the two differ. A list is one value."""
    if same(old, new):
        return
    if (old or new) and all(side is None or isinstance(side, dict) for side in (old, new)):
        old, new = old or {}, new or {}
        for key in old | new:
            yield from changes(old.get(key), new.get(key), (*path, key))
    else:
        yield path


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    from difflib import get_close_matches

    folded = {_fold(choice): choice for choice in choices}
    found = get_close_matches(_fold(word[:200]), folded, 1, cutoff)
    return folded[found[0]] if found else None


def suggest(word: str, choices: Iterable[str], otherwise: str) -> str:
    match = closest(word, choices)
    return f'Did you mean "{match}"?' if match else otherwise


def _fold(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "").strip()
