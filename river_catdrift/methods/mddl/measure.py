"""How far a row is from each cluster, and how far it may be (section 3 of the paper)."""

from __future__ import annotations

import numpy as np

from ...core.codebook import Codes
from ...core.costs import CostTable
from ...core.counts import Labels, count_cells, entropy_costs, table_cells
from ...core.encoder import MAX_ATTRIBUTES

_SCALE = 2**34
# Each attribute's cost is rounded by half a unit at most, so this covers every true tie with a threshold.
_TOLERANCE = MAX_ATTRIBUTES


class Measure:
    """Clusters are given by their members' codes and places. A row that no cluster accepts has the place -1."""

    def __init__(
        self, members: Codes, places: Labels, n_clusters: int, n_codes: int, use_thresholds: bool
    ) -> None:
        cells = table_cells(members, places, n_codes)
        self.sizes, self.counts = (
            np.bincount(places, None, n_clusters),
            count_cells(cells, n_clusters, n_codes),
        )
        # The table starts with a lane that accepts nothing, and so wins only where no other does either.
        costs, self._limits = np.zeros((n_clusters + 1, n_codes)), np.zeros(n_clusters + 1)
        np.rint(entropy_costs(self.counts, self.sizes) * _SCALE, costs[1:])
        self._table = CostTable(costs, 1)
        np.maximum.at(self._limits[1:], places, np.einsum("na->n", costs[1:].take(cells, mode="clip")))
        self.thresholds = self._limits[1:] / _SCALE
        self._limits += _TOLERANCE if use_thresholds else np.inf
        self._limits[0] = -1
        self._row_limits: list[float] = self._limits.tolist()

    def dissimilarities(self, row: bytes) -> list[float]:
        return [cost / _SCALE for cost in self._table.of_row(row)[1:]]

    def place_row(self, row: bytes) -> int:
        costs, lowest, best = self._table.of_row(row), np.inf, 0
        for lane, limit in enumerate(self._row_limits):
            if (cost := costs[lane]) < lowest and cost <= limit:
                best, lowest = lane, cost
        return best - 1

    def place(self, codes: Codes) -> Labels:
        costs = self._table.of_block(codes)
        np.putmask(costs, costs > self._limits, np.inf)
        return costs.argmin(axis=1) - 1  # type: ignore[no-any-return]
