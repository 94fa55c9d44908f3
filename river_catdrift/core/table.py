"""A batch as columns of tokens."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .errors import RowError
from .frames import as_frame, column_length
from .tokens import LARGEST_EXACT_INT, MISSING, TIME, Tokens, of_numbers, token
from .values import is_container, scalar

# Below this many rows, the work per column costs more than going row by row.
_FEWEST_ROWS = 96
_SMALL_RANGE = 1024


@dataclass(slots=True)
class Column:
    """Row i holds `tokens[index[i]]`, or `tokens[i]` if there is no index. Plain numbers need no `values`."""

    tokens: Tokens
    index: NDArray[Any] | None = None
    values: list[Any] | None = None
    coded: tuple[int, NDArray[np.int32]] | None = None  # an encoder's edition, and its code for each token

    def cut(self, start: int, stop: int) -> Column:
        if self.index is None:
            return Column(self.tokens[start:stop])
        index = self.index[start:stop]
        if len(self.tokens) <= len(index):
            return Column(self.tokens, index, self.values)
        used, index = np.unique(index, return_inverse=True)
        return Column(self.tokens[used], index, self.values and [self.values[i] for i in used.tolist()])

    def spread(self, per_token: NDArray[Any]) -> NDArray[Any]:
        return per_token if self.index is None else per_token.take(self.index)


@dataclass(slots=True)
class Table:
    columns: dict[Hashable, Column]
    n_rows: int


class _NotFlat(Exception):
    pass


def read_table(X: Any, is_literal: Callable[[Hashable], bool], max_columns: int) -> Table | None:
    """Check and tokenise a batch. None means that it is nested, sparse or short, and must go row by row."""
    try:
        n_rows, raw = _raw_columns(X, max_columns)
        return Table({name: _column(name, values, is_literal(name)) for name, values in raw}, n_rows)
    except _NotFlat:
        return None


def _raw_columns(X: Any, max_columns: int) -> tuple[int, Iterator[tuple[Hashable, Any]]]:
    names: Any
    columns: Iterator[tuple[Hashable, Any]]
    if (frame := as_frame(X)) is not None:
        n_rows, names = len(frame), frame.columns
        columns = ((name, frame.get_column(name)) for name in names)
    elif isinstance(X, Mapping):
        n_rows, names, columns = column_length(X), X, iter(X.items())
    else:
        if len(X) < _FEWEST_ROWS or set(map(type, X)) != {dict}:
            raise _NotFlat
        n_rows, names = len(X), set().union(*X)
        if len(names) * n_rows > 4 * sum(map(len, X)):
            raise _NotFlat
        columns = ((name, list(map(dict.get, X, repeat(name)))) for name in names)
    if n_rows < _FEWEST_ROWS or len(names) > max_columns:
        raise _NotFlat
    return n_rows, columns


def _column(name: Hashable, raw: Any, literal: bool) -> Column:
    if isinstance(raw, nw.Series):
        dtype = raw.dtype
        if dtype.is_nested():
            raise _NotFlat
        if not literal and dtype in (nw.Datetime, nw.Date, nw.Time):
            return Column(np.array([TIME, MISSING]), raw.is_null().to_numpy().astype(np.int8))
        if not (dtype.is_float() or (dtype.is_integer() and not raw.null_count())):
            return _dictionary(name, *_factorize(raw), literal)
        raw = raw.cast(nw.Float64).to_numpy() if dtype.is_float() else raw.to_numpy()
    if isinstance(raw, np.ndarray) and raw.ndim == 1 and raw.dtype.kind in "iuf":
        if np.ma.isMaskedArray(raw):
            return _dictionary(name, *_distinct(raw.tolist()), literal)
        if raw.dtype.kind == "f":
            if not (literal and (np.abs(raw) > LARGEST_EXACT_INT).any()):
                return Column(of_numbers(raw))
        elif max(-(low := int(raw.min())), high := int(raw.max())) <= LARGEST_EXACT_INT:
            if high - low < _SMALL_RANGE:
                return Column(
                    of_numbers(np.arange(low, high + 1)), (raw.astype(np.int64) - low).astype(np.int16)
                )
            return Column(of_numbers(raw))
    if isinstance(raw, np.ndarray) and raw.dtype.kind in "iufbUO":
        raw = raw.tolist()
    return _dictionary(name, *_distinct(raw), literal)


def _factorize(series: nw.Series[Any]) -> tuple[list[Any], NDArray[Any]]:
    """The distinct values and each row's place among them, by the frame library's own fast way."""
    native = series.to_native()
    if series.implementation.is_pandas():
        try:
            is_coded = series.dtype in (nw.Categorical, nw.Enum) and hasattr(native, "cat")
            index, values = (native.array.codes, native.array.categories) if is_coded else native.factorize()
        except TypeError:
            raise _NotFlat from None
        return [*values.tolist(), None], index  # pandas gives missing values the place -1
    if series.implementation.is_polars() and series.dtype in (nw.String, nw.Categorical, nw.Enum):
        if series.dtype == nw.String:
            native = native.cast(nw.get_native_namespace(series).Enum(native.unique().drop_nulls()))
        distinct = native.unique().drop_nulls()
        numbers = distinct.to_physical().to_numpy()
        null = int(numbers.max(initial=0)) + 1
        places = np.full(null + 1, len(numbers), np.min_scalar_type(len(numbers)))
        places[numbers] = np.arange(len(numbers))
        physical = native.to_physical()
        filled = physical.fill_null(null) if native.null_count() else physical
        return [*distinct.to_list(), None], places.take(filled.to_numpy())
    return _distinct(series.to_list())


def _distinct(values: Any) -> tuple[list[Any], NDArray[Any]]:
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(values))}
        return list(places), np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    except (TypeError, KeyError):  # lists and dicts can't be looked up, nor can a NaN that is made anew
        raise _NotFlat from None


def _dictionary(name: Hashable, distinct: list[Any], index: NDArray[Any], literal: bool) -> Column:
    kinds = set(map(type, distinct))
    if kinds == {float} and not literal:
        return Column(of_numbers(np.array(distinct))[index])
    if not kinds <= {str, int, bool, type(None)}:
        if any(map(is_container, distinct)):
            raise _NotFlat
        try:
            distinct = [scalar(name, value) for value in distinct]
        except RowError:
            raise _NotFlat from None  # the row path says which row it is
    return Column(np.array([token(value, literal=literal) for value in distinct], np.int64), index, distinct)
