"""The times that a model gets for rows that have none of their own."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

from ...core.state import stored
from .work import Outage


@stored("arrivals")
@dataclasses.dataclass
class Arrivals:
    """When one key's rows came. The same rows give the same times, however they are batched.

    Attributes
    ----------
    backlog_until, backlog_pause
        Until when rows are taken for a backlog, and the pause that ends it sooner.
    """

    first: float = -math.inf
    last: float = -math.inf
    n_rows: int = 0
    backlog_until: float = -math.inf
    backlog_pause: float = 1.0

    def note(self, times: Sequence[float]) -> None:
        if not self.n_rows:
            self.first = times[0]
        self.last = times[-1]
        self.n_rows += len(times)

    def for_model(self, times: Sequence[float], outages: Sequence[Outage]) -> list[float]:
        """Note rows that arrived at `times`, and return those in whole seconds. The rest is the network's jitter.

        After we have been deaf for about a pause or longer, the first row has no time, and nor has the backlog
        that follows it far faster than usual.
        """
        earliest = min(self.last if self.n_rows else math.inf, *times)
        if earliest > self.backlog_until and (not outages or all(end <= earliest for _, end in outages)):
            self.backlog_until = -math.inf
            self.note(times)
            return [time // 1 for time in times]
        found = []
        for time in times:
            last = self.last if self.n_rows else time
            quick = (last - self.first) / (self.n_rows - 1) / 2 if self.n_rows > 1 else 1.0
            deaf = sum(end - max(start, last) for start, end in outages if last < end <= time)
            if deaf >= max(quick, 1.0):
                self.backlog_until, self.backlog_pause = time + deaf, quick
            elif time - last >= self.backlog_pause or time > self.backlog_until:
                self.backlog_until = -math.inf
            found.append(math.nan if time <= self.backlog_until else time // 1)
            self.note([time])
        return found
