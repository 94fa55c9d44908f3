"""Signals that have passed their bar."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .columns import Columns
from .layout import (
    ABSENT,
    BY_HOURS,
    BY_ROW,
    BY_RUN,
    BY_WINDOW,
    FIT,
    GAP,
    HOUR_HIGH,
    HOUR_LOW,
    LABEL,
    LEVEL,
    ODD,
    QUIET,
    STEP,
    TICK,
    TREND,
    VALUE,
    VISIT,
    by_hour,
)
from .onset import Onset, find_onset, find_onset_of_mix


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
    if how == BY_HOURS and role == LEVEL and c != GAP and _is_odd_at_any_hour(columns, c, length):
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
