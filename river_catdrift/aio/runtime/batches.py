"""The same few operations on a list of rows, a file's columns and a frame."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Hashable
from typing import Any

import narwhals as nw

from ...core.frames import as_frame, as_rows
from ...io import Columns
from . import fields


def is_batch(item: object) -> bool:
    return isinstance(item, list | Columns) or hasattr(type(item), "columns")


def size(batch: Any) -> int:
    return len(next(iter(batch.values()), ())) if isinstance(batch, dict) else len(batch)


def n_columns(batch: Any, position: int = 0) -> int:
    """Those of a batch, or of the row at a position in a list."""
    return len(
        batch[position] if isinstance(batch, list) else batch if isinstance(batch, dict) else batch.columns
    )


def bytes_per_row(batch: Any) -> int:
    """About how much memory a row takes, judged by the first."""
    if isinstance(batch, dict):
        texts = (column[0] for column in batch.values() if column.dtype == object and len(column))
        return 60 * len(batch) + sum(map(sys.getsizeof, texts))
    if not isinstance(batch, list):
        return 60 * n_columns(batch)
    return 40 * len(batch[0]) + sum(map(sys.getsizeof, batch[0].values()))


def take(batch: Any, positions: list[int] | slice) -> Any:
    if isinstance(batch, list):
        return batch[positions] if isinstance(positions, slice) else [batch[i] for i in positions]
    if isinstance(batch, dict):
        return Columns({name: column[positions] for name, column in batch.items()})
    return nw.from_native(batch, eager_only=True)[positions].to_native()


def row_at(batch: Any, position: int) -> Any:
    return batch[position] if isinstance(batch, list) else as_rows(take(batch, [position]))[0]


def column(batch: Any, name: Hashable, role: str, *, as_seconds: bool = False) -> list[Any]:
    """The values of the field that has the role of "key" or "time"."""
    if isinstance(batch, list):
        return [row[name] if name in row else fields.field_of(row, name) for row in batch]
    frame = as_frame(batch)
    names = list(batch) if frame is None else frame.columns
    if name not in names:
        if isinstance(name, str) and name.partition(".")[0] in names:
            return column(as_rows(batch), name, role)
        raise ValueError(f"the {role} column, {name!r}, is not among the columns: {reprlib.repr(names)}")
    if frame is None:
        return list(batch[name].tolist())
    series = frame.get_column(name)  # type: ignore[arg-type]
    if as_seconds and series.dtype == nw.Datetime:
        series = series.dt.timestamp("us").cast(nw.Float64) / 1e6
    return series.to_list()


def check(batch: Any, **roles: Hashable) -> None:
    """Raise a ValueError if no model could take the frame, or it lacks a column that has a role."""
    as_frame(batch)
    for role, name in roles.items():
        if name is not None:
            column(take(batch, slice(0, 0)), name, role)


def without(batch: Any, hidden: frozenset[Hashable]) -> Any:
    """A batch without some fields, nor what is nested in them: `update` covers `update.state`."""
    frame = as_frame(batch)
    names = set().union(*batch) if isinstance(batch, list) else set(batch if frame is None else frame.columns)
    prefixes = tuple(name + mark for name in hidden if isinstance(name, str) for mark in ".[")
    covered = {
        name for name in names if name in hidden or (isinstance(name, str) and name.startswith(prefixes))
    }
    nested = {name for name in hidden - names if isinstance(name, str) and name.partition(".")[0] in names}
    if not (covered or nested):
        return batch
    if isinstance(batch, list) or nested or covered == names:
        gone = covered | nested
        return [fields.without(row, gone) for row in as_rows(batch)]
    if frame is None:
        return Columns({name: values for name, values in batch.items() if name not in covered})
    return frame.drop(covered).to_native()
