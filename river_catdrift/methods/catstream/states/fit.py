"""A fitted model, which stays fixed until the next refit. Labelling a row is one look-up per attribute."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import Codebook, Codes
from ....core.costs import CostTable
from ....core.counts import Floats, Labels
from ....core.memo import Memo, capacity_for
from ....core.state import stored
from ....evolution import Trait
from ....evolution.clusters import name_from
from . import parameters as p

SCALE = 128

_Judgement = tuple[tuple[int, float], tuple[int, ...] | None]


@stored("fit")
class Fit:
    """Clusters are lanes 0 to k - 1 of `costs`, which is by lane and code, in nats. Lane k is for rows that fit none.

    Attributes
    ----------
    limits
        By lane, the cost above which a row fits worse than nearly all of the sample did, in the units of `costs_of`.
    """

    def __init__(self, codebook: Codebook, costs: Floats) -> None:
        self.codebook, self.costs = codebook, (np.rint(costs * SCALE) / SCALE).astype(np.float32)
        self.ids: list[int] = []
        self.limits: Floats = np.zeros(len(costs))
        self.traits: list[tuple[Trait, ...]] = [()] * (len(costs) - 1)
        self.typical_rows: list[dict[Hashable, Any]] = [{} for _ in self.traits]
        self._restore()

    def _restore(self) -> None:
        self._table = CostTable(self.costs.astype(np.float64), SCALE)
        capacity = capacity_for(len(self.codebook.attributes)) if self.codebook.is_plain() else 0
        self._rows: Memo[bytes, _Judgement] = Memo(capacity)

    @property
    def n_lanes(self) -> int:
        return len(self.costs)

    @cached_property
    def _names(self) -> list[str]:
        return [*map(name_from, self.traits), ""]

    @property
    def names(self) -> list[str]:
        return self._names

    @cached_property
    def _representatives(self) -> dict[int, dict[Hashable, Any]]:
        return dict(zip(self.ids, self.typical_rows))

    @property
    def representatives(self) -> dict[int, dict[Hashable, Any]]:
        return self._representatives

    def costs_of(self, codes: Codes) -> NDArray[Any]:
        """Each row's cost in each lane, in whole numbers of 1 / `SCALE` nats."""
        return self._table.of_block(codes)

    def lanes_of(self, codes: Codes) -> Labels:
        return self.costs_of(codes).argmin(axis=1)  # type: ignore[no-any-return]

    def verdict(self, row: bytes) -> tuple[int, float]:
        """A row's lane, and its lead: the nats by which the best cluster beats the last lane."""
        return (self._rows.get(row) or self.judge(row))[0]

    def verdicts(self, costs: NDArray[Any]) -> tuple[Labels, Floats]:
        """`verdict` for rows with these `costs_of`."""
        best = costs[:, : max(len(self.ids), 1)].min(axis=1)
        return costs.argmin(axis=1), np.subtract(costs[:, -1], best, dtype=np.float64) / SCALE

    def judge(self, row: bytes) -> _Judgement:
        """A row's verdict, and its costs if they are close enough for the clusters' shares to matter."""
        judgement = self._rows.get(row)
        if judgement is None:
            costs = self._table.of_row(row)
            ranked = sorted(costs)
            lane = costs.index(ranked[0])
            fits = lane < len(self.ids)
            lead = (costs[-1] - ranked[0 if fits or not self.ids else 1]) / SCALE
            close = fits and ranked[1] - ranked[0] <= p.SWAY * SCALE
            judgement = self._rows.keep(row, ((lane, lead), costs if close else None))
        return judgement

    def outlier_score(self, row: bytes) -> float:
        lead = self.verdict(row)[1]
        return 0.5 - 0.5 * lead / (abs(lead) + 5)
