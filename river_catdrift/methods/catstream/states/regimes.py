"""The stream's past mixes of clusters, and which clusters move together."""

from __future__ import annotations

import math

import numpy as np

from ....core.counts import Floats, Labels, g_statistic
from ....core.state import stored

_MAX_STRETCHES = 24
_SAME_MIX = 0.08  # in total variation
# The spread of the log of two unrelated clusters' ratio from one regime to another, squared.
_RATIO_VARIANCE = 2.0
_GROUP_EVIDENCE = 2.0  # nats
_MOVED = 8.0  # G per degree of freedom


@stored("regimes")
class Regimes:
    """A stretch is the rows between two drifts. Stretches with the same mix are one regime, named by its first row."""

    def __init__(self) -> None:
        self.counts: Floats = np.zeros((1, 1))  # by stretch and lane; the last stretch is still open
        self.observed = np.ones((1, 1), bool)  # False where a count was only inferred from an earlier model
        self.regimes = [0]
        self.start = 0

    def carry_over(self, moved: Floats) -> None:
        """Move to a new model. `moved` counts rows by old and new lane."""
        transfer = moved / (moved.sum(axis=1, keepdims=True) + 1e-9)
        transfer[-1] = (
            np.arange(moved.shape[1]) == moved.shape[1] - 1
        )  # what fitted nothing back then is unknown
        divided = (transfer > 0.1) & (transfer < 0.9)
        divided[-1] = False
        self.observed = ~(((~self.observed)[:, :, None] & (transfer > 0.1)) | divided).any(axis=1)
        self.counts = np.einsum("so,on->sn", self.counts, transfer)

    def note(self, counts: Labels) -> None:
        """The counts of the open stretch so far."""
        self.counts[-1], self.observed[-1] = counts, True

    def _named(self) -> list[int]:
        """Each stretch's regime, with the open one's as it looks now."""
        regime, counts = self.start, self.counts
        if len(counts) > 1 and (n_used := int(np.count_nonzero(counts[-1]))):
            shares = counts / (np.add.reduce(counts, 1, keepdims=True) + 1e-9)
            gaps = np.add.reduce(np.abs(shares[:-1] - shares[-1]), 1) / 2
            if gaps.item(gaps.argmin()) >= _SAME_MIX:  # short stretches may still differ only by chance
                gaps[g_statistic(counts[:-1], counts[-1]) >= 2 * max(n_used - 1, 1) + 6] = np.inf
            if gaps.item(nearest := gaps.argmin()) < np.inf:
                regime = self.regimes[nearest]
        return [*self.regimes[:-1], regime]

    def change(self, before: Labels, after: Labels, onset: int) -> None:
        """Close the open stretch, and start one that has the counts `after` so far."""
        self.note(before)
        regimes, sizes = self._named(), after.tolist()
        smoothed = self.counts + 0.5
        fits = (np.log(smoothed / np.add.reduce(smoothed, 1, keepdims=True)) @ after).tolist()
        self.counts = np.concatenate([self.counts, after[None]])
        # The rival is a mix drawn at random from the lanes in use.
        n_used = np.count_nonzero(np.add.reduce(self.counts))
        best = (
            math.lgamma(n_used) - math.lgamma(n_used + sum(sizes)) + sum([math.lgamma(n + 1) for n in sizes])
        )
        best -= math.log1p(2 * (len(regimes) - len(set(regimes))))  # a stream that went back will again
        regime = None
        for earlier, fit in zip(regimes, fits):
            if fit > best and earlier != regimes[-1]:
                regime, best = earlier, fit
        self.counts = self.counts[-_MAX_STRETCHES:]
        self.observed = np.concatenate([self.observed, self.observed[-1:]])[-_MAX_STRETCHES:]
        self.regimes = [*regimes, onset if regime is None else regime][-_MAX_STRETCHES:]
        self.start = onset

    def groups(self, ids: list[int]) -> list[int]:
        """For each cluster, the lowest id among those that keep a constant ratio to it while the mix moves."""
        evidence = self._evidence_of_one_process()
        members = {lane: [lane] for lane in range(len(ids))}
        group_of = list(range(len(ids)))
        firsts, seconds = np.nonzero(np.triu(evidence > _GROUP_EVIDENCE, 1))
        for pair in np.argsort(-evidence[firsts, seconds], kind="stable").tolist():
            first, second = group_of[firsts[pair]], group_of[seconds[pair]]
            if first != second and evidence[np.ix_(members[first], members[second])].mean() > 0:
                for lane in members[second]:
                    group_of[lane] = first
                members[first] += members.pop(second)
        return [min(ids[lane] for lane in members[group]) for group in group_of]

    def _evidence_of_one_process(self) -> Floats:
        """For each pair of clusters, the log Bayes factor for a constant ratio against one that varies by regime."""
        regime_of = np.unique(self._named(), return_inverse=True)[1]
        in_regime = (regime_of[:, None] == np.arange(regime_of.max() + 1)).astype(float)
        observed = self.observed[:, :-1].astype(float)
        # Indexed by a cluster, another, and a regime, over the stretches in which both were observed.
        own = np.einsum("sa,sb,sr->abr", self.counts[:, :-1] * observed, observed, in_regime)
        everyone = np.einsum(
            "sa,sb,sr->abr", self.counts.sum(axis=1)[:, None] * observed, observed, in_regime
        )
        other = own.transpose(1, 0, 2)
        both = own + other
        ratio = own.sum(axis=2, keepdims=True) / (both.sum(axis=2, keepdims=True) + 1e-9)
        sharpness = np.log1p(both * ratio * (1 - ratio) * _RATIO_VARIANCE) / 2
        moved = g_statistic(own, np.maximum(everyone - own, 0))
        moved = np.minimum(moved, moved.T)
        # A cluster that holds a few rows of another process is allowed to stray in proportion.
        straying = g_statistic(own, other) / (1 + moved / 200)
        evidence = sharpness.sum(axis=2) - sharpness.max(axis=2) - straying / 2
        freedom = np.maximum((everyone > 0).sum(axis=2) - 1, 1)
        return np.where(moved > _MOVED * freedom, evidence, np.minimum(evidence, 0))  # type: ignore[no-any-return]
