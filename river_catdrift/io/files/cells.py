"""The text of cells to values. No batch size changes a cell's value."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.numerals import FLOAT, INTEGER, VERSION, is_padded, may_be_version, number
from ...core.spellings import FEW_VERSIONS
from .batches import Columns, matching

MISSING = frozenset({"", "?", "nan", "NaN"})
_EXACT = 2**53  # a float holds every integer below this
_ALL_INTEGERS = re.compile(rf"(?:{INTEGER}\0)*+")
_ALL_FLOATS = re.compile(rf"(?:{FLOAT}\0)*+")
_NAMES_AN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Cells:
    """Makes the batches of one file. The cells of the columns in `as_names` name things, such as devices."""

    def __init__(self, as_names: Collection[str]) -> None:
        self._as_names = as_names
        self._versions: dict[str, _Versions] = {}

    def batch(
        self, names: list[str], rows: list[list[str]], lines: Sequence[int], decimal: str, picks: Any = None
    ) -> Columns:
        """The batch of `rows`, or of `rows[picks]`."""
        cells = dict(zip(names, zip(*rows)))
        naming = {matching(name, names) for name in self._as_names}

        def spread(column: Any) -> Any:
            return column if picks is None else column[picks]

        batch = Columns(
            (name, spread(self._column(name, column, decimal, name in naming)))
            for name, column in cells.items()
        )
        batch.lines = lines
        batch.original = lambda: {name: spread(np.array(c, object)).tolist() for name, c in cells.items()}
        return batch

    def _column(self, name: str, cells: Sequence[str], decimal: str, is_name: bool) -> NDArray[Any]:
        """A column's values: integers, floats with NaN for missing, or else objects with None for missing."""
        found = set(cells)
        # With few repeats, it doesn't pay to look them up.
        distinct = cells if 4 * len(found) > 3 * len(cells) else list(found)
        values = list(map(name_of, distinct)) if is_name else _values_of(distinct, decimal)
        if versions := self._versions.setdefault(name, _Versions()).among(cells, found):
            values = [cell if cell in versions else value for cell, value in zip(distinct, values)]
        dtype = object if is_name else _dtype_of(values)
        if distinct is cells:
            return np.fromiter(values, dtype, len(cells))
        if len(distinct) == 1:
            return np.array(values, dtype).repeat(len(cells))
        return np.fromiter(map(dict(zip(distinct, values)).__getitem__, cells), dtype, len(cells))


class _Versions:
    """The cells of a column that stay text: 1.10 after 1.1 or 1.9, while it has had few values."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._versions: set[str] = set()

    def among(self, cells: Sequence[str], distinct: set[str]) -> set[str]:
        for cell in cells if len(self._seen) <= FEW_VERSIONS and not distinct <= self._seen else ():
            if cell not in self._seen and may_be_version(cell):
                major = cell[: cell.index(".") + 1]
                if any(
                    s.startswith(major) and len(s) < len(cell) for s in filter(VERSION.fullmatch, self._seen)
                ):
                    self._versions.add(cell)
            self._seen.add(cell)
            if len(self._seen) > FEW_VERSIONS:
                break
        return self._versions


def marks_of(cell: str) -> str:
    """The decimal marks with which a cell is a number: "", ".", "," or both."""
    return "" if is_padded(cell) else "".join(mark for mark in ".," if number(cell, mark) is not None)


def value_of(cell: str, decimal: str) -> Any:
    """None, a number or text. `decimal` settles the likes of 1,234, and 21,5 or 21.5 need no settling."""
    cell = cell.strip()
    if cell in MISSING:
        return None
    value = number(cell, decimal)
    if value is None and ("," in cell or "." in cell):
        value = number(cell, "." if decimal == "," else ",")
    if value is None or is_padded(cell):
        return _composed(cell)
    return int(value) if abs(value) < _EXACT and value == int(value) else value


def name_of(cell: str) -> Any:
    """A cell that names something, such as a device: 7 is a number, but 1.10 is not 1.1."""
    cell = _composed(cell.strip())
    return None if cell in MISSING else int(cell) if _NAMES_AN_INTEGER.fullmatch(cell) else cell


def _composed(text: str) -> str:
    """macOS writes an accent apart from its letter, and other systems don't."""
    return unicodedata.normalize("NFC", text)


def _values_of(distinct: Sequence[str], decimal: str) -> list[Any]:
    joined = "\0".join(distinct) + "\0"
    if _ALL_INTEGERS.fullmatch(joined):
        return list(map(int, distinct))
    if decimal == "." and _ALL_FLOATS.fullmatch(joined):
        return list(map(float, distinct))
    return [value_of(cell, decimal) for cell in distinct]


def _dtype_of(values: Iterable[Any]) -> type:
    kinds = set(map(type, values))
    if str in kinds or (int in kinds and any(type(v) is int and abs(v) >= _EXACT for v in values)):
        return object
    return np.int64 if kinds == {int} else np.float64
