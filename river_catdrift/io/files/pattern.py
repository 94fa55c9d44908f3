"""Lines of text, such as a log's, to batches of columns."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...evolution import Rejected
from .batches import Columns, FileError, bad_line
from .cells import Cells
from .text import Lines, fault_of


def compiled(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    example = r"Each column is a named group, as in '(?P<level>\w+) (?P<text>.*)'"
    try:
        result = re.compile(pattern)
    except re.error as error:
        raise ValueError(f"the pattern is no regular expression: {error}. {example}") from None
    if not result.groupindex:
        raise ValueError(f"the pattern names no column. {example}")
    return result


def read_pattern(
    lines: Lines, pattern: re.Pattern[str], cells: Cells, decimal: str | None
) -> Iterator[Columns | Rejected]:
    sample = [(number, line) for number, line in enumerate(lines.ahead[:1000], 1) if line.strip()]
    if sample and not any(pattern.search(line) for _, line in sample if not fault_of(line)):
        number, line = sample[0]
        raise FileError(f"the --pattern fits none of its first lines. Line {number} is {line[:200]!r}")
    names = list(pattern.groupindex)
    while lines.ahead or lines.fill():
        rows, numbers = [], []
        for number, line in enumerate(lines.ahead, lines.number):
            if not (fault := fault_of(line)) and (found := pattern.search(line)) and line.strip():
                rows.append(list(found.groupdict("").values()))
                numbers.append(number)
            elif line.strip():
                yield bad_line(number, line, fault or "the pattern doesn't fit it")
        lines.take(len(lines.ahead))
        if rows:
            yield cells.batch(names, rows, numbers, decimal or ".")
