"""Parquet, to batches of columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ...core.errors import import_extra
from .batches import Columns, FileError, check_width, matching

_BATCH_CELLS = 1 << 19


def read_parquet(
    file: IO[bytes], as_names: Collection[str], most_columns: int | None
) -> Iterator[tuple[Columns, int]]:
    """Each batch, with the number of rows in the file."""
    arrow, parquet = (import_extra(module, "parquet") for module in ("pyarrow", "pyarrow.parquet"))
    try:
        table = parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
        names = table.schema_arrow.names
        check_width(len(names), most_columns)
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise FileError(f"it has two columns named {twice[0]!r}")
        for part in table.iter_batches(max(_BATCH_CELLS // max(len(names), 1), 256), use_threads=False):
            yield _batch(arrow, part, as_names), table.metadata.num_rows
    except (arrow.ArrowException, OSError) as error:
        if isinstance(error, MemoryError | arrow.ArrowCapacityError) or "size limit" in str(error):
            raise FileError(f"it is too large to read ({str(error).strip()})") from None
        raise FileError(f"it is damaged or cut short ({str(error).strip()})") from None


def _batch(arrow: Any, part: Any, as_names: Collection[str]) -> Columns:
    # pandas stores an unnamed index under such a name. It is no column of the user's.
    stored = {n: c for n, c in zip(part.schema.names, part.columns) if not n.startswith("__index_level_")}
    naming = {matching(name, stored) for name in as_names}
    batch = Columns((name, _values(arrow, column, name in naming)) for name, column in stored.items())
    batch.original = lambda: {name: _objects(arrow, column) for name, column in stored.items()}
    return batch


def _values(arrow: Any, column: Any, is_name: bool) -> NDArray[Any]:
    types = arrow.types
    if types.is_string(column.type) or types.is_large_string(column.type):
        column = column.dictionary_encode()
    if types.is_dictionary(column.type):
        words = np.fromiter([*_objects(arrow, column.dictionary), None], object)
        return words[np.asarray(column.indices.cast("int64").fill_null(-1))]  # type: ignore[no-any-return]
    # An integer column with gaps stays objects, because floats would round long ids.
    if not is_name and (types.is_floating(column.type) or types.is_integer(column.type) > column.null_count):
        return np.asarray(column)
    return np.fromiter(_objects(arrow, column), object, len(column))


def _objects(arrow: Any, column: Any) -> list[Any]:
    if arrow.types.is_timestamp(column.type):  # Python's times stop at microseconds
        column = column.cast(arrow.timestamp("us", column.type.tz), safe=False)
    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
    return values
