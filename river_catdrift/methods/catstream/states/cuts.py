"""Finding the best way to cut a state's rows in two."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ....core.costs import look_up
from ....core.counts import Floats, xlogx
from .. import parameters as p
from .emissions import tally
from .hmm import Sequence, estimate
from .splits import Split, given_split, halves, measured

_POWER_STEPS, _EM_STEPS = 5, 4


def candidates(rows: Sequence, is_own: NDArray[np.bool_]) -> list[Split]:
    """The likeliest of a few cuts, once each is polished as a model of two states.

    A small state can hide beside that, so there is also a cut at the most lasting value of those that are `is_own`.
    """
    foretold = _foretold(rows)
    sides = [*(_main_directions(rows) > 0), _have(rows, int(foretold.argmax()))]
    found = estimate(rows, np.concatenate([halves(side) for side in sides]), 2, _EM_STEPS)
    splits = [measured(rows, found, int(found.in_order.argmax()))]
    if (foretold := foretold * is_own).max() > p.EVIDENCE:
        splits.append(given_split(rows, _have(rows, int(foretold.argmax()))))
    return [split for split in splits if split]


def _have(rows: Sequence, level: int) -> NDArray[np.bool_]:
    return look_up(rows.codes, (rows.layout.levels == level)[None].astype(float))[0] > 0  # type: ignore[no-any-return]


def _main_directions(rows: Sequence) -> Floats:
    """Each row's place along the two directions in which rows differ most, and the one that changes slowest.

    This is power iteration. A number takes part by its place, and a level by its presence.
    """
    layout, places, follows = rows.layout, rows.centred_places, rows.follows[1:]
    n_placed = layout.moments(rows.totals)[0] + 1e-9
    slopes = layout.weights / (layout.by_attribute(rows.totals * places**2) + p.JITTER * n_placed)
    slopes = slopes.take(layout.owners, axis=1) * places
    scales = 1 / (layout.by_level(rows.totals) + 0.05 * len(rows))
    is_binned = (layout.levels != np.arange(len(places))).any()
    scores = _orthonormal(look_up(rows.codes, layout.scatter))
    for _ in range(_POWER_STEPS):
        own, scores[2] = scores[2].copy(), 0
        scores[2, 1:] = own[:-1] * follows
        scores[2, :-1] += own[1:] * follows
        sums = tally(rows.codes, scores, len(places))
        if is_binned:
            loadings = (layout.by_level(sums) * scales).take(layout.levels, axis=1)
            loadings += layout.by_attribute(sums * places).take(layout.owners, axis=1) * slopes
        else:
            loadings = sums * scales
        scores = _orthonormal(look_up(rows.codes, loadings))
    return scores


def _orthonormal(scores: Floats) -> Floats:
    """Each of the three centred and scaled, and the second without its part along the first."""
    scores -= scores.sum(axis=1, keepdims=True) / scores.shape[1]
    scores /= np.sqrt((scores**2).sum(axis=1, keepdims=True)) + 1e-150
    scores[1] -= scores[0] * (scores[0] * scores[1]).sum()
    return scores


def _foretold(rows: Sequence) -> Floats:
    """For each level, the nats that the previous row tells of whether a row has it."""
    (now, before, both), n = rows.steps, np.count_nonzero(rows.follows)
    cells = np.array([both, now - both, before - both, n - now - before + both])
    margins = np.array([now, before, n - now, n - before])
    return xlogx(cells).sum(axis=0) - xlogx(margins).sum(axis=0) + xlogx(np.array(float(n)))  # type: ignore[no-any-return]
