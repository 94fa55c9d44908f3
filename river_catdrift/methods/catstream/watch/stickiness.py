"""How many rows longer than by chance each column's values stay. One that hardly varies is like the others."""

from __future__ import annotations

import numpy as np

from ....core.compiled import compiled
from ....core.counts import Floats, median
from ..parameters import FEWEST_RUNS, KNOWN_ROWS, STICKIEST
from .layout import CATEGORY, CHANGED, MEAN_NOW, TOTAL, Records, Table
from .signals import Signals


def spread_stickiness(some: Signals, n_rows: int) -> None:
    """Give each signal that of its column."""
    own = np.full(len(some.columns), np.nan)
    n_varying, n_early = _measure(some.columns, some.table, own)
    known = own[own == own]
    usual = median(known) if len(known) > 2 else 0.0
    # While many of a young stream's columns are still making their first moves, one more is to be expected.
    if n_rows < KNOWN_ROWS and n_early > max(n_varying / 20, FEWEST_RUNS):
        usual = n_rows
    own[own != own] = usual
    some.signals["stickiness"] = some.by_signal(own)


@compiled
def _measure(columns: Records, table: Table, own: Floats) -> tuple[int, int]:
    """Write it where it is known. Returns the number of columns of categories, and of those that changed too seldom."""
    n_varying = n_early = 0
    for c in range(len(columns)):
        column, present, alike = columns[c], 0.0, 0.0
        if column.kind != CATEGORY:
            continue
        n_changes = table[TOTAL, column.first + CHANGED]
        n_varying, n_early = n_varying + 1, n_early + (0 < n_changes < FEWEST_RUNS)
        if n_changes >= FEWEST_RUNS:
            for s in range(column.values, column.pairs):
                present, alike = present + table[MEAN_NOW, s], alike + table[MEAN_NOW, s] ** 2
            longer = (present - alike / max(present, 1e-9)) / max(
                table[MEAN_NOW, column.first + CHANGED], 1e-9
            ) - 1
            own[c] = min(longer, STICKIEST) if longer > 0.5 else 0.0
    return n_varying, n_early
