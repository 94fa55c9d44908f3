"""The River face that all our clusterers and detectors share."""

from __future__ import annotations

import abc
import copy
import functools
import html
import inspect
import math
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, Generic, Self, TypeVar

from river import base

from .core import state
from .core.frames import labels_like
from .core.times import seconds, seconds_of
from .core.values import Row
from .evolution import Cluster, Drift, Event, Lineage, notebook, tables
from .evolution.naming import named_clusters
from .evolution.tables import Library
from .methods.engine import Engine

E = TypeVar("E", bound=Engine)


class Model(base.Base, abc.ABC, Generic[E]):
    """A view of an engine. Subclasses store their arguments, then call `_start`."""

    _mutable: ClassVar[frozenset[str]] = frozenset()
    _engine: E

    @abc.abstractmethod
    def _check_arguments(self) -> None:
        """Raise a ValueError that names the first bad argument."""

    @abc.abstractmethod
    def _new_engine(self) -> E: ...

    def _start(self) -> None:
        self._check_arguments()
        self._engine = self._new_engine()

    @property
    def n_rows(self) -> int:
        """The number of rows learned."""
        return self._engine.n_rows

    @property
    def clusters(self) -> dict[int, Cluster]:
        """The clusters by id."""
        return named_clusters(self._engine.clusters(), self._engine.lineage.names)

    @property
    def events(self) -> tuple[Event, ...]:
        """Everything that happened during the last learning call, in order."""
        return tuple(self._engine.events)

    @property
    def drift_detected(self) -> bool:
        """Whether the last learning call found a drift."""
        events = self._engine.events
        return bool(events) and any(isinstance(event, Drift) for event in events)

    @property
    def drifts(self) -> list[Drift]:
        """The last 100 drifts, oldest first."""
        return list(self._engine.drifts)

    @property
    def open_incidents(self) -> tuple[int, ...]:
        """The `incident` of each drift that is neither over, nor the new normal, nor routine."""
        return ()

    @property
    def n_drifts(self) -> int:
        """The number of drifts found so far."""
        return self._engine.n_drifts

    @property
    def lineage(self) -> Lineage:
        """How the clusters evolved."""
        return self._engine.lineage.with_current(self._engine.open_window())

    def to_frame(self, table: str = "clusters", library: Library = "pandas") -> Any:
        """What the model knows, as a flat frame.

        Parameters
        ----------
        table
            "clusters", "drifts", or for the default method "findings" or "attributes". Each has a row for each.
        library
            "pandas", "polars" or "pyarrow".

        Examples
        --------
        >>> from river_catdrift import drift
        >>> detector = drift.CatDrift()
        >>> detector.update_many([{"status": "ok"}] * 600 + [{"status": "down"}] * 10)
        >>> detector.to_frame("drifts")[["onset", "attribute", "what", "value", "before", "after"]]
           onset attribute       what value  before  after
        0    600    status  new value  down     0.0    1.0
        """
        makers = self._tables()
        if table not in makers:
            raise ValueError(f"table must be one of {tuple(makers)}, not {table!r}")
        return makers[table](library)

    def _tables(self) -> dict[str, Callable[[Library], Any]]:
        return {
            "clusters": lambda library: tables.clusters_frame(self.clusters.values(), library),
            "drifts": lambda library: tables.drifts_frame(self.drifts, library),
        }

    def _repr_html_(self) -> str:
        """What a notebook shows: the clusters and the latest drifts, or until there are rows the arguments."""
        if not self.n_rows:
            return f"<pre>{html.escape(repr(self))}</pre>"
        return notebook.overview(str(self), self.n_rows, self.clusters.values(), self.drifts, self.n_drifts)

    def check(self) -> None:
        """Does nothing, and leaves `events` as they are.

        The default method tests each row as it comes, and the papers' methods are defined on whole windows.
        """

    def _learn_one(self, x: Row, t: Any) -> None:
        engine, time = self._engine, math.nan if t is None else seconds(t)
        if engine.events:
            self._learn(engine.learn_one, x, time)
        else:
            engine.learn_one(x, time)

    def _learn(self, learn: Any, *arguments: Any) -> Any:
        events, self._engine.events = self._engine.events, []
        try:
            return learn(*arguments)
        except Exception:
            self._engine.events = events
            raise

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(self._mutable)

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change arguments while keeping what was learned. A bad value changes nothing."""
        trial = object.__new__(type(self))
        vars(trial).update(vars(self))
        base.Base.mutate(trial, new_attrs)
        trial._check_arguments()
        for name, value in new_attrs.items():
            setattr(self, name, value)
            setattr(self._engine, name, value)

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        if not include_attributes:
            return super().clone(new_params)
        twin = copy.deepcopy(self)
        twin.mutate({name: new for name, new in (new_params or {}).items() if new != getattr(self, name)})
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return state.dump(vars(self))

    def __setstate__(self, stored: dict[str, Any]) -> None:
        fields = state.load(stored)
        state.require(fields, [*_arguments(type(self)), "_engine"], "model")
        vars(self).update(fields)


@functools.cache
def _arguments(cls: type) -> list[str]:
    """Those of our own class, since a user's subclass may keep its others under any name."""
    ours = next(each for each in cls.__mro__ if each.__module__.startswith(f"{__package__}."))
    return list(inspect.signature(ours).parameters)


class Learner(Model[E]):
    """A model that learns rows and batches.

    A batch `X` is a pandas or Polars frame, a dict of columns or a list of rows.

    `t` is a row's time, as a datetime or in seconds since 1970, and for a batch one for each row. A datetime
    without a zone is taken for UTC. The default method uses it, and the papers' methods ignore it.
    """

    def learn_one(self, x: Row, t: Any = None) -> None:
        """Learn one row."""
        self._learn_one(x, t)

    def learn_many(self, X: Any, t: Any = None) -> None:
        """Learn a batch, with the same result as row by row."""
        self._learn(self._engine.predict_learn_many, X, t)


class Clusterer(Learner[E], base.Clusterer):
    """A batch's labels come back as a series of the frame's own library, or else as a NumPy array."""

    @property
    def centers(self) -> dict[int, dict[Hashable, Any]]:
        """Each cluster's representative, under the name that River's clustering metrics look for."""
        return {id: cluster.representative for id, cluster in self.clusters.items()}

    def predict_one(self, x: Row, t: Any = None) -> int:
        """The id of the row's cluster, or -1 if nothing fits or before warm-up. Changes nothing."""
        if t is not None:
            seconds(t)
        return self._engine.predict_one(x)

    def predict_many(self, X: Any, t: Any = None) -> Any:
        """`predict_one` for every row of a batch."""
        labels = self._engine.predict_many(X)
        if t is not None:
            seconds_of(t, len(labels))
        return labels_like(X, labels)

    def predict_learn_many(self, X: Any, t: Any = None) -> Any:
        """The labels that `predict_one`, then `learn_one`, would give row by row."""
        return labels_like(X, self._learn(self._engine.predict_learn_many, X, t))


class Detector(Model[E], base.DriftDetector):
    """A drift detector that takes whole rows. `t` is as for a `Learner`."""

    def update(self, x: Row, t: Any = None) -> None:  # type: ignore[override]
        """Watch one row."""
        self._learn_one(x, t)

    def update_many(self, X: Any, t: Any = None) -> None:
        """Watch a frame, a dict of columns or a list of rows, with the same result as row by row."""
        self._learn(self._engine.predict_learn_many, X, t)
