"""Whether the rows still fit their clusters, or a refit is called for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import NEW_ATTRIBUTE, OTHER, Codes
from ....core.counts import Floats, Labels
from ....core.state import stored
from .fit import SCALE, Fit

_SLACK, _PER_MISFIT, _PER_NEW_ATTRIBUTE = 0.25, 4.0, 1.0


@stored("strain")
class Strain:
    """How much more rows cost than those that the model was fitted to, in standard deviations of one row's cost.

    The sums are whole numbers, so they don't depend on how the rows were cut.
    """

    def __init__(self, fit: Fit, costs: NDArray[Any]) -> None:
        """`costs` are those of the latest rows."""
        lanes = costs.argmin(axis=1)
        self.usual_costs: Floats = (fit.counts * fit.costs[:-1]).sum(axis=1) / fit.sizes
        fits = lanes < len(fit.ids)
        errors = costs.min(axis=1)[fits] / SCALE - self.usual_costs[lanes[fits]]
        self.spread = max(math.sqrt((errors**2).sum() / max(len(errors), 1)), 1.0)
        self.stranger_codes = np.append(fit.codebook.starts + OTHER, NEW_ATTRIBUTE)
        self.cost = self.n_new_attributes = 0  # in the open block
        self.n_strangers = 0  # values outside the codebook, since the encoder was last tidied

    def add(self, codes: Codes, costs: NDArray[Any], lanes: Labels) -> None:
        own = costs[np.arange(len(lanes)), lanes]
        self.cost += int(own.sum(where=lanes < len(self.usual_costs), dtype=np.float64))
        counts = np.bincount(codes.ravel(), minlength=self.stranger_codes.max() + 1)
        self.n_new_attributes += int(counts[NEW_ATTRIBUTE])
        self.n_strangers += int(counts[self.stranger_codes].sum())

    def end_block(self, sizes: Labels) -> float:
        """The strain of the block, which had these sizes of lanes."""
        excess = (self.cost / SCALE - self.usual_costs @ sizes[:-1]) / self.spread - _SLACK * sizes[:-1].sum()
        strain = excess + _PER_MISFIT * sizes[-1] + _PER_NEW_ATTRIBUTE * self.n_new_attributes
        self.cost = self.n_new_attributes = 0
        return float(strain)
