"""When a receiver's waiting alerts go out, so that one alert is prompt and a storm is one message."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Sequence

from .alerts import Alert

QUIET, LONGEST = 1.5, 3.0  # seconds without another alert, and since the first, after which they go out
STORM_QUIET, STORM_LONGEST = 3.0, 60.0  # the same in the minute after a storm's message
STRAGGLERS = 300.0  # seconds for which further silences of an incident that has been told are gathered
STORM = 4  # alerts in one message
MESSAGES_A_MINUTE = 6  # and as many again for news
_LONGEST_RETRY = 30.0


class Pacing:
    """News is a severe change of a column that isn't itself in a storm, such as a leak in a storm of silences.

    It never waits for a storm. Times are seconds by one steady clock.

    >>> pacing = Pacing()
    >>> pacing.add([Alert("high", "sink", "leak changed", "...", "14:05", 1)], now=100.0)
    >>> pacing.due
    101.5
    """

    def __init__(self) -> None:
        self._first = self._last = self._straggler = self._news = math.inf
        self._told: list[tuple[float, Counter[str]]] = []  # the latest messages' times and headlines
        self._storm_at = self._retry_at = -math.inf
        self._sent: deque[float] = deque([-math.inf] * 2 * MESSAGES_A_MINUTE, 2 * MESSAGES_A_MINUTE)
        self._silences: deque[int | None] = deque(maxlen=64)  # the incidents that have been told
        self.n_failures = 0

    def add(self, alerts: Sequence[Alert], now: float) -> None:
        for alert in alerts:
            if alert.kind == "silent" and alert.incident in self._silences:
                self._straggler = min(self._straggler, now)
            else:
                self._first, self._last = min(self._first, now), now
            if alert.kind == "high" and sum(told[alert.headline] for _, told in self._recent(now)) < STORM:
                self._news = min(self._news, now)

    def _recent(self, now: float) -> list[tuple[float, Counter[str]]]:
        return [(time, told) for time, told in self._told if now <= time + STORM_LONGEST]

    @property
    def due(self) -> float:
        """When to send. Infinite while nothing waits."""
        if self.n_failures:
            return self._retry_at
        is_stormy = self._first < self._storm_at + STORM_LONGEST
        quiet, longest = (STORM_QUIET, STORM_LONGEST) if is_stormy else (QUIET, LONGEST)
        due = min(self._last + quiet, self._first + longest, self._straggler + STRAGGLERS)
        return min(
            max(due, self._sent[-MESSAGES_A_MINUTE] + 60), max(self._news + LONGEST, self._sent[0] + 60)
        )

    def begin(self) -> None:
        """All that waits is about to be sent."""
        self._first = self._last = self._straggler = self._news = math.inf

    def succeeded(self, alerts: Sequence[Alert], now: float) -> None:
        self.n_failures = 0
        if alerts:
            self._sent.append(now)
            self._told = [*self._recent(now), (now, Counter(alert.headline for alert in alerts))]
            self._storm_at = now if len(alerts) >= STORM else self._storm_at
            self._silences.extend(
                {a.incident for a in alerts if a.kind == "silent" and a.incident is not None}
            )

    def failed(self, now: float) -> None:
        self._retry_at = now + min(1.5 ** min(self.n_failures, 20), _LONGEST_RETRY)
        self.n_failures += 1
