"""Whoever does the learning: here, this process. `workers.py` has the same on Dask."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol

from ...io.store import Snapshot, Store
from ..config import Config
from ..runtime.adapter import Adapter
from ..runtime.partition import Partition
from ..runtime.task import Task
from ..runtime.work import Outage, Result, Work


class Executor(Protocol):
    """One or more partitions. The methods are `Partition`'s."""

    @property
    def next_due(self) -> float: ...

    @property
    def keys(self) -> Iterable[Hashable]:
        """The keys in memory."""

    def holds(self, key: Hashable) -> bool: ...

    @property
    def limit(self) -> int:
        """How many keys a partition may hold."""

    @property
    def size(self) -> int:
        """How many keys the fullest partition holds."""

    def find(self, key: Hashable) -> Task | None: ...

    async def apply(self, work: Work, seq: int) -> Result: ...

    async def sweep(self, now: float, outages: Sequence[Outage], wake: list[Hashable]) -> Result: ...

    async def predict(self, key: Hashable, x: Any) -> int: ...

    async def snapshots(self, outages: Sequence[Outage]) -> list[Snapshot]: ...

    async def evict(self, now: float, outages: Sequence[Outage]) -> dict[Hashable, float]: ...

    async def close(self) -> None: ...


class LocalExecutor:
    def __init__(self, config: Config, store: Store) -> None:
        self.partition = Partition(config, store.load)

    def adopt(self, model: Any) -> None:
        """Make the user's own object the one model, with whatever the store has learned for it."""
        config, task = self.partition.config, self.partition.find(None)
        if task is None:
            task = Task(config, None, model)
        else:
            vars(model).update(vars(task.adapter.model))
            task.adapter = Adapter(model)
        self.partition.tasks[None] = task
        self.partition.sweep(float("-inf"), (), [None])

    @property
    def next_due(self) -> float:
        return self.partition.next_due

    @property
    def keys(self) -> Iterable[Hashable]:
        return self.partition.tasks

    def holds(self, key: Hashable) -> bool:
        return key in self.partition.tasks

    @property
    def limit(self) -> int:
        return self.partition.memory.limit

    @property
    def size(self) -> int:
        return len(self.partition.tasks)

    def find(self, key: Hashable) -> Task | None:
        return self.partition.find(key)

    async def apply(self, work: Work, seq: int) -> Result:
        return self.partition.apply(work)

    async def sweep(self, now: float, outages: Sequence[Outage], wake: list[Hashable]) -> Result:
        return self.partition.sweep(now, outages, wake)

    async def predict(self, key: Hashable, x: Any) -> int:
        return self.partition.predict(key, x)

    async def snapshots(self, outages: Sequence[Outage]) -> list[Snapshot]:
        snapshots: list[Snapshot] = []
        pending = self.partition.snapshots(outages)
        while len(some := list(itertools.islice(pending, 50))) == 50:
            snapshots += some
            await asyncio.sleep(0)  # thousands of models take seconds, and the loop has other work
        return snapshots + some

    async def evict(self, now: float, outages: Sequence[Outage]) -> dict[Hashable, float]:
        return self.partition.evict(now, outages)

    async def close(self) -> None:
        pass
