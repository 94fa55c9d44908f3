"""A key's rhythm: how long its pauses last, and so when it has fallen silent."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...core.state import stored
from .work import Outage

DAY = 86_400.0
YEAR = 365 * DAY
MIN_PAUSES = 10
MIN_SILENCE = 5.0
_DAYS_KEPT = 35  # several weekends
_SETTLING = 8 * DAY  # until a whole week has been seen, a long pause is taken for part of the routine


@stored("rhythm")
class Rhythm:
    """The longest pause of each recent day. Nights and weekends are pauses like any other.

    Attributes
    ----------
    last
        The time of the key's latest row.
    lag
        How far the feed's clock was ahead of that row. A device whose clock is slow is not silent.
    silent
        Whether the present pause has been reported.
    backlog_until, backlog_pause
        Until when rows are taken for a backlog, and the pause that ends it sooner. That is fixed as the backlog
        starts, so that it doesn't depend on how the rows are batched.
    """

    backlog_until = -math.inf
    backlog_pause = 1.0

    def __init__(self) -> None:
        self.first = self.last = -math.inf
        self.lag = 0.0
        self.silent = False
        self.n_pauses = 0
        self.longest: dict[float, float] = {}
        self.lapses: list[tuple[float, float]] = []  # reported pauses and their ends

    @property
    def usual(self) -> float:
        """The longest usual pause. A reported one counts once there has been a second."""
        recurring = sorted(pause for pause, end in self.lapses if end > self.last - _DAYS_KEPT * DAY)[:-1]
        return max([*self.longest.values(), *recurring], default=0.0)

    @property
    def mean_pause(self) -> float:
        return (self.last - self.first) / max(self.n_pauses, 1)

    def deadline(self, outages: Sequence[Outage]) -> float:
        """When the present pause becomes a silence, by the key's own clock."""
        if self.n_pauses < MIN_PAUSES:
            return math.inf
        usual, age, mean = self.usual, self.last - self.first, self.mean_pause
        # The fewer pauses we have seen, the further the next may exceed the longest. Radio links also
        # drop a message or two.
        patience = max(MIN_SILENCE, usual * (1.5 + 20 / self.n_pauses) + 2 * min(mean, usual))
        if age < DAY and usual > max(60, 2.2 * mean):
            patience = max(patience, DAY)  # no heartbeat, and no night seen yet
        deadline = self.last + patience
        for start, end in outages:  # afterwards, a key gets time to be heard again
            if self.last < end and deadline > start:
                deadline = max(deadline, end + min(patience, max(end - start, MIN_SILENCE)))
        return deadline

    def arrivals(self, times: Sequence[float], outages: Sequence[Outage]) -> list[float]:
        """The times that a model gets for rows which arrived at `times`. Call it before `hear`.

        They are whole seconds, since the rest is the network's jitter. After we have been deaf for about a pause
        or longer, the first row has no time, and nor has the backlog that follows it far faster than usual.
        """
        last, quick, found = self.last, self.mean_pause / 2 if self.n_pauses else 1.0, []
        if last == -math.inf or (last > self.backlog_until and all(end <= last for _, end in outages)):
            return [time // 1 for time in times]
        for time in times:
            deaf = sum(end - max(start, last) for start, end in outages if last < end <= time)
            if deaf >= max(quick, 1.0):
                self.backlog_until, self.backlog_pause = time + deaf, quick
            elif time - last >= self.backlog_pause:
                self.backlog_until = -math.inf
            found.append(math.nan if time <= self.backlog_until else time // 1)
            last = time
        return found

    def hear(
        self, times: Sequence[float], swept: float, outages: Sequence[Outage]
    ) -> dict[int, tuple[float, float, float]]:
        """Take in the times of rows. Returns the unreported silences among them.

        Under the index of the row that ended it, each has when it was due, its length then, and `usual`.
        """
        silences = {}
        if self.silent and times[0] <= self.deadline(outages):
            # The rows were made in time and sent late, as by a logger that uploads every hour.
            self._learn(swept - self.last, self.last, reported=True)
            self.silent = False
        last, ordinary, midnight = self.last, 0.0, -math.inf
        for index, time in enumerate(times):
            if 0 < time - last <= ordinary and time < midnight:
                self.n_pauses += 1
            elif not -DAY < time - last < YEAR:  # a first row, or a clock that was set
                self.first = time
            elif time > last:
                self.last = last
                deadline = self.deadline(outages) if time - last > max(ordinary, MIN_SILENCE) else math.inf
                if time > deadline and not self.silent:
                    silences[index] = deadline, deadline - last, self.usual
                deaf = sum(max(0.0, min(time, end) - max(last, start)) for start, end in outages)
                if deaf < (time - last) / 2:
                    self._learn(time - last - deaf, time, reported=time > deadline)
                self.silent = False
                ordinary, midnight = self.longest.get(time // DAY, 0.0), (time // DAY + 1) * DAY
            else:
                continue
            last = time
        self.last, self.silent = last, False
        return silences

    def _learn(self, pause: float, end: float, *, reported: bool) -> None:
        self.n_pauses += 1
        if reported and end - self.first > _SETTLING:
            self.lapses = [*self.lapses[-7:], (pause, end)]
        else:
            self.longest[end // DAY] = max(pause, self.longest.get(end // DAY, 0.0))
            if len(self.longest) > _DAYS_KEPT:
                del self.longest[next(iter(self.longest))]
