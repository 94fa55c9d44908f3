"""Which states belong to one process: those that keep their ratio while the stream's mix moves."""

from __future__ import annotations

import numpy as np

from ....core.counts import Floats, Labels, g_statistic
from ....core.state import stored
from .. import parameters as p

_MOST_REGIMES, _FEWEST_ROWS = 16, 64
_RATIO_VARIANCE = 2.0  # of the log of two unrelated states' ratio, from one regime to another
_MOVED = 8.0  # G per degree of freedom


@stored("regimes")
class Regimes:
    """The mixes of states that the stream has had, as counts by regime and lane."""

    def __init__(self, n_lanes: int = 1) -> None:
        self.counts: Floats = np.zeros((0, n_lanes))
        self.observed = np.zeros(
            (0, n_lanes), bool
        )  # False where a count was only inferred from an earlier fit

    def add(self, sizes: Labels) -> None:
        """Add a window to the regime that has its mix, or start a new one."""
        if (n_rows := sizes.sum()) < _FEWEST_ROWS:
            return
        counts = self.counts
        gaps = np.abs(counts / counts.sum(axis=1, keepdims=True) - sizes / n_rows).sum(axis=1) / 2
        gaps[~self.observed.all(axis=1)] = np.inf
        if len(gaps) and gaps.min() < p.SAME_MIX:
            counts[gaps.argmin()] += sizes
        else:
            # The smallest makes room, and sooner one that was counted before a state was split.
            worth = counts.sum(axis=1) * np.where(self.observed.all(axis=1), 10, 1)
            kept = np.sort(np.argsort(-worth, kind="stable")[: _MOST_REGIMES - 1])
            self.counts = np.vstack([counts[kept], sizes])
            self.observed = np.vstack([self.observed[kept], np.ones(len(sizes), bool)])

    def carry_over(self, moved: Floats) -> None:
        """Move to a new fit. `moved` counts rows by old and new lane."""
        transfer = moved / (moved.sum(axis=1, keepdims=True) + 1e-9)
        transfer[-1] = np.arange(moved.shape[1]) == moved.shape[1] - 1  # what fitted nothing then is unknown
        divided = (transfer > 0.1) & (transfer < 0.9)
        self.observed = ~(((~self.observed)[:, :, None] & (transfer > 0.1)) | divided).any(axis=1)
        self.counts = np.einsum("so,on->sn", self.counts, transfer) + 1e-9

    def groups(self, ids: list[int]) -> list[int]:
        """For each state, the lowest id in its group."""
        if len(self.counts) < 2:
            return ids
        evidence = self._evidence()
        members = {lane: [lane] for lane in range(len(ids))}
        group_of = list(range(len(ids)))
        firsts, seconds = np.nonzero(np.triu(evidence > p.GROUP_EVIDENCE, 1))
        for pair in np.argsort(-evidence[firsts, seconds], kind="stable").tolist():
            first, second = group_of[firsts[pair]], group_of[seconds[pair]]
            if first != second and evidence[np.ix_(members[first], members[second])].mean() > 0:
                for lane in members[second]:
                    group_of[lane] = first
                members[first] += members.pop(second)
        return [min(ids[lane] for lane in members[group]) for group in group_of]

    def _evidence(self) -> Floats:
        """For each pair of states, the log Bayes factor for a constant ratio against one that varies by regime."""
        # Indexed by a state, another, and a regime in which both were observed.
        observed = self.observed[:, :-1].T
        both_observed = observed[:, None] & observed
        own, everyone = (
            self.counts[:, :-1].T[:, None] * both_observed,
            self.counts.sum(axis=1) * both_observed,
        )
        other = own.transpose(1, 0, 2)
        both = own + other
        ratio = own.sum(axis=2, keepdims=True) / (both.sum(axis=2, keepdims=True) + 1e-9)
        sharpness = np.log1p(both * ratio * (1 - ratio) * _RATIO_VARIANCE) / 2
        moved = g_statistic(own, np.maximum(everyone - own, 0))
        moved = np.minimum(moved, moved.T)
        # A state that holds a few rows of another process is allowed to stray in proportion.
        straying = g_statistic(own, other) / (1 + moved / 200)
        evidence = sharpness.sum(axis=2) - sharpness.max(axis=2) - straying / 2
        freedom = np.maximum(both_observed.sum(axis=2) - 1, 1)
        return np.where(moved > _MOVED * freedom, evidence, np.minimum(evidence, 0))  # type: ignore[no-any-return]
