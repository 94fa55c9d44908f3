"""The row of totals that ends a spreadsheet's export."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from ...evolution import Rejected
from .batches import Batch, Columns, bad_line, size, take
from .layout import Layout

_ROUNDING = 0.01  # an export shows rounded cells, and sums the exact ones


class _Sums:
    """The sum and the largest magnitude of each column that has held nothing but numbers."""

    def __init__(self, names: Sequence[str]) -> None:
        self._columns = dict.fromkeys(names, (0.0, 0.0))

    def add(self, batch: Columns, rows: slice) -> None:
        with np.errstate(all="ignore"):
            for name, (total, largest) in list(self._columns.items()):
                try:
                    numbers = batch[name][rows].astype(float)
                except (TypeError, ValueError, OverflowError):
                    del self._columns[name]
                else:
                    largest = float(np.fmax.reduce(np.abs(numbers), initial=largest))
                    self._columns[name] = total + float(np.nansum(numbers)), largest

    def are_in(self, row: dict[str, Any]) -> bool:
        """Whether a cell is its column's sum, and so far beyond the other cells that this is no chance."""
        return any(
            type(row[name]) in (int, float)
            and 2 * largest < abs(total) < math.inf
            and math.isclose(row[name], total, rel_tol=_ROUNDING)
            for name, (total, largest) in self._columns.items()
        )


def without_totals(items: Iterator[Columns | Rejected], layout: Layout) -> Iterator[Batch | Rejected]:
    """Reject a last row that sums the others.

    Only a row that looks the part waits for what follows it, so a live pipe isn't held up.
    """
    sums = _Sums(layout.names)
    held: Batch | None = None
    last: dict[str, Any] = {}
    try:
        for item in items:
            if isinstance(item, Rejected):
                yield item
                continue
            if held is not None:
                yield held
            last = {name: column[-1:].tolist()[0] for name, column in item.items()}
            if not _is_labelled(last, layout.usual_cells):
                held = None
                sums.add(item, slice(None))
                yield item
                continue
            sums.add(item, slice(-1))
            held = take(item, [size(item) - 1]) if sums.are_in(last) else None
            sums.add(item, slice(-1, None))
            if held is None:
                yield item
            elif size(item) > 1:
                yield take(item, list(range(size(item) - 1)))
    except Exception:  # the file goes on, or may
        if held is not None:
            yield held
        raise
    if held is not None and held.lines:
        text = ", ".join(str(value) for value in last.values() if not _is_blank(value))
        yield bad_line(held.lines[0], text, "it holds the totals of the rows above")


def _is_labelled(row: dict[str, Any], usual: Collection[str]) -> bool:
    """Whether a row has blanks or a word of its own, where rows of data have their names and times."""
    texts = [value for value in row.values() if isinstance(value, str)]
    if not texts:
        return any(map(_is_blank, row.values()))
    return len(texts) == 1 and not any(map(str.isdigit, texts[0])) and texts[0] not in usual


def _is_blank(value: Any) -> bool:
    return value is None or value != value
