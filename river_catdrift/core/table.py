"""A batch as columns of tokens."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from operator import itemgetter
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .errors import RowError
from .frames import as_frame, column_length, fits_numpy
from .tokens import LARGEST_EXACT_INT, MISSING, TIME, Tokens, of_numbers, token
from .values import is_container, list_of, scalar

# Below this many rows, the work per column costs more than going row by row.
FEWEST_ROWS = 96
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
        if self.values is None:
            return Column(self.tokens.take(index))
        used, index = np.unique(index, return_inverse=True)
        return Column(self.tokens[used], index, [self.values[i] for i in used.tolist()])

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
    raw: Iterator[tuple[Hashable, Any]]
    try:
        if (frame := as_frame(X)) is not None:
            n_rows, raw = len(frame), ((name, frame.get_column(name)) for name in frame.columns)
            _check_size(n_rows, len(frame.columns), max_columns)
        elif isinstance(X, Mapping):
            n_rows, raw = column_length(X), iter(X.items())
            _check_size(n_rows, len(X), max_columns)
        else:
            return _of_dicts(X, is_literal, max_columns)
        return Table({name: _column(name, values, is_literal(name)) for name, values in raw}, n_rows)
    except _NotFlat:
        return None


def _check_size(n_rows: int, n_columns: int, max_columns: int) -> None:
    if n_rows < FEWEST_ROWS or n_columns > max_columns:
        raise _NotFlat


def _of_dicts(X: Sequence[Any], is_literal: Callable[[Hashable], bool], max_columns: int) -> Table:
    """Streams repeat their rows, so only the distinct ones are turned into columns."""
    if len(X) < FEWEST_ROWS or set(map(type, X)) != {dict}:
        raise _NotFlat
    names, tuples = _as_tuples(X)
    _check_size(len(X), len(names), max_columns)
    distinct, picks = _distinct(tuples)
    columns = {name: _column(name, values, is_literal(name)) for name, values in zip(names, zip(*distinct))}
    for column in columns.values() if len(distinct) < len(X) else ():
        column.index = picks if column.index is None else column.index.take(picks)
    return Table(columns, len(X))


def _as_tuples(X: Sequence[dict[Hashable, Any]]) -> tuple[list[Hashable], list[tuple[Any, ...]]]:
    if len(X[0]) > 1 and len(set(map(len, X))) == 1:
        with contextlib.suppress(KeyError):
            return list(X[0]), list(map(itemgetter(*X[0]), X))
    blank = dict.fromkeys(set().union(*X))
    if len(blank) * len(X) > 4 * sum(map(len, X)):
        raise _NotFlat
    return list(blank), [tuple((blank | x).values()) for x in X]


def _column(name: Hashable, raw: Any, literal: bool) -> Column:
    if isinstance(raw, nw.Series):
        dtype = raw.dtype
        if dtype.is_nested():
            raise _NotFlat
        if not literal and dtype in (nw.Datetime, nw.Date, nw.Time):
            return Column(np.array([TIME, MISSING]), raw.is_null().to_numpy().astype(np.int8))
        if not (dtype.is_float() or (dtype.is_integer() and fits_numpy(dtype) and not raw.null_count())):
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
    is_text = series.dtype in (nw.String, nw.Categorical, nw.Enum)
    if is_text and series.implementation.is_pyarrow():
        coded = native.dictionary_encode().combine_chunks()
        return [*coded.dictionary.to_pylist(), None], coded.indices.cast("int32").fill_null(-1).to_numpy()
    if is_text and series.implementation.is_polars():
        return _factorize_polars(native, nw.get_native_namespace(series))
    return _distinct(series.to_list())


def _factorize_polars(series: Any, polars: Any) -> tuple[list[Any], NDArray[Any]]:
    if series.dtype == polars.String:
        series = series.cast(polars.Enum(series.unique().drop_nulls()))
    physical = series.to_physical()
    if series.dtype == polars.Enum:
        index = physical.cast(polars.Int32).fill_null(-1) if series.null_count() else physical
        return [*series.dtype.categories.to_list(), None], index.to_numpy()
    # A categorical shares its numbers with other columns, so only those in use here are looked up.
    filled = physical.fill_null((physical.max() or 0) + 1) if series.null_count() else physical
    firsts, numbers = filled.arg_unique(), filled.to_numpy()
    used = numbers[firsts.to_numpy()]
    places = np.empty(int(used.max()) + 1, np.min_scalar_type(len(used)))
    places[used] = np.arange(len(used))
    return series.gather(firsts).to_list(), places.take(numbers)


def _distinct(values: Any) -> tuple[list[Any], NDArray[Any]]:
    try:
        places: dict[Any, int] = defaultdict(count().__next__)
        index = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    except TypeError:  # lists and dicts can't be looked up
        raise _NotFlat from None
    return list(places), index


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
    if not literal and list_of(name) and any(value is True for value in distinct):
        raise _NotFlat  # a list that was flattened already, whose labels may turn out to be ids
    return Column(np.array([token(value, literal=literal) for value in distinct], np.int64), index, distinct)
