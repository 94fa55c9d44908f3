"""Where every key stands, kept up to date from a sink's events and states, and so without touching the models."""

from __future__ import annotations

import asyncio
import dataclasses
import datetime as dt
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable, Sequence

from ..aio import KeyState
from ..aio.config import log
from ..aio.observer import Observer
from ..aio.runtime.task import Task
from ..evolution import Accepted, Drift, Event, Forgotten, Recovered, Silent
from ..evolution.naming import renamed
from ..evolution.plain import state_called
from ..evolution.zones import in_zone
from ..report.standing import Change, Fate, Standing, label_of, lapses_among
from .keys import ByFilter

MAX_KEYS = 20_000  # beyond which a key is taken in only once it has a drift or a silence
_CHANGES, _LAPSES = 10, 20  # the latest of each key that are kept, besides the open ones
_READ_SECONDS = 0.03  # of reading stored keys, after which learning gets as long


@dataclasses.dataclass(slots=True)
class _Record:
    state: KeyState | None = None
    since: dt.datetime | None = None  # of its first row
    drifts: dict[int, Drift] = dataclasses.field(default_factory=dict)  # by row
    fates: dict[int | None, Fate] = dataclasses.field(default_factory=dict)  # by incident
    lapses: dict[tuple[object, object], Recovered] = dataclasses.field(default_factory=dict)

    def trim(self) -> None:
        incidents, rows = self.state.incidents if self.state else (), sorted(self.drifts)
        kept = [row for row in rows[:-_CHANGES] if self.drifts[row].incident in incidents] + rows[-_CHANGES:]
        self.drifts = {row: self.drifts[row] for row in kept}
        self.fates = {
            d.incident: self.fates[d.incident] for d in self.drifts.values() if d.incident in self.fates
        }
        self.lapses = dict(list(self.lapses.items())[-_LAPSES:])


class Board:
    """
    Attributes
    ----------
    standings
        By key. Each is replaced whole, so another thread may keep one.
    n_unread
        The number of stored keys that `read_stored` has yet to come to.
    """

    def __init__(self, observer: Observer, zone: dt.tzinfo, names: ByFilter[str]) -> None:
        self._observer, self._zone, self._names = observer, zone, names
        self._records: dict[Hashable, _Record] = defaultdict(_Record)
        self._silences: dict[Hashable, tuple[Silent, ...]] = {}
        self.standings: dict[Hashable, Standing] = {}
        self.n_unread, self._is_full = 0, False

    def take(self, events: Sequence[Event], states: Sequence[KeyState]) -> list[Hashable]:
        """Returns the keys whose standing may have changed. Those that were forgotten have none."""
        changed = [event.key for event in events if self._note(event)]
        if changed:
            changed += self._update_silences()
        states = [state for state in states if self._admits(state)]
        for state in states:
            self._records[state.key].state = state
        return self._restate([*changed, *(state.key for state in states)])

    async def read_stored(self) -> AsyncIterator[list[Hashable]]:
        """Add the keys that the processor had before it opened, a few at a time, and yield them."""
        keys = await self._observer.keys()
        self.n_unread = len(keys)
        for lapse in lapses_among(await self._observer.recent("recovered")):
            self._note(lapse)
        yield self._restate(self._update_silences())
        while keys:
            began, read = time.monotonic(), []
            while keys and time.monotonic() < began + _READ_SECONDS:
                stored = await self._observer.look(key := keys.pop(), _record_of)
                if stored is not None and stored.state is not None and self._admits(stored.state):
                    record = self._records[key]
                    record.state, record.fates = stored.state, stored.fates | record.fates
                    record.since, record.drifts = stored.since or record.since, stored.drifts | record.drifts
                    read += self._restate([key])
            self.n_unread = len(keys)
            yield read
            await asyncio.sleep(_READ_SECONDS)

    def _admits(self, state: KeyState) -> bool:
        if len(self._records) < MAX_KEYS or state.key in self._records or state.incidents:
            self._records[state.key].since = self._records[state.key].since or state.time
            return True
        if not self._is_full:
            self._is_full = True
            log.warning(
                "There are over %d keys. Further ones are shown only once they have an alert.", MAX_KEYS
            )
        return False

    def _note(self, event: Event) -> bool:
        match event:
            case Drift(routine=False):
                self._records[event.key].drifts[event.row] = event
            case Recovered(silence=None, routine=False):
                self._records[event.key].fates[event.incident] = "over"
            case Recovered(routine=False):
                self._records[event.key].lapses[event.time, event.topic] = event
            case Accepted():
                self._records[event.key].fates[event.incident] = "accepted"
            case Forgotten(topic=None):
                self._records.pop(event.key, None)
            case _:
                return isinstance(event, Silent | Forgotten)
        return True

    def _update_silences(self) -> list[Hashable]:
        before, self._silences = self._silences, {}
        for silence in self._observer.silences():
            self._silences[silence.key] = (*self._silences.get(silence.key, ()), silence)
        return [key for key in before | self._silences if before.get(key) != self._silences.get(key)]

    def _restate(self, keys: list[Hashable]) -> list[Hashable]:
        for key in (keys := list(dict.fromkeys(keys))):
            if key in self._silences or (key in self._records and self._records[key].state is not None):
                self.standings[key] = self._standing(key, self._records[key])
            else:
                self.standings.pop(key, None)
        return keys

    def _standing(self, key: Hashable, record: _Record) -> Standing:
        record.trim()
        state, changes = record.state, []
        for drift in (in_zone(each, self._zone) for each in record.drifts.values()):
            # The state that goes with a new drift may still be on its way.
            is_open = state is None or drift.incident in state.incidents or drift.row >= state.rows
            fate: Fate = "" if drift.incident is None else "open" if is_open else "now normal"
            changes.append(
                Change(drift, drift.onset_time or drift.time, record.fates.get(drift.incident, fate))
            )
        return Standing(
            key=key,
            label=self._names.of(key, "") or label_of(key),
            state=_called(state),
            n_rows=state.rows if state else 0,
            span=(record.since, state.time) if record.since and state and state.time else None,
            changes=tuple(changes),
            lapses=tuple(in_zone(lapse, self._zone) for lapse in record.lapses.values()),
            silences=tuple(in_zone(silence, self._zone) for silence in self._silences.get(key, ())),
        )


def _called(state: KeyState | None) -> str:
    return "" if state is None else state_called(state.cluster, state.name)


def _record_of(task: Task) -> _Record:
    task.stamp()
    record, corrections = _Record(task.state()), task.corrections
    for model in task.adapter.ours:
        record.since = model.lineage.time_at(0)
        told = [d for d in model.drifts if not d.routine and d.incident not in corrections.held_back]
        for drift in told:  # a backlog's rows have times only in the lineage
            timed = dataclasses.replace(drift, time=drift.time or model.lineage.time_at(drift.row))
            record.drifts[drift.row] = renamed(timed, task.adapter.names)
        record.fates.update(dict.fromkeys((end.incident for end in model.lineage.recoveries), "over"))
    record.fates.update(dict.fromkeys((drift.incident for drift in corrections.accepted), "accepted"))
    record.trim()
    return record
