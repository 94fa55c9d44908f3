"""How the clusters evolved: recent windows in detail, and the whole stream in outline."""

from __future__ import annotations

import datetime as dt
import struct
from collections import Counter, deque
from collections.abc import Hashable, Iterator, Mapping, Sized
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.state import stored
from ..core.times import moment, seconds_of
from .drifts import DriftKind, Recovered
from .events import ClusterEvent, Evolved, Merged, Split

MAX_WINDOWS = 40
MAX_EVENTS = 200
MAX_RECOVERIES = 100
MAX_PERIODS = 160
MAX_SPELLS = 1000
_MAX_STAMPS = 512


@stored("window")
@dataclass(frozen=True, slots=True, kw_only=True)
class Window:
    """The clusters of the rows from `start` up to, but not including, `end`.

    `links` lead here from the previous window if the rows were clustered anew. Otherwise each cluster
    continues the one with the same id.
    """

    start: int
    end: int
    sizes: dict[int, int]
    outliers: int
    representatives: Mapping[int, dict[Hashable, Any]] = field(default_factory=dict)
    drift: DriftKind | None = None
    reclustered: bool = False
    links: tuple[Evolved, ...] = ()


@dataclass(frozen=True, slots=True)
class Period:
    """One or more windows in outline: the rows in each cluster, and the number of drifts."""

    start: int
    end: int
    sizes: dict[int, int]
    outliers: int
    drifts: int


@stored("lineage")
class Lineage:
    """A model's history, in bounded memory. Iterating gives its recent cluster events.

    Attributes
    ----------
    windows
        The last 40 windows.
    events
        The last 200 births, splits, merges, links, disappearances and returns.
    recoveries
        The last 100 `Recovered` events.
    names
        The names that the owner gave to clusters, by id.
    spells
        The last 1,000 times at which the rows changed cluster, as rows of seconds since 1970 and the new cluster.
    """

    recoveries: tuple[Recovered, ...] = ()
    names: Mapping[int, str] = MappingProxyType({})
    spells: NDArray[np.float64] = np.empty((0, 2))
    # The window that was open when the model was rebuilt from its stored core. The next one continues it.
    carried: Window | None = None

    def __init__(self) -> None:
        self.windows: deque[Window] = deque(maxlen=MAX_WINDOWS)
        self.events: deque[ClusterEvent] = deque(maxlen=MAX_EVENTS)
        self.outline: list[bytes] = []  # packed, because a fleet holds thousands of these
        self.period_rows = 1
        self.stamps: NDArray[np.float64] = np.empty((0, 2))
        self.stamp_stride = 1
        self._restore()

    def _restore(self) -> None:
        self._current: Window | None = None

    @property
    def current(self) -> Window | None:
        """The window that is still filling, for methods that label rows before its end."""
        return self._current

    def with_current(self, window: Window | None) -> Lineage:
        self._current = _joined(self.carried, window) if window else self.carried
        return self

    def add_recovery(self, event: Recovered) -> None:
        self.recoveries = (*self.recoveries, event)[-MAX_RECOVERIES:]

    def carry(self, window: Window | None) -> None:
        if window:
            self.carried = _joined(self.carried, window)

    def __iter__(self) -> Iterator[ClusterEvent]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lineage) and all(
            getattr(self, name) == getattr(other, name)
            for name in ("windows", "events", "recoveries", "outline")
        )

    def __repr__(self) -> str:
        return f"Lineage({len(self.windows)} windows, {len(self.events)} events)"

    @property
    def timeline(self) -> list[Period]:
        """The whole stream in at most 160 periods, which grow longer as the stream does."""
        periods = [Period(*_unpacked(period)) for period in self.outline]
        if last := self._current:
            periods.append(
                Period(last.start, last.end, last.sizes, last.outliers, int(last.drift is not None))
            )
        return periods

    @property
    def links(self) -> list[Evolved]:
        return [event for event in self.events if isinstance(event, Evolved)]

    def history(self, cluster: int) -> list[ClusterEvent]:
        """The recent events that involve a cluster."""
        return [e for e in self.events if e.cluster == cluster or any(cluster in pair for pair in _edges(e))]

    def parents(self, cluster: int) -> set[int]:
        """The other clusters that a cluster came from."""
        return {a for event in self.events for a, b in _edges(event) if b == cluster != a}

    def children(self, cluster: int) -> set[int]:
        """The other clusters that came from a cluster."""
        return {b for event in self.events for a, b in _edges(event) if a == cluster != b}

    def time_at(self, row: int) -> dt.datetime | None:
        """When a row arrived, interpolated between the times given to `stamp`, if there were any."""
        if not len(self.stamps):
            return None
        return moment(float(np.interp(row, *self.stamps.T)))

    def stamp(self, first_row: int, times: Sized, labels: ArrayLike | None = None) -> None:
        """Note the times of consecutive rows, as datetimes or seconds since 1970. An even sample is kept.

        With the rows' `labels`, the times at which the cluster changed are kept too.
        """
        rows = np.arange(first_row, first_row + len(times))
        seconds = seconds_of(times, len(rows))
        if labels is not None:
            self._note_spells(seconds, np.asarray(labels, float))
        stamps = np.concatenate([self.stamps, np.column_stack([rows, seconds])])
        stamps = stamps[np.isfinite(stamps[:, 1])]
        if len(stamps):
            while stamps[-1, 0] >= _MAX_STAMPS * self.stamp_stride:
                self.stamp_stride *= 2
            keep = stamps[:, 0] % self.stamp_stride == 0
            keep[[0, -1]] = True
            self.stamps = stamps[keep]

    def _note_spells(self, seconds: NDArray[np.float64], labels: NDArray[np.float64]) -> None:
        if labels.shape != seconds.shape:
            raise ValueError(f"there are {labels.size:,} labels for {seconds.size:,} times")
        rows = np.column_stack([seconds, labels])[np.isfinite(seconds)]
        # Rows before the first cluster are in none only because the model is still warming up.
        last = self.spells[-1, 1] if len(self.spells) else -1
        changes = rows[np.diff(rows[:, 1], prepend=last) != 0]
        if len(changes):
            self.spells = np.concatenate([self.spells, changes])[-MAX_SPELLS:].copy()

    def add(self, window: Window) -> None:
        if self.carried:
            window, self.carried = _joined(self.carried, window), None
        self.windows.append(window)
        self._current = None
        self._extend(window.start, window.end, window.sizes, window.outliers, int(window.drift is not None))
        while len(self.outline) > MAX_PERIODS:
            periods, self.outline = list(map(_unpacked, self.outline)), []
            self.period_rows = 2 * max(self.period_rows, (window.end - periods[0][0]) // len(periods))
            for period in periods:
                self._extend(*period)

    def _extend(self, start: int, end: int, sizes: dict[int, int], outliers: int, drifts: int) -> None:
        if self.outline and end - int.from_bytes(self.outline[-1][:8], "little") <= self.period_rows:
            start, _, earlier, earlier_outliers, earlier_drifts = _unpacked(self.outline.pop())
            for id, size in sizes.items():
                earlier[id] = earlier.get(id, 0) + size
            sizes, outliers, drifts = earlier, outliers + earlier_outliers, drifts + earlier_drifts
        numbers = start, end, outliers, drifts, *sizes, *sizes.values()
        self.outline.append(struct.pack(f"<{len(numbers)}q", *numbers))


def _joined(first: Window | None, second: Window) -> Window:
    if first is None:
        return second
    sizes = dict(sorted((Counter(first.sizes) + Counter(second.sizes)).items()))
    return replace(
        second,
        start=first.start,
        sizes=sizes,
        outliers=first.outliers + second.outliers,
        drift=first.drift or second.drift,
        links=first.links + second.links,
    )


def _unpacked(period: bytes) -> tuple[int, int, dict[int, int], int, int]:
    """A packed period's fields."""
    start, end, outliers, drifts, *rest = struct.unpack(f"<{len(period) // 8}q", period)
    return start, end, dict(zip(rest, rest[len(rest) // 2 :])), outliers, drifts


def _edges(event: ClusterEvent) -> list[tuple[int, int]]:
    match event:
        case Evolved():
            return [(event.parent, event.cluster)]
        case Split():
            return [(event.cluster, child) for child in event.into]
        case Merged():
            return [(source, event.cluster) for source in event.sources]
    return []
