"""What every method's engine offers to the public classes."""

from __future__ import annotations

import abc
import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.values import Row
from ..evolution import Cluster, ClusterEvent, Drift, Event, Lineage, Recovered, Window

MAX_DRIFTS = 100


class Engine(abc.ABC):
    """A method's state and logic.

    A call that raises `RowError` has changed nothing. Predicting never changes anything. Rows give the same
    model whether they come one by one or in batches of any size.
    """

    def __init__(self) -> None:
        self.events: list[Event] = []  # since the start of the last learning call; the caller clears it
        self.drifts: deque[Drift] = deque(maxlen=MAX_DRIFTS)
        self.n_drifts = 0
        self.lineage = Lineage()

    @property
    @abc.abstractmethod
    def n_rows(self) -> int:
        """The number of rows learned, buffered ones included."""

    @abc.abstractmethod
    def learn_one(self, x: Row, t: float = math.nan) -> None:
        """`t` is in seconds since 1970, or NaN."""

    @abc.abstractmethod
    def predict_one(self, x: Row) -> int: ...

    @abc.abstractmethod
    def predict_learn_many(self, X: Any, t: Any = None) -> NDArray[np.int64]:
        """`t` is as the user gave it: None, or a time for each row."""

    @abc.abstractmethod
    def predict_many(self, X: Any) -> NDArray[np.int64]: ...

    @abc.abstractmethod
    def clusters(self) -> dict[int, Cluster]: ...

    def open_window(self) -> Window | None:
        return None

    def report(self, *events: Event) -> None:
        for event in events:
            self.events.append(event)
            if isinstance(event, Drift):
                self.drifts.append(event)
                self.n_drifts += 1
            elif isinstance(event, Recovered):
                self.lineage.add_recovery(event)
            elif isinstance(event, ClusterEvent):
                self.lineage.events.append(event)
