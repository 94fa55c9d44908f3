"""The one test: is a mean over some rows news, given what earlier stretches of that length did?

News is unlikely among independent rows, and also lies beyond the swings that the signal has shown. So a sticky,
wandering or cyclic signal raises its own bar, and no unit or offset can change it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....core.compiled import compiled
from ....core.counts import Floats
from ..parameters import (
    CAUTION,
    FEWEST_DEGREES,
    FEWEST_RUNS,
    FEWEST_WINDOWS,
    HIGHEST_BAR,
    MARGIN,
    WIDEST_MARGIN,
)
from .layout import (
    COUNT,
    HIGH,
    LOW,
    MEAN_NOW,
    N_LENGTHS,
    NEVER,
    PER_LENGTH,
    ROWS,
    SQUARES,
    STEP,
    TICK,
    WINDOWS,
    Records,
    Table,
)

TINY = 1e-12


@compiled
def normal_bar(surprise: float) -> float:
    """The squared z that a normal variable passes with a chance of exp(-surprise)."""
    return max(2 * surprise - math.log(math.pi * max(surprise, 1.0)), 1.0)


@compiled
def student_bar(bar: float, degrees: float) -> float:
    """The squared t that is as unlikely as the squared z `bar`, by Wallace's approximation."""
    return min(degrees * math.expm1(min(bar / max(degrees - 0.5, 0.5), 50.0)), max(HIGHEST_BAR**2, bar))


@compiled
def margin(record: float, n_seen: float, bar: float, is_dependent: bool) -> float:
    """How many times further out than the record news must lie. `record` is in standard deviations."""
    expected = math.sqrt(normal_bar(math.log(max(n_seen, 4.0))))
    heaviness = record / expected
    extrapolated = (math.sqrt(bar) / expected) ** min(heaviness, 3.0) if heaviness > 1.2 else 0.0
    return max(min(extrapolated, WIDEST_MARGIN), MARGIN * is_dependent)


@compiled
def divergence(share: float, expected: float) -> float:
    present = share * math.log(share / expected) if share > TINY else 0.0
    return present + ((1 - share) * math.log((1 - share) / (1 - expected)) if share < 1 - TINY else 0.0)


@compiled
def row_variance(signal: Any, mean: float, n_rows: float) -> float:
    if signal.is_flag:
        return max(mean * (1 - mean), TINY)
    # Only the steps of a number that moved are counted singly.
    n = max(n_rows if signal.role == STEP else signal.count, signal.count, 1.0)
    return max(signal.squares / n - (signal.total / n) ** 2, TINY)  # type: ignore[no-any-return]


@compiled
def score(signal: Any, before: float, n_before: float, after: float, n_after: float) -> float:
    """The squared z of the difference of two means, if rows were independent. For a flag, that is the G-test."""
    if not signal.is_flag:
        return (after - before) ** 2 / (row_variance(signal, before, n_before) * (1 / n_after + 1 / n_before))
    both = (before * n_before + after * n_after) / (n_before + n_after)
    if not TINY < both < 1 - TINY:
        return 0.0
    return 2 * (n_after * divergence(after, both) + n_before * divergence(before, both))


@compiled
def n_windows(table: Table, s: int, length: int) -> float:
    """How many of the earlier windows fit side by side."""
    return table[WINDOWS + length * PER_LENGTH + COUNT, s] / min(1 << length, 4)  # type: ignore[no-any-return]


@compiled
def excess(table: Table, s: int, length: int, variance: float) -> float:
    """The variance of earlier windows beyond that of independent rows, as a multiple of that, and less its noise."""
    base = WINDOWS + length * PER_LENGTH
    ratio = table[base + SQUARES, s] / table[base + COUNT, s] * (TICK << length) / variance
    return max(ratio - 1 - 2.5 * math.sqrt(2 / n_windows(table, s, length)), 0.0)  # type: ignore[no-any-return]


@compiled
def dependence(table: Table, s: int, length: int, variance: float) -> tuple[float, float, int]:
    """The excess at a length of window, the highest at any, and the longest length at which it is known, or -1."""
    here, highest, known = 0.0, 0.0, -1
    while known + 1 < N_LENGTHS and n_windows(table, s, known + 1) >= FEWEST_WINDOWS:
        known += 1
        found = excess(table, s, known, variance)
        here, highest = found if known <= length else here, max(highest, found)
    return here, highest, known


@compiled
def window_news(
    signal: Any, table: Table, s: int, length: int, before: float, after: float, surprise: float
) -> float:
    """How many times the bar a window's mean lies from the mean before it."""
    width, move = TICK << length, after - before
    n_before = table[ROWS, s] - width
    variance = row_variance(signal, before, n_before)
    here, highest, known = dependence(table, s, length, variance)
    if known < 0 or n_before < width or (known < length and here > 0):
        return 0.0
    bar = normal_bar(surprise)
    degrees = min(
        1.5 * n_windows(table, s, min(length, known)), max(n_before / (1 + highest), FEWEST_DEGREES)
    )
    news = score(signal, before, n_before, after, width) / (bar + student_bar(bar, degrees) * here)
    if known >= length and (here > 0 or not signal.is_flag):
        base = WINDOWS + length * PER_LENGTH
        record = max(table[base + HIGH, s] - before if move > 0 else before - table[base + LOW, s], TINY)
        spread = math.sqrt(max(table[base + SQUARES, s] / table[base + COUNT, s], variance / width))
        reach = record * margin(record / spread, 2 * n_windows(table, s, length), bar, here > 0)
        news = min(news, (move / max(reach, TINY)) ** 2)
    return news


@compiled
def supports(
    signals: Records, table: Table, before: Floats, n_before: Floats, after: Floats, n_after: int
) -> Floats:
    """For each signal, the signed squared z of a mean over `n_after` rows, allowing for its usual swings."""
    found, length = np.zeros(len(signals)), max(int(math.log2(n_after / TICK) + 0.5), 0)
    for s, signal in enumerate(signals):
        move = after[s] - before[s]
        if n_before[s] >= TICK and abs(move) > signal.least + 1e-6 and move * signal.direction >= 0:
            here, _, known = dependence(table, s, length, row_variance(signal, before[s], n_before[s]))
            # Beyond the lengths that are known, swings are taken to go on growing.
            inflation = 1 + CAUTION * here * min(n_after / (TICK << min(length, max(known, 0))), 8)
            found[s] = math.copysign(
                score(signal, before[s], n_before[s], after[s], n_after) / inflation, move
            )
    return found


@compiled
def swings(signals: Records, table: Table) -> Floats:
    """For each signal, how many rows say as little as one independent row would, at worst."""
    found = np.ones(len(signals))
    for s, signal in enumerate(signals):
        found[s] += dependence(table, s, 0, row_variance(signal, table[MEAN_NOW, s], table[ROWS, s]))[1]
    return found


@compiled
def row_news(signal: Any, table: Table, s: int, value: float, surprise: float) -> float:
    """How many times the bar one number lies from the earlier ones."""
    if signal.role == STEP:  # the size of a step has no centre but 0
        mean, variance = 0.0, signal.squares / max(signal.count, 1.0)
        degrees = signal.count
    else:
        mean, variance = signal.total / max(signal.count, 1.0), row_variance(signal, 0.0, 0.0)
        degrees = max(signal.count / (1 + dependence(table, s, 0, variance)[1]), FEWEST_DEGREES)
    move, bar = value - mean, normal_bar(surprise)
    record = max(signal.high - mean if move > 0 else mean - signal.low, TINY)
    spread = math.sqrt(max(variance, TINY))
    reach = record * margin(record / spread, signal.count, bar, degrees < signal.count / 2)
    return (move / max(spread * math.sqrt(student_bar(bar, degrees)), reach, signal.least)) ** 2  # type: ignore[no-any-return]


@compiled
def longest_usual_run(signal: Any, n_rows: float, surprise: float) -> int:
    """The length from which a flag's run is news."""
    n_runs, n_hits = signal.count, signal.total
    if n_runs < FEWEST_RUNS:
        return NEVER
    surprise -= math.log(max(n_rows / n_runs, 1.0))  # there is one test for each run
    stay = min(min(n_hits / n_rows, (n_hits - n_runs + 2) / (n_hits + 2)), 1 - 1e-6)
    mean, bar = n_hits / n_runs, normal_bar(surprise)
    spread = math.sqrt(max(signal.squares / n_runs - mean**2, TINY))
    record = signal.high - mean
    reach = max(
        spread * math.sqrt(student_bar(bar, n_runs - 1)), record * margin(record / spread, n_runs, bar, True)
    )
    return int(min(max(1 - surprise / math.log(stay), mean + reach, MARGIN * signal.high) + 1, NEVER))
