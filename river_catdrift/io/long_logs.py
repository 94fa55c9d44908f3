"""Long logs, which have a row for each report of each entity: `entity, value, time`."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime as dt
import itertools
import logging
import math
import pickle
import sqlite3
import statistics
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from ..core.errors import RowError
from ..core.fields import field_of
from ..core.frames import as_rows
from ..core.stamps import TimeFormat
from ..core.times import moment
from ..core.values import is_container, scalar
from ..evolution import Rejected
from .files.batches import FileError, Rows, bad_line
from .payloads import MAX_TOPICS

_log = logging.getLogger(__name__)
_BATCH_CELLS = 1 << 17
_BATCH_ROWS = 4096
_BURST = 10  # rows that an entity may make in quick succession
_SLOWEST_ALLOWANCE = 1 / 300  # rows a second

_Record: TypeAlias = tuple[float, int | None, dict[str, Any]]  # a row after its time and its line


def in_time_order(source: Any, time: str) -> Iterator[Rows | Rejected]:
    """The rows of `source`, oldest first. They are sorted on disk, so their number isn't limited by memory.

    `source` is a frame, or an iterable of rows, frames or the items of `read_batches`. Rows of the same time
    keep their order, and a row without a time stays behind the row before it.
    """
    return _batched(_with_time(record, time) for record in _sorted(_records(source, time, None)))


def pivot(
    source: Any,
    name: str,
    value: str,
    *,
    time: str | None = None,
    key: str | None = None,
    ignore: Collection[str] = (),
) -> Iterator[Rows | Rejected]:
    """A long log as rows that hold every entity's latest value, for `learn_many` or `aio.Processor.run`.

    Parameters
    ----------
    source
        A frame, or an iterable of rows, frames or the items of `read_batches`.
    name, value
        The columns with the entity's name and with its value. Other columns are dropped.
    time
        The column of times. With it, the log is first put in order, reports of the same time make one row, and
        an entity that reports far more often than the others makes no more than its share of the rows.
    key
        A column whose values each have entities of their own, such as a house.
    ignore
        Entities to leave out.

    Examples
    --------
    >>> log = [("door", "open", "08:00"), ("door", "shut", "08:10"), ("temp", 21.5, "08:05")]
    >>> rows = [{"entity": e, "state": s, "at": f"2026-03-13 {t}"} for e, s, t in log]
    >>> for row in next(pivot(rows, "entity", "state", time="at")):
    ...     print(f"{row.pop('at'):%H:%M}", row)
    08:00 {'door': 'open'}
    08:05 {'door': 'open', 'temp': 21.5}
    08:10 {'door': 'shut', 'temp': 21.5}
    """
    if len({name, value, time, key} - {None}) < 2 + (time is not None) + (key is not None):
        raise ValueError("the names, values, times and keys of a pivot must each have a column of their own")
    records = _records(source, time, [column for column in (name, value, key) if column is not None])
    return _batched(_pivoted(_sorted(records) if time else records, name, value, time, key, set(ignore)))


def _records(source: Any, time: str | None, columns: list[str] | None) -> Iterator[_Record | Rejected]:
    form = TimeFormat()
    for item in [source] if hasattr(type(source), "columns") else source:
        if isinstance(item, Rejected):
            yield item
            continue
        is_row = isinstance(item, Mapping) and not hasattr(item, "lines")
        for row, line in zip([item] if is_row else as_rows(item), getattr(item, "lines", None) or _NO_LINES):
            stamp = None if time is None else field_of(row, time)
            try:
                is_read = type(stamp) is dt.datetime and stamp.tzinfo is not None
                seconds = stamp.timestamp() if is_read else form.seconds(time, stamp)  # type: ignore[union-attr]
            except RowError as error:
                yield bad_line(line, repr(row), str(error))
                continue
            kept = columns or [column for column in row if column != time]
            yield seconds, line, {column: field_of(row, column) for column in kept}


_NO_LINES = itertools.repeat(None)


def _sorted(records: Iterable[_Record | Rejected]) -> Iterator[_Record | Rejected]:
    try:
        # An empty name makes a temporary file. The rows may be taken on by another thread.
        with contextlib.closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("CREATE TABLE records (time REAL, record BLOB)")
            last = -math.inf
            for record in records:
                if isinstance(record, Rejected):
                    yield record
                else:
                    last = last if math.isnan(record[0]) else record[0]
                    database.execute("INSERT INTO records VALUES (?, ?)", (last, pickle.dumps(record)))
            for (frozen,) in database.execute("SELECT record FROM records ORDER BY time, rowid"):
                yield pickle.loads(frozen)
    except sqlite3.OperationalError as error:
        raise FileError(
            f"Can't sort the rows in the temporary folder ({error}). TMPDIR names another."
        ) from None


def _with_time(record: _Record | Rejected, time: str | None) -> _Record | Rejected:
    if time is not None and not isinstance(record, Rejected):
        record[2][time] = None if math.isnan(record[0]) else moment(record[0])
    return record


def _batched(records: Iterable[_Record | Rejected]) -> Iterator[Rows | Rejected]:
    rows, lines, cells = Rows(), list[Any](), 0
    for record in itertools.chain(records, [None]):
        if isinstance(record, Rejected):
            yield record
            continue
        if record is not None:
            rows.append(record[2])
            lines.append(record[1])
            cells += len(record[2])
        if rows and (record is None or cells > _BATCH_CELLS or len(rows) == _BATCH_ROWS):
            rows.lines = None if None in lines else lines
            yield rows
            rows, lines, cells = Rows(), [], 0


def _pivoted(
    records: Iterable[_Record | Rejected],
    name: str,
    value: str,
    time: str | None,
    key: str | None,
    ignore: set[str],
) -> Iterator[_Record | Rejected]:
    panels: dict[Hashable, _Panel] = {}
    waiting: dict[Hashable, int | None] = {}  # the keys that make a row at this time, with their lines
    now = math.nan

    def row_of(each: Hashable) -> _Record | Rejected:
        panel = panels[each]
        panel.reported.clear()
        return _with_time((now, waiting.pop(each), {**({key: each} if key else {}), **panel.latest}), time)

    for record in records:
        if isinstance(record, Rejected):
            yield record
            continue
        seconds, line, row = record
        try:
            entity, each = str(_one(name, row)), _one(key, row) if key else None
        except RowError as error:
            yield bad_line(line, repr(row), str(error))
            continue
        if entity in ignore:
            continue
        panel = panels.get(each) or panels.setdefault(each, _Panel())
        if seconds != now:
            yield from map(row_of, list(waiting))
        elif entity in panel.reported:
            yield row_of(each)
        if entity not in panel.latest:
            _check_new(entity, name, len(panel.latest), (time, key))
        now, panel.latest[entity] = seconds, row[value]
        if panel.allows(entity, now) or each in waiting:
            waiting[each] = line
            panel.reported.add(entity)
    yield from map(row_of, list(waiting))
    shares = ((n, entity) for panel in panels.values() for entity, n in panel.held_back.items())
    if (most := max(shares, default=(0, "")))[0] > 100:
        _log.info(
            "%r reports far more often than the others. %s of its reports set its value and made no row.",
            most[1],
            f"{most[0]:,}",
        )


def _one(column: str, row: dict[str, Any]) -> Hashable:
    if is_container(row[column]) or (found := scalar(column, row[column])) is None:
        raise RowError(f"{column!r} must hold one name")
    return found


def _check_new(entity: str, name: str, count: int, taken: Collection[str | None]) -> None:
    if entity in taken:
        raise FileError(f"Can't pivot: {entity!r} names both a column and an entity. Ignore the entity.")
    if count >= MAX_TOPICS:
        raise FileError(
            f"Can't pivot: {name!r} has more than {MAX_TOPICS:,} values. --key gives each a model of its own."
        )


@dataclasses.dataclass
class _Panel:
    """The entities that share a row. Each earns rows at twice the rate at which the middle one reports."""

    latest: dict[str, Any] = dataclasses.field(default_factory=dict)
    reported: set[str] = dataclasses.field(default_factory=set)  # in the row that is being made
    held_back: dict[str, int] = dataclasses.field(default_factory=dict)
    counts: dict[str, int] = dataclasses.field(default_factory=dict)
    credit: dict[str, tuple[float, float]] = dataclasses.field(default_factory=dict)  # and as of when
    start: float = math.inf
    allowance: float = math.inf
    until_review: int = 0

    def allows(self, entity: str, now: float) -> bool:
        """Whether a report makes a row."""
        if math.isnan(now):
            return True
        self.start = min(self.start, now)
        self.counts[entity] = self.counts.get(entity, 0) + 1
        self.until_review -= 1
        if now == self.start:
            return True
        if self.until_review <= 0:
            # Entities that hardly ever report, such as a serial number, set no pace.
            usual = statistics.median_low([n for n in self.counts.values() if n > 2] or [_BURST])
            self.allowance = max(2 * usual / (now - self.start), _SLOWEST_ALLOWANCE)
            self.until_review = len(self.counts)
        credit, since = self.credit.get(entity, (_BURST, now))
        credit = min(credit + (now - since) * self.allowance, _BURST)
        self.credit[entity] = credit - (credit >= 1), now
        if credit < 1:
            self.held_back[entity] = self.held_back.get(entity, 0) + 1
        return credit >= 1
