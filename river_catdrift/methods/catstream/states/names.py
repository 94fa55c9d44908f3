"""Describing each state by the sample's rows: its typical row, and the few conditions that set it apart."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import OTHER, Codebook, Codes
from ....core.counts import Floats, Labels
from ....core.values import Interval, scalar
from ....evolution import Trait
from .. import parameters as p
from .emissions import Layout, tally
from .hmm import one_hot

_MOST_TRAITS = 3
_TAIL = (1 - p.NAME_HOLDS) / 6  # of a state's numbers, left out at each end of a range
_TELLING = 0.05  # a condition must rule out this share of the other states' rows


class Describer:
    """`codes` and `numbers` have a column for each attribute of the codebook. Rows of lane `n_states` fit none."""

    def __init__(
        self,
        codebook: Codebook,
        layout: Layout,
        codes: Codes,
        numbers: Floats,
        weights: Floats,
        lanes: Labels,
        n_states: int,
    ) -> None:
        self.codebook, self.layout, self.numbers = codebook, layout, numbers
        self.weights, self.lanes, self.n_states = weights, lanes, n_states
        self.levels = layout.levels[codes]
        counts = tally(codes, one_hot(lanes) * weights[:, None], len(codebook))
        self.top_levels = codebook.best(layout.by_level(counts).T)
        self.top_codes = codebook.best(counts.T)
        self.is_binned = np.array([len(attribute.edges) > 0 for attribute in codebook.attributes])

    def describe(self, state: int) -> tuple[dict[Hashable, Any], list[tuple[int, Trait]]]:
        """A state's typical row, and its name's conditions, each with its attribute's index."""
        is_inside, top = self.lanes == state, self.top_levels[state]
        holds = self.levels == top
        typical = [self.codebook.decode(code)[1] for code in self.top_codes[state].tolist()]
        values = typical.copy()
        for index in np.flatnonzero(self.is_binned).tolist():
            column = self.numbers[:, index]
            if isinstance(self.codebook.decode(top[index])[1], Interval):
                own = is_inside & np.isfinite(column)
                low, lower, upper, high = _quantiles(
                    column[own], self.weights[own], [_TAIL, 0.25, 0.75, 1 - _TAIL]
                )
                if self.layout.weights[index] < p.WANDERING:  # it may soon be anywhere that it has ever been
                    low, high = self._covered(index, top[index], column)
                values[index], holds[:, index] = (
                    self._value(index, low, high),
                    (low <= column) & (column <= high),
                )
                if isinstance(typical[index], Interval):
                    typical[index] = self._value(index, lower, upper)
            else:
                values[index] = typical[index] = self.codebook.decode(top[index])[1]
        names = [attribute.name for attribute in self.codebook.attributes]
        traits = [
            (
                index,
                Trait(
                    names[index],
                    values[index],
                    self._share(holds[:, index], is_inside),
                    self._share(holds[:, index], ~is_inside),
                ),
            )
            for index in self._chosen(holds, is_inside, top - self.codebook.starts)
        ]
        return {name: value for name, value in zip(names, typical) if value is not None}, traits

    def _value(self, index: int, low: float, high: float) -> Any:
        return Interval(low, high) if low < high else scalar(self.codebook.attributes[index].name, low)

    def _covered(self, index: int, level: int, column: Floats) -> tuple[float, float]:
        """The range of a level's numbers, with a margin unless they are only a few values."""
        own = column[self.levels[:, index] == level]
        low, high = float(own.min()), float(own.max())
        margin = 0 if np.isnan(self.layout.places[level]) else high / 10 - low / 10
        return max(low - margin, min(low, 0)) if low >= 0 else low - margin, high + margin

    def _share(self, holds: NDArray[np.bool_], among: NDArray[np.bool_]) -> float:
        return float(self.weights[holds & among].sum() / max(self.weights[among].sum(), 1e-9))

    def _chosen(self, holds: NDArray[np.bool_], is_inside: NDArray[np.bool_], top: Labels) -> list[int]:
        """Each next condition rules out most of the other states' rows that those so far let through."""
        sizes = np.bincount(self.lanes, self.weights)
        shares = self.weights / sizes[self.lanes]
        inside, rivals = shares * is_inside, shares * (~is_inside & (self.lanes < self.n_states))
        # Among conditions about as good, a value says more than a range, and that more than a missing value.
        plainness = np.where(top == 0, -2, -1.0 * (self.is_binned & (self.layout.weights > 0))) * 0.01
        chosen: list[int] = []
        is_free, table = top != OTHER, holds.astype(np.float64)
        while len(chosen) < _MOST_TRAITS and is_free.any():
            held, passed = (np.einsum("n,na->a", some, table) for some in (inside, rivals))
            gains = held - passed / rivals.sum() if rivals.any() else held
            # Rounding lets the same condition win each time, so that names stay put.
            scores = np.where(is_free, np.round(gains * 20) / 20 + plainness, -np.inf)
            is_telling = rivals.sum() - passed > _TELLING if self.n_states > 1 else top > 0
            is_fit = is_free & is_telling & (held >= p.NAME_HOLDS) & (gains > _TELLING)
            if not is_fit.any():
                return chosen or [int(scores.argmax())] * (self.n_states > 1)
            chosen.append(best := int(np.where(is_fit, scores, -np.inf).argmax()))
            inside, rivals, is_free[best] = inside * holds[:, best], rivals * holds[:, best], False
        return chosen


def _quantiles(numbers: Floats, weights: Floats, shares: list[float]) -> list[float]:
    order = numbers.argsort()
    totals = weights[order].cumsum()
    return numbers[order[totals.searchsorted(totals[-1] * np.array(shares))]].tolist()  # type: ignore[no-any-return]
