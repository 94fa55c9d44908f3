"""How much memory the keys take, judged by weighing each model now and then. That changes no result."""

from __future__ import annotations

import gc
import sys
import time
import types
from collections.abc import Hashable
from typing import Any

import numpy as np

from .batches import bytes_per_row
from .task import Task

BUDGET_BYTES = 650 << 20
# Some of it is kept free for the batch in hand. A large model needs more, for its refits and for the gaps that
# it leaves in the heap as it comes and goes.
_LEAST_FREE, _MOST_FREE, _FREE_PER_BYTE = 0.25, 0.7, 20
_FIRST_WEIGHING, _LONGEST_GAP = 2 << 10, 8 << 20  # bytes of input
_SHARE_OF_TIME, _LEAST_CREDIT = 0.02, 0.002  # that weighing may take, and seconds
_YOUNG_ROWS = 1000
_SHARED = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)


class MemoryBudget:
    """With a `limit` on the number of keys, nothing is weighed."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._n_keys = self._total = 0
        self._young_weight = 0
        self._heavy: dict[Hashable, int] = {}  # the few weights that call for more than the least free room

    @property
    def _room(self) -> float:
        """For models."""
        free = _FREE_PER_BYTE * max(self._heavy.values()) if self._heavy else _LEAST_FREE * BUDGET_BYTES
        return BUDGET_BYTES - min(free, _MOST_FREE * BUDGET_BYTES)

    @property
    def is_exceeded(self) -> bool:
        if self._limit:
            return self._n_keys > self._limit
        return self._total > self._room and self._n_keys > 1

    def add(self, task: Task) -> None:
        self._n_keys += 1
        self._total += task.weight
        if _FREE_PER_BYTE * task.weight > _LEAST_FREE * BUDGET_BYTES:
            self._heavy[task.key] = task.weight

    def remove(self, task: Task) -> None:
        self._n_keys -= 1
        self._total -= task.weight
        self._heavy.pop(task.key, None)

    def update(self, task: Task, rows: Any, n_rows: int, seconds: float) -> None:
        """A task has learned some rows. It is weighed when its input has doubled, or it has worked for long."""
        if self._limit or not n_rows:
            return
        n_bytes = n_rows * max(bytes_per_row(rows), 100 * len(task.latest.values))
        task.fed[1] += n_bytes
        # A first fit may double a model.
        is_urgent = task.rows < _YOUNG_ROWS and self._total > self._room / 2
        task.weighing_credit += seconds * _SHARE_OF_TIME * (10 if is_urgent else 1)
        before, since, weighed, growth = task.fed
        is_due = (
            since >= max(min(before, _LONGEST_GAP), _FIRST_WEIGHING) or task.weighing_credit > _LEAST_CREDIT
        )
        if is_due or (not task.weight and task.rows > 8):
            began = time.perf_counter()
            weight = _weigh(task)
            task.fed = [before + since, 0, weight, min(max(weight - weighed, 0) / max(since, 1), 1)]
            task.weighing_credit = began - time.perf_counter()
        elif not task.weight:  # a model's first few small rows make no difference
            weight = self._young_weight = self._young_weight or _weigh(task)
        else:  # it is taken to grow as it last did
            weight = task.weight + int(growth * n_bytes)
        if weight != task.weight:
            self.remove(task)
            task.weight = weight
            self.add(task)


def _weigh(task: Task) -> int:
    return deep_size([task.adapter.model, task.latest])


def deep_size(root: object) -> int:
    """The bytes of an object and of all that it holds, code aside."""
    seen: set[int] = set()
    size, level = 0, [root]
    while level:
        fresh = {id(item): item for item in level if id(item) not in seen and not isinstance(item, _SHARED)}
        seen.update(fresh)
        size += sum(-(-sys.getsizeof(item) // 16) * 16 for item in fresh.values())
        level = gc.get_referents(*fresh.values())
        # The collector is told of neither an array's base nor keys that are all text.
        level += [item.base for item in fresh.values() if isinstance(item, np.ndarray)]
        level += [key for item in fresh.values() if isinstance(item, dict) for key in item]
    return size
