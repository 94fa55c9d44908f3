"""A hidden Markov model of the sample. On shuffled rows it is a plain mixture."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import Codes
from ....core.compiled import compiled
from ....core.costs import look_up
from ....core.counts import Floats, Labels
from .emissions import Layout, tally

_SETTLED = 0.001  # the share of the rows that may still move


@dataclass(frozen=True)
class Sequence:
    """Coded rows in the stream's order. `follows` says which came right after the one before."""

    layout: Layout
    codes: Codes
    follows: NDArray[np.bool_]
    weights: Floats
    is_weighted: bool = True

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def attributes(self) -> Labels:
        """Each column's attribute."""
        return self.layout.owners[self.codes[0]]  # type: ignore[no-any-return]

    def part(self, rows: Labels) -> Sequence:
        """Some of the rows, counting once each, so that a rare or new state is as visible as its sample."""
        follows = self.follows[rows]
        follows[0] = False
        follows[1:] &= rows[1:] - rows[:-1] == 1
        return Sequence(self.layout, self.codes.take(rows, axis=0), follows, np.ones(len(rows)), False)

    def counts(self, shares: Floats) -> Floats:
        """Weighted counts by state and code, scaled so that no state claims more rows than the sample has."""
        if self.is_weighted:
            weighted = shares * self.weights
            shares = weighted * (shares.sum(axis=1) / (weighted.sum(axis=1) + 1e-300))[:, None]
        return tally(self.codes, shares, len(self.layout.levels))

    @cached_property
    def totals(self) -> Floats:
        """The `counts` of a single state."""
        return self.counts(np.ones((1, len(self))))

    @cached_property
    def baseline(self) -> float:
        """The log-likelihood of a single state."""
        logs = self.layout.log_likelihoods(self.totals, 1)
        return float((self.totals * logs).sum() * self.weights.sum() / len(self))

    @cached_property
    def n_steps(self) -> int:
        return int(np.count_nonzero(self.follows))

    @cached_property
    def persistence(self) -> Floats:
        """For each attribute, Cohen's kappa between a row's level and the next row's: 1 if it hardly ever changes."""
        steps = self.steps / max(self.n_steps, 1)
        steps[1] = ((steps[0] + steps[1]) / 2) ** 2
        _, by_chance, same = self.layout.by_attribute(steps)
        return (same - by_chance) / np.maximum(1 - by_chance, 1e-9)  # type: ignore[no-any-return]

    @cached_property
    def steps(self) -> Floats:
        """By level, how many steps from a row to the next go to it, come from it, and do both."""
        steps = np.zeros((3, len(self.layout.levels)))
        _count_steps(self.codes, self.layout.levels, self.follows, steps)
        return steps


@dataclass(frozen=True, slots=True)
class Estimate:
    """One or more models of the same rows, side by side.

    Attributes
    ----------
    shares
        By state and row, the chance that the row is in the state.
    in_order, shuffled
        Each model's log-likelihood, with and without the help of the previous row.
    """

    shares: Floats
    in_order: Floats
    shuffled: Floats


def estimate(rows: Sequence, shares: Floats, n_states: int, n_rounds: int) -> Estimate:
    """Baum-Welch from these `shares`, of which each `n_states` states start a model. It stops once they settle."""
    n_models, room = len(shares) // n_states, np.empty((2, n_states))
    peaks, chances = np.empty((n_models, len(rows))), np.empty((2, n_models, len(rows)))
    for _ in range(n_rounds):
        logs = look_up(rows.codes, rows.layout.log_likelihoods(rows.counts(shares), n_states))
        sizes, moves = np.empty(len(shares)), np.zeros((len(shares), n_states))
        _count_moves(shares, rows.follows, rows.weights, sizes, moves)
        before, shares = shares, np.empty(shares.shape)
        _forward_backward(logs, sizes, moves, rows.follows, room, shares, peaks, chances)
        if np.abs(shares - before).sum() < 2 * _SETTLED * len(rows):
            break
    in_order, shuffled = ((peaks + np.log(chances)) * rows.weights).sum(axis=2)
    return Estimate(shares, in_order, shuffled)


def one_hot(labels: NDArray[Any]) -> Floats:
    """As shares, by state and row."""
    return np.eye(labels.max() + 1).take(labels, axis=1)


@compiled
def _count_steps(codes: Codes, levels: Labels, follows: NDArray[np.bool_], steps: Floats) -> None:
    for row in range(1, len(codes)):
        for column in range(codes.shape[1] if follows[row] else 0):
            now = np.uint32(levels[np.uint32(codes[row, column])])
            before = np.uint32(levels[np.uint32(codes[row - 1, column])])
            steps[0, now] += 1
            steps[1, before] += 1
            steps[2, now] += now == before


@compiled
def _count_moves(
    shares: Floats, follows: NDArray[np.bool_], weights: Floats, sizes: Floats, moves: Floats
) -> None:
    """Write each state's share of the rows, and the chances of its moves to the states of its model."""
    k, total = moves.shape[1], 0.0
    for row in range(len(weights)):
        total += weights[row]
    for old in range(len(shares)):
        size = 0.0
        for row in range(len(weights)):
            size += weights[row] * shares[old, row]
        sizes[old] = size / total + 1e-12
    for old in range(len(shares)):
        first, n_moves = old - old % k, 1.0
        for row in range(1, len(weights)):
            amount = weights[row] * shares[old, row - 1]
            if amount > 1e-6 and follows[row]:
                n_moves += amount
                for new in range(k):
                    moves[old, new] += amount * shares[first + new, row]
        for new in range(k):
            moves[old, new] = (moves[old, new] + sizes[first + new]) / n_moves


@compiled
def _forward_backward(
    logs: Floats,
    sizes: Floats,
    moves: Floats,
    follows: NDArray[np.bool_],
    room: Floats,
    shares: Floats,
    peaks: Floats,
    chances: Floats,
) -> None:
    """Write the `shares`, and for each model and row its highest log, and its chances over that: in order and alone.

    This overwrites `logs`.
    """
    n, k, onward, ahead = len(follows), moves.shape[1], room[0], room[1]
    for model in range(len(peaks)):
        first = model * k
        for row in range(n):
            best, alone, scale = -np.inf, 0.0, 0.0
            for new in range(k):
                best = max(best, logs[first + new, row])
                onward[new] = 0.0 if follows[row] else sizes[first + new]
            for old in range(first, first + k if follows[row] else 0):
                amount = shares[old, row - 1]
                if amount > 1e-12:
                    for new in range(k):
                        onward[new] += amount * moves[old, new]
            for new in range(k):
                gap = logs[first + new, row] - best
                seen = logs[first + new, row] = 1.0 if gap == 0 else 0.0 if gap < -30 else math.exp(gap)
                alone += seen * sizes[first + new]
                scale += seen * onward[new]
            peaks[model, row], chances[0, model, row], chances[1, model, row] = best, scale, alone
            for new in range(k):
                logs[first + new, row] *= 1 / scale
                shares[first + new, row] = logs[first + new, row] * onward[new]

        for row in range(n - 1, -1, -1):
            is_last = row == n - 1 or not follows[row + 1]
            for old in range(k):
                total = 1.0 if is_last else 0.0
                if not is_last and shares[first + old, row] > 1e-12:
                    for new in range(k):
                        total += moves[first + old, new] * onward[new]
                ahead[old] = total
            for old in range(k):
                shares[first + old, row] *= ahead[old]
                onward[old] = ahead[old] * logs[first + old, row]
