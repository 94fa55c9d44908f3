"""How many keys fit in memory, judged by weighing a model now and then."""

from __future__ import annotations

import gc
import random
import sys
import types
from collections import deque
from collections.abc import Hashable, Mapping

import numpy as np

from .task import Task

BUDGET_BYTES = 650 << 20
FEWEST_KEYS = 64
_ROWS_PER_WEIGHING = 2000
_SHARED = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)


class MemoryBudget:
    """`limit` is the number of keys to hold: the one given, or else as many as fit the budget."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit or 8 * FEWEST_KEYS
        self._is_fixed = limit is not None
        self._weights: deque[int] = deque(maxlen=16)
        self._owed = 1.0

    def update(self, tasks: Mapping[Hashable, Task], new_rows: int) -> None:
        if self._is_fixed or len(tasks) <= FEWEST_KEYS:
            return
        # Keys that started together also grow together, so a crowded partition is weighed more often.
        self._owed += new_rows / (_ROWS_PER_WEIGHING if len(tasks) < self.limit // 4 else 250)
        if self._owed >= 1:
            n_samples, self._owed = min(int(self._owed), 8), 0.0
            # A generator of our own, to leave the user's alone. The choice changes no result.
            for task in random.Random().sample(list(tasks.values()), n_samples):
                self._weights.append(deep_size(task.adapter.model))
            self.limit = max(FEWEST_KEYS, BUDGET_BYTES * len(self._weights) // sum(self._weights))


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
