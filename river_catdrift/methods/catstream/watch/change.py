"""From signals that fired to the change behind them: when it began, and which columns it shows in."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ....core.state import stored
from ..parameters import FEWEST_RUNS, SUPPORT
from .alarms import Alarm
from .columns import Columns
from .layout import (
    ABSENT,
    BY_WINDOW,
    CATEGORY,
    CHANGED,
    FIT,
    GAP,
    LEVEL,
    NOVEL,
    ODD,
    PAIR,
    SAME,
    STEP,
    VALUE,
)

# Where several of a column's signals moved about as clearly, the first of these says it best.
_PLAINEST_FIRST = (ABSENT, SAME, VALUE, LEVEL, STEP, CHANGED, PAIR, NOVEL)
_AS_CLEAR = 0.4


@stored("move")
@dataclass(frozen=True, slots=True)
class Move:
    """A signal that left its `usual` mean. `strength` is a squared z, signed by the direction."""

    attribute: Hashable
    role: int
    key: int
    usual: float
    strength: float

    @property
    def direction(self) -> int:
        return 1 if self.strength > 0 else -1

    def place_in(self, signals: np.ndarray) -> int | None:
        found = np.flatnonzero((signals["role"] == self.role) & (signals["key"] == self.key))
        return int(found[0]) if len(found) else None


class Change:
    """Every signal's mean since `onset` against its usual one."""

    def __init__(self, columns: Columns, onset: int) -> None:
        board, everything = columns.board, columns.board.all
        self.columns, self.onset, self.n_rows = columns, onset, board.n_rows
        trace = board.trace(everything, 0, max(onset, board.oldest))
        totals, counts = everything.totals(self.n_rows)
        self.after, n_before = trace.mean(axis=0), counts - len(trace)
        self.before = (totals - trace.sum(axis=0)) / np.maximum(n_before, 1)
        self.strengths = everything.supports(self.before, n_before, self.after, len(trace))
        # How often a value changes mostly follows from the shares, which say it more plainly.
        self.strengths[everything.signals["role"] == CHANGED] /= 2

    def strength(self, c: int, role: int) -> float:
        """Of the strongest of a column's signals that have this role."""
        everything = self.columns.board.all
        span = everything.span(c)
        return float(np.abs(self.strengths[span][everything.signals["role"][span] == role]).max(initial=0))

    def moves(self, alarms: list[Alarm]) -> dict[int, Move]:
        """For each column that fired or clearly moved, the signal that says it best. The clearest come first."""
        columns, fired = self.columns, {alarm.c: alarm for alarm in alarms if not alarm.is_of_clusters}
        everything, watched = columns.board.all, columns.watched()
        clarity = np.abs(self.strengths) * (everything.signals["role"] != ODD)
        if not fired:  # a few rows with a rare value are for the column's own signals to judge
            n_hits = self.after * (self.n_rows - self.onset)
            clarity *= ~(everything.signals["is_flag"] & (self.strengths > 0) & (n_hits < FEWEST_RUNS))
        bar, found = SUPPORT + math.log(max(len(watched), 1)) * bool(fired), {}
        if all(
            alarm.c == FIT for alarm in alarms
        ):  # the fit points to no column, so any could seem to by chance
            bar += math.log(columns.n_tested())
        for c in {*watched, *fired}:
            track, span = columns.tracks[c], everything.span(c)
            if c in fired or (
                clarity[span].max() >= bar * (1 if fired or columns.kind(c) == CATEGORY else 2)
                and not track.is_in_incident
                and track.calm_from < self.onset - 8
            ):
                found[c] = self.move(c, fired.get(c))
        if not fired and len(found) == 1 and columns.kind(*found) != CATEGORY:
            return {}  # clusters of one number know no more than its own signals do
        lead = next(iter(fired), None)
        return dict(
            sorted(found.items(), key=lambda item: (item[0] != lead, -abs(item[1].strength), item[0]))
        )

    def move(self, c: int, alarm: Alarm | None) -> Move:
        everything = self.columns.board.all
        span = everything.span(c)
        signals, strengths = everything.signals[span], self.strengths[span].copy()
        roles = signals["role"]
        strengths[roles == ODD] = 0
        if alarm:
            strengths[alarm.s] = math.copysign(max(np.abs(strengths).max(), 2 * SUPPORT), alarm.by)
        is_clear = np.abs(strengths) >= _AS_CLEAR * np.abs(strengths).max()
        is_new = (roles == VALUE) & (signals["first_row"] >= self.onset)
        if (is_new & is_clear).any() or (alarm and alarm.role == NOVEL and is_new.any()):
            s = int((is_new * self.after[span]).argmax())
            strengths[s] = np.abs(strengths).max()
        elif alarm and (alarm.how != BY_WINDOW or c == GAP or alarm.baseline):
            s = alarm.s
        else:
            role = next(
                (role for role in _PLAINEST_FIRST if is_clear[roles == role].any()),
                roles[np.abs(strengths).argmax()],
            )
            clarity = np.abs(strengths) * np.where(strengths > 0, 1 / _AS_CLEAR, 1)
            s = int((clarity * (roles == role)).argmax())
        return Move(
            self.columns.name(c),
            int(roles[s]),
            int(signals["key"][s]),
            alarm.baseline[1]
            if alarm and alarm.baseline and s == alarm.s and abs(self.strengths[span][s]) < SUPPORT
            else float(self.before[span][s]),
            float(strengths[s]),
        )

    def profiles(self, moves: dict[int, Move], covered: list[int]) -> tuple[Profile, Profile]:
        """The means before and after of the signals that moved, and of the values of all `covered` columns."""
        everything, before, after = self.columns.board.all, Profile(), Profile()
        means = everything.in_units(self.before).tolist(), everything.in_units(self.after).tolist()
        for c in covered:
            span, name = everything.span(c), self.columns.name(c)
            for s, (role, key) in enumerate(everything.signals[["role", "key"]][span].tolist(), span.start):
                if role in (VALUE, LEVEL, CHANGED) or (
                    c in moves and (role, key) == (moves[c].role, moves[c].key)
                ):
                    before[name, role, key], after[name, role, key] = means[0][s], means[1][s]
        return before, after


Profile = dict[tuple[Hashable, int, int], float]  # means by attribute, role and key
