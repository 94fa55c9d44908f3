"""The signals of a reference's columns in the latest rows, by the watch's own loop, and the findings in them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from ....core.counts import Floats
from ....core.state import stored
from ....core.tokens import MISSING, Tokens, as_floats
from ....core.values import name_order
from ....evolution import Finding
from ....evolution.findings import What
from .board import Board
from .columns import Columns
from .layout import ABSENT, FIRST_SLOT, IS_AFTER_PAUSE, NOVEL, RING, VALUE, Table
from .reference import WIDTHS, ReferenceColumn

BLOCK = int(WIDTHS[0])
N_BLOCKS = int(WIDTHS[-1]) // BLOCK

_WHAT: dict[str, What] = {
    "missing": "missing",
    "new": "new value",
    "repeated": "share",
    "level": "level",
    "step": "spread",
    "value": "share",
    "pair": "order",
}


@stored("tracer")
class Tracer:
    """Follows the watch's rows a block at a time, on a board of its own, whose signals never change.

    Attributes
    ----------
    sums
        For each of the last blocks' edges, each signal's distance from its mean, summed over all rows before.
    squares
        Its square, summed over each of those blocks alone.
    """

    def __init__(self, columns: list[ReferenceColumn], live: Columns) -> None:
        self.columns, self.live = list(columns), live
        self.first_row = self.n_rows = live.board.n_rows
        self.sums: Floats = np.zeros((N_BLOCKS + 1, sum(len(column.roles) for column in columns)))
        self.squares: Table = np.zeros(self.sums.shape, np.float32)
        self._lay_out()

    def _lay_out(self) -> None:
        self.board, n_columns = Board(), len(self.columns)
        blanks = [column.blank_signals(c) for c, column in enumerate(self.columns, FIRST_SLOT)]
        self.board.rearrange([-1] * n_columns, [False] * n_columns)
        self.board.put(*(part for part, _ in blanks))
        firsts = self.board.all.columns["first"][FIRST_SLOT:]
        self.places = np.concatenate([first + places for first, (_, places) in zip(firsts, blanks)])
        self._restore()
        self._trace(
            self.live.board.oldest, self.n_rows
        )  # the next rows have steps from these, or repeat them

    def _restore(self) -> None:
        sizes = [len(column.roles) for column in self.columns]
        self._edges = np.cumsum([0, *sizes]).tolist()
        self._owners = np.repeat(np.arange(len(sizes)), sizes)
        self._means = np.concatenate([column.means for column in self.columns])
        self._limits = np.concatenate([column.limits for column in self.columns], axis=2)
        self._slots: list[Hashable] | None = None
        # A row holds a new value if it has one that has no signal, and is no number of a column of numbers.
        records = self.board.all.columns[FIRST_SLOT:]
        self._firsts, self._is_holder = (
            records["first"].copy(),
            np.isin(self.board.all.signals["role"], (ABSENT, VALUE)),
        )
        self._is_few = np.array([column.kind != "many" for column in self.columns])
        self._is_numeric = np.array([column.kind in ("number", "counter") for column in self.columns])

    @property
    def owners(self) -> Any:
        """Each signal's column."""
        return self._owners

    @property
    def limits(self) -> Floats:
        return self._limits

    def span(self, column: int) -> slice:
        return slice(*self._edges[column : column + 2])

    def sums_at(self, n_blocks_ago: Any) -> Floats:
        return self.sums[self._place(n_blocks_ago)]  # type: ignore[no-any-return]

    def latest_squares(self, s: int) -> Floats:
        """Of the last block, the last two, and so on."""
        squares: Floats = self.squares[self._place(np.arange(N_BLOCKS)), s].astype(float)
        return squares.cumsum()

    def _place(self, n_blocks_ago: Any) -> Any:
        return ((self.n_rows - self.first_row) // BLOCK - n_blocks_ago) % len(self.sums)

    def moves(self) -> Floats:
        """By window and signal, how far its mean lies from the reference's. NaN until there are rows enough."""
        moves = (self.sums_at(0) - self.sums_at(WIDTHS // BLOCK)) / WIDTHS[:, None]
        moves[self.n_rows - self.first_row < WIDTHS] = np.nan
        return moves

    def new_attributes(self, others: list[Hashable]) -> list[Hashable]:
        """Those that the rows to be taken next have, and that are neither followed nor among the `others`."""
        self._follow_slots()
        live = self.live
        return sorted(
            (
                name
                for c, name in self._strangers
                if name not in others and (live.board.tokens(c, self.n_rows) != MISSING).any()
            ),
            key=name_order,
        )

    def add(self, column: ReferenceColumn) -> None:
        self.columns.append(column)
        more = (0, 0), (0, len(column.roles))
        self.sums, self.squares = np.pad(self.sums, more), np.pad(self.squares, more)
        self._lay_out()

    def advance(self) -> None:
        """Take the next block."""
        moves = self._trace(self.n_rows, self.n_rows + BLOCK)[:, self.places] - self._means
        sums = self.sums_at(0) + moves.sum(axis=0)
        self.n_rows += BLOCK
        self.sums[self._place(0)], self.squares[self._place(0)] = sums, (moves**2).sum(axis=0)

    def _follow_slots(self) -> None:
        if self._slots is not (slots := self.live.slots):
            places = {name: c for c, name in enumerate(slots, FIRST_SLOT)}
            self._slots, self._sources = slots, np.array([places.pop(one.name, -1) for one in self.columns])
            self._strangers = [
                (c, name) for name, c in places.items() if self.live.types.get(name) != "ignore"
            ]

    def _trace(self, start: int, stop: int) -> Any:
        self._follow_slots()
        board, rows = self.board, np.arange(start, stop) % RING
        latest = self.live.board.ring[rows]
        tokens = np.where(self._sources >= 0, latest[:, self._sources], MISSING)
        board.ring[rows, FIRST_SLOT:], board.ring[rows, IS_AFTER_PAUSE] = tokens, latest[:, IS_AFTER_PAUSE]
        trace = np.empty((len(rows), len(board.all.signals)), np.float32)
        board.scan_into(trace, board.all, start)
        n_flags = np.add.reduceat(trace * self._is_holder, self._firsts, axis=1)
        is_new = (n_flags == 0) & ~(self._is_numeric & np.isfinite(as_floats(tokens)))
        trace[:, self._firsts[self._is_few] + NOVEL] = is_new[:, self._is_few]
        return trace

    def finding(self, column: int, s: int, move: float, rows: tuple[int, int]) -> Finding:
        """For a signal that lay `move` from its mean in these rows."""
        usual, role = self.columns[column], self.columns[column].roles[s]
        before, after = float(usual.means[s]), float(usual.means[s] + move)
        what = _WHAT.get(role, "stuck" if move < 0 else "flapping")
        if role in ("level", "step"):
            origin = usual.origin * (role == "level")
            before, after = origin + usual.unit * before, origin + usual.unit * after
            what = "rate" if usual.kind == "counter" else what
        else:
            after = min(max(round(after, 9), 0.0), 1.0)
        return Finding(
            attribute=usual.name,
            what="new value" if what == "share" and role == "value" and not before else what,
            value=usual.values[s],
            before=before,
            after=after,
            before_rows=usual.rows,
            after_rows=rows,
            of_reference=True,
        )

    def tokens(self, column: int, start: int) -> Tokens:
        return self.board.tokens(FIRST_SLOT + column, start, self.n_rows)

    def culprit(self, column: int, s: int, start: int) -> int | None:
        """If a signal counts new or repeated values, the one that most of them have been since the row `start`."""
        usual, tokens = self.columns[column], self.tokens(column, start)
        if usual.roles[s] != ("repeated" if usual.kind == "many" else "new"):
            return None
        is_known = (tokens == MISSING) | np.isin(tokens, usual.known())
        is_known |= self._is_numeric[column] & np.isfinite(as_floats(tokens))
        distinct, counts = np.unique(tokens[~is_known], return_counts=True)
        is_clear = len(counts) and (usual.kind == "many" or 2 * counts.max() > counts.sum())
        return int(distinct[counts.argmax()]) if is_clear else None
