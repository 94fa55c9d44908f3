"""How long each state usually lasts, and at which hours of the day it is usual."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import compiled
from ....core.counts import Floats, Labels
from ....core.state import stored
from .. import parameters as p

_HOUR, _DAY = 3600.0, 86_400.0
_N_BINS = 24  # lengths are counted by powers of 2
_MOST_VISITS, _MOST_DAYS = 256, 32  # beyond these, older ones fade
_ROWS, _SECONDS = 0, 1


@stored("visits")
class Visits:
    """A visit is a run of rows in one lane. It lasts until the first row in another.

    Attributes
    ----------
    lengths
        By lane, unit (rows or seconds) and bin, the number of visits and the sum of their lengths.
    hours
        By lane, the seconds spent in each hour of the day, and last the seconds for which it has been known.
    current
        The open visit's lane, its rows and its first row's time, and the last row's time.
    """

    def __init__(self, n_lanes: int = 1) -> None:
        self.lengths = np.zeros((n_lanes, 2, _N_BINS, 2), np.float32)
        self.hours = np.zeros((n_lanes, 25), np.float32)
        self.current = np.array([-1, np.nan, np.nan, np.nan])

    def add(self, lanes: Labels, times: Floats) -> None:
        _add(lanes, times, self.lengths, self.hours, self.current)

    def carry_over(self, sources: Labels) -> None:
        """Move to a new fit, whose lanes each go on from an old one, or else from -1 and start afresh."""
        self.lengths, self.hours = self.lengths[sources], self.hours[sources]
        self.lengths[sources < 0], self.hours[sources < 0] = 0, 0
        heirs = np.flatnonzero((sources == self.current[0]) & (sources >= 0))
        self.current[0] = heirs[0] if len(heirs) else -1

    def mean_rows(self) -> Floats:
        counts, sums = self.lengths[:, _ROWS].sum(axis=1).T
        return (sums + 1) / (counts + 1)  # type: ignore[no-any-return]

    def usual_rows(self, lane: int) -> float | None:
        return self._median(lane, _ROWS)

    def usual_seconds(self, lane: int) -> float | None:
        return self._median(lane, _SECONDS)

    def usual_hours(self, lane: int) -> tuple[int, ...]:
        *spent, known = self.hours[lane].tolist()
        bar = p.USUAL_HOUR * max(spent)
        return tuple(hour for hour in range(24) if spent[hour] > bar) if known >= _DAY else ()

    def _median(self, lane: int, unit: int) -> float | None:
        """Roughly: the mean of the middle half of the visits, taking those in one bin as equal."""
        counts, sums = self.lengths[lane, unit].astype(float).T
        if not (total := counts.sum()):
            return None
        middle = np.diff(counts.cumsum().clip(total / 4, 3 * total / 4), prepend=total / 4)
        return float(f"{(middle * sums / np.maximum(counts, 1e-30)).sum() / middle.sum():.3g}")


@compiled
def _add(
    lanes: Labels, times: Floats, lengths: NDArray[np.float32], hours: NDArray[np.float32], current: Floats
) -> None:
    lane, n_rows, start, last = int(current[0]), current[1], current[2], current[3]
    for row in range(len(lanes)):
        now = times[row]
        if lane >= 0 and 0 < now - last <= _DAY:  # after a longer silence, nobody knows what the state was
            for other in range(len(hours)):
                hours[other, 24] = min(hours[other, 24] + (now - last), _DAY)
            while last < now:
                hour = math.floor(last / _HOUR)
                until = min((hour + 1) * _HOUR, now)
                hours[lane, hour % 24] += until - last
                if hours[lane, hour % 24] > _MOST_DAYS * _HOUR:
                    for hour in range(24):
                        hours[lane, hour] /= 2
                last = until
        if now == now:
            last = now
        if lanes[row] != lane:
            for unit in range(2):
                length = n_rows if unit == _ROWS else now - start
                if lane >= 0 and length >= 0:
                    place = min(max(math.frexp(length)[1], 0), _N_BINS - 1)
                    lengths[lane, unit, place, 0] += 1
                    lengths[lane, unit, place, 1] += length
                    if lengths[lane, unit, place, 0] > _MOST_VISITS:
                        for place in range(_N_BINS):
                            lengths[lane, unit, place, 0] /= 2
                            lengths[lane, unit, place, 1] /= 2
            # The start of the first visit wasn't seen, so its length is unknown.
            n_rows, start = (0.0, now) if lane >= 0 else (math.nan, math.nan)
            lane = lanes[row]
        n_rows += 1
    current[0], current[1], current[2], current[3] = lane, n_rows, start, last
