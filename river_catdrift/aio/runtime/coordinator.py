"""Journal first, then learn, and take snapshots now and then."""

from __future__ import annotations

import dataclasses
import math
import os
import time
from collections import deque
from typing import Any

from ...core import state
from ...core.errors import StateError
from ...evolution import Drift, Event, Recovered, Rejected, Silent
from ...evolution.zones import in_zone
from ...io.payloads import BINARY
from ...io.store import RECENT_EVENTS, Store
from ..config import Config, log
from ..executors.local import Executor, LocalExecutor
from .handover import Unmatched
from .memory import FEWEST_KEYS
from .partition import IDLE_SECONDS
from .timers import Timers
from .work import Outage, Result, Work, moment

MAX_JOURNAL_BYTES = 256 << 20
MAX_KEYS = 1_000_000
_CHECKPOINT_SECONDS = 300
_OUTAGES_KEPT = 16
_ROWS_WITHOUT_TIME = 50


@dataclasses.dataclass
class Progress:
    """How far the journal has been learned: the entry, the counts, and the clocks as `Work` has them."""

    seq: int = 0
    rows: int = 0
    rejected: int = 0
    drifts: int = 0
    time: float = 0.0
    clock: float = -math.inf
    swept: float = -math.inf
    outages: tuple[Outage, ...] = ()
    is_history: bool = False  # whether the last source was another than a broker
    handover: float = 0.0  # when a feed last took over from a history


class Coordinator:
    """Keeps the models, the counts and the undelivered events in step with the store.

    Attributes
    ----------
    unsent, unseen
        The events that the sinks, and the caller, have yet to get.
    sound
        False while an entry is half learned. A snapshot taken then would be wrong.
    """

    def __init__(
        self, config: Config, model: Any, folder: str | os.PathLike[str] | None, client: Any
    ) -> None:
        self.config = config
        self.durable = folder is not None
        self.journalled = self.durable or client is not None  # a worker's keys are rebuilt from the journal
        why_not = config.why_unstorable()
        if why_not and self.journalled:
            raise StateError(f"this model can't be stored, because it can't be pickled: {why_not}")
        self.storable = why_not is None and (self.journalled or config.key is not None)
        self.store = Store(folder)
        try:
            self._is_rekeyed = self.durable and config.record_in(self.store)
            self.progress = Progress(**self.store.note("progress", {}))
            unsent, unseen = state.unpack(self.store.note("outbox", [[], []]))
            self.executor = self._new_executor(model, client)
        except BaseException:
            self.store.close()
            raise
        self.unsent: list[Event] = unsent
        self.unseen: deque[Event] = deque(unseen)
        self.sound = False
        self._last_seq = self.progress.seq
        self._outbox_stored = bool(unsent or unseen)
        self._recent: list[Event] = []
        self._binary_topics: set[str | None] = set()
        self._unmatched: Unmatched | None = None
        self._timers = Timers(self.store.timers())
        self._has_spilled = config.key is not None and self.progress.seq > 0
        self._stored_since_count = MAX_KEYS
        self._journal_bytes, self._busy, self._saving_took, self._saved_at = 0, 0.0, 0.0, time.monotonic()

    def _new_executor(self, model: Any, client: Any) -> Executor:
        if client is not None:
            from ..executors.dask import DaskExecutor

            return DaskExecutor(self.config, self.store, client)
        executor = LocalExecutor(self.config, self.store)
        if self.config.key is None:
            executor.adopt(model)
        return executor

    async def resume(self) -> None:
        """Replay the journal. Only entries that a crash kept from being counted are counted and reported."""
        for seq, entry in self.store.journal():
            work, self._last_seq = Work.from_bytes(entry), max(self._last_seq, seq)
            if seq > self.progress.seq:
                await self.learn(seq, work)
            else:
                await self._apply(seq, work)
        self.sound = True
        if self.durable:
            await self.checkpoint()  # also fixes the starting point of a model that came trained
            if self.progress.time:
                self.note_outage(self.progress.time, time.time())

    def begin(self, *, is_broker: bool) -> None:
        """A source starts. If it takes over from a history, the time between is no silence."""
        progress, now = self.progress, time.time()
        if self.durable and progress.rows and (self._is_rekeyed or (is_broker and progress.is_history)):
            if is_broker:
                self.note_outage(progress.clock if progress.clock > -math.inf else progress.time, now)
            progress.handover, self._is_rekeyed, self._timers = now, False, Timers({})
            with self.store.transaction(sync=False):
                self.store.stop_timers()  # a key that never comes was misnamed, more likely than silent
        progress.is_history = not is_broker
        if self.config.time is None:
            progress.clock = -math.inf
        if progress.handover and (is_broker or progress.handover == now):
            self._unmatched = Unmatched(self.store, progress.handover, now)

    def note_outage(self, start: float, end: float) -> None:
        """We heard nothing from `start` to `end` through no fault of the devices."""
        if (start, end) not in self.progress.outages:
            self.progress.outages = (*self.progress.outages[1 - _OUTAGES_KEPT :], (start, end))

    def rewind(self, time: float) -> None:
        """A recording starts at `time`, so whatever came later was heard after all."""
        self.progress.outages = tuple((a, min(b, time)) for a, b in self.progress.outages if a < time)

    def stamped(self, work: Work) -> Work:
        work.clock, work.swept, work.outages = self.progress.clock, self.progress.swept, self.progress.outages
        return work

    def is_due(self, tick: Work) -> bool:
        return min(self.executor.next_due, self._timers.next_due) <= tick.now(-math.inf)

    @property
    def is_behind(self) -> bool:
        """Whether more stored keys fell due than could be brought back at once."""
        return self._timers.next_due <= self.progress.swept

    @property
    def room(self) -> int | None:
        """How many keys one piece of work may bring back or let grow, or None if memory is no concern."""
        is_crowded = self._has_spilled or self.executor.size > max(FEWEST_KEYS, self.executor.limit // 4)
        return max(FEWEST_KEYS, self.executor.limit // 8) if is_crowded else None

    def record(self, work: Work) -> int:
        """Put work on disk, if there is a journal, and return its number."""
        self.sound = False
        self._last_seq += 1
        if self.journalled:
            entry = work.to_bytes()
            with self.store.transaction(sync=True):
                self.store.append([(self._last_seq, entry)])
            self._journal_bytes += len(entry)
        return self._last_seq

    async def learn(self, seq: int, work: Work) -> Result:
        started, progress = time.perf_counter(), self.progress
        result = await self._apply(seq, work)
        events = [event for _, event in result.events]
        progress.seq, progress.time = seq, max(progress.time, work.time)
        progress.rows += result.learned
        progress.drifts += result.drifts
        progress.rejected += sum(isinstance(event, Rejected) for event in events)
        progress.clock, progress.swept = max(work.clock, result.newest), work.now(result.newest)
        events = [in_zone(event, self.config.form.zone) for event in events if not self._is_told(event)]
        is_untimed = self.config.time is not None and progress.clock == -math.inf
        if is_untimed and progress.rows - result.learned < _ROWS_WITHOUT_TIME <= progress.rows:
            log.warning("No row has had a time in %r so far. Is that the field's name?", self.config.time)
        self.unsent += events
        self.unseen += events
        if self.durable:
            self._recent += [
                event for event in events if isinstance(event, Drift | Recovered | Silent | Rejected)
            ]
        self._busy += time.perf_counter() - started
        self.sound = True
        return result

    def _is_told(self, event: Event) -> bool:
        """A binary topic, such as Sparkplug's, stays binary. Its messages are counted, and it is told once."""
        if not (isinstance(event, Rejected) and event.reason == BINARY):
            return False
        is_told = event.topic in self._binary_topics
        if len(self._binary_topics) < MAX_KEYS // 10:
            self._binary_topics.add(event.topic)
        return is_told

    async def _apply(self, seq: int, work: Work) -> Result:
        result = await self.executor.apply(work, seq)
        if work.kind == "rejected":
            row = self.progress.rows if self.config.key is None else 0
            for event in work.items:
                time_ = event.time or moment(work.time)
                result.events.append((0, dataclasses.replace(event, row=event.row or row, time=time_)))
        result.events.sort(key=lambda pair: pair[0])
        now = work.now(result.newest)
        wake = [
            key for key in self._timers.take(now, self.room or FEWEST_KEYS) if not self.executor.holds(key)
        ]
        if wake or self.executor.next_due <= now:
            swept = await self.executor.sweep(now, work.outages, wake)
            swept.events.sort(key=lambda pair: (pair[1].time, str(pair[1].key)))
            result.add(swept)
        return result

    def save_progress(self) -> None:
        """Store the counts and the undelivered events. If this is lost, a replay finds them again."""
        if self.durable and self.sound:
            with self.store.transaction(sync=False):
                self._write_progress()

    def save_delivery(self) -> None:
        if self._outbox_stored and not (self.unsent or self.unseen):
            self.save_progress()

    def _write_progress(self) -> None:
        self.store.set_notes(progress=vars(self.progress))
        if self.durable and (self.unsent or self.unseen or self._outbox_stored):
            self.store.set_notes(outbox=state.pack([self.unsent, list(self.unseen)]))
            self._outbox_stored = bool(self.unsent or self.unseen)
        if self._recent:
            self.store.add_events([event.to_dict() for event in self._recent[-10 * RECENT_EVENTS :]])
            self._recent = []

    def wants_checkpoint(self) -> bool:
        """Snapshots take about a twentieth of the learning time, and keep a replay short."""
        if not (self.storable and self.sound and self._busy):
            return False
        if self.executor.size > self.executor.limit or self._journal_bytes > MAX_JOURNAL_BYTES:
            return True
        age, took = time.monotonic() - self._saved_at, self._saving_took
        if not self.journalled:
            return age > IDLE_SECONDS
        return self._busy > min(max(2, 20 * took), max(60, 4 * took)) or age > max(
            _CHECKPOINT_SECONDS, 20 * took
        )

    async def checkpoint(self) -> None:
        started, outages = time.monotonic(), self.progress.outages
        self.sound = False
        snapshots = await self.executor.snapshots(outages)
        with self.store.transaction(sync=True):
            self.store.checkpoint(snapshots, self.progress.seq)
            self._write_progress()
            self._bound_keys(len(snapshots))
        if timers := await self.executor.evict(self.progress.time, outages):
            self._timers.set(timers)
            self._has_spilled = True
        self.sound, self._journal_bytes, self._busy = True, 0, 0.0
        self._saved_at = time.monotonic()
        self._saving_took = self._saved_at - started
        if self._unmatched is not None:
            self._unmatched.tell(time.time(), is_last=False)

    def _bound_keys(self, n_stored: int) -> None:
        self._stored_since_count += n_stored
        if self._stored_since_count > MAX_KEYS // 20:  # counting them all is slow
            self._stored_since_count = 0
            if forgotten := self.store.forget_beyond(MAX_KEYS):
                self._timers.set(dict.fromkeys(forgotten, math.inf))
                log.warning("Over %d keys: forgot the %d that were silent longest.", MAX_KEYS, len(forgotten))

    async def close(self) -> None:
        try:
            if self.journalled and self.sound:
                await self.checkpoint()
                if self._unmatched is not None:
                    self._unmatched.tell(time.time(), is_last=True)
        finally:
            self.store.close()
            await self.executor.close()
