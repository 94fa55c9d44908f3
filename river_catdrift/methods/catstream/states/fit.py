"""A fitted model, which stays fixed until the next refit, and how it is made from the memory."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import FIRST_CODE, Codebook, Codes
from ....core.costs import CostTable
from ....core.counts import Floats, Labels
from ....core.memo import Memo, capacity_for
from ....core.state import stored
from ....evolution import Trait
from ....evolution.clusters import name_from
from ....evolution.traits import traits
from .memory import Memory
from .mixture import Mixture
from .plain import PlainStates
from .search import SMALLEST, search

SCALE = 128
# The most that a cluster's recent share can shift its cost.
MAX_SWAY = 4 * SCALE
# Rows that fitted nothing become a cluster only if it explains them this much better than chance, in nats.
_COHESION_PER_ROW, _COHESION = 0.5, 3.0

_Judgement = tuple[tuple[int, float], tuple[int, ...] | None]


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
        self._rows: Memo[bytes, _Judgement] = Memo(capacity)

    @property
    def n_lanes(self) -> int:
        return len(self.costs)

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
            close = fits and ranked[1] - ranked[0] <= MAX_SWAY
            judgement = self._rows.keep(row, ((lane, lead), costs if close else None))
        return judgement

    def outlier_score(self, row: bytes) -> float:
        lead = self.verdict(row)[1]
        return 0.5 - 0.5 * lead / (abs(lead) + 5)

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
        return _blank(codebook), np.zeros(len(memory.lanes), np.intp), True
    codes, mixture = _mixture(memory, codebook, slots)
    weights, states = mixture.weights, PlainStates(codes, memory, codebook)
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


def fit_as_labelled(memory: Memory, codebook: Codebook, slots: list[int], n_clusters: int) -> Fit:
    """The model of the clusters that the memory's rows are in, each of which must have some."""
    if not slots:
        return _blank(codebook)
    mixture = _mixture(memory, codebook, slots)[1]
    counts = mixture.counts(memory.lanes)[:n_clusters]
    return Fit(codebook, mixture.by_code(counts), mixture.sizes(counts), mixture.costs(counts))


def _blank(codebook: Codebook) -> Fit:
    return Fit(codebook, np.zeros((1, FIRST_CODE)), np.ones(1), np.zeros((2, FIRST_CODE)))


def _mixture(memory: Memory, codebook: Codebook, slots: list[int]) -> tuple[Codes, Mixture]:
    codes = memory.codes[:, slots].astype(np.int32)
    weights = memory.weights(int(np.count_nonzero(np.bincount(codes.ravel()))))
    return codes, Mixture(codes, memory.timing(weights), weights, codebook)
