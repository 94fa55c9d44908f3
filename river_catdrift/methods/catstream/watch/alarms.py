"""Signals that have passed their bar, and a second look at each."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ....core.tokens import as_float
from ..parameters import CONSTANT_ROWS, FEWEST_RUNS, LASTING
from ..states.stateless import CALENDAR_TOKENS
from .columns import Columns
from .layout import (
    ABSENT,
    BY_HOURS,
    BY_ROW,
    BY_RUN,
    BY_WINDOW,
    CHANGED,
    COUNTER,
    FIT,
    HOUR_HIGH,
    HOUR_LOW,
    LABEL,
    LEVEL,
    MEAN_NOW,
    ODD,
    QUIET,
    SAME,
    STEP,
    TICK,
    TREND,
    VALUE,
    VISIT,
    by_hour,
)
from .mixture import Mixture
from .onset import Onset, find_onset, find_onset_of_mix
from .upkeep import has_new_precision, read_again

_WITHOUT_OUTLIER = 0.6  # of a window's move must be left without its most extreme row


@dataclass(frozen=True, slots=True)
class Alarm:
    """The signal `s` of the column `c` passed its bar `by` times, over `n_rows` rows.

    If a number moved too fast, the signal is its level, and `baseline` has the first row and the mean of where
    it came from.
    """

    c: int
    s: int
    role: int
    how: int
    n_rows: int
    by: float
    onset: Onset
    is_new_value: bool = False
    baseline: tuple[int, float] | None = None

    @property
    def is_of_clusters(self) -> bool:
        return self.is_of_mix or self.c == FIT or self.role == ODD

    @property
    def is_of_mix(self) -> bool:
        return self.c in (LABEL, VISIT)


def take_alarms(columns: Columns) -> list[Alarm]:
    """Each column's clearest alarm, with those on the columns themselves first."""
    board, signals = columns.board, columns.board.all.signals
    fired = np.flatnonzero(signals["fired"])
    owners, alarms = board.all.columns["end"].searchsorted(fired, "right"), []
    for c in np.unique(owners).tolist():
        at = max(
            fired[owners == c].tolist(),
            key=lambda s: (
                signals[s]["role"] != ODD,
                -signals[s]["fired"],
                signals[s]["role"] == ABSENT,
                abs(signals[s]["fired_by"]),
            ),
        )
        alarms.append(_alarm(columns, c, at - board.all.span(c).start))
    signals["fired"], signals["fired_by"], board.head["has_fired"] = QUIET, 0, False
    return sorted(alarms, key=lambda alarm: (alarm.is_of_clusters, alarm.how, -abs(alarm.by)))


def _alarm(columns: Columns, c: int, s: int) -> Alarm:
    board, n_rows, signal = columns.board, columns.board.n_rows, columns.signals(c)[s]
    role, how, length, by = signal[["role", "fired", "fired_rows", "fired_by"]].item()
    onset = Onset(max(int(signal["odd_since"]), board.oldest + 1) if how == BY_HOURS else n_rows - length)
    if role == TREND or (role == STEP and how == BY_ROW):
        history = board.history([c], max(n_rows - 2 * length, board.oldest))
        first, usual = int(history.edges[0]), float(history.mean(int(history.edges[0]), onset.row)[LEVEL])
        by = math.copysign(by, history.sums[-1, LEVEL] - usual)
        onset = find_onset(history, LEVEL, usual, False, math.copysign(1, by), length)
        return Alarm(c, LEVEL, LEVEL, how, length, by, onset, baseline=(first, usual))
    if how == BY_HOURS and role == LEVEL and _is_odd_at_any_hour(columns, c, length):
        how, length = BY_WINDOW, n_rows - onset.row
    if how == BY_WINDOW:
        history = columns.history(c)
        first, start = int(history.edges[0]), history.edge_from(onset.row)
        totals, counts = board.all.view(c, c + 1).totals(n_rows)
        means = (totals - history.mean(start, n_rows) * (n_rows - start)) / np.maximum(
            counts - n_rows + start, 1
        )
        earliest = history.edge_from(max(first + (n_rows - first) // 4, int(signal["test_from"])))
        reach = min(max(3 * length, 8 * TICK), n_rows - min(earliest, n_rows - 1))
        onset = find_onset(history, s, means[s], bool(signal["is_flag"]), math.copysign(1, by), reach)
        if c in (LABEL, VISIT) and not onset.is_gradual:
            onset = find_onset_of_mix(history, history.signals["role"] == VALUE, means, reach)
    return Alarm(c, s, role, how, length, by, onset, bool(role == VALUE and signal["first_row"] >= onset.row))


def _is_odd_at_any_hour(columns: Columns, c: int, n_rows: int) -> bool:
    """Then it is the level that has changed, and not the routine."""
    board, hours = columns.board, by_hour(columns.table(c))[..., LEVEL]
    mean = board.trace_of([c], max(board.n_rows - 1 - n_rows, board.oldest))[:, LEVEL].mean()
    return not hours[:, HOUR_LOW].min() <= mean <= hours[:, HOUR_HIGH].max()


def stands(columns: Columns, alarm: Alarm) -> bool:
    """An alarm falls if the column was misread, or if it rests on too little."""
    c, n_rows = alarm.c, columns.board.n_rows
    if _is_one_spell(columns, alarm) or _is_too_soon(columns, alarm) or _is_only_missing(columns, alarm):
        return rest(columns, alarm, 1)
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


def rest(columns: Columns, alarm: Alarm, n_rows: int) -> bool:
    """Mute the alarm's kind of signal in its column for a while. Returns False, as the alarm has fallen."""
    signals = columns.signals(alarm.c)
    signals["muted_until"][signals["role"] == alarm.role] = columns.board.n_rows + n_rows
    return False


def judge_again(columns: Columns, alarm: Alarm) -> bool:
    """Let a short run fire again when it is a row longer. Returns whether the alarm was of one."""
    if is_short_run := alarm.how == BY_RUN and alarm.n_rows < TICK:
        columns.signals(alarm.c)[alarm.s]["run_limit"] = alarm.n_rows + 1
    return is_short_run
