"""The scores of `--target`."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

from ..io.files.batches import values_of
from ..io.labels import REJECTED


class Scores:
    def __init__(self, target: str, key: str | None) -> None:
        from .. import metrics  # slow to load, so runs without a target don't

        self._target, self._key = target, key
        self._score = metrics.ClusterScore()
        self._ids: dict[tuple[Hashable, int], int] = {}

    def update(self, batch: Any, labels: list[int]) -> None:
        classes = values_of(batch, self._target)
        if {list, dict} & set(map(type, classes)):
            classes = [str(y) if isinstance(y, list | dict) else y for y in classes]
        if self._key is not None:  # cluster 0 of one key is not cluster 0 of another
            pairs = zip(map(str, values_of(batch, self._key)), labels)
            labels = [
                pair[1] if pair[1] < 0 else self._ids.setdefault(pair, len(self._ids)) for pair in pairs
            ]
        if REJECTED in labels:
            classes = [y for y, label in zip(classes, labels) if label != REJECTED]
            labels = [label for label in labels if label != REJECTED]
        self._score.update_many(classes, labels)

    def to_dict(self) -> dict[str, Any]:
        both = {"windows": self._score.mean, "overall": self._score.overall}
        known = {name: None if math.isnan(each.purity) else each._asdict() for name, each in both.items()}
        return {"target": self._target, **known}
