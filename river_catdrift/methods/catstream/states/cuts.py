"""Finding the best way to cut a state's rows in two."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ....core.costs import look_up
from ....core.counts import Floats, Labels, xlogx
from .. import parameters as p
from .emissions import tally
from .hmm import Sequence, estimate
from .splits import Split, given_split, measured

_POWER_STEPS, _EM_STEPS = 5, 4


def candidates(rows: Sequence, is_own: NDArray[np.bool_]) -> list[Split]:
    """The likeliest of a few cuts, once each is polished as a model of two states.

    A small state can hide beside that, so there is also a cut at the most lasting value of those that are `is_own`.
    """
    levels = rows.layout.levels.take(rows.codes)
    foretold = _foretold(levels, rows.follows, len(is_own))
    sides = np.column_stack([_main_directions(rows) > 0, (levels == foretold.argmax()).any(axis=1)])
    shares = np.empty((len(rows), 2 * sides.shape[1]))
    shares[:, ::2], shares[:, 1::2] = ~sides, sides
    found = estimate(rows, shares, 2, _EM_STEPS)
    splits = [measured(rows, found, int(found.in_order.argmax()))]
    if (foretold := foretold * is_own).max() > p.EVIDENCE:
        splits.append(given_split(rows, (levels == foretold.argmax()).any(axis=1)))
    return [split for split in splits if split]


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
                along = (layout.by_attribute(sums * places[:, None]) * slopes[:, None])[owners] * places[
                    :, None
                ]
                loadings = (layout.by_level(sums) * scales)[layout.levels] + along
            else:
                loadings *= scales
    return scores


def _foretold(levels: Labels, follows: NDArray[np.bool_], n_codes: int) -> Floats:
    """For each level, the nats that the previous row tells of whether a row has it."""
    pairs = np.flatnonzero(follows)
    now, before, n = levels[pairs], levels[pairs - 1], len(pairs)
    n_now, n_before, both = (
        np.bincount(some.ravel(), minlength=n_codes) for some in (now, before, now[now == before])
    )
    cells = np.array([both, n_now - both, n_before - both, n - n_now - n_before + both], float)
    margins = np.array([n_now, n_before, n - n_now, n - n_before], float)
    return xlogx(cells).sum(axis=0) - xlogx(margins).sum(axis=0) + xlogx(np.array(float(n)))  # type: ignore[no-any-return]
