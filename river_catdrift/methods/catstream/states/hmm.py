"""A hidden Markov model of the sample. On shuffled rows it is a plain mixture."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import Codes
from ....core.costs import look_up
from ....core.counts import Floats, Labels
from ....core.jit import jit
from .emissions import Layout, tally


@dataclass(frozen=True, slots=True)
class Sequence:
    """Coded rows in the stream's order. `follows` says which came right after the one before."""

    layout: Layout
    codes: Codes
    follows: NDArray[np.bool_]
    weights: Floats

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def attributes(self) -> Labels:
        """Each column's attribute."""
        return self.layout.owners[self.codes[0]]  # type: ignore[no-any-return]

    def part(self, rows: Labels) -> Sequence:
        """Some of the rows, counting once each, so that a rare or new state is as visible as its sample."""
        follows = self.follows[rows]
        follows[0] = False
        follows[1:] &= rows[1:] - rows[:-1] == 1
        return Sequence(self.layout, self.codes[rows], follows, np.ones(len(rows)))

    def counts(self, shares: Floats) -> Floats:
        """Weighted counts by code and state, scaled so that no state claims more rows than the sample has."""
        weighted = shares * self.weights[:, None]
        weighted *= np.einsum("nk->k", shares) / (np.einsum("nk->k", weighted) + 1e-300)
        return tally(self.codes, weighted, len(self.layout.levels))

    def baseline(self) -> float:
        """The log-likelihood of a single state."""
        counts = self.counts(np.ones((len(self), 1)))
        return float((counts * self.layout.log_likelihoods(counts, 1)).sum() * self.weights.mean())


@dataclass(frozen=True, slots=True)
class Estimate:
    """One or more models of the same rows, side by side.

    Attributes
    ----------
    shares
        By row and state, the chance that the row is in the state.
    in_order, shuffled
        Each model's log-likelihood, with and without the help of the previous row.
    """

    shares: Floats
    in_order: Floats
    shuffled: Floats


def estimate(rows: Sequence, shares: Floats, n_states: int, n_rounds: int) -> Estimate:
    """Baum-Welch from these `shares`, of which each `n_states` columns start a model."""
    for _ in range(n_rounds):
        logs = look_up(rows.codes, rows.layout.log_likelihoods(rows.counts(shares), n_states))
        shares, in_order, shuffled = _forward_backward(logs, shares, n_states, rows.follows, rows.weights)
    return Estimate(shares, in_order, shuffled)


def one_hot(labels: NDArray[Any]) -> Floats:
    return np.eye(labels.max() + 1)[labels]  # type: ignore[no-any-return]


@jit
def _forward_backward(
    logs: Floats, before: Floats, k: int, follows: NDArray[np.bool_], weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """The states' sizes and the moves between them are counted from the shares `before`. Overwrites `logs`."""
    n, n_models = len(logs), logs.shape[1] // k
    shares, scales = np.zeros(logs.shape), np.zeros(n)
    in_order, shuffled = np.zeros(n_models), np.zeros(n_models)
    for model in range(n_models):
        first, total = model * k, 0.0
        sizes, moves, ahead, onward = np.zeros(k), np.zeros((k, k)), np.zeros(k), np.zeros(k)
        for row in range(n):
            total += weights[row]
            for old in range(k):
                sizes[old] += weights[row] * before[row, first + old]
                amount = weights[row] * before[row - 1, first + old]
                if follows[row] and amount > 1e-6:
                    for new in range(k):
                        moves[old, new] += amount * before[row, first + new]
        for old in range(k):
            sizes[old] = sizes[old] / total + 1e-12
        for old in range(k):
            n_moves = 1.0
            for new in range(k):
                n_moves += moves[old, new]
            for new in range(k):
                moves[old, new] = (moves[old, new] + sizes[new]) / n_moves

        for row in range(n):
            best, alone, scale = -np.inf, 0.0, 0.0
            for new in range(k):
                best = max(best, logs[row, first + new])
                onward[new] = 0.0 if follows[row] else sizes[new]
            for old in range(k):
                amount = shares[row - 1, first + old]
                if follows[row] and amount > 1e-12:
                    for new in range(k):
                        onward[new] += amount * moves[old, new]
            for new in range(k):
                gap = logs[row, first + new] - best
                seen = logs[row, first + new] = 1.0 if gap == 0 else 0.0 if gap < -30 else math.exp(gap)
                alone += seen * sizes[new]
                scale += seen * onward[new]
            for new in range(k):
                shares[row, first + new] = logs[row, first + new] * onward[new] / scale
            scales[row] = scale
            in_order[model] += weights[row] * (best + math.log(scale))
            shuffled[model] += weights[row] * (best + math.log(alone))

        for row in range(n - 1, -1, -1):
            is_last = row == n - 1 or not follows[row + 1]
            for old in range(k):
                ahead[old] = 1.0 if is_last else 0.0
                if not is_last and shares[row, first + old] > 1e-12:
                    for new in range(k):
                        ahead[old] += moves[old, new] * onward[new]
            for old in range(k):
                shares[row, first + old] *= ahead[old]
                onward[old] = ahead[old] * logs[row, first + old] / scales[row]
    return shares, in_order, shuffled
