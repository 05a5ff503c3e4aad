"""Long histories, kept between turns: parsing one again would cost more than the rest of a turn.

The sessions service says at the start of each turn whether a copy is still the current one.
"""

import time
from dataclasses import dataclass, field

from zuno_routing.turns.history import History

# In bytes of stored JSON.
WORTH_KEEPING = 64 * 2**10
MAX_KEPT = 16 * 2**20
LIFETIME_SECONDS = 600


@dataclass(slots=True)
class _Kept:
    history: History
    version: str
    since: float = field(default_factory=time.monotonic)


class Recent:
    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], _Kept] = {}

    def take(self, owner: str, session: str | None) -> dict[str, History]:
        """A session's history, or the owner's latest, by version. A turn changes it, so it goes."""
        for key in reversed(self._kept):
            if key[0] == owner and session in (None, key[1]):
                kept = self._kept.pop(key)
                return {kept.version: kept.history}
        return {}

    def keep(self, owner: str, session: str, version: str, history: History) -> None:
        if WORTH_KEEPING <= history.size <= MAX_KEPT:
            self._kept[owner, session] = _Kept(history, version)
            self.trim()

    def trim(self) -> None:
        size = sum(kept.history.size for kept in self._kept.values())
        for key, kept in list(self._kept.items()):
            if size <= MAX_KEPT and time.monotonic() - kept.since < LIFETIME_SECONDS:
                break
            size -= self._kept.pop(key).history.size
