"""What runs on a Dask worker: one partition, called by name."""

from __future__ import annotations

import pickle
from collections.abc import Hashable
from typing import Any

from ..config import Config
from ..runtime.partition import Partition
from ..runtime.records import routes
from ..runtime.work import Work

_PARTITIONS: dict[str, Partition] = {}


class Lost(Exception):
    """The worker is gone, or no longer has the partition."""


def serve(name: str, request: bytes) -> bytes:
    """Call a method of the partition `name`, which finds the snapshots that it needs in the request.

    The reply has the answer, when the partition's next timer is due, how many keys it may hold, and which of
    the request's keys it has no use for. Both travel as bytes, since Dask would walk through every row.
    """
    method, arguments, snapshots = pickle.loads(request)
    if method == "restore":
        _PARTITIONS[name] = Partition(arguments[0], snapshots.get)
    if (partition := _PARTITIONS.get(name)) is None:
        raise Lost
    partition.load = snapshots.get
    answer: Any = None
    match method:
        case "restore":
            _restore(partition, *arguments)
        case "routes":
            answer = routes(partition.config, *arguments)
        case "snapshots":
            answer = list(partition.snapshots(*arguments))
        case "close":
            del _PARTITIONS[name]
        case _:
            answer = getattr(partition, method)(*arguments)
    partition.load = lambda key: None
    unused = [key for key in snapshots if key not in partition.tasks]
    return pickle.dumps((answer, partition.next_due, partition.memory.limit, unused))


def _restore(
    partition: Partition, config: Config, keys: set[Hashable], done: list[bytes], unswept: list[bytes]
) -> None:
    partition.replay(done, keys)
    for entry in unswept:
        partition.apply(Work.from_bytes(entry), keys)
