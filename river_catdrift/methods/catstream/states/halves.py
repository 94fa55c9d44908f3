"""Proposing how to cut clusters in two."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.costs import one_hot
from ....core.counts import Floats, Labels
from .mixture import Mixture

_DIRECTIONS = 2
_POWER_STEPS, _EM_STEPS = 4, 4
_SAMPLE_CELLS = 60_000  # a cut is found on a sample of about this size, and then applied to all rows


class _Stacked:
    """Rows of several clusters, each with a copy of the codes of its own, so that one sparse product serves all."""

    def __init__(self, mixture: Mixture, rows: Labels, labels: Labels, shape: tuple[int, ...]) -> None:
        cells = mixture.cells[rows] + (labels * shape[1]).astype(np.int32)[:, None]
        self.rows = one_hot(cells, shape[0] * shape[1], amounts=mixture.amounts[rows])
        self.columns, self.labels, self.shape = self.rows.T, labels, shape
        self.weights = mixture.weights[rows, None].astype(np.float32)

    def counts(self, shares: NDArray[Any]) -> NDArray[np.float32]:
        """By direction, cluster and code, for rows that belong to a half with these shares."""
        return (self.columns @ (shares * self.weights)).T.reshape(-1, *self.shape)  # type: ignore[no-any-return]

    def scores(self, table: NDArray[Any]) -> NDArray[np.float32]:
        """By row and direction, for a table by direction, cluster and code."""
        return self.rows @ np.ascontiguousarray(table.reshape(len(table), -1).T, np.float32)  # type: ignore[no-any-return]


def halves(
    mixture: Mixture, rows: Labels, labels: Labels, counts: Floats
) -> tuple[NDArray[np.bool_], Floats]:
    """Cut each cluster along each of its main directions, and polish the cuts by EM.

    Returns each row's side for each direction, and the first sides' counts by direction and cluster.
    """
    everything = sample = _Stacked(mixture, rows, labels, counts.shape)
    # Large clusters are thinned, but keep their heavy rows.
    strides = np.ceil(np.bincount(labels) * len(counts) * mixture.cells.shape[1] / _SAMPLE_CELLS).astype(
        np.intp
    )
    if strides.max() > 1 and len(rows) * mixture.cells.shape[1] > _SAMPLE_CELLS:
        heavy = mixture.weights[rows] >= strides[labels]
        drawn = heavy | (np.arange(len(rows)) % strides[labels] == 0)
        sample = _Stacked(mixture, rows[drawn], labels[drawn], counts.shape)
        sample.weights[:, 0] *= np.where(heavy, 1, strides[labels])[drawn]
    whole = sample.counts(np.ones((1, 1), np.float32))[0]
    shares: NDArray[Any] = (_directions(mixture, sample, whole) > 0).astype(np.float32)

    margins, centre = (
        table.astype(np.float32) for table in (mixture.margins(whole), mixture.probabilities(whole, 1))
    )
    freedom = mixture.per_attribute(whole > 0) - 1
    for steps_left in reversed(range(_EM_STEPS)):
        first = sample.counts(shares)
        in_first = np.add.reduceat(first, mixture.starts, axis=-1).take(mixture.owners, axis=-1)
        in_second = np.maximum(margins - in_first, 0)
        odds = (first + centre) / (np.maximum(whole - first, 0) + centre) * (in_second + 1) / (in_first + 1)
        log_odds = np.log(odds)
        # Attributes that hardly differ between the halves are mostly noise, and are turned down.
        g = np.add.reduceat((first - centre * in_first) * log_odds, mixture.starts, axis=-1)
        log_odds *= np.maximum(1 - freedom / np.maximum(g, 1e-9), 0.1).take(mixture.owners, axis=-1)
        # Every row has one code of the first attribute, so that can carry the halves' sizes.
        log_odds[..., : mixture.n_first] += np.log((in_first[..., :1] + 0.5) / (in_second[..., :1] + 0.5))
        shares = 0.5 + 0.5 * np.tanh((sample if steps_left else everything).scores(log_odds) / 2)
    sides = shares > 0.5
    return sides, everything.counts(sides).astype(np.float64)


@lru_cache(4)
def _scatter(n_codes: int) -> NDArray[np.float32]:
    """Directions to start from, which favour no code and need no seed."""
    angles = np.outer(np.arange(1, _DIRECTIONS + 1), np.arange(1, n_codes + 1) ** 2 % 10_007)
    return np.sin(angles, dtype=np.float32)[:, None, :]


def _directions(mixture: Mixture, sample: _Stacked, counts: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each row's place along its cluster's main directions: correspondence analysis, by power iteration."""
    sizes = mixture.sizes(counts)[:, None] + np.float32(1e-9)
    scales = 1 / (counts + 0.05 * sizes)
    means = counts / sizes
    loadings: NDArray[Any] = _scatter(counts.shape[1]) * np.sqrt(scales)
    for step in range(_POWER_STEPS + 1):
        for done in range(_DIRECTIONS - 1):
            weighted = loadings[done] / scales
            overlaps = np.einsum("dkv,kv->dk", loadings[done:], weighted)[..., None]
            loadings[done + 1 :] -= loadings[done] * (overlaps[1:] / (overlaps[0] + 1e-20))
        loadings[..., : mixture.n_first] -= np.einsum("dkv,kv->dk", loadings, means)[..., None]
        scores = sample.scores(loadings)
        if step < _POWER_STEPS:
            loadings = sample.counts(scores / (np.abs(scores).max() + 1e-20)) * scales
    return scores
