"""The latest rows, in order."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import Block, stacked
from ....core.codebook import SKIPPED
from ....core.counts import Labels
from ....core.state import stored
from ....core.tokens import Tokens

MAX_RUNS = 1024
MAX_ROWS = 8192

_Part = tuple[Any, ...]
_LANES = 2  # its fields are tokens, codes, lanes and, once it is settled, repeats


@stored("recent")
class Recent:
    """A run of identical rows is stored once, so that a stream which repeats itself is seen further back.

    Rows are only set down as they come. Call `settle` before reading the arrays.
    """

    def __init__(self) -> None:
        self.tokens: Tokens = np.empty((0, 0), np.int64)
        self.codes: NDArray[Any] = np.empty((0, 0), np.uint8)
        self.lanes: NDArray[Any] = np.empty(0, np.uint8)
        self.repeats: NDArray[Any] = np.empty(0, np.uint16)
        self.unsettled: list[_Part] = []
        self.n_unsettled = 0

    def add(self, rows: Block, lanes: Labels) -> None:
        self.unsettled.append((rows.tokens, rows.codes, lanes))
        self.n_unsettled += len(lanes)

    def trim(self, width: int, most_unsettled: int) -> None:
        """Bound the memory, as cheaply as can be."""
        if self.n_unsettled <= most_unsettled:
            return
        # A change of lane is a change of row, so enough of those show that the older rows aren't needed.
        changes = np.flatnonzero(np.diff(np.concatenate([part[_LANES] for part in self.unsettled])))
        needed = self.n_unsettled - int(changes[-MAX_RUNS]) if len(changes) >= MAX_RUNS else self.n_unsettled
        if 2 * needed > most_unsettled:
            self.settle(width)
        while self.unsettled and self.n_unsettled - len(self.unsettled[0][_LANES]) >= needed:
            self.n_unsettled -= len(self.unsettled.pop(0)[_LANES])

    def settle(self, width: int) -> None:
        if not self.unsettled and self.tokens.shape[1] == width:
            return
        parts = [(*part, np.ones(len(part[_LANES]), np.uint16)) for part in self.unsettled]
        settled, n_new = (self.tokens, self.codes, self.lanes, self.repeats), self.n_unsettled
        self.unsettled, self.n_unsettled = [], 0
        # Unless the stream repeats itself a lot, the last rows alone fill the buffer.
        enough = MAX_RUNS + MAX_RUNS // 8
        if n_new >= enough and len((runs := _runs(_last(parts, enough), width))[_LANES]) > MAX_RUNS:
            self._keep(runs)
            return
        # Of the settled runs, only the last can go on.
        runs = _runs([tuple([array[-1:] for array in settled]), *parts], width)
        earlier = slice(max(len(self.lanes) - 1 + len(runs[_LANES]) - MAX_RUNS, 0), -1)
        self._keep(_joined([tuple([array[earlier] for array in settled]), runs], width))

    def _keep(self, runs: _Part) -> None:
        self.tokens, self.codes, self.lanes, self.repeats = (
            array[-MAX_RUNS:].copy() if len(array) > MAX_RUNS else array for array in runs
        )

    def replace(self, rows: Block) -> None:
        """The same rows, as a new codebook sees them."""
        self._keep(_runs([(rows.tokens, rows.codes, self.lanes, self.repeats)], rows.codes.shape[1]))

    def last(self, n_rows: int = MAX_ROWS) -> Labels:
        """For each of the last settled rows, as far as they are stored, its place in the arrays."""
        n_rows = min(n_rows, MAX_ROWS)
        repeats = self.repeats[max(len(self.repeats) - n_rows, 0) :]
        skipped = max(len(repeats) - 1 - int(np.cumsum(repeats[::-1], dtype=np.intp).searchsorted(n_rows)), 0)
        places = np.arange(len(self.repeats) - len(repeats) + skipped, len(self.repeats)).repeat(
            repeats[skipped:]
        )
        return places[max(len(places) - n_rows, 0) :]


def _joined(parts: list[_Part], width: int) -> _Part:
    tokens, codes, lanes, repeats = zip(*parts)
    return stacked(tokens, width), stacked(codes, width), np.concatenate(lanes), np.concatenate(repeats)


def _runs(parts: list[_Part], width: int) -> _Part:
    """The rows, with each run of identical ones as one, in the narrowest types."""
    tokens, codes, lanes, repeats = _joined(parts, width)
    differs = tokens[1:] != tokens[:-1]
    if np.count_nonzero(codes) < codes.size:
        differs &= (codes[1:] != SKIPPED) | (codes[:-1] != SKIPPED)
    starts = np.concatenate([[True], np.logical_or.reduce(differs, 1)]).nonzero()[0]
    return (
        tokens.take(starts, axis=0),
        codes.take(starts, axis=0).astype(np.min_scalar_type(codes.max(initial=0))),
        lanes.take(starts).astype(np.uint8),
        np.minimum(np.add.reduceat(repeats, starts, dtype=np.intp), MAX_ROWS).astype(np.uint16),
    )


def _last(parts: list[_Part], n_rows: int) -> list[_Part]:
    found = []
    for part in reversed(parts):
        if n_rows <= 0:
            break
        found.append(part if len(part[_LANES]) <= n_rows else tuple(array[-n_rows:] for array in part))
        n_rows -= len(part[_LANES])
    return found[::-1]
