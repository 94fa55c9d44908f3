"""One key: its model, and the events that come of its rows."""

from __future__ import annotations

import dataclasses
import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import state
from ...core.frames import as_rows
from ...drift.silence import DAY
from ...evolution import (
    Accepted,
    Born,
    Dormant,
    Drift,
    Event,
    Finding,
    Labelled,
    LimitReached,
    Muted,
    Named,
    Outlier,
    Recovered,
    Rejected,
    Returned,
    Split,
)
from ...evolution.naming import renamed
from ...evolution.wording import listed, short
from ...io.payloads import MAX_TOPICS
from ...io.store import Snapshot, from_blob, to_blob
from ..config import Config
from .adapter import Adapter, Outcome
from .arrivals import Arrivals
from .batches import n_columns, take
from .commands import Command
from .corrections import Corrections
from .fields import covers
from .format1 import migrate_task
from .latest import LatestValues, Update
from .settings import adopt_settings
from .work import REJECTED, Heard, KeyState, Result, Work, moment

_NO_LABELS = np.empty(0, np.int64)
_STAMPS_HELD = 64
_CELLS_PER_STEP = 100_000
_WIDE = 100  # attributes
_SETTLING_ROWS = 600  # after which a change has become the model's new normal
_REQUIRED = ("rows", "drifts", "cluster", "warm", "heard", "latest", "arrivals")
_STORED = (*_REQUIRED, "corrections", "limits", "settings", "weight", "fed")


@dataclasses.dataclass(slots=True)
class Share:
    """One key's part of some work.

    Attributes
    ----------
    positions
        Where in the work each row is.
    given, measured
        The times in the time field, and those that payloads gave by themselves. NaN is none.
    updates
        The messages that change its bare values.
    reject
        Makes the event for the input at a position.
    """

    rows: Any
    positions: Sequence[int]
    given: list[float] | None
    measured: list[float] | None
    updates: list[Update]
    reject: Callable[[int, str], Rejected]


class Task:
    """All that is kept for one key, apart from its silences.

    Attributes
    ----------
    heard
        When it last sent, by our clock.
    limits
        Those that it has reached and reported.
    settings
        The revision of the settings that it last ran with, their hidden fields and their clock.
    weight, fed
        The bytes that it takes in memory, and what `MemoryBudget` notes of its input and its growth.
    """

    def __init__(self, config: Config, key: Hashable, model: Any) -> None:
        config = config.of_key(key)
        self.config, self.key, self.adapter = config, key, Adapter(model)
        self.rows = self.adapter.ours[-1].n_rows if self.adapter.ours else 0
        self.drifts = 0
        self.cluster = -1
        self.warm = self.rows > 0 and bool(self.adapter.clusters())
        self.heard = 0.0
        self.latest, self.arrivals, self.corrections = LatestValues(), Arrivals(), Corrections()
        self.limits: list[str] = []
        self.settings = config.revision, tuple(config.hidden), config.clock
        self.weight, self.fed = 0, [0.0] * 4
        self.weighing_credit = 0.0
        self._stamps: list[float] = []
        self._labels: list[int] = []
        self._names: dict[int, str] = {}

    @classmethod
    def restored(cls, config: Config, key: Hashable, blob: bytes) -> Task:
        stored = from_blob(blob)
        state.require(stored, ("model", "member"), "snapshot")
        task, own = cls(config, key, stored["model"]), stored["member"]
        current = task.settings
        if "format" in own:
            fields = state.load(own)
            state.require(fields, _STORED, "snapshot")
        else:
            fields = migrate_task(own, task.adapter.ours) | {"settings": (0, *config.first_settings)}
            state.require(fields, _REQUIRED, "snapshot")
        vars(task).update({name: fields[name] for name in _STORED if name in fields})
        if task.settings[0] != config.revision:
            task._follow_settings()
        task.settings = current
        return task

    def _follow_settings(self) -> None:
        """A column that comes or goes with the settings is no change in the stream, and nor is another clock."""
        config, (_, hidden, clock) = self.config, self.settings
        adopt_settings(self.adapter.model, config)
        changed = [*config.hidden.symmetric_difference(hidden), *[None] * (clock != config.clock)]
        self.corrections.settling |= dict.fromkeys(changed, self.rows + _SETTLING_ROWS)
        self.latest.keep(lambda topic: not covers(config.hidden, topic))

    def snapshot(self) -> Snapshot:
        self.stamp()
        own = state.dump({name: getattr(self, name) for name in _STORED})
        return Snapshot(self.key, self.heard, to_blob({"model": self.adapter.model, "member": own}))

    def stamp(self) -> None:
        """Hand the times of the latest rows to the lineage. Row by row, that costs more than learning."""
        if self._stamps:
            for model in self.adapter.ours:
                model.lineage.stamp(max(0, model.n_rows - len(self._stamps)), self._stamps, self._labels)
            self._stamps, self._labels = [], []
            self.adapter.drop_backup()

    def learn(self, share: Share, work: Work, result: Result, *, is_guarded: bool) -> Iterator[bool]:
        """Learn the key's share of some work, in steps. `result.labels` gets its labels.

        Before each step it yields whether that may be long, as the refit of a wide model is.
        """
        self.heard, before, first_row = work.time, self._standing(), self.rows
        positions, updates = share.positions, deque(share.updates)
        given, times = self._times(share, work) if positions else (None, None)
        found, start = [], 0
        while start < len(positions):
            width = n_columns(share.rows, start)
            yield width > _WIDE or len(self.latest.values) > _WIDE
            span = slice(start, min(start + _step_size(share, width), len(positions)))
            if self.corrections.mutes:
                clocks = (
                    _clocks(work, positions[i], times[i] if times else None) for i in range(start, span.stop)
                )
                now, time = next(clocks)
                muted = self.corrections.muted(now, _of_data(time, work))
                result.events += [(positions[start], drift) for drift in self.overdue(muted, time)]
                # A step ends with a mute, so that what is open then doesn't depend on the batches.
                for index, (now, time) in enumerate(clocks if muted else (), start + 1):
                    if self.corrections.muted(now, _of_data(time, work)) != muted:
                        span = slice(start, index)
                        break
            batch = share.rows if span.stop - start >= len(positions) else take(share.rows, span)
            if share.updates:
                batch = self._with_latest(batch, positions[span], updates, work)
            on_reject = self.latest.take_back if share.updates else None
            outcome = self.adapter.learn(batch, given and given[span], on_reject, is_guarded=is_guarded)
            self._report(outcome, batch, positions[span], times and times[span], share, work, result)
            found.append(outcome.labels)
            start = span.stop
        result.labels = labels = found[0] if len(found) == 1 else np.concatenate([_NO_LABELS, *found])
        for update in updates:
            self._update(update, work)
        if positions and (share.given or work.live or work.kind == "messages" or len(positions) == 1):
            numbers: Sequence[int] = range(first_row, self.rows)
            if len(numbers) < len(positions):
                numbers = np.maximum(first_row - 1 + np.cumsum(labels != REJECTED), 0).tolist()
            result.heard.append(Heard(self.key, positions, share.given, numbers, bool(share.updates)))
        result.new_keys += first_row == 0 < self.rows
        if self.config.states and positions and (self._standing() != before or first_row == 0):
            result.states.append(self.state())

    def _standing(self) -> object:
        return self.config.states and (self.cluster, self.drifts, self.open_incidents())

    def open_incidents(self) -> tuple[int, ...]:
        """Those of the drifts that were told, and are neither over, nor the new normal, nor accepted."""
        if not (numbers := self.adapter.open_incidents()):
            return ()
        closed = {*self.corrections.held_back, *(drift.incident for drift in self.corrections.accepted)}
        return tuple(number for number in numbers if number not in closed)

    def overdue(self, muted: list[Hashable], time: float) -> list[Event]:
        """The drifts that have outlasted their mute, to be told at `time`."""
        if not self.corrections.deferred:
            return []
        return [
            dataclasses.replace(renamed(drift, self.adapter.names), key=self.key, time=moment(time))
            for drift in self.corrections.overdue(self.adapter.open_incidents(), muted, self._is_noise)
        ]

    def _times(self, share: Share, work: Work) -> tuple[list[float] | None, list[float] | None]:
        """The times that the model gets, and those of events, in which the gaps are filled."""
        given, times = share.given, None
        if work.live and work.kind == "messages":
            times = [work.items[position][3] for position in share.positions]
        elif work.live:
            times = [work.time] * len(share.positions)
        if given is None:
            given = times and self.arrivals.for_model(times, work.outages)
        elif (times := _filled(given, times, self.arrivals.last)) is not None:
            self.arrivals.note(times)
        if (measured := share.measured) and not all(map(math.isnan, measured)):
            given = np.where(np.isnan(measured), given or math.nan, measured).tolist()
            times = np.where(np.isnan(measured), times or work.time, measured).tolist()
        return given, times

    def _with_latest(
        self, rows: list[Any], positions: Sequence[int], updates: deque[Update], work: Work
    ) -> Any:
        latest, hidden, batch = self.latest, self.config.hidden, []
        latest.begin_batch()
        for position, row in zip(positions, rows):
            while updates and updates[0].position < position:
                self._update(updates.popleft(), work)
            if not (updates and updates[0].position == position):
                batch.append(latest.pass_over(row))
            elif covers(hidden, (update := updates.popleft()).topic):
                batch.append(latest.pass_over(latest.values.copy()))
            else:
                batch.append(
                    latest.row(update, work.items[position][3] if work.live else math.nan, work.outages)
                )
        return batch

    def _update(self, update: Update, work: Work) -> None:
        if not covers(self.config.hidden, update.topic):
            self.latest.apply(update, math.nan, work.outages)

    def _report(
        self,
        outcome: Outcome,
        batch: Any,
        positions: Sequence[int],
        times: list[float] | None,
        share: Share,
        work: Work,
        result: Result,
    ) -> None:
        labels, events, rejections = outcome
        kept = np.flatnonzero(labels != REJECTED).tolist() if rejections else range(len(labels))
        if self.config.labels or self.config.outliers:
            events = self._row_events(batch, labels, kept) + events
        has_grown = bool(outcome.events) and any(isinstance(e, Born | Split) for _, e in outcome.events)
        if limits := self._new_limits(self.rows + len(kept) - 1, has_grown=has_grown):
            events = events + [(len(labels) - 1, event) for event in limits]
        for index, event in events:
            now, time = _clocks(work, positions[index], times[index] if times else None)
            if told := self._told(event, now, time, work, result):
                result.events.append((positions[index], told))
        for earlier, (index, reason) in enumerate(rejections):
            event = share.reject(positions[index], reason)
            row = self.rows + index - earlier
            result.events.append((positions[index], dataclasses.replace(event, row=row, key=self.key)))
        if kept:
            self.rows += len(kept)
            self.cluster = int(labels[kept[-1]])
            result.learned += len(kept)
            if times is not None:
                self._stamps += [times[index] for index in kept] if rejections else times
                self._labels += (labels[kept] if rejections else labels).tolist()
                if len(self._stamps) >= _STAMPS_HELD or self.config.key is None:
                    self.stamp()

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

    def _new_limits(self, row: int, *, has_grown: bool) -> list[LimitReached]:
        reached = self.adapter.limits(has_grown=has_grown)
        if self.latest.is_full:
            reached.append(("topics with bare values", MAX_TOPICS, "the one heard longest ago is left out"))
        if not reached:
            return []
        new = [
            LimitReached(row=max(row, 0), what=what, limit=limit, effect=effect)
            for what, limit, effect in reached
            if what not in self.limits
        ]
        self.limits += [event.what for event in new]
        return new

    def _told(self, event: Event, now: float, time: float, work: Work, result: Result) -> Event | None:
        if isinstance(event, Drift):
            self.drifts += 1
            result.drifts += 1
        if not isinstance(event, Labelled):
            if not isinstance(event, Outlier):
                self._names = {}
            is_routine = isinstance(event, Dormant | Returned) or (
                isinstance(event, Drift | Recovered) and event.routine
            )
            if is_routine and not self.config.routine:
                return None
            told = self.corrections.told(event, now, _of_data(time, work), self._is_noise)
            if told is None:
                return None
            event = renamed(told, self.adapter.names)
        return dataclasses.replace(event, key=self.key, time=moment(time))

    def _is_noise(self, finding: Finding) -> bool:
        """Whether a finding is of our own making: we left the attribute out."""
        is_lapsed = finding.attribute in self.latest.lapsed
        is_gone = is_lapsed and (finding.what == "missing" or finding.attribute not in self.latest.values)
        return is_gone or covers(self.config.hidden, finding.attribute)

    def drift(self, incident: int) -> Drift | None:
        drifts = (drift for model in self.adapter.ours for drift in model.drifts)
        return next((drift for drift in drifts if drift.incident == incident), None)

    def check_attribute(self, name: Hashable) -> None:
        known = self.adapter.attributes()
        is_known = name in self.corrections.mutes or name in self.latest.lapsed
        if known is not None and not is_known and not any(covers([name], each) for each in known):
            raise ValueError(f"there is no attribute {name!r}. There are: {listed(map(short, known[:60]))}")

    def obey(self, command: Command, now: float) -> Event:
        """Follow a command to name, accept or mute."""
        self.adapter.drop_backup()
        common: dict[str, Any] = {"row": self.rows, "key": self.key, "time": moment(now)}
        if command.verb == "name":
            self.adapter.name(command.subject, command.text)
            self._names = {}
            return Named(cluster=command.subject, name=self._name_of(command.subject), **common)
        if command.verb == "accept":
            if (drift := self.drift(command.subject)) is not None:
                self.corrections.accept(drift)
            return Accepted(incident=command.subject, **common)
        start = self.arrivals.last if self.arrivals.n_rows else math.inf
        mutes = {name: self.corrections.mutes[name] for name in self.corrections.muted(now)}
        self.corrections.mutes = mutes | {command.subject: (now + command.duration, start + command.duration)}
        return Muted(duration=command.duration, attribute=command.subject, **common)

    def _name_of(self, cluster: int) -> str:
        if cluster >= 0 and cluster not in self._names:
            self._names = {cluster: "", **{c.id: c.name for c in self.adapter.clusters().values()}}
        return self._names.get(cluster, "")

    def state(self, *, silent: bool = False) -> KeyState:
        time = moment(self.arrivals.last if self.arrivals.n_rows else self.heard)
        name, incidents = self._name_of(self.cluster), self.open_incidents()
        return KeyState(self.key, self.cluster, name, self.rows, self.drifts, silent, time, incidents)


def _clocks(work: Work, position: int, time: float | None) -> tuple[float, float]:
    """When a row arrived, and the time of its events."""
    now = work.items[position][3] if work.kind == "messages" else work.time
    return now, now if time is None else time


def _of_data(time: float, work: Work) -> float:
    """The data's own clock, as far as it can end a mute. A live feed goes by ours alone."""
    return -math.inf if work.live else time


def _step_size(share: Share, width: int) -> int:
    if not isinstance(share.rows, list):
        return len(share.positions)
    return max(_CELLS_PER_STEP // (MAX_TOPICS if share.updates else width or 1), 32)


def _filled(times: list[float], arrivals: list[float] | None, last: float) -> list[float] | None:
    """Times in which a missing one is its arrival or the key's previous, or None if there is none to go by."""
    if not math.isnan(sum(times)):
        return times
    if last == -math.inf and arrivals is None:
        last = next((time for time in times if time == time), math.nan)
    filled = []
    for index, time in enumerate(times):
        if time == time:
            last = time
        elif arrivals is not None and (last == -math.inf or abs(last - arrivals[index]) < DAY):
            last = arrivals[index]
        filled.append(last)
    return None if math.isnan(last) else filled
