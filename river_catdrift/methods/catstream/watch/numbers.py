"""A number's signals in one row: itself, its step, and the size of that step."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....core.compiled import float_of, inlined, inner
from ....core.tokens import MISSING
from ..parameters import (
    FIRST_READING,
    PAUSE,
    WIDEST_MARGIN,
)
from .bar import row_news
from .chance import row_variance
from .layout import (
    ABSENT,
    BY_ROW,
    BY_WINDOW,
    COUNTER,
    LEVEL,
    OPEN,
    RING,
    ROWS,
    STEP,
    TREND,
    Records,
    Table,
)

_FARTHEST = 1e12  # units; the squares must fit a float32
_FOLLOWING = 1.6  # the mean squared step, in variances; it is 2 for independent rows
_WORST_FIT = 3.0  # standard deviations


@inlined
def note(signal: Any, value: float) -> None:
    signal.count += 1
    signal.total += value
    signal.squares += value * value
    signal.cubes += value * value * value
    signal.steps += (value - signal.last) ** 2 * (signal.count > 1)
    signal.last = value
    signal.low, signal.young_low = min(signal.low, value), min(signal.young_low, value)
    signal.high, signal.young_high = max(signal.high, value), max(signal.young_high, value)


@inner
def observe_number(
    head: Any,
    column: Any,
    signals: Records,
    table: Table,
    number: float,
    row: int,
    is_after_pause: bool,
    is_live: bool,
) -> None:
    """A number that is missing counts as the one before it, and so does a counter's first step back: it starts over.

    In a gap that is long for its column, it counts as usual instead, and the step across that says nothing.
    """
    level, is_number = column.first + LEVEL, math.isfinite(number)
    absent, n_numbers = signals[np.uint32(column.first + ABSENT)], max(signals[np.uint32(level)].count, 1.0)
    is_in_gap = absent.last_row >= row - 1 and absent.run > max(PAUSE * absent.total / n_numbers, 1.0)
    if is_in_gap and not is_number:
        for s in range(level, level + (1 if column.kind == COUNTER else 2)):
            table[OPEN, s] += signals[s].total / n_numbers
        column.has_last_number = False
        return
    step = number - column.number if is_number and not (is_after_pause or is_in_gap) else np.nan
    if column.kind == COUNTER:
        is_back = step * column.direction < 0
        is_fresh = step == step and column.has_last_number and (column.is_going_back or not is_back)
        column.is_going_back = is_back if abs(step) > 0 else column.is_going_back
        amount = column.step = step if is_fresh else column.step
    else:
        is_fresh, amount = is_number, number if is_number else column.number
        column.step = abs(step) if step == step else column.step
    _add(head, signals[np.uint32(level)], table, level, amount, row, is_fresh, is_live)
    if column.kind != COUNTER:
        s = column.first + TREND
        trend = signals[np.uint32(s)]
        note(trend, _sum(trend, table, s, step if step == step else 0.0))
        s, is_tested = column.first + STEP, is_live and _follows_itself(signals[np.uint32(level)])
        _add(head, signals[np.uint32(s)], table, s, column.step, row, abs(step) > 0, is_tested)
    column.has_last_number = is_number
    if is_number:
        column.number = number


@inlined
def _follows_itself(level: Any) -> bool:
    """If a number doesn't, a large step says no more than where it lands."""
    return level.steps * level.count <= _FOLLOWING * (level.squares * level.count - level.total**2)  # type: ignore[no-any-return]


@inlined
def _is_far_beyond(signal: Any, value: float) -> bool:
    """A number that is in an incident can still get worse, by a leap that dwarfs all that it has done so far."""
    reach = (WIDEST_MARGIN - 1) * (signal.high - signal.low)
    return signal.role == LEVEL and not signal.low - reach <= value <= signal.high + reach


@inlined
def _sum(signal: Any, table: Table, s: int, number: float) -> float:
    """Add a number to the open block, and return it in the signal's units."""
    value = min(max((number - signal.origin) / signal.unit, -_FARTHEST), _FARTHEST)
    table[OPEN, np.uint32(s)] += value
    return value


@inlined
def _add(
    head: Any, signal: Any, table: Table, s: int, number: float, row: int, is_fresh: bool, is_live: bool
) -> None:
    if number != number:
        return
    value = _sum(signal, table, s, number)
    if not is_fresh:
        return
    if is_live and not signal.low - signal.least <= value <= signal.high + signal.least * (
        signal.role != STEP
    ):
        is_up = value > signal.high
        is_listening = row >= signal.muted_until
        is_tested = (is_listening or _is_far_beyond(signal, value)) and table[ROWS, s] >= 2 * FIRST_READING
        if is_tested and (is_up or signal.role != STEP) and (signal.count or signal.role == STEP):
            news = row_news(signal, table, s, value, head.surprise)
            if news > 1:
                signal.fired, signal.fired_rows, signal.fired_by = BY_ROW, 1, news if is_up else -news
                head.has_fired = True
                if is_listening:
                    return
            off = (value - signal.centres[1]) / signal.reaches[1]
            if abs(off) > 1 and is_listening:
                signal.fired, signal.fired_rows, signal.fired_by = BY_WINDOW, RING // 2, off
                head.has_fired = True
    note(signal, value)


@inlined
def observe_mean(column: Any, signals: Records, table: Table, token: int, is_gap: bool) -> None:
    signal = signals[column.first]
    if token != MISSING:
        value = (float_of(token) - signal.origin) / signal.unit
        if is_gap:  # gaps count by their ratio, and one pause counts for little
            value = math.log1p(min(value, 2 * PAUSE))
        elif signal.count >= FIRST_READING:  # and so does one row that fits no cluster
            value = max(
                value,
                signal.total / signal.count - _WORST_FIT * math.sqrt(row_variance(signal, 0.0, 0.0)) - 1,
            )
        column.number = value
        note(signal, column.number)
    if column.number == column.number:
        table[OPEN, column.first] += column.number
