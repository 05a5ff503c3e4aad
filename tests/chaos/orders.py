"""A prompt that says what its answer must be, so that every delta and usage row can be checked."""

import itertools
import re
from dataclasses import dataclass, field

_numbers = itertools.count(1)
_WRITTEN = re.compile(rb"<order (\d+) (\d+) (\d+) (\d+) ([\w-]+)>")


@dataclass(frozen=True)
class Order:
    """The provider reports `number` as the input tokens, and `deltas` as the output tokens."""

    deltas: int = 3
    gap_ms: int = 0
    width: int = 0  # of each delta, at least
    manner: str = "plain"  # see provider.py
    number: int = field(default_factory=_numbers.__next__)

    @classmethod
    def last_in(cls, body):
        *numbers, manner = _WRITTEN.match(body, body.rfind(b"<order ")).groups()
        number, deltas, gap_ms, width = map(int, numbers)
        return cls(deltas, gap_ms, width, manner.decode(), number)

    @property
    def prompt(self):
        return f"<order {self.number} {self.deltas} {self.gap_ms} {self.width} {self.manner}>"

    @property
    def key(self):
        """The only key that a `keyed` order is answered for."""
        return f"key-{self.number}"

    def delta(self, place):
        return f"{self.number}.{place} ".ljust(self.width, "x")

    @property
    def answer(self):
        return "".join(map(self.delta, range(self.deltas)))
