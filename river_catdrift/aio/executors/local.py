"""Where the learning is done: here, in this process. `dask.py` has the same on workers."""

from __future__ import annotations

import threading
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Iterator
from typing import Any, Protocol

from ...io.store import Snapshot, Store
from ..config import Config
from ..runtime.journal import Journal
from ..runtime.partition import Partition
from ..runtime.task import Task
from ..runtime.work import KeyState, Result, Work
from ..waiting import in_thread, in_turns, outlasting


class Executor(Protocol):
    """One or more partitions. The methods are `Partition`'s."""

    def keys(self) -> Iterable[Hashable]: ...

    def find(self, key: Hashable) -> Task | None: ...

    async def apply(self, work: Work, seq: int) -> Result: ...

    async def predict(self, key: Hashable, x: Any) -> int: ...

    async def state(self, key: Hashable) -> KeyState | None: ...

    async def look(self, key: Hashable, function: Callable[[Task], Any]) -> Any: ...

    def snapshots(self) -> AsyncIterator[Snapshot]: ...

    async def checkpointed(self, now: float) -> None: ...

    async def close(self) -> None: ...


class LocalExecutor:
    """A long step is taken in a thread, so that the event loop goes on. Queries wait for its end."""

    def __init__(self, config: Config, store: Store, journal: Journal) -> None:
        self.partition, self._journal = Partition(config, store.load), journal
        self._idle = threading.Event()  # unless a thread has the partition
        self._idle.set()

    def keys(self) -> Iterable[Hashable]:
        self._idle.wait()
        return self.partition.keys()

    def find(self, key: Hashable) -> Task | None:
        self._idle.wait()
        return self.partition.find(key)

    async def apply(self, work: Work, seq: int) -> Result:
        result = Result()
        steps = self.partition.applying(work, result, None, lambda: self._journal.works(seq))
        async for is_long in in_turns(steps):
            while is_long:
                self._idle.clear()
                is_long = await outlasting(in_thread(self._step, steps))
        return result

    def _step(self, steps: Iterator[bool]) -> bool:
        try:
            return next(steps, False)
        finally:
            self._idle.set()

    async def predict(self, key: Hashable, x: Any) -> int:
        return self.partition.predict(key, x)

    async def state(self, key: Hashable) -> KeyState | None:
        return self.partition.state(key)

    async def look(self, key: Hashable, function: Callable[[Task], Any]) -> Any:
        return self.partition.look(key, function)

    def snapshots(self) -> AsyncIterator[Snapshot]:
        return in_turns(self.partition.snapshots())

    async def checkpointed(self, now: float) -> None:
        self.partition.checkpointed(now)

    async def close(self) -> None:
        pass
