"""A replica's request counts and latencies."""

from bisect import bisect_left

from zuno_proto.health import LATENCY_BUCKETS, Tally


class Stats:
    def __init__(self) -> None:
        self._seconds: dict[tuple[str, str], float] = {}
        self._buckets: dict[tuple[str, str], list[int]] = {}

    def record(self, endpoint: str, outcome: str, seconds: float) -> None:
        key = (endpoint, outcome)
        if key not in self._buckets:
            self._buckets[key] = [0] * (len(LATENCY_BUCKETS) + 1)
            self._seconds[key] = 0
        self._buckets[key][bisect_left(LATENCY_BUCKETS, seconds)] += 1
        self._seconds[key] += seconds

    def tallies(self) -> list[Tally]:
        return [
            Tally(endpoint=key[0], outcome=key[1], seconds=self._seconds[key], buckets=buckets)
            for key, buckets in self._buckets.items()
        ]
