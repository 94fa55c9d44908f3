"""What runs on a Dask worker: one partition, called by name."""

from __future__ import annotations

import pickle
from typing import Any

from ..runtime.adapter import ModelFailure
from ..runtime.journal import decoded
from ..runtime.partition import Partition
from ..runtime.records import routes

_PARTITIONS: dict[str, Partition] = {}


class Lost(Exception):
    """The worker is gone, or no longer has the partition."""


def serve(name: str, request: bytes) -> bytes:
    """Call a method of the partition `name`. The request brings the snapshots of the keys that are new to it.

    Both it and the answer travel as bytes, since Dask would walk through every row.
    """
    method, arguments, snapshots = pickle.loads(request)
    if method == "restore":
        _PARTITIONS[name] = Partition(arguments[0], snapshots.get)
    if (partition := _PARTITIONS.get(name)) is None:
        raise Lost
    partition.load = snapshots.get
    partition.spills_all = True  # since the store is out of reach
    answer: Any = None
    try:
        match method:
            case "restore":
                _, keys, entries, partition.is_guarded = arguments
                partition.replay(lambda: (work for _, work in decoded(entries)), keys)
                partition.bring(keys)
            case "routes":
                answer = routes(partition.config, *arguments)
            case "snapshots":
                answer = list(partition.snapshots())
            case "close":
                del _PARTITIONS[name]
            case _:
                answer = getattr(partition, method)(*arguments)
    except ModelFailure:  # only the reader has the journal to rebuild the model from
        del _PARTITIONS[name]
        raise
    partition.load = lambda key: None
    return pickle.dumps((answer, [key for key in snapshots if not partition.holds(key)]))
