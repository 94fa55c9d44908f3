"""Finding the best way to cut a state's rows in two."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import compiled, inner
from ....core.costs import look_up
from ....core.counts import Floats, Labels
from .. import parameters as p
from .emissions import moments, tally
from .hmm import Sequence, estimate
from .splits import Split, given_split, measured

_POWER_STEPS, _EM_STEPS = 5, 4


def candidates(rows: Sequence, is_own: NDArray[np.bool_]) -> list[Split]:
    """The likeliest of a few cuts, once each is polished as a model of two states.

    A small state can hide beside that, so there is also a cut at the most lasting value of those that are `is_own`.
    """
    foretold, shares = np.zeros(len(is_own)), np.empty((8, len(rows)))
    _foretell(rows.steps, rows.n_steps, foretold)
    shares[1:6:2], shares[7] = _main_directions(rows) > 0, _have(rows, int(foretold.argmax()))
    shares[::2] = 1 - shares[1::2]
    found = estimate(rows, shares, 2, _EM_STEPS)
    splits = [measured(rows, found, int(found.in_order.argmax()))]
    if (foretold := foretold * is_own).max() > p.EVIDENCE:
        splits.append(given_split(rows, _have(rows, int(foretold.argmax()))))
    return [split for split in splits if split]


def _have(rows: Sequence, level: int) -> NDArray[np.bool_]:
    layout = rows.layout
    column = min(int(rows.attributes.searchsorted(layout.owners[level])), len(rows.attributes) - 1)
    return layout.levels.take(rows.codes[:, column]) == level  # type: ignore[no-any-return]


def _main_directions(rows: Sequence) -> Floats:
    """Each row's place along the two directions in which rows differ most, and the one that changes slowest.

    This is power iteration. A number takes part by its place, and a level by its presence.
    """
    layout, totals = rows.layout, rows.totals[0]
    scales, loadings = 1 / (layout.by_level(rows.totals)[0] + 0.05 * len(rows)), layout.scatter
    for _ in range(_POWER_STEPS):
        scores = look_up(rows.codes, loadings)
        _orthonormalise(scores)
        _smooth(scores[2], rows.follows)
        sums = tally(rows.codes, scores, len(totals))
        loadings = (layout.by_level(sums) * scales).take(layout.levels, axis=1)
        if layout.has_places:
            _add_slopes(sums, totals, layout.starts, layout.powers, layout.weights, loadings)
    scores = look_up(rows.codes, loadings)
    _orthonormalise(scores)
    return scores


@compiled
def _orthonormalise(scores: Floats) -> None:
    """Centre and scale each of the three, and take from the second its part along the first."""
    n, along = scores.shape[1], 0.0
    for own in scores:
        mean, squares = 0.0, 0.0
        for score in own:
            mean += score
        mean /= n
        for score in own:
            squares += (score - mean) ** 2
        scale = 1 / (math.sqrt(squares) + 1e-150)
        for row in range(n):
            own[row] = (own[row] - mean) * scale
    for row in range(n):
        along += scores[0, row] * scores[1, row]
    for row in range(n):
        scores[1, row] -= along * scores[0, row]


@compiled
def _smooth(scores: Floats, follows: NDArray[np.bool_]) -> None:
    """Give each row the sum of its neighbours' scores."""
    before = 0.0
    for row in range(len(scores)):
        after = scores[row + 1] * follows[row + 1] if row + 1 < len(scores) else 0.0
        scores[row], before = before * follows[row] + after, scores[row]


@compiled
def _add_slopes(
    sums: Floats, totals: Floats, starts: Labels, powers: Floats, weights: Floats, loadings: Floats
) -> None:
    """Add the regression of each score on each number, from the scores' `sums` by code."""
    for attribute in range(len(weights)):
        start, stop = starts[attribute], starts[attribute + 1]
        n, total, squares = moments(totals, powers, start, stop)
        mean = total / (n + 1e-9)
        scale = weights[attribute] / (squares - total * mean + p.JITTER * (n + 1e-9))
        for score in range(len(sums) if weights[attribute] else 0):
            placed, along, _ = moments(sums[score], powers, start, stop)
            slope = (along - mean * placed) * scale
            for code in range(np.uint32(start), np.uint32(stop)):
                loadings[score, code] += powers[0, code] * (powers[1, code] - mean) * slope


@compiled
def _foretell(steps: Floats, n: int, told: Floats) -> None:
    """Write for each level the nats that the previous row tells of whether a row has it."""
    for level in range(len(told)):
        now, before, both = steps[0, level], steps[1, level], steps[2, level]
        if 0 < now < n:
            told[level] = _entropy(now, n + 0.0) - _entropy(both, before) - _entropy(now - both, n - before)


@inner
def _entropy(some: float, n: float) -> float:
    """Of `n` rows together, of which `some` have a level."""
    return some * math.log(n / some) + (n - some) * math.log(n / (n - some)) if 0 < some < n else 0.0
