"""Reading columns again, since what a column is and what is usual for it may have been judged too early."""

from __future__ import annotations

import numpy as np

from ....core.tokens import MISSING, as_floats
from ..parameters import FIRST_READING, KNOWN_ROWS, LASTING, SELDOM
from .columns import Columns
from .layout import (
    CATEGORY,
    CHANGED,
    COUNTER,
    LEVEL,
    MANY,
    MEAN_NOW,
    MEASURE,
    N_FIXED,
    NO_HOUR,
    RING,
    ROWS,
    TOTAL,
    VALUE,
)
from .reading import Reading, resolution

_FEW_SPELLS = 2
_DWARFED = 8.0  # times the range that a number has kept to since


def read_again(columns: Columns, due: list[int]) -> bool:
    """Read some columns. Returns whether any is now read differently."""
    board, parts = columns.board, []
    if columns.first_hour == NO_HOUR:
        columns.first_hour = int(board.head["hour"])
    for c in due:
        track, column = columns.tracks[c], board.all.columns[c]
        is_scheduled = track.next_reading <= board.n_rows
        columns.plan_reading(c, columns.kind(c))
        start = max(board.oldest, track.learned_from)
        if track.is_in_incident or not (board.tokens(c, start) != MISSING).any():
            continue
        reading, is_calm = columns.read(c), track.calm_from <= start  # incidents say nothing about what it is
        is_other = reading.kind != column["kind"] or reading.has_order > column["has_order"]
        if board.n_rows - track.born <= RING + FIRST_READING:
            # A young number is laid out anew on schedule, since its scale is better known each time.
            is_due = is_other or (is_calm and reading.kind != CATEGORY and is_scheduled)
        else:
            is_due = is_other and is_calm and not _is_established(columns, c, reading)
        if is_due:
            parts.append(columns.lay_out(c, reading, track.learned_from))
    columns.put(*parts)
    return bool(parts)


def seems_other(columns: Columns, c: int) -> bool:
    """Whether a column now holds another kind of value. One with many always has other heavy ones."""
    if columns.kind(c) == MANY:
        return True
    reading = columns.read(c)
    return reading.kind != columns.kind(c) and not _is_established(columns, c, reading)


def has_new_rest(columns: Columns, c: int) -> bool:
    """Whether a number now keeps coming to rest at some value, as at a limit, and still moves."""
    if columns.kind(c) != MEASURE or _stands_still(columns, c):
        return False
    reading, known = columns.read(c), columns.signals(c)["key"][N_FIXED[MEASURE] :]
    return reading.kind == MEASURE and not np.isin(reading.values, known).all()


def has_new_precision(columns: Columns, c: int) -> bool:
    """Whether a number still moves, but with more decimals or with fewer."""
    board, track = columns.board, columns.tracks[c]
    numbers = as_floats(board.tokens(c, max(board.n_rows - RING // 8, board.oldest)))
    new = resolution(numbers[np.isfinite(numbers)]) if columns.kind(c) == MEASURE else 0.0
    track.resolution = track.resolution or new
    return new not in (0, track.resolution)


def unlearn_early_faults(columns: Columns) -> None:
    """A young stream takes what it sees as usual. What has not come back in half its life was a fault after all."""
    n_rows, calm = (
        columns.board.n_rows,
        [c for c in columns.watched() if not columns.tracks[c].is_in_incident],
    )
    seldom = [
        c for c in calm if columns.kind(c) == CATEGORY and 0 < columns.table(c)[MEAN_NOW, CHANGED] < SELDOM
    ]
    for c in seldom if len(seldom) <= _FEW_SPELLS else ():  # among many such columns, spells are usual
        _unlearn_spells(columns, c)
    start = max(n_rows // 2, columns.board.oldest)
    for c in calm:
        if columns.kind(c) == MEASURE and _has_kept_far_within(columns, c, start):
            columns.restart(c, start)


def _unlearn_spells(columns: Columns, c: int) -> None:
    n_rows, signals = columns.board.n_rows, columns.signals(c)
    is_steady = (
        (signals["role"] == VALUE) & (signals["last_row"] == n_rows - 1) & (2 * signals["run"] >= n_rows)
    )
    for key, n_spells, n_earlier, run in signals[is_steady][["key", "count", "total", "run"]].tolist():
        # A value that comes a row at a time may just be a rare one.
        if n_spells <= _FEW_SPELLS and columns.table(c)[ROWS, 0] - n_earlier - run >= 2 * n_spells:
            columns.put(columns.lay_out(c, Reading(CATEGORY, np.array([key])), n_rows - run))


def _has_kept_far_within(columns: Columns, c: int, start: int) -> bool:
    """Whether a number has moved in most rows since `start`, but only in a small part of its range."""
    numbers, level = as_floats(columns.board.tokens(c, start)), columns.signals(c)[LEVEL]
    numbers = numbers[np.isfinite(numbers)]
    is_lively = 4 * np.count_nonzero(numbers[1:] != numbers[:-1]) > columns.board.n_rows - start
    return bool(is_lively and (level["high"] - level["low"]) * level["unit"] > _DWARFED * np.ptp(numbers))


def _stands_still(columns: Columns, c: int) -> bool:
    board = columns.board
    latest = as_floats(board.tokens(c, max(board.n_rows - LASTING // 2, board.oldest)))
    return bool((latest == latest[0]).all())


def _is_established(columns: Columns, c: int, reading: Reading) -> bool:
    """Whether a column only looks like another kind in the latest rows.

    Categories that bring no new value are no measure. A number is what it was if it stands still or takes few
    values, as at night, and once it has moved for long.
    """
    if columns.kind(c) in (MEASURE, COUNTER):
        if reading.kind in (MEASURE, COUNTER):
            return _stands_still(columns, c) or bool(columns.table(c)[TOTAL, CHANGED] >= KNOWN_ROWS)
        n_numbers = int(np.isfinite(as_floats(reading.values)).sum())
        return reading.kind == CATEGORY and 2 * n_numbers >= len(reading.values)
    signals = columns.signals(c)
    is_new = (signals["role"] == VALUE) & (signals["first_row"] >= columns.board.oldest)
    return columns.kind(c) == CATEGORY and reading.kind == MEASURE and not is_new.any()
