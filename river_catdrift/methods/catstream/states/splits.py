"""Measuring what two halves of some rows gain over the whole."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.costs import look_up
from ....core.counts import Floats, xlogx
from .. import parameters as p
from .emissions import Layout, tally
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


def halves(side: NDArray[np.bool_]) -> Floats:
    """As the shares of two states."""
    return np.array([~side, side], float)


def given_split(rows: Sequence, side: NDArray[np.bool_]) -> Split | None:
    return measured(rows, estimate(rows, halves(side), 2, 1), 0)


def measured(rows: Sequence, found: Estimate, model: int) -> Split | None:
    """The split that one of some models of two states makes, unless a half is too small."""
    layout, n = rows.layout, len(rows)
    shares = found.shares[2 * model : 2 * model + 2]
    side, sizes = shares[1] > 0.5, shares.sum(axis=1)
    if not p.SMALLEST <= np.count_nonzero(side) <= n - p.SMALLEST:
        return None
    counts, unit = rows.counts(shares), entropy(sizes) / n
    by_level = layout.by_level(counts)
    overall = (by_level[0] + by_level[1]) / n

    # Values that go together. The fewer independent rows there are, the more of that is chance.
    n_free = np.count_nonzero(overall) - rows.codes.shape[1] + 2 * layout.weights.sum()
    n_changing, n_original = _n_changing(rows), _n_original(rows, counts, sizes)
    chance = n_free * max(p.OPTIMISM / n_changing, p.COPIED_OPTIMISM / n_original)
    together = (found.shuffled[model] - rows.baseline) / n
    together = min(together, max(together - chance, 0)) / unit

    # Halves that last. Among many attributes that each last by themselves, no one cut is the state.
    saved = _saved_by_order(found, model)
    lasting = saved / max(int(np.count_nonzero(rows.follows)), n * (1 - 1 / p.STRETCH)) / unit
    n_rivals = (persistence(rows) ** 2 * np.minimum(-layout.by_attribute(xlogx(overall)) / unit, 1)).sum()
    credit = min(p.RIVALS * (1 + max(together, 0)) / (n_rivals + 1e-9), 1) ** 2

    gaps = layout.by_attribute(np.abs(by_level[0] / sizes[0] - by_level[1] / sizes[1])) / 2
    return Split(
        side=side,
        together=together,
        lasting=lasting,
        worth=together + credit * lasting,
        evidence=together * unit * min(n_changing, n_original) + credit * saved,
        independence=n_changing / n,
        levels_apart=float((gaps**2).sum()),
        apart=float((np.maximum(gaps, _number_gaps(layout, counts)) ** 2).sum()),
        separation=_separation(rows, side),
    )


def entropy(sizes: NDArray[Any]) -> float:
    """Of all the rows together, in nats."""
    total = float(sizes.sum())
    return math.fsum(size * math.log(total / size) for size in sizes.tolist() if size)


def persistence(rows: Sequence) -> Floats:
    """For each attribute, Cohen's kappa between a row's level and the next row's: 1 if it hardly ever changes."""
    if not (n_steps := np.count_nonzero(rows.follows)):
        return np.zeros(len(rows.layout.weights))
    now, before, both = rows.steps / n_steps
    by_chance = rows.layout.by_attribute(((now + before) / 2) ** 2)
    return (rows.layout.by_attribute(both) - by_chance) / np.maximum(1 - by_chance, 1e-9)


def _saved_by_order(found: Estimate, model: int) -> float:
    return max(float(found.in_order[model] - found.shuffled[model]), 0)


def _n_changing(rows: Sequence) -> float:
    """How many independent rows would say as much as these, which may each be like the one before."""
    n = len(rows)
    by_chance = rows.codes.shape[1] - (rows.totals**2).sum() / n**2
    change = min(np.count_nonzero(rows.codes[1:] != rows.codes[:-1]) / n / (max(by_chance, 0) + 1e-9), 1)
    return max(float(n * change / (2 - change)), 1)


def _n_original(rows: Sequence, counts: Floats, sizes: Floats) -> float:
    """The size of a pool that the rows could be drawn from, by how much more often than the halves say they recur."""
    # A sum of scattered numbers serves as a row's hash.
    n, hashes = len(rows), np.sort(look_up(rows.codes, rows.layout.scatter[:1])[0])
    copies = np.bincount(hashes.searchsorted(hashes))
    same = rows.layout.by_attribute((counts / sizes[:, None]) ** 2)[:, rows.attributes].prod(axis=1)
    excess = (copies @ copies - n) / n**2 - ((sizes / n) ** 2 * same).sum()
    return max(
        int(np.count_nonzero(copies)), p.ORIGINAL_CELLS / rows.codes.shape[1], 1 / max(float(excess), 1e-9)
    )


def _number_gaps(layout: Layout, counts: Floats) -> Floats:
    """For each number, how little the halves' bell curves overlap, from 0 to 1."""
    if not layout.weights.any():
        return layout.weights
    n, sums, squares = layout.moments(counts)
    means = sums / (n + 1e-9)
    variances = np.maximum(squares / (n + 1e-9) - means**2, 0) + p.JITTER
    overlaps: Floats = np.exp(-((means[0] - means[1]) ** 2) / (4 * (variances[0] + variances[1])))
    return layout.weights * (1 - overlaps)


def _separation(rows: Sequence, side: NDArray[np.bool_]) -> float:
    layout, shares = rows.layout, halves(side)
    if not layout.weights.any():
        return 0.0
    sizes, places = shares.sum(axis=1), rows.centred_places
    sums = tally(rows.codes, shares, len(places)) * places / sizes[:, None]
    means = layout.by_attribute(sums)
    variances = layout.by_attribute(sums * places) - means**2
    slopes = (means[1] - means[0]) / (variances[0] + variances[1] + p.BIN_WIDTH**2) * layout.weights
    line = shares * look_up(rows.codes, (places * slopes[layout.owners])[None])
    middles = line.sum(axis=1) / sizes
    spreads = np.maximum((line**2).sum(axis=1) / sizes - middles**2, 0)
    variance = max(spreads.sum() / 2, (spreads * sizes).sum() / len(rows))
    return float(abs(middles[1] - middles[0]) / (variance**0.5 + 1e-12))
