"""One way to teach any model a batch: ours, River's, or a pipeline of both."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from river import base, compose

from ...base import Clusterer, Detector, Model
from ...compose.extras import accepted
from ...compose.parts import parts
from ...core.errors import RowError
from ...core.frames import as_rows
from ...core.table import FEWEST_ROWS
from ...evolution import Cluster, Event
from . import batches
from .work import REJECTED

# What River's models raise at a value that they can't take.
_BAD_ROW = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    AssertionError,
    RecursionError,
)


def check_model(model: object) -> None:
    if isinstance(model, type):
        raise TypeError(f"model must be an instance: write {model.__name__}(), not {model.__name__}")
    last = _last_step(model)
    holds_ours = any(isinstance(part, Model) for part in parts(model))
    if isinstance(last, base.Classifier | base.Regressor) or (
        isinstance(last, base.Wrapper) and last._supervised
    ):
        raise TypeError(f"model must learn without a target, and {type(last).__name__} needs one")
    if not (isinstance(last, base.Clusterer) or holds_ours):
        raise TypeError(
            "model must be a River clusterer, a detector from river_catdrift.drift, or a pipeline that "
            f"holds one, not a {type(model).__name__}"
        )


def _last_step(model: object) -> object:
    return list(model.steps.values())[-1] if isinstance(model, compose.Pipeline) else model


class Outcome(NamedTuple):
    """Each row's label, and the events and the reasons for rejection, each with its row's index."""

    labels: NDArray[np.int64]
    events: list[tuple[int, Event]]
    rejections: list[tuple[int, str]]


class Adapter:
    """A model, with `ours`: the models of this package that it is or holds."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.ours: list[Model[Any]] = [part for part in parts(model) if isinstance(part, Model)]
        self.predicts = isinstance(_last_step(model), base.Clusterer)

    def predict(self, x: Any) -> int:
        if not self.predicts:
            return -1
        try:
            label = self.model.predict_one(x)
        except NotImplementedError:  # River's ODAC only learns
            return -1
        return int(label) if type(label) is int or isinstance(label, numbers.Integral) else -1

    def clusters(self) -> dict[int, Cluster]:
        return self.ours[-1].clusters if self.ours else {}

    def learn(self, batch: Any, times: list[float] | None) -> Outcome:
        """Predict, then learn, each row. A bad row is left out and its neighbours are learned."""
        outcome = Outcome(np.full(batches.size(batch), -1, np.int64), [], [])
        self._learn(batch, times if self.ours else None, 0, outcome)
        return outcome

    def _learn(self, batch: Any, times: list[float] | None, start: int, outcome: Outcome) -> None:
        model, size = self.model, batches.size(batch)
        if size < FEWEST_ROWS or not isinstance(model, Clusterer | Detector):
            self._learn_rows(as_rows(batch), times, start, outcome)
            return
        first, t = model.n_rows, None if times is None else np.array(times[start : start + size])
        try:
            if isinstance(model, Clusterer):
                outcome.labels[start : start + size] = model.predict_learn_many(batch, t)
            else:
                model.update_many(batch, t)
        except RowError:  # nothing was learned, so halving finds the bad rows
            self._learn(batches.take(batch, slice(size // 2)), times, start, outcome)
            self._learn(batches.take(batch, slice(size // 2, size)), times, start + size // 2, outcome)
        else:
            outcome.events.extend((start + min(max(e.row - first, 0), size - 1), e) for e in model.events)

    def _learn_rows(self, rows: list[Any], times: list[float] | None, start: int, outcome: Outcome) -> None:
        model = self.model
        learn = model.update if isinstance(model, Detector) else model.learn_one
        times = times if times and accepted(learn, {"t": None}) else None
        bad_row = RowError if isinstance(model, Model) else _BAD_ROW
        # A step's events stay the same object for as long as the pipeline doesn't reach that step.
        engines = [part._engine for part in self.ours]
        seen = [engine.events if engine.events else None for engine in engines]
        for index, row in enumerate(rows, start):
            try:
                label = self.predict(row)
                learn(row) if times is None else learn(row, t=times[index])
            except bad_row as error:
                label = REJECTED
                reason = str(error) if isinstance(error, RowError) else f"{type(error).__name__}: {error}"
                outcome.rejections.append((index, reason))
            outcome.labels[index] = label
            for step, engine in enumerate(engines):
                if engine.events and engine.events is not seen[step]:
                    seen[step] = engine.events
                    outcome.events.extend((index, event) for event in engine.events)
