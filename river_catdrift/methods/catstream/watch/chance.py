"""What chance alone can do: the bars for independent rows, and the records that they set."""

from __future__ import annotations

import math
from typing import Any

from ....core.compiled import compiled, inner
from ..parameters import (
    HIGHEST_BAR,
    MARGIN,
)
from .layout import (
    CHANGED,
    STEP,
)

TINY = 1e-12
HEAVY = 1.2  # times the record that is expected of a normal variable
OVERLAP = 1.6  # two steps in a row share a value, so even those of independent rows go together this much


@inner
def normal_bar(surprise: float) -> float:
    """The squared z that a normal variable passes with a chance of exp(-surprise)."""
    return max(2 * surprise - math.log(math.pi * max(surprise, 1.0)), 1.0)


@inner
def student_bar(bar: float, degrees: float, highest: float = HIGHEST_BAR) -> float:
    """The squared t that is as unlikely as the squared z `bar`, by Wallace's approximation."""
    return min(degrees * math.expm1(min(bar / max(degrees - 0.5, 0.5), 50.0)), max(highest**2, 2 * bar))


@inner
def expected_record(n_tries: float) -> float:
    """About the highest of so many normal variables."""
    return math.sqrt(normal_bar(math.log(max(n_tries, 4.0))))


@inner
def margin(record: float, n_seen: float, bar: float, is_dependent: bool, widest: float) -> float:
    """How many times further out than the record news must lie. `record` is in standard deviations."""
    expected = expected_record(n_seen)
    heaviness = record / expected
    extrapolated = (math.sqrt(bar) / expected) ** min(heaviness, 3.0) if heaviness > HEAVY else 0.0
    return max(min(extrapolated, widest), MARGIN * is_dependent)


@inner
def divergence(share: float, expected: float) -> float:
    present = share * math.log(share / expected) if share > TINY else 0.0
    return present + ((1 - share) * math.log((1 - share) / (1 - expected)) if share < 1 - TINY else 0.0)


@compiled
def row_variance(signal: Any, mean: float, n_rows: float) -> float:
    if signal.is_flag:
        return max(mean * (1 - mean), 1 / max(n_rows, 4.0))
    n = _n_singles(signal, n_rows)
    return max(signal.squares / n - (signal.total / n) ** 2, TINY)


@inner
def _n_singles(signal: Any, n_rows: float) -> float:
    """Of a number's steps, only those that aren't 0 are counted singly."""
    return max(n_rows if signal.role == STEP else 1.0, signal.count, 1.0)


@inner
def skewed_bar(signal: Any, bar: float, move: float, n_rows: float, width: float) -> float:
    """A mean's bar is higher on the side of its rows' long tail, by Wilson and Hilferty's cube."""
    if signal.is_flag:
        return bar
    n = _n_singles(signal, n_rows)
    mean, variance = signal.total / n, row_variance(signal, 0.0, n_rows)
    skew = (signal.cubes / n - 3 * mean * variance - mean**3) / variance**1.5
    skew = min(skew * math.copysign(1, move) / math.sqrt(width / overlap_of(signal)), 3.0)
    return (
        bar if not skew > 0.01 else (2 / skew * ((1 + skew * (math.sqrt(bar) - skew / 6) / 6) ** 3 - 1)) ** 2
    )


@inner
def score(signal: Any, before: float, n_before: float, after: float, n_after: float) -> float:
    """The squared z of the difference of two means, if rows were independent. For a flag, that is the G-test."""
    overlap = overlap_of(signal)
    if not signal.is_flag:
        variance = overlap * row_variance(signal, before, n_before) * (1 / n_after + 1 / n_before)
        return (after - before) ** 2 / variance
    both = (before * n_before + after * n_after) / (n_before + n_after)
    if not TINY < both < 1 - TINY:
        return 0.0
    return 2 * (n_after * divergence(after, both) + n_before * divergence(before, both)) / overlap


@inner
def overlap_of(signal: Any) -> float:
    return OVERLAP if signal.role == STEP or signal.role == CHANGED else 1.0
