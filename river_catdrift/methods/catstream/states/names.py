"""Describing each state by the sample's rows: its typical row, and the few conditions that set it apart."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import ABSENT, FIRST_CODE, OTHER, OTHER_VALUE, Codebook, Codes
from ....core.compiled import compiled, inlined
from ....core.counts import Floats, Labels
from ....core.values import Interval, scalar
from ....evolution import Trait
from .. import parameters as p
from .emissions import Layout, tally
from .hmm import one_hot

_BIN = object()
_MOST_TRAITS = 3
_TAIL = (1 - p.NAME_HOLDS) / 6  # of a state's numbers, left out at each end of a range
_QUANTILES = (_TAIL, 0.25, 0.75, 1 - _TAIL)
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
        self.levels = layout.levels.take(codes)
        self.numbers = np.ascontiguousarray(np.where(np.isfinite(numbers), numbers, np.nan))
        counts = tally(codes, one_hot(lanes)[:n_states] * weights, len(codebook))
        self.top_levels, self.top_codes = codebook.best(layout.by_level(counts)), codebook.best(counts)
        self.sizes = np.bincount(lanes, weights)
        self.shares = weights / self.sizes[lanes] * (lanes < n_states)
        self.values: list[Any] = [None] * FIRST_CODE  # by code
        for attribute in codebook.attributes:
            self.values += [None, OTHER_VALUE, *attribute.values] + [_BIN] * len(attribute.spans)
        is_ranged = np.array([value is _BIN for value in self.values])[self.top_levels]
        # By state, what each attribute's condition asks for: a level, or else numbers from the first to the last end.
        self.wanted, self.ends = np.where(is_ranged, -1, self.top_levels), self._ends(is_ranged)
        # Among conditions about as good, a value says more than a range, and that more than a missing value.
        top = self.top_levels - codebook.starts
        self.plainness = np.where(
            top == OTHER, -np.inf, np.where(top == ABSENT, -2, -1.0 * (layout.weights > 0)) * 0.01
        )
        self.is_present = top != ABSENT

    def _ends(self, is_ranged: NDArray[np.bool_]) -> Floats:
        """By state, quantile and attribute."""
        ends = np.zeros((len(self.sizes), len(_QUANTILES), len(self.names)))
        for index in np.flatnonzero(is_ranged.any(axis=0)).tolist():
            numbers = self.numbers[:, index].copy()
            sums, reached = np.zeros((2, len(ends))), np.zeros(len(ends), np.intp)
            _find_quantiles(numbers, numbers.argsort(), self.lanes, self.weights, sums, reached, ends, index)
            if self.layout.weights[index] < p.WANDERING:  # it may soon be anywhere that it has ever been
                levels = np.where(is_ranged[:, index], self.top_levels[:, index], -1)
                for level in set(levels.tolist()) - {-1}:
                    ends[: self.n_states][levels == level, ::3, index] = self._covered(index, level)
        return np.where(is_ranged[:, None], ends[: self.n_states], np.nan)

    def describe(self, state: int) -> tuple[dict[Hashable, Any], list[tuple[int, Trait]]]:
        """A state's typical row, and its name's conditions, each with its attribute's index."""
        wanted, ends, typical, traits = self.wanted[state], self.ends[state], {}, []
        for name, level, code, low, high in zip(
            self.names, wanted.tolist(), self.top_codes[state].tolist(), *ends[1:3].tolist()
        ):
            if (value := self.values[code if level < 0 else level]) is not None:
                typical[name] = _value(name, low, high) if value is _BIN else value
        chosen, room = np.empty(_MOST_TRAITS, np.intp), np.empty((2, len(wanted)))
        condition = self.levels, self.numbers, wanted, ends
        rows = self.shares.copy(), self.lanes != state
        n_chosen = _choose(
            *condition, *rows, self.plainness[state].copy(), self.is_present[state], room, chosen
        )
        for index in chosen[:n_chosen].tolist():
            name, (low, high) = self.names[index], ends[::3, index].tolist()
            inside, outside = _weigh(*condition, self.weights, rows[1], index)
            size = float(self.sizes[state])
            shares = inside / size, outside / max(float(self.sizes.sum()) - size, 1e-9)
            value = _value(name, low, high) if wanted[index] < 0 else typical.get(name)
            traits.append((index, Trait(name, value, *(min(share, 1.0) for share in shares))))
        return typical, traits

    def _covered(self, index: int, level: int) -> tuple[float, float]:
        """The range of a level's numbers, with a margin unless they are only a few values."""
        own = self.numbers[:, index][self.levels[:, index] == level]
        low, high = float(own.min()), float(own.max())
        margin = 0 if math.isnan(self.layout.places[level]) else high / 10 - low / 10
        return max(low - margin, min(low, 0)) if low >= 0 else low - margin, high + margin


def _value(name: Hashable, low: float, high: float) -> Any:
    return Interval(low, high) if low < high else scalar(name, low)


@inlined
def _holds(levels: Labels, numbers: Floats, wanted: Labels, ends: Floats, row: int, index: int) -> bool:
    number = numbers[row, index]
    return (levels[row, index] == wanted[index]) | ((ends[0, index] <= number) & (number <= ends[3, index]))  # type: ignore[no-any-return]


@compiled
def _choose(
    levels: Labels,
    numbers: Floats,
    wanted: Labels,
    ends: Floats,
    shares: Floats,
    is_rival: NDArray[np.bool_],
    plainness: Floats,
    is_present: NDArray[np.bool_],
    sums: Floats,
    chosen: Labels,
) -> int:
    """Each next condition rules out most of the other states' rows that those so far let through.

    Returns how many are `chosen`. This overwrites `shares` and `plainness`.
    """
    is_alone = True
    for n_chosen in range(len(chosen)):
        n_rivals = 0.0
        for index in range(len(wanted)):
            sums[0, index] = sums[1, index] = 0
        for row in range(len(shares)):
            share, side = shares[row], sums[int(is_rival[row])]
            n_rivals += share * is_rival[row]
            for index in range(np.uint32(0), np.uint32(len(wanted) if share else 0)):
                side[index] += share if _holds(levels, numbers, wanted, ends, row, index) else 0.0
        is_alone &= n_rivals == 0
        best, best_score, clearest, clearest_score = -1, -np.inf, -1, -np.inf
        for index in range(len(wanted)):
            held, passed = sums[0, index], sums[1, index]
            gain = held - passed / n_rivals if n_rivals else held
            # Rounding lets the same condition win each time, so that names stay put.
            score = np.rint(gain * 20) / 20 + plainness[index]
            is_telling = is_present[index] if is_alone else n_rivals - passed > _TELLING
            if score > clearest_score:
                clearest, clearest_score = index, score
            if score > best_score and is_telling and held >= p.NAME_HOLDS and gain > _TELLING:
                best, best_score = index, score
        if best < 0:
            chosen[n_chosen] = clearest
            return n_chosen or int(clearest >= 0 and not is_alone)
        chosen[n_chosen], plainness[best] = best, -np.inf
        for row in range(len(shares)):
            shares[row] *= _holds(levels, numbers, wanted, ends, row, best)
    return len(chosen)


@compiled
def _weigh(
    levels: Labels,
    numbers: Floats,
    wanted: Labels,
    ends: Floats,
    weights: Floats,
    is_rival: NDArray[np.bool_],
    index: int,
) -> tuple[float, float]:
    """The weight of the state's rows for which a condition holds, and that of the others."""
    inside = outside = 0.0
    for row in range(len(weights)):
        weight = weights[row] * _holds(levels, numbers, wanted, ends, row, index)
        inside, outside = inside + weight * (not is_rival[row]), outside + weight * is_rival[row]
    return inside, outside


@compiled
def _find_quantiles(
    numbers: Floats,
    order: Labels,
    lanes: Labels,
    weights: Floats,
    sums: Floats,
    reached: Labels,
    ends: Floats,
    index: int,
) -> None:
    """Write each lane's `ends` for the attribute `index`. NaN doesn't count."""
    for row in order:
        sums[0, lanes[row]] += weights[row] * (numbers[row] == numbers[row])
    for row in order:
        lane = lanes[row]
        sums[1, lane] += weights[row]
        while reached[lane] < len(_QUANTILES) and sums[1, lane] >= sums[0, lane] * _QUANTILES[reached[lane]]:
            ends[lane, reached[lane], index] = numbers[row]
            reached[lane] += 1
