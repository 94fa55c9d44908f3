"""Do the rows still fit their clusters?"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codebook import NEW_ATTRIBUTE, OTHER, SKIPPED
from ...core.counts import Floats, Labels
from ...core.state import stored
from .fit import SCALE, Fit
from .tallies import BLOCK

# Strain is in standard deviations of one row's cost.
_SLACK, _PER_MISFIT, _PER_NEW_ATTRIBUTE = 0.25, 4.0, 1.0
_LEAST_FALL = 0.25  # standard deviations of one row's lead


def leads(costs: NDArray[Any], lanes: Labels) -> Floats:
    """How many nats better than by chance each row is explained by its cluster."""
    return (costs[:, -1] - costs[np.arange(len(lanes)), lanes]).astype(float) / SCALE  # type: ignore[no-any-return]


@stored("fit_test")
class FitTest:
    """Reads two things off each block's tally.

    The strain is how much more the rows cost than those that the model was fitted to, and calls for a refit.
    The lead falls when many attributes loosen a little, which no test of a single value sees. Fitted rows have
    an unfair lead, so it is compared only with rows that came since.
    """

    def __init__(self, fit: Fit, costs: NDArray[Any]) -> None:
        """`costs` are those of the latest rows."""
        lanes = costs.argmin(axis=1)
        sizes, lead = np.bincount(lanes, minlength=fit.n_lanes), leads(costs, lanes)
        self.usual_leads: Floats = np.append(
            (fit.counts * (fit.costs[-1] - fit.costs[:-1])).sum(axis=1) / fit.sizes, 0
        )
        squares = np.bincount(lanes, (lead - self.usual_leads[lanes]) ** 2, fit.n_lanes)
        usual_costs = np.append((fit.counts * fit.costs[:-1]).sum(axis=1) / fit.sizes, 0)
        errors = (costs[np.arange(len(lanes)), lanes] / SCALE - usual_costs[lanes])[lanes < len(fit.ids)]
        spread = max(math.sqrt((errors**2).sum() / max(len(errors), 1)), 1.0)

        # A tally has its lanes' sizes in the place of the skipped code, so terms per row go there.
        strain, strangers, gain, variance, size = self.tables = np.zeros((5, *fit.costs.shape), np.float32)
        strain[:-1] = fit.costs[:-1] / spread
        strain[:, SKIPPED] = -usual_costs / spread - _SLACK
        strain[-1, SKIPPED], strain[:, NEW_ATTRIBUTE] = _PER_MISFIT, _PER_NEW_ATTRIBUTE
        gain[:] = fit.costs[-1] - fit.costs
        gain[:, SKIPPED] = -self.usual_leads
        variance[:, SKIPPED] = (squares + 4 * squares.sum() / max(len(lanes), 1)) / (sizes + 4) + 0.25
        strangers[:, np.append(fit.codebook.starts + OTHER, NEW_ATTRIBUTE)] = size[:, SKIPPED] = 1
        strangers[:, SKIPPED] = len(fit.codebook.on_trial) / 2
        self.inflation = 1.0
        self.restart()

    def restart(self) -> None:
        self.earlier, self.previous = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)  # lead, variance and rows

    def sums(self, counts: NDArray[np.float32], lanes: Labels) -> list[list[float]]:
        """What `add` needs to know of each block. The tallies have a row for each of `lanes`."""
        tables = self.tables.take(lanes, axis=1).reshape(len(self.tables), -1)
        return np.vecdot(counts.reshape(len(counts), 1, -1), tables).tolist()  # type: ignore[no-any-return]

    def add(self, sums: list[float], rows_per_false_alarm: float) -> tuple[float, int, int, float]:
        """A block's strain, its values outside the codebook, and the rows in which the lead fell, with how clearly."""
        strain, n_strangers, lead, variance, n_rows = sums
        block = lead, variance, n_rows
        before = _plus(self.earlier, self.previous)
        last, last_two = _fall(before, block), _fall(self.earlier, _plus(self.previous, block))
        self.earlier, self.previous = before, block
        excess = max(last, last_two) / _bar(rows_per_false_alarm) if last or last_two else 0.0
        return strain, int(n_strangers), BLOCK * (1 + (last_two > last)), excess


def clearness(falls: Floats, n_after: int, rows_per_false_alarm: float) -> float:
    """The same test on single rows, with their own spread, so that a few odd rows don't pass for a change."""
    before, after = falls[:-n_after], falls[-n_after:]
    if not len(before):
        return 0.0
    variance = (before.var() + after.var()) / 2 + 1e-9
    sums = [(-float(part.sum()), float(variance * len(part)), len(part)) for part in (before, after)]
    return _fall(*sums) / _bar(rows_per_false_alarm)


def _bar(rows_per_false_alarm: float) -> float:
    return 2 * math.log(rows_per_false_alarm / BLOCK) + 4


_Sums = tuple[float, float, float]


def _plus(first: _Sums, second: _Sums) -> _Sums:
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


def _fall(before: _Sums, after: _Sums) -> float:
    """The square of the z-score of a fall in the mean lead, or 0."""
    if before[2] < BLOCK:
        return 0.0
    fall = before[0] / before[2] - after[0] / after[2]
    if fall < _LEAST_FALL * math.sqrt(after[1] / after[2]):
        return 0.0
    return fall**2 / (before[1] / before[2] ** 2 + after[1] / after[2] ** 2)
