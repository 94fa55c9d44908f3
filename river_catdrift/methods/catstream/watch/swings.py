"""A signal's own swings: how much more its earlier windows varied than chance allows, and how far they went."""

from __future__ import annotations

import math
from typing import Any

from ....core.compiled import compiled, inner
from ....core.counts import Floats
from ..parameters import (
    FEWEST_DEGREES,
    FEWEST_WINDOWS,
    SUPPORT,
)
from .chance import (
    TINY,
    overlap_of,
    row_variance,
    student_bar,
)
from .layout import (
    CHANGED,
    COUNT,
    HIGH,
    LOW,
    MEAN_NOW,
    N_LENGTHS,
    PER_LENGTH,
    ROWS,
    SQUARES,
    STEP,
    TICK,
    TREND,
    WINDOWS,
    Records,
    Table,
)


@inner
def n_windows(table: Table, s: int, length: int) -> float:
    """How many of the earlier windows fit side by side."""
    return table[WINDOWS + length * PER_LENGTH + COUNT, s] / min(1 << length, 4)  # type: ignore[no-any-return]


@inner
def stickiness(signal: Any, variance: float, n_rows: float) -> float:
    """How many rows say as much as an independent one, judging by neighbours alone."""
    if signal.role in (STEP, TREND, CHANGED) or not signal.count:
        return 1.0
    steps = 2 * (signal.count + 1) / n_rows if signal.is_flag else signal.steps / signal.count
    correlation = 1 - steps / (2 * variance)
    is_clear = correlation * math.sqrt(n_rows) > 3
    return (1 + correlation) / max(1 - correlation, 1 / n_rows) if is_clear else 1.0


@inner
def dependence(
    signal: Any, table: Table, s: int, length: int, variance: float, bar: float, move: float
) -> tuple[float, float, int]:
    """How much more windows of a length vary than independent rows would make them.

    Returns that excess, as a multiple of their variance and times Student's bar; the signal's longest swing in
    rows; and the longest length that is known, or -1. Few windows say little, so shorter ones then fill in.
    Those have already learned some of the latest window, so its `move` is taken out of them.
    """
    n_rows, known = max(table[ROWS, s], 1.0), -1
    swing = sticky = stickiness(signal, variance, n_rows)
    while known + 1 < N_LENGTHS and n_windows(table, s, known + 1) >= FEWEST_WINDOWS:
        known += 1
        ratio, noise = variance_ratio(signal, table, s, known, variance, length, move)
        swing = max(swing, ratio / (1 + noise))
    if known < 0:
        return 0.0, swing, known
    degrees, reach = max(n_rows / swing, FEWEST_DEGREES), min(length, known)
    ratio, noise = variance_ratio(signal, table, s, reach, variance, length, move)
    most, own = ratio * (1 + noise) - 1, ratio - 1
    # Each length adds what it clearly shows beyond the shorter ones, with the doubt that its few windows leave.
    shown = min(sticky - 1, (TICK << reach) - 1.0)
    excess = student_bar(bar, degrees) * shown
    for shorter in range(reach + 1):
        ratio, noise = variance_ratio(signal, table, s, shorter, variance, length, move)
        if ratio > (1 + shown) * (1 + noise):
            excess += student_bar(bar, min(1.5 * n_windows(table, s, shorter), degrees)) * (ratio - 1 - shown)
            shown = ratio - 1
    if shown > 0.5:
        excess = excess * min(max(most, 0.0) / shown, 1.0) + bar * max(own - shown, 0.0)
    return excess, swing, known


@inner
def variance_ratio(
    signal: Any, table: Table, s: int, length: int, variance: float, tested: int, move: float
) -> tuple[float, float]:
    """The variance of earlier windows over that of independent rows, and by what share chance could raise that."""
    base, n_seen = WINDOWS + length * PER_LENGTH, n_windows(table, s, length)
    own = table[base + SQUARES, s] / table[base + COUNT, s] / (1.0 if signal.is_flag else variance)
    spoilt = min(max((1 << tested) / (1 << length) - 1, 0) / n_seen, 0.5)
    own = max(own - spoilt * (1 - spoilt) * move**2 / variance, own / 4)
    return own * (TICK << length) / overlap_of(signal), 2.5 * math.sqrt(2 / n_seen)


@inner
def record_of(table: Table, s: int, length: int, before: float, move: float) -> float:
    """How far earlier windows have gone from the mean, in the direction of a move."""
    base = WINDOWS + length * PER_LENGTH
    return max(table[base + HIGH, s] - before if move > 0 else before - table[base + LOW, s], TINY)


@compiled
def swings(signals: Records, table: Table, found: Floats) -> None:
    """Find for each signal how many rows say as little as one independent row would, at worst."""
    for s in range(len(signals)):
        variance = row_variance(signals[s], table[MEAN_NOW, s], table[ROWS, s])
        found[s] = dependence(signals[s], table, s, 0, variance, SUPPORT, 0.0)[1]
