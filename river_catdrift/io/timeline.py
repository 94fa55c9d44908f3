"""A file's times: which columns hold them, how they are written, and what they are."""

from __future__ import annotations

import dataclasses
import datetime as dt
import itertools
import logging
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..core.errors import RowError
from ..core.frames import as_rows
from ..core.stamps import CLOCK, TimeFormat, joined, may_swap, orders
from ..evolution import Rejected
from .files.batches import Batch, Columns, FileError, Rows, bad_line, size, take, values_of
from .files.reader import Reader

_log = logging.getLogger(__name__)
_SAMPLE_ROWS = 1000
_ROWS_HELD, _SECONDS_HELD = 200_000, 2.0  # of a pipe, while its dates are in doubt
_A_LITTLE = 60.0  # seconds that time may run backwards without a note
_MOST_KEYS = 100_000
_NAMES_A_TIME = re.compile(r"(?i)time|date|datum|stamp|epoch|^ts?$|_(ts|at)$")
_LOOKS_DATED = re.compile(r"\d{4}|\d:\d\d|[A-Za-z]{3}|\d/\d")  # 1.2.10 is a version
_TO_THE_HOUR = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])")


def peek(items: Iterator[Any]) -> tuple[Any, Iterator[Any]]:
    """The first batch, if one comes soon, and the items as they were."""
    held = []
    for item in itertools.islice(items, 100_000):
        held.append(item)
        if not isinstance(item, Rejected):
            return item, _released(held, items)
    return None, _released(held, items)


def _released(held: list[Any], rest: Iterator[Any]) -> Iterator[Any]:
    held.reverse()
    while held:
        yield held.pop()
    yield from rest


def sample_of(batch: Batch) -> Batch:
    return take(batch, list(range(min(size(batch), _SAMPLE_ROWS))))


def time_columns(sample: Batch, names: Collection[str], form: TimeFormat) -> list[tuple[str, ...]]:
    """Those of `names` that hold time stamps. A column of dates and one of clock times count as one."""
    stamps, dates, clocks = [], [], []
    for name in names:
        values = [value for value in values_of(sample, name)[:100] if value is not None and value == value]
        if not values:
            continue
        if _mostly(isinstance(v, dt.time) or (type(v) is str and bool(CLOCK.fullmatch(v))) for v in values):
            clocks.append(name)
        elif _mostly(_is_stamp(name, value, form) for value in values):
            has_clock = any(type(v) in (int, float) or CLOCK.search(joined(v)) for v in values)
            stamps.append(name)
            dates += [name] * (not has_clock)
    return [(n, *clocks) if dates == [n] and len(clocks) == 1 else (n,) for n in stamps]


def _mostly(answers: Iterable[bool]) -> bool:
    found = list(answers)
    return sum(found) >= 0.8 * len(found)


def _is_stamp(name: str, value: Any, form: TimeFormat) -> bool:
    if type(value) is str and not form.pattern and not _LOOKS_DATED.search(value):
        return False
    if (type(value) in (int, float) or str(value).isdigit()) and not _NAMES_A_TIME.search(name):
        return False
    try:
        if possible := orders(value):
            form = dataclasses.replace(form, pattern=form.pattern or possible[0])
        return form.read(name, value) is not None
    except RowError:
        return False


def stamps_of(batch: Batch, names: Sequence[str]) -> list[Any]:
    """Each row's time as it is written. A date and a clock time are joined by a space."""
    if len(names) == 1:
        return values_of(batch, names[0])
    return list(map(joined, *(values_of(batch, name) for name in names)))


def with_age(form: TimeFormat, reader: Reader) -> TimeFormat:
    """A format that can give a year to dates that have none, as syslog's."""
    written = os.path.getmtime(reader.path) if reader.again() else time.time()
    return dataclasses.replace(form, written=dt.datetime.fromtimestamp(written, dt.UTC))


def settle(
    items: Iterator[Any], names: Sequence[str], form: TimeFormat, reader: Reader
) -> tuple[TimeFormat, Iterator[Any]]:
    """The format that a file's own values call for, and its items as they were."""
    first, items = peek(items)
    if form.pattern or not isinstance(first, Columns | Rows):
        return form, items
    values = [value for value in stamps_of(sample_of(first), names) if value and value == value]
    if len(values) > 1 and all(_TO_THE_HOUR.fullmatch(joined(value)) for value in values):
        return dataclasses.replace(form, pattern="%Y%m%d%H"), items  # as seconds, these are in the 2030s
    if not any(map(may_swap, values)):
        return form, items
    order, held = _order(first, names), []
    if order is None and (twin := reader.again()):
        order = next(filter(None, (_order(item, names) for item in twin)), None)
        twin.close()
    elif order is None:
        rows, deadline = 0, time.monotonic() + _SECONDS_HELD
        for item in items:
            held.append(item)
            rows += (count := 1 if isinstance(item, Rejected) else size(item))
            is_slow = count < _SAMPLE_ROWS and time.monotonic() > deadline
            if (order := _order(item, names)) or rows > _ROWS_HELD or is_slow:
                break
    return dataclasses.replace(form, pattern=order), _released(held, items)


def _order(item: Any, names: Sequence[str]) -> str | None:
    values = () if isinstance(item, Rejected) else stamps_of(item, names)
    return next((possible[0] for value in values if len(possible := orders(value)) == 1), None)


def check(sample: Batch, names: Sequence[str], form: TimeFormat) -> list[dt.datetime | None]:
    """The times of a file's first rows, or a `FileError` if the format isn't theirs."""
    values = stamps_of(sample, names)
    times, faults = _read(names[0], values, form, None)
    in_doubt = [i for i in faults if len(orders(values[i])) == 2 and form.pattern is None]
    if in_doubt or len(faults) > max(len(times) - times.count(None), 0):
        index = min(in_doubt or faults)
        where = f"On line {sample.lines[index]}" if sample.lines else f"In row {index + 1}"
        raise FileError(f"{where}, {faults[index]}.")
    return times


def _read(
    name: str, values: list[Any], form: TimeFormat, last: dt.datetime | None
) -> tuple[list[dt.datetime | None], dict[int, str]]:
    times, faults, read = [], {}, form.read
    for index, value in enumerate(values):
        try:
            moment = read(name, value, last)
        except RowError as error:
            moment, faults[index] = None, str(error)
        times.append(moment)
        last = moment or last
    return times, faults


def timed(
    items: Iterable[Any], names: Sequence[str], form: TimeFormat, *, strict: bool = True
) -> Iterator[Any]:
    """Items whose first column of `names` holds datetimes, without the second.

    A row whose time can't be read is a bad line if `strict`, and otherwise has no time.
    """
    last, rows = None, 0
    for item in items:
        if isinstance(item, Columns | Rows):
            times, faults = _read(names[0], stamps_of(item, names), form, last)
            last = next(filter(None, reversed(times)), last)
            if faults and strict:
                for index, row in zip(faults, as_rows(take(item, list(faults)))):
                    line = item.lines[index] if item.lines else None
                    yield dataclasses.replace(bad_line(line, repr(row), faults[index]), row=rows)
                kept = [index for index in range(len(times)) if index not in faults]
                item, times = take(item, kept), [times[index] for index in kept]
            if not times:
                continue
            item, rows = _with_times(item, names, times), rows + len(times)
        yield item


def _with_times(batch: Batch, names: Sequence[str], times: list[dt.datetime | None]) -> Batch:
    if isinstance(batch, Columns):
        batch[names[0]] = np.fromiter(times, object, len(times))
        for name in names[1:]:
            batch.pop(name, None)
        return batch
    rows = Rows({**row, names[0]: moment} for row, moment in zip(batch, times))
    for name, row in itertools.product(names[1:], rows):
        row.pop(name, None)
    rows.lines, rows.original = batch.lines, batch
    return rows


def noting_disorder(items: Iterator[Any], name: str, key: str | None) -> Iterator[Any]:
    """Pass timed items on, and log the first place where a key's time runs backwards."""
    last: dict[Any, float] = {}
    for item in items:
        yield item
        if isinstance(item, Rejected):
            continue
        keys = itertools.repeat(None) if key is None else map(str, values_of(item, key))
        for index, (each, moment) in enumerate(zip(keys, values_of(item, name))):
            if moment is None:
                continue
            if (now := moment.timestamp()) < last.get(each, now) - _A_LITTLE:
                _log.warning(
                    "Time runs backwards %s, to %s. Rows are learned in the file's order, so sort it by time, "
                    "or pass --timezone if summer time ends there.",
                    f"on line {item.lines[index]}" if item.lines else "in a row",
                    moment.strftime("%Y-%m-%d %H:%M:%S"),
                )
                yield from items
                return
            last[each] = now
        if len(last) > _MOST_KEYS:
            last.clear()
