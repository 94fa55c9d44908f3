"""Describing each state by the sample's rows: its typical row, and the few conditions that set it apart."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import FIRST_CODE, OTHER, OTHER_VALUE, Codebook, Codes
from ....core.counts import Floats, Labels
from ....core.jit import jit
from ....core.values import Interval, scalar
from ....evolution import Trait
from .. import parameters as p
from .emissions import Layout, tally
from .hmm import one_hot

_BIN = object()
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
        self.codebook, self.layout, self.weights, self.lanes = codebook, layout, weights, lanes
        self.n_states, self.names = n_states, [attribute.name for attribute in codebook.attributes]
        # By attribute and row.
        self.levels = layout.levels.astype(np.int32).take(codes.T)
        self.numbers = np.ascontiguousarray(np.where(np.isfinite(numbers), numbers, np.nan).T)
        counts = tally(codes, one_hot(lanes) * weights, len(codebook))
        self.top_levels, self.top_codes = codebook.best(layout.by_level(counts)), codebook.best(counts)
        self.shares = weights / np.bincount(lanes, weights)[lanes]
        self.values: list[Any] = [None] * FIRST_CODE  # by code
        for attribute in codebook.attributes:
            self.values += [None, OTHER_VALUE, *attribute.values] + [_BIN] * len(attribute.spans)
        self.is_bin = np.array([value is _BIN for value in self.values])
        self.covered: dict[int, tuple[float, float]] = {}

    def describe(self, state: int) -> tuple[dict[Hashable, Any], list[tuple[int, Trait]]]:
        """A state's typical row, and its name's conditions, each with its attribute's index."""
        is_inside, top = self.lanes == state, self.top_levels[state]
        ranged, members = np.flatnonzero(self.is_bin[top]), np.flatnonzero(is_inside)
        numbers = self.numbers[ranged]
        ends = _quantiles(numbers[:, members], self.weights[members], [_TAIL, 0.25, 0.75, 1 - _TAIL])
        # What only wanders may soon be anywhere that it has ever been.
        for place in np.flatnonzero(self.layout.weights[ranged] < p.WANDERING).tolist():
            if (level := int(top[ranged[place]])) not in self.covered:
                self.covered[level] = self._covered(level)
            ends[place, ::3] = self.covered[level]
        holds = self.levels == top.astype(np.int32)[:, None]
        holds[ranged] = (ends[:, :1] <= numbers) & (numbers <= ends[:, 3:])
        ranges = dict(zip(ranged.tolist(), ends.tolist()))

        typical, traits = {}, []
        for index, (level, code) in enumerate(zip(top.tolist(), self.top_codes[state].tolist())):
            if index in ranges and self.is_bin[code]:
                typical[self.names[index]] = self._value(index, *ranges[index][1:3])
            elif (value := self.values[code if index in ranges else level]) is not None:
                typical[self.names[index]] = value
        for index in self._chosen(holds, is_inside, top - self.codebook.starts):
            name = self.names[index]
            value = self._value(index, *ranges[index][::3]) if index in ranges else typical.get(name)
            shares = (self._share(holds[index], among) for among in (is_inside, ~is_inside))
            traits.append((index, Trait(name, value, *shares)))
        return typical, traits

    def _value(self, index: int, low: float, high: float) -> Any:
        return Interval(low, high) if low < high else scalar(self.names[index], low)

    def _covered(self, level: int) -> tuple[float, float]:
        """The range of a level's numbers, with a margin unless they are only a few values."""
        index = self.layout.owners[level]
        own = self.numbers[index][self.levels[index] == level]
        low, high = float(own.min()), float(own.max())
        margin = 0 if np.isnan(self.layout.places[level]) else high / 10 - low / 10
        return max(low - margin, min(low, 0)) if low >= 0 else low - margin, high + margin

    def _share(self, holds: NDArray[np.bool_], among: NDArray[np.bool_]) -> float:
        weights = self.weights * among
        return float((weights * holds).sum() / max(weights.sum(), 1e-9))

    def _chosen(self, holds: NDArray[np.bool_], is_inside: NDArray[np.bool_], top: Labels) -> list[int]:
        """Each next condition rules out most of the other states' rows that those so far let through."""
        inside, rivals = self.shares * is_inside, self.shares * (~is_inside & (self.lanes < self.n_states))
        # Among conditions about as good, a value says more than a range, and that more than a missing value.
        plainness = np.where(top == 0, -2, -1.0 * (self.layout.weights > 0)) * 0.01
        chosen: list[int] = []
        is_free = top != OTHER
        while len(chosen) < _MOST_TRAITS and is_free.any():
            held, passed, n_rivals = np.zeros(len(top)), np.zeros(len(top)), rivals.sum()
            _count_holding(holds, inside, held)
            _count_holding(holds, rivals, passed)
            gains = held - passed / n_rivals if n_rivals else held
            # Rounding lets the same condition win each time, so that names stay put.
            scores = np.where(is_free, np.round(gains * 20) / 20 + plainness, -np.inf)
            is_telling = n_rivals - passed > _TELLING if self.n_states > 1 else top > 0
            is_fit = is_free & is_telling & (held >= p.NAME_HOLDS) & (gains > _TELLING)
            if not is_fit.any():
                return chosen or [int(scores.argmax())] * (self.n_states > 1)
            chosen.append(best := int(np.where(is_fit, scores, -np.inf).argmax()))
            inside, rivals, is_free[best] = inside * holds[best], rivals * holds[best], False
        return chosen


@jit
def _count_holding(holds: NDArray[np.bool_], shares: Floats, sums: Floats) -> None:
    for row in range(len(shares)):
        for index in range(len(sums) if shares[row] else 0):
            sums[index] += shares[row] * holds[index, row]


def _quantiles(numbers: Floats, weights: Floats, shares: list[float]) -> Floats:
    """By attribute and share, from numbers by attribute and row, among which NaN doesn't count."""
    order, attributes = numbers.argsort(), np.arange(len(numbers))[:, None]
    numbers = numbers[attributes, order]
    totals = (weights[order] * (numbers == numbers)).cumsum(axis=1)
    return numbers[attributes, (totals[:, None] >= (totals[:, -1:] * shares)[:, :, None]).argmax(axis=2)]  # type: ignore[no-any-return]
