"""The rows that states are fitted to: all the latest, and short stretches from the whole past."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import stacked
from ....core.counts import Floats
from ....core.state import stored
from ....core.tokens import Tokens
from .. import parameters as p

_SLACK = 1.25  # the sample is thinned when it is this much over its budget


@stored("sample rows")
@dataclass(slots=True)
class Rows:
    """Rows in the stream's order, each with its row number and the number of rows that it stands for."""

    tokens: Tokens
    lanes: NDArray[np.uint8]
    numbers: NDArray[np.int64]
    weights: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.lanes)

    def __getitem__(self, rows: Any) -> Rows:
        return Rows(self.tokens[rows], self.lanes[rows], self.numbers[rows], self.weights[rows])

    @classmethod
    def consecutive(cls, tokens: Tokens, lanes: NDArray[Any], stop: int) -> Rows:
        numbers = np.arange(stop - len(lanes), stop, dtype=np.int64)
        return cls(tokens, lanes.astype(np.uint8), numbers, np.ones(len(lanes), np.float32))

    @classmethod
    def joined(cls, parts: list[Rows], width: int) -> Rows:
        return cls(
            stacked([part.tokens for part in parts], width),
            np.concatenate([part.lanes for part in parts]),
            np.concatenate([part.numbers for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    @property
    def follows(self) -> NDArray[np.bool_]:
        """Whether each row came right after the one before it here."""
        return np.equal(np.diff(self.numbers, prepend=self.numbers[:1]), 1)


@stored("sample")
class Sample:
    """Each state gets the same room, so a rare or dormant one is still known when it returns.

    Attributes
    ----------
    older
        The stretches that were drawn from the rows before `recent`, in parts.
    rates
        By lane, the chance that a new row's stretch is drawn.
    """

    def __init__(self) -> None:
        self.recent = Rows.consecutive(np.empty((0, 0), np.int64), np.empty(0), 0)
        self.older = [self.recent]
        self.rates: Floats = np.ones(1)
        self.budget = p.FEWEST_ROWS

    def add(self, rows: Rows) -> None:
        """Take in the next rows. How they are cut into calls makes no difference."""
        rows = Rows.joined([self.recent, rows], max(rows.tokens.shape[1], self.recent.tokens.shape[1]))
        stop = int(rows.numbers[-1]) + 1
        n_leaving = max(len(rows) - p.RECENT_ROWS - (stop - p.RECENT_ROWS) % p.STRETCH, 0)
        self.recent = rows[np.arange(n_leaving, len(rows))]  # a copy lets go of the others
        if n_leaving:
            self.older.append(_drawn(rows[:n_leaving], self.rates, 0))

    def thin(self) -> None:
        """If the sample is well over its budget, let old rows fade and draw again."""
        if sum(map(len, self.older)) > _SLACK * self.budget:
            rows = self.past(self.recent.tokens.shape[1])
            fading = p.MEMORY / np.maximum(np.bincount(rows.lanes, rows.weights), p.MEMORY)
            rows = replace(rows, weights=(rows.weights * fading[rows.lanes]).astype(np.float32))
            self.rates = _rates(rows, len(self.rates), self.budget)
            self.older = [_drawn(rows, self.rates, int(self.recent.numbers[-1]))]

    def past(self, width: int) -> Rows:
        """The older rows as one."""
        if len(self.older) > 1 or self.older[0].tokens.shape[1] != width:
            self.older = [Rows.joined(self.older, width)]
        return self.older[0]

    def rows(self, width: int) -> Rows:
        return Rows.joined([self.past(width), self.recent], width)

    def settled(self, width: int) -> Rows:
        """The rows as they will be once the latest have been drawn from too. They stay so while the `rates` do."""
        return Rows.joined([self.past(width), _drawn(self.recent, self.rates, 0)], width)

    def hold(self, rows: Rows) -> None:
        """Hold these instead: the same rows or fewer, with other lanes or fewer slots."""
        is_recent = rows.numbers >= (self.recent.numbers[0] if len(self.recent) else np.inf)
        self.older, self.recent = [rows[~is_recent]], rows[is_recent]

    def plan(self, n_lanes: int, n_attributes: int) -> None:
        """Share the room among the lanes of a new fit."""
        wanted = min(p.ROWS_PER_ATTRIBUTE * n_attributes, p.MOST_CELLS // max(n_attributes, 1), p.MOST_ROWS)
        self.budget = max(wanted, p.FEWEST_ROWS, p.ROWS_PER_STATE * n_lanes)
        self.rates = _rates(self.older[0], n_lanes, self.budget)


def _stretches(rows: Rows) -> NDArray[np.intp]:
    """Where each stretch starts."""
    stretch = rows.numbers // p.STRETCH
    return np.concatenate([[True], stretch[1:] != stretch[:-1]]).nonzero()[0]


def _rates(rows: Rows, n_lanes: int, budget: int) -> Floats:
    """Rates at which each lane keeps as many rows as any other, or all of its own, within the budget."""
    if not len(rows):
        return np.ones(n_lanes)
    sizes, starts = np.bincount(rows.lanes, rows.weights, n_lanes) + 1, _stretches(rows)
    needs, low, high = np.maximum.reduceat(rows.weights / sizes[rows.lanes], starts), 0.0, float(budget)
    for _ in range(12):
        quota = (low + high) / 2
        low, high = (low, quota) if p.STRETCH * np.minimum(quota * needs, 1).sum() > budget else (quota, high)
    return np.minimum(high / sizes, 1)


def _drawn(rows: Rows, rates: Floats, seed: int) -> Rows:
    """Some stretches, which take over the weight of the others."""
    starts = _stretches(rows)
    # A stretch is as likely to stay as the row in it that is needed most.
    chances = np.minimum(np.maximum.reduceat(rows.weights * rates[rows.lanes], starts), 1)
    # A hash of the row number stands in for a random draw, so that the same rows give the same sample.
    mixed = (rows.numbers[starts] + (seed << 20)) * 0x5851F42D4C957F2D
    draws = ((mixed ^ (mixed >> 29)) * 0x2545F4914F6CDD1D >> 40 & 0xFFFFFF) / 2**24
    chances = np.where(draws < chances, chances, 0).repeat(np.append(starts[1:], len(rows)) - starts)
    kept = chances.nonzero()[0]
    rows = rows[kept]
    rows.weights /= chances[kept]
    return rows
