"""A file as batches, in one call."""

from __future__ import annotations

import datetime as dt
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.stamps import TimeFormat
from . import timeline
from .files.batches import Columns, FileError, Rows, matching, names_of
from .files.reader import Reader


def read_batches(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
    encoding: str | None = None,
    pattern: str | re.Pattern[str] | None = None,
    time: str | Sequence[str] | None = None,
    time_format: str | None = None,
    timezone: str | dt.tzinfo | None = None,
) -> Iterator[Any]:
    """Stream a CSV, TSV, JSON, Parquet or Excel file, compressed or not, or standard input (`"-"`).

    Yields batches that `learn_many` and `aio.Processor` take, and a `Rejected` event for each bad line.
    A recorded MQTT feed gives batches of messages, for `aio.Processor`.
    A file whose layout is in doubt raises a `FileError` that names the cause.

    Parameters
    ----------
    separator, decimal
        The character between cells, and the decimal mark. By default the first lines decide.
    header_line
        The header's line, counted from 1, or 0 if there is none. By default titles above it are skipped.
    encoding
        By default UTF-8, or UTF-16 after its byte-order mark.
    pattern
        For lines of text: a regular expression whose named groups are the columns.
    time
        A column to read as datetimes, or one of dates and one of clock times, which become the first.
    time_format
        `"dmy"`, `"mdy"`, `"seconds"`, `"excel"` or a pattern for `strptime`. By default the values decide.
    timezone
        That of times which name none. By default UTC.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rooms.csv")
    ...     _ = path.write_text("room;degrees\\nhall;21,5\\nloft\\ncellar;?\\n")
    ...     for item in read_batches(path):
    ...         print(item)
    Rejected line 3: it has 1 cell, and the header has 2.
    {'room': array(['hall', 'cellar'], dtype=object), 'degrees': array([21.5,  nan])}
    """
    form = TimeFormat.of(time_format, timezone)
    names = [time] if isinstance(time, str) else list(time or ())
    layout: dict[str, Any] = {"separator": separator, "decimal": decimal, "header_line": header_line}
    reader = Reader(path, encoding=encoding, pattern=pattern, as_names=names * form.is_textual, **layout)
    return _timed(reader, names, form) if names else iter(reader)


def _timed(reader: Reader, names: list[str], form: TimeFormat) -> Iterator[Any]:
    first, items = timeline.peek(iter(reader))
    if isinstance(first, Columns | Rows):
        known = names_of(first)
        names = [matching(name, known) for name in names]
        if isinstance(first, Columns) and (absent := [name for name in names if name not in known]):
            raise FileError(f"{reader.name} has no column {absent[0]!r}. It has: {', '.join(known)}.")
        form, items = timeline.settle(items, names, timeline.with_age(form, reader), reader)
        timeline.check(timeline.sample_of(first), names, form)
    yield from timeline.timed(items, names, form)
