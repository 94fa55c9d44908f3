"""The keys that one process has in memory. The same work always gives the same models and events."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.frames import as_rows
from ..io.store import Snapshot
from .alarms import Alarms
from .batches import size, take, without
from .footprint import Footprint
from .member import Member
from .plan import Plan
from .rhythm import DAY, YEAR
from .table import Table
from .work import REJECTED, Outage, Result, Work

IDLE_SECONDS = 6 * 3600
_ROWS_PER_FRAME = 200  # with fewer rows a key, a frame each costs more than it saves


class Fleet:
    """Members by key, the least recently used first. `load` gives a key's snapshot, if it has one."""

    def __init__(self, plan: Plan, load: Callable[[Hashable], bytes | None]) -> None:
        self.plan, self.load = plan, load
        self.members: dict[Hashable, Member] = {}
        self.changed: set[Hashable] = set()
        self._alarms = Alarms({})
        self._new_model = plan.model_maker()
        self.footprint = Footprint(plan.keys_in_memory)

    def find(self, key: Hashable) -> Member | None:
        """A key's member, for looking at. A stored one isn't brought into the fleet."""
        if key in self.members:
            return self.members[key]
        frozen = self.load(key)
        return None if frozen is None else Member.thawed(self.plan, key, frozen)

    def enlist(self, key: Hashable) -> Member:
        """A key's member, for changing: the one in memory, the stored one, or a new one."""
        member = self.find(key) or Member(self.plan, key, self._new_model())
        self.members.pop(key, None)
        self.members[key] = member
        self.changed.add(key)
        return member

    def predict(self, key: Hashable, x: Any) -> int:
        member = self.find(key)
        return -1 if member is None else member.learner.predict(x)

    def apply(self, work: Work, only: Collection[Hashable] | None = None) -> Result:
        """Learn the work's rows, or those of `only` some keys."""
        result = Result()
        if work.kind in ("tick", "rejected"):
            return result

        def latest(key: Hashable) -> dict[str, Any]:
            if only is not None and key not in only:
                return {}
            member = self.enlist(key)
            member.heard = work.time
            self._arm(member, work.outages)
            return member.latest

        table = Table(self.plan, work, latest)
        times, clocks = self._times(table, result)
        groups = table.groups()
        rows = without(table.rows, self.plan.hidden) if self.plan.hidden else table.rows
        if len(groups) > 1 and len(table.positions) < _ROWS_PER_FRAME * len(groups):
            rows = as_rows(rows)
        labels = np.full(len(table.positions), REJECTED, np.int64)
        rows_before = 0
        for key, group in groups.items():
            if only is not None and key not in only:
                continue
            member = self.enlist(key)
            rows_before = member.rows
            own, positions, own_times = rows, table.positions, times
            if group is not None:
                own, positions = take(rows, group), [positions[index] for index in group]
                own_times = times and take(times, group)
            given = None
            if own_times is not None and table.times is not None:
                given = table.times if group is None else take(table.times, group)
                own_times = _filled(own_times, member.rhythm.last)
            measured = table.measured and (table.measured if group is None else take(table.measured, group))
            labels[group or slice(None)] = member.learn(
                own, own_times, given, work, positions, table.rejection, result, measured
            )
            if own_times is not None:
                if clocks is not None:
                    member.rhythm.lag = max(
                        0.0, float(clocks[group[-1] if group else -1]) - member.rhythm.last
                    )
                self._arm(member, work.outages)
        if self.plan.key is None and table.rejected:
            self._number(table, labels, rows_before if groups else self.enlist(None).rows)
        result.events += [(p, e) for p, e in table.rejected if only is None or e.key in only]
        if work.kind != "messages":
            result.labels = labels
            if table.rejected:
                result.labels = np.full(size(work.items), REJECTED, np.int64)
                result.labels[table.positions] = labels
        self.footprint.update(self.members, result.learned)
        return result

    def _times(self, table: Table, result: Result) -> tuple[list[float] | None, NDArray[np.float64] | None]:
        """Each row's time, if it has one that means anything, and the data's clock as each row came."""
        work = table.work
        if table.times is None and not work.live:
            return None, None
        if work.kind == "messages":
            arrivals = [work.items[position][3] for position in table.positions]
        else:
            arrivals = [work.time] * len(table.positions)
        if not table.times:
            return arrivals, None
        times = np.array(table.times)
        # One device that believes it is 2106 must not make all the others look silent.
        trusted = np.where(times <= max(work.time, work.clock) + YEAR, times, -math.inf)
        result.newest = float(trusted.max())
        clocks = np.maximum(np.maximum.accumulate(trusted), work.clock)
        if work.live and (work.clock == -math.inf or abs(work.clock - work.time) < DAY):
            times = np.where(np.isnan(times), arrivals, times)
        return times.tolist(), clocks

    @staticmethod
    def _number(table: Table, labels: NDArray[np.int64], first_row: int) -> None:
        """Give input that never reached the one model the number of the row that came next."""
        learned = np.asarray(table.positions)[labels != REJECTED]
        table.rejected = [
            (position, dataclasses.replace(event, row=first_row + int(learned.searchsorted(position))))
            for position, event in table.rejected
        ]

    def _arm(self, member: Member, outages: Sequence[Outage]) -> None:
        # A timer that fires early is set again, so only a move to an earlier time needs a new one.
        if (due := member.due(outages)) < self._alarms.get(member.key):
            self._alarms.set({member.key: due})

    @property
    def next_due(self) -> float:
        return self._alarms.next_due

    def sweep(self, now: float, outages: Sequence[Outage], wake: Iterable[Hashable] = ()) -> Result:
        """Serve the timers that are due, after bringing back the stored keys in `wake`."""
        result = Result()
        for key in wake:
            self._arm(self.enlist(key), outages)
        for key in self._alarms.take(now):
            member = self.members[key]
            if member.due(outages) <= now:
                self.changed.add(member.key)
                member.wake(now, outages, result)
            self._arm(member, outages)
        return result

    def replay(self, entries: Iterable[bytes], only: Collection[Hashable] | None = None) -> None:
        """Bring the models, or those of `only` some keys, up to date with a journal, reporting nothing."""
        for key in only or ():
            if self.load(key) is not None:
                self._arm(self.enlist(key), ())
        for entry in entries:
            work = Work.from_bytes(entry)
            self.sweep(work.now(self.apply(work, only).newest), work.outages)

    def snapshots(self, outages: Sequence[Outage]) -> Iterator[Snapshot]:
        """Those of the keys that changed since the last time."""
        while self.changed:
            yield self.members[self.changed.pop()].snapshot(outages)

    def evict(self, now: float, outages: Sequence[Outage]) -> dict[Hashable, float]:
        """Drop idle keys, and the least recently used if there are too many. Returns when each is due."""
        limit = self.footprint.limit
        excess = len(self.members) - limit * 9 // 10 if len(self.members) > limit else 0
        leaving = [
            key
            for rank, (key, member) in enumerate(self.members.items())
            if self.plan.key is not None and (rank < excess or member.heard < now - IDLE_SECONDS)
        ]
        self._alarms.set(dict.fromkeys(leaving, math.inf))
        return {key: self.members.pop(key).due(outages) for key in leaving}


def _filled(times: list[float], last: float) -> list[float] | None:
    """Times in which a missing one is the key's previous, or None if there is none to go by."""
    if not math.isnan(sum(times)):
        return times
    if last == -math.inf:
        last = next((time for time in times if time == time), math.nan)
    return None if math.isnan(last) else [last := time if time == time else last for time in times]
