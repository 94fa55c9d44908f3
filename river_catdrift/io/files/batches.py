"""What the file readers yield and raise."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from ...core.fields import field_of
from ...core.values import MAX_DEPTH
from ...evolution import Rejected

_SAMPLE_CHARACTERS = 200


class FileError(ValueError):
    """A file that can't be read or written as it is. The message says what to do."""


class Columns(dict[str, NDArray[Any]]):
    """Rows of a CSV or Parquet file, as an array per column.

    Attributes
    ----------
    lines
        Each row's line in the file, counted from 1, if the file has lines.
    original
        Gives every column as the file had it: for CSV, as text.
    """

    lines: Sequence[int] | None = None
    original: Callable[[], dict[str, Sequence[Any]]]

    def __reduce__(self) -> tuple[Any, ...]:
        return Columns, (dict(self),), {"lines": self.lines}  # only the values travel to a worker


class Rows(list[dict[str, Any]]):
    """Rows of a JSON file, as dicts.

    Attributes
    ----------
    lines
        Each row's line in the file, counted from 1.
    original
        The rows as the file had them, if they have been changed since.
    """

    lines: Sequence[int] | None = None
    original: list[dict[str, Any]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (list(self),), {"lines": self.lines}


Batch: TypeAlias = Columns | Rows


def size(batch: Batch) -> int:
    return len(next(iter(batch.values()), ())) if isinstance(batch, Columns) else len(batch)


def values_of(batch: Batch, name: str) -> list[Any]:
    """A column's values. Dots in its name lead into nested rows."""
    if isinstance(batch, Rows):
        return [row[name] if name in row else field_of(row, name) for row in batch]
    if name in batch:
        return list(batch[name].tolist())
    outer = {column: batch[column] for column in batch if name.startswith(f"{column}.")}
    return [field_of({column: outer[column][i] for column in outer}, name) for i in range(size(batch))]


def names_of(batch: Batch) -> dict[str, None]:
    """The columns, with those that are nested in them."""
    names: dict[str, None] = {}

    def visit(name: str, value: Any, depth: int) -> None:
        names[name] = None
        if isinstance(value, dict) and depth < MAX_DEPTH and len(name) < 1000:
            for key, inner in value.items():
                visit(f"{name}.{key}", inner, depth + 1)

    if isinstance(batch, Rows):
        for row in batch:
            for name, value in row.items():
                visit(name, value, 0)
    else:
        for name, column in batch.items():
            visit(
                name, next((v for v in column if v is not None), None) if column.dtype == object else None, 0
            )
    return names


def take(batch: Batch, positions: list[int]) -> Batch:
    def of(values: Sequence[Any]) -> list[Any]:
        return [values[position] for position in positions]

    part: Batch
    if isinstance(batch, Rows):
        part = Rows(of(batch))
        part.original = of(batch.original) if batch.original else None
    else:
        part = Columns({name: column[positions] for name, column in batch.items()})
        part.original = lambda: {name: of(column) for name, column in batch.original().items()}
    part.lines = batch.lines and of(batch.lines)
    return part


def matching(name: str, names: Collection[str]) -> str:
    """The column that a user means by `name`: itself, or the only one that differs from it in case."""
    alike = [] if name in names else [each for each in names if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def check_width(n_columns: int, most: int | None) -> None:
    if most is not None and n_columns > most:
        raise FileError(f"it has {n_columns:,} columns, and the limit is {most:,}")


def bad_line(number: int | None, text: str, reason: str) -> Rejected:
    sample = text[:_SAMPLE_CHARACTERS].encode(errors="replace").decode()
    return Rejected(row=0, line=number, reason=reason, sample=sample)
