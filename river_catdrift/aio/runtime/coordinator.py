"""Journal first, then learn, and take a checkpoint now and then."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from ...core import state
from ...core.errors import StateError
from ...evolution import Event, Forgotten, LimitReached, Rejected
from ...evolution.zones import in_zone
from ...io.payloads import BINARY
from ...io.store import RECENT_EVENTS, Store
from ..config import Config, log
from ..executors.local import Executor, LocalExecutor
from ..sources.messages import RECEIPTS_KEPT, Receipt
from ..waiting import in_thread, in_turns, outlasting
from .adapter import warm_up
from .collector import ShortCollections
from .commands import Command
from .format1 import migrate_monitor
from .handover import Unmatched
from .journal import Journal
from .monitor import CLOCK_STEP, Monitor
from .outbox import Outbox
from .partition import IDLE_SECONDS
from .settings import Settings
from .work import KeyState, Outage, Result, Work, moment

MAX_JOURNAL_BYTES = 256 << 20
MAX_KEYS = 1_000_000
KEPT_TYPES = ("drift", "recovered", "silent", "rejected", "limit", "undelivered", "accepted")
_MANY_KEYS = 500
_OUTAGES_KEPT = 16
_ROWS_WITHOUT_TIME = 50
_SINGLE_ROW_KEYS = 10_000


@dataclasses.dataclass
class Progress:
    """How far the journal has been learned: the entry, the counts, and when the last work came.

    Attributes
    ----------
    acknowledged
        The last entry whose messages may have been acknowledged.
    """

    seq: int = 0
    rows: int = 0
    rejected: int = 0
    drifts: int = 0
    time: float = 0.0
    acknowledged: int = 0

    @classmethod
    def load(cls, store: Store) -> Progress:
        stored, known = store.note("progress", {}), [field.name for field in dataclasses.fields(cls)]
        return cls(**{name: stored[name] for name in known if name in stored})


@dataclasses.dataclass
class _Past:
    """What changes too seldom to be written with each batch."""

    outages: tuple[Outage, ...] = ()
    is_history: bool = False  # whether the last source was another than a broker
    handover: float = 0.0  # when a feed last took over from a history
    n_keys: int = 0  # that have ever sent a first row


class Coordinator:
    """Keeps the models, the silences, the counts and the undelivered events in step with the store.

    Attributes
    ----------
    sound
        False while an entry is half learned. A snapshot taken then would be wrong.
    states
        The keys' states that have changed, for the sinks.
    unsynced_since
        When the oldest entry was written that a power cut could still undo.
    receipts
        The last run's messages that we would know for certain if the broker sent them again.
    """

    def __init__(
        self,
        config: Config,
        model: Any,
        folder: str | os.PathLike[str] | None,
        client: Any,
        *,
        is_guest: bool = False,
    ) -> None:
        """A guest has the stored config, and leaves that as it is."""
        self.config, self._model, self._client = config, model, client
        self.durable = folder is not None
        why_not = config.why_unstorable()
        if why_not and (self.durable or client is not None):
            raise StateError(f"this model can't be stored, because it can't be pickled: {why_not}")
        self.journalled = why_not is None  # a model that fails, or whose worker dies, is rebuilt from it
        self.store = store = Store(folder)
        try:
            self._settings = Settings(config, store) if self.durable and not is_guest else None
            if self.durable:
                store.upgrade()
            self.progress = Progress.load(store)
            self._past = _Past(
                **store.note("past", {"outages": store.note("progress", {}).get("outages", ())})
            )
            self.monitor = Monitor.load(store) if store.note("monitor") else migrate_monitor(store)
            self.journal, self.outbox = Journal(store, self.progress.seq), Outbox(store)
            earlier = self._settings and self._settings.earlier
            self.executor = LocalExecutor(earlier, store, self.journal) if earlier else self._new_executor()
        except BaseException:
            store.close()
            raise
        self.sound = False
        self.states: list[KeyState] = []
        self.unsynced_since = math.inf
        self.receipts: deque[Receipt] = deque(maxlen=RECEIPTS_KEPT)
        self._saved_past = dataclasses.replace(self._past)
        self._is_resumed = self._is_timed = False
        self._is_rekeyed = self._settings is not None and self._settings.is_rekeyed
        self._recent: list[Event] = []
        self._binary_topics: set[str | None] = set()
        self._collections: ShortCollections | None = None
        self._unmatched: Unmatched | None = None
        self._stored_since_count = MAX_KEYS
        self._busy, self._saving_took, self._saved_bytes, self._saved_at = 0.0, 0.0, 0, time.monotonic()

    def _new_executor(self) -> Executor:
        if self._client is not None:
            from ..executors.dask import DaskExecutor

            return DaskExecutor(self.config, self.store, self._client)
        executor = LocalExecutor(self.config, self.store, self.journal)
        if self.config.key is None:
            executor.partition.adopt(self._model)
        return executor

    async def resume(self) -> None:
        """Replay the journal. Only entries that a crash kept from being counted are counted and reported."""
        if self._is_resumed:
            return
        settings = self._settings
        if settings is not None and settings.earlier is None:
            settings.save()
        for seq, work in self.journal.entries():
            if seq > self.progress.acknowledged or work.are_ids_unique:
                self.receipts += work.receipts()
            elif work.packet_ids:
                self.receipts.clear()
            if seq <= self.progress.seq:
                await self._apply(seq, work)
        for seq, work in self.journal.unfinished(self.progress.seq, lambda: warm_up(self.config.blank)):
            await self.learn(seq, work)
        self.sound = self._is_resumed = True
        if self.durable or (self.journalled and self.config.key is None):
            await self.checkpoint()  # also fixes the starting point of a model that came trained
        if settings is not None and settings.earlier is not None:
            settings.save()
            self.executor = self._new_executor()
            if settings.earlier.clock != self.config.clock and not self.monitor.clocks.by_arrival:
                await self._hand_over()
        if self.durable and self.progress.time:
            self.note_outage(self.progress.time, time.time())

    async def begin(self, *, is_broker: bool) -> None:
        """A source starts. If it takes over from a history, the time between is no silence."""
        past, now = self._past, time.time()
        if self.durable and self.progress.rows and (self._is_rekeyed or (is_broker and past.is_history)):
            if is_broker and self.monitor.clocks.now > -math.inf:
                self.note_outage(self.monitor.clocks.now, now)
            past.handover, self._is_rekeyed = now, False
            await self._hand_over()  # a key that never comes was misnamed, more likely than silent
        past.is_history = not is_broker
        if past.handover and (is_broker or past.handover == now):
            self._unmatched = Unmatched(self.store, past.handover, now)

    async def _hand_over(self) -> None:
        work = self.stamped(Work("handover", [], time.time()))
        await self.learn(self.record(work, sync=True), work)

    def note_outage(self, start: float, end: float) -> None:
        """We heard nothing from `start` to `end` through no fault of the devices."""
        if start < end:
            others = [outage for outage in self._past.outages if outage[0] != start]
            self._past.outages = (*others[1 - _OUTAGES_KEPT :], (start, end))

    def rewind(self, time: float) -> None:
        """A recording starts at `time`, or our clock is set back to it, so whatever comes later is heard."""
        self._past.outages = tuple((a, min(b, time)) for a, b in self._past.outages if a < time)

    def stamped(self, work: Work) -> Work:
        work.outages = self._past.outages
        return work

    def record(
        self, work: Work, *, sync: bool, command: int | None = None, notes: dict[str, float] | None = None
    ) -> int:
        """Put work in the journal, and return its number. Unless `sync`, it is safe from a crash but not yet from
        a power cut. A `command` that was left in the store is taken out in the same step, and `notes` are set."""
        self.sound = False
        if not self.journalled:
            return self.progress.seq + 1
        with self.store.transaction(sync=sync):
            seq = self.journal.append(work)
            if command is not None:
                self.store.end_command(command)
            if notes and self.durable:
                self.store.set_notes(**notes)
            if sync and self.durable and command is None and work.has_rows:
                self._note_synced()
        if self.durable and not sync:
            self.unsynced_since = min(self.unsynced_since, time.monotonic())
        return seq

    def sync(self) -> None:
        """Make the whole journal safe from a power cut, so that its messages can be acknowledged."""
        if self.unsynced_since < math.inf:
            with self.store.transaction(sync=True):
                self._note_synced()

    def _note_synced(self) -> None:
        self.progress.acknowledged, self.unsynced_since = self.journal.last, math.inf
        self.store.set_notes(progress=vars(self.progress))

    async def learn(self, seq: int, work: Work) -> Result:
        """Learn an entry, and store the counts and the events."""
        started, progress = time.perf_counter(), self.progress
        result = await self._apply(seq, work)
        events = [event for _, event in result.events]
        progress.seq = seq
        if work.kind not in ("command", "handover"):
            if work.live and work.time < progress.time - CLOCK_STEP:
                self.rewind(work.time)
            progress.time = work.time
        progress.rows += result.learned
        progress.drifts += result.drifts
        progress.rejected += sum(isinstance(event, Rejected) for event in events)
        self.report([event for event in events if not self._is_told(event)] + self._doubts(work, result))
        if self.config.states:
            await self._note_states(result.states)
        self._busy += time.perf_counter() - started
        self.sound = True
        self.save_progress()
        return result

    async def _apply(self, seq: int, work: Work) -> Result:
        if self._collections is None and max(self._past.n_keys, len(self.monitor.senders)) > _MANY_KEYS:
            self._collections = ShortCollections()
        result = await self.executor.apply(work, seq)
        if work.kind == "rejected":
            row = self.progress.rows if self.config.key is None else 0
            for event in work.items:
                time_ = event.time or moment(work.time)
                result.events.append((0, dataclasses.replace(event, row=event.row or row, time=time_)))
        silences: list[tuple[int, Event]] = []
        async for found in in_turns(
            self.monitor.hear(work, result.heard, own_decoder=bool(self.config.decoder))
        ):
            silences += found
        result.events = sorted(silences + result.events, key=lambda pair: pair[0])
        return result

    def report(self, events: Iterable[Event]) -> None:
        events = [in_zone(event, self.config.form.zone) for event in events]
        self.outbox.add(events)
        if self.durable:
            self._recent += [event for event in events if event.type in (*KEPT_TYPES, "forgotten")]

    def _is_told(self, event: Event) -> bool:
        """A binary topic, such as Sparkplug's, stays binary. Its messages are counted, and it is told once."""
        if not (isinstance(event, Rejected) and event.reason == BINARY):
            return False
        is_told = event.topic in self._binary_topics
        if len(self._binary_topics) < MAX_KEYS // 10:
            self._binary_topics.add(event.topic)
        return is_told

    def _doubts(self, work: Work, result: Result) -> list[Event]:
        """Say so if the time or the key seems to be the wrong one."""
        config, rows, before = self.config, self.progress.rows, self._past.n_keys
        if config.time is not None and not self._is_timed:
            self._is_timed = any(time == time for each in result.heard for time in each.times or ())
            if not self._is_timed and rows - result.learned < _ROWS_WITHOUT_TIME <= rows:
                log.warning("No row has had a time in %r so far. Is that the field's name?", config.time)
        self._past.n_keys = n_keys = before + result.new_keys
        what, effect = (
            "keys that have sent about one row each",
            "if the key holds a unique id, nothing is learned",
        )
        if before < _SINGLE_ROW_KEYS // 10 <= n_keys > 0.9 * rows:
            log.warning("There are %d %s: %s.", n_keys, what, effect)
        if before < _SINGLE_ROW_KEYS <= n_keys > 0.9 * rows:
            return [
                LimitReached(row=0, time=moment(work.time), what=what, limit=_SINGLE_ROW_KEYS, effect=effect)
            ]
        return []

    async def _note_states(self, states: list[KeyState]) -> None:
        known = {each.key for each in states}
        async for key, topic in in_turns(list(self.monitor.retold)):
            if topic is None and key not in known and (found := await self.executor.state(key)) is not None:
                states.append(found)
        self.states += [each._replace(silent=self.monitor.is_silent(each.key)) for each in states]

    async def obey(self, command: Command, left_as: int | None = None) -> None:
        """Follow a command durably, or raise a KeyError or a ValueError that says why not."""
        command = command.checked(self.executor.find, self.monitor)
        work = self.stamped(Work("command", [vars(command)], time.time()))
        await self.learn(self.record(work, sync=True, command=left_as), work)
        if command.verb == "forget" and self.journalled:
            await self.checkpoint()  # so that its rows leave the journal too

    async def obey_left_commands(self) -> None:
        """Follow those that other processes have left in the store."""
        for n, (fields, error) in self.store.commands().items() if self.durable else ():
            try:
                if error is None:
                    await self.obey(Command(**fields), n)
            except (KeyError, ValueError) as refusal:
                if not self.sound:
                    raise
                log.warning("Can't %s: %s.", fields["verb"], refusal.args[0])
                with self.store.transaction(sync=False):
                    self.store.end_command(n, refusal.args[0])

    def save_progress(self) -> None:
        """If this is lost, a replay finds the same again."""
        if self.durable and self.sound:
            with self.store.transaction(sync=False):
                self._write_progress()
        self.monitor.retold = {}

    def save_delivery(self) -> None:
        if self.durable and self.outbox.has_changed:
            self.save_progress()

    def _write_progress(self) -> None:
        store = self.store
        store.set_notes(progress=vars(self.progress))
        if not self.durable:
            return
        if self._past != self._saved_past:
            store.set_notes(past=vars(self._past))
            self._saved_past = dataclasses.replace(self._past)
        self.outbox.save()
        store.put("silences", {name: state.pack(told) for name, told in self.monitor.retold.items()})
        if self._recent:
            kept = [event for event in self._recent if event.type in KEPT_TYPES]
            store.add_events([event.to_dict() for event in kept[-10 * RECENT_EVENTS :]])
            for event in self._recent:
                if isinstance(event, Forgotten) and event.topic is None:
                    store.drop_events(event.key)
            self._recent = []

    def wants_checkpoint(self) -> bool:
        """Snapshots take about a twentieth of the learning time, and keep a replay short."""
        if not (self.journalled and self.sound and self._busy):
            return False
        age, took = time.monotonic() - self._saved_at, self._saving_took
        if not self.durable and self._client is None:  # only a model that fails is ever replayed
            is_worth_it = (
                self.journal.n_bytes > max(20 * self._saved_bytes, 8 << 20) and self._busy > 100 * took
            )
            return is_worth_it or self.journal.n_bytes > MAX_JOURNAL_BYTES or age > IDLE_SECONDS
        # Without the user's decoder, other processes see only the snapshots.
        oldest = IDLE_SECONDS if self.config.decoder is None else max(300, 20 * took)
        is_long = self._busy > min(max(4, 20 * took), max(60, 4 * took))
        return is_long or age > oldest or self.journal.n_bytes > MAX_JOURNAL_BYTES

    async def checkpoint(self, is_late: Callable[[], bool] = lambda: False) -> None:
        """Replace the journal by snapshots. If that `is_late`, the journal stays, and the next start replays it."""
        started, store, n_keys, n_bytes = time.monotonic(), self.store, 0, 0
        self.sound = False
        with contextlib.suppress(_TooLate):
            with store.transaction(sync=True):
                async for snapshot in self.executor.snapshots():
                    if self.durable and is_late():
                        raise _TooLate
                    store.save([snapshot])
                    n_keys, n_bytes = n_keys + 1, n_bytes + len(snapshot.state or b"")
                self._bound_keys(n_keys)
                async for _ in in_turns(self.monitor.saving(store) if self.durable else ()):
                    pass
                async for _ in in_turns(self.journal.clearing()):
                    pass
                self._write_progress()
                if self.durable:
                    await outlasting(in_thread(store.commit))
            await self.executor.checkpointed(self.progress.time)
            self._busy, self._saved_bytes, self._saved_at = 0.0, n_bytes, time.monotonic()
            self._saving_took = self._saved_at - started
            if self._unmatched is not None:
                self._unmatched.tell(time.time(), is_last=False)
        self.sound = True

    def _bound_keys(self, n_stored: int) -> None:
        self._stored_since_count += n_stored
        if self._stored_since_count > MAX_KEYS // 20:  # counting them all is slow
            self._stored_since_count = 0
            if forgotten := self.store.forget_beyond(MAX_KEYS):
                self.monitor.forget(forgotten)
                effect = f"forgot the {len(forgotten):,} that were silent longest"
                now = moment(self.progress.time)
                self.report([LimitReached(row=0, time=now, what="keys", limit=MAX_KEYS, effect=effect)])

    @property
    def n_keys(self) -> int:
        return self._past.n_keys

    @property
    def must_end_with_checkpoint(self) -> bool:
        return self.sound and (self.durable or self._client is not None)

    async def close(self, is_late: Callable[[], bool] = lambda: False) -> None:
        try:
            if self.must_end_with_checkpoint:
                self.save_progress()
                await self.checkpoint(is_late)
                if self._unmatched is not None and not self._busy:
                    self._unmatched.tell(time.time(), is_last=True)
        finally:
            if self._collections is not None:
                self._collections.close()
                self._collections = None
            self.store.close()
            await self.executor.close()


class _TooLate(Exception):
    pass
