"""Looking at models: a processor's, or those in a store that another process may be writing."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

from ..core.errors import StateError
from ..core.stamps import TimeFormat
from ..evolution import Cluster, Silent
from ..io.store import Store
from .config import Config
from .runtime.coordinator import Progress
from .runtime.fields import as_key
from .runtime.partition import Partition
from .runtime.records import Records
from .runtime.task import Task
from .runtime.work import Work
from .sinks.sink import identified


class Clusters(dict[int, Cluster]):
    """Clusters by id. It can be awaited, like the answer to any other query."""

    def __await__(self) -> Generator[None, None, Self]:
        yield from ()
        return self


class Models(Mapping[Hashable, Any]):
    """Models by key. One that is on disk is read each time that it is asked for, so memory stays flat."""

    def __init__(
        self, keys: Callable[[], Iterable[Hashable]], find: Callable[[Hashable], Task | None]
    ) -> None:
        self._keys, self._find = keys, find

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
        """A `Silent` event for each key that is silent now."""
        return [event for key in self if (event := self.task(key).silence()) is not None]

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
        self._store = Store(folder, read_only=True)
        self._record = self._store.note("plan")
        if self._record is None:
            self._store.close()
            raise StateError(f"the store in {folder} is empty: no service has started on it")
        self.progress = Progress(**self._store.note("progress", {}))
        form = TimeFormat(*self._record.get("times", ()))
        self.timezone = form.zone
        self._config = Config(self._store.note("blank"), **self._record["fields"], form=form)
        # Without the user's decoder, the last snapshots are all that we can read.
        self._journal = [] if self._record["own_decoder"] else [entry for _, entry in self._store.journal()]
        newest = [key for entry in self._journal for key in self._keys_in(Work.from_bytes(entry))]
        keys = dict.fromkeys([*reversed(newest), *self._store.keys()])
        self._fleet, self._behind = Partition(self._config, self._store.load), set(keys)
        super().__init__(lambda: keys, self._up_to_date)

    def _keys_in(self, work: Work) -> Iterable[Hashable]:
        return (
            () if work.kind in ("tick", "rejected") else Records(self._config, work, lambda key: {}).groups()
        )

    def prepare(self, keys: Iterable[Hashable]) -> None:
        """Replay the journal for these keys alone, which is quicker if only a few will be looked at."""
        wanted = self._behind.intersection(keys)
        partition = Partition(self._config, self._store.load)
        partition.replay(self._journal, None if wanted == self._behind else wanted)
        self._fleet.tasks |= partition.tasks
        self._behind -= wanted

    def _up_to_date(self, key: Hashable) -> Task | None:
        if key in self._behind:
            self.prepare(self._behind)
        return self._fleet.find(key)

    def recent(self, type: str) -> list[dict[str, Any]]:
        """The last 1,000 events of type "drift", "recovered", "silent" or "rejected", as JSON, oldest first."""
        return [identified(event) for event in self._store.events(type)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()
