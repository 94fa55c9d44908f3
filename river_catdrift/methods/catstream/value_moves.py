"""Has any attribute changed within a cluster?"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codebook import FIRST_CODE, OTHER, SKIPPED, Codebook
from ...core.counts import Floats, Labels, g_statistic
from ...core.state import stored
from .tallies import BLOCK, LONGER, Tally, Windows

# A value's share within a cluster must move this much, and by this many rows, to be worth an alarm.
_LEAST_SHIFT, _LEAST_ROWS = 0.15, 4
_SCREEN = 2.6
_OPEN_ENDED = 0.02
_HALVING = 2**16  # blocks; keeps the totals within the whole numbers of a float32


@dataclass(frozen=True, slots=True)
class Move:
    """A code's share of a lane, in the last `n_rows` rows and in those before them."""

    lane: int
    code: int
    before: float
    after: float
    n_rows: int
    excess: float  # G as a multiple of the bar, before allowing for repeats


@stored("value_test")
class ValueTest:
    """After each block, a G-test of each value's share of each cluster against that in all the rows before.

    Call `look_ahead` with some blocks, `take` for each that is learned, and then `settle`.
    """

    _windows: Windows | None = None

    def __init__(self, counts: Tally, codebook: Codebook, fitted: Floats) -> None:
        self.owners = codebook.owners
        # By lane and attribute.
        self.inflations = np.ones((len(counts), len(codebook.attributes)), np.float32)
        self.of_rows = 1.0  # the inflation from whole rows being repeated
        self.watched = np.ones(counts.shape, bool)
        self.watched[-1] = self.watched[:, :FIRST_CODE] = False
        # An attribute with many rare values always brings unknown ones, and the fitted rows can't show how many.
        totals = fitted.sum(axis=0)
        rare = np.bincount(self.owners + 1, totals * (totals < 3))[1:] + totals[codebook.starts + OTHER]
        self.watched[:, codebook.starts[rare * len(rare) > _OPEN_ENDED * totals.sum()] + OTHER] = False
        self.n_tests = max(int((fitted > 0).sum()), 1)
        self.total = counts
        self.pending = [np.zeros_like(counts) for _ in LONGER]
        self.n_blocks = 0

    def restart(self) -> None:
        for counts in (self.total, *self.pending):
            counts.fill(0)
        self.n_blocks, self._windows = 0, None

    def fade(self, factor: float) -> None:
        self.inflations = np.maximum(self.inflations * factor, 1)
        self.of_rows = max(self.of_rows * factor, 1)

    @property
    def room(self) -> int:
        """How many blocks `look_ahead` can take."""
        return _HALVING - self.n_blocks % _HALVING

    def open_sizes(self) -> Tally:
        """Each lane's rows in the windows that are not over."""
        return self.pending[0][:, SKIPPED] + self.pending[1][:, SKIPPED]

    def look_ahead(self, blocks: Tally, lanes: Labels, rows_per_false_alarm: float) -> None:
        """Screen the next blocks' tallies, which have a row for each of `lanes`."""
        self._windows = windows = Windows(self.total, self.pending, self.n_blocks, blocks, lanes)
        self._suspects = self._screen(windows.before, windows.after, lanes, rows_per_false_alarm)
        self._n_taken = 0

    def take(self, rows_per_false_alarm: float) -> list[Move]:
        """Learn the next block, and return the moves that look like a drift, the clearest first."""
        windows, self._n_taken = self._windows, self._n_taken + 1
        if windows and self._suspects:
            for at in filter(self._suspects.__contains__, windows.by_block[self._n_taken - 1]):
                tallies = windows.before[at], windows.after[at]
                if moves := self._moves(*tallies, windows.lanes, self._suspects[at], rows_per_false_alarm):
                    return moves
        return []

    def settle(self) -> None:
        if self._windows and self._n_taken:
            self._windows.move_on(self.total, self.pending, self._n_taken)
            self.n_blocks += self._n_taken
            if self.n_blocks % _HALVING == 0:
                self.total //= 2
        self._windows, self._suspects = None, {}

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
        old, new = np.array([held, sizes - held]).transpose(1, 2, 0)
        excess = g_statistic(old, new) / self._bar(rows_per_false_alarm)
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
