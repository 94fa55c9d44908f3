"""Rows on their way in, of which several blocks are tallied at once."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ...core.blocks import Block, stacked
from ...core.codebook import Codes
from ...core.counts import Labels
from .labeller import sways_after
from .monitor import Monitor
from .share_shift import STEP
from .tallies import BLOCK


class Run:
    """Rows from `start` on whose steps have been tested. They are learned until one of them changes something.

    Attributes
    ----------
    blocks
        For each block that ends among them: the row after it, its lanes' sizes, the sway that follows from
        those, and its sums for the test of fit.
    first, sways
        How many of the rows belong to the first of those blocks, and the sways again, as an array.
    """

    def __init__(
        self,
        rows: Block,
        lanes: Labels,
        start: int,
        earlier: list[tuple[Codes, Labels]],
        block_end: int,
        monitor: Monitor,
        rate: float,
    ) -> None:
        """The first block began with the `earlier` rows, and is due to end at `block_end`."""
        self.rows, self.lanes, self.start, self.stop = rows, lanes, start, start + len(lanes)
        self._shares, self._n_steps, self._n_taken = monitor.shares, monitor.shares.n_steps, 0
        # A block ends with a step, and only the last step can be short.
        self.first = min(-((start - block_end) // STEP) * STEP, max(len(lanes), block_end - start))
        self.sways: NDArray[np.intp] | None = None
        self.blocks: Iterable[tuple[int, list[int], list[int], list[float]]] = ()
        if ends := range(start + self.first, self.stop + 1, BLOCK):
            n_rows = ends[-1] - start
            codes, lanes = rows.codes[:n_rows], lanes[:n_rows]
            if earlier:
                codes = stacked([*(codes for codes, _ in earlier), codes], codes.shape[1])
                lanes = np.concatenate([*(lanes for _, lanes in earlier), lanes])
            lengths = [self.first + len(lanes) - n_rows] + [BLOCK] * (len(ends) - 1)
            sizes, sums = monitor.look_ahead(codes, lanes, lengths, rate)
            self.sways = sways_after(sizes)
            self.blocks = zip(ends, sizes.tolist(), self.sways.tolist(), sums)

    def take(self, stop: int) -> tuple[Block, Labels] | None:
        """The rows before `stop` that have not been taken yet. The test of shares is set to that row."""
        part = slice(self._n_taken, stop - self.start)
        if part.start == part.stop:
            return None
        self._n_taken, self._shares.n_steps = part.stop, self._n_steps + (stop - self.stop) // STEP
        return self.rows[part], self.lanes[part]
