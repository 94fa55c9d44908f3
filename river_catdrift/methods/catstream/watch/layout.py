"""The arrays that hold the watch's state, and that its compiled loops work on."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Records: TypeAlias = NDArray[Any]
Table: TypeAlias = NDArray[np.float32]
Flags: TypeAlias = NDArray[np.bool_]
Ring: TypeAlias = NDArray[np.int64]

# The ring holds the latest rows as tokens. Its first columns are the watch's own, and the rest are the slots.
RING = 1024
# VISIT is the label, or REPEAT where the row is like the one before. It is watched only where most rows are.
TIME, HOUR, IS_AFTER_PAUSE, LABEL, VISIT, FIT, GAP, FIRST_SLOT = range(8)
REPEAT = 255.0
NO_HOUR = -(2**62)

# How a column is read. The last kind is watched by its mean alone.
UNREAD, IGNORED, CATEGORY, MANY, MEASURE, COUNTER, MEAN = range(7)

# A signal's role. A column's signals start with these, as far as its kind has them, and go on with values and pairs.
ABSENT, ODD, CHANGED, NOVEL, SAME, LEVEL, STEP, TREND, VALUE, PAIR = range(10)
N_FIXED = {CATEGORY: SAME, MANY: LEVEL, COUNTER: STEP, MEASURE: VALUE, MEAN: 1}
UNSEEN, LONG_AGO = -1, -2  # as a value's first row
PAIR_BASE = 1024

# How a signal fired.
QUIET, BY_ROW, BY_RUN, BY_WINDOW, BY_HOURS = range(5)

# Windows are sums of blocks. Tier k holds the last eight blocks of 8 * 2**k rows; the first serves three lengths.
TICK, N_TIERS, N_BLOCKS, N_LENGTHS = 8, 8, 8, 10
NEVER = 2**30
CHUNK_TIER = 5  # rows that have left the ring are known in blocks of this tier and above
CHUNK, N_CHUNKS = TICK << CHUNK_TIER, 1 + (N_BLOCKS << N_TIERS - 1 - CHUNK_TIER)

# The table has a column for each signal, so that a loop over signals runs on vectors. These are its rows.
OPEN, HOUR_SUM, HOUR_ROWS, AGE, MEAN_NOW, IS_FLAG, SCALE, BLOCKS = range(8)
TOTAL = BLOCKS + N_TIERS * N_BLOCKS  # from here on, what has been learned
ROWS, WINDOWS = TOTAL + 1, TOTAL + 2
COUNT, SQUARES, LOW, HIGH, YOUNG_LOW, YOUNG_HIGH, PER_LENGTH = range(7)
HOURS = WINDOWS + N_LENGTHS * PER_LENGTH
HOUR_LOW, HOUR_HIGH, HOUR_YOUNG_LOW, HOUR_YOUNG_HIGH, HOUR_LATEST, PER_HOUR = range(6)
N_FIELDS = HOURS + 24 * PER_HOUR

HEAD = np.dtype(
    [
        ("n_rows", "i8"),
        ("read_from", "i8"),  # earlier rows only go into the ring
        ("test_from", "i8"),
        ("flooded_until", "i8"),  # with new attributes
        ("due", "i8"),  # the row count at which the loop stops anyway
        ("due_hour", "i8"),
        (
            "surprise",
            "f8",
        ),  # minus the log of the chance that one test, for one row, may have of a false alarm
        ("mix_surprise", "f8"),  # the same for the one test of all clusters' shares
        ("odd_hours", "f8"),  # that make a changed routine
        ("time", "f8"),
        ("chunk_times", "f8", N_CHUNKS),
        ("hour", "i8"),
        ("gap", "f8"),  # the recent mean
        ("strays", "i8", 2),  # the last two rows that brought a varying column a value never seen
        ("unknown", "i8"),  # the column with a value that needs a signal before the next row can be taken
        ("has_fired", "?"),
    ],
)

COLUMN = np.dtype(
    [
        ("source", "i4"),  # its place in the ring
        ("kind", "i4"),
        ("first", "i4"),  # its signals lie from here to `end`
        ("values", "i4"),
        ("pairs", "i4"),
        ("end", "i4"),
        ("value", "i4"),  # the signals of the row in hand, or -1
        ("pair", "i4"),
        ("last_id", "i4"),
        ("last", "i8"),  # the last token that wasn't missing
        ("wanted", "i8"),  # the key that has no signal yet
        ("number", "f8"),  # the last number and step
        ("step", "f8"),
        ("direction", "f8"),  # a counter's
        ("is_going_back", "?"),  # a counter, in its last move
        ("has_last_number", "?"),
        ("has_order", "?"),
        ("takes_values", "?"),
    ],
)

SIGNAL = np.dtype(
    [
        ("key", "i8"),  # a value's token, or a pair's two ids
        ("first_row", "i8"),
        ("last_row", "i8"),
        ("run", "i4"),
        ("run_limit", "i4"),  # the run is judged when it gets this long
        ("id", "i4"),
        ("role", "i1"),
        ("is_flag", "?"),
        ("has_runs", "?"),
        ("is_count", "?"),  # a counter's step, which has few values only because it is rounded
        ("direction", "i1"),  # the only one that is news, or 0
        # What is known of single rows, or for a flag of its finished runs.
        ("count", "f8"),
        ("total", "f8"),
        ("squares", "f8"),
        ("cubes", "f8"),
        ("steps", "f8"),  # squared, from each to the next
        ("last", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("young_low", "f8"),
        ("young_high", "f8"),
        (
            "centres",
            "f8",
            2,
        ),  # a number's mean and furthest reach, as they were one and two rings of rows ago
        ("reaches", "f8", 2),
        ("origin", "f8"),  # a number is held as its distance from here, in units
        ("unit", "f8"),
        ("least", "f8"),  # a smaller move is too small to matter
        (
            "stickiness",
            "f8",
        ),  # of its column's values, which a value is taken to have until it has shown its own
        ("degrees", "f8"),  # of freedom, that each earlier window is worth
        ("leeway", "f8"),  # taken off the surprise, for a signal that stands for all columns together
        ("shortest", "i4"),  # the lengths of window that are tested
        ("longest", "i4"),
        ("test_from", "i8"),  # nothing that begins earlier is tested
        ("muted_until", "i8"),
        ("n_hours", "f4"),
        ("active_hours", "f4"),
        ("first_hour", "i8"),
        ("odd_hours", "f4"),  # a fading count, its peak, and the highest earlier peak
        ("odd_peak", "f4"),
        ("odd_record", "f4"),
        ("odd_mask", "i4"),
        ("odd_since", "i8"),
        ("fired", "i4"),
        ("fired_rows", "i4"),
        ("fired_by", "f4"),  # how many times the bar, signed by direction
    ],
)


def by_length(table: Table) -> Table:
    return table[WINDOWS:HOURS].reshape(N_LENGTHS, PER_LENGTH, -1)


def by_hour(table: Table) -> Table:
    return table[HOURS:].reshape(24, PER_HOUR, -1)


def blank(n_signals: int, row: int) -> tuple[Records, Table]:
    """Signals that know nothing, and take `row` next."""
    signals = _blank_signal().repeat(n_signals)
    signals["test_from"] = row
    return signals, blank_table(n_signals, row)


def blank_table(n_signals: int, row: int) -> Table:
    return _blank_fields(row % TICK).repeat(n_signals, axis=1)


@cache
def _blank_signal() -> Records:
    signals = np.zeros(1, SIGNAL)
    signals["is_flag"], signals["unit"], signals["run_limit"] = True, 1, 1
    signals["first_row"], signals["last_row"], signals["first_hour"] = LONG_AGO, LONG_AGO, NO_HOUR
    signals["low"] = signals["young_low"] = np.inf
    signals["high"] = signals["young_high"] = -np.inf
    signals["reaches"] = np.inf
    signals["shortest"], signals["longest"] = 1, NEVER
    return signals


@cache
def _blank_fields(n_in_block: int) -> Table:
    table = np.zeros((N_FIELDS, 1), np.float32)
    table[[AGE, ROWS, HOUR_ROWS]] = -n_in_block
    table[IS_FLAG] = 1
    windows, hours = by_length(table), by_hour(table)
    windows[:, [LOW, YOUNG_LOW]] = hours[:, [HOUR_LOW, HOUR_YOUNG_LOW]] = np.inf
    windows[:, [HIGH, YOUNG_HIGH]] = hours[:, [HOUR_HIGH, HOUR_YOUNG_HIGH]] = -np.inf
    hours[:, HOUR_LATEST] = np.nan
    return table
