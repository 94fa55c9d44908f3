"""What each state's rows look like: a share for each level, and for a number a bell curve over its bins."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import Codes
from ....core.counts import Floats, Labels
from ....core.jit import jit
from .. import parameters as p


@dataclass(frozen=True, slots=True)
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

    def log_likelihoods(self, counts: Floats, n_states: int) -> Floats:
        """By code and state, from such counts. Each `n_states` columns are a model of their own."""
        return _log_likelihoods(
            counts, n_states, self.starts, self.levels, self.places, self.weights, p.JITTER, p.NOISE
        )

    def by_level(self, counts: Floats) -> Floats:
        """Counts by code and state, moved to the codes that stand for the levels."""
        return np.column_stack([np.bincount(self.levels, column, len(self.levels)) for column in counts.T])

    def by_attribute(self, per_code: NDArray[Any]) -> Floats:
        return np.add.reduceat(per_code, self.starts[:-1], axis=0, dtype=np.float64)


@jit
def tally(codes: Codes, shares: Floats, n_codes: int) -> Floats:
    """Counts by code and state, of rows that belong to the states with these shares."""
    counts = np.zeros((n_codes, shares.shape[1]))
    for row in range(codes.shape[0]):
        for column in range(codes.shape[1]):
            code = codes[row, column]
            for state in range(shares.shape[1]):
                counts[code, state] += shares[row, state]
    return counts


@jit
def _log_likelihoods(
    counts: Floats,
    k: int,
    starts: Labels,
    levels: Labels,
    places: Floats,
    weights: Floats,
    jitter: float,
    noise: float,
) -> Floats:
    logs, held = np.zeros(counts.shape), np.zeros(counts.shape)
    overall, sizes, moments = np.zeros(len(counts)), np.zeros(k), np.zeros((k + 1, 3))
    for first in range(0, counts.shape[1], k):
        for attribute in range(len(weights)):
            start, stop, total = starts[attribute], starts[attribute + 1], 0.0
            for code in range(start, stop):
                overall[code] = 0.0
            for state in range(k):
                sizes[state] = 0.0
                for code in range(start, stop):
                    count = counts[code, first + state]
                    held[levels[code], first + state] += count
                    overall[levels[code]] += count
                    sizes[state] += count
                total += sizes[state]
            if total == 0:
                continue

            # The less the states differ in an attribute, beyond chance, the more they lean on its overall shares.
            chi_square, freedom = 0.0, 1.0 - k
            for code in range(start, stop):
                overall[code] /= total
                if overall[code] > 0:
                    freedom += k - 1
                    for state in range(k):
                        expected = sizes[state] * overall[code] + 1e-9
                        chi_square += (held[code, first + state] - expected) ** 2 / expected
            prior = max(total / k / max(chi_square / max(freedom, 1e-9) - 1, 0.5) - 1, 1.0)
            for code in range(start, stop):
                if levels[code] == code and overall[code] > 0:
                    for state in range(k):
                        share = (held[code, first + state] + prior * overall[code]) / (sizes[state] + prior)
                        logs[code, first + state] = math.log((1 - noise) * share + noise * overall[code])
            for code in range(start, stop):
                for state in range(k):
                    logs[code, first + state] = logs[levels[code], first + state]
            if weights[attribute] == 0:
                continue

            for power in range(3):
                moments[k, power] = 1e-9
                for state in range(k):
                    moments[state, power] = 0.0
            for code in range(start, stop):
                place = places[code]
                if place == place:
                    for state in range(k):
                        amount = counts[code, first + state]
                        for power in range(3):
                            moments[state, power] += amount
                            moments[k, power] += amount
                            amount *= place
            for state in range(k):
                n = moments[state, 0] + 0.1  # a state without numbers takes the overall curve
                mean = (moments[state, 1] + 0.1 * moments[k, 1] / moments[k, 0]) / n
                square = (moments[state, 2] + 0.1 * moments[k, 2] / moments[k, 0]) / n
                variance = max(square - mean * mean, 0.0) + jitter
                spread = math.log(variance / jitter)
                for code in range(start, stop):
                    place = places[code]
                    if place == place:
                        distance = min(
                            (place - mean) ** 2 / variance, 25.0
                        )  # one wild number decides nothing
                        logs[code, first + state] -= weights[attribute] * (spread + distance) / 2
    return logs
