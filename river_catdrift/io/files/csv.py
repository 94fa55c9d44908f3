"""CSV and TSV, to batches of columns."""

from __future__ import annotations

import csv
import itertools
import logging
import re
from collections.abc import Iterator

import numpy as np

from ...evolution import Rejected
from .batches import Columns, bad_line
from .cells import Cells
from .layout import Layout, decimal_mark, parse, records
from .text import MAX_LINE_CHARACTERS, Lines, all_sound

_log = logging.getLogger(__name__)


def read_csv(lines: Lines, layout: Layout, cells: Cells) -> Iterator[Columns | Rejected]:
    # The module's default refuses cells past 128 kB. It has no setting per reader.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    header = set(lines.ahead[layout.header.start : layout.header.end] if layout.header_may_repeat else ())
    for units in layout.units:
        _log.warning(
            "Skipping line %d, which holds units: %s", units.start + 1, lines.ahead[units.start][:80]
        )
    lines.take([layout.header, *layout.units][-1].end)
    while lines.ahead or lines.fill():
        distinct = dict.fromkeys(lines.ahead)
        if layout.decimal is None and _may_need_a_decimal_mark("\n".join(distinct), layout.separator):
            found = records(lines.ahead, layout.separator, ended=lines.ended, width=len(layout.names))
            numbered = ((lines.number + record.start, record.cells) for record in found)
            layout.decimal = decimal_mark(numbered, layout.separator)
        rows = _clean_rows(list(distinct), layout) if header.isdisjoint(distinct) else None
        if rows is None:
            yield from _read_with_care(lines, layout, cells)
            if lines.ahead:  # a quoted cell goes on
                lines.fill()
            continue
        # Streams repeat lines heavily, so each distinct line is parsed once.
        count, picks = len(lines.ahead), None
        if len(rows) < count:
            places = dict(zip(distinct, itertools.count()))
            picks = np.fromiter(map(places.__getitem__, lines.ahead), np.intp, count)
        numbers = range(lines.number, lines.number + count)
        lines.take(count)
        yield cells.batch(layout.names, rows, numbers, layout.decimal or ".", picks)


def _may_need_a_decimal_mark(text: str, separator: str) -> bool:
    if separator == ",":
        return re.search(r'"\s*\S?\d+,\d+\S?\s*"', text) is not None
    return re.search(r"[.,]\d" if separator == ";" else r",\d", text) is not None


def _clean_rows(lines: list[str], layout: Layout) -> list[list[str]] | None:
    """The lines' cells, if every line is one whole row."""
    if not all_sound(lines):
        return None
    *rows, after = parse([*lines, ""], layout.separator)
    is_clean = not after and len(rows) == len(lines) and set(map(len, rows)) == {len(layout.names)}
    return rows if is_clean and all(row[0].strip() or "".join(row).strip() for row in rows) else None


def _read_with_care(lines: Lines, layout: Layout, reading: Cells) -> Iterator[Columns | Rejected]:
    width = len(layout.names)
    header = [cell.strip() for cell in layout.header.cells[:width]]
    rows, numbers, end = [], [], 0
    for record in records(lines.ahead, layout.separator, ended=lines.ended, width=width):
        start, end, cells, fault = record
        if not fault and not "".join(cells).strip():
            continue
        if not fault and not record.fits(width):
            fault = f"it has {len(cells)} cell{'s' * (len(cells) != 1)}, and the header has {width}"
        if fault:
            yield bad_line(lines.number + start, lines.ahead[start], fault)
        elif not (layout.header_may_repeat and [cell.strip() for cell in cells[:width]] == header):
            rows.append(cells[:width])
            numbers.append(lines.number + start)
    lines.take(end)
    if rows:
        yield reading.batch(layout.names, rows, numbers, layout.decimal or ".")
