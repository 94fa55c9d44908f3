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
from ..parameters import CLEAN_BREAK, LASTING, PATIENCE, SEPARATE, STEADY_ROWS, SUPPORT
from .bar import row_variance
from .change import Alarm, Move, Profile
from .columns import FOR_GOOD, Columns
from .explain import figures
from .layout import BY_WINDOW, MEAN_NOW, ODD, ROWS, TICK
from .onset import find_end, split_score
from .signals import Signals

_BACK = 5.0  # log odds
_TOGETHER = 16  # rows within which two onsets are one


@stored("incident")
@dataclass(slots=True, kw_only=True)
class Incident:
    """`number` is None for one that only carries on an earlier change, and was not told."""

    number: int | None
    onset: int
    time: float
    row: int  # of the alarm
    is_routine: bool = False
    is_exceptional: bool = True  # if it is brief, it is kept out of what is usual
    is_of_mixture: bool = False  # the clusters' shares moved, and took the columns with them
    first: int = 0  # the row that names its regime
    before: Profile = field(default_factory=dict)
    after: Profile = field(default_factory=dict)
    moves: list[Move] = field(default_factory=list)
    saved: dict[Hashable, Signals] = field(default_factory=dict)  # by attribute, as they were before
    next_check: int = 0

    def cover(self, columns: Columns, c: int) -> None:
        """Keep a column's past aside, and mute it."""
        board, track, part = columns.board, columns.tracks[c], columns.part(c)
        if track.is_in_incident:
            return
        history = columns.history(c)
        start = history.edge_from(self.onset)
        part.forget_since(start, board.n_rows, history.mean(start, board.n_rows) * (board.n_rows - start))
        self.saved[columns.name(c)], track.is_in_incident = part, True
        board.all.signals["muted_until"][board.all.span(c)] = FOR_GOOD

    def covered(self, columns: Columns) -> dict[int, Signals]:
        return {c: part for name, part in self.saved.items() if (c := columns.find(name)) is not None}

    def explains(self, columns: Columns, alarm: Alarm) -> bool:
        """Whether an alarm can be put down to this change."""
        board, onset = columns.board, alarm.onset.row
        if onset <= self.row + _TOGETHER:
            return True
        if alarm.is_new_value and columns.name(alarm.c) not in self.saved:
            return False
        part, start = columns.part(alarm.c), max(self.onset, board.oldest)
        series = board.trace(part, alarm.c, start)[:, alarm.s]
        swing = min(part.longest_swing(), len(series) / 4) if alarm.how == BY_WINDOW else 1
        return split_score(series, onset - start, bool(part.signals[alarm.s]["is_flag"])) < SEPARATE * swing

    def plan(self, n_rows: int) -> None:
        age = n_rows - self.onset
        self.next_check = n_rows + min(max(age // 4, TICK), 4 * TICK)

    def is_lasting(self, n_rows: int) -> bool:
        return n_rows >= max(self.onset + LASTING, self.row + LASTING // 4)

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

    def is_over(self, columns: Columns, end: int, odds: float) -> bool:
        """Whether the leading signal has been back for long enough, and all columns that moved look as they did."""
        board = columns.board
        n_back = board.n_rows - end
        if odds < _BACK or n_back < max(PATIENCE, min(end - self.onset, LASTING) // 4):
            return False
        moved = {move.attribute for move in self.moves}
        for c, saved in self.covered(columns).items():
            if columns.name(c) in moved:
                trace, table = board.trace(saved, c, end + n_back // 4), saved.table.astype(float)
                strengths = saved.supports(table[MEAN_NOW], table[ROWS], trace.mean(axis=0), len(trace))
                if np.abs(strengths[saved.signals["role"] != ODD]).max() > SUPPORT:
                    return False
        return True

    def findings_of_return(self, columns: Columns, end: int) -> tuple[Finding, ...]:
        board = columns.board
        spans = (max(self.onset, board.oldest), end), (end, board.n_rows)
        moved = [(c, move) for move in self.moves[:3] if (c := columns.find(move.attribute)) is not None]
        return tuple(
            replace(figures(columns, c, move, *spans), usual=None) for c, move in moved if move.role != ODD
        )

    def recover(self, columns: Columns, end: int, *, is_rare: bool) -> None:
        """Go on with what was usual before, or else with this incident as a part of that."""
        restored = {}
        for c, saved in self.covered(columns).items():
            if is_rare and saved.columns["kind"] == columns.kind(c):
                restored[c] = self._restored(columns, c, saved)
            else:
                self._learn(columns, c)
            columns.tracks[c].calm_from, columns.tracks[c].is_in_incident = end, False
        columns.board.put(restored)

    def settle(self, columns: Columns, *, is_learned: bool) -> None:
        """Make this the new normal. A column starts afresh if it can, and else adds it to what is usual."""
        board, afresh, restored = columns.board, [], {}
        moves = {move.attribute: move for move in reversed(self.moves)}
        start = max(self.onset, min(self.row, board.n_rows - LASTING // 2), board.oldest)
        for c, saved in self.covered(columns).items():
            track, move = columns.tracks[c], moves.get(columns.name(c))
            track.calm_from, track.is_in_incident = start, False
            end, odds = self.end_of(columns, move) if move and not self.is_of_mixture else (0, 0.0)
            if is_learned:
                self._learn(columns, c)
            elif (
                odds > _BACK
                and board.n_rows - end > LASTING // 4
                and saved.columns["kind"] == columns.kind(c)
            ):
                restored[c], track.calm_from = self._restored(columns, c, saved), end
            elif self.is_of_mixture or self._can_start_afresh(columns, c, saved, move):
                afresh.append(c)
            else:
                self._learn(columns, c)
        board.put(restored)
        columns.restart(afresh, start)

    def _can_start_afresh(self, columns: Columns, c: int, saved: Signals, move: Move | None) -> bool:
        if saved.longest_swing() <= STEADY_ROWS:
            return True
        trace = columns.board.trace(saved, c, columns.board.n_rows - LASTING // 2).mean(axis=0)
        return any(
            (now - usual) ** 2 > CLEAN_BREAK**2 * row_variance(signal, usual, n_rows) + 1e-6
            for signal, now, usual, n_rows in zip(
                saved.signals, trace, *saved.table[[MEAN_NOW, ROWS]].astype(float)
            )
            if signal["role"] != ODD
        )

    def _restored(self, columns: Columns, c: int, saved: Signals) -> Signals:
        board = columns.board
        saved.resume(board.n_rows, board.all.columns[c])
        columns.tracks[c].resumed = board.n_rows
        return saved

    def _learn(self, columns: Columns, c: int) -> None:
        board = columns.board
        signals = board.all.signals[board.all.span(c)]
        signals["muted_until"], signals["test_from"] = 0, board.n_rows
        # The number that raised the alarm was held back.
        trace = board.trace(columns.part(c), c, max(self.onset, board.oldest))
        for extreme, combine in (("low", np.minimum), ("high", np.maximum)):
            for name in (extreme, f"young_{extreme}"):
                reached = combine(signals[name], combine.reduce(trace))
                signals[name] = np.where(signals["is_flag"], signals[name], reached)
