"""One way to teach any model a batch: ours, River's, or a pipeline of both."""

from __future__ import annotations

import contextlib
import copy
import numbers
import pickle
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from river import base, compose

from ...base import Clusterer, Detector, Model
from ...cluster import KModes
from ...cluster.catstream import CatStream, CatStreamView
from ...compose.extras import accepted
from ...compose.parts import parts
from ...core.encoder import MAX_ATTRIBUTES
from ...core.errors import RowError
from ...core.frames import as_rows
from ...core.table import FEWEST_ROWS
from ...evolution import Cluster, Event
from ...evolution.naming import named_clusters
from ...methods.catstream.parameters import MOST_STATES
from ...methods.coded import CodedEngine
from . import batches
from .work import REJECTED

_REDO_ROWS = 512
_LONGEST_REASON = 500


class ModelFailure(Exception):
    """A model raised an error that may have left it half way through a row, and there is no backup."""


def cause(error: BaseException) -> str:
    text = (
        str(error) if isinstance(error, RowError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    )
    return text[:_LONGEST_REASON]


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


def warm_up(model: object) -> None:
    """Load the compiled code that a model needs. That takes long enough for someone to kill the process."""
    rows = [{"state": "ab"[row // 300], "level": row % 7 / 3} for row in range(400)]
    for part in parts(model):
        if isinstance(part, Model) and isinstance(part._engine, CodedEngine):
            spare = CatStream() if isinstance(part, CatStreamView) else KModes(2, window_size=100)
            spare.learn_many(rows[:200])
            for row in rows[200:]:
                spare.learn_one(row)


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
        self.predicts = isinstance(_last_step(model), base.Clusterer)
        self._method = "update" if isinstance(model, Detector) else "learn_one"
        self._takes_time = bool(accepted(getattr(model, self._method), {"t": None}))
        self._find_ours()
        self.drop_backup()

    def _find_ours(self) -> None:
        self.ours: list[Model[Any]] = [part for part in parts(self.model) if isinstance(part, Model)]
        self._coded: list[Any] = [model for model in self.ours if isinstance(model._engine, CodedEngine)]

    def drop_backup(self) -> None:
        """The backup is the model as it was, and `_redo` is what it has learned since."""
        self._backup: bytes | None = None
        self._redo: list[tuple[Any, list[float] | None]] = []
        self._n_redo = 0

    def become(self, other: Any) -> None:
        """Take on the state of a twin. The user may hold the model, or any of its steps, so these stay in place."""
        own, theirs = list(parts(self.model)), list(parts(other))
        pairs = (
            list(zip(own, theirs))
            if list(map(type, own)) == list(map(type, theirs))
            else [(self.model, other)]
        )
        for part, twin in pairs:
            fields = vars(twin)
            if (
                len(list(parts(twin))) > 1
            ):  # wherever it refers to a step of the twin's, it must refer to ours
                fields = copy.deepcopy(fields, {id(each): ours for ours, each in pairs})
            vars(part).clear()
            vars(part).update(fields)
        self._find_ours()

    def open_incidents(self) -> list[int]:
        return [number for model in self.ours for number in model.open_incidents]

    def predict(self, x: Any) -> int:
        if not self.predicts:
            return -1
        try:
            label = self.model.predict_one(x)
        except NotImplementedError:  # River's ODAC only learns
            return -1
        return int(label) if type(label) is int or isinstance(label, numbers.Integral) else -1

    def clusters(self) -> dict[int, Cluster]:
        return named_clusters(self.ours[-1].clusters, self.names) if self.ours else {}

    @property
    def names(self) -> Mapping[int, str]:
        return self.ours[-1]._engine.lineage.names if self.ours else {}

    def name(self, cluster: int, text: str) -> None:
        names = {**self.names, cluster: text}
        self.ours[-1]._engine.lineage.names = {id: name for id, name in names.items() if name}

    def attributes(self) -> list[Hashable] | None:
        """Those that the model has seen, or None if it doesn't say."""
        return (
            [name for model in self._coded for name in model._engine.encoder.slots] if self._coded else None
        )

    def limits(self, *, has_grown: bool) -> list[tuple[str, int, str]]:
        """What the model has as many of as it can hold, that number, and the effect."""
        reached = []
        for model in self._coded:
            if len(model._engine.encoder.slots) >= MAX_ATTRIBUTES:
                reached.append(
                    ("attributes", MAX_ATTRIBUTES, "further ones are left out until others stop coming")
                )
            if has_grown and isinstance(model, CatStreamView) and len(model.clusters) >= MOST_STATES:
                reached.append(("clusters", MOST_STATES, "no further state gets a cluster of its own"))
        return reached

    def learn(
        self,
        batch: Any,
        times: list[float] | None,
        on_reject: Callable[[int], None] | None,
        *,
        is_guarded: bool,
    ) -> Outcome:
        """Predict, then learn, each row. A bad row is left out and its neighbours are learned.

        An error that may have harmed the model is undone if it `is_guarded`, and is otherwise a `ModelFailure`.
        """
        outcome = Outcome(np.empty(batches.size(batch), np.int64), [], [])
        self._on_reject, self._is_guarded = on_reject, is_guarded
        if not is_guarded and self._backup is not None:
            self.drop_backup()
        self._learn(batch, times if self.ours else None, 0, outcome)
        return outcome

    def _learn(self, batch: Any, times: list[float] | None, start: int, outcome: Outcome) -> None:
        model, size = self.model, batches.size(batch)
        if size < FEWEST_ROWS or not isinstance(model, Clusterer | Detector):
            self._learn_rows(batch if type(batch) is list else as_rows(batch), times, start, outcome)
            return
        first, own_times = model.n_rows, times and times[start : start + size]
        t = None if own_times is None else np.array(own_times)
        self._back_up()
        try:
            if isinstance(model, Clusterer):
                outcome.labels[start : start + size] = model.predict_learn_many(batch, t)
            else:
                model.update_many(batch, t)
                outcome.labels[start : start + size] = -1
        except Exception as error:  # once nothing has been learned, halving finds the bad rows
            self._undo(error)
            self._learn(batches.take(batch, slice(size // 2)), times, start, outcome)
            self._learn(batches.take(batch, slice(size // 2, size)), times, start + size // 2, outcome)
        else:
            outcome.events.extend((start + min(max(e.row - first, 0), size - 1), e) for e in model.events)
            self._note(batch, own_times)

    def _learn_rows(self, rows: list[Any], times: list[float] | None, start: int, outcome: Outcome) -> None:
        learn, times = getattr(self.model, self._method), times if self._takes_time and times else None
        # A step's events stay the same object for as long as the pipeline doesn't reach that step.
        engines = [part._engine for part in self.ours]
        seen = [engine.events if engine.events else None for engine in engines]
        for index, row in enumerate(rows, start):
            if self._is_guarded:
                self._back_up()
            try:
                outcome.labels[index] = self.predict(row)
                learn(row) if times is None else learn(row, t=times[index])
            except Exception as error:
                self._undo(error)
                outcome.labels[index] = REJECTED
                outcome.rejections.append((index, cause(error)))
                if self._on_reject is not None:
                    self._on_reject(index)
                engines = [part._engine for part in self.ours]
                seen = [engine.events if engine.events else None for engine in engines]
                continue
            if self._is_guarded:
                self._note([row], times and [times[index]])
            for step, engine in enumerate(engines):
                if engine.events and engine.events is not seen[step]:
                    seen[step] = engine.events
                    outcome.events.extend((index, event) for event in engine.events)

    def _back_up(self) -> None:
        if self._is_guarded and (self._backup is None or (self._backup and self._n_redo > _REDO_ROWS)):
            self.drop_backup()
            self._backup = b""
            with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
                self._backup = pickle.dumps(self.model)

    def _note(self, batch: Any, times: list[float] | None) -> None:
        if self._backup:
            self._redo.append((batch, times))
            self._n_redo += batches.size(batch)

    def _undo(self, error: Exception) -> None:
        if isinstance(error, RowError) and isinstance(
            self.model, Model
        ):  # ours refuse a row before they change
            return
        if not self._is_guarded:
            raise ModelFailure(cause(error)) from error
        if self._backup:
            twin = Adapter(pickle.loads(self._backup))
            for batch, times in self._redo:
                twin.learn(batch, times, None, is_guarded=False)
            self.become(twin.model)
            if self._redo:
                self.drop_backup()
