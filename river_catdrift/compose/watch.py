"""A pipeline step that watches rows for drift."""

from __future__ import annotations

from typing import Any

from river import base

from .holder import Watcher


class Watch(Watcher, base.Transformer):
    """Pass rows through unchanged, and watch them for drift.

    A row is watched when the pipeline learns it, and not when it predicts. To watch rows whose labels come
    late or never, predict inside River's `compose.learn_during_predict()`.

    Parameters
    ----------
    detector
        A detector of whole rows, or one of our clusterers. By default it is a `drift.CatDrift()`.

    Examples
    --------
    >>> from river import tree
    >>> from river_catdrift import compose, drift
    >>> watch = compose.Watch(drift.CDD(n_clusters=2, window_size=50, seed=1))
    >>> model = watch | tree.HoeffdingTreeClassifier(nominal_attributes=["colour"])
    >>> for row, colour in enumerate(["red", "green"] * 50 + ["blue", "green"] * 50):
    ...     model.learn_one({"colour": colour}, colour == "green")
    ...     if watch.drift_detected:
    ...         print("drift at row", row)
    drift at row 149
    """

    def learn_one(self, x: dict[Any, Any], t: Any = None) -> None:
        self._watch_one(x, t)

    def learn_many(self, X: Any, t: Any = None) -> None:
        self._watch_many(X, t)

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        return x

    def transform_many(self, X: Any) -> Any:
        return X
