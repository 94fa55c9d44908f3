"""The latest examples, kept so that a new model can learn them."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from ..core.frames import column_length

_CHANGEABLE = (dict, list, set, np.ndarray)


class Lesson(NamedTuple):
    """The arguments of one learning call. `n_rows` is None for a single row."""

    x: Any
    y: Any
    extras: dict[str, Any]
    n_rows: int | None = None

    @classmethod
    def of_batch(cls, X: Any, y: Any, extras: dict[str, Any]) -> Lesson:
        n_rows = column_length(X) if isinstance(X, Mapping) else len(X)
        if y is not None and len(y) != n_rows:
            raise ValueError(f"X has {n_rows:,} rows, and y has {len(y):,}")
        return cls(X, y, extras, n_rows)

    @property
    def size(self) -> int:
        return 1 if self.n_rows is None else self.n_rows

    def tail(self, n_rows: int) -> Lesson:
        """A copy of the last rows, which later changes to the caller's data don't reach."""
        if self.n_rows is None:
            x = {k: copy.deepcopy(v) if isinstance(v, _CHANGEABLE) else v for k, v in self.x.items()}
            return Lesson(x, copy.copy(self.y), self.extras)
        start = max(self.n_rows - n_rows, 0)
        x, y, extras = copy.deepcopy([_rows_from(start, part) for part in self[:3]])
        return Lesson(x, y, extras, self.n_rows - start)


def _rows_from(start: int, data: Any) -> Any:
    if isinstance(data, Mapping):
        return {name: _rows_from(start, column) for name, column in data.items()}
    if isinstance(data, list | tuple | range | np.ndarray) or nw.dependencies.is_pandas_index(data):
        return data[start:]
    native = nw.from_native(data, allow_series=True, eager_only=True, pass_through=True)
    return data if native is data else native[start:].to_native()


class Recent:
    """The lessons that hold the last `limit` rows."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.lessons: deque[Lesson] = deque()
        self.n_rows = 0

    def add(self, lesson: Lesson) -> None:
        if self.limit and lesson.size:
            self.lessons.append(lesson.tail(self.limit))
            self.n_rows += self.lessons[-1].size
            while self.n_rows - self.lessons[0].size >= self.limit:
                self.n_rows -= self.lessons.popleft().size

    def last(self, n_rows: int) -> list[Lesson]:
        """Up to `n_rows` of the latest rows, oldest first."""
        wanted, lessons = min(n_rows, self.limit), []
        for lesson in reversed(self.lessons):
            if wanted <= 0:
                break
            lessons.append(lesson.tail(wanted))
            wanted -= lesson.size
        return lessons[::-1]
