"""The executor on Dask: a partition per worker. The store stays here, so workers need no shared disk."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import functools
import pickle
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from ...core.errors import import_extra
from ...io.store import Snapshot, Store
from ..config import Config, log
from ..runtime import batches, fields
from ..runtime.adapter import ModelFailure
from ..runtime.journal import decoded
from ..runtime.partition import Partition
from ..runtime.records import routes
from ..runtime.task import Task
from ..runtime.work import REJECTED, KeyState, Result, Work
from ..waiting import in_turns
from .worker import Lost, serve

T = TypeVar("T")
_WAIT_FOR_WORKERS = 60  # seconds
_PAUSED_SECONDS = 5  # for which a worker may be paused before its keys move on
_ATTEMPTS = 5


@dataclasses.dataclass(eq=False)
class _Shard:
    """Some keys, and the worker that has them. Until `ready`, it has yet to rebuild them."""

    address: str
    name: str = ""
    ready: bool = False
    keys: set[Hashable] = dataclasses.field(default_factory=set)
    is_guarded: bool = False


class DaskExecutor:
    """Workers learn their parts of one piece of work side by side, and all finish it before the next."""

    def __init__(self, config: Config, store: Store, client: Any) -> None:
        self._distributed = import_extra("distributed", "dask")
        self._dumps = import_extra("cloudpickle", "dask").dumps
        if not isinstance(client, self._distributed.Client):
            raise TypeError(f"client must be a dask.distributed.Client, not {client!r}")
        self.config, self.store, self.client = config, store, client
        self._shards: list[_Shard] = []
        self._homes: dict[Hashable, _Shard] = {}
        self._seq = 0

    def keys(self) -> Iterable[Hashable]:
        return self._homes

    def find(self, key: Hashable) -> Task | None:
        # From the store, because the caller doesn't await and so can't wait for a worker.
        partition = Partition(self.config, self.store.load)
        if key in self._homes:
            partition.replay(lambda: (work for _, work in decoded(self.store.journal())), {key})
        return partition.find(key)

    async def state(self, key: Hashable) -> KeyState | None:
        if key not in self._homes:
            return Partition(self.config, self.store.load).state(key)
        found: KeyState | None = await self._call(self._homes[key], "state", key)
        return found

    async def look(self, key: Hashable, function: Callable[[Task], Any]) -> Any:
        if key not in self._homes:
            return Partition(self.config, self.store.load).look(key, function)
        return await self._call(self._homes[key], "look", key, function)

    async def predict(self, key: Hashable, x: Any) -> int:
        if key not in self._homes:
            return Partition(self.config, self.store.load).predict(key, x)
        return int(await self._call(self._homes[key], "predict", key, x))

    async def apply(self, work: Work, seq: int) -> Result:
        self._seq, total = seq, Result()
        if not self._shards:
            self._shards = [_Shard(address) for address in await self._workers()]
        if not (work.has_rows or work.kind == "command"):
            return total
        by_key = await self._routes(work) if work.has_rows else {work.items[0]["key"]: [0]}
        if work.kind in ("rows", "batch"):
            total.labels = np.full(batches.size(work.items), REJECTED, np.int64)

        async def learn(shard: _Shard, keys: list[Hashable], new: list[Hashable]) -> None:
            positions = sorted({position for key in keys for position in by_key[key]})
            result = await self._call(shard, "apply", work.part(positions), set(keys), bring=new)
            result.events = [(positions[index], event) for index, event in result.events]
            result.heard = [
                each._replace(positions=[positions[index] for index in each.positions])
                for each in result.heard
            ]
            total.add(result)
            if total.labels is not None:
                total.labels[positions] = result.labels

        await _all(learn(shard, *keys) for shard, keys in self._place(by_key).items())
        return total

    async def _routes(self, work: Work) -> dict[Hashable, list[int]]:
        """The positions in the work that each key needs."""
        if work.kind != "messages" or fields.topic_key(self.config.key, False) is not None:
            return routes(self.config, work)
        # The key is inside the payload, and decoding is the workers' job.
        spans = [span.tolist() for span in np.array_split(np.arange(len(work.items)), len(self._shards))]
        found = await _all(self._call(s, "routes", work.part(span)) for s, span in zip(self._shards, spans))
        by_key: dict[Hashable, list[int]] = defaultdict(list)
        for span, part in zip(spans, found):
            for key, indices in part.items():
                by_key[key] += [span[index] for index in indices]
        return by_key

    def _place(self, keys: Iterable[Hashable]) -> dict[_Shard, tuple[list[Hashable], list[Hashable]]]:
        """Each shard's keys among these, and those of them that are new to it."""
        placed: dict[_Shard, tuple[list[Hashable], list[Hashable]]] = defaultdict(lambda: ([], []))
        for key in keys:
            if (shard := self._homes.get(key)) is None:
                shard = self._homes[key] = min(self._shards, key=lambda shard: len(shard.keys))
                shard.keys.add(key)
                placed[shard][1].append(key)
            placed[shard][0].append(key)
        return placed

    async def snapshots(self) -> AsyncIterator[Snapshot]:
        for part in await _all(self._call(shard, "snapshots") for shard in self._shards if shard.keys):
            async for snapshot in in_turns(part):
                yield snapshot

    async def checkpointed(self, now: float) -> None:
        async def prune(shard: _Shard) -> None:
            shard.is_guarded = False
            kept = await self._call(shard, "checkpointed", now)
            self._unplace(shard.keys - set(kept))

        await _all(prune(shard) for shard in self._shards if shard.keys)
        if self._shards:
            await self._use_idle_workers()

    def _unplace(self, keys: Iterable[Hashable]) -> None:
        for key in keys:
            self._homes.pop(key).keys.remove(key)

    async def _use_idle_workers(self) -> None:
        """Right after a checkpoint, moving a shard costs no replay."""
        for address in await self._workers():
            load = Counter(shard.address for shard in self._shards)
            if not load[address]:
                crowded = next((shard for shard in self._shards if load[shard.address] > 1), None)
                if crowded is None:
                    self._shards.append(_Shard(address))
                else:
                    await self._dismiss(crowded)
                    crowded.address = address

    async def _dismiss(self, shard: _Shard) -> None:
        if shard.ready and self.client.status == "running":
            with contextlib.suppress(Lost, OSError):
                await self._send(shard, "close", (), ())
        shard.ready = False

    async def close(self) -> None:
        await _all(self._dismiss(shard) for shard in self._shards)

    async def _call(self, shard: _Shard, method: str, *arguments: Any, bring: Iterable[Hashable] = ()) -> Any:
        """Call a shard's partition, on another worker and from the store if its own has died."""
        for _ in range(_ATTEMPTS):
            try:
                if not shard.ready:
                    await self._restore(shard, method)
                answer, unused = await self._send(shard, method, arguments, bring)
            except ModelFailure:
                shard.ready, shard.is_guarded = False, True
            except Lost as error:
                why = str(error) or "it has died"
                log.warning("Lost the worker at %s: %s. Its keys resume from the store.", shard.address, why)
                addresses, shard.ready = await self._workers(), False
                shard.address = min(addresses, key=Counter(s.address for s in self._shards).__getitem__)
            else:
                self._unplace(unused)
                return answer
        raise ConnectionError(
            f"{_ATTEMPTS} Dask workers in a row died on the same keys. Do they lack memory?"
        )

    async def _restore(self, shard: _Shard, before: str) -> None:
        """Replay the journal up to the point where the call named `before` belongs."""
        stop = self._seq + (before not in ("routes", "apply"))
        entries = [(seq, entry) for seq, entry in self.store.journal() if seq < stop] if shard.keys else []
        shard.name = uuid.uuid4().hex
        arguments = self.config, shard.keys, entries, shard.is_guarded
        await self._send(shard, "restore", arguments, shard.keys)
        shard.ready = True

    async def _send(
        self, shard: _Shard, method: str, arguments: tuple[Any, ...], bring: Iterable[Hashable]
    ) -> tuple[Any, list[Hashable]]:
        request = self._dumps((method, arguments, {key: self.store.load(key) for key in bring}))
        future = self.client.submit(serve, shard.name, request, workers=[shard.address], pure=False)
        running_at = time.monotonic()
        try:
            while True:
                try:
                    reply = await self._ask(future.result, timeout=0.5)
                    break
                except TimeoutError:
                    if future.status == "error":
                        raise
                    # A task that is pinned to a dead worker would wait for ever.
                    if (status := (await self._statuses()).get(shard.address)) is None:
                        raise Lost from None
                    if status == "running":
                        running_at = time.monotonic()
                    elif time.monotonic() - running_at > _PAUSED_SECONDS:
                        why = (
                            "Dask has paused it for lack of memory"
                            if status == "paused"
                            else f"it is {status}"
                        )
                        raise Lost(why) from None
                except self._distributed.KilledWorker:
                    raise Lost from None
                except self._distributed.client.FutureCancelledError as error:
                    raise ConnectionError(f"the Dask scheduler gave up our work: {error}") from None
        finally:
            future.release()
        answer, unused = pickle.loads(reply)
        return answer, unused

    async def _statuses(self) -> dict[str, str]:
        call = self.client.scheduler.identity
        found = await self._ask(functools.partial(self.client.sync, call), n_workers=-1)
        return {address: worker["status"] for address, worker in found["workers"].items()}

    async def _workers(self) -> list[str]:
        """Those that take work."""
        request = None
        for _ in range(_WAIT_FOR_WORKERS * 5):
            statuses = await self._statuses()
            if addresses := sorted(address for address in statuses if statuses[address] == "running"):
                return addresses
            if request is None:
                log.info("Waiting for a Dask worker%s.", " that isn't paused" * bool(statuses))
                request = self.client.submit(int, pure=False)  # an adaptive cluster grows only for a task
            await asyncio.sleep(0.2)
        raise ConnectionError(
            f"the Dask cluster has had no workers for {_WAIT_FOR_WORKERS} seconds"
            + ", except paused ones. Give them more memory, or lower keys_in_memory" * bool(statuses)
        )

    async def _ask(self, method: Callable[..., Any], **options: Any) -> Any:
        return await (method(**options) if self.client.asynchronous else asyncio.to_thread(method, **options))


async def _all(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but nothing is still running when an error is raised."""
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes  # type: ignore[return-value]
