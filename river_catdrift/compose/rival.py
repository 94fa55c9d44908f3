"""A model that learns beside the one in use, and the evidence that it predicts better."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from river import base
from river.base.estimator import unwrap_estimator

from .extras import accepted
from .recent import Lesson

_SURE = 3.0  # standard errors


def has_target(model: Any) -> bool:
    """Whether its predictions can be held against `y`."""
    return isinstance(unwrap_estimator(model), base.Classifier | base.Regressor)


def errors(model: Any, lesson: Lesson) -> list[float]:
    """On each row of a lesson that it has not learned yet: 0 or 1 for a classifier, or else the absolute error."""
    if lesson.n_rows is None:
        pairs = [(lesson.y, model.predict_one(lesson.x, **accepted(model.predict_one, lesson.extras)))]
    else:
        predicted = model.predict_many(lesson.x, **accepted(model.predict_many, lesson.extras))
        pairs = list(zip(np.asarray(lesson.y).tolist(), np.asarray(predicted).tolist()))
    if isinstance(unwrap_estimator(model), base.Classifier):
        return [float(y != guess) for y, guess in pairs]
    return [_distance(y, guess) for y, guess in pairs]


def _distance(y: Any, guess: Any) -> float:
    if isinstance(y, Mapping):
        return sum(_distance(y[name], (guess or {}).get(name)) for name in y)
    return float(abs(y - (guess or 0.0)))


@dataclass
class Rival:
    """`lead` is the error that it has saved since it last had none to show, as in Page's cumulative sum test."""

    model: Any
    is_fresh: bool = False  # it has never been in use
    n_rows: int = 0
    lead: float = 0.0
    squares: float = 0.0  # of each row's part in the lead

    def note(self, errors_in_use: list[float], own_errors: list[float]) -> None:
        for in_use, own in zip(errors_in_use, own_errors):
            self.lead += in_use - own
            self.squares += (in_use - own) * (in_use - own)
            if not self.lead > 0:
                self.lead = self.squares = 0.0
        self.n_rows += len(own_errors)

    def is_better(self, leeway: float = 1.0) -> bool:
        return self.lead > 0 and self.lead * self.lead >= (leeway * _SURE) ** 2 * self.squares
