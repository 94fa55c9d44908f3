"""The keys that one process has. The same work always gives the same models and events."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import time
from collections import deque
from collections.abc import Callable, Collection, Generator, Hashable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.frames import as_rows
from ...evolution import Accepted, Event, Forgotten, Muted
from ...io.store import Snapshot, Store
from ..config import Config
from .adapter import Adapter, ModelFailure
from .batches import size, take, without
from .commands import Command
from .memory import MemoryBudget
from .records import Records
from .task import Share, Task
from .work import REJECTED, KeyState, Result, Work, moment

IDLE_SECONDS = 6 * 3600
_ROWS_PER_FRAME = 200  # with fewer rows a key, a frame each costs more than it saves

Journal = Callable[[], Iterable[Work]]


class Partition:
    """Tasks by key, the least recently used first. `load` gives a key's snapshot of the last checkpoint.

    Attributes
    ----------
    changed
        The keys that the next checkpoint must store. Those that didn't fit in memory wait in a temporary file.
    is_guarded
        Whether models keep a backup while they learn. That is slow, so it is only on from the first failure of
        a model until the next checkpoint.
    spills_all
        Whether unchanged keys go to that file too.
    """

    def __init__(self, config: Config, load: Callable[[Hashable], bytes | None]) -> None:
        self.config, self.load = config, load
        self.tasks: dict[Hashable, Task] = {}
        self.changed: dict[Hashable, float] = {}  # and when each last sent
        self.forgotten: set[Hashable] = set()
        self.is_guarded = self.spills_all = False
        self._is_storable = config.why_unstorable() is None
        self._copy_blank = config.model_maker()
        self._memory = MemoryBudget(config.keys_in_memory)
        self._spilled: Store | None = None
        self._own_model: Any = None

    def adopt(self, model: Any) -> None:
        """Make the user's own object the one model, with whatever the store has learned for it."""
        self._own_model = model
        self._install(self.find(None) or Task(self.config, None, model))

    def keys(self) -> list[Hashable]:
        """Those in memory, and those that the store may not know yet."""
        return list({**self.changed, **self.tasks})

    def bring(self, keys: Iterable[Hashable]) -> None:
        """Take in the stored keys among these, while `load` still has them."""
        for key in keys:
            if not self.holds(key) and (task := self.find(key)) is not None:
                self._install(task)
                deque(self._spill(), 0)

    def holds(self, key: Hashable) -> bool:
        return key in self.tasks or key in self.changed or key in self.forgotten

    def find(self, key: Hashable) -> Task | None:
        """A key's task, for looking at. A stored one isn't brought into memory."""
        if key in self.tasks:
            return self.tasks[key]
        if key in self.changed and self._spilled is not None:
            blob = self._spilled.load(key)
        else:
            blob = None if key in self.forgotten else self.load(key)
        return None if blob is None else Task.restored(self.config, key, blob)

    def _activate(self, key: Hashable) -> Task:
        """A key's task, for changing: the one in memory, the stored one, or a new one."""
        if (task := self.tasks.pop(key, None)) is not None:
            self.tasks[key], self.changed[key] = task, task.heard
            return task
        return self._install(self.find(key) or Task(self.config, key, self._new_model(key)))

    def _new_model(self, key: Hashable) -> Any:
        own = self.config.of_key(key)
        return self._copy_blank() if own.blank is self.config.blank else own.model_maker()()

    def _install(self, task: Task) -> Task:
        if self._own_model is not None and task.adapter.model is not self._own_model:
            learned, task.adapter = task.adapter.model, Adapter(self._own_model)
            task.adapter.become(learned)
        self._remove(task.key)
        self.tasks[task.key], self.changed[task.key] = task, task.heard
        self._memory.add(task)
        return task

    def _remove(self, key: Hashable) -> None:
        if key in self.tasks:
            self._memory.remove(self.tasks.pop(key))

    def predict(self, key: Hashable, x: Any) -> int:
        task = self.find(key)
        return -1 if task is None else task.adapter.predict(x)

    def state(self, key: Hashable) -> KeyState | None:
        task = self.find(key)
        return None if task is None else task.state()

    def look(self, key: Hashable, function: Callable[[Task], Any]) -> Any:
        task = self.find(key)
        return None if task is None else function(task)

    def apply(
        self, work: Work, only: Collection[Hashable] | None = None, earlier: Journal | None = None
    ) -> Result:
        result = Result()
        deque(self.applying(work, result, only, earlier), 0)
        return result

    def applying(
        self, work: Work, result: Result, only: Collection[Hashable] | None, earlier: Journal | None
    ) -> Iterator[bool]:
        """Learn the work's rows, or those of `only` some keys, in steps like those of `Task.learn`.

        If a model fails, it is rebuilt from the `earlier` work since the last checkpoint. Without that, the
        `ModelFailure` is raised.
        """
        if work.kind == "command" and (only is None or work.items[0]["key"] in only):
            self._obey(Command(**work.items[0]), work.time, result)
        if not work.has_rows:
            return
        records = Records(self.config, work)
        groups = records.groups()
        rows = without(records.rows, self.config.hidden) if self.config.hidden else records.rows
        if len(groups) > 1 and len(records.positions) < _ROWS_PER_FRAME * len(groups):
            rows = as_rows(rows)
        labels = np.full(len(records.positions), REJECTED, np.int64)
        rows_before = self._activate(None).rows if self.config.key is None and records.rejected else 0
        wants_labels = work.kind != "messages" or self.config.key is None
        yield False
        results: dict[Hashable, Result] = {}
        # Keys in memory go first, or else each would be pushed out just before its turn.
        for key in sorted(groups, key=self.tasks.__contains__, reverse=True):
            share = _share_of(records, rows, key, group := groups[key])
            is_only_word = not share.positions and all(update.kind == "offline" for update in share.updates)
            if (only is not None and key not in only) or (is_only_word and self.find(key) is None):
                continue
            task, own, began = self._activate(key), Result(), time.perf_counter()
            if task.config.ignore != self.config.ignore:
                share.rows = without(share.rows, task.config.hidden)
            try:
                yield from task.learn(share, work, own, is_guarded=self.is_guarded or not self._is_storable)
            except ModelFailure:
                if earlier is None:
                    raise
                task, own = (yield from self._rebuilt(key, earlier)), Result()
                yield from task.learn(share, work, own, is_guarded=True)
            if wants_labels and own.labels is not None:
                labels[slice(None) if group is None else group] = own.labels
            results[key] = own
            if self.config.key is not None and self._is_storable:
                self._memory.update(task, share.rows, len(share.positions), time.perf_counter() - began)
                if self._memory.is_exceeded:
                    yield from self._spill()
        for key in filter(results.__contains__, groups):
            result.add(results[key])
        if self.config.key is None and records.rejected:
            self._number(records, labels, rows_before)
        result.events += [(p, e) for p, e in records.rejected if only is None or e.key in only]
        if work.kind != "messages":
            result.labels = labels
            if records.rejected:
                result.labels = np.full(size(work.items), REJECTED, np.int64)
                result.labels[records.positions] = labels

    def _rebuilt(self, key: Hashable, earlier: Journal) -> Generator[bool, None, Task]:
        """The task as it was before the present work."""
        spare = Partition(self.config, self.load)
        spare.is_guarded = self.is_guarded = True
        for work in earlier():
            yield from spare.applying(work, Result(), {key}, None)
        return self._install(spare._activate(key))

    @staticmethod
    def _number(records: Records, labels: NDArray[np.int64], first_row: int) -> None:
        """Give input that never reached the one model the number of the row that came next."""
        learned = np.asarray(records.positions)[labels != REJECTED]
        records.rejected = [
            (position, dataclasses.replace(event, row=first_row + int(learned.searchsorted(position))))
            for position, event in records.rejected
        ]

    def _obey(self, command: Command, now: float, result: Result) -> None:
        key, task = command.key, self.find(command.key)
        common: dict[str, Any] = {"row": 0 if task is None else task.rows, "key": key, "time": moment(now)}
        event: Event = Forgotten(topic=command.subject, **common)
        overdue: list[Event] = []
        if command.verb == "forget" and command.subject is None:
            self._remove(key)
            self.changed.pop(key, None)
            self.forgotten.add(key)
            if self._own_model is not None:
                self._activate(None)
        elif task is None:  # a device that has sent no row
            if command.verb == "accept":
                event = Accepted(incident=command.subject, **common)
            elif command.verb == "mute":
                event = Muted(duration=command.duration, attribute=command.subject, **common)
        elif command.verb == "forget":
            self._install(task).latest.forget(command.subject)
        else:
            event = self._install(task).obey(command, now)
            if command.verb == "mute":
                overdue = task.overdue(task.corrections.muted(now), now)
            if self.config.states and (overdue or command.verb in ("name", "accept")):
                result.states.append(task.state())
        result.events += [(0, each) for each in (event, *overdue)]

    def replay(self, journal: Journal, only: Collection[Hashable] | None = None) -> None:
        """Bring the models, or those of `only` some keys, up to date with a journal, reporting nothing."""
        for n, work in enumerate(journal()):
            self.apply(work, only, functools.partial(lambda n: itertools.islice(journal(), n), n))

    def _spill(self) -> Iterator[bool]:
        while self._memory.is_exceeded:
            key, task = next(iter(self.tasks.items()))
            if key in self.changed or self.spills_all:
                self._spilled = self._spilled or Store()
                with self._spilled.transaction(sync=False):
                    self._spilled.save([task.snapshot()])
                self.changed[key] = task.heard
            self._remove(key)
            yield False

    def snapshots(self) -> Iterator[Snapshot]:
        """Those of the keys that have changed or gone since the last checkpoint."""
        yield from (Snapshot(key, 0.0, None) for key in self.forgotten)
        for key, heard in self.changed.items():
            if key in self.tasks:
                yield self.tasks[key].snapshot()
            elif self._spilled is not None:
                yield Snapshot(key, heard, self._spilled.load(key))

    def checkpointed(self, now: float) -> list[Hashable]:
        """The snapshots are stored. Drops idle keys from memory, and returns the others."""
        self.changed, self.forgotten, self._spilled, self.is_guarded = {}, set(), None, False
        for key, task in list(self.tasks.items()):
            task.adapter.drop_backup()
            if self.config.key is not None and task.heard < now - IDLE_SECONDS:
                self._remove(key)
        return list(self.tasks)


def _share_of(records: Records, rows: Any, key: Hashable, group: list[int] | None) -> Share:
    positions, times, measured = records.positions, records.times, records.measured
    if group is not None:
        rows, positions = take(rows, group), [positions[index] for index in group]
        times, measured = times and take(times, group), measured and take(measured, group)
    return Share(rows, positions, times, measured, records.updates.get(key, []), records.rejection)
