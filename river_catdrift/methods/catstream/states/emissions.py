"""What each state's rows look like: a share for each level, and for a number a bell curve over its bins."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import Codes
from ....core.counts import Floats, Labels
from ....core.jit import jit
from .. import parameters as p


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
    def scatter(self) -> Floats:
        """Three numbers for each code, which stand in for random ones."""
        return np.sin(np.outer([1.0, 2.0, 3.0], np.arange(1, len(self.levels) + 1) ** 2 % 10_007))

    def log_likelihoods(self, counts: Floats, n_states: int) -> Floats:
        """By state and code, from such counts. Each `n_states` states are a model of their own."""
        logs, held = np.zeros(counts.shape), np.zeros((n_states + 1, counts.shape[1]))
        _log_shares(counts, self.starts, self.levels, p.NOISE, held, np.empty(n_states), logs)
        _add_bell_curves(counts, n_states, self.starts, self.powers, self.weights, p.JITTER, logs)
        return logs

    def by_level(self, counts: Floats) -> Floats:
        """Counts by state and code, moved to the codes that stand for the levels."""
        return np.array([np.bincount(self.levels, own, len(self.levels)) for own in counts])

    def by_attribute(self, per_code: NDArray[Any]) -> Floats:
        """Sums along the last axis."""
        return np.add.reduceat(per_code, self.starts[:-1], axis=-1, dtype=np.float64)

    def moments(self, counts: Floats) -> Floats:
        """By state and attribute, the number of places, their sum and the sum of their squares."""
        return self.by_attribute(self.powers[:, None] * counts)


def tally(codes: Codes, shares: Floats, n_codes: int) -> Floats:
    """Counts by state and code, from each state's share of each row."""
    counts = np.zeros((len(shares), n_codes))
    _tally(codes, shares, counts)
    return counts


@jit
def _tally(codes: Codes, shares: Floats, counts: Floats) -> None:
    for row in range(codes.shape[0]):
        for state in range(len(shares)):
            share = shares[state, row]
            if abs(share) > 1e-12:
                for column in range(codes.shape[1]):
                    counts[state, np.uint32(codes[row, column])] += share


@jit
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


@jit
def _add_bell_curves(
    counts: Floats, k: int, starts: Labels, powers: Floats, weights: Floats, jitter: float, logs: Floats
) -> None:
    for attribute in range(len(weights)):
        start, stop = np.uint32(starts[attribute]), np.uint32(starts[attribute + 1])
        for first in range(0, len(counts) if weights[attribute] else 0, k):
            all_n = all_sum = all_squares = 1e-9
            for state in range(first, first + k):
                for code in range(start, stop):
                    all_n += counts[state, code] * powers[0, code]
                    all_sum += counts[state, code] * powers[1, code]
                    all_squares += counts[state, code] * powers[2, code]
            for state in range(first, first + k):
                # A state without numbers takes the overall curve.
                n, total, squares = 0.1, 0.1 * all_sum / all_n, 0.1 * all_squares / all_n
                for code in range(start, stop):
                    n += counts[state, code] * powers[0, code]
                    total += counts[state, code] * powers[1, code]
                    squares += counts[state, code] * powers[2, code]
                mean = total / n
                variance = max(squares / n - mean * mean, 0.0) + jitter
                spread, sharpness = math.log(variance / jitter), 1 / variance
                for code in range(start, stop):
                    # One wild number decides nothing.
                    distance = min((powers[1, code] - mean) ** 2 * sharpness, 25.0)
                    logs[state, code] -= powers[0, code] * weights[attribute] * (spread + distance) / 2
