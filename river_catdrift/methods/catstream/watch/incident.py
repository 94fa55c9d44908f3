"""A change from its alarm to its end: either the stream recovers, or the change becomes the new normal."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ....core.state import stored
from ....evolution import Finding
from ..parameters import (
    CLEAN_BREAK,
    INDEPENDENT,
    LASTING,
    PATIENCE,
    SEPARATE,
    STEADY_ROWS,
    STICKIEST,
    SUPPORT,
)
from .alarms import Alarm
from .chance import row_variance
from .change import Move, Profile, place_of
from .columns import Columns
from .cover import Cover, learn, restored
from .explain import figures
from .layout import BY_HOURS, CATEGORY, HIGH, LEVEL, LOW, MEAN_NOW, ODD, ROWS, TICK, VALUE, by_length
from .onset import find_end, is_gliding, split_score
from .signals import Signals
from .together import have_shares_moved
from .upkeep import has_new_rest, seems_other
from .usual import move_to

_BACK = 5.0  # log odds
_CLEAREST = 8
_RUNS_BACK = 6
_TOGETHER = 16  # rows within which two onsets are one


@stored("incident")
@dataclass(slots=True, kw_only=True, eq=False)
class Incident:
    """`number` is None for one that only carries on an earlier change, and was not told."""

    number: int | None = None
    onset: int
    time: float | None
    row: int  # of the alarm
    calm_from: int  # the first row since the change before it
    may_be_of_mixture: bool  # the clusters were mingling
    is_gradual: bool = False
    is_recurring: bool = False  # its regime comes regularly or frequently
    is_in_cycle: bool = False  # and so does the one that it has left
    is_routine: bool = False
    usual_rows: float = math.inf  # the longest that it has lasted, if it is a brief routine
    patience: int = PATIENCE  # usual rows, at least, before it is over
    is_exceptional: bool = True  # if it is brief, it is kept out of what is usual
    is_clear: bool = False  # it passed the bar by far, or its columns are so steady that the bar is sure
    is_of_mixture: bool = False  # the clusters' shares moved, and took the columns with them
    is_stirring: bool = False  # and they have moved again
    first: int = 0  # the row that names its regime
    before: Profile = field(default_factory=dict)
    after: Profile = field(default_factory=dict)
    moves: list[Move] = field(default_factory=list)
    cover: Cover = field(default_factory=Cover)
    next_check: int = 0

    def heading(self, *, clearest: bool = False) -> Profile:
        """How far each signal has moved, or only those of the `clearest` few columns."""
        keys = (
            [(move.attribute, move.role, move.key) for move in self.moves[:_CLEAREST]]
            if clearest
            else self.after
        )
        return {
            key: move for key in keys if key in self.before and (move := self.after[key] - self.before[key])
        }

    def explains(self, columns: Columns, alarm: Alarm) -> bool:
        """Whether an alarm can be put down to this change."""
        board, onset = columns.board, alarm.onset.row
        if onset <= self.row + _TOGETHER:
            return (
                alarm.how != BY_HOURS
                or onset >= self.onset - _TOGETHER
                or columns.name(alarm.c) in self.cover.names
            )
        is_sudden = alarm.is_new_value or alarm.baseline or alarm.how == BY_HOURS
        if is_sudden and columns.name(alarm.c) not in self.cover.names:
            return False
        start, is_flag = max(self.onset, board.oldest), bool(columns.signals(alarm.c)[alarm.s]["is_flag"])
        return split_score(board.trace_of([alarm.c], start)[:, alarm.s], onset - start, is_flag) < SEPARATE

    def plan(self, n_rows: int) -> None:
        """When to look again. A mixture can wait, as its labels raise an alarm when it moves."""
        age = n_rows - self.onset
        self.next_check = n_rows + min(max(age // 4, TICK), 4 * TICK)
        if self.is_of_mixture and not self.is_stirring:
            self.next_check = max(self.next_check, min(n_rows + 3 * age + PATIENCE, self.onset + LASTING))

    def is_lasting(self, n_rows: int) -> bool:
        return n_rows - 3 * (self.patience - PATIENCE) >= max(
            self.onset + LASTING, self.row + max(LASTING // 4, min(self.row - self.onset, LASTING))
        )

    def end_of(self, columns: Columns, move: Move) -> tuple[int, float]:
        """The row at which a signal seems to have come back, and the log odds that it has."""
        board, c = columns.board, columns.find(move.attribute)
        if c is None:  # an attribute that came just once
            return self.row + 1, math.inf
        signals, start = columns.signals(c), max(self.onset, board.oldest)
        if (s := move.place_in(signals)) is None or move.role == ODD:
            return board.n_rows, 0.0
        trace, is_flag = board.trace_of([c], start), bool(signals[s]["is_flag"])
        length, odds = find_end(trace, s, move.usual, float(move.direction), is_flag)
        return start + length, odds

    def end(self, columns: Columns) -> tuple[int, float]:
        """The same for the incident, which lasts while any of its clearest moves does."""
        end, odds = 0, math.inf
        for move in self.moves[:4]:
            if end < columns.board.n_rows and abs(move.strength) >= abs(self.moves[0].strength) / 2:
                own_end, own_odds = self.end_of(columns, move)
                end, odds = max(end, own_end), min(odds, own_odds)
        return end, odds

    def is_over(self, columns: Columns, end: int, odds: float) -> bool:
        """Whether the leading signal has been back for long enough, and all columns that moved look as they did."""
        board = columns.board
        n_back = board.n_rows - end
        # What took long to show, or comes in runs, takes as long to show that it is gone.
        in_runs = _RUNS_BACK * min(self.cover.stickiness(self.moves[0].attribute), STICKIEST)
        patience = max(
            self.patience, min(end - self.onset, LASTING) // 4, (self.row - self.onset) // 2, in_runs
        )
        if odds < _BACK or n_back < patience:
            return False
        # A mixture's columns each say little, so its labels must have moved again.
        if (
            self.is_of_mixture
            and self.moves[0].role != ODD
            and not have_shares_moved(columns, self.onset, end)
        ):
            return False
        moved = self.cover.saved(columns, {move.attribute for move in self.moves})
        # One that proved to be of another kind, such as a meter that had stood still, has nothing to go back to.
        is_other = moved.columns["kind"] != board.all.columns["kind"][moved.sources]
        return bool((self._look_usual(columns, moved, end + n_back // 4) | is_other).all())

    def _look_usual(self, columns: Columns, saved: Signals, start: int) -> NDArray[np.bool_]:
        """Whether each of some columns is as it was, in the rows since `start`."""
        trace, (usual, n_rows) = (
            columns.board.trace(saved, start),
            saved.table[[MEAN_NOW, ROWS]].astype(float),
        )
        strengths = np.abs(saved.supports(usual, n_rows, trace.mean(axis=0, dtype=float), len(trace)))
        if (c := columns.find(self.moves[0].attribute)) in saved.sources:
            span = saved.span(saved.sources.index(c))
            if (lead := self.moves[0].place_in(saved.signals[span])) is not None:
                strengths[span][lead] *= 3
        return saved.highest(strengths * (saved.signals["role"] != ODD)) < SUPPORT

    def findings_of_return(self, columns: Columns, end: int) -> tuple[Finding, ...]:
        board = columns.board
        spans = (max(self.onset, board.oldest), end), (end, board.n_rows)
        moved = [(c, move) for move in self.moves[:3] if (c := columns.find(move.attribute)) is not None]
        return tuple(
            replace(figures(columns, c, move, *spans), usual=None) for c, move in moved if move.role != ODD
        )

    def recover(self, columns: Columns, end: int, *, is_rare: bool) -> None:
        """Go on with what was usual before, or else with this incident as a part of that."""
        saved = self.cover.lift(columns, self.onset, end)
        if is_rare:
            columns.board.put_back(restored(columns, saved))
        else:
            learn(columns, saved.sources, self.onset)

    def settle(self, columns: Columns, stop: int | None, *, is_learned: bool, is_broad: bool) -> bool:
        """Make this, up to the row `stop`, the new normal.

        A column moves to its new level if it has one, and else widens its range. Returns whether the leading one
        only did that, so that no alarm would tell of its way back. A mixture's columns all move, if it `is_broad`.
        """
        board = columns.board
        start = max(self.onset, min(self.row + 1, (stop or board.n_rows) - LASTING // 2), board.oldest)
        if self.is_of_mixture and not self.is_gradual:
            start = max(min(start, (3 * self.onset + self.row) // 4), board.oldest)
        saved = self.cover.lift(columns, self.onset, start)
        has_moved = np.full(len(saved.columns), not is_learned)
        if not is_learned and not (self.is_of_mixture and is_broad):
            away = [
                at
                for at in range(len(saved.columns))
                if not self._settle_apart(columns, saved.take([at]), start)
            ]
            saved = saved.take(away)
            has_moved = self._have_new_levels(columns, saved, start)
        learn(columns, widened := saved.columns["source"][~has_moved].tolist(), self.onset)
        if has_moved.any():
            some = restored(columns, saved.take(np.flatnonzero(has_moved).tolist()))
            move_to(some, board.trace(some, start), (stop or board.n_rows) - start, board.n_rows)
            board.put_back(some)
            for c in some.sources:
                columns.tracks[c].has_moved = True
        self.cover.keep([columns.name(c) for c in saved.sources])
        return columns.find(self.moves[0].attribute) in widened

    def undo(self, columns: Columns, names: list[Hashable], start: int) -> list[Hashable]:
        """Give some attributes back what they knew before this change, if they have been as then since `start`."""
        saved = self.cover.saved(columns, names)
        is_back = self._look_usual(columns, saved, max(start, columns.board.oldest))
        is_back &= saved.columns["kind"] == columns.board.all.columns["kind"][saved.sources]
        if is_back.any():
            columns.board.put_back(restored(columns, saved.take(np.flatnonzero(is_back).tolist())))
        return [columns.name(c) for c in saved.columns["source"][is_back].tolist()]

    def _glides(self, columns: Columns) -> bool:
        """Whether the leading signal moved little by little. It may then be swinging slowly, and have no level."""
        if (c := columns.find(self.moves[0].attribute)) is None:
            return False
        history = columns.board.history([c], min(self.onset, max(self.calm_from, columns.board.oldest)))
        places = self.moves[0].place_in(history.signals), place_of(history.signals, LEVEL, 0)
        return any(is_gliding(history, s) for s in places if s is not None)

    def _settle_apart(self, columns: Columns, saved: Signals, start: int) -> bool:
        """Deal with a column that has come back while others stay away, or that now holds another kind of value."""
        board, c = columns.board, saved.sources[0]
        move = next((move for move in self.moves if move.attribute == columns.name(c)), None)
        end, odds = self.end_of(columns, move) if move else (0, 0.0)
        if odds > _BACK and board.n_rows - end > LASTING // 4 and self._look_usual(columns, saved, end)[0]:
            board.put_back(restored(columns, saved))
            columns.tracks[c].calm_from = end
            return True
        is_reshaped = saved.longest_swings()[0] <= STEADY_ROWS and has_new_rest(columns, c)
        return (is_reshaped or seems_other(columns, c)) and columns.restart(c, start)

    def _have_new_levels(self, columns: Columns, saved: Signals, start: int) -> NDArray[np.bool_]:
        """Whether each column has broken clean away, or is so steady that it can be learned from these rows."""
        board, some = columns.board, restored(columns, saved)
        middle, roles = (start + board.n_rows) // 2, some.signals["role"]
        usual, n_rows = some.table[[MEAN_NOW, ROWS]].astype(float)
        now, briefly = board.trace(some, middle).mean(axis=0, dtype=float), by_length(some.table)[0]
        is_unvisited = (now < briefly[LOW]) | (now > briefly[HIGH])
        gaps = np.abs(now - usual) * is_unvisited
        spreads = np.sqrt(list(map(row_variance, some.signals, usual, n_rows)))
        # A value that comes for long spells may just be having a longer one.
        may_break = (roles != ODD) & ((roles != VALUE) | (usual == 0))
        is_clean_break = some.highest(may_break & (gaps > CLEAN_BREAK * spreads + 1e-6)) > 0
        is_away = (saved.columns["kind"] == CATEGORY) | ~self._look_usual(columns, saved, middle)
        swings = saved.longest_swings()
        if (swings <= INDEPENDENT).any():  # a faint change needs all of its rows to show
            is_away |= (swings <= INDEPENDENT) & ~self._look_usual(
                columns, saved, max(self.onset, board.oldest)
            )
        is_steady = is_away & ~is_clean_break & (swings <= STEADY_ROWS)
        return (is_away & is_clean_break) | (is_steady & (is_steady.any() and not self._glides(columns)))  # type: ignore[no-any-return]
