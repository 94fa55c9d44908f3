"""A workbook's sheet as CSV, so that its title, header and cells are read as any table's are."""

from __future__ import annotations

import csv
import io
import itertools
import logging
from collections.abc import Iterator
from typing import IO, Any

_log = logging.getLogger(__name__)


def sheet_as_csv(file: IO[bytes]) -> Iterator[bytes]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(file)
    shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
    names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
    sheet = max(map(book.get_sheet_by_name, names), key=lambda sheet: sheet.height * sheet.width)
    if len(names) > 1:
        _log.warning("Reading %r, the largest of the workbook's %d sheets.", sheet.name, len(names))
    rows = sheet.iter_rows() if sheet.height else iter(())
    while block := list(itertools.islice(rows, 1000)):
        text = io.StringIO()
        csv.writer(text).writerows(map(_cell, row) for row in block)
        yield text.getvalue().encode()


def _cell(value: Any) -> Any:
    """A workbook has no integers, and 7.0 would be another key than the 7 that it shows."""
    return int(value) if type(value) is float and value.is_integer() else value
