"""From signals that fired to the change behind them: when it began, and which columns it shows in."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ....core.counts import Floats
from ....core.state import stored
from ..parameters import FEWEST_RUNS, SUPPORT
from .alarms import Alarm
from .columns import Columns
from .layout import (
    ABSENT,
    BY_WINDOW,
    CATEGORY,
    CHANGED,
    FIRST_SLOT,
    FIT,
    GAP,
    LEVEL,
    NOVEL,
    ODD,
    PAIR,
    SAME,
    STEP,
    TREND,
    VALUE,
    Records,
)

# Where several of a column's signals moved about as clearly, the first of these says it best.
_PLAINEST_FIRST = (ABSENT, SAME, VALUE, LEVEL, STEP, CHANGED, PAIR, NOVEL, TREND, ODD)
_RANKS = {role: rank for rank, role in enumerate(_PLAINEST_FIRST)}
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

    def place_in(self, signals: Records) -> int | None:
        return place_of(signals, self.role, self.key)


def place_of(signals: Records, role: int, key: int) -> int | None:
    places = [*zip(signals["role"].tolist(), signals["key"].tolist())]
    return places.index((role, key)) if (role, key) in places else None


class Change:
    """Every signal's mean since `onset` against its usual one."""

    def __init__(self, columns: Columns, onset: int) -> None:
        board, everything = columns.board, columns.board.all
        self.columns, self.onset, self.n_rows = columns, onset, board.n_rows
        history = board.history(everything.sources, onset)
        n_after = self.n_rows - int(history.edges[0])
        totals, counts = everything.totals(self.n_rows)
        self.after, n_before = history.mean(self.n_rows - n_after, self.n_rows), counts - n_after
        self.before = (totals - self.after * n_after) / np.maximum(n_before, 1)
        self.strengths = everything.supports(self.before, n_before, self.after, n_after)
        # How often a value changes mostly follows from the shares, which say it more plainly.
        self.strengths[everything.signals["role"] == CHANGED] /= 2

    def by_column(self, role: int) -> Floats:
        """The strength of each column's strongest signal that has this role."""
        everything = self.columns.board.all
        return everything.highest(np.abs(self.strengths) * (everything.signals["role"] == role))

    def n_moved(self) -> int:
        """Of the users' columns."""
        strongest = self.columns.board.all.highest(np.abs(self.strengths))
        return int(np.count_nonzero(strongest[FIRST_SLOT:] >= SUPPORT))

    def moves(self, alarms: list[Alarm], *, faintly: bool = False) -> dict[int, Move]:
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
        if faintly:  # the labels add up what each column hardly says, so the clearest of them will do
            # One that has hardly moved is clear only beside the usual swing of another, which moved the labels.
            moved = everything.highest(np.abs(self.after - self.before) * everything.signals["is_flag"])
            clarity *= everything.by_signal(
                (moved >= _AS_CLEAR * moved[FIRST_SLOT:].max()) | (everything.columns["kind"] != CATEGORY)
            )
            bar = max(_AS_CLEAR * 2 * clarity[everything.span(GAP).stop :].max(initial=0), SUPPORT / 3)
        bars = bar * np.where(bool(fired) | (everything.columns["kind"] == CATEGORY), 1, 2)
        for c in {*np.flatnonzero(everything.highest(clarity) >= bars).tolist(), *fired}:
            track = columns.tracks[c]
            if c in fired or (
                c >= FIRST_SLOT and not track.is_in_incident and track.calm_from < self.onset - 8
            ):
                found[c] = self.move(c, fired.get(c))
        if not fired and len(found) == 1 and columns.kind(*found) != CATEGORY:
            return {}  # clusters of one number know no more than its own signals do
        lead = next(iter(fired), None)
        return dict(
            sorted(found.items(), key=lambda item: (item[0] != lead, -abs(item[1].strength), item[0]))
        )

    def move(self, c: int, alarm: Alarm | None, *, as_fired: bool = False) -> Move:
        span, signals = self.columns.board.all.span(c), self.columns.signals(c)
        roles, after = signals["role"].tolist(), self.after[span].tolist()
        strengths = [strength * (role != ODD) for strength, role in zip(self.strengths[span].tolist(), roles)]
        most = max(map(abs, strengths))
        if alarm:
            strengths[alarm.s] = math.copysign(most := max(most, 2 * SUPPORT), alarm.by)
        clear = [s for s, strength in enumerate(strengths) if abs(strength) >= _AS_CLEAR * most]
        new = [
            s
            for s, row in enumerate(signals["first_row"].tolist())
            if row >= self.onset and roles[s] == VALUE
        ]
        if new and ((alarm and alarm.role == NOVEL) or not set(new).isdisjoint(clear)):
            s = max(new, key=after.__getitem__)
            strengths[s] = most
        elif alarm and (as_fired or alarm.how != BY_WINDOW or c == GAP or alarm.baseline):
            s = alarm.s
        else:  # of two values, the one that has risen says it better
            s = min(clear, key=lambda s: (_RANKS[roles[s]], -max(strengths[s] / _AS_CLEAR, -strengths[s])))
        usual = float(self.before[span][s])
        if alarm and alarm.baseline and s == alarm.s and abs(self.strengths[span][s]) < SUPPORT:
            usual = alarm.baseline[1]
        return Move(self.columns.name(c), roles[s], int(signals["key"][s]), usual, strengths[s])

    def profiles(self, moves: dict[int, Move], covered: list[int]) -> tuple[Profile, Profile]:
        """The means before and after of the signals that moved, and of the values of all `covered` columns."""
        columns, everything = self.columns, self.columns.board.all
        roles = everything.signals["role"]
        is_kept = (roles == VALUE) | (roles == LEVEL) | (roles == CHANGED)
        is_kept |= (
            everything.by_signal(everything.columns["kind"] > CATEGORY) & (roles != ODD) & (roles != TREND)
        )
        for c, move in moves.items():
            is_kept[everything.span(c).start + move.place_in(columns.signals(c))] = True
        places = everything.places(covered)
        places = places[is_kept[places]]
        owners = everything.by_signal(everything.columns["source"])[places].tolist()
        keys = [
            *zip(
                map(columns.name, owners), roles[places].tolist(), everything.signals["key"][places].tolist()
            )
        ]
        before, after = (everything.in_units(means)[places].tolist() for means in (self.before, self.after))
        return dict(zip(keys, before)), dict(zip(keys, after))


Profile = dict[tuple[Hashable, int, int], float]  # means by attribute, role and key
