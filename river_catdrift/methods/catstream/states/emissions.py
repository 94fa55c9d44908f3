"""What each state's rows look like: a share for each level, and for a number a bell curve over its bins."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import Codes
from ....core.compiled import compiled, inlined
from ....core.counts import Floats, Labels
from .. import parameters as p

_WILD = 25.0  # squared standard deviations; one wild number decides nothing


@dataclass(frozen=True)
class Layout:
    """How a codebook's codes are read.

    Attributes
    ----------
    starts, owners
        Each attribute's first code and then the number of codes, and each code's attribute.
    levels
        For each code, the one that stands for its level. A category is a level, and so is a range of a number.
    places
        For each bin of a number, its middle in standard deviations. NaN for other codes.
    weights
        For each attribute, how much its place counts.
    """

    starts: Labels
    owners: Labels
    levels: Labels
    places: Floats
    weights: Floats

    @cached_property
    def powers(self) -> Floats:
        """Each code's place to the powers 0, 1 and 2, or zeros if it has none."""
        is_placed = ~np.isnan(self.places)
        places = np.where(is_placed, self.places, 0)
        return np.array([is_placed, places, places**2])

    @cached_property
    def _level_codes(self) -> Codes:
        return self.levels.astype(np.int32)[:, None]

    @cached_property
    def has_places(self) -> bool:
        return bool(self.weights.any())

    @cached_property
    def scatter(self) -> Floats:
        """Three numbers for each code, which stand in for random ones."""
        return np.sin(np.outer([1.0, 2.0, 3.0], np.arange(1, len(self.levels) + 1) ** 2 % 10_007))

    def log_likelihoods(self, counts: Floats, n_states: int) -> Floats:
        """By state and code, from such counts. Each `n_states` states are a model of their own."""
        logs, held = np.zeros(counts.shape), np.zeros((n_states + 1, counts.shape[1]))
        _log_shares(counts, self.starts, self.levels, p.NOISE, held, np.empty(n_states), logs)
        if self.has_places:
            _add_bell_curves(
                counts,
                n_states,
                self.starts,
                self.powers,
                self.weights,
                p.JITTER,
                np.empty((n_states, 3)),
                logs,
            )
        return logs

    def by_level(self, counts: Floats) -> Floats:
        """Counts by state and code, moved to the codes that stand for the levels."""
        return tally(self._level_codes, counts, len(self.levels))

    def by_attribute(self, per_code: NDArray[Any]) -> Floats:
        """Sums along the last axis."""
        return np.add.reduceat(per_code, self.starts[:-1], axis=-1, dtype=np.float64)


def tally(codes: Codes, shares: Floats, n_codes: int) -> Floats:
    """Counts by state and code, from each state's share of each row."""
    counts = np.zeros((len(shares), n_codes))
    _tally(codes, shares, counts)
    return counts


@compiled
def _tally(codes: Codes, shares: Floats, counts: Floats) -> None:
    for row in range(codes.shape[0]):
        for state in range(len(shares)):
            share = shares[state, row]
            if abs(share) > 1e-12:
                for column in range(codes.shape[1]):
                    counts[state, np.uint32(codes[row, column])] += share


@compiled
def _log_shares(
    counts: Floats, starts: Labels, levels: Labels, noise: float, held: Floats, sizes: Floats, logs: Floats
) -> None:
    """Write the log of each code's level's share. `held` and `sizes` are room for a model's counts, and their sum."""
    k = len(sizes)
    for first in range(0, len(counts), k):
        for attribute in range(len(starts) - 1):
            start, stop, total = np.uint32(starts[attribute]), np.uint32(starts[attribute + 1]), 0.0
            for state in range(k):
                size = 0.0
                for code in range(start, stop):
                    count, level = counts[first + state, code], np.uint32(levels[code])
                    if count > 0:
                        held[state, level] += count
                        held[k, level] += count
                        size += count
                sizes[state] = size
                total += size

            # The less the states differ in an attribute, beyond chance, the more they lean on its overall shares.
            chi_square, freedom = 0.0, 1.0 - k
            for code in range(start, stop):
                if held[k, code] > 0:
                    freedom += k - 1
                    for state in range(k):
                        expected = sizes[state] * (held[k, code] / total) + 1e-9
                        chi_square += (held[state, code] - expected) ** 2 / expected
            prior = max(total / k / max(chi_square / max(freedom, 1e-9) - 1, 0.5) - 1, 1.0)
            for code in range(start, stop):
                if held[k, code] > 0:
                    overall, held[k, code] = held[k, code] / total, 0.0
                    for state in range(k):
                        share = (held[state, code] + prior * overall) / (sizes[state] + prior)
                        logs[first + state, code] = math.log((1 - noise) * share + noise * overall)
                        held[state, code] = 0.0
    for state in range(len(logs)):
        for code in range(len(levels)):
            logs[state, code] = logs[state, np.uint32(levels[code])]


@inlined
def moments(counts: Floats, powers: Floats, start: int, stop: int) -> tuple[float, float, float]:
    """Of the codes from `start` to `stop`: the number of places, their sum and the sum of their squares."""
    n = total = squares = 0.0
    for code in range(np.uint32(start), np.uint32(stop)):
        n += counts[code] * powers[0, code]
        total += counts[code] * powers[1, code]
        squares += counts[code] * powers[2, code]
    return n, total, squares


@compiled
def _add_bell_curves(
    counts: Floats,
    k: int,
    starts: Labels,
    powers: Floats,
    weights: Floats,
    jitter: float,
    room: Floats,
    logs: Floats,
) -> None:
    """`room` is for the moments of a model's states."""
    for attribute in range(len(weights)):
        start, stop, weight = starts[attribute], starts[attribute + 1], weights[attribute]
        for first in range(0, len(counts) if weight else 0, k):
            all_n = all_sum = all_squares = 1e-9
            for state in range(k):
                n, total, squares = moments(counts[first + state], powers, start, stop)
                room[state, 0], room[state, 1], room[state, 2] = n, total, squares
                all_n, all_sum, all_squares = all_n + n, all_sum + total, all_squares + squares
            for state in range(k):
                n = room[state, 0] + 0.1  # a state without numbers takes the overall curve
                mean = (room[state, 1] + 0.1 * all_sum / all_n) / n
                variance = max((room[state, 2] + 0.1 * all_squares / all_n) / n - mean * mean, 0.0) + jitter
                spread, sharpness, own = math.log(variance / jitter), 1 / variance, logs[first + state]
                for code in range(np.uint32(start), np.uint32(stop)):
                    distance = (powers[1, code] - mean) ** 2 * sharpness
                    distance = distance if distance < _WILD else _WILD
                    own[code] -= powers[0, code] * weight * (spread + distance) / 2
