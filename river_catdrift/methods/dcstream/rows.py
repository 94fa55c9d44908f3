"""Rows of numbers, checked and packed, whether they are dense or sparse."""

from __future__ import annotations

import itertools
import math
import reprlib
import struct
from array import array
from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...core import numerals
from ...core.errors import RowError
from ...core.frames import as_frame, as_rows, column_length, fits_numpy
from ...core.values import MAX_ROW_VALUES, Row, flatten

Names: TypeAlias = tuple[Hashable, ...]
Packed: TypeAlias = tuple[Names, bytes]  # a row's keys, and its values as doubles
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Points: TypeAlias = Any  # one point a row: a NumPy array, or a SciPy CSR array

LARGEST = 1e303  # infinity counts as this, which leaves room to add and subtract
_MISSING = ("", "?", "nan")


class Reader:
    """Packs rows. Consecutive rows with the same keys share one tuple of them."""

    def __init__(self) -> None:
        self._names: Names = ()
        self._pack = struct.Struct("").pack

    def one(self, x: Row) -> Packed:
        try:
            values = array("d", list(x.values())).tolist()
            total = sum(values)
            plain = total == total and len(values) <= MAX_ROW_VALUES and isinstance(x, dict)
        except (AttributeError, TypeError, ValueError, OverflowError):
            plain = False
        if not plain:
            x = flatten(x, expand_lists=True)
            values = [_number(name, value) for name, value in x.items()]
        names = tuple(x)
        if names != self._names:
            self._names, self._pack = names, struct.Struct(f"{len(names)}d").pack
        return self._names, self._pack(*values)

    def many(self, X: Any) -> list[Packed]:
        frame = as_frame(X)
        if frame is not None:
            if frame.columns and all(
                dtype.is_numeric() and fits_numpy(dtype) for dtype in frame.schema.values()
            ):
                return _from_columns({column.name: column.to_numpy() for column in frame.iter_columns()})
        elif isinstance(X, Mapping) and column_length(X) and all(map(_is_numeric_array, X.values())):
            return _from_columns(X)
        return [self.one(x) for x in as_rows(X)]


def _is_numeric_array(column: object) -> bool:
    return type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "biuf"


def _from_columns(columns: Mapping[Hashable, Any]) -> list[Packed]:
    matrix = np.ascontiguousarray(np.array(list(columns.values()), dtype=np.float64).T)
    matrix[np.isnan(matrix)] = 0
    return list(zip(itertools.repeat(tuple(columns)), matrix.view(f"V{8 * len(columns)}").ravel().tolist()))


def _number(name: Hashable, value: Any) -> float:
    if value is None or (isinstance(value, str) and value.strip().lower() in _MISSING):
        return 0.0
    try:
        number = float(numerals.number(value) if isinstance(value, str) else value)  # type: ignore[arg-type]
    except OverflowError:
        return math.inf if value > 0 else -math.inf
    except (TypeError, ValueError):
        raise RowError(
            f"column {name!r} holds {reprlib.repr(value)}, and DCSTREAM takes only numbers. Leave the column "
            "out, or use cluster.CatStream, which takes categories and numbers together"
        ) from None
    return 0.0 if math.isnan(number) else number


class Table:
    """The values of some rows that are not 0, with their keys."""

    def __init__(self, rows: list[Packed]) -> None:
        keys: dict[Hashable, int] = {}
        columns, widths = array("q"), array("q")
        for names, run in itertools.groupby(names for names, _ in rows):
            count = len(list(run))
            columns += array("q", [keys.setdefault(name, len(keys)) for name in names]) * count
            widths += array("q", [len(names)]) * count
        values = np.frombuffer(b"".join([values for _, values in rows]))
        held = np.flatnonzero(values != 0)
        self.n_rows = len(rows)
        self.keys = list(keys)
        self.rows = np.repeat(np.arange(len(rows)), widths)[held]
        self.columns = np.asarray(columns)[held]
        self.values = values[held].clip(-LARGEST, LARGEST)

    def frequencies(self) -> dict[Hashable, int]:
        """The number of rows that hold each key."""
        counts = np.bincount(self.columns, minlength=len(self.keys)).tolist()
        return {key: count for key, count in zip(self.keys, counts) if count}

    def dense(self, index: Mapping[Hashable, int]) -> Floats:
        """The rows in the columns of `index`."""
        matrix = np.zeros((self.n_rows, len(index) + 1))  # unknown keys land in the spare column
        matrix[self.rows, self._positions(index)] = self.values
        return matrix[:, :-1]

    def sparse(self, index: Mapping[Hashable, int]) -> Points:
        positions = self._positions(index)
        known = positions >= 0
        where = self.rows[known], positions[known]
        return sparse.csr_array((self.values[known], where), shape=(self.n_rows, len(index)))

    def _positions(self, index: Mapping[Hashable, int]) -> Ints:
        return np.array([index.get(key, -1) for key in self.keys], dtype=np.int64)[self.columns]  # type: ignore[no-any-return]
