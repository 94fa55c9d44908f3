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
from ....core.jit import jit
from ....core.memo import Memo, capacity_for
from ....core.state import stored
from ....evolution import Trait
from ....evolution.clusters import name_from

SCALE = 128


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
        self._rows: Memo[bytes, tuple[int, float]] = Memo(capacity)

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
        return self.verdicts(self.costs_of(codes))[0]

    def verdict(self, row: bytes) -> tuple[int, float]:
        """A row's lane, and its lead: the nats by which the best cluster beats the last lane."""
        verdict = self._rows.get(row)
        if verdict is None:
            costs = self._table.of_row(row)
            best = min(costs[:-1] or costs)
            lane = costs.index(best) if best <= costs[-1] else len(costs) - 1
            verdict = self._rows.keep(row, (lane, (costs[-1] - best) / SCALE))
        return verdict

    def verdicts(self, costs: NDArray[Any]) -> tuple[Labels, Floats]:
        """`verdict` for rows with these `costs_of`."""
        return self.placed(costs)[:2]

    def placed(self, costs: NDArray[Any]) -> tuple[Labels, Floats, NDArray[np.bool_]]:
        """`verdicts`, and whether each row fits its lane poorly."""
        found = np.empty(len(costs), np.intp), np.empty(len(costs)), np.empty(len(costs), bool)
        _judge(np.ascontiguousarray(costs.T), self.limits, *found)
        return found

    def outlier_score(self, row: bytes) -> float:
        lead = self.verdict(row)[1]
        return 0.5 - 0.5 * lead / (abs(lead) + 5)


@jit
def _judge(costs: Floats, limits: Floats, lanes: Labels, leads: Floats, is_poor: NDArray[np.bool_]) -> None:
    last = len(costs) - 1
    for row in range(len(lanes)):
        best, lowest = 0, costs[0, row]
        for lane in range(1, last):
            if costs[lane, row] < lowest:
                best, lowest = lane, costs[lane, row]
        leads[row] = (costs[last, row] - lowest) / SCALE
        lanes[row] = best if leads[row] >= 0 else last
        is_poor[row] = costs[lanes[row], row] > limits[lanes[row]]
