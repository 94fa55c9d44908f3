"""A column's numbers, sorted once for all that is asked of them."""

from __future__ import annotations

import numpy as np

from ....core.compiled import compiled
from ....core.counts import Floats, Labels
from ....core.tokens import Tokens, as_floats


class Numbers:
    """The finite numbers among some tokens, in the stream's order. Those with the same of `runs` were consecutive.

    Attributes
    ----------
    distinct, counts, masses
        The different numbers in rising order, each with its number of rows and the sum of their weights.
    ranks
        Each row's place among those.
    others
        The tokens that are no such number.
    """

    def __init__(self, tokens: Tokens, runs: Labels, weights: Floats) -> None:
        numbers = as_floats(tokens)
        is_number, self.others = np.isfinite(numbers), tokens[:0]
        if not is_number.all():
            self.others = tokens[~is_number]
            numbers, runs, weights = numbers[is_number], runs[is_number], weights[is_number]
        self.runs, self.ranks, distinct = runs, np.empty(len(numbers), np.intp), np.empty(len(numbers))
        self.distinct = distinct[: _rank(numbers, numbers.argsort(), self.ranks, distinct)]
        self.counts, self.masses = np.bincount(self.ranks), np.bincount(self.ranks, weights)

    def __len__(self) -> int:
        return len(self.ranks)


@compiled
def _rank(numbers: Floats, order: Labels, ranks: Labels, distinct: Floats) -> int:
    n_distinct, last = 0, np.nan
    for row in order:
        n_distinct += numbers[row] != last
        last = numbers[row]
        distinct[n_distinct - 1], ranks[row] = last, n_distinct - 1
    return n_distinct
