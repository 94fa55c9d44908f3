"""What all engines for categorical rows share: rows and batches are encoded, and handed over in pieces."""

from __future__ import annotations

import abc
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.blocks import Block
from ..core.codebook import Codes
from ..core.counts import Floats
from ..core.encoder import MAX_ATTRIBUTES, Encoder
from ..core.errors import RowError
from ..core.frames import as_rows
from ..core.table import Table, read_table
from ..core.times import seconds_of
from ..core.values import Row
from .engine import Engine

Ids = NDArray[np.int64]

_SHORTEST_PIECE = 1024
_LONGEST_PIECE_CELLS = 400_000  # keeps a piece in the processor's cache


class CodedEngine(Engine):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    @abc.abstractmethod
    def _label_row(self, row: bytes) -> int: ...

    @abc.abstractmethod
    def _label_codes(self, codes: Codes) -> Ids: ...

    @abc.abstractmethod
    def _learn_piece(self, piece: Block, times: Floats) -> Ids:
        """Learn one or more of the first rows, and return the labels that they had before."""

    def _piece_rows(self, wanted: int) -> int:
        return wanted

    def predict_one(self, x: Row) -> int:
        return self._label_row(self.encoder.peek(x))

    def predict_many(self, X: Any) -> Ids:
        table = self._read(X)
        if table is None:
            return np.array([self._label_row(row) for row in self._checked(as_rows(X))], np.int64)
        return np.concatenate([self._label_codes(block.codes) for block in self._pieces(table)])

    def _pieces(self, table: Table) -> Iterator[Block]:
        """A table's rows, encoded without being learned."""
        step = self._longest_piece(table)
        for start in range(0, table.n_rows, step):
            yield self.encoder.block(table, start, min(start + step, table.n_rows), learning=False)

    def predict_learn_many(self, X: Any, t: Any = None) -> Ids:
        if (table := self._read(X)) is not None:
            return self._learn_table(table, _times(t, table.n_rows))
        rows = as_rows(X)
        return self._learn_rows(rows, _times(t, len(rows)))

    def _read(self, X: Any) -> Table | None:
        return read_table(X, self.encoder.is_literal, MAX_ATTRIBUTES)

    def _checked(self, rows: list[Any]) -> list[bytes]:
        encoded: list[bytes] = []
        try:
            for x in rows:
                encoded.append(self.encoder.peek(x))
        except RowError as error:
            raise RowError(f"row {len(encoded)} of the batch: {error}") from None
        return encoded

    def _learn_rows(self, rows: list[Any], times: Floats) -> Ids:
        self._checked(rows)
        labels = []
        for x, t in zip(rows, times.tolist()):
            labels.append(self.predict_one(x))
            self.learn_one(x, t)
        return np.array(labels, np.int64)

    def _longest_piece(self, table: Table) -> int:
        return max(
            _SHORTEST_PIECE, _LONGEST_PIECE_CELLS // max(len(table.columns), len(self.encoder.slots), 8)
        )

    def _learn_table(self, table: Table, times: Floats) -> Ids:
        labels = np.empty(table.n_rows, np.int64)
        done, size = 0, 4 * _SHORTEST_PIECE
        while done < table.n_rows:
            # A new codebook outdates the rest of a piece, so pieces start short after one, and then grow.
            edition = self.encoder.edition
            stop = min(done + self._piece_rows(min(size, self._longest_piece(table))), table.n_rows)
            piece = self.encoder.block(table, done, stop, learning=True)
            while len(piece) and self.encoder.edition == edition:
                found = self._learn_piece(piece, times[done:stop])
                labels[done : done + len(found)] = found
                done, piece = done + len(found), piece[len(found) :]
            size = 2 * size if self.encoder.edition == edition else _SHORTEST_PIECE
        return labels


class BufferedEngine(CodedEngine):
    """Buffers encoded rows, and hands them to `_learn_block` when `_due` of them are waiting.

    A batch takes the same steps as single rows, except that it can hand over many buffers' worth at once.
    """

    _due: int

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self.waiting: list[bytes] = []
        self.n_done = 0

    @abc.abstractmethod
    def _learn_block(self, block: Block) -> Ids:
        """Learn the first `_due` rows or more, advance `n_done`, and return the labels that they had before."""

    @property
    def n_rows(self) -> int:
        return self.n_done + len(self.waiting)

    def learn_one(self, x: Row, t: float = math.nan) -> None:
        waiting = self.waiting
        waiting.append(self.encoder.take(x))
        if len(waiting) >= self._due:
            try:
                self._flush()
            except Exception:
                waiting.pop()
                raise

    def _flush(self) -> None:
        self._learn_block(Block.from_rows(self.waiting, len(self.encoder.slots)))
        self.waiting = []

    def _piece_rows(self, wanted: int) -> int:
        """A piece ends with a full buffer, so that few rows have to be buffered."""
        return math.ceil(wanted / self._due) * self._due - len(self.waiting)

    def _learn_piece(self, piece: Block, times: Floats) -> Ids:
        if not self.waiting and len(piece) >= self._due:
            return self._learn_block(piece)
        block = piece[: self._due - len(self.waiting)]
        labels = self._label_codes(block.codes)
        self.waiting += block.to_rows()
        if len(self.waiting) >= self._due:
            self._flush()
        return labels


def _times(t: Any, n_rows: int) -> Floats:
    return np.full(n_rows, np.nan) if t is None else seconds_of(t, n_rows)
