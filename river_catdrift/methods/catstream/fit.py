"""A fitted model, which stays fixed until the next refit, and how it is made from the memory."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codebook import FIRST_CODE, Codebook, Codes
from ...core.costs import CostTable
from ...core.counts import Floats, Labels
from ...core.memo import Memo, capacity_for
from ...core.state import stored
from ...evolution import Trait
from ...evolution.clusters import name_from
from ...evolution.traits import traits
from .memory import Memory
from .mixture import Mixture
from .search import SMALLEST, search
from .states import States

SCALE = 128
# The most that a cluster's recent share can shift its cost.
MAX_SWAY = 4 * SCALE
# Rows that fitted nothing become a cluster only if it explains them this much better than chance, in nats.
_COHESION_PER_ROW, _COHESION = 0.5, 3.0


@stored("fit")
class Fit:
    """Clusters are lanes 0 to k - 1 of the cost table. Lane k, the last, is for rows that fit none."""

    def __init__(self, codebook: Codebook, counts: Floats, sizes: Floats, costs: Floats) -> None:
        self.codebook, self.counts, self.sizes, self.costs = codebook, counts, sizes, costs
        self.ids: list[int] = []
        self._restore()

    def _restore(self) -> None:
        self._table = CostTable(self.costs, SCALE)
        capacity = capacity_for(len(self.codebook.attributes)) if self.codebook.is_plain() else 0
        self._rows: Memo[bytes, tuple[int, tuple[int, ...] | None]] = Memo(capacity)

    @property
    def n_lanes(self) -> int:
        return len(self.costs)

    def costs_of(self, codes: Codes) -> NDArray[Any]:
        return self._table.of_block(codes)

    def lanes_of(self, codes: Codes) -> Labels:
        return self.costs_of(codes).argmin(axis=1)  # type: ignore[no-any-return]

    def judge(self, row: bytes) -> tuple[int, tuple[int, ...] | None]:
        """A row's lane, and its costs if they are close enough for the clusters' shares to matter."""
        verdict = self._rows.get(row)
        if verdict is None:
            costs = self._table.of_row(row)
            ranked = sorted(costs)
            lane = costs.index(ranked[0])
            close = lane < len(self.ids) and ranked[1] - ranked[0] <= MAX_SWAY
            verdict = self._rows.keep(row, (lane, costs if close else None))
        return verdict

    def outlier_score(self, row: bytes) -> float:
        *clusters, new = self._table.of_row(row)
        lead = (min(clusters) - new) / SCALE
        return 0.5 + 0.5 * lead / (abs(lead) + 5)

    @cached_property
    def _described(self) -> tuple[list[tuple[Trait, ...]], list[str], dict[int, dict[Hashable, Any]]]:
        found = traits(self.counts, self.sizes, self.codebook)
        modes = map(self.codebook.row, self.codebook.best(self.counts))
        return found, [*map(name_from, found), ""], dict(zip(self.ids, modes))

    @property
    def traits(self) -> list[tuple[Trait, ...]]:
        return self._described[0]

    @property
    def names(self) -> list[str]:
        return self._described[1]

    @property
    def representatives(self) -> dict[int, dict[Hashable, Any]]:
        return self._described[2]


def fit_memory(
    memory: Memory, codebook: Codebook, slots: list[int], n_clusters: int
) -> tuple[Fit, Labels, bool]:
    """The new model, the memory's lanes under it, and whether the search for clusters was done."""
    if not slots:
        blank = Fit(codebook, np.zeros((1, FIRST_CODE)), np.ones(1), np.zeros((2, FIRST_CODE)))
        return blank, np.zeros(len(memory.lanes), np.intp), True
    codes = memory.codes[:, slots].astype(np.int32)
    weights = memory.weights(int(np.count_nonzero(np.bincount(codes.ravel()))))
    mixture, states = (
        Mixture(codes, memory.timing(weights), weights, codebook),
        States(codes, memory, codebook),
    )
    newness = memory.fresh / (memory.fresh + memory.settled)
    labels, counts, finished = search(mixture, memory.lanes, newness, may_merge=not states.are_plain())
    if (refined := states.refine(labels, weights)) is not labels:
        labels, counts = refined, mixture.counts(refined)
    sizes = mixture.sizes(counts)
    was_misfit = np.bincount(labels, weights * (memory.lanes == (n_clusters or -1))) > sizes / 2
    cohesive = mixture.cohesion(counts) > _COHESION + _COHESION_PER_ROW * sizes if was_misfit.any() else True
    counts = counts[((sizes >= SMALLEST) & (~was_misfit | cohesive)) | (sizes == sizes.max())]
    while True:
        fit = Fit(codebook, mixture.by_code(counts), mixture.sizes(counts), mixture.costs(counts))
        lanes = fit.lanes_of(codes)
        used = np.bincount(lanes, minlength=fit.n_lanes)[:-1] > 0
        if used.all() or not used.any():
            return fit, lanes, finished
        counts = counts[used]
