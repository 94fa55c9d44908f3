"""Has any attribute changed within a cluster?"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codebook import FIRST_CODE, OTHER, SKIPPED, Codebook, Codes
from ...core.counts import Floats, Labels, count_table, g_statistic
from ...core.state import stored

BLOCK = 96
_LONGER = (4, 16)  # windows of this many blocks are tested too, end to end
# A value's share within a cluster must move this much, and by this many rows, to be worth an alarm.
_LEAST_SHIFT, _LEAST_ROWS = 0.15, 4
_SCREEN = 2.6
_OPEN_ENDED = 0.02
_HALVING = 2**16  # blocks; keeps the totals within the whole numbers of a float32


def tally(codes: Codes, lanes: Labels, n_lanes: int, n_codes: int, dtype: type = np.float32) -> NDArray[Any]:
    """A count table that holds each lane's size in its otherwise empty first column."""
    counts: NDArray[Any] = count_table(codes, lanes.astype(np.intp, copy=False), n_lanes, n_codes).astype(
        dtype
    )
    counts[:, SKIPPED] = np.bincount(lanes, minlength=n_lanes)
    return counts


@dataclass(frozen=True, slots=True)
class Move:
    """A code's share of a lane, in the last `n_rows` rows and in those before them."""

    lane: int
    code: int
    before: float
    after: float
    n_rows: int
    excess: float  # G as a multiple of the bar, before allowing for repeats


@lru_cache(256)
def _windows(phase: int, n_blocks: int) -> tuple[NDArray[np.intp], list[range]]:
    """Where in `_Ahead.totals` the next blocks' windows start and end, and which windows each block ends."""
    places: list[tuple[int, int]] = []
    by_block = []
    for end in range(1, n_blocks + 1):
        ended = [(opened, n) for opened, n in zip((2, 1, 0), (1, *_LONGER)) if (phase + end) % n == 0]
        by_block.append(range(len(places), len(places) + len(ended)))
        places += [(2 + end - n if n <= end else opened, 2 + end) for opened, n in ended]
    return np.array(places).T.copy(), by_block


@dataclass(slots=True)
class _Ahead:
    """Blocks that have been screened at once, in the `lanes` that have rows. `n_taken` have been learned."""

    lanes: Labels
    totals: NDArray[np.float32]  # where the open windows began, the longest first, and after each block
    before: NDArray[np.float32]  # this and the next two are by window
    after: NDArray[np.float32]
    suspects: dict[int, NDArray[np.bool_]]
    windows: list[range]
    n_taken: int = 0


@stored("value_test")
class ValueTest:
    """After each block, a G-test of each value's share of each cluster against that in all the rows before.

    Call `look_ahead` with some blocks, `take` for each that is learned, and then `settle`.
    """

    _ahead: _Ahead | None = None

    def __init__(self, counts: NDArray[np.float32], codebook: Codebook, fitted: Floats) -> None:
        self.owners = codebook.owners
        self.inflations = np.ones(
            (len(counts), len(codebook.attributes)), np.float32
        )  # by lane and attribute
        self.of_rows = 1.0  # the inflation from whole rows being repeated
        self.watched = np.ones(counts.shape, bool)
        self.watched[-1] = self.watched[:, :FIRST_CODE] = False
        # An attribute with many rare values always brings unknown ones, and the fitted rows can't show how many.
        totals = fitted.sum(axis=0)
        rare = np.bincount(self.owners + 1, totals * (totals < 3))[1:] + totals[codebook.starts + OTHER]
        self.watched[:, codebook.starts[rare * len(rare) > _OPEN_ENDED * totals.sum()] + OTHER] = False
        self.n_tests = max(int((fitted > 0).sum()), 1)
        self.total = counts
        self.pending = [np.zeros_like(counts) for _ in _LONGER]
        self.n_blocks = 0

    def restart(self) -> None:
        for counts in (self.total, *self.pending):
            counts.fill(0)
        self.n_blocks, self._ahead = 0, None

    def fade(self, factor: float) -> None:
        if self.inflations.size and self.inflations.item(self.inflations.argmax()) > 1:
            self.inflations = np.maximum(self.inflations * factor, 1)
        self.of_rows = max(self.of_rows * factor, 1)

    @property
    def room(self) -> int:
        """How many blocks `look_ahead` can take."""
        return _HALVING - self.n_blocks % _HALVING

    def open_sizes(self) -> NDArray[np.float32]:
        """Each lane's rows in the windows that are not over."""
        return self.pending[0][:, SKIPPED] + self.pending[1][:, SKIPPED]

    def look_ahead(self, counts: NDArray[np.float32], lanes: Labels, rows_per_false_alarm: float) -> None:
        """Screen tallies by block, which have a row for each of `lanes`."""
        totals = np.empty((3 + len(counts), *counts.shape[1:]), np.float32)
        last = totals[2] = self.total.take(lanes, axis=0)
        for place, pending in zip((1, 0), self.pending):
            last = np.subtract(last, pending.take(lanes, axis=0), totals[place])
        last = totals[2]
        for block, total in zip(counts, totals[3:]):
            last = np.add(last, block, total)
        places, windows = _windows(self.n_blocks % _LONGER[-1], len(counts))
        before, after = totals.take(places, axis=0)
        after -= before
        suspects = self._screen(before, after, lanes, rows_per_false_alarm)
        self._ahead = _Ahead(lanes, totals, before, after, suspects, windows)

    def take(self, rows_per_false_alarm: float) -> list[Move]:
        """Learn the next block, and return the moves that look like a drift, the clearest first."""
        ahead = self._ahead
        assert ahead
        ahead.n_taken += 1
        for at in ahead.windows[ahead.n_taken - 1] if ahead.suspects else ():
            if at in ahead.suspects and (
                moves := self._moves(
                    ahead.before[at], ahead.after[at], ahead.lanes, ahead.suspects[at], rows_per_false_alarm
                )
            ):
                return moves
        return []

    def settle(self) -> None:
        ahead, self._ahead = self._ahead, None
        if ahead is None or not ahead.n_taken:
            return
        self.n_blocks += ahead.n_taken
        last = self.total[ahead.lanes] = ahead.totals[2 + ahead.n_taken]
        for opened, length, pending in zip((1, 0), _LONGER, self.pending):
            start = ahead.n_taken - self.n_blocks % length
            first = ahead.totals[2 + start if start > 0 else opened]
            pending[ahead.lanes], last = last - first, first
        if self.n_blocks % _HALVING == 0:
            self.total //= 2

    def compare(self, before: NDArray[Any], after: NDArray[Any], rows_per_false_alarm: float) -> list[Move]:
        """The moves from one tally to another."""
        lanes = np.arange(len(before))
        suspects = self._screen(before[None], after[None], lanes, rows_per_false_alarm)
        return self._moves(before, after, lanes, suspects[0], rows_per_false_alarm) if suspects else []

    def _bar(self, rows_per_false_alarm: float) -> float:
        return 2 * math.log(1 + self.n_tests * rows_per_false_alarm / BLOCK) + 4

    def _screen(
        self, before: NDArray[Any], after: NDArray[Any], lanes: Labels, rows_per_false_alarm: float
    ) -> dict[int, NDArray[np.bool_]]:
        """For the windows that have any, the cells worth a G-test. This is cheap, and passes about all that G would."""
        ratio = after[..., :1] / (before[..., :1] + 1e-9)
        expected = before * ratio
        surprise = after - expected
        surprise *= surprise
        expected += 1
        expected *= (ratio + 1) * (self._bar(rows_per_false_alarm) / _SCREEN)
        suspects = surprise > expected
        if not np.count_nonzero(suspects):
            return {}
        suspects &= self.watched.take(lanes, axis=0)
        return {at: suspects[at] for at in suspects.any(axis=(1, 2)).nonzero()[0].tolist()}

    def _moves(
        self,
        before: NDArray[Any],
        after: NDArray[Any],
        lanes: Labels,
        suspects: NDArray[np.bool_],
        rows_per_false_alarm: float,
    ) -> list[Move]:
        places, codes = np.divmod(suspects.ravel().nonzero()[0], suspects.shape[1])
        held = np.array([before[places, codes], after[places, codes]], float)
        sizes = np.array([before[places, SKIPPED], after[places, SKIPPED]], float)
        excess = g_statistic(*np.array([held, sizes - held]).transpose(1, 2, 0)) / self._bar(
            rows_per_false_alarm
        )
        if excess.item(excess.argmax()) <= 1:
            return []
        lanes = lanes[places]
        scores = excess / np.maximum(self.inflations[lanes, self.owners[codes]], self.of_rows)
        moves, n_rows = [], int(after[:, SKIPPED].sum())
        for i in np.argsort(-scores, kind="stable")[: (scores > 1).sum()].tolist():
            was, now = (held[:, i] / sizes[:, i]).tolist()
            if abs(now - was) >= max(_LEAST_SHIFT, _LEAST_ROWS / sizes[:, i].min()):
                moves.append(Move(int(lanes[i]), int(codes[i]), was, now, n_rows, float(excess[i])))
        return moves
