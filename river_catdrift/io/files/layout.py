"""What the start of a CSV file says about the rest: its separator, header and decimal mark."""

from __future__ import annotations

import csv
import itertools
import logging
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...core.stamps import CLOCK
from .batches import FileError
from .cells import MISSING, marks_of
from .text import fault_of

_log = logging.getLogger(__name__)
SAMPLE_LINES = 1000
MAX_RECORD_LINES = 1000
_SAMPLE_CHARACTERS = 100_000
_FEWEST_SAMPLE_LINES = 30
_MOST_UNIT_LINES = 2  # loggers write the units, and then how each value was sampled
_NO_READING = MISSING | {"na", "n/a", "none", "null", "unknown", "unavailable", "error"}
_SEPARATORS = "\t;|,"  # commas come last, because the other formats have them inside cells
NOT_A_TABLE = "If it is a log or other lines of text, --pattern names its columns"


class Record(NamedTuple):
    """The cells of the lines from `start` up to `end`, or why the line at `start` has none."""

    start: int
    end: int
    cells: list[str]
    fault: str | None = None

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    def fits(self, width: int) -> bool:
        """Spreadsheets pad lines with empty cells, so those don't count against a row."""
        return len(self.cells) >= width and not "".join(self.cells[width:]).strip()


@dataclass
class Layout:
    separator: str
    names: list[str]
    header: Record
    decimal: str | None  # None until a number has shown it
    header_may_repeat: bool  # as it does in joined files, unless a row could look the same
    units: list[Record]  # the lines under the header that describe the columns
    usual_cells: set[str]  # those that the first rows have more than once


def parse(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def records(lines: Sequence[str], separator: str, *, ended: bool, width: int = 0) -> Iterator[Record]:
    """Split lines into records, stopping before one that goes on in lines still to come.

    A stray quote costs its own line only: to span lines, a record must be well-formed and of the right width.
    """
    start = 0
    while start < len(lines):
        limit = start + MAX_RECORD_LINES
        stop = min(limit, len(lines))
        # The reader asks for the line after `stop` only if a quote is still open there.
        reader = parse((lines[i] + "\n" if i < stop else "" for i in range(start, stop + 1)), separator)
        try:
            record = Record(start, 0, next(reader))._replace(end=start + reader.line_num)
            if record.end > stop and stop < limit and not ended:
                return
            fault = next(filter(None, map(fault_of, lines[start : record.end])), None)
            if record.end > start + 1:
                next(parse(lines[start : min(record.end, stop)], separator, strict=True))
                if not record.fits(width or len(record.cells)):
                    raise csv.Error
        except csv.Error:
            fault = fault_of(lines[start]) or "a quote is not closed"
        if fault:
            record = Record(start, start + 1, [], fault)
        yield record
        start = record.end


def n_columns(lines: Sequence[str], separator: str | None) -> int:
    """How many cells each of the first lines has at least, at a glance."""
    first = itertools.islice(filter(str.strip, lines), 3)
    return min((1 + max(map(line.count, separator or _SEPARATORS)) for line in first), default=0)


def find_layout(
    lines: Sequence[str], *, separator: str | None, header_line: int | None, decimal: str | None
) -> Layout:
    """The layout of a file that starts with `lines`. Where that is in doubt, a `FileError` says so."""
    skip = max((header_line or 1) - 1, 0)
    sizes = itertools.accumulate(map(len, lines[skip : skip + SAMPLE_LINES]))
    count = max(sum(size < _SAMPLE_CHARACTERS for size in sizes), _FEWEST_SAMPLE_LINES)
    sample = [""] * skip + list(lines[skip : skip + count])
    present = [each for each in _SEPARATORS if each == "," or any(each in line for line in sample)]
    readings = [_Reading(sample, each, header_line) for each in separator or present]
    tables = [reading for reading in readings if reading.width > 1] or readings[-1:]
    best = min(tables, key=lambda reading: (reading.fit < 1 / 3, reading.header.start, -reading.fit))
    if separator is None and len(best.names) == 1:
        best.check_single_column()
    if header_line is None:
        best.check_header()
        best.tell_of_title()
    elif not best.body and not best.header.cells:
        raise FileError(f"it has no line {header_line} to take the header from")
    names = [name or f"column_{position}" for position, name in enumerate(best.names, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise FileError(
            f"the header on line {best.header.start + 1} has {twice[0]!r} twice. Rename one of the columns, "
            "or pass --header-line 0 if the file has no header"
        )
    decimal = decimal or decimal_mark(((row.start + 1, row.cells) for row in best.rows), best.separator)
    may_repeat = len(names) > 1 and not _counts_up(names) and best.names_like_data() < len(names)
    cells = Counter(cell.strip() for row in best.rows for cell in row.cells)
    usual = {cell for cell, count in cells.items() if count > 1}
    return Layout(best.separator, names, best.header, decimal, may_repeat, best.units(), usual)


class _Reading:
    """A sample as it looks with one separator."""

    def __init__(self, sample: list[str], separator: str, header_line: int | None) -> None:
        self.sample, self.separator = sample, separator
        found = [record for record in records(sample, separator, ended=True) if record.filled]
        widths = Counter(len(record.cells) for record in found)
        self.width = max(widths, key=lambda width: (widths[width], width), default=0)
        self.used = {
            position
            for record in found
            if len(record.cells) == self.width
            for position, cell in enumerate(record.cells)
            if cell.strip()
        }
        if header_line == 0 or not found:
            self.header = Record(0, 0, [""] * self.width)
        elif header_line is None and (header := self._header_of_one_column(found)):
            self.header = header
        else:
            self.header = next((r for r in found if header_line or not self._is_title(r)), found[0])
        self.names = [cell.strip() for cell in self.header.cells]
        while self.names and not self.names[-1] and len(self.names) - 1 not in self.used:
            self.names.pop()
        self.body = [record for record in found if record.start >= self.header.end]
        if self._lacks_name_of_index():
            self.names.insert(0, "")
        self.rows = [record for record in self.body if record.fits(len(self.names))]
        self.fit = len(self.rows) / len(self.body) if self.body else 1.0

    def _lacks_name_of_index(self) -> bool:
        """R writes each row's name first, and nothing for it in the header."""
        index = [record.cells[0] for record in self.body if len(record.cells) == self.width]
        if len(self.header.cells) != self.width - 1 or self.width - 1 not in self.used:
            return False
        is_quoted = self.sample[self.header.start].startswith('"')
        return len(set(index)) == len(index) and (is_quoted or all(map(str.isdigit, index)))

    def _is_title(self, record: Record) -> bool:
        if 2 * record.filled <= len(self.used):
            return True
        stands_apart = not "".join(self.sample[record.end : record.end + 1]).strip(f" {self.separator}")
        is_comment = record.cells[0].startswith("#")
        return (stands_apart or is_comment) and record.filled < len(self.used) - (not record.cells[0].strip())

    def _header_of_one_column(self, found: list[Record]) -> Record | None:
        """The line under a title. That is as wide as any other line, so only a gap or a # gives it away."""
        if self.width != 1:
            return None
        pairs = enumerate(itertools.pairwise(found))
        first = next((n for n, (a, b) in pairs if a.end == b.start and not a.cells[0].startswith("#")), 0)
        return found[first] if first and _is_name_of(found[first], found[first + 1 :]) else None

    def tell_of_title(self) -> None:
        """In one column, a header under a title and a first row that never comes again look alike."""
        if len(self.names) > 1 or not self.body:
            return
        if above := [n for n, line in enumerate(self.sample[: self.header.start], 1) if line.strip()]:
            _log.warning(
                "Taking line %d for a title, and %r for the header. If that is a row, pass --header-line %d.",
                *(above[0], self.names[0], above[0]),
            )
        elif _is_name_of(self.body[0], self.body[1:]) and not self.units():
            _log.warning(
                "Taking %r for the header. If that is a title above %r, pass --header-line %d.",
                *(self.names[0], self.body[0].cells[0], self.body[0].start + 1),
            )

    def units(self) -> list[Record]:
        """The first rows, if they have words that no other row has, and above the columns of numbers too."""
        found: list[Record] = []
        for record in self.body[:_MOST_UNIT_LINES] if self.header.end else ():
            cells, below = [cell.strip() for cell in record.cells], self.rows[_MOST_UNIT_LINES:]
            if len(below) < 2 or not record.fits(len(self.names)):
                break
            if any(marks_of(cell) or re.search(r"\d\d\D\d\d", cell) for cell in cells):  # a number or a time
                break
            columns = list(zip(*([cell.strip() for cell in row.cells] for row in below)))
            above = [cell for cell, column in zip(cells, columns) if _are_numbers(column)]
            n_units = sum(cell.lower() not in _NO_READING for cell in above)
            if 2 * n_units < max(len(above), 1) or any(
                c and c in column for c, column in zip(cells, columns)
            ):
                break
            found.append(record)
        return found

    def check_header(self) -> None:
        line = self.header.start + 1
        fix = "Pass the header's line number as --header-line, or 0 if there is none. "
        fix += NOT_A_TABLE
        for number, text in enumerate(self.sample[: self.header.start], 1):
            if fault := fault_of(text):
                raise FileError(f"line {number} can't be read: {fault}")
        if self.fit < 1 / 3:
            odd = next(record for record in self.body if not record.fits(len(self.names)))
            raise FileError(
                f"line {line} was taken for a header of {len(self.names)} columns, but most rows differ: "
                f"line {odd.start + 1} has {len(odd.cells)}. {fix}"
            )
        # The first column is let off, because pandas and R write their index without a name.
        if unnamed := [p for p, name in enumerate(self.names) if p and not name and p in self.used]:
            raise FileError(f"the header on line {line} has no name for column {unnamed[0] + 1}. {fix}")
        is_like_data = 2 * self.names_like_data() > len(self.names) and not _counts_up(self.names)
        if is_like_data or self._starts_like_log():
            raise FileError(f"line {line} looks like data, not like a header. {fix}")

    def _starts_like_log(self) -> bool:
        """Whether the header has a time stamp where the rows have theirs."""
        return any(
            CLOCK.search(name) and 2 * sum(bool(CLOCK.search(r.cells[p])) for r in self.rows) > len(self.rows)
            for p, name in enumerate(self.names)
        )

    def names_like_data(self) -> int:
        """The number of names that are numbers, or that other rows hold in the same column."""
        rows = [[cell.strip() for cell in row.cells[: len(self.names)]] for row in self.rows]
        columns = list(zip(*(row for row in rows if row != self.names))) or [()] * len(self.names)
        return sum(bool(marks_of(name)) or name in column for name, column in zip(self.names, columns))

    def check_single_column(self) -> None:
        words = [len(record.cells[0].split()) for record in (self.header, *self.rows) if record.cells]
        if self.rows and (min(words) == max(words) > 1 or statistics.median(words) > 3 or self.fit < 0.95):
            raise FileError(
                "it has no comma, semicolon, tab or bar between cells. Pass --separator ' ' if spaces "
                f"separate them, or --separator , if it has one column. {NOT_A_TABLE}"
            )


def decimal_mark(rows: Iterable[tuple[int, list[str]]], separator: str) -> str | None:
    """The decimal mark of some rows, given with their line numbers, or None if none of them needs one."""
    lines: dict[str, int] = {}
    for line, cells in rows:
        for cell in cells:
            if "," in cell or "." in cell:
                lines.setdefault(cell.strip(), line)
    marks = {cell: marks_of(cell) for cell in lines}
    votes = Counter(marks.values())
    if votes["."] != votes[","]:
        return "." if votes["."] > votes[","] else ","
    for cell, line in lines.items():
        # A point is doubted only beside semicolons, which is how the decimal-comma countries save files.
        if marks[cell] == ".," and ("," in cell or separator == ";"):
            raise FileError(
                f"{cell!r} on line {line} could be a fraction or thousands. "
                "Pass --decimal . or --decimal , to name the decimal mark"
            )
    return None


def _are_numbers(column: Sequence[str]) -> bool:
    filled = [cell for cell in column[:50] if cell not in MISSING]
    return bool(filled) and all(map(marks_of, filled))


def _is_name_of(record: Record, rows: list[Record]) -> bool:
    """Whether a lone cell is a word above numbers, or above values that all repeat while it doesn't."""
    name, column = record.cells[0].strip(), [row.cells[0].strip() for row in rows]
    if len(column) < 2 or marks_of(name) or name.lower() in _NO_READING or name in column:
        return False
    return _are_numbers(column) or min(Counter(column).values()) > 1


def _counts_up(names: list[str]) -> bool:
    """Whether names are positions, years or the likes of a, b, c, which data would hardly be."""
    steps = [int(name) for name in names if name.isdecimal() and len(name) < 10]
    if all(len(name) == 1 for name in names):
        steps = list(map(ord, names))
    return 2 * len(steps) > len(names) > 1 and steps == list(range(steps[0], steps[0] + len(steps)))
