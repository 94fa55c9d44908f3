"""A wrapper that retrains a model when its inputs drift."""

from __future__ import annotations

from typing import Any

from river import base
from river.base.estimator import unwrap_estimator

from ..base import Model
from ..core.errors import check_int
from ..evolution import Drift
from .extras import accepted
from .holder import Watcher
from .recent import Lesson, Recent


class RetrainOnDrift(base.Wrapper[Any], Watcher):
    """Replace a model with a fresh one whenever its inputs drift.

    River's `DriftRetrainingClassifier` waits for errors to rise. This watches the rows themselves, so it
    also suits regressors, clusterers, anomaly detectors and transformers, and it is of the same kind as the
    model that it wraps. The fresh model starts by learning the rows since the drift's estimated onset.
    A time, `t`, goes to the detector, and to the model if it takes one.

    Parameters
    ----------
    model
        Any River model or pipeline. The one in use is always `self.model`.
    detector
        A detector of whole rows, or one of our clusterers. By default it is a `drift.CatDrift()`.
    memory
        The most earlier rows that are kept for a fresh model to learn.

    Attributes
    ----------
    n_retrains
        How often the model has been replaced.

    Examples
    --------
    >>> from river import dummy
    >>> from river_catdrift import compose, drift
    >>> detector = drift.CDD(n_clusters=2, window_size=50, seed=1)
    >>> model = compose.RetrainOnDrift(dummy.PriorClassifier(), detector)
    >>> for colour in ["red", "red", "green"] * 100 + ["blue", "blue", "green"] * 20:
    ...     model.learn_one({"colour": colour}, colour)
    >>> model.n_retrains, model.predict_one({})
    (1, 'blue')
    """

    def __new__(cls, model: Any = None, *args: Any, **kwargs: Any) -> RetrainOnDrift:
        # River's metrics, pipelines and ensembles tell kinds of model apart by their class.
        if model is not None and cls in (RetrainOnDrift, *_KINDS.values()):
            inner = unwrap_estimator(model)
            cls = next((ours for kind, ours in _KINDS.items() if isinstance(inner, kind)), RetrainOnDrift)
        return object.__new__(cls)

    def __init__(self, model: Any, detector: Any = None, memory: int = 1000) -> None:
        if not isinstance(model, base.Estimator) or not hasattr(model, "learn_one"):
            raise ValueError(f"model must be a River model that learns, not {model!r}")
        check_int("memory", memory, 0)
        super().__init__(detector)
        if model is detector:
            raise ValueError(
                "model and detector must not be the same object, or it would learn each row twice"
            )
        self.model: Any = model
        self.memory = memory
        self.n_retrains = 0
        self._recent = Recent(memory)

    @property
    def _wrapped_model(self) -> Any:
        return self.model

    @classmethod
    def _unit_test_params(cls) -> Any:
        from river import naive_bayes

        yield {"model": naive_bayes.GaussianNB()}

    def learn_one(self, x: dict[Any, Any], y: Any = None, **kwargs: Any) -> None:
        self._watch_one(x, kwargs.get("t"))
        self._learn(Lesson(x, y, kwargs))

    def learn_many(self, X: Any, y: Any = None, **kwargs: Any) -> None:
        """Learn a batch, if the wrapped model can. After a drift in it, earlier rows are not learned."""
        if not hasattr(unwrap_estimator(self.model), "learn_many"):
            raise AttributeError(f"{self.model} has no learn_many, so give it rows with learn_one")
        lesson = Lesson.of_batch(X, y, kwargs)
        self._watch_many(X, kwargs.get("t"))
        self._learn(lesson)

    def _learn(self, lesson: Lesson) -> None:
        if self.detector.drift_detected:
            n_rows = self._rows_since_onset() or lesson.size
            fresh = self.model.clone()
            for part in [*self._recent.last(n_rows - lesson.size), lesson.tail(n_rows)]:
                _teach(fresh, part)
            self.model = fresh
            self.n_retrains += 1
        else:
            _teach(self.model, lesson)
        self._recent.add(lesson)

    def _rows_since_onset(self) -> int | None:
        if not isinstance(self.detector, Model):
            return None
        onsets = [event.onset for event in self.detector.events if isinstance(event, Drift)]
        return self.detector.n_rows - onsets[-1]

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        return self.model.predict_one(x, **accepted(self.model.predict_one, kwargs))

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        return self.model.predict_proba_one(x, **accepted(self.model.predict_proba_one, kwargs))

    def score_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        return self.model.score_one(x, **accepted(self.model.score_one, kwargs))

    def transform_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        return self.model.transform_one(x, **accepted(self.model.transform_one, kwargs))

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        return self.model.predict_many(X, **accepted(self.model.predict_many, kwargs))

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        return self.model.predict_proba_many(X, **accepted(self.model.predict_proba_many, kwargs))

    def transform_many(self, X: Any) -> Any:
        return self.model.transform_many(X)


def _teach(model: Any, lesson: Lesson) -> None:
    learn = model.learn_one if lesson.n_rows is None else model.learn_many
    learn(*lesson[: 2 if model._supervised else 1], **accepted(learn, lesson.extras))


class _Classifier(RetrainOnDrift, base.Classifier): ...


class _Regressor(RetrainOnDrift, base.Regressor): ...


class _Clusterer(RetrainOnDrift, base.Clusterer):
    @property
    def centers(self) -> Any:
        """Those of the model in use. River's clustering metrics refuse a model without them."""
        clusterer: Any = unwrap_estimator(self.model)
        return clusterer.centers


class _AnomalyDetector(RetrainOnDrift, base.AnomalyDetector): ...


class _Transformer(RetrainOnDrift, base.Transformer): ...


_KINDS: dict[type, type[RetrainOnDrift]] = {
    base.Classifier: _Classifier,
    base.Regressor: _Regressor,
    base.Clusterer: _Clusterer,
    base.AnomalyDetector: _AnomalyDetector,
    base.Transformer: _Transformer,
}
for _kind in _KINDS.values():
    _kind.__name__ = RetrainOnDrift.__name__  # as a pipeline names its step; pickle uses __qualname__
    _kind.__doc__ = RetrainOnDrift.__doc__
