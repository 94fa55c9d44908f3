"""Whether a stream's rows are drawn afresh from its clusters. Only then do the clusters' shares say what changed."""

from __future__ import annotations

import numpy as np

from ..parameters import FIRST_READING, INDEPENDENT, MINGLING, STEADY_ROWS, STICKIEST
from .columns import Columns
from .layout import CATEGORY, LABEL, MEAN_NOW, VISIT

_FORGETFUL = 4  # draws' worth of swing, within which a column forgets its last value
_FEW = 1 / 4  # of the columns may have a life of their own


class Mixture:
    """The stream as it was before the row `stop`.

    Attributes
    ----------
    draw
        For how many rows one draw stands, which is 1 unless whole rows repeat.
    mingling
        How often the label changes, as a multiple of the least for rows that are drawn afresh.
    """

    def __init__(self, columns: Columns, stop: int) -> None:
        board, self.columns, self.draw = columns.board, columns, 1.0
        if columns.kind(VISIT) == CATEGORY:
            self.draw = min(1 / max(1 - float(columns.table(VISIT)[MEAN_NOW, -1]), 1e-9), STICKIEST)
        start = max(board.oldest, columns.tracks[LABEL].calm_from)
        labels = board.tokens(LABEL, start, stop if stop - start > FIRST_READING else None)
        self.mingling = (
            np.count_nonzero(labels[1:] != labels[:-1]) / (MINGLING * len(labels)) if len(labels) else 1
        )

    def may_be(self) -> bool:
        """One cluster may hold nearly all of the rows, or each row may repeat."""
        return bool(self.mingling >= 1 / 8)

    def holds(self) -> bool:
        """Labels have a short past. They are no steadier than the columns that make them, whose past is long."""
        return self.may_be() and self.share_with_memory() <= _FEW

    def share_with_memory(self) -> float:
        """Of the columns, that have long swings or values that follow each other."""
        everything, longest = self.columns.board.all, max(2 * STEADY_ROWS, _FORGETFUL**2 * self.draw)
        has_memory = (everything.longest_swings() > longest) | everything.columns["has_order"]
        return float(has_memory[self.columns.watched()].mean())

    def drawn(self, cs: list[int]) -> list[int] | None:
        """Those of some columns that are drawn with the rows, or None if too many others are not."""
        everything, is_repeated = self.columns.board.all, self.draw > 1
        longest = _FORGETFUL * self.draw if is_repeated else INDEPENDENT
        is_brief = everything.highest(everything.signals["stickiness"]) < STICKIEST
        is_drawn = (everything.longest_swings() <= longest) | (
            is_brief & (everything.columns["kind"] == CATEGORY)
        )
        drawn = [c for c in cs if is_drawn[c]]
        n_allowed = _FEW * len(self.columns.watched()) * (self.mingling * self.draw >= 1)
        return drawn if len(cs) - len(drawn) <= n_allowed else None
