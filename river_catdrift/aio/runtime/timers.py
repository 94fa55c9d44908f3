"""When each of many keys is next due."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Hashable, Mapping


class Timers:
    """At most one time per key. Infinity is the same as none."""

    def __init__(self, times: Mapping[Hashable, float]) -> None:
        self._times: dict[Hashable, float] = {}
        self._heap: list[tuple[float, int, Hashable]] = []  # may also hold times that were replaced
        self._order = itertools.count()
        self.set(times)

    def get(self, key: Hashable) -> float:
        return self._times.get(key, math.inf)

    def set(self, times: Mapping[Hashable, float]) -> None:
        for key, time in times.items():
            if time < math.inf:
                self._times[key] = time
                heapq.heappush(self._heap, (time, next(self._order), key))
            else:
                self._times.pop(key, None)
        if len(self._heap) > 3 * len(self._times) + 64:
            self._heap = sorted((time, next(self._order), key) for key, time in self._times.items())

    @property
    def next_due(self) -> float:
        while self._heap and self.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def take(self, now: float, most: float = math.inf) -> list[Hashable]:
        """Remove and return the keys that are due, the earliest first."""
        keys: list[Hashable] = []
        while len(keys) < most and self.next_due <= now:
            keys.append(heapq.heappop(self._heap)[2])
            del self._times[keys[-1]]
        return keys
