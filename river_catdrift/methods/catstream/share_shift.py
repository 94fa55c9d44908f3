"""Have the clusters' shares changed?"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.special import chdtri

from ...core.counts import Floats, Labels, counts_by_block, xlogx
from ...core.state import stored
from .search import MAX_CLUSTERS

STEP = 16
_WINDOWS = np.array([1, 2, 3, 4, 6, 10, 16, 32, 64, 128, 256])  # in steps
_LONGEST, _SPARE_STEPS, _MOST_STEPS = int(_WINDOWS[-1]), 48, 1024
# For each step, where each window starts.
_STARTS = np.maximum(np.arange(_MOST_STEPS)[:, None] - _WINDOWS, 0)
_XLOGX = xlogx(np.arange(2 * _LONGEST * STEP))  # of any count in a window, with room to spare
# A shift must move this share of the rows, and this many of them, to be worth an alarm.
_LEAST_SHIFT, _LEAST_ROWS = 0.03, 4
# The windows overlap, so per row they are worth about this many independent tests.
_TESTS_PER_ROW = 0.8


@lru_cache(256)
def bars(rows_per_false_alarm: float, inflation: float) -> Floats:
    """The G that an alarm takes, by the number of lanes in use."""
    freedom = np.maximum(np.arange(MAX_CLUSTERS + 3) - 1, 1)
    # Repeats make G larger, but also the independent tests fewer.
    chance = max(inflation, 1) / (_TESTS_PER_ROW * rows_per_false_alarm)
    return inflation * chdtri(freedom, min(chance, 0.01))  # type: ignore[no-any-return]


@dataclass(frozen=True, slots=True)
class Shift:
    """The lanes' counts in the latest rows, and in those before them."""

    before: Labels
    after: Labels
    g: float
    rows_per_false_alarm: float

    def holds_with(self, inflation: float) -> bool:
        n_used = np.count_nonzero(self.before + self.after)
        return bool(self.g > bars(self.rows_per_false_alarm, inflation)[n_used])


@stored("share_test")
class ShareTest:
    """After each step, a G-test of the last few steps' labels against all those before, for several lengths.

    `totals` counts each lane, and in a last column all of them, up to the end of each step. `fits` has the
    log-likelihood of those counts. Both have room to spare beyond `n_steps`.
    """

    def __init__(self, n_lanes: int) -> None:
        self.inflation = 1.0
        self.restart(n_lanes)

    def _restore(self) -> None:
        self.totals: Labels = self.totals.astype(np.intp, copy=False)
        self._signs = _signs(self.totals.shape[1])

    @property
    def counts(self) -> Labels:
        return self.totals[self.n_steps, :-1]

    def restart(self, n_lanes: int, lanes: Labels | None = None) -> None:
        """Forget all rows, then take `lanes` as learned."""
        self.totals, self.fits, self.n_steps = np.zeros((1, n_lanes + 1), np.intp), np.zeros(1), 0
        self._restore()
        if lanes is not None and len(lanes) >= STEP:
            self._extend(lanes[len(lanes) % STEP :], STEP)

    def _make_room(self, n_new: int) -> None:
        """Keep the steps that a window can still reach, after the empty one that all counts start from."""
        n_kept = min(self.n_steps, _LONGEST + 1)
        kept, size = slice(self.n_steps + 1 - n_kept, self.n_steps + 1), n_kept + n_new + _SPARE_STEPS
        totals, fits = np.zeros((size, self.totals.shape[1]), np.intp), np.zeros(size)
        if n_kept:
            totals[1 : n_kept + 1], fits[1 : n_kept + 1] = self.totals[kept], self.fits[kept]
        self.totals, self.fits, self.n_steps = totals, fits, n_kept

    def _extend(self, lanes: Labels, step: int) -> slice:
        n_new, width = len(lanes) // step, len(self._signs)
        if self.n_steps + n_new >= len(self.fits):
            self._make_room(n_new)
        new = slice(self.n_steps + 1, self.n_steps + 1 + n_new)
        if n_new == 1:
            counts = np.bincount(lanes, minlength=width)
            counts[-1] = step
        else:
            counts = counts_by_block(lanes, step, width)
            counts[:, -1] = step
            counts = np.add.accumulate(counts)
        totals = np.add(counts, self.totals[self.n_steps], self.totals[new])
        xlogx(totals).dot(self._signs, self.fits[new])
        self.n_steps += n_new
        return new

    def scan(self, lanes: Labels, step: int, rows_per_false_alarm: float) -> tuple[int, Shift | None]:
        """How many of the rows pass up to and including the first step that looks like a drift, and its shift.

        `n_steps` moves on by those steps. The caller takes back any that it doesn't learn.
        """
        new = self._extend(lanes, step)
        starts, totals = _STARTS[new], self.totals[new]
        after = self.totals.take(starts, axis=0)
        np.subtract(totals[:, None], after, after)
        half_g = _XLOGX.take(after.reshape(starts.size, -1)).dot(self._signs).reshape(starts.shape)
        half_g += self.fits.take(starts)
        half_g -= self.fits[new, None]
        rows_per_false_alarm *= (STEP / step) ** 0.5  # shorter steps mean more tests per row
        by_lanes = bars(rows_per_false_alarm, self.inflation)
        lowest = by_lanes.item(np.count_nonzero(totals[0]) - 1) / 2  # more lanes only raise the bar
        if half_g.item(half_g.argmax()) <= lowest:
            return len(lanes), None
        for at in np.logical_or.reduce(half_g > lowest, 1).nonzero()[0].tolist():
            n_used = int(np.count_nonzero(totals[at])) - 1
            scores, bar = half_g[at].tolist(), by_lanes.item(n_used) / 2
            for window in sorted(range(len(scores)), key=scores.__getitem__, reverse=True):
                if scores[window] <= bar:
                    break
                if _matters(before := totals[at] - after[at, window], after[at, window]):
                    self.n_steps = new.start + at
                    counts = before[:-1], after[at, window, :-1]
                    return (at + 1) * step, Shift(*counts, 2 * scores[window], rows_per_false_alarm)
        return len(lanes), None


@cache
def _signs(width: int) -> Floats:
    return np.append(np.ones(width - 1), -1)


def _matters(before: Labels, after: Labels) -> bool:
    """Whether enough rows have moved. Each array ends with its total."""
    n_before, n_after = before.item(-1), after.item(-1)
    moved = sum(map(abs, (after * n_before - before * n_after).tolist())) / (2 * n_before * n_after)
    return bool(moved >= _LEAST_SHIFT and moved * min(n_before, n_after) >= _LEAST_ROWS)
