"""Signals that moved, as findings in the user's own values and units."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ....core.tokens import MISSING, Tokens, as_floats
from ....core.values import Interval
from ....evolution import Finding
from ....evolution.findings import What
from .alarms import Alarm
from .board import History
from .change import Move, place_of
from .columns import Columns
from .hours import usual_range
from .layout import (
    ABSENT,
    BY_WINDOW,
    CHANGED,
    COUNTER,
    GAP,
    HOUR,
    LEVEL,
    MANY,
    NOVEL,
    PAIR,
    PAIR_BASE,
    RING,
    SAME,
    STEP,
    VALUE,
)

Span = tuple[int, int]

_ENOUGH_BEFORE = RING // 4  # rows of the ring, without which the figure before goes further back
_OTHER_PACE = 2.5  # times the odds
_SHOWN = 0.5  # of a move, at least, must lie between its two figures


def findings_of(
    columns: Columns, moves: dict[int, Move], onset: int, alarms: list[Alarm]
) -> dict[int, Finding]:
    fired = {alarm.c: alarm for alarm in alarms if not alarm.is_of_clusters}
    histories = columns.histories(list(moves))
    findings = {c: _finding(columns, c, histories[c], move, onset, fired.get(c)) for c, move in moves.items()}
    return {c: found for c, found in findings.items() if found}


def _finding(
    columns: Columns, c: int, history: History, move: Move, onset: int, alarm: Alarm | None
) -> Finding | None:
    """A move since `onset`, against the calm rows before it. None if those rows don't show it."""
    board, signals = columns.board, history.signals
    first, s = int(history.edges[0]), move.place_in(signals) or 0
    onset = history.edge_from(max(onset, first + 1))
    if onset >= board.n_rows:
        return None
    after, now = (onset, board.n_rows), history.mean(onset, board.n_rows, s)

    def shows(start: int) -> bool:
        return start < onset and (now - history.mean(start, onset, s)) / (now - move.usual or 1) > _SHOWN

    # Rows of the ring give a number's range too.
    near = history.edge_from(board.oldest + 1) if first < board.oldest else first
    start = near if onset - near >= _ENOUGH_BEFORE and shows(near) else first
    found = figures(columns, c, move, (start, onset), after, history)
    if alarm and alarm.baseline and not _is_far_out(found):
        return figures(columns, c, move, (alarm.baseline[0], onset), after)  # only its speed is news
    if move.role == VALUE and signals[s]["first_row"] >= onset and found.before == 0:
        return replace(found, what="new value", before_rows=(columns.tracks[c].calm_from, onset))
    if found.what in ("stuck", "flapping") and not _is_another_pace(found):
        return None
    return (
        found if shows(start) or (alarm and alarm.how != BY_WINDOW and found.before != found.after) else None
    )


def _is_another_pace(found: Finding) -> bool:
    """Whether a value changes so much more or less often that it can be called flapping or stuck."""
    low, high = (found.after, found.before) if found.what == "stuck" else (found.before, found.after)
    return high * (1 - low) > _OTHER_PACE * low * (1 - high)


def _is_far_out(found: Finding) -> bool:
    if found.usual is None or found.latest is None:
        return False
    low, high = found.usual.low, found.usual.high
    return max(found.latest - high, low - found.latest) > (high - low) / 4


def measuring(kind: int, move: Move, latest: Tokens, *, in_ring: bool) -> tuple[int, int]:
    """The role and key of the signal that gives a move's figures. `latest` are its column's values since."""
    if move.role == SAME and kind == MANY and len(latest) and in_ring:  # name the value that repeats
        values, counts = np.unique(latest, return_counts=True)
        return VALUE, int(values[counts.argmax()])
    return (CHANGED, 0) if move.role in (SAME, CHANGED) else (move.role, move.key)


def figures(
    columns: Columns, c: int, move: Move, before: Span, after: Span, history: History | None = None
) -> Finding:
    """What a move's signal measures, in two spans of rows."""
    board, kind, history = columns.board, columns.kind(c), history or columns.board.history([c], before[0])
    if before[0] == board.oldest < before[1] - 1:  # that row has no step
        before = before[0] + 1, before[1]
    in_ring = before[0] >= board.oldest
    latest = board.tokens(c, max(after[0], board.oldest), after[1])
    latest = latest[latest != MISSING]
    role, key = measuring(kind, move, latest, in_ring=in_ring)
    what: What = "share"
    value: Any = None
    if role == CHANGED:
        what = "stuck" if (move.role == SAME) == (move.direction > 0) else "flapping"
        value = columns.spell(c, int(latest[0])) if len(latest) > 1 and (latest == latest[0]).all() else None
    means = [0.0, 0.0]
    if (s := place_of(history.signals, role, key)) is not None:
        origin, unit = history.signals[s]["origin"], history.signals[s]["unit"]
        means = [float(origin + unit * history.mean(*span, s)) for span in (before, after)]
    if role == VALUE:
        value = columns.spell(c, key)
        if s is None:
            means = [float(np.mean(board.tokens(c, *span) == key)) for span in (before, after)]
    elif role == PAIR:
        values = history.signals[history.signals["role"] == VALUE]
        tokens = dict(values[["id", "key"]].tolist())
        what, value = "order", tuple(columns.spell(c, tokens[id]) for id in divmod(key, PAIR_BASE))
    elif role in (ABSENT, NOVEL, STEP):
        what = "missing" if role == ABSENT else "new value" if role == NOVEL else "spread"
    found = Finding(
        attribute=columns.name(c),
        what=what,
        value=value,
        before=means[0],
        after=means[1],
        before_rows=before,
        after_rows=after,
    )
    if role != LEVEL:
        return found
    if kind == COUNTER:
        return replace(found, what="rate")
    found = replace(found, what="rate" if c == GAP else "level")
    numbers = _finite(latest)
    if len(numbers) and c != GAP:
        found = replace(found, latest=float(numbers[-1]))
    if after[0] >= board.oldest and len(numbers):
        found = replace(found, after=float(numbers.mean()))
    if len(earlier := _finite(board.tokens(c, max(before[0], board.oldest), before[1]))) and (
        in_ring or c == GAP
    ):
        usual = None if c == GAP else Interval(float(earlier.min()), float(earlier.max()))
        span = (max(before[0], board.oldest), before[1])
        found = replace(found, before=float(earlier.mean()), usual=usual, before_rows=span)
    return found


def hourly_finding(columns: Columns, alarm: Alarm, move: Move) -> tuple[Finding, tuple[int, ...]]:
    """The hour that has just ended against that time of earlier days, and all the hours that were odd."""
    board, part = columns.board, columns.part(alarm.c)
    stop, signal = board.n_rows - 1, part.signals[alarm.s]
    hour, start = int(board.tokens(HOUR, stop - 1, stop)[0]), max(stop - alarm.n_rows, board.oldest + 1)
    found = figures(columns, alarm.c, move, (start - 1, start), (start, stop))
    low, high = (
        float(signal["origin"] + signal["unit"] * end)
        for end in usual_range(signal, part.table, alarm.s, hour)
    )
    if alarm.c == GAP:
        low, high = (3600 * math.exp(end) for end in usual_range(signal, part.table, alarm.s, hour))
    hours = tuple(one % 24 for one in range(hour - 23, hour + 1) if signal["odd_mask"] >> one % 24 & 1)
    span = (columns.tracks[alarm.c].learned_from, start)
    return replace(
        found, usual=Interval(low, high), before=high if alarm.by > 0 else low, before_rows=span
    ), hours


def _finite(tokens: Any) -> Any:
    numbers = as_floats(tokens)
    return numbers[np.isfinite(numbers)]
