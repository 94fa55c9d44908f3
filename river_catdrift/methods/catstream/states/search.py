"""Finding the number of clusters, by splits and merges from the clusters so far."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from ....core.counts import Floats, Labels, xlogx
from .halves import halves
from .mixture import Mixture, renumbered

MAX_CLUSTERS = 64
_MAX_ROUNDS = 4
_NEWS = 0.03
_WORK_CELLS = 200_000  # rounds times cells, which bounds the time of one call
SMALLEST = 2.5
_LEAST_GAIN, _LEAST_GAIN_PER_ROW = 3.0, 0.02  # nats
# Shares of what all the clusters together gain over a single one.
_LEAST_SHARE, _LEAST_SHARE_IF_TIMED = 0.04, 0.002
_LEAST_SIZE = 0.02
# In nats per attribute. One that differs outright gives about 5, so these are a half and a fifth of them.
_FAR_APART, _REPLACED = 2.5, 1.0
_TIMING, _TIMING_PER_VISIT, _RIVALRY = 8.0, 0.1, 1.5  # nats, nats, and a factor on both
_PRESENT = 0.02  # of a cluster's visits
_UNEXPLAINED = 0.3  # of the entropy of a split
_FEW_VALUES_OF_EVIDENCE = 1000  # rows times values: with few values, rows must repeat
# Two clusters merge only well below the bar for splitting, so that they don't flicker.
_HYSTERESIS = 0.4
_SHARED = 0.1  # the prior chance that an attribute is the same in two clusters


def search(
    mixture: Mixture, labels: Labels, newness: Floats, *, may_merge: bool
) -> tuple[Labels, Floats, bool]:
    """Better labels, their counts, and whether the search ended by itself rather than at its limit of work.

    `newness` is the share of each row's weight that came since the last fit. Clusters without news are left be.
    """
    news = mixture.weights * newness
    labels, counts = _merge(mixture, mixture.polish(renumbered(labels), 2 * may_merge), news * may_merge)
    for _ in range(min(max(_WORK_CELLS // mixture.cells.size, 1), _MAX_ROUNDS)):
        split, n_before = (
            _split(mixture, labels, counts, _has_news(mixture, labels, counts, news)),
            len(counts),
        )
        if split is None:
            break
        labels, counts = _merge(mixture, mixture.polish(split, 5 * may_merge), news * may_merge)
        if len(counts) <= n_before:
            break
    else:
        return labels, counts, False
    return labels, counts, True


def _has_news(mixture: Mixture, labels: Labels, counts: Floats, news: Floats) -> NDArray[np.bool_]:
    return np.bincount(labels, news) > _NEWS * mixture.sizes(counts)


def _gains(mixture: Mixture, tables: Floats) -> tuple[Floats, Floats]:
    """The nats of evidence for two clusters rather than one: from the rows' values, and from when they came.

    `tables` are the counts of the first, of the second, and of both together.
    """
    evidence, sizes = mixture.evidence(tables), mixture.sizes(tables) + 1
    by_attribute = evidence[0] + evidence[1] - evidence[2]
    # Each attribute may be the same in both, so that columns of noise don't veto a split.
    of_values = np.logaddexp(by_attribute[..., :-1] + math.log1p(-_SHARED), math.log(_SHARED))
    sizes[2] += 1
    of_labels = gammaln(sizes)
    return np.add.reduce(of_values, -1) + (of_labels[0] + of_labels[1] - of_labels[2]), by_attribute[..., -1]


def _merit(mixture: Mixture, first: Floats, second: Floats, n_distinct: Labels, counts: Floats) -> Floats:
    """How well each pair of count tables deserves to be two clusters. Above 1 is enough to split.

    The values must support it, and it must matter: it explains much of the stream, the two are far apart, or
    they come and go independently.
    """
    tables = np.array([first, second, first + second])
    sizes, explained = mixture.sizes(tables), _explained(mixture, counts)
    gain, timing = _gains(mixture, tables)
    supported = gain / np.maximum(_LEAST_GAIN, _LEAST_GAIN_PER_ROW * sizes[2])

    # Any few rows, repeated, can be cut to look like two clusters. So here each counts about once.
    repeats = np.maximum(sizes[2] / np.maximum(n_distinct, _FEW_VALUES_OF_EVIDENCE / mixture.n_values), 1)
    sober = gain if repeats.max() < 1.01 else repeats * _gains(mixture, tables / repeats[..., None])[0]
    smaller = np.minimum(sizes[0], sizes[1]) / (_LEAST_SIZE * mixture.weights.sum())
    broad = np.minimum(sober / (_LEAST_SHARE * explained), smaller)

    distance = _distance(mixture, tables[:2, ..., : mixture.n_codes] / (sizes[:2, ..., None] + 1e-9))
    visits = tables[:2, ..., mixture.n_codes :]
    totals = np.add.reduce(visits, -1)
    when = visits / (totals[..., None] + 1e-9)
    timing /= _TIMING + _TIMING_PER_VISIT * np.minimum(totals[0], totals[1])
    n_together = np.add.reduce(np.minimum(when[0], when[1]) > _PRESENT, -1)
    # One that has only replaced the other, and is much like it, is the same state changed.
    is_own = np.where(n_together, np.inf, distance / _REPLACED)
    independent = np.minimum(np.minimum(timing, is_own), gain / (_LEAST_SHARE_IF_TIMED * explained))
    merit = np.minimum(supported, np.maximum(np.maximum(broad, distance / _FAR_APART), independent))

    # Two states may differ in one attribute only, which gains nothing. Then the values need only tell them
    # apart, but it takes a history of both being there in changing proportions.
    terms = xlogx(sizes)
    entropy = terms[2] - terms[0] - terms[1]
    told_apart = gain > -_UNEXPLAINED * entropy - (_SHARED * mixture.n_attributes + _LEAST_GAIN)
    has_history = (n_together >= 2) & (np.add.reduce(when[0] + when[1] > 2 * _PRESENT, -1) >= 3)
    return np.maximum(merit, (told_apart & has_history) * timing / _RIVALRY)  # type: ignore[no-any-return]


def _explained(mixture: Mixture, counts: Floats) -> float:
    """The nats that all the clusters together gain over a single one."""
    sizes, values = mixture.sizes(counts), slice(mixture.n_codes)
    gain = xlogx(counts[:, values]).sum() - xlogx(mixture.totals[values]).sum()
    return max(float(gain + (mixture.n_attributes - 1) * (xlogx(sizes.sum()) - xlogx(sizes).sum())), 1e-9)


def _distance(mixture: Mixture, shares: Floats) -> Floats:
    """How much worse than its own rows each of two clusters finds the other's, at least, in nats per varying
    attribute. A tight knot within a cluster scores 0."""
    floor = 0.02 * mixture.overall[: mixture.n_codes] + 0.002
    excess = np.add.reduce((shares - shares[::-1]) * np.log(shares + floor), -1)
    return np.minimum(excess[0], excess[1]) / max(mixture.n_varying, 1)  # type: ignore[no-any-return]


def _merge(mixture: Mixture, labels: Labels, news: Floats) -> tuple[Labels, Floats]:
    counts = mixture.counts(labels)
    while len(counts) > 1:
        # Only each cluster's nearest two are tried, by the cost of its rows under them.
        logs = np.log(mixture.probabilities(counts, 1.0))
        fits = np.einsum("iv,jv->ij", counts, logs)
        np.fill_diagonal(fits, -np.inf)
        seconds = np.argsort(-fits, axis=1, kind="stable")[:, : min(2, len(counts) - 1)]
        firsts = np.flatnonzero(_has_news(mixture, labels, counts, news))
        firsts, seconds = firsts.repeat(seconds.shape[1]), seconds[firsts].ravel()
        if not len(firsts):
            break
        n_rows = np.bincount(labels)
        merits = _merit(mixture, counts[firsts], counts[seconds], n_rows[firsts] + n_rows[seconds], counts)
        target, busy = np.arange(len(counts)), set[int]()
        for pair in np.argsort(merits, kind="stable")[: (merits < _HYSTERESIS).sum()].tolist():
            first, second = int(firsts[pair]), int(seconds[pair])
            if not busy & {first, second}:
                busy |= {first, second}
                target[second] = first
                counts[first] += counts[second]
        if not busy:
            break
        counts, labels = counts[np.unique(target)], renumbered(target)[labels]
    return labels, counts


def _split(mixture: Mixture, labels: Labels, counts: Floats, tried: NDArray[np.bool_]) -> Labels | None:
    tried = tried & (mixture.sizes(counts) >= 2 * SMALLEST) & (np.bincount(labels) > 1)
    rows, room = np.flatnonzero(tried[labels]), MAX_CLUSTERS - len(counts)
    if not len(rows) or room <= 0:
        return None
    places = (np.cumsum(tried) - 1)[labels[rows]]
    sides, firsts = halves(mixture, rows, places, counts[tried])
    seconds = np.maximum(counts[tried] - firsts, 0)
    merits = _merit(mixture, firsts, seconds, np.bincount(places), counts)
    merits[np.minimum(mixture.sizes(firsts), mixture.sizes(seconds)) < SMALLEST] = 0
    best, merits = merits.argmax(axis=0), merits.max(axis=0)
    chosen = np.argsort(-merits, kind="stable")[: min((merits > 1).sum(), room)]
    if not len(chosen):
        return None
    new = np.flatnonzero(tried)
    new[chosen] = len(counts) + np.arange(len(chosen))
    labels = labels.copy()
    labels[rows] = np.where(sides[np.arange(len(rows)), best[places]], new[places], labels[rows])
    return labels
