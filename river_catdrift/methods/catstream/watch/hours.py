"""Each hour against the same time of earlier days."""

from __future__ import annotations

import math
from typing import Any

from ....core.compiled import compiled, inner
from ..parameters import FEWEST_DEGREES, HABIT_DAYS, HOUR_FADE, LEAST_PACE, MARGIN, ODD_HOURS
from .chance import row_variance
from .layout import (
    BY_HOURS,
    CHANGED,
    HOUR_HIGH,
    HOUR_LATEST,
    HOUR_LOW,
    HOUR_ROWS,
    HOUR_SUM,
    HOUR_YOUNG_HIGH,
    HOUR_YOUNG_LOW,
    HOURS,
    LEVEL,
    MEAN_NOW,
    NO_HOUR,
    OPEN,
    PER_HOUR,
    ROWS,
    STEP,
    TICK,
    VALUE,
    Table,
)
from .swings import dependence

_CLEAR_COUNT = 2.0  # between the roots of two counts, which is four standard deviations of one


@compiled
def usual_range(signal: Any, table: Table, s: int, hour: int) -> tuple[float, float]:
    """The lowest and highest hourly mean within an hour of this time of day, which allows for summer time."""
    low, high = math.inf, -math.inf
    for near in range(hour - 1, hour + 2):
        base = HOURS + near % 24 * PER_HOUR
        low, high = min(low, table[base + HOUR_LOW, s]), max(high, table[base + HOUR_HIGH, s])
    return (0.0, 0.0) if signal.is_flag and low > high else (low, high)


@inner
def _oddness(signal: Any, table: Table, s: int, hour: int, mean: float) -> float:
    """How unusual an hourly mean is, from 0 up, signed by its direction."""
    low, high = usual_range(signal, table, s, hour)
    beyond = max(mean - high, low - mean)
    if low > high or beyond <= signal.least:
        return 0.0
    # What comes seldom leaves hours empty by chance.
    if signal.is_flag and high == 0 and signal.active_hours < HABIT_DAYS * 3:
        return 0.0
    spread = math.sqrt(row_variance(signal, table[MEAN_NOW, s], table[ROWS, s]))
    oddness = min(beyond / (high - low + spread / 4), 1.0 if signal.is_flag else 2.0)
    # Where this time of day is like any other, the windows are the better judge.
    lowest, highest = low, high
    for base in range(HOURS, HOURS + 24 * PER_HOUR, PER_HOUR):
        lowest, highest = min(lowest, table[base + HOUR_LOW, s]), max(highest, table[base + HOUR_HIGH, s])
    if high - low > 0.6 * (highest - lowest) and not signal.is_flag:
        n_swings = table[ROWS, s] / dependence(signal, table, s, 0, spread**2, 1.0, 0.0)[1]
        oddness *= min(n_swings / (2 * FEWEST_DEGREES), 1.0) ** 2 / 2
    return math.copysign(oddness, mean - high)


@inner
def _pace_oddness(signal: Any, table: Table, s: int, hour: int, spacing: float) -> float:
    """The same for the rows' spacing, where it is well beyond the usual and the counts are large enough to tell."""
    low, high = usual_range(signal, table, s, hour)
    nearest = min(max(spacing, low), high)
    is_clear = abs(math.exp(-spacing / 2) - math.exp(-nearest / 2)) > _CLEAR_COUNT
    if not low <= high or not is_clear or abs(spacing - nearest) < math.log(LEAST_PACE):
        return 0.0
    return math.copysign(min(abs(spacing - nearest) / (high - low + 0.1), 1.0), spacing - nearest)


@inner
def close_hour(
    signal: Any, table: Table, s: int, hour: int, next_hour: int, row: int, fewest: float, is_pace: bool
) -> bool:
    """End the hour before `row`. Returns whether the signal fired, for which it needs the `fewest` odd hours.

    If it `is_pace`, an hour is judged by the log of its rows' spacing, since the signal itself is blind to long gaps.
    """
    n_rows = table[HOUR_ROWS, s] + row % TICK
    mean = (table[HOUR_SUM, s] + table[OPEN, s]) / max(n_rows, 1)
    mean = -math.log(max(n_rows, 1)) if is_pace else mean
    table[HOUR_SUM, s], table[HOUR_ROWS, s] = -table[OPEN, s], -(row % TICK)
    if (
        hour == NO_HOUR
        or n_rows == 0
        or signal.role not in (VALUE, LEVEL, STEP, CHANGED)
        or not signal.longest
    ):
        return False
    # An hour counts as usual only from the next day, or it would excuse the hour after it.
    for near in range(hour, hour + 2):
        base = HOURS + near % 24 * PER_HOUR
        latest = table[base + HOUR_LATEST, s]
        if not math.isnan(latest):
            for low in (HOUR_LOW, HOUR_YOUNG_LOW):
                table[base + low, s] = min(table[base + low, s], latest)
            for high in (HOUR_HIGH, HOUR_YOUNG_HIGH):
                table[base + high, s] = max(table[base + high, s], latest)
    table[HOURS + hour % 24 * PER_HOUR + HOUR_LATEST, s] = mean
    if signal.first_hour == NO_HOUR or signal.first_hour > hour:
        signal.first_hour = hour
    is_known = hour - signal.first_hour >= 24 * HABIT_DAYS and signal.n_hours >= 6 * HABIT_DAYS
    oddness = 0.0
    if is_known:
        oddness = (
            _pace_oddness(signal, table, s, hour, mean) if is_pace else _oddness(signal, table, s, hour, mean)
        )
    signal.n_hours += 1
    signal.active_hours += mean > 0

    if signal.odd_hours < 0.3:  # an episode is over, and later ones must outdo it
        signal.odd_record, signal.odd_peak = max(signal.odd_record, signal.odd_peak), 0
        signal.odd_since, signal.odd_mask = row - int(n_rows), 0
    bit = 1 << hour % 24
    signal.odd_mask = signal.odd_mask | bit if abs(oddness) >= 0.5 else signal.odd_mask & ~bit
    count, bar = (
        signal.odd_hours + min(abs(oddness), fewest / ODD_HOURS),
        max(fewest, MARGIN * signal.odd_record),
    )
    fires = (
        row >= signal.muted_until and signal.odd_peak < bar <= count and signal.odd_since >= signal.test_from
    )
    signal.odd_peak = max(signal.odd_peak, count)
    signal.odd_hours = count * HOUR_FADE ** max(next_hour - hour, 1)
    if fires:
        signal.odd_mask |= bit
        signal.fired, signal.fired_rows = BY_HOURS, n_rows
        signal.fired_by = math.copysign(count / bar, oddness)
    return fires  # type: ignore[no-any-return]
