"""When a run of one value is news: a value never seen, or one that stays for too long."""

from __future__ import annotations

import math
from typing import Any

from ....core.compiled import inlined, inner
from ..parameters import (
    CLOSED_ROWS,
    CONSTANT_ROWS,
    RARE_VALUE,
    STICKIEST,
)
from .bar import longest_usual_run
from .layout import (
    ABSENT,
    BY_RUN,
    CHANGED,
    MEAN_NOW,
    NEVER,
    ROWS,
    TOTAL,
    UNSEEN,
    VALUE,
    Records,
    Table,
)


@inlined
def extend_run(signal: Any, row: int) -> None:
    """A flag is on in this row. Whether that ends its last run is often mere chance, so nothing branches on it."""
    is_over = (signal.last_row != row - 1) & (signal.run > 0)
    length = signal.run * is_over
    signal.count += is_over
    signal.total += length
    signal.squares += length * length
    if length > max(signal.young_high, 0.0):
        signal.high, signal.young_high = max(signal.high, length), length
    signal.run_limit += is_over * (int(max(signal.high, 0.0)) + 1 - signal.run_limit)
    signal.run, signal.last_row = signal.run - length + 1, row


@inner
def judge_run(head: Any, column: Any, signals: Records, table: Table, s: int, row: int) -> None:
    signal, n_rows = signals[s], max(table[ROWS, s], 1.0)
    start = row + 1 - signal.run
    if not signal.has_runs or start < head.test_from:
        signal.run_limit = NEVER
    elif signal.first_row == start:
        signal.run_limit = _rows_to_tell_new(head, column, signals, table, s, row)
    else:
        is_tested = start >= signal.test_from and row >= signal.muted_until
        signal.run_limit = longest_usual_run(signal, n_rows, head.surprise) if is_tested else NEVER
    if signal.run >= signal.run_limit:
        signal.fired, signal.fired_rows, signal.fired_by, signal.run_limit = BY_RUN, signal.run, 1, NEVER
        head.has_fired = True


@inner
def _rows_to_tell_new(head: Any, column: Any, signals: Records, table: Table, s: int, row: int) -> int:
    """One row with a value never seen is news, unless this stream keeps bringing such values."""
    n_rows, changes = max(table[ROWS, s], 2.0), table[MEAN_NOW, column.first + CHANGED]
    is_constant = changes == 0 and table[MEAN_NOW, column.first + ABSENT] < 1
    n_rare = 0
    for value in range(column.values, column.pairs):
        n_rare += (
            value != s
            and signals[value].first_row != UNSEEN
            and _is_rare(signals[value], table[TOTAL, value])
        )
    is_closed = head.strays[0] < row // 4 and n_rare < 2
    if signals[s].role == VALUE and signals[s].stickiness <= STICKIEST:
        if signals[s].run == 1 and not is_constant:
            head.strays[0], head.strays[1] = head.strays[1], row
        if (n_rows >= CLOSED_ROWS and (is_closed or is_constant)) or (
            n_rows >= CONSTANT_ROWS and is_closed and is_constant
        ):
            return 1
    # Where values stick, a run of a new one says no more than a row does, until all the others keep coming back.
    is_open = signals[s].role == VALUE and not (is_closed and n_rare == 0 and n_rows >= CONSTANT_ROWS)
    needed = head.surprise * (1 + (signals[s].role == ABSENT)) / math.log(n_rows)
    return int(2 + max(needed - 1, 0) * (1 + 4 * signals[s].stickiness * is_open))


@inlined
def _is_rare(signal: Any, n_rows: float) -> bool:
    return n_rows < RARE_VALUE * (2 + 2 * signal.stickiness) and signal.count < RARE_VALUE  # type: ignore[no-any-return]
