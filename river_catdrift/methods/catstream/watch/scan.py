"""The loop over rows: from each column's value to its signals. Rows and batches, live or replayed, all take it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....core.compiled import compiled, float_of, inlined, inner
from ....core.tokens import MISSING
from ..parameters import (
    MAX_PAIRS,
    NOVEL_ROWS,
    REPEAT_ROWS,
)
from .hours import close_hour
from .intake import advance, enter
from .layout import (
    ABSENT,
    CATEGORY,
    CHANGED,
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
    VISIT,
    Flags,
    Records,
    Ring,
    Table,
)
from .numbers import observe_mean, observe_number
from .runs import extend_run, judge_run
from .windows import tick


@compiled
def scan(
    heads: Records,
    columns: Records,
    signals: Records,
    table: Table,
    sums: Table,
    ring: Ring,
    odd: Flags,
    is_odd: Flags,
    trace: Table,
    rows: bytes,
    start: int,
    stop: int,
) -> bool:
    """Pass some of the live `rows` through the columns, or if there are none, rows that are in the ring.

    Only live rows are tested, and not the first few. The loop returns True as soon as one needs attention, or needs
    a signal that isn't there. With a `trace`, each row's signals are written there, and no window is learned.

    This is the only way in, since Numba would optimize all of it again for each other one.
    """
    head, is_live = heads[0], len(rows) > 0
    for at in range(start, stop):
        row = head.n_rows if is_live else at
        if is_live:
            enter(head, ring, odd, is_odd, rows, at)
        if is_live and row < head.read_from:
            if advance(head, ring):
                return True
            continue
        place, last_place = np.uint64(row % RING), (row - 1) % RING
        for column in columns:
            token = ring[place, np.uint32(column.source)]
            if not _look_up(column, signals, token, row < head.flooded_until) and is_live:
                head.unknown = column.source
                return True
        is_tested = is_live and row >= head.test_from
        hour, last_hour = ring[place, HOUR], ring[last_place, HOUR]
        if hour != last_hour and not len(trace):
            fewest = head.odd_hours if is_tested else np.inf
            for column in columns:
                for s in range(column.first, column.end * (column.source >= GAP)):
                    head.has_fired |= close_hour(
                        signals[s], table, s, last_hour, hour, row, fewest, column.source == GAP
                    )
        for column in columns:
            c = np.uint32(column.source)
            if column.kind == MEAN:
                observe_mean(column, signals, table, ring[place, c], c == GAP)
            elif column.kind > IGNORED:
                _count(table, column.first + ODD, odd[place, c])
                _observe(head, column, signals, table, ring, row, ring[place, c], is_tested)
        if len(trace):
            for s in range(np.uint64(0), np.uint64(len(signals))):
                trace[row - start, s], table[OPEN, s] = table[OPEN, s], 0
        elif (row + 1) % TICK == 0:
            labels = columns[(VISIT if columns[VISIT * is_live].kind == CATEGORY else LABEL) * is_live]
            head.has_fired |= tick(
                signals, table, sums, row + 1, head.surprise * is_tested, labels, head.mix_surprise
            )
        if is_live and advance(head, ring):
            return True
    return False


@inlined
def _count(table: Table, s: int, is_on: bool) -> None:
    table[OPEN, np.uint32(s)] += np.float32(is_on)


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
    head: Any, column: Any, signals: Records, table: Table, ring: Ring, row: int, token: int, is_live: bool
) -> None:
    first, flag = column.first, column.value  # the signal whose runs are judged
    if token == MISSING:
        flag = first + ABSENT
        _is_first(signals[np.uint32(flag)], row)
    else:
        if flag >= 0:
            signal = signals[np.uint32(flag)]
            token, column.last_id, is_novel = signal.key, signal.id, _is_first(signal, row)
            if column.pair >= 0:
                _count(table, column.pair, column.pair >= 0)
                is_novel |= _is_first(signals[np.uint32(column.pair)], row)
            if is_novel:
                _count(table, first + NOVEL, is_novel)
        has_changed = (token != column.last) & (column.last != MISSING)
        is_measured = flag < 0 and column.kind > MANY
        _count(table, first + CHANGED, has_changed & (not is_measured))
        if flag < 0 and column.kind == MANY:
            distance = _distance_back(ring, row, column.source)
            _count(table, first + SAME, distance <= REPEAT_ROWS)
            _count(table, first + NOVEL, distance > NOVEL_ROWS)
        elif is_measured and column.last != MISSING:
            flag = first + (CHANGED if has_changed else SAME)
        column.last = token
    if flag >= 0:
        _count(table, flag, flag >= 0)
        signal = signals[np.uint32(flag)]
        extend_run(signal, row)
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
