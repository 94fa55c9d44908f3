"""The bar, turned into limits: how far a signal's mean over some rows may stray before it is news."""

from __future__ import annotations

import math
from typing import Any

from ....core.compiled import compiled, inner
from ....core.counts import Floats
from .bar import row_news, window_news
from .layout import LEVEL, MEAN_NOW, ROWS, TICK, TOTAL, Records, Table

_NEAREST, _FARTHEST, _HALVINGS = 1e-6, 1e9, 16


@compiled
def find_limits(signals: Records, table: Table, first_length: int, surprise: float, found: Floats) -> None:
    """Fill `found`, by side (down, up), length and signal. The `table` is spoilt."""
    for s in range(len(signals)):
        signal, n_rows = signals[s], table[ROWS, s]
        for side in range(2):
            sign, mean = 2.0 * side - 1, table[MEAN_NOW, s]
            room = (1 - mean if side else mean) if signal.is_flag else _FARTHEST
            # What is news in one row is news in many, however little is known of windows.
            by_row = math.inf
            if signal.role == LEVEL and signal.count:
                by_row = _least_move(signal, table, s, -1, sign, room, surprise)
            for at in range(found.shape[1]):
                width, limit = TICK << first_length + at, by_row
                if signal.shortest <= width <= min(signal.longest, n_rows) and sign * signal.direction >= 0:
                    table[ROWS, s] = n_rows + width  # the bar expects the window to have been added
                    wanted = surprise - math.log(max(width // 4, TICK << first_length))
                    limit = min(limit, _least_move(signal, table, s, first_length + at, sign, room, wanted))
                    table[ROWS, s] = n_rows
                found[side, at, s] = max(limit, signal.least)


@inner
def _least_move(
    signal: Any, table: Table, s: int, length: int, sign: float, room: float, surprise: float
) -> float:
    """By halving, on a log scale. A `length` of -1 is a single row."""
    near, far, move, mean = _NEAREST, math.inf, room, float(table[MEAN_NOW, s])
    for _ in range(_HALVINGS * (room > _NEAREST)):
        after = mean + sign * move
        if length < 0:
            news = row_news(signal, table, s, after, surprise)
        else:
            table[TOTAL, s] = mean * table[ROWS, s] + sign * move * (TICK << length)
            news = window_news(signal, table, s, length, mean, after, surprise)
        if news > 1:
            far = move
        elif far == math.inf:
            break
        else:
            near = move
        move = math.sqrt(near * far)
    return far
