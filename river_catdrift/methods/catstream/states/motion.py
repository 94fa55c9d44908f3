"""How a column of numbers moves from row to row: like a counter, or like a level that creeps."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Floats

MANY_LEVELS = 12
_FEW_LEVELS = 6
_LAG = 32
_TINY_STEP = 0.015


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
