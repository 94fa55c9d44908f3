"""The unit of work, which is also a journal entry, and what comes of it."""

from __future__ import annotations

import dataclasses
import datetime as dt
import math
import pickle
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...core import state
from ...core.frames import as_frame, as_rows
from ...evolution import Event, Rejected
from ...io import Columns
from ...io.store import from_blob, to_blob
from .batches import take

REJECTED = -2
_PICKLING_ERRORS = (pickle.PicklingError, AttributeError, TypeError, RecursionError)

Outage: TypeAlias = tuple[float, float]  # from when to when we weren't listening


@dataclass(slots=True)
class Work:
    """Input, with every clock reading that learning it depends on, so that a replay does the same.

    Attributes
    ----------
    kind, items
        Rows that came one by one, a batch, (topic, payload, retained, arrival) messages, a source's own
        `Rejected` events, or nothing but the passing of time.
    time
        When it arrived.
    live
        Whether arrival times mean anything. They don't for a source that is read as fast as we can.
    clock, idle
        The newest time in the data before, and for how many seconds no more data has come.
    swept
        The feed's time when the timers were last looked at.
    lines
        Each row's line, if it is from a file.
    """

    kind: Literal["rows", "batch", "messages", "rejected", "tick"]
    items: Any
    time: float
    live: bool = False
    clock: float = -math.inf
    idle: float = 0.0
    swept: float = -math.inf
    outages: tuple[Outage, ...] = ()
    lines: Sequence[int] | None = None

    def now(self, newest: float) -> float:
        """The feed's time after this work, given the newest time in its data."""
        if (clock := max(self.clock, newest)) > -math.inf:
            return clock + self.idle
        return self.time if self.live else -math.inf

    def part(self, positions: list[int]) -> Work:
        lines = None if self.lines is None else [self.lines[position] for position in positions]
        return dataclasses.replace(self, items=take(self.items, positions), lines=lines)

    def to_bytes(self) -> bytes:
        """Plain data only, so that a later release, or another pandas, can replay it."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if self.kind == "rejected":
            fields["items"] = state.pack(self.items)
        elif isinstance(self.items, Columns):
            fields["items"] = dict(self.items)
        elif (frame := as_frame(self.items)) is not None and frame.columns:
            fields["items"] = frame.to_dict(as_series=False)
        else:
            fields["items"] = as_rows(self.items)
        try:
            return to_blob(fields, 0)
        except _PICKLING_ERRORS:
            fields["items"] = self.items = [_storable(row) for row in as_rows(self.items)]
            return to_blob(fields, 0)

    @classmethod
    def from_bytes(cls, entry: bytes) -> Work:
        work = cls(**from_blob(entry))
        work.items = state.unpack(work.items) if work.kind == "rejected" else as_rows(work.items)
        return work


def _storable(row: object) -> object:
    try:
        pickle.dumps(row)
    except _PICKLING_ERRORS as error:
        return Rejected(row=0, reason=f"the row can't be stored ({error})")
    return row


def moment(seconds: float) -> dt.datetime:
    return dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=seconds)


class KeyState(NamedTuple):
    """Where a key stands: its latest row's cluster, that cluster's name, and its counts."""

    key: Hashable
    cluster: int
    name: str
    rows: int
    drifts: int
    silent: bool
    time: dt.datetime | None


@dataclass(slots=True)
class Result:
    """`events` pairs each event with the position in the work of the row that led to it."""

    events: list[tuple[int, Event]] = field(default_factory=list)
    states: list[KeyState] = field(default_factory=list)
    labels: NDArray[np.int64] | None = None
    learned: int = 0
    drifts: int = 0
    newest: float = -math.inf

    def add(self, other: Result) -> None:
        self.events += other.events
        self.states += other.states
        self.learned += other.learned
        self.drifts += other.drifts
        self.newest = max(self.newest, other.newest)
