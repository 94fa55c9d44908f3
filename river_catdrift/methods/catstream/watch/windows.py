"""The sums of the last 8, 16, 32 ... rows of every signal, and what earlier windows of each length were like."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....core.compiled import inlined, inner
from .bar import mix_news, note_reach, window_news
from .chance import normal_bar
from .layout import (
    AGE,
    BLOCKS,
    BY_WINDOW,
    COUNT,
    HIGH,
    HOUR_ROWS,
    HOUR_SUM,
    IS_FLAG,
    LEVEL,
    LOW,
    MEAN_NOW,
    N_BLOCKS,
    N_LENGTHS,
    N_TIERS,
    OPEN,
    PER_LENGTH,
    RING,
    ROWS,
    SCALE,
    SQUARES,
    TICK,
    TOTAL,
    TREND,
    WINDOWS,
    YOUNG_HIGH,
    YOUNG_LOW,
    Records,
    Table,
)


@inner
def block_row(tier: int, n_rows: int, back: int) -> int:
    """Where the table holds the block that lies `back` blocks before the tier's last complete one."""
    return BLOCKS + tier * N_BLOCKS + ((n_rows // TICK >> tier) - back) % N_BLOCKS


@inlined
def _all(table: Table) -> range:
    """Unsigned indices spare a loop the check for negative ones, which lets it run on vectors."""
    return range(np.uint64(0), np.uint64(table.shape[1]))


@inner
def tick(
    signals: Records,
    table: Table,
    sums: Table,
    n_rows: int,
    surprise: float,
    labels: Any,
    mix_surprise: float,
) -> bool:
    """Close a block of the signals, and return whether any fired. `sums` is scratch space."""
    span, newest = _all(table), block_row(0, n_rows, 0)
    for s in span:
        table[newest, s] = table[OPEN, s]
        table[OPEN, s] = 0
    for total in (TOTAL, HOUR_SUM):
        for s in span:
            table[total, s] += table[newest, s]
    for count in (ROWS, HOUR_ROWS, AGE):
        for s in span:
            table[count, s] += np.float32(TICK)
    for s in span:
        table[MEAN_NOW, s] = table[TOTAL, s] / table[ROWS, s]
    # A flag's swings are learned relative to its variance, so that they still hold when its share has changed.
    for s in span:
        variance = table[MEAN_NOW, s] * (np.float32(1) - table[MEAN_NOW, s])
        floor = np.float32(1) / table[ROWS, s]
        table[SCALE, s] = (variance if variance > floor else floor) if table[IS_FLAG, s] else np.float32(1)
    n_tiers = 1
    while n_tiers < N_TIERS and n_rows % (TICK << n_tiers) == 0:
        whole = block_row(n_tiers, n_rows, 0)
        later, earlier = block_row(n_tiers - 1, n_rows, 0), block_row(n_tiers - 1, n_rows, 1)
        for s in span:
            table[whole, s] = table[later, s] + table[earlier, s]
        n_tiers += 1

    for s in range(len(signals) * (n_rows % RING == 0)):
        if signals[s].role == LEVEL:
            note_reach(signals[s], table, s)

    has_fired = False
    for length in range(min(n_tiers + 2, N_LENGTHS)):
        tier, n_blocks = max(length - 2, 0), min(1 << length, 4)
        for window in range(2):  # the latest, and the one before it
            for s in span:
                sums[window, s] = 0
            for back in range(window * n_blocks, (window + 1) * n_blocks):
                block = block_row(tier, n_rows, back)
                for s in span:
                    sums[window, s] += table[block, s]
        _learn(table, sums, length)
        if surprise > 0:
            has_fired |= _test(signals, table, sums, length, n_rows, surprise)
            has_fired |= _test_mix(
                signals, table, sums, labels.values, labels.pairs, length, n_rows, mix_surprise
            )
    return has_fired


@inner
def _test_mix(
    signals: Records,
    table: Table,
    sums: Table,
    first: int,
    end: int,
    length: int,
    n_rows: int,
    surprise: float,
) -> bool:
    """The clusters' shares are also tested as one, since a class is often several clusters."""
    width = TICK << length
    n_before = table[ROWS, first] - width if end - first > 2 else 0.0
    if n_before < max(width, 4 * TICK) or n_rows < signals[first].muted_until:
        return False
    surprise -= math.log(max(width // 4, TICK))
    pearson, moved, leader, farthest, n_used = 0.0, 0.0, first, 0.0, 0
    for s in range(first, end):
        off = sums[0, s] - width * table[MEAN_NOW, s]
        part = off * off / (width * table[MEAN_NOW, s]) if table[MEAN_NOW, s] > 0 else 0.0
        pearson, moved, n_used = pearson + part, moved + max(off, 0.0), n_used + (table[MEAN_NOW, s] > 0)
        if part > farthest:
            leader, farthest = s, part
    if (
        pearson * table[ROWS, first] / n_before < surprise + n_used
        or moved * table[ROWS, first] / n_before < signals[first].least * width
    ):
        return False
    news = mix_news(signals, table, sums[0], first, end, length, n_used - 1, surprise)
    if news > max(abs(signals[leader].fired_by), 1.0):
        move = sums[0, leader] - width * table[MEAN_NOW, leader]
        signal = signals[leader]
        signal.fired, signal.fired_rows, signal.fired_by = BY_WINDOW, width, math.copysign(news, move)
    return news > 1


@inner
def _learn(table: Table, sums: Table, length: int) -> None:
    """A window is learned once it no longer overlaps the one that is tested."""
    span, base = _all(table), WINDOWS + length * PER_LENGTH
    per_row, oldest = np.float32(1 / (TICK << length)), np.float32(2 * TICK << length)
    for s in span:
        sums[1, s] = sums[1, s] * per_row if table[AGE, s] >= oldest else np.float32(np.nan)
    for s in span:
        table[base + COUNT, s] += np.float32(sums[1, s] == sums[1, s])
    for s in span:
        off = sums[1, s] - table[MEAN_NOW, s]
        table[base + SQUARES, s] += off * off / table[SCALE, s] if off == off else np.float32(0)
    for low in (base + LOW, base + YOUNG_LOW):
        for s in span:
            table[low, s] = sums[1, s] if sums[1, s] < table[low, s] else table[low, s]
    for high in (base + HIGH, base + YOUNG_HIGH):
        for s in span:
            table[high, s] = sums[1, s] if sums[1, s] > table[high, s] else table[high, s]


@inner
def _test(
    signals: Records,
    table: Table,
    sums: Table,
    length: int,
    n_rows: int,
    surprise: float,
) -> bool:
    span, base, width = _all(table), WINDOWS + length * PER_LENGTH, TICK << length
    surprise -= math.log(max(width // 4, TICK))  # so many rows lie between two tests
    # Most windows are so near the mean that nothing more needs working out.
    per_row, near, n_far = np.float32(1 / width), np.float32(normal_bar(surprise) / 3), np.int32(0)
    for s in span:
        off = sums[0, s] * per_row - table[MEAN_NOW, s]
        is_far = off * off * table[base + COUNT, s] >= near * table[base + SQUARES, s] * table[SCALE, s]
        is_record = (sums[0, s] * per_row > table[base + HIGH, s]) | (
            sums[0, s] * per_row < table[base + LOW, s]
        )
        is_far |= is_record & (table[IS_FLAG, s] == 0)
        sums[1, s] = np.float32(is_far & (off != 0) & (table[ROWS, s] >= np.float32(2 * width)))
        n_far += np.int32(sums[1, s])
    has_fired = False
    for s in range(len(signals) * (n_far > 0)):
        signal = signals[s]
        if not sums[1, s] or n_rows - width < signal.test_from or n_rows < signal.muted_until:
            continue
        after = np.float64(sums[0, s]) / width
        before = (np.float64(table[TOTAL, s]) - sums[0, s]) / (table[ROWS, s] - width)
        before = min(max(before, 0.0), 1.0) if signal.is_flag else before
        move = after - before
        if (
            signal.shortest <= width <= signal.longest
            and abs(move) * (width if signal.role == TREND else 1) > signal.least
            and move * signal.direction >= 0
        ):
            news = window_news(signal, table, s, length, before, after, surprise - signal.leeway)
            if news > max(abs(signal.fired_by), 1.0):
                signal.fired, signal.fired_rows, signal.fired_by = BY_WINDOW, width, math.copysign(news, move)
                has_fired = True
    return has_fired
