"""Measuring what two halves of some rows gain over the whole."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import compiled
from ....core.costs import look_up
from ....core.counts import Floats, Labels
from .. import parameters as p
from .emissions import moments
from .hmm import Estimate, Sequence, estimate


@dataclass(frozen=True, slots=True)
class Split:
    """Two halves of some rows. Worths are in units of the halves' entropy, as `parameters` explains.

    Attributes
    ----------
    side
        Whether each row is in the second half.
    together, lasting
        The worth of values that go together beyond chance, and of the previous row's help.
    worth, evidence
        Both together, and the same in nats for as many rows as are independent.
    independence
        The share of the rows that are not just like the one before.
    levels_apart, apart
        The number of attributes in which the halves differ outright: in their levels, and in any way.
    separation
        How many standard deviations their numbers lie apart, on the line that best tells them apart.
    """

    side: NDArray[np.bool_]
    together: float
    lasting: float
    worth: float
    evidence: float
    independence: float
    levels_apart: float
    apart: float
    separation: float


def given_split(rows: Sequence, side: NDArray[np.bool_]) -> Split | None:
    return measured(rows, estimate(rows, np.array([~side, side], float), 2, 1), 0)


def measured(rows: Sequence, found: Estimate, model: int) -> Split | None:
    """The split that one of some models of two states makes, unless a half is too small."""
    layout, n = rows.layout, len(rows)
    shares = found.shares[2 * model : 2 * model + 2]
    side, sizes = shares[1] > 0.5, shares.sum(axis=1)
    if not p.SMALLEST <= np.count_nonzero(side) <= n - p.SMALLEST:
        return None
    counts, unit, line = rows.counts(shares), entropy(sizes) / n, np.zeros((1, len(layout.levels)))
    gaps = np.zeros(len(layout.weights))
    if layout.has_places:
        _compare_numbers(counts, sizes, layout.starts, layout.powers, layout.weights, gaps, line[0])
    n_levels, n_rivals, levels_apart, apart, alike = _compare_levels(
        counts, layout.by_level(counts), sizes, layout.starts, gaps, rows.persistence, unit
    )

    # Values that go together. The fewer independent rows there are, the more of that is chance.
    n_free = n_levels - rows.codes.shape[1] + 2 * float(layout.weights.sum())
    n_changing, n_original = _n_changing(rows), _n_original(rows, alike)
    chance = n_free * max(p.OPTIMISM / n_changing, p.COPIED_OPTIMISM / n_original)
    together = (float(found.shuffled[model]) - rows.baseline) / n
    together = min(together, max(together - chance, 0)) / unit

    # Halves that last. Among many attributes that each last by themselves, no one cut is the state.
    saved = _saved_by_order(found, model)
    lasting = saved / max(rows.n_steps, n * (1 - 1 / p.STRETCH)) / unit
    credit = min(p.RIVALS * (1 + max(together, 0)) / (n_rivals + 1e-9), 1) ** 2
    return Split(
        side=side,
        together=together,
        lasting=lasting,
        worth=together + credit * lasting,
        evidence=together * unit * min(n_changing, n_original) + credit * saved,
        independence=n_changing / n,
        levels_apart=levels_apart,
        apart=apart,
        separation=_separation(look_up(rows.codes, line)[0], side) if layout.has_places else 0.0,
    )


def entropy(sizes: NDArray[Any]) -> float:
    """Of all the rows together, in nats."""
    total = float(sizes.sum())
    return math.fsum(size * math.log(total / size) for size in sizes.tolist() if size)


def _saved_by_order(found: Estimate, model: int) -> float:
    return max(float(found.in_order[model] - found.shuffled[model]), 0)


def _n_changing(rows: Sequence) -> float:
    """How many independent rows would say as much as these, which may each be like the one before."""
    n = len(rows)
    by_chance = rows.codes.shape[1] - float((rows.totals**2).sum()) / n**2
    change = min(np.count_nonzero(rows.codes[1:] != rows.codes[:-1]) / n / (max(by_chance, 0) + 1e-9), 1)
    return max(float(n * change / (2 - change)), 1)


def _n_original(rows: Sequence, alike: float) -> float:
    """The size of a pool that the rows could be drawn from, by how much more often than `alike` two are the same."""
    # A sum of scattered numbers serves as a row's hash.
    n, hashes = len(rows), look_up(rows.codes, rows.layout.scatter[:1])[0]
    hashes.sort()
    n_distinct, n_pairs = _count_copies(hashes)
    return max(n_distinct, p.ORIGINAL_CELLS / rows.codes.shape[1], 1 / max(2 * n_pairs / n**2 - alike, 1e-9))


@compiled
def _count_copies(hashes: Floats) -> tuple[int, int]:
    """Among sorted numbers, how many are distinct, and how many pairs are equal."""
    n_distinct, n_pairs, n_before = 1, 0, 0
    for at in range(1, len(hashes)):
        n_before = n_before + 1 if hashes[at] == hashes[at - 1] else 0
        n_distinct, n_pairs = n_distinct + (n_before == 0), n_pairs + n_before
    return n_distinct, n_pairs


@compiled
def _compare_levels(
    counts: Floats,
    by_level: Floats,
    sizes: Floats,
    starts: Labels,
    gaps: Floats,
    persistence: Floats,
    unit: float,
) -> tuple[int, float, float, float, float]:
    """From the halves' counts, and the `gaps` between their numbers.

    Returns the number of levels, that of attributes which last by themselves, a split's `levels_apart` and `apart`,
    and the chance that the halves give two rows of being the same.
    """
    n, n_levels, n_rivals, levels_apart, apart = sizes[0] + sizes[1], 0, 0.0, 0.0, 0.0
    first_alike, second_alike = (sizes[0] / n) ** 2, (sizes[1] / n) ** 2
    for attribute in range(len(gaps)):
        variety = gap = first = second = 0.0
        for code in range(starts[attribute], starts[attribute + 1]):
            first, second = first + counts[0, code] ** 2, second + counts[1, code] ** 2
            share = (by_level[0, code] + by_level[1, code]) / n
            if share > 0:
                n_levels, variety = n_levels + 1, variety - share * math.log(share)
                gap += abs(by_level[0, code] / sizes[0] - by_level[1, code] / sizes[1]) / 2
        if first > 0:
            first_alike, second_alike = (
                first_alike * first / sizes[0] ** 2,
                second_alike * second / sizes[1] ** 2,
            )
        n_rivals += persistence[attribute] ** 2 * min(variety / unit, 1.0)
        levels_apart, apart = levels_apart + gap**2, apart + max(gap, gaps[attribute]) ** 2
    return n_levels, n_rivals, levels_apart, apart, first_alike + second_alike


@compiled
def _compare_numbers(
    counts: Floats, sizes: Floats, starts: Labels, powers: Floats, weights: Floats, gaps: Floats, line: Floats
) -> None:
    """Write how little the halves' bell curves overlap, and each code's place on the `line` between them."""
    for attribute in range(len(weights)):
        start, stop = starts[attribute], starts[attribute + 1]
        n_a, sum_a, squares_a = moments(counts[0], powers, start, stop)
        n_b, sum_b, squares_b = moments(counts[1], powers, start, stop)
        mean_a, mean_b = sum_a / (n_a + 1e-9), sum_b / (n_b + 1e-9)
        within = max(squares_a / (n_a + 1e-9) - mean_a**2, 0.0) + max(
            squares_b / (n_b + 1e-9) - mean_b**2, 0.0
        )
        overlap = math.exp(-((mean_a - mean_b) ** 2) / (4 * (within + 2 * p.JITTER)))
        gaps[attribute] = weights[attribute] * (1 - overlap)
        # A missing number lies at the mean, so it says nothing.
        mean = (sum_a + sum_b) / (n_a + n_b + 1e-9)
        rise = (mean_b - mean) * n_b / sizes[1] - (mean_a - mean) * n_a / sizes[0]
        slope = weights[attribute] * rise / (within + p.BIN_WIDTH**2)
        for code in range(start, stop):
            line[code] = powers[0, code] * (powers[1, code] - mean) * slope


@compiled
def _separation(places: Floats, side: NDArray[np.bool_]) -> float:
    """How many standard deviations the halves' places on a line lie apart."""
    n_b = sum_a = sum_b = squares_a = squares_b = 0.0
    for row in range(len(places)):
        b = places[row] * side[row]
        a = places[row] - b
        n_b, sum_a, sum_b = n_b + side[row], sum_a + a, sum_b + b
        squares_a, squares_b = squares_a + a * a, squares_b + b * b
    n_a = len(places) - n_b
    within_a, within_b = max(squares_a - sum_a**2 / n_a, 0.0), max(squares_b - sum_b**2 / n_b, 0.0)
    variance = max((within_a / n_a + within_b / n_b) / 2, (within_a + within_b) / len(places))
    return abs(sum_b / n_b - sum_a / n_a) / (math.sqrt(variance) + 1e-12)
