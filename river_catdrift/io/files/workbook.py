"""A workbook's sheet as CSV, so that its title, header and cells are read as any table's are."""

from __future__ import annotations

import csv
import io
import itertools
import logging
from collections.abc import Iterator
from typing import IO, Any

from .layout import SAMPLE_LINES, decimal_mark

_log = logging.getLogger(__name__)


def sheet_as_csv(file: IO[bytes], decimal: str | None) -> tuple[str, Iterator[bytes]]:
    """The decimal mark, which numbers that were typed as text decide, and the CSV that uses it."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(file)
    shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
    names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(names) > 1:
        _log.warning("Reading %r, the largest of the workbook's %d sheets.", sheet.name, len(names))
    rows: Iterator[list[Any]] = sheet.iter_rows() if sheet.height else iter(())
    start = list(itertools.islice(rows, SAMPLE_LINES))
    texts = ((line, [cell for cell in row if type(cell) is str]) for line, row in enumerate(start, 1))
    decimal = decimal or decimal_mark(texts, ",") or "."
    return decimal, _written(itertools.chain(start, rows), decimal)


def _written(rows: Iterator[list[Any]], decimal: str) -> Iterator[bytes]:
    def cell(value: Any) -> Any:
        if type(value) is not float:
            return value
        # A workbook has no integers, and 7.0 would be another key than the 7 that it shows.
        return int(value) if value.is_integer() else repr(value).replace(".", decimal)

    while block := list(itertools.islice(rows, 1000)):
        text = io.StringIO()
        csv.writer(text).writerows(map(cell, row) for row in block)
        yield text.getvalue().encode()
