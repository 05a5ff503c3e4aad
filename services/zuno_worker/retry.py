"""Whether and when a failed attempt is made again. No I/O, and no clock of its own."""

import math
import random
from collections.abc import Callable

from zuno_proto.errors import Failure, FailureKind
from zuno_proto.routes import RetryPolicy


class Recovery:
    """One request's retries. The window opens at the first failure that can be retried."""

    def __init__(
        self,
        policy: RetryPolicy,
        clock: Callable[[], float],
        chance: Callable[[], float] = random.random,
    ) -> None:
        self.deadline = math.inf  # by `clock`: no wait and no later attempt may pass it
        self._policy = policy
        self._clock = clock
        self._chance = chance

    def delay(self, failure: Failure, attempt: int, *, after_output: bool) -> float | None:
        """The seconds to wait after this attempt, or None if its failure is final."""
        if attempt >= self._policy.max_attempts or not failure.retryable(after_output=after_output):
            return None
        now = self._clock()
        self.deadline = min(self.deadline, now + self._policy.recovery_window_ms / 1000)
        asked = failure.retry_after if failure.kind is FailureKind.RATE_LIMIT else None
        delay = self._backoff(attempt) if asked is None else max(asked, 0)
        return delay if now + delay < self.deadline else None

    def _backoff(self, attempt: int) -> float:
        policy = self._policy
        doubled = min(policy.initial_delay_ms << min(attempt - 1, 64), policy.max_delay_ms)
        jitter = policy.jitter_percent / 100 * (2 * self._chance() - 1)
        return min(doubled * (1 + jitter), policy.max_delay_ms) / 1000
