"""The loop over rows: from each column's value to its signals. Rows and batches, live or replayed, all take it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import CELL
from ....core.compiled import compiled, float_of, inlined, inner, spliced, token_of
from ....core.tokens import MISSING
from ..parameters import (
    CLOSED_ROWS,
    CONSTANT_ROWS,
    FIRST_READING,
    MAX_PAIRS,
    NOVEL_ROWS,
    PAUSE,
    RARE_VALUE,
    REPEAT_ROWS,
    STICKIEST,
)
from .bar import longest_usual_run, row_news
from .hours import close_hour
from .layout import (
    ABSENT,
    BY_ROW,
    BY_RUN,
    BY_WINDOW,
    CATEGORY,
    CHANGED,
    CHUNK,
    COUNTER,
    FIRST_SLOT,
    FIT,
    GAP,
    HOUR,
    IGNORED,
    IS_AFTER_PAUSE,
    LABEL,
    LEVEL,
    MANY,
    MEAN,
    MEAN_NOW,
    N_CHUNKS,
    NEVER,
    NOVEL,
    ODD,
    OPEN,
    PAIR_BASE,
    RING,
    ROWS,
    SAME,
    STEP,
    TICK,
    TIME,
    TOTAL,
    TREND,
    UNREAD,
    UNSEEN,
    VALUE,
    Records,
    Ring,
    Table,
)
from .windows import tick

Flags = NDArray[np.bool_]
_CELL_SIZE = CELL.itemsize
_FARTHEST = 1e12  # units; the squares must fit a float32


@compiled
def take_row(
    heads: Records,
    columns: Records,
    signals: Records,
    table: Table,
    sums: Table,
    ring: Ring,
    odd: Flags,
    is_odd: Flags,
    cells: Any,
    lane: int,
    lead: float,
    time: float,
) -> bool:
    """Take one encoded row. Returns whether the watch needs attention, before or after the row."""
    place = heads[0].n_rows % RING
    for slot in range(len(cells) // _CELL_SIZE):
        ring[place, FIRST_SLOT + slot] = _integer(cells, slot * _CELL_SIZE, 8)
        odd[place, FIRST_SLOT + slot] = is_odd[lane, _integer(cells, slot * _CELL_SIZE + 8, 4)]
    return _take(heads, columns, signals, table, sums, ring, odd, lane, lead, time)


@inlined
def _integer(data: bytes, start: int, size: int) -> int:
    value: Any = 0
    for at in range(size):
        value |= np.int64(data[np.uint64(start + at)]) << 8 * at
    return value  # type: ignore[no-any-return]


@compiled
def take_rows(
    heads: Records,
    columns: Records,
    signals: Records,
    table: Table,
    sums: Table,
    ring: Ring,
    odd: Flags,
    is_odd: Flags,
    tokens: Ring,
    codes: NDArray[np.int32],
    lanes: NDArray[np.intp],
    leads: NDArray[np.float64],
    times: NDArray[np.float64],
    start: int,
) -> bool:
    """Take rows from `start` until the watch needs attention, and return whether it does."""
    for row in range(start, len(lanes)):
        place = heads[0].n_rows % RING
        for slot in range(tokens.shape[1]):
            ring[place, FIRST_SLOT + slot] = tokens[row, slot]
            odd[place, FIRST_SLOT + slot] = is_odd[lanes[row], codes[row, slot]]
        if _take(heads, columns, signals, table, sums, ring, odd, lanes[row], leads[row], times[row]):
            return True
    return False


@spliced
def _take(
    heads: Records,
    columns: Records,
    signals: Records,
    table: Table,
    sums: Table,
    ring: Ring,
    odd: Flags,
    lane: int,
    lead: float,
    time: float,
) -> bool:
    head = heads[0]
    row, place = head.n_rows, head.n_rows % RING
    gap, hour = max(time - head.time, 0.0) if time - head.time == time - head.time else np.nan, head.hour
    if time == time and not hour - 24 <= time // 3600 <= hour:  # a late row doesn't turn the clock back
        hour = int(time // 3600)
    ring[place, TIME], ring[place, HOUR] = token_of(time), hour
    ring[place, IS_AFTER_PAUSE] = gap > PAUSE * head.gap > 0
    ring[place, LABEL], ring[place, FIT] = token_of(float(lane)), token_of(lead)
    ring[place, GAP] = token_of(gap) if gap == gap else MISSING
    # Constants would make Numba compile the loop once more, just for them.
    no_trace, first, is_live = sums[:0], int(np.int64(LABEL)), bool(np.bool_(True))
    if row >= head.read_from and not scan(
        heads,
        columns,
        signals,
        table,
        sums,
        ring,
        odd,
        row,
        row + 1,
        first,
        len(columns),
        is_live,
        no_trace,
    ):
        return True
    if row % CHUNK == 0:
        head.chunk_times[row // CHUNK % N_CHUNKS] = time
    if gap == gap:
        head.gap += (min(gap, PAUSE * head.gap) - head.gap) / 16 if head.gap else gap
    head.n_rows, head.hour, head.time = row + 1, hour, time if time == time else head.time
    return head.has_fired or row + 1 >= head.due or hour >= head.due_hour  # type: ignore[no-any-return]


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
    first_column: int,
    end_column: int,
    is_live: bool,
    trace: Table,
) -> bool:
    """Pass rows of the ring through some columns. Returns False if a live row needs a signal that isn't there.

    Only live rows are tested, and not the first few. With a `trace`, each row's signals are written there, and
    no window is learned.
    """
    head = heads[0]
    first, end = columns[first_column].first, columns[end_column - 1].end
    for row in range(start, stop):
        place, last_place = row % RING, (row - 1) % RING
        for c in range(first_column, end_column):
            if not _look_up(columns[c], signals, ring[place, c]) and is_live:
                head.unknown = c
                return False
        is_tested = is_live and row >= head.test_from
        hour, last_hour = ring[place, HOUR], ring[last_place, HOUR]
        if hour != last_hour and not len(trace) and end_column > FIRST_SLOT:
            for s in range(columns[max(first_column, FIRST_SLOT)].first, end):
                head.has_fired |= close_hour(
                    signals[s], table, s, last_hour, hour, row, head.odd_hours if is_tested else np.inf
                )
        for c in range(first_column, end_column):
            column = columns[c]
            if column.kind == MEAN:
                _observe_mean(column, signals, table, ring[place, c], c == GAP)
            elif column.kind > IGNORED:
                table[OPEN, column.first + ODD] += odd[place, c]
                _observe(head, column, signals, table, ring, row, c, is_tested)
        if len(trace):
            for s in range(first, end):
                trace[row - start, s - first], table[OPEN, s] = table[OPEN, s], 0
        elif (row + 1) % TICK == 0:
            head.has_fired |= tick(
                signals,
                table,
                sums,
                first,
                end,
                row + 1,
                head.surprise * is_tested,
                columns[LABEL],
                head.mix_surprise,
            )
    return True


@inlined
def _look_up(column: Any, signals: Records, token: int) -> bool:
    """Find the signals of a row's value and pair. Returns False if one should be added first."""
    column.value = column.pair = -1
    if token == MISSING or column.kind == IGNORED or column.kind == MEAN:
        return True
    column.wanted = token
    if column.kind == UNREAD:
        return False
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
            _note(signal, signal.run)
            signal.run, signal.run_limit = 0, signal.high + 1
        signal.run, signal.last_row = signal.run + 1, row
        if signal.run >= signal.run_limit and is_live:
            _judge_run(head, column, signals, table, flag, row)
    if column.kind > MANY:
        is_after_pause = ring[row % RING, IS_AFTER_PAUSE] != 0
        _observe_number(head, column, signals, table, float_of(token), row, is_after_pause, is_live)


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


@inlined
def _note(signal: Any, value: float) -> None:
    signal.count += 1
    signal.total += value
    signal.squares += value * value
    signal.cubes += value * value * value
    signal.steps += (value - signal.last) ** 2 * (signal.count > 1)
    signal.last = value
    signal.low, signal.young_low = min(signal.low, value), min(signal.young_low, value)
    signal.high, signal.young_high = max(signal.high, value), max(signal.young_high, value)


@inner
def _judge_run(head: Any, column: Any, signals: Records, table: Table, s: int, row: int) -> None:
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
    # Where values stick, a run of a new one says no more than a row does.
    needed = head.surprise * (1 + (signals[s].role == ABSENT)) / math.log(n_rows)
    return int(2 + max(needed - 1, 0) * (1 + 4 * signals[s].stickiness * (signals[s].role == VALUE)))


@inlined
def _is_rare(signal: Any, n_rows: float) -> bool:
    return n_rows < RARE_VALUE * (2 + 2 * signal.stickiness) and signal.count < RARE_VALUE  # type: ignore[no-any-return]


@inner
def _observe_number(
    head: Any,
    column: Any,
    signals: Records,
    table: Table,
    number: float,
    row: int,
    is_after_pause: bool,
    is_live: bool,
) -> None:
    """A number that is missing counts as the one before it, and so does a counter's step when it starts over."""
    level, is_number = column.first + LEVEL, math.isfinite(number)
    step = number - column.number if is_number and not is_after_pause else np.nan
    if column.kind == COUNTER:
        is_counted = step * column.direction >= 0 and column.has_last_number
        column.step = step if is_counted else column.step
        _add(head, signals[level], table, level, column.step, row, is_counted, is_live)
    else:
        column.step = abs(step) if step == step else column.step
        _add(
            head,
            signals[level],
            table,
            level,
            number if is_number else column.number,
            row,
            is_number,
            is_live,
        )
        s = column.first + TREND
        _add(head, signals[s], table, s, step if step == step else 0.0, row, True, False)
        s = column.first + STEP
        _add(head, signals[s], table, s, column.step, row, abs(step) > 0, is_live)
    column.has_last_number = is_number
    if is_number:
        column.number = number


@inlined
def _add(
    head: Any, signal: Any, table: Table, s: int, number: float, row: int, is_fresh: bool, is_live: bool
) -> None:
    if number != number:
        return
    value = min(max((number - signal.origin) / signal.unit, -_FARTHEST), _FARTHEST)
    table[OPEN, s] += value
    if not is_fresh:
        return
    if is_live and not signal.low - signal.least <= value <= signal.high + signal.least * (
        signal.role != STEP
    ):
        is_up = value > signal.high
        is_tested = row >= signal.muted_until and table[ROWS, s] >= 2 * FIRST_READING
        if is_tested and (is_up or signal.role != STEP) and (signal.count or signal.role == STEP):
            news = row_news(signal, table, s, value, head.surprise)
            if news > 1:
                signal.fired, signal.fired_rows, signal.fired_by = BY_ROW, 1, news if is_up else -news
                head.has_fired = True
                return
            off = (value - signal.centres[1]) / signal.reaches[1]
            if abs(off) > 1:
                signal.fired, signal.fired_rows, signal.fired_by = BY_WINDOW, RING // 2, off
                head.has_fired = True
    _note(signal, value)


@inlined
def _observe_mean(column: Any, signals: Records, table: Table, token: int, is_gap: bool) -> None:
    signal = signals[column.first]
    if token != MISSING:
        value = (float_of(token) - signal.origin) / signal.unit
        # Gaps count by their ratio, and one pause counts for little.
        column.number = math.log1p(min(value, 2 * PAUSE)) if is_gap else value
        _note(signal, column.number)
    if column.number == column.number:
        table[OPEN, column.first] += column.number
