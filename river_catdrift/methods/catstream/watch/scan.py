"""The loop over rows: from each column's value to its signals. Rows and batches, live or replayed, all take it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import compiled, float_of, inlined, inner
from ....core.tokens import MISSING
from ..parameters import (
    MAX_PAIRS,
    NOVEL_ROWS,
    REPEAT_ROWS,
)
from .hours import close_hour
from .layout import (
    ABSENT,
    CATEGORY,
    CHANGED,
    FIRST_SLOT,
    GAP,
    HOUR,
    IGNORED,
    IS_AFTER_PAUSE,
    LABEL,
    MANY,
    MEAN,
    NOVEL,
    ODD,
    OPEN,
    PAIR_BASE,
    RING,
    SAME,
    TICK,
    UNREAD,
    UNSEEN,
    Records,
    Ring,
    Table,
)
from .numbers import note, observe_mean, observe_number
from .runs import judge_run
from .windows import tick

Flags = NDArray[np.bool_]


@compiled
def scan(
    heads: Records,
    columns: Records,
    signals: Records,
    table: Table,
    sums: Table,
    ring: Ring,
    odd: Flags,
    start: int,
    stop: int,
    is_live: bool,
    trace: Table,
) -> bool:
    """Pass rows of the ring through some columns. Returns False if a live row needs a signal that isn't there.

    Only live rows are tested, and not the first few. With a `trace`, each row's signals are written there, and
    no window is learned.
    """
    head = heads[0]
    for row in range(start, stop):
        place, last_place = row % RING, (row - 1) % RING
        for column in columns:
            token = ring[place, column.source]
            if not _look_up(column, signals, token, row < head.flooded_until) and is_live:
                head.unknown = column.source
                return False
        is_tested = is_live and row >= head.test_from
        hour, last_hour = ring[place, HOUR], ring[last_place, HOUR]
        if hour != last_hour and not len(trace):
            fewest = head.odd_hours if is_tested else np.inf
            for column in columns:
                for s in range(column.first, column.end * (column.source >= FIRST_SLOT)):
                    head.has_fired |= close_hour(signals[s], table, s, last_hour, hour, row, fewest)
        for column in columns:
            c = column.source
            if column.kind == MEAN:
                observe_mean(column, signals, table, ring[place, c], c == GAP)
            elif column.kind > IGNORED:
                table[OPEN, column.first + ODD] += odd[place, c]
                _observe(head, column, signals, table, ring, row, c, is_tested)
        if len(trace):
            for s in range(np.uint64(0), np.uint64(len(signals))):
                trace[row - start, s], table[OPEN, s] = table[OPEN, s], 0
        elif (row + 1) % TICK == 0:
            labels = columns[LABEL * is_live]
            head.has_fired |= tick(
                signals, table, sums, row + 1, head.surprise * is_tested, labels, head.mix_surprise
            )
    return True


@inlined
def _look_up(column: Any, signals: Records, token: int, is_flooded: bool) -> bool:
    """Find the signals of a row's value and pair. Returns False if one should be added first."""
    column.value = column.pair = -1
    if token == MISSING or column.kind == IGNORED or column.kind == MEAN:
        return True
    column.wanted = token
    if column.kind == UNREAD:  # where new attributes keep coming, one is read only when it comes again
        is_first, column.last = column.last == MISSING, token
        return is_first and is_flooded
    column.value = _find(signals, column.values, column.pairs, token)
    if column.value < 0:
        is_number = math.isfinite(float_of(token))
        if column.kind == CATEGORY and is_number:
            column.value = _find_rounded(signals, column.values, column.pairs, float_of(token))
        if column.value < 0:
            return not column.takes_values or (is_number and column.kind != CATEGORY)
    if column.has_order and column.last_id >= 0:
        column.wanted = column.last_id * PAIR_BASE + signals[column.value].id
        column.pair = _find(signals, column.pairs, column.end, column.wanted)
        return column.pair >= 0 or column.end - column.pairs >= MAX_PAIRS  # type: ignore[no-any-return]
    return True


@inlined
def _find(signals: Records, first: int, end: int, key: int) -> int:
    n_left = end - first
    while n_left > 1:  # by halves, without a branch to mispredict
        half = n_left >> 1
        first += half * (signals[np.uint64(first + half)].key <= key)
        n_left -= half
    return first if n_left and signals[np.uint64(first)].key == key else -1


@inner
def _find_rounded(signals: Records, first: int, end: int, number: float) -> int:
    """A fraction that went through a float32 is still the same value."""
    for s in range(first, end):
        if number % 1 and np.float32(float_of(signals[s].key)) == np.float32(number):
            return s
    return -1


@inlined
def _observe(
    head: Any, column: Any, signals: Records, table: Table, ring: Ring, row: int, c: int, is_live: bool
) -> None:
    token, first = ring[row % RING, c], column.first
    flag = column.value  # the signal whose runs are judged
    if token == MISSING:
        flag = first + ABSENT
        _is_first(signals[flag], row)
    else:
        if flag >= 0:
            token, column.last_id = signals[flag].key, signals[flag].id
            is_novel = _is_first(signals[flag], row)
            if column.pair >= 0:
                table[OPEN, column.pair] += 1
                is_novel |= _is_first(signals[column.pair], row)
            table[OPEN, first + NOVEL] += is_novel
        has_changed = (token != column.last) & (column.last != MISSING)
        is_measured = flag < 0 and column.kind > MANY
        table[OPEN, first + CHANGED] += has_changed and not is_measured
        if flag < 0 and column.kind == MANY:
            distance = _distance_back(ring, row, c)
            table[OPEN, first + SAME] += distance <= REPEAT_ROWS
            table[OPEN, first + NOVEL] += distance > NOVEL_ROWS
        elif is_measured and column.last != MISSING:
            flag = first + (CHANGED if has_changed else SAME)
        column.last = token
    if flag >= 0:
        table[OPEN, flag] += 1
        signal = signals[flag]
        if signal.last_row != row - 1 and signal.run:
            note(signal, signal.run)
            signal.run, signal.run_limit = 0, signal.high + 1
        signal.run, signal.last_row = signal.run + 1, row
        if signal.run >= signal.run_limit and is_live:
            judge_run(head, column, signals, table, flag, row)
    if column.kind > MANY:
        is_after_pause = ring[row % RING, IS_AFTER_PAUSE] != 0
        observe_number(head, column, signals, table, float_of(token), row, is_after_pause, is_live)


@inlined
def _is_first(signal: Any, row: int) -> bool:
    if signal.first_row == UNSEEN:
        signal.first_row = row
    return signal.first_row == row  # type: ignore[no-any-return]


@inner
def _distance_back(ring: Ring, row: int, c: int) -> int:
    for distance in range(1, NOVEL_ROWS + 1):
        if ring[(row - distance) % RING, c] == ring[row % RING, c]:
            return distance
    return NOVEL_ROWS + 1
