"""Cutting a state's rows in two, and measuring what the two halves gain over the whole."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....core.costs import look_up
from ....core.counts import Floats, xlogx
from . import parameters as p
from .emissions import tally
from .hmm import Estimate, Sequence, estimate, one_hot

_POWER_STEPS, _EM_STEPS = 5, 4


@dataclass(frozen=True, slots=True)
class Split:
    """Two halves of some rows. Worths are in units of the halves' entropy, as `parameters` explains.

    Attributes
    ----------
    side
        Whether each row is in the second half.
    worth
        What the halves gain, by values that go together and by lasting, beyond what chance would give.
    evidence
        The same in nats, for as many rows as are independent.
    lasting
        The share of the halves' entropy that the previous row's half saves.
    apart
        The number of attributes in which the halves differ outright.
    """

    side: NDArray[np.bool_]
    worth: float
    evidence: float
    lasting: float
    apart: float
    timing: float
    separation: float
    by_levels: float
    together: float


def best_split(rows: Sequence) -> Split | None:
    """Try a few cuts, polish each as a model of two states, and measure the best."""
    sides = np.column_stack([_main_directions(rows) > 0, _lasting_value(rows)])
    found = estimate(rows, _halves(sides.astype(float)), 2, _EM_STEPS)
    return _measured(rows, found, int(found.in_order.argmax()))


def given_split(rows: Sequence, side: NDArray[np.bool_]) -> Split | None:
    return _measured(rows, estimate(rows, one_hot(side.astype(np.intp)), 2, 1), 0)


def persistence(rows: Sequence) -> Floats:
    """For each attribute, Cohen's kappa between a row's level and the next row's: 1 if it never changes."""
    layout, pairs = rows.layout, np.flatnonzero(rows.follows)
    kappas = np.zeros(len(layout.weights))
    if len(pairs):
        now, before = layout.levels[rows.codes[pairs]], layout.levels[rows.codes[pairs - 1]]
        shares = np.bincount(np.append(now, before), minlength=len(layout.levels)) / (2 * len(pairs))
        columns = layout.owners[rows.codes[0]]
        by_chance = 1 - layout.by_attribute(shares**2)[columns]
        kappas[columns] = (by_chance - (now != before).mean(axis=0)) / np.maximum(by_chance, 1e-9)
    return kappas


def entropy(sizes: Floats) -> float:
    """Of all the rows together, in nats."""
    return float(xlogx(sizes.sum()) - xlogx(sizes).sum())


def _halves(shares: Floats) -> Floats:
    """Each column of shares, with its complement before it."""
    both = np.empty((len(shares), 2 * shares.shape[1]))
    both[:, ::2], both[:, 1::2] = 1 - shares, shares
    return both


def _main_directions(rows: Sequence) -> Floats:
    """Each row's place along the two directions in which rows differ most, and the one that changes slowest.

    This is power iteration. A number takes part by its place, and a level by its presence.
    """
    layout, n_codes = rows.layout, len(rows.layout.levels)
    owners = layout.owners.clip(0)
    counts = tally(rows.codes, np.ones((len(rows), 1)), n_codes)[:, 0]
    is_placed = ~np.isnan(layout.places)
    places = np.where(is_placed, layout.places, 0)
    n_placed = layout.by_attribute(counts * is_placed) + 1e-9
    places = (places - (layout.by_attribute(counts * places) / n_placed)[owners]) * is_placed
    slopes = layout.weights / (layout.by_attribute(counts * places**2) + p.JITTER * n_placed)
    scales = 1 / (np.bincount(layout.levels, counts, n_codes) + 0.05 * len(rows))[:, None]
    is_binned, pairs = (layout.levels != np.arange(n_codes)).any(), np.flatnonzero(rows.follows)
    loadings = np.sin(np.outer(np.arange(1, n_codes + 1) ** 2 % 10_007, [1.0, 2.0, 3.0]))  # favours no code
    for step in range(_POWER_STEPS + 1):
        scores = look_up(rows.codes, loadings)
        scores -= np.einsum("nk->k", scores) / len(rows)
        scores /= np.sqrt(np.einsum("nk,nk->k", scores, scores)) + 1e-150
        scores[:, 1] -= scores[:, 0] * np.einsum("n,n", scores[:, 0], scores[:, 1])
        if step < _POWER_STEPS:
            own, scores[:, 2] = scores[:, 2].copy(), 0
            scores[pairs, 2] = own[pairs - 1]
            scores[pairs - 1, 2] += own[pairs]
            loadings = sums = tally(rows.codes, scores, n_codes)
            if is_binned:
                along = (layout.by_attribute(sums * places[:, None]) * slopes[:, None])[owners] * places[:, None]
                loadings = (layout.by_level(sums) * scales)[layout.levels] + along
            else:
                loadings *= scales
    return scores


def _lasting_value(rows: Sequence) -> NDArray[np.bool_]:
    """The rows that hold the level which the previous row foretells best."""
    levels, pairs = rows.layout.levels[rows.codes], np.flatnonzero(rows.follows)
    now, before, n_codes = levels[pairs], levels[pairs - 1], len(rows.layout.levels)
    n_now, n_before, both = (np.bincount(some.ravel(), minlength=n_codes) for some in (now, before, now[now == before]))
    cells = np.array([both, n_now - both, n_before - both, len(pairs) - n_now - n_before + both], float)
    margins = np.array([n_now, n_before, len(pairs) - n_now, len(pairs) - n_before], float)
    best = (xlogx(cells).sum(axis=0) - xlogx(margins).sum(axis=0)).argmax()
    return (levels == best).any(axis=1)  # type: ignore[no-any-return]


def _measured(rows: Sequence, found: Estimate, model: int) -> Split | None:
    layout, n = rows.layout, len(rows)
    shares = np.ascontiguousarray(found.shares[:, 2 * model : 2 * model + 2])
    side, sizes = shares[:, 1] > 0.5, shares.sum(axis=0)
    if not p.SMALLEST <= np.count_nonzero(side) <= n - p.SMALLEST:
        return None
    counts, per_row = rows.counts(shares), entropy(sizes) / n
    by_level = layout.by_level(counts)
    overall = by_level.sum(axis=1) / n

    # Values that go together. The fewer independent rows there are, the more of that is chance.
    together = (found.shuffled[model] - rows.baseline()) / n
    n_free = np.count_nonzero(overall) - rows.codes.shape[1] + 2 * layout.weights.sum()
    n_apart, n_distinct = _n_independent(rows, counts, sizes)
    n_independent = min(n_apart, n_distinct)
    together = min(together, max(together - n_free * max(p.OPTIMISM / n_apart, p.OPT2 / n_distinct), 0))

    # Halves that last. Among many attributes that each last by themselves, no one cut is the state.
    in_order, n_pairs = found.in_order[model] - found.shuffled[model], np.count_nonzero(rows.follows)
    lasting = max(in_order, 0) / max(n_pairs, n * (1 - 1 / p.STRETCH)) / per_row
    n_lasting = (persistence(rows) ** 2 * np.minimum(-layout.by_attribute(xlogx(overall)) / per_row, 1)).sum()
    credit = min(p.RIVALS * (1 + max(together, 0) / per_row) / (n_lasting + 1e-9), 1) ** 2

    gaps = layout.by_attribute(np.abs(by_level[:, 0] / sizes[0] - by_level[:, 1] / sizes[1])) / 2
    blocks = np.arange(n) // 16
    table = np.array([np.bincount(blocks, half) for half in shares.T])
    chi = ((table[0] - table.sum(0) * sizes[0] / n) ** 2 / (table.sum(0) * sizes[0] * sizes[1] / n**2)).sum()
    return Split(
        side=side,
        worth=together / per_row + credit * lasting,
        evidence=together * n_independent + credit * in_order,
        lasting=lasting,
        separation=_separation(rows, side),
        by_levels=float((gaps**2).sum()),
        together=together / per_row,
        apart=float((np.maximum(gaps, _number_gaps(rows, counts)) ** 2).sum()),
        timing=(chi * n_apart / n - blocks[-1]) / (2 * blocks[-1] + 2) ** 0.5,
    )


def _separation(rows: Sequence, side: NDArray[np.bool_]) -> float:
    """How many standard deviations the halves' numbers lie apart, on the line that best tells them apart."""
    weights = rows.layout.weights[rows.layout.owners[rows.codes[0]]]
    if not weights.any():
        return 0.0
    places = rows.layout.places[rows.codes[:, weights > 0]]
    is_known = ~np.isnan(places)
    places = np.where(is_known, places, 0)
    places = (places - places.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)) * is_known
    first, second = places[side], places[~side]
    slopes = (first.mean(axis=0) - second.mean(axis=0)) / (first.var(axis=0) + second.var(axis=0) + p.BIN_WIDTH**2)
    line = np.einsum("na,a->n", places, slopes * weights[weights > 0])
    variances = np.array([line[side].var(), line[~side].var()])
    variance = max(variances.mean(), variances @ [side.mean(), 1 - side.mean()])
    return float(abs(line[side].mean() - line[~side].mean()) / (variance**0.5 + 1e-12))


def _number_gaps(rows: Sequence, counts: Floats) -> Floats:
    """For each number, how little the halves' bell curves overlap, from 0 to 1."""
    layout = rows.layout
    is_placed = ~np.isnan(layout.places)[:, None]
    places = np.where(is_placed, layout.places[:, None], 0)
    n = layout.by_attribute(counts * is_placed) + 1e-9
    means = layout.by_attribute(counts * places) / n
    variances = np.maximum(layout.by_attribute(counts * places**2) / n - means**2, 0) + p.JITTER
    return layout.weights * (1 - np.exp(-((means[:, 0] - means[:, 1]) ** 2) / (4 * variances.sum(axis=1))))  # type: ignore[no-any-return]


def _n_independent(rows: Sequence, counts: Floats, sizes: Floats) -> tuple[float, float]:
    """How many independent rows would say as much. Rows may be like the one before, or be copies of earlier ones."""
    layout, n, columns = rows.layout, len(rows), rows.layout.owners[rows.codes[0]]
    by_chance = (1 - layout.by_attribute((counts.sum(axis=1) / n) ** 2)[columns]).sum()
    change = min(np.count_nonzero(rows.codes[1:] != rows.codes[:-1]) / n / (by_chance + 1e-9), 1)
    hashes = rows.codes @ np.cumprod(np.full(rows.codes.shape[1], 0x5851F42D4C957F2D, np.int64))
    copies = np.unique(hashes, return_counts=True)[1]
    expected = ((sizes / n) ** 2 * layout.by_attribute((counts / sizes) ** 2)[columns].prod(axis=0)).sum()
    excess = (copies * (copies - 1)).sum() / n**2 - expected
    return max(n * change / (2 - change), 1), max(len(copies), 1 / max(excess, 1e-9))
