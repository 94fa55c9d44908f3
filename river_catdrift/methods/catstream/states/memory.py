"""The distinct rows that each cluster is fitted to."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import Block
from ....core.counts import Floats, Labels, cross_table
from ....core.state import stored
from ....core.tokens import Tokens

# The clusters share a budget of rows, which is small for narrow rows and, to bound a refit's time, for wide ones.
_ROWS_PER_ATTRIBUTE, _MAX_CELLS, _FEWEST_ROWS = 64, 100_000, 512
_ROWS_PER_CLUSTER = 32  # however many clusters there are
MAX_PERIODS = 8
_MOST_VISITS = 8
_FADED, _FREQUENT = 0.05, 8
# A cluster of few distinct rows counts for a third of its visits, up to this many rows, or this many rows times
# values where there are few values.
_VISITS_PER_ROW, _EVIDENCE_ROWS, _EVIDENCE_VALUES = 3, 48, 2500
_LEAST_EVIDENCE = 3


@cache
def _multipliers(width: int) -> NDArray[np.int64]:
    return np.cumprod(np.full(width, 0x5851F42D4C957F2D, np.int64))


def fingerprints(codes: NDArray[Any]) -> NDArray[np.int64]:
    return codes @ _multipliers(codes.shape[1])  # type: ignore[no-any-return]


@stored("memory")
class Memory:
    """Each cluster keeps its own latest rows, so a dormant one is still known when it returns.

    `lanes` holds each row's cluster. The rows that fit none are kept too, as the last lane.
    """

    def __init__(self) -> None:
        self.tokens: Tokens = np.empty((0, 0), np.int64)
        self.codes: NDArray[Any] = np.empty((0, 0), np.uint8)
        self.lanes: Labels = np.empty(0, np.intp)
        self.settled: Floats = np.empty(0)  # how often each row came before the last fit, fading
        self.fresh: Floats = np.empty(0)  # and how often since
        self.traffic: NDArray[np.float32] = np.empty((0, 2), np.float32)  # the same two, in full and for ever
        self.visits: NDArray[np.uint8] = np.empty((0, 0), np.uint8)  # and in each period between two drifts
        self.periods: list[int] = []

    def add(
        self,
        rows: Block,
        lanes: Labels,
        repeats: NDArray[Any],
        periods: NDArray[Any],
        slots: list[int],
        n_rows: int,
    ) -> None:
        """Take in runs of rows, which stand for `n_rows`. Rows are the same if they agree in the codes of `slots`."""
        n_old, codes = len(self.lanes), np.concatenate([self.codes, rows.codes])
        _, firsts, groups = np.unique(fingerprints(codes[:, slots]), return_index=True, return_inverse=True)
        n_groups, amounts = (
            len(firsts),
            np.sqrt(repeats),
        )  # a run says more than one row, but less than all of them
        self.periods = np.union1d(self.periods, periods).astype(int).tolist()
        visits = cross_table(
            groups[n_old:], np.searchsorted(self.periods, periods), n_groups, len(self.periods), amounts
        )
        visits[groups[:n_old], : self.visits.shape[1]] += self.visits
        if (extra := len(self.periods) - MAX_PERIODS) > 0:  # the oldest become one, "long ago"
            visits[:, extra] += visits[:, :extra].sum(axis=1)
        self.periods = self.periods[-MAX_PERIODS:]

        lasts = np.zeros(n_groups, np.intp)
        np.maximum.at(lasts, groups, np.arange(len(groups)))
        order = np.argsort(lasts)
        self.tokens, self.codes = (
            np.concatenate([self.tokens, rows.tokens])[lasts[order]],
            codes[lasts[order]],
        )
        self.lanes = np.concatenate([self.lanes, lanes])[firsts[order]]
        self.settled = np.bincount(groups[:n_old], self.settled, n_groups)[order].astype(float)
        self.fresh = np.bincount(groups[n_old:], amounts, n_groups)[order].astype(float)
        traffic = [
            np.bincount(groups[:n_old], self.traffic.sum(axis=1), n_groups),
            np.bincount(groups[n_old:], repeats * (n_rows / max(repeats.sum(), 1)), n_groups),
        ]
        self.traffic = np.column_stack(traffic)[order].astype(np.float32)
        self.visits = np.minimum(visits[order, -MAX_PERIODS:], 255).astype(np.uint8)

    def settle(self, lanes: Labels, n_lanes: int, n_attributes: int) -> None:
        """After a fit, let old rows fade as new ones have joined their cluster, and keep to the budget."""
        width = max(n_attributes, 1)
        budget = max(
            min(_ROWS_PER_ATTRIBUTE * width, _MAX_CELLS // width), _FEWEST_ROWS, _ROWS_PER_CLUSTER * n_lanes
        )
        fading = 0.5 ** (np.bincount(lanes, self.fresh, n_lanes) * max(n_lanes - 1, 2) / budget)
        self.lanes, self.settled = lanes, self.settled * fading[lanes] + self.fresh
        self.fresh = np.zeros(len(lanes))
        newest_first = np.lexsort((-np.arange(len(lanes)), self.settled < _FREQUENT, lanes))
        sizes = np.bincount(lanes)
        ranks = np.empty(len(lanes), np.intp)
        ranks[newest_first] = np.arange(len(lanes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        cap = np.sort(ranks)[budget] if len(ranks) > budget else budget
        kept, traffic = (ranks < cap) & (self.settled > _FADED), self.traffic.sum(axis=1)
        # The rows that go leave their traffic to their cluster's others, the more to those that come more often.
        left = np.bincount(lanes, traffic * ~kept) / (np.bincount(lanes, self.settled * kept) + 1e-9)
        self.traffic[:, 0] += left[lanes] * self.settled
        self.keep(kept)

    def keep(self, kept: NDArray[np.bool_]) -> None:
        self.tokens, self.lanes, self.visits = self.tokens[kept], self.lanes[kept], self.visits[kept]
        self.codes = self.codes[kept].astype(np.min_scalar_type(self.codes.max(initial=0)))
        self.settled, self.fresh, self.traffic = self.settled[kept], self.fresh[kept], self.traffic[kept]

    def lifetimes(self, n_lanes: int) -> Floats:
        """How many rows each lane has ever had."""
        return np.bincount(self.lanes, self.traffic.sum(axis=1), n_lanes).astype(float)

    def weights(self, n_values: int) -> Floats:
        """Within a cluster rows weigh as often as they came, but in all no more than its distinct rows.

        Repeats would otherwise prove each distinct row to be a cluster of its own.
        """
        counts = self.settled + self.fresh
        distinct, totals = np.bincount(self.lanes), np.bincount(self.lanes, counts)
        most = max(_EVIDENCE_ROWS, _EVIDENCE_VALUES / n_values)
        evidence = np.maximum(distinct, np.clip(totals / _VISITS_PER_ROW, _LEAST_EVIDENCE, most))
        return counts * np.minimum(evidence / (totals + 1e-9), 1)[self.lanes]  # type: ignore[no-any-return]

    def timing(self, weights: Floats) -> Floats:
        """Each row's visits by period, per unit of its weight, and never so many that they outvote its values."""
        totals = self.visits.sum(axis=1) + 1e-9
        return self.visits * np.minimum(1 / np.maximum(weights, 1), _MOST_VISITS / totals)[:, None]  # type: ignore[no-any-return]
