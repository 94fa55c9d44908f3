"""What the options and a file's first rows make of it: its columns, its times and its shape."""

from __future__ import annotations

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import io
from ..core.stamps import TimeFormat
from ..evolution.wording import listed
from ..io import timeline
from ..io.files.batches import Batch, matching, names_of, values_of
from .columns import checked

_VALUE = re.compile(r"(?i)_?(state|value|val|reading|measurement)")
_ENTITY = re.compile(r"(?i).*(entity|sensor|item|tag|topic|metric|field|variable|parameter|name|device).*")
_NARROW = 8  # columns that a long log has at most


@dataclasses.dataclass
class Roles:
    """The columns that options name. After `Input.open`, they are spelled as the file spells them."""

    ignore: Sequence[str]
    target: str | None
    key: str | None
    time: Sequence[str]
    pivot: Sequence[str]

    def respell(self, names: dict[str, None]) -> None:
        for role, given in vars(self).items():
            if isinstance(given, str):
                setattr(self, role, matching(given, names))
            elif given:
                setattr(self, role, [matching(name, names) for name in given])

    def named(self, *roles: str) -> dict[str, str]:
        """The columns of some roles, each with its option."""
        given = {role: getattr(self, role) or () for role in roles}
        return {n: f"--{role}" for role, ns in given.items() for n in ([ns] if isinstance(ns, str) else ns)}


class Input:
    """A file as the processor should get it. This reads its first rows.

    `keep_order` forbids sorting, except for a pivot.
    """

    def __init__(
        self, reader: io.Reader, roles: Roles, form: TimeFormat, note: Callable[[str], None], keep_order: bool
    ) -> None:
        self.reader, self.roles, self._note, self._keep_order = reader, roles, note, keep_order
        self._form = timeline.with_age(form, reader)
        self._first, self._items = timeline.peek(iter(reader))
        self.is_recording = isinstance(self._first, io.Messages)
        self.is_timed = self.is_recording and any(not math.isnan(message.time) for message in self._first)

    def open(self) -> Iterator[Any]:
        reader, roles, first, items = self.reader, self.roles, self._first, self._items
        if first is None or self.is_recording:
            return items
        sample = timeline.sample_of(first)
        columns = list(dict.fromkeys(itertools.chain(*sample) if isinstance(sample, io.Rows) else sample))
        roles.respell(names_of(sample))
        # With a pivot, the entities are the columns that are ignored or held out.
        later = ("ignore", "target") if roles.pivot else ()
        named = roles.named(*(role for role in vars(roles) if role not in later))
        if not roles.pivot and isinstance(first, io.Columns) and set(columns) <= named.keys():
            raise ValueError(f"No column of {reader.name} is left to learn from.")
        _, items = timeline.peek(checked(items, named, reader.name, self._note))
        free = [name for name in columns if name not in roles.named(*vars(roles))]
        items = self._with_times(items, sample, free)
        time = roles.time[0] if roles.time else None
        self.is_timed = time is not None
        if roles.pivot:
            return self._pivoted(items, time, columns)
        if roles.key is None:
            self._note_long_log(sample, [name for name in free if name not in roles.time])
        if time is None:
            return items
        if len(columns) <= _NARROW and self._is_sorted_by_key(sample):
            return io.in_time_order(items, time)
        return timeline.noting_disorder(items, time, roles.key)

    def _with_times(self, items: Iterator[Any], sample: Batch, free: list[str]) -> Iterator[Any]:
        if names := self.roles.time:
            form, items = timeline.settle(items, names, self._form, self.reader)
            timeline.check(sample, names, form)
            return timeline.timed(items, names, form)
        found = timeline.time_columns(sample, free, self._form)
        if len(found) > 1:
            self._note(f"{listed(repr(n[0]) for n in found)} hold time stamps. --time names the one to use.")
        if len(found) != 1 or (len(found[0]) == len(free) and not self.roles.pivot):
            return items
        names, title = found[0], listed(map(repr, found[0]))
        form, items = timeline.settle(items, names, self._form, self.reader)
        try:
            times = list(filter(None, timeline.check(sample, names, form)))
        except io.FileError as error:
            if self.roles.pivot:  # its rows would be made in the wrong order
                raise
            self._note(f"The times in {title} are not used. {error}")
            return items
        steps = [(b > a) - (b < a) for a, b in itertools.pairwise(times)]
        if min(steps.count(1), steps.count(-1)) > max(len(steps) / 4, 2) and not self.roles.pivot:
            self._note(f"The times in {title} are in no order, and are not used. --time uses them.")
            return items
        self._note(f"Taking the rows' times from {title}. --ignore leaves them out.")
        self.roles.time = names
        return timeline.timed(items, names, form, strict=False)

    def _pivoted(self, items: Iterator[Any], time: str | None, columns: list[str]) -> Iterator[Any]:
        roles = self.roles
        if time is not None and self.reader.again() is None:
            self._note("--pivot puts the rows in time order, so results come when the input ends.")
        rows = io.pivot(items, *roles.pivot, time=time, key=roles.key, ignore=roles.ignore)
        return checked(rows, roles.named("target"), "the pivot", self._note)

    def _is_sorted_by_key(self, sample: Batch) -> bool:
        """Whether a file starts as an export does that lists one entity after another."""
        if self.roles.key is None or self._keep_order or self.reader.again() is None:
            return False
        runs = [key for key, _ in itertools.groupby(map(str, values_of(sample, self.roles.key)))]
        return len(runs) == len(set(runs)) <= len(sample.lines or range(1000)) / 2

    def _note_long_log(self, sample: Batch, free: list[str]) -> None:
        texts = [name for name in free if all(type(value) is str for value in values_of(sample, name))]
        names, values = list(filter(_ENTITY.fullmatch, free)), list(filter(_VALUE.fullmatch, free))
        if (
            self.roles.time
            and len(free) == 2
            and free[0] in texts
            and (values or free[0].startswith("column_"))
        ):
            names, values = free[:1], free[1:]
        if names and values and names[0] != values[0] and len(free) < _NARROW:
            self._note(
                f"This looks like a row for each report of each {names[0]!r}, which one model would mix up. "
                f"--key {names[0]} gives each a model, and --pivot {names[0]} {values[0]} learns them together."
            )
