"""A wrapper that retrains a model when its inputs drift."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from river import base
from river.base.estimator import unwrap_estimator

from ..base import Model
from ..core.errors import check_int
from ..evolution import Drift
from .extras import accepted
from .holder import Watcher
from .recent import Lesson, Recent
from .rival import Rival, errors, has_target

_TRIAL_ROWS = 2000  # after which a fresh model that shows no promise is dropped
_PROMISING, _RETURNING = 0.5, 2 / 3  # of the evidence that a fresh model needs


class RetrainOnDrift(base.Wrapper[Any], Watcher):
    """Train a fresh model whenever the inputs drift, and swap to it once it is better.

    River's `DriftRetrainingClassifier` waits for errors to rise. This watches the rows themselves, so it
    also suits regressors, clusterers, anomaly detectors and transformers, and it is of the same kind as the
    model that it wraps. The fresh model starts by learning the rows since the drift's estimated onset.
    A time, `t`, goes to the detector, and to the model if it takes one.

    A fresh classifier or regressor learns beside the one in use, until it makes clearly fewer mistakes or has a
    clearly lower absolute error. The first model goes on learning too, and comes back when it is the better one
    again. So up to three models learn each row. A model without a target can't be judged, and is replaced at once.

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
        How often a fresh model has taken over.

    Examples
    --------
    >>> from river import dummy
    >>> from river_catdrift import compose, drift
    >>> detector = drift.CDD(n_clusters=2, window_size=50, seed=1)
    >>> model = compose.RetrainOnDrift(dummy.PriorClassifier(), detector)
    >>> for colour in ["red", "red", "green"] * 100 + ["blue", "blue", "green"] * 40:
    ...     model.learn_one({"colour": colour}, colour)
    >>> model.n_retrains, model.predict_one({})
    (1, 'blue')
    """

    _veteran: Rival | None = None  # the first model, while another is in use
    _challenger: Rival | None = None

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
        """Learn a batch, if the wrapped model can. A fresh model is judged from the next batch on."""
        if not hasattr(unwrap_estimator(self.model), "learn_many"):
            raise AttributeError(f"{self.model} has no learn_many, so give it rows with learn_one")
        lesson = Lesson.of_batch(X, y, kwargs)
        self._watch_many(X, kwargs.get("t"))
        self._learn(lesson)

    def _learn(self, lesson: Lesson) -> None:
        rivals = [rival for rival in (self._veteran, self._challenger) if rival]
        if rivals and lesson.size:
            in_use = errors(self.model, lesson)
            for rival, own in [(rival, errors(rival.model, lesson)) for rival in rivals]:
                rival.note(in_use, own)
        if self.detector.drift_detected and not has_target(self.model):
            self.model = self._fresh(lesson)
            self.n_retrains += 1
        else:
            for model in (self.model, *(rival.model for rival in rivals)):
                _teach(model, lesson)
            self._choose()
            if self.detector.drift_detected:
                self._challenger = Rival(self._fresh(lesson), is_fresh=True)
        self._recent.add(lesson)

    def _fresh(self, lesson: Lesson) -> Any:
        n_rows, fresh = self._rows_since_onset() or lesson.size, self.model.clone()
        for part in [*self._recent.last(n_rows - lesson.size), lesson.tail(n_rows)]:
            _teach(fresh, part)
        return fresh

    def _choose(self) -> None:
        veteran, challenger = self._veteran, self._challenger
        if challenger and challenger.is_better():
            self._veteran = Rival(veteran.model if veteran else self.model)
            self.model, self._challenger = challenger.model, None
            self.n_retrains += challenger.is_fresh
        elif veteran and veteran.is_better(_RETURNING):
            # The model that gives way may yet prove right, unless a newer one is on trial.
            self._challenger = (
                Rival(challenger.model, challenger.is_fresh) if challenger else Rival(self.model)
            )
            self.model, self._veteran = veteran.model, None
        elif challenger and challenger.n_rows >= _TRIAL_ROWS and not challenger.is_better(_PROMISING):
            self._challenger = None

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        super().mutate(new_attrs)
        if isinstance(new := new_attrs.get("model", {}), Mapping):
            for rival in filter(None, (self._veteran, self._challenger)):
                rival.model.mutate(new)
        else:
            self._veteran = self._challenger = None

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
