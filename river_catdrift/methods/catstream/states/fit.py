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
        return self.costs_of(codes).argmin(axis=1)  # type: ignore[no-any-return]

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
        return _judge(costs, self.limits)[:2]

    def placed(self, costs: NDArray[Any]) -> tuple[Labels, NDArray[np.bool_]]:
        """The lanes of rows with these `costs_of`, and whether each fits its lane poorly."""
        return _judge(costs, self.limits)[::2]


@jit
def _judge(costs: NDArray[Any], limits: Floats) -> tuple[Labels, Floats, NDArray[np.bool_]]:
    n_rows, last = costs.shape[0], costs.shape[1] - 1
    lanes, leads, is_poor = np.zeros(n_rows, np.intp), np.zeros(n_rows), np.zeros(n_rows, np.bool_)
    for row in range(n_rows):
        best = 0
        for lane in range(1, last):
            if costs[row, lane] < costs[row, best]:
                best = lane
        leads[row] = (costs[row, last] - costs[row, best]) / SCALE
        lanes[row] = best if leads[row] >= 0 else last
        is_poor[row] = costs[row, lanes[row]] > limits[lanes[row]]
    return lanes, leads, is_poor
