"""What the estimators that hold another model share."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, Self

from river import base

from ..evolution import Drift
from .extras import call_with_time


class Holder(base.Estimator):
    """River's own `mutate` and `clone` would skip the checks of a held model, and forget its state."""

    @property
    def _mutable_attributes(self) -> set[str]:
        return {name for name in self._get_params() if isinstance(getattr(self, name), base.Base)}

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change a held model's arguments, given as a dict under its name, or replace the model."""
        for name in new_attrs.keys() - self._mutable_attributes:
            raise ValueError(f"'{name}' is not a mutable attribute of {type(self).__name__}")
        replaced = {name: new for name, new in new_attrs.items() if not isinstance(new, Mapping)}
        if replaced:
            arguments = {name: getattr(self, name) for name in self._get_params()}
            if type(type(self)(**arguments | replaced)) is not type(self):
                raise ValueError(f"{type(self).__name__} can't be mutated to hold another kind of model")
        for name, new in new_attrs.items():
            if name not in replaced:
                getattr(self, name).mutate(new)
        vars(self).update(replaced)

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        twin = super().clone(new_params)
        if include_attributes:
            vars(twin).update(
                copy.deepcopy({k: v for k, v in vars(self).items() if k not in (new_params or {})})
            )
        return twin


class Watcher(Holder):
    """Holds a drift detector, or a clusterer that detects drift."""

    def __init__(self, detector: Any = None) -> None:
        if detector is None:
            from ..drift import CatDrift

            detector = CatDrift()
        if isinstance(detector, type) or not hasattr(detector, "drift_detected"):
            raise ValueError(f"detector must be a drift detector such as drift.CatDrift(), not {detector!r}")
        if type(detector).__module__.startswith("river.drift"):
            raise ValueError(
                f"detector must take whole rows, as drift.CatDrift() does, and {detector} takes one number"
            )
        self.detector = detector

    @property
    def drift_detected(self) -> bool:
        """Whether the last learning call found a drift."""
        return bool(self.detector.drift_detected)

    @property
    def drifts(self) -> list[Drift]:
        """The detector's recent drifts."""
        return list(self.detector.drifts)

    def _watch_one(self, x: Any, t: Any) -> None:
        detector = self.detector
        call_with_time(detector.update if hasattr(detector, "update") else detector.learn_one, x, t)

    def _watch_many(self, X: Any, t: Any) -> None:
        detector = self.detector
        call_with_time(detector.update_many if hasattr(detector, "update") else detector.learn_many, X, t)
