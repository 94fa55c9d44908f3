"""Ids for rows: the fit's choice, with close calls going to the cluster that has been common of late."""

from __future__ import annotations

from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.counts import Labels
from ...core.state import stored
from ..coded import Ids
from .fit import MAX_SWAY, SCALE, Fit
from .tallies import BLOCK

_GAINS = np.rint(np.log(np.arange(1, BLOCK + 2)) * SCALE).astype(np.intp)


def sways_after(sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    """What each cluster costs extra after about a block of rows with these sizes of lanes, along the last axis."""
    gains = _GAINS.take(sizes[..., :-1], mode="clip")
    return np.minimum(np.maximum.reduce(gains, axis=-1, keepdims=True) - gains, MAX_SWAY)  # type: ignore[no-any-return]


@stored("labeller")
class Labeller:
    """The tests see the fit's lanes alone. With the sway, a label would depend on the labels before it."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.sway = [0] * len(fit.ids)  # what each cluster costs extra
        self._restore()

    def _restore(self) -> None:
        self._ids = [*self.fit.ids, -1]
        self._id_array = np.array(self._ids)

    def follow(self, sizes: NDArray[Any]) -> None:
        """Lean towards the lanes' sizes in about a block of rows."""
        self.sway = sways_after(sizes.astype(np.intp)).tolist()

    def of_row(self, row: bytes) -> int:
        lane, close_costs = self.fit.judge(row)
        if close_costs is not None:
            totals = list(map(add, close_costs, self.sway))
            lane = totals.index(min(totals))
        return self._ids[lane]

    def of_rows(
        self, costs: NDArray[Any], lanes: Labels, turns: NDArray[np.intp] | None = None, first: int = 0
    ) -> Ids:
        """`turns` are the sways that take over at row `first`, and every `BLOCK` rows from there."""
        lengths = [len(costs)] if turns is None else [first] + [BLOCK] * len(turns)
        # Whether a row fits at all doesn't depend on the shares, so the last lane is put out of reach.
        sways = np.empty((len(lengths), len(self._ids)), costs.dtype)
        sways[:, -1], sways[0, :-1], sways[1:, :-1] = np.inf, self.sway, 0 if turns is None else turns
        totals = sways.repeat(lengths, axis=0)[: len(costs)]
        totals += costs
        swayed = totals.argmin(axis=1)
        swayed[lanes == len(self.sway)] = -1
        return self._id_array.take(swayed)  # type: ignore[no-any-return]
