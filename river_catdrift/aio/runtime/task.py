"""One key: its model, its rhythm, and the events that come of its rows."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import state
from ...core.frames import as_rows
from ...evolution import Dormant, Drift, Event, Labelled, Outlier, Recovered, Rejected, Returned, Silent
from ...io.store import Snapshot, from_blob, to_blob
from ..config import Config
from .adapter import Adapter
from .batches import take
from .format1 import migrate_task
from .rhythm import Rhythm
from .work import REJECTED, KeyState, Outage, Result, Work, moment

_STAMPS_HELD = 64
_STORED = ("rows", "drifts", "cluster", "warm", "heard", "latest", "rhythm")


class Task:
    """All that is kept for one key."""

    def __init__(self, config: Config, key: Hashable, model: Any) -> None:
        self.config, self.key, self.adapter = config, key, Adapter(model)
        self.rows = self.adapter.ours[-1].n_rows if self.adapter.ours else 0
        self.drifts = 0
        self.cluster = -1
        self.warm = self.rows > 0 and bool(self.adapter.clusters())
        self.heard = 0.0  # by our clock, whatever the data says
        self.latest: dict[str, Any] = {}
        self.rhythm = Rhythm()
        self._stamps: list[float] = []
        self._names: dict[int, str] = {}

    @classmethod
    def restored(cls, config: Config, key: Hashable, blob: bytes) -> Task:
        stored = from_blob(blob)
        state.require(stored, ("model", "member"), "snapshot")
        task, own = cls(config, key, stored["model"]), stored["member"]
        fields = state.load(own) if "format" in own else migrate_task(own, task.adapter.ours)
        state.require(fields, _STORED, "snapshot")
        vars(task).update({name: fields[name] for name in _STORED})
        return task

    def snapshot(self, outages: Sequence[Outage]) -> Snapshot:
        self.stamp()
        task = state.dump({name: getattr(self, name) for name in _STORED})
        blob, due = to_blob({"model": self.adapter.model, "member": task}), self.due(outages)
        return Snapshot(self.key, self.heard, due if due < math.inf else None, blob)

    def stamp(self) -> None:
        """Hand the times of the latest rows to the lineage. Row by row, that costs more than learning."""
        for model in self.adapter.ours if self._stamps else ():
            model.lineage.stamp(max(0, model.n_rows - len(self._stamps)), self._stamps)
        self._stamps = []

    def learn(
        self,
        batch: Any,
        times: list[float] | None,
        given: list[float] | None,
        work: Work,
        positions: Sequence[int],
        reject: Callable[[int, str], Rejected],
        result: Result,
        measured: list[float] | None = None,
    ) -> NDArray[np.int64]:
        """Learn some of the work's rows, which are at `positions` in it, and return their labels.

        `given` are the times in the time field, if there is one. `times` are those with the gaps filled, or else
        when the rows arrived, if that means anything. Silence goes by those, and the model by `measured` first.
        """
        self.heard, before, first_row = work.time, self._standing(), self.rows
        silences: dict[int, tuple[float, float, float]] = {}
        if times is not None:
            if self.config.time is None:
                given = self.rhythm.arrivals(times, work.outages)
            silences = self.rhythm.hear(times, work.swept, work.outages)
        if measured and not all(map(math.isnan, measured)):
            given = np.where(np.isnan(measured), given or math.nan, measured).tolist()
            times = np.where(np.isnan(measured), times or work.time, measured).tolist()
        labels, events, rejections = self.adapter.learn(batch, given)
        kept = np.flatnonzero(labels != REJECTED).tolist() if rejections else range(len(labels))
        if self.config.labels or self.config.outliers:
            events = self._row_events(batch, labels, kept) + events
        for index, event in events:
            self._report(positions[index], event, work.time if times is None else times[index], result)
        for earlier, (index, reason) in enumerate(rejections):
            event = reject(positions[index], reason)
            row = self.rows + index - earlier
            result.events.append((positions[index], dataclasses.replace(event, row=row, key=self.key)))
        if kept:
            self.rows += len(kept)
            self.cluster = int(labels[kept[-1]])
            result.learned += len(kept)
            if times is not None:
                self._stamps += [times[index] for index in kept] if rejections else times
                if len(self._stamps) >= _STAMPS_HELD or self.config.key is None:
                    self.stamp()
        for index, silence in silences.items():
            row = first_row + int(np.count_nonzero(labels[:index] != REJECTED))
            self._report_silence(positions[index], row, *silence, result)
        if self.config.states and (self._standing() != before or first_row == 0):
            result.states.append(self.state())
        return labels

    def _row_events(
        self, batch: Any, labels: NDArray[np.int64], kept: Sequence[int]
    ) -> list[tuple[int, Event]]:
        events: list[tuple[int, Event]] = []
        strays, clusters = {}, labels.tolist()
        for row, index in enumerate(kept, self.rows):
            if self.config.labels:
                events.append((index, Labelled(row=row, cluster=clusters[index])))
            if clusters[index] >= 0:
                self.warm = True
            elif self.warm and self.config.outliers:
                strays[index] = row
        for (index, row), x in zip(strays.items(), as_rows(take(batch, list(strays))) if strays else ()):
            events.append((index, Outlier(row=row, x=dict(x))))
        return events

    def _report(self, position: int, event: Event, time: float, result: Result) -> None:
        if isinstance(event, Drift):
            self.drifts += 1
            result.drifts += 1
        if not isinstance(event, Labelled | Outlier):
            self._names = {}
        is_routine = isinstance(event, Dormant | Returned) or (
            isinstance(event, Drift | Recovered) and event.routine
        )
        if self.config.routine or not is_routine:
            result.events.append((position, dataclasses.replace(event, key=self.key, time=moment(time))))

    def _report_silence(
        self, position: int, row: int, due: float, silence: float, usual: float, result: Result
    ) -> None:
        self._report(position, Silent(row=max(row - 1, 0), silence=silence, usual=usual), due, result)

    def due(self, outages: Sequence[Outage]) -> float:
        """When, by the feed's clock, `wake` next has something to do."""
        return math.inf if self.rhythm.silent else self.rhythm.deadline(outages) + self.rhythm.lag

    def wake(self, now: float, outages: Sequence[Outage], result: Result) -> None:
        """Report a silence, if there is one."""
        rhythm, before = self.rhythm, self._standing()
        if now > self.due(outages):
            deadline, rhythm.silent = rhythm.deadline(outages), True
            self._report_silence(0, self.rows, deadline, deadline - rhythm.last, rhythm.usual, result)
        if self.config.states and self._standing() != before:
            result.states.append(self.state())

    def silence(self) -> Silent | None:
        """The event that told of the present silence, if there is one."""
        if not self.rhythm.silent:
            return None
        due = self.rhythm.deadline(())
        facts = {"silence": due - self.rhythm.last, "usual": self.rhythm.usual}
        return Silent(row=max(self.rows - 1, 0), key=self.key, time=moment(due), **facts)

    def _standing(self) -> tuple[int, int, bool]:
        return self.cluster, self.drifts, self.rhythm.silent

    def state(self) -> KeyState:
        if self.cluster >= 0 and self.cluster not in self._names:
            self._names = {self.cluster: "", **{c.id: c.name for c in self.adapter.clusters().values()}}
        name = self._names.get(self.cluster, "")
        time = moment(self.rhythm.last if self.rhythm.last > -math.inf else self.heard)
        return KeyState(self.key, self.cluster, name, self.rows, self.drifts, self.rhythm.silent, time)
