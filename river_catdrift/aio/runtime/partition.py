"""The keys that one process has in memory. The same work always gives the same models and events."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.frames import as_rows
from ...io.store import Snapshot
from ..config import Config
from .batches import size, take, without
from .memory import MemoryBudget
from .records import Records
from .rhythm import DAY, YEAR
from .task import Task
from .timers import Timers
from .work import REJECTED, Outage, Result, Work

IDLE_SECONDS = 6 * 3600
_ROWS_PER_FRAME = 200  # with fewer rows a key, a frame each costs more than it saves


class Partition:
    """Tasks by key, the least recently used first. `load` gives a key's snapshot, if it has one."""

    def __init__(self, config: Config, load: Callable[[Hashable], bytes | None]) -> None:
        self.config, self.load = config, load
        self.tasks: dict[Hashable, Task] = {}
        self.changed: set[Hashable] = set()
        self._timers = Timers({})
        self._new_model = config.model_maker()
        self.memory = MemoryBudget(config.keys_in_memory)

    def find(self, key: Hashable) -> Task | None:
        """A key's task, for looking at. A stored one isn't brought into the partition."""
        if key in self.tasks:
            return self.tasks[key]
        blob = self.load(key)
        return None if blob is None else Task.restored(self.config, key, blob)

    def activate(self, key: Hashable) -> Task:
        """A key's task, for changing: the one in memory, the stored one, or a new one."""
        task = self.find(key) or Task(self.config, key, self._new_model())
        self.tasks.pop(key, None)
        self.tasks[key] = task
        self.changed.add(key)
        return task

    def predict(self, key: Hashable, x: Any) -> int:
        task = self.find(key)
        return -1 if task is None else task.adapter.predict(x)

    def apply(self, work: Work, only: Collection[Hashable] | None = None) -> Result:
        """Learn the work's rows, or those of `only` some keys."""
        result = Result()
        if work.kind in ("tick", "rejected"):
            return result

        def latest(key: Hashable) -> dict[str, Any]:
            if only is not None and key not in only:
                return {}
            task = self.activate(key)
            task.heard = work.time
            self._arm(task, work.outages)
            return task.latest

        records = Records(self.config, work, latest)
        times, clocks = self._times(records, result)
        groups = records.groups()
        rows = without(records.rows, self.config.hidden) if self.config.hidden else records.rows
        if len(groups) > 1 and len(records.positions) < _ROWS_PER_FRAME * len(groups):
            rows = as_rows(rows)
        labels = np.full(len(records.positions), REJECTED, np.int64)
        rows_before = 0
        for key, group in groups.items():
            if only is not None and key not in only:
                continue
            task = self.activate(key)
            rows_before = task.rows
            own, positions, own_times = rows, records.positions, times
            if group is not None:
                own, positions = take(rows, group), [positions[index] for index in group]
                own_times = times and take(times, group)
            given = None
            if own_times is not None and records.times is not None:
                given = records.times if group is None else take(records.times, group)
                own_times = _filled(own_times, task.rhythm.last)
            measured = records.measured and (
                records.measured if group is None else take(records.measured, group)
            )
            labels[group or slice(None)] = task.learn(
                own, own_times, given, work, positions, records.rejection, result, measured
            )
            if own_times is not None:
                if clocks is not None:
                    task.rhythm.lag = max(0.0, float(clocks[group[-1] if group else -1]) - task.rhythm.last)
                self._arm(task, work.outages)
        if self.config.key is None and records.rejected:
            self._number(records, labels, rows_before if groups else self.activate(None).rows)
        result.events += [(p, e) for p, e in records.rejected if only is None or e.key in only]
        if work.kind != "messages":
            result.labels = labels
            if records.rejected:
                result.labels = np.full(size(work.items), REJECTED, np.int64)
                result.labels[records.positions] = labels
        self.memory.update(self.tasks, result.learned)
        return result

    def _times(
        self, records: Records, result: Result
    ) -> tuple[list[float] | None, NDArray[np.float64] | None]:
        """Each row's time, if it has one that means anything, and the data's clock as each row came."""
        work = records.work
        if records.times is None and not work.live:
            return None, None
        if work.kind == "messages":
            arrivals = [work.items[position][3] for position in records.positions]
        else:
            arrivals = [work.time] * len(records.positions)
        if not records.times:
            return arrivals, None
        times = np.array(records.times)
        # One device that believes it is 2106 must not make all the others look silent.
        trusted = np.where(times <= max(work.time, work.clock) + YEAR, times, -math.inf)
        result.newest = float(trusted.max())
        clocks = np.maximum(np.maximum.accumulate(trusted), work.clock)
        if work.live and (work.clock == -math.inf or abs(work.clock - work.time) < DAY):
            times = np.where(np.isnan(times), arrivals, times)
        return times.tolist(), clocks

    @staticmethod
    def _number(records: Records, labels: NDArray[np.int64], first_row: int) -> None:
        """Give input that never reached the one model the number of the row that came next."""
        learned = np.asarray(records.positions)[labels != REJECTED]
        records.rejected = [
            (position, dataclasses.replace(event, row=first_row + int(learned.searchsorted(position))))
            for position, event in records.rejected
        ]

    def _arm(self, task: Task, outages: Sequence[Outage]) -> None:
        # A timer that fires early is set again, so only a move to an earlier time needs a new one.
        if (due := task.due(outages)) < self._timers.get(task.key):
            self._timers.set({task.key: due})

    @property
    def next_due(self) -> float:
        return self._timers.next_due

    def sweep(self, now: float, outages: Sequence[Outage], wake: Iterable[Hashable] = ()) -> Result:
        """Serve the timers that are due, after bringing back the stored keys in `wake`."""
        result = Result()
        for key in wake:
            self._arm(self.activate(key), outages)
        for key in self._timers.take(now):
            task = self.tasks[key]
            if task.due(outages) <= now:
                self.changed.add(task.key)
                task.wake(now, outages, result)
            self._arm(task, outages)
        return result

    def replay(self, entries: Iterable[bytes], only: Collection[Hashable] | None = None) -> None:
        """Bring the models, or those of `only` some keys, up to date with a journal, reporting nothing."""
        for key in only or ():
            if self.load(key) is not None:
                self._arm(self.activate(key), ())
        for entry in entries:
            work = Work.from_bytes(entry)
            self.sweep(work.now(self.apply(work, only).newest), work.outages)

    def snapshots(self, outages: Sequence[Outage]) -> Iterator[Snapshot]:
        """Those of the keys that changed since the last time."""
        while self.changed:
            yield self.tasks[self.changed.pop()].snapshot(outages)

    def evict(self, now: float, outages: Sequence[Outage]) -> dict[Hashable, float]:
        """Drop idle keys, and the least recently used if there are too many. Returns when each is due."""
        limit = self.memory.limit
        excess = len(self.tasks) - limit * 9 // 10 if len(self.tasks) > limit else 0
        leaving = [
            key
            for rank, (key, task) in enumerate(self.tasks.items())
            if self.config.key is not None and (rank < excess or task.heard < now - IDLE_SECONDS)
        ]
        self._timers.set(dict.fromkeys(leaving, math.inf))
        return {key: self.tasks.pop(key).due(outages) for key in leaving}


def _filled(times: list[float], last: float) -> list[float] | None:
    """Times in which a missing one is the key's previous, or None if there is none to go by."""
    if not math.isnan(sum(times)):
        return times
    if last == -math.inf:
        last = next((time for time in times if time == time), math.nan)
    return None if math.isnan(last) else [last := time if time == time else last for time in times]
