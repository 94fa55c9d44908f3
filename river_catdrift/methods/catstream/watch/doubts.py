"""A second look at each alarm: it falls if something that is usual explains it."""

from __future__ import annotations

import math

import numpy as np

from ....core.counts import median
from ....core.tokens import as_float
from ..parameters import CONSTANT_ROWS, FEWEST_RUNS, LASTING, MARGIN
from ..states.stateless import CALENDAR_TOKENS
from .alarms import Alarm, rest
from .columns import Columns
from .layout import (
    ABSENT,
    BY_ROW,
    BY_WINDOW,
    CHANGED,
    COUNTER,
    FIRST_SLOT,
    HOUR,
    HOUR_HIGH,
    HOUR_LOW,
    LABEL,
    LEVEL,
    MEAN_NOW,
    ODD,
    SAME,
    STEP,
    TICK,
    VALUE,
    by_hour,
)
from .mixture import Mixture
from .upkeep import has_new_precision, read_again

_KNOWN_HOURS = 48
_WITHOUT_OUTLIER = 0.6  # of a window's move must be left without its most extreme row


def stands(columns: Columns, alarm: Alarm) -> bool:
    """An alarm falls if the column was misread, or if it rests on too little."""
    c, n_rows = alarm.c, columns.board.n_rows
    if any(doubt(columns, alarm) for doubt in (_is_one_spell, _is_too_soon, _is_only_missing)):
        return rest(columns, alarm, 1)
    if _is_usual_at_this_hour(columns, alarm):
        return rest(columns, alarm, alarm.n_rows // 2)
    if alarm.is_of_clusters:
        return Mixture(columns, alarm.onset.row).holds() or rest(columns, alarm, LASTING // 4)
    if alarm.baseline and _is_way_back(columns, alarm, alarm.baseline[1]):
        return False
    is_sudden = alarm.is_new_value or alarm.how == BY_ROW
    if columns.kind(c) == COUNTER:
        is_back = columns.board.all.columns[c]["is_going_back"]
        if (is_back or not is_sudden) and read_again(columns, [c]):
            return False
    if is_sudden:
        return True
    if alarm.role in (CHANGED, SAME, STEP) and has_new_precision(columns, c):
        columns.restart(c, max(min(alarm.onset.row, n_rows - 2 * TICK), columns.board.oldest))
        return False
    return not _is_one_outlier(columns, alarm) or rest(columns, alarm, 1)


def is_no_date(columns: Columns, alarm: Alarm) -> bool:
    """A calendar moves on whatever happens, so only a word that doesn't belong in one is news."""
    key = int(columns.signals(alarm.c)[alarm.s]["key"])
    is_word = alarm.is_new_value and math.isnan(as_float(key)) and key not in CALENDAR_TOKENS
    return is_word or rest(columns, alarm, LASTING)


def _is_way_back(columns: Columns, alarm: Alarm, baseline: float) -> bool:
    """However fast a number comes back towards its mean, that is no news."""
    usual = columns.table(alarm.c)[MEAN_NOW, LEVEL]
    now = columns.board.trace_of([alarm.c], alarm.onset.row)[:, LEVEL].mean()
    return bool(abs(now - usual) < abs(baseline - usual) and abs(now - usual) < abs(now - baseline))


def _is_usual_at_this_hour(columns: Columns, alarm: Alarm) -> bool:
    """Whether a signal has moved that way at this time of earlier days, unlike at most others, and about as far."""
    board, start = columns.board, max(alarm.onset.row, columns.board.oldest)
    if (
        alarm.how != BY_WINDOW
        or alarm.baseline
        or alarm.c < FIRST_SLOT
        or columns.signals(alarm.c)[alarm.s]["n_hours"] < _KNOWN_HOURS
    ):
        return False
    table, side = columns.table(alarm.c), math.copysign(1, alarm.by)
    offsets = side * (by_hour(table)[:, [HOUR_LOW, HOUR_HIGH], alarm.s] - table[MEAN_NOW, alarm.s])
    ends = offsets[board.tokens(HOUR, start) % 24].mean(axis=0)
    now = side * (board.trace_of([alarm.c], start)[:, alarm.s].mean() - table[MEAN_NOW, alarm.s])
    middles = offsets[np.isfinite(offsets[:, 0])].mean(axis=1)
    return bool(len(middles) and ends.mean() - median(middles) > now / 2 and now <= MARGIN * ends.max())


def _is_one_outlier(columns: Columns, alarm: Alarm) -> bool:
    """A single row has been judged as such already, with the caution that heavy tails need."""
    board, start = columns.board, columns.board.n_rows - alarm.n_rows
    if alarm.how != BY_WINDOW or alarm.role not in (LEVEL, STEP) or start < board.oldest:
        return False
    usual = alarm.baseline[1] if alarm.baseline else columns.table(alarm.c)[MEAN_NOW, alarm.s]
    start = alarm.onset.row if alarm.baseline else start
    offsets = np.sort((board.trace_of([alarm.c], start)[:, alarm.s] - usual) * math.copysign(1, alarm.by))
    return bool(offsets[: -2 if alarm.role == STEP else -1].sum() < _WITHOUT_OUTLIER * offsets.sum())


def _is_one_spell(columns: Columns, alarm: Alarm) -> bool:
    """The same for a single run of one value, where values come in spells."""
    board, signals = columns.board, columns.signals(alarm.c)
    start, is_sticky = max(board.n_rows - alarm.n_rows, board.oldest), signals[alarm.s]["stickiness"] > 0
    if alarm.how != BY_WINDOW or alarm.role not in (VALUE, ODD) or alarm.is_new_value or not is_sticky:
        return False
    tokens = board.tokens(alarm.c, start)
    spells = np.cumsum(np.diff(tokens, prepend=tokens[0]) != 0)
    offsets = board.trace_of([alarm.c], start)[:, alarm.s] - columns.table(alarm.c)[MEAN_NOW, alarm.s]
    by_spell = np.bincount(spells, offsets * math.copysign(1, alarm.by))
    is_its = (signals["role"] == VALUE) & (signals["key"] == tokens[spells.searchsorted(by_spell.argmax())])
    is_judged = alarm.is_of_clusters or (signals["count"][is_its] >= FEWEST_RUNS).any()
    return bool(is_judged and by_spell.max() > _WITHOUT_OUTLIER * by_spell.sum())


def _is_only_missing(columns: Columns, alarm: Alarm) -> bool:
    """A missing value seems to stand still. Whether it is missing too often has a signal of its own."""
    if alarm.how != BY_WINDOW or alarm.role != CHANGED or alarm.by > 0:
        return False
    board, usual = columns.board, columns.table(alarm.c)[MEAN_NOW]
    moves = board.trace_of([alarm.c], max(board.n_rows - alarm.n_rows, board.oldest)).mean(axis=0) - usual
    return bool(moves[ABSENT] * usual[CHANGED] > -moves[CHANGED] / 2)


def _is_too_soon(columns: Columns, alarm: Alarm) -> bool:
    """Until a young stream's values have changed some times, it isn't known how long they usually stay."""
    board = columns.board
    if board.n_rows - board.first_row >= CONSTANT_ROWS or alarm.how != BY_WINDOW or alarm.is_new_value:
        return False
    tokens = board.tokens(LABEL if alarm.is_of_clusters else alarm.c, board.oldest, alarm.onset.row)
    return bool(0 < np.count_nonzero(np.diff(tokens)) < 4 * FEWEST_RUNS)
