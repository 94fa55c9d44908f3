"""Encoded rows, singly as bytes and together as arrays."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .codebook import SKIPPED, Codes
from .table import Column
from .tokens import MISSING, Tokens

# An encoded row is one such cell per slot, as bytes: cheap to build, to look up and to turn into arrays.
CELL = np.dtype([("token", "<i8"), ("code", "<i4")])
pack_cell, pack_number = struct.Struct("<qi").pack, struct.Struct("<di").pack
_EMPTY_CELL = pack_cell(MISSING, SKIPPED)


@dataclass(slots=True)
class Block:
    """Consecutive rows, with a column per slot."""

    tokens: Any  # an array, or for a batch `LazyTokens`
    codes: Codes

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Block:
        return Block(self.tokens[rows], self.codes[rows])

    @classmethod
    def from_rows(cls, rows: list[bytes], width: int) -> Block:
        data = b"".join(rows)
        if len(data) != len(rows) * width * CELL.itemsize:  # slots were added since the first row
            data = b"".join(row + _EMPTY_CELL * (width - len(row) // CELL.itemsize) for row in rows)
        cells = np.frombuffer(data, CELL).reshape(len(rows), width)
        return cls(cells["token"], cells["code"])

    def to_cells(self) -> NDArray[Any]:
        cells = np.empty(self.codes.shape, CELL)
        cells["token"], cells["code"] = self.tokens, self.codes
        return cells

    def to_rows(self) -> list[bytes]:
        return [row.tobytes() for row in self.to_cells()]


class LazyTokens:
    """The tokens of some rows of columns, as an array that is only made if someone reads it."""

    __slots__ = ("columns", "rows")
    dtype = np.dtype(np.int64)

    def __init__(self, columns: list[Column | None], rows: range) -> None:
        self.columns, self.rows = columns, rows

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> LazyTokens:
        return LazyTokens(self.columns, self.rows[rows])

    def __array__(self, dtype: object = None, copy: object = None) -> Tokens:
        tokens, rows = np.empty(self.shape[::-1], np.int64), slice(self.rows.start, self.rows.stop)
        for slot, column in enumerate(self.columns):
            if column is None:
                tokens[slot] = MISSING
            else:
                tokens[slot] = (
                    column.tokens[rows] if column.index is None else column.tokens.take(column.index[rows])
                )
        return tokens.T


def stacked(parts: Iterable[Any], width: int) -> NDArray[Any]:
    """Consecutive rows' tokens or codes as one array. Slots that didn't exist yet are missing."""
    joined: list[Any] = []
    for part in parts:
        last = joined[-1] if joined else None
        if isinstance(part, LazyTokens) and isinstance(last, LazyTokens) and part.columns is last.columns:
            part = LazyTokens(part.columns, range(joined.pop().rows.start, part.rows.stop))
        joined.append(part)
    return np.concatenate([widened(part, width) for part in joined])


def widened(cells: NDArray[Any], width: int) -> NDArray[Any]:
    if cells.shape[1] == width:
        return cells
    wide = np.full((len(cells), width), MISSING if cells.dtype == np.int64 else SKIPPED, cells.dtype)
    wide[:, : cells.shape[1]] = cells
    return wide
