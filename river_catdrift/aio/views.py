"""Looking at models: a processor's, or those in a store that another process may be writing."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

from ..core import state
from ..evolution import Cluster, Silent
from ..evolution.zones import in_zone
from ..io.store import Store
from .runtime.commands import Command
from .runtime.coordinator import Progress
from .runtime.fields import as_key
from .runtime.format1 import migrate_monitor
from .runtime.journal import decoded
from .runtime.partition import Partition
from .runtime.records import Records
from .runtime.settings import can_replay, stored_config
from .runtime.task import Task
from .runtime.work import KeyState, Work
from .sinks.sink import identified


class Clusters(dict[int, Cluster]):
    """Clusters by id. It can be awaited, like the answer to any other query."""

    def __await__(self) -> Generator[None, None, Self]:
        yield from ()
        return self


class Models(Mapping[Hashable, Any]):
    """Models by key. One that is on disk is read each time that it is asked for, so memory stays flat."""

    def __init__(
        self,
        keys: Callable[[], Iterable[Hashable]],
        find: Callable[[Hashable], Task | None],
        silences: Callable[[], list[Silent]],
        store: Store,
    ) -> None:
        self._keys, self._find, self._silences, self._store = keys, find, silences, store

    def __iter__(self) -> Iterator[Hashable]:
        return iter(dict.fromkeys(self._keys()))

    def __len__(self) -> int:
        return len(set(self._keys()))

    def __getitem__(self, key: Hashable) -> Any:
        task = self.task(key)
        task.stamp()
        return task.adapter.model

    def task(self, key: Hashable) -> Task:
        task = self._find(None if key is None else as_key("key", key))
        if task is None:
            raise KeyError("there is a model per key, so name one of keys()" if key is None else key)
        return task

    def clusters(self, key: Hashable) -> Clusters:
        return Clusters(self.task(key).adapter.clusters())

    def silences(self) -> list[Silent]:
        """A `Silent` event for each key, and each topic of bare values, that is silent now."""
        return self._silences()

    def recent(self, type: str) -> list[dict[str, Any]]:
        """A state folder's last 1,000 events of a type that docs/state.md lists, as JSON, oldest first."""
        return [identified(event) for event in self._store.events(type)]

    def state(self, key: Hashable) -> KeyState:
        task = self.task(key)
        return task.state(silent=any(e.key == task.key and e.topic is None for e in self._silences()))

    def predict(self, key: Hashable, x: Any) -> int:
        task = self._find(key)
        return -1 if task is None else task.adapter.predict(x)


class StoredModels(Models):
    """The models in a state folder, by key, as they were when this was opened. A service may be running.

    Without a key, the one model is under None. Opening a store unpickles it, so open only ones you trust.

    Attributes
    ----------
    progress
        Has the counts: `rows`, `rejected` and `drifts`.
    timezone
        The zone that the last run was given.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._store = store = Store(folder, read_only=True)
        try:
            self._config = stored_config(store)
            self.progress = Progress.load(store)
            # What the service hasn't got through may be what ended it. And without the user's decoder, the last
            # snapshots are all that we can read.
            entries = store.journal() if can_replay(store) else ()
            self._entries = [(seq, entry) for seq, entry in entries if seq <= self.progress.seq]
            self.timezone = self._config.form.zone
            newest = self._keys_in_journal()
            keys = [key for key in {**newest, **dict.fromkeys(store.keys())} if newest.get(key, True)]
        except BaseException:
            store.close()
            raise
        self._stored, self._behind = Partition(self._config, store.load), set(newest)
        self._replayed: dict[Hashable, Partition] = {}
        super().__init__(lambda: keys, self._up_to_date, functools.cache(self._open_silences), store)

    def _journal(self) -> Iterator[Work]:
        return (work for _, work in decoded(self._entries))

    def _keys_in_journal(self) -> dict[Hashable, bool]:
        """The one that came last first, each with whether it is there at the end."""
        keys: dict[Hashable, bool] = {}
        for work in self._journal():
            if work.has_rows:
                records = Records(self._config, work)
                for key, group in records.groups().items():
                    if group != [] or any(update.kind != "offline" for update in records.updates[key]):
                        keys.pop(key, None)
                        keys[key] = True
            elif work.kind == "command":
                command = Command(**work.items[0])
                if command.verb == "forget" and command.subject is None:
                    keys[command.key] = False
                elif command.key not in keys and self._store.load(command.key) is not None:
                    keys[command.key] = True
        return dict(reversed(keys.items()))

    def _open_silences(self) -> list[Silent]:
        if self._store.note("monitor") is None:
            return migrate_monitor(self._store).silences()
        return [in_zone(state.unpack(event), self.timezone) for event in self._store.values("silences")]

    def prepare(self, keys: Iterable[Hashable]) -> None:
        """Replay the journal for these keys alone, which is quicker if only a few will be looked at."""
        if wanted := self._behind.intersection(keys):
            partition = Partition(self._config, self._store.load)
            partition.replay(self._journal, wanted)
            self._replayed |= dict.fromkeys(wanted, partition)
            self._behind -= wanted

    def _up_to_date(self, key: Hashable) -> Task | None:
        if key in self._behind:
            self.prepare(self._behind)
        return self._replayed.get(key, self._stored).find(key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()
