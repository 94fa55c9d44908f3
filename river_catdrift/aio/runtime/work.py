"""The unit of work, which is also a journal entry, and what comes of it."""

from __future__ import annotations

import dataclasses
import datetime as dt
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

Outage: TypeAlias = tuple[float, float]  # from when to when we weren't listening


@dataclass(slots=True)
class Work:
    """Input, with every clock reading that learning it depends on, so that a replay does the same.

    Attributes
    ----------
    kind, items
        Rows that came one by one, a batch, (topic, payload, retained, arrival) messages, a source's own
        `Rejected` events, one of the owner's commands, a feed taking over from a history, or nothing but the
        passing of time.
    time
        When it arrived.
    live
        Whether arrival times mean anything. They don't for a source that is read as fast as we can.
    idle
        For how many seconds nothing has come.
    lines
        Each row's line, if it is from a file.
    packet_ids, are_ids_unique
        Those of a broker's messages, and whether they still stand for them after their acknowledgement.
    """

    kind: Literal["rows", "batch", "messages", "rejected", "command", "handover", "tick"]
    items: Any
    time: float
    live: bool = False
    idle: float = 0.0
    outages: tuple[Outage, ...] = ()
    lines: Sequence[int] | None = None
    packet_ids: list[int | None] | None = None
    are_ids_unique: bool = False

    @property
    def has_rows(self) -> bool:
        return self.kind in ("rows", "batch", "messages")

    def part(self, positions: list[int]) -> Work:
        lines, ids = (
            None if column is None else [column[position] for position in positions]
            for column in (self.lines, self.packet_ids)
        )
        return dataclasses.replace(self, items=take(self.items, positions), lines=lines, packet_ids=ids)  # type: ignore[arg-type]

    def receipts(self) -> list[tuple[int, str, bytes]]:
        return [(n, item[0], item[1]) for n, item in zip(self.packet_ids or (), self.items) if n is not None]

    def to_bytes(self, known: tuple[Outage, ...] | None = None, *, is_lasting: bool = True) -> bytes:
        """Without defaults and `known` outages. What is lasting is plain data, which a later release can replay."""
        fields = {"kind": self.kind, "items": self.items, "time": self.time, "live": self.live}
        fields |= {
            name: value for name in ("lines", "packet_ids") if (value := getattr(self, name)) is not None
        }
        fields |= {name: value for name in ("idle", "are_ids_unique") if (value := getattr(self, name))}
        fields |= {"outages": self.outages} if self.outages != known else {}
        if self.kind == "rejected":
            fields["items"] = state.pack(self.items)
        elif isinstance(self.items, Columns):
            fields["items"] = dict(self.items)
        elif (frame := as_frame(self.items)) is None or not frame.columns:
            fields["items"] = as_rows(self.items)
        elif is_lasting:
            fields["items"] = frame.to_dict(as_series=False)
        try:
            return to_blob(fields, 0)
        except Exception:  # pickling runs the code of whatever a row holds
            fields["items"] = [_storable(row, is_lasting) for row in as_rows(self.items)]
            if is_lasting:
                self.items = fields["items"]
            return to_blob(fields, 0)

    @classmethod
    def from_bytes(cls, entry: bytes, known: tuple[Outage, ...] = ()) -> Work:
        stored = {"outages": known} | from_blob(entry)
        work = cls(**{name: value for name, value in stored.items() if name in cls.__slots__})
        work.items = state.unpack(work.items) if work.kind == "rejected" else as_rows(work.items)
        return work


def _storable(row: Any, is_lasting: bool) -> object:
    if (error := _why_unpicklable(row)) is None:
        return row
    if is_lasting or not isinstance(row, dict) or isinstance(error, RecursionError):
        return Rejected(row=0, reason=f"the row can't be stored ({error})")
    # This copy only serves to rebuild a model that has failed, and models take such values by their text.
    return {name: str(value) if _why_unpicklable(value) else value for name, value in row.items()}


def _why_unpicklable(item: object) -> Exception | None:
    try:
        pickle.dumps(item)
    except Exception as error:
        return error
    return None


def moment(seconds: float) -> dt.datetime:
    return dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=seconds)


class KeyState(NamedTuple):
    """Where a key stands: its latest row's cluster, that cluster's name, its counts and its open drifts' incidents."""

    key: Hashable
    cluster: int
    name: str
    rows: int
    drifts: int
    silent: bool
    time: dt.datetime | None
    incidents: tuple[int, ...] = ()


class Heard(NamedTuple):
    """One key's rows in some work: their positions, the times in their time field, and their numbers."""

    key: Hashable
    positions: Sequence[int]
    times: list[float] | None
    rows: Sequence[int]
    has_bare_values: bool


@dataclass(slots=True)
class Result:
    """`events` pairs each event with the position in the work of the row that led to it."""

    events: list[tuple[int, Event]] = field(default_factory=list)
    states: list[KeyState] = field(default_factory=list)
    heard: list[Heard] = field(default_factory=list)
    labels: NDArray[np.int64] | None = None
    learned: int = 0
    drifts: int = 0
    new_keys: int = 0

    def add(self, other: Result) -> None:
        self.events += other.events
        self.states += other.states
        self.heard += other.heard
        self.learned += other.learned
        self.drifts += other.drifts
        self.new_keys += other.new_keys
