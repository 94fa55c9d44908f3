"""A change from its alarm to its end: either the stream recovers, or the change becomes the new normal.

While an incident is open its columns raise no alarm but go on learning, and what they knew before is kept aside.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from ....core.state import stored
from ....evolution import Finding
from ..parameters import CLEAN_BREAK, LASTING, PATIENCE, SEPARATE, STEADY_ROWS, STICKIEST, SUPPORT
from .alarms import Alarm
from .chance import row_variance
from .change import Move, Profile
from .columns import FOR_GOOD, Columns
from .explain import figures
from .layout import ABSENT, BY_HOURS, CATEGORY, MEAN_NOW, ODD, ROWS, SAME, TICK, VALUE
from .onset import find_end, split_score
from .signals import Signals
from .together import have_shares_moved

_BACK = 5.0  # log odds
_CLEAREST = 8
_RUNS_BACK = 6
_TOGETHER = 16  # rows within which two onsets are one


@stored("incident")
@dataclass(slots=True, kw_only=True)
class Incident:
    """`number` is None for one that only carries on an earlier change, and was not told."""

    number: int | None = None
    onset: int
    time: float | None
    row: int  # of the alarm
    calm_from: int  # the first row since the change before it
    may_be_of_mixture: bool  # the clusters were mingling
    is_gradual: bool = False
    is_routine: bool = False
    usual_rows: float = math.inf  # the longest that it has lasted, if it is a brief routine
    is_exceptional: bool = True  # if it is brief, it is kept out of what is usual
    is_clear: bool = False  # it passed the bar by far, or its columns are so steady that the bar is sure
    is_of_mixture: bool = False  # the clusters' shares moved, and took the columns with them
    is_stirring: bool = False  # and they have moved again
    first: int = 0  # the row that names its regime
    before: Profile = field(default_factory=dict)
    after: Profile = field(default_factory=dict)
    moves: list[Move] = field(default_factory=list)
    saved: dict[Hashable, Signals] = field(default_factory=dict)  # by attribute, as they were before
    next_check: int = 0

    def cover(self, columns: Columns, c: int) -> None:
        """Keep a column's past aside, and mute it. It can still go missing or stick, unless that is the change."""
        board, track, part = columns.board, columns.tracks[c], columns.part(c)
        signals = board.all.signals[board.all.span(c)]
        if track.is_in_incident:
            signals["muted_until"] = FOR_GOOD
            return
        history = columns.history(c)
        start = history.edge_from(self.onset)
        after = history.mean(start, board.n_rows)
        part.forget_since(start, board.n_rows, after * (board.n_rows - start))
        self.saved[columns.name(c)], track.is_in_incident = part, True
        is_other_fault = np.isin(signals["role"], (ABSENT, SAME)) & (after <= part.table[MEAN_NOW] + 0.01)
        signals["muted_until"][~is_other_fault] = FOR_GOOD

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

    def covered(self, columns: Columns) -> dict[int, Signals]:
        return {c: part for name, part in self.saved.items() if (c := columns.find(name)) is not None}

    def explains(self, columns: Columns, alarm: Alarm) -> bool:
        """Whether an alarm can be put down to this change."""
        board, onset = columns.board, alarm.onset.row
        if onset <= self.row + _TOGETHER:
            return (
                alarm.how != BY_HOURS
                or onset >= self.onset - _TOGETHER
                or columns.name(alarm.c) in self.saved
            )
        is_sudden = alarm.is_new_value or alarm.baseline or alarm.how == BY_HOURS
        if is_sudden and columns.name(alarm.c) not in self.saved:
            return False
        part, start = columns.part(alarm.c), max(self.onset, board.oldest)
        series = board.trace(part, alarm.c, start)[:, alarm.s]
        return split_score(series, onset - start, bool(part.signals[alarm.s]["is_flag"])) < SEPARATE

    def plan(self, n_rows: int) -> None:
        """When to look again. A mixture can wait, as its labels raise an alarm when it moves."""
        age = n_rows - self.onset
        self.next_check = n_rows + min(max(age // 4, TICK), 4 * TICK)
        if self.is_of_mixture and not self.is_stirring:
            self.next_check = max(self.next_check, min(n_rows + 3 * age + PATIENCE, self.onset + LASTING))

    def is_lasting(self, n_rows: int) -> bool:
        return n_rows >= max(
            self.onset + LASTING, self.row + max(LASTING // 4, min(self.row - self.onset, LASTING))
        )

    def end_of(self, columns: Columns, move: Move) -> tuple[int, float]:
        """The row at which a signal seems to have come back, and the log odds that it has."""
        board, c = columns.board, columns.find(move.attribute)
        if c is None:  # an attribute that came just once
            return self.row + 1, math.inf
        part, start = columns.part(c), max(self.onset, board.oldest)
        if (s := move.place_in(part.signals)) is None or move.role == ODD:
            return board.n_rows, 0.0
        series = board.trace(part, c, start)[:, s]
        length, odds = find_end(series, move.usual, move.direction, bool(part.signals[s]["is_flag"]))
        return start + length, odds

    def end(self, columns: Columns) -> tuple[int, float]:
        """The same for the incident, which lasts while any of its clearest moves does."""
        lead = self.moves[0]
        clearest = [lead, *(move for move in self.moves[1:4] if abs(move.strength) >= abs(lead.strength) / 2)]
        ends = [self.end_of(columns, move) for move in clearest]
        return max(end for end, _ in ends), min(odds for _, odds in ends)

    def is_over(self, columns: Columns, end: int, odds: float) -> bool:
        """Whether the leading signal has been back for long enough, and all columns that moved look as they did."""
        board = columns.board
        n_back = board.n_rows - end
        # What took long to show, or comes in runs, takes as long to show that it is gone.
        lead = self.saved.get(self.moves[0].attribute)
        in_runs = 0 if lead is None else _RUNS_BACK * min(lead.signals["stickiness"][0], STICKIEST)
        patience = max(PATIENCE, min(end - self.onset, LASTING) // 4, (self.row - self.onset) // 2, in_runs)
        if odds < _BACK or n_back < patience:
            return False
        # A mixture's columns each say little, so its labels must have moved again.
        if (
            self.is_of_mixture
            and self.moves[0].role != ODD
            and not have_shares_moved(columns, self.onset, end)
        ):
            return False
        moved = {move.attribute for move in self.moves}
        return all(
            self._looks_usual(columns, c, saved, end + n_back // 4)
            for c, saved in self.covered(columns).items()
            if columns.name(c) in moved
        )

    def _looks_usual(self, columns: Columns, c: int, saved: Signals, start: int) -> bool:
        trace, table = columns.board.trace(saved, c, start), saved.table[[MEAN_NOW, ROWS]].astype(float)
        strengths = np.abs(saved.supports(table[0], table[1], trace.mean(axis=0), len(trace)))
        lead = self.moves[0].place_in(saved.signals) if columns.name(c) == self.moves[0].attribute else None
        is_lead_back = lead is None or strengths[lead] < SUPPORT / 3
        return is_lead_back and bool(strengths[saved.signals["role"] != ODD].max() < SUPPORT)

    def findings_of_return(self, columns: Columns, end: int) -> tuple[Finding, ...]:
        board = columns.board
        spans = (max(self.onset, board.oldest), end), (end, board.n_rows)
        moved = [(c, move) for move in self.moves[:3] if (c := columns.find(move.attribute)) is not None]
        return tuple(
            replace(figures(columns, c, move, *spans), usual=None) for c, move in moved if move.role != ODD
        )

    def recover(self, columns: Columns, end: int, *, is_rare: bool) -> None:
        """Go on with what was usual before, or else with this incident as a part of that."""
        parts = {}
        for c, saved in self.covered(columns).items():
            parts[c] = self._restored(columns, c, saved) if is_rare else self._learned(columns, c)
            columns.tracks[c].calm_from, columns.tracks[c].is_in_incident = end, False
        columns.board.put(parts)

    def settle(self, columns: Columns, stop: int | None, *, is_learned: bool) -> None:
        """Make this, up to the row `stop`, the new normal.

        A column moves to its new level if it has one, and else widens its range.
        """
        board, parts = columns.board, {}
        moves = {move.attribute: move for move in reversed(self.moves)}
        start = max(self.onset, min(self.row, (stop or board.n_rows) - LASTING // 2), board.oldest)
        categories = {}  # a mixture's are many, and move in one go
        for c, saved in self.covered(columns).items():
            track, move = columns.tracks[c], moves.get(columns.name(c))
            track.calm_from, track.is_in_incident = start, False
            end, odds = self.end_of(columns, move) if move and not self.is_of_mixture else (0, 0.0)
            is_back = odds > _BACK and board.n_rows - end > LASTING // 4
            if is_learned:
                parts[c] = self._learned(columns, c)
            elif is_back and self._looks_usual(columns, c, saved, end):
                parts[c], track.calm_from = self._restored(columns, c, saved), end
            elif self.is_of_mixture and columns.kind(c) == CATEGORY:
                categories[c] = self._restored(columns, c, saved)
            elif columns.restart(c, start, if_other=True):
                continue
            elif (
                self.is_of_mixture
                or columns.kind(c) == CATEGORY
                or not self._looks_usual(columns, c, saved, (start + board.n_rows) // 2)
            ):
                parts[c] = self._moved(columns, c, saved, start, stop)
            else:
                parts[c] = self._learned(columns, c)
        if categories:
            together = Signals.joined(list(categories.values()))
            trace = np.hstack([board.trace(part, c, start) for c, part in categories.items()])
            together.move_to(trace[: stop and stop - start], board.n_rows)
            together.add_rows(trace[stop - start if stop else len(trace) :])
            parts |= {c: together.cut(at, at + 1) for at, c in enumerate(categories)}
        board.put(parts)

    def _restored(self, columns: Columns, c: int, saved: Signals) -> Signals:
        if saved.columns["kind"] != columns.kind(c):
            return self._learned(columns, c)
        part = columns.part(c)
        part.take_past(saved, columns.board.n_rows)
        return part

    def _moved(self, columns: Columns, c: int, saved: Signals, start: int, stop: int | None) -> Signals:
        part = self._restored(columns, c, saved)
        trace = columns.board.trace(part, c, start)
        kept = trace[: stop and stop - start]
        late, (usual, n_rows) = (
            trace[len(trace) // 2 :].mean(axis=0),
            part.table[[MEAN_NOW, ROWS]].astype(float),
        )
        spreads = np.sqrt(list(map(row_variance, part.signals, usual, n_rows)))
        # A value that comes for long spells may just be having a longer one.
        may_break = (part.signals["role"] != ODD) & ((part.signals["role"] != VALUE) | (usual == 0))
        is_clean_break = (np.abs(late - usual) > CLEAN_BREAK * spreads + 1e-6)[may_break].any()
        if not (is_clean_break or self.is_of_mixture or saved.longest_swing() <= STEADY_ROWS):
            return self._learned(columns, c)
        part.move_to(kept, columns.board.n_rows)
        part.add_rows(trace[len(kept) :])
        return part

    def _learned(self, columns: Columns, c: int) -> Signals:
        board, part = columns.board, columns.part(c)
        part.listen(board.n_rows)
        part.widen(board.trace(part, c, max(self.onset, board.oldest)))
        return part
