"""Measuring what two halves of some rows gain over the whole."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Floats, xlogx
from .. import parameters as p
from .emissions import Layout
from .hmm import Estimate, Sequence, estimate, one_hot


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
    return measured(rows, estimate(rows, one_hot(side.astype(np.intp)), 2, 1), 0)


def measured(rows: Sequence, found: Estimate, model: int) -> Split | None:
    """The split that one of some models of two states makes, unless a half is too small."""
    layout, n = rows.layout, len(rows)
    shares = np.ascontiguousarray(found.shares[:, 2 * model : 2 * model + 2])
    side, sizes = shares[:, 1] > 0.5, shares.sum(axis=0)
    if not p.SMALLEST <= np.count_nonzero(side) <= n - p.SMALLEST:
        return None
    counts, unit = rows.counts(shares), entropy(sizes) / n
    by_level = layout.by_level(counts)
    overall = by_level.sum(axis=1) / n

    # Values that go together. The fewer independent rows there are, the more of that is chance.
    n_free = np.count_nonzero(overall) - rows.codes.shape[1] + 2 * layout.weights.sum()
    n_changing, n_original = _n_changing(rows, counts), _n_original(rows, counts, sizes)
    chance = n_free * max(p.OPTIMISM / n_changing, p.COPIED_OPTIMISM / n_original)
    together = (found.shuffled[model] - rows.baseline()) / n
    together = min(together, max(together - chance, 0)) / unit

    # Halves that last. Among many attributes that each last by themselves, no one cut is the state.
    saved = _saved_by_order(found, model)
    lasting = saved / max(int(rows.follows.sum()), n * (1 - 1 / p.STRETCH)) / unit
    n_rivals = (persistence(rows) ** 2 * np.minimum(-layout.by_attribute(xlogx(overall)) / unit, 1)).sum()
    credit = min(p.RIVALS * (1 + max(together, 0)) / (n_rivals + 1e-9), 1) ** 2

    gaps = layout.by_attribute(np.abs(by_level[:, 0] / sizes[0] - by_level[:, 1] / sizes[1])) / 2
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
    return float(xlogx(sizes.sum()) - xlogx(sizes).sum())


def persistence(rows: Sequence) -> Floats:
    """For each attribute, Cohen's kappa between a row's level and the next row's: 1 if it hardly ever changes."""
    layout, pairs = rows.layout, np.flatnonzero(rows.follows)
    kappas = np.zeros(len(layout.weights))
    if len(pairs):
        levels = layout.levels.take(rows.codes)
        now, before = levels[pairs], levels[pairs - 1]
        shares = np.bincount(np.append(now, before), minlength=len(layout.levels)) / (2 * len(pairs))
        by_chance = 1 - layout.by_attribute(shares**2)[rows.attributes]
        kappas[rows.attributes] = (by_chance - (now != before).mean(axis=0)) / np.maximum(by_chance, 1e-9)
    return kappas


def _saved_by_order(found: Estimate, model: int) -> float:
    return max(float(found.in_order[model] - found.shuffled[model]), 0)


def _n_changing(rows: Sequence, counts: Floats) -> float:
    """How many independent rows would say as much as these, which may each be like the one before."""
    n = len(rows)
    by_chance = (1 - rows.layout.by_attribute((counts.sum(axis=1) / n) ** 2)[rows.attributes]).sum()
    change = min(np.count_nonzero(rows.codes[1:] != rows.codes[:-1]) / n / (by_chance + 1e-9), 1)
    return max(float(n * change / (2 - change)), 1)


def _n_original(rows: Sequence, counts: Floats, sizes: Floats) -> float:
    """The size of a pool that the rows could be drawn from, by how much more often than the halves say they recur."""
    n, hashes = len(rows), rows.codes @ np.cumprod(np.full(rows.codes.shape[1], 0x5851F42D4C957F2D, np.int64))
    copies = np.unique(hashes, return_counts=True)[1]
    same = rows.layout.by_attribute((counts / sizes) ** 2)[rows.attributes].prod(axis=0)
    excess = (copies * (copies - 1)).sum() / n**2 - ((sizes / n) ** 2 * same).sum()
    return max(len(copies), p.ORIGINAL_CELLS / rows.codes.shape[1], 1 / max(float(excess), 1e-9))


def _number_gaps(layout: Layout, counts: Floats) -> Floats:
    """For each number, how little the halves' bell curves overlap, from 0 to 1."""
    if not layout.weights.any():
        return layout.weights
    is_placed = ~np.isnan(layout.places)[:, None]
    places = np.where(is_placed, layout.places[:, None], 0)
    n = layout.by_attribute(counts * is_placed) + 1e-9
    means = layout.by_attribute(counts * places) / n
    variances = np.maximum(layout.by_attribute(counts * places**2) / n - means**2, 0) + p.JITTER
    overlaps: Floats = np.exp(-((means[:, 0] - means[:, 1]) ** 2) / (4 * variances.sum(axis=1)))
    return layout.weights * (1 - overlaps)


def _separation(rows: Sequence, side: NDArray[np.bool_]) -> float:
    weights = rows.layout.weights[rows.attributes]
    if not weights.any():
        return 0.0
    places = centred(rows.layout.places.take(rows.codes[:, weights > 0]))
    first, second = places[side], places[~side]
    slopes = (first.mean(axis=0) - second.mean(axis=0)) / (
        first.var(axis=0) + second.var(axis=0) + p.BIN_WIDTH**2
    )
    line = np.einsum("na,a->n", places, slopes * weights[weights > 0])
    variances = np.array([line[side].var(), line[~side].var()])
    variance = max(variances.mean(), variances @ [side.mean(), 1 - side.mean()])
    return float(abs(line[side].mean() - line[~side].mean()) / (variance**0.5 + 1e-12))


def centred(places: Floats) -> Floats:
    """Columns less their means, with 0 for NaN."""
    is_known = ~np.isnan(places)
    places = np.where(is_known, places, 0)
    return (places - places.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)) * is_known  # type: ignore[no-any-return]
