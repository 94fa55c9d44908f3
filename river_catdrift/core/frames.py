"""Batches as users bring them: frames, dicts of columns and lists of rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .errors import RowError


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """`X` as a frame, or None if it is a dict of columns or a list of rows."""
    if isinstance(X, Mapping | list | tuple):
        return None
    try:
        frame: nw.DataFrame[Any] = nw.from_native(X, eager_only=True)
    except TypeError as error:
        raise RowError(
            f"X must be a pandas or Polars frame, a dict of columns or a list of rows, not a {type(X).__name__}"
        ) from error
    except nw.exceptions.DuplicateError as error:
        raise RowError(f"X has two columns with the same name. {error}") from error
    return frame


def fits_numpy(dtype: nw.dtypes.DType) -> bool:
    """NumPy has no integers of 128 bits."""
    return dtype not in (nw.Int128, nw.UInt128)


def column_length(columns: Mapping[Hashable, Any]) -> int:
    """The number of rows in a dict of columns."""
    for name, column in columns.items():
        if isinstance(column, str | bytes | Mapping) or not hasattr(column, "__len__"):
            raise RowError(f"column {name!r} must be a sequence, not a {type(column).__name__}")
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise RowError(f"the columns of X differ in length: {sorted(lengths)}")
    return lengths.pop() if lengths else 0


def as_rows(X: Any) -> list[Any]:
    """Any batch as a list of rows."""
    frame = as_frame(X)
    if frame is not None:
        return frame.rows(named=True) if frame.columns else [{} for _ in range(len(frame))]
    if isinstance(X, Mapping):
        column_length(X)
        lists = [column.tolist() if isinstance(column, np.ndarray) else column for column in X.values()]
        return [dict(zip(X, values)) for values in zip(*lists)]
    return list(X)


def labels_like(X: Any, labels: NDArray[Any], name: str = "cluster") -> Any:
    """Labels as a series of X's library, with X's index, or as they are if X is no frame."""
    frame = as_frame(X)
    if frame is None:
        return labels
    series = nw.new_series(name, labels, backend=frame.implementation).to_native()
    if (index := nw.maybe_get_index(frame)) is not None:
        series.index = index
    return series
