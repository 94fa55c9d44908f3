"""A pipeline step that adds a row's cluster as a feature."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

import narwhals as nw
import numpy as np
from river import base
from river.base.estimator import unwrap_estimator

from ..core.errors import RowError
from ..core.frames import as_frame, labels_like
from .extras import call_with_time
from .holder import Holder


class AddCluster(Holder, base.Transformer):
    """Add each row's cluster id as a feature, and train the clusterer along the way.

    In training, the next step gets the id that the row had *before* the clusterer learned it, which is the
    one that it got at prediction time. The id is a name and not a quantity: put a `OneHotEncoder` before a
    linear model, and list it among a tree's `nominal_attributes`.

    Parameters
    ----------
    model
        Any River clusterer, or a pipeline that ends in one. By default it is a `cluster.CatStream()`.
    name
        The new feature's name.

    Examples
    --------
    >>> from river_catdrift import cluster, compose
    >>> step = compose.AddCluster(cluster.MDDL(n_clusters=2, window_size=10, seed=1))
    >>> step.transform_one({"colour": "red"})
    {'colour': 'red', 'cluster': -1}
    >>> for colour in ["red", "red", "green"] * 5:
    ...     step.learn_one({"colour": colour})
    >>> step.transform_one({"colour": "red"})
    {'colour': 'red', 'cluster': 0}
    """

    def __init__(self, model: Any = None, name: str = "cluster") -> None:
        if model is None:
            from ..cluster import CatStream

            model = CatStream()
        if not isinstance(unwrap_estimator(model), base.Clusterer):
            raise ValueError(f"model must be a clusterer such as cluster.CatStream(), not {model!r}")
        self.model = model
        self.name = name

    @property
    def _supervised(self) -> bool:
        # The target is never used, but this is what makes River transform a row before it is learned.
        return True

    def learn_one(self, x: dict[Any, Any], y: Any = None, t: Any = None) -> None:
        call_with_time(self.model.learn_one, x, t)

    def learn_many(self, X: Any, y: Any = None, t: Any = None) -> None:
        call_with_time(self.model.learn_many, X, t)

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        label = self.model.predict_one(x)
        self._check_name(x)
        return {**x, self.name: label}

    def transform_many(self, X: Any) -> Any:
        labels = np.asarray(self.model.predict_many(X))
        if (frame := as_frame(X)) is not None:
            self._check_name(frame.columns)
            column = nw.from_native(labels_like(X, labels), series_only=True)
            return frame.with_columns(column.alias(self.name)).to_native()
        if isinstance(X, Mapping):
            self._check_name(X)
            return {**X, self.name: labels}
        for x in X:
            self._check_name(x)
        return [{**x, self.name: label} for x, label in zip(X, labels.tolist())]

    def _check_name(self, taken: Container[Any]) -> None:
        if self.name in taken:
            raise RowError(f"the input already has {self.name!r}, so give AddCluster another name")
