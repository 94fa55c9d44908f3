"""How a column of numbers moves from row to row: like a counter, like a level that creeps, or not at all."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.counts import Floats

MANY_LEVELS = 12
_FEW_LEVELS = 6
_LAG = 32
_TINY_STEP = 0.015
SHORTEST_STUCK_RUN = 8


def levels(column: NDArray[Any]) -> NDArray[Any]:
    """The column without its immediate repeats."""
    return column[np.concatenate([[True], column[1:] != column[:-1]])]  # type: ignore[no-any-return]


def moves_one_way(steps: Floats, was_counter: bool) -> bool:
    """Whether successive levels only rise or only fall."""
    if len(steps) < 2:
        return was_counter
    # Comparing further apart forgives rows that arrive a little out of order.
    lags = (1, 4) if len(steps) > 2 * MANY_LEVELS else (1,)
    one_way = max(
        int(np.count_nonzero(compare(steps[lag:], steps[:-lag]))) / (len(steps) - lag)
        for compare in (np.greater, np.less)
        for lag in lags
    )
    if len(steps) > MANY_LEVELS:
        return one_way >= 0.9 and len(np.unique(steps)) > MANY_LEVELS
    return (
        one_way > 0.5 if was_counter else one_way == 1 and len(steps) >= _FEW_LEVELS
    )  # one reset is forgiven


def creeps(numbers: Floats, crept: bool) -> bool:
    """Whether numbers wander in small steps, far from 0, as a battery level, a voltage or a temperature does.

    Where in its range such a number happens to be is no state, though a jump out of it is news. One that
    `crept` before keeps that role for as long as it moves smoothly.
    """
    sizes = np.abs(numbers)
    if len(numbers) < 16 or numbers.min() == numbers.max():
        return crept
    if not crept and not 0 < sizes.max() / 3 < sizes.min():
        return False
    numbers = numbers / sizes.max()
    lag = min(_LAG, len(numbers) // 3)
    steps, strides = np.abs(np.diff(numbers)), np.abs(numbers[lag:] - numbers[:-lag])
    if not steps.mean() < strides.mean() * (1 - max(0.12, 2.5 / len(numbers) ** 0.5)):
        return False
    large = np.sort(steps[steps > 0])[int(0.995 * (steps > 0).sum())]
    return crept or bool(
        large <= _TINY_STEP or (large < 0.6 * np.ptp(numbers) and len(np.unique(numbers)) >= _FEW_LEVELS)
    )


def stuck_for(column: NDArray[Any], bar: float, *, creeping: bool) -> int:
    """The length of the last run of one value, if the earlier runs make it `bar` nats unlikely, or else 0."""
    ends = np.flatnonzero(column[1:] != column[:-1]) + 1
    if len(ends) < MANY_LEVELS:
        return 0
    lengths = np.diff(ends, prepend=0)
    own = lengths[column[ends - 1] == column[-1]]
    # A number that creeps through coarse steps, like a battery level, rests on one for as long as it likes.
    if creeping and 3 * len(ends) < 2 * ends[-1]:
        return 0
    lengths = own if len(own) >= _FEW_LEVELS and not creeping else lengths
    run = len(column) - int(ends[-1])
    # The chance of so long a run, with the geometric law's own parameter averaged out.
    n_runs, n_repeats = len(lengths), int(lengths.sum()) - len(lengths) + 1
    surprise = math.lgamma(n_repeats) - math.lgamma(n_repeats + n_runs)
    surprise += math.lgamma(n_repeats + n_runs + run - 1) - math.lgamma(n_repeats + run - 1)
    return run if surprise > bar and run > 2 * lengths.max() else 0
