"""Ids for rows: the fit's choice, with close calls going to the cluster that has been common of late."""

from __future__ import annotations

from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Labels
from ....core.state import stored
from ...coded import Ids
from .fit import MAX_SWAY, SCALE, Fit

BLOCK = 96  # rows, after which the sway is set anew

_GAINS = np.rint(np.log(np.arange(1, BLOCK + 2)) * SCALE).astype(np.intp)


@stored("labeller")
class Labeller:
    """The watch sees the fit's lanes alone. With the sway, a label would depend on the labels before it."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.sway = [0] * len(fit.ids)  # what each cluster costs extra
        self._restore()

    def _restore(self) -> None:
        self._ids = [*self.fit.ids, -1]
        self._id_array = np.array(self._ids)

    def follow(self, sizes: NDArray[Any]) -> None:
        """Lean towards the lanes' sizes in about a block of rows."""
        gains = _GAINS.take(sizes[:-1].astype(np.intp), mode="clip")
        self.sway = np.minimum(gains.max(initial=0) - gains, MAX_SWAY).tolist()

    def of_row(self, row: bytes) -> int:
        (lane, _), close_costs = self.fit.judge(row)
        if close_costs is not None:
            totals = list(map(add, close_costs, self.sway))
            lane = totals.index(min(totals))
        return self._ids[lane]

    def of_rows(self, costs: NDArray[Any], lanes: Labels) -> Ids:
        # Whether a row fits at all doesn't depend on the shares, so the last lane is put out of reach.
        swayed = (costs + np.array([*self.sway, np.inf], costs.dtype)).argmin(axis=1)
        swayed[lanes == len(self.sway)] = -1
        return self._id_array.take(swayed)  # type: ignore[no-any-return]
