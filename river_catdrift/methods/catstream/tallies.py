"""Counts of values by lane, for the windows that the next few blocks end."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...core.codebook import SKIPPED, Codes
from ...core.counts import Labels, count_table

Tally: TypeAlias = NDArray[np.float32]

BLOCK = 96
LONGER = (4, 16)  # windows of this many blocks are tested too, end to end
# A stack of running totals starts with those from when the open windows of 16 and of 4 blocks began, and now.
_OPENED, _NOW = (1, 0), 2


def tally(codes: Codes, lanes: Labels, n_lanes: int, n_codes: int, dtype: type = np.float32) -> NDArray[Any]:
    """A count table that holds each lane's size in its otherwise empty first column."""
    lanes = lanes.astype(np.intp, copy=False)
    counts: NDArray[Any] = count_table(codes, lanes, n_lanes, n_codes).astype(dtype)
    counts[:, SKIPPED] = np.bincount(lanes, minlength=n_lanes)
    return counts


class Windows:
    """The windows that some `blocks` end, in the `lanes` that have rows.

    `total` tallies the `n_earlier` blocks before them. `pending` has the part of that in each longer window that
    is still open, beyond the shorter one's.

    Attributes
    ----------
    before, after
        For each window, the tally of all the rows before it, and of its own.
    by_block
        The windows that each block ends, the shortest first.
    """

    def __init__(
        self, total: Tally, pending: list[Tally], n_earlier: int, blocks: Tally, lanes: Labels
    ) -> None:
        self.lanes, self._n_earlier = lanes, n_earlier
        self._stack = stack = np.empty((_NOW + 1 + len(blocks), *blocks.shape[1:]), np.float32)
        last = stack[_NOW] = total.take(lanes, axis=0)
        for place, counts in zip(_OPENED, pending):
            last = np.subtract(last, counts.take(lanes, axis=0), stack[place])
        # A loop over whole tables is several times as fast as `cumsum` across them.
        for previous, block, running in zip(stack[_NOW:], blocks, stack[_NOW + 1 :]):
            np.add(previous, block, running)
        places, self.by_block = _places(n_earlier % LONGER[-1], len(blocks))
        self.before, self.after = stack.take(places, axis=0)
        self.after -= self.before

    def move_on(self, total: Tally, pending: list[Tally], n_blocks: int) -> None:
        """Add the first few blocks to `total` and `pending`."""
        last = total[self.lanes] = self._stack[_NOW + n_blocks]
        for opened, length, counts in zip(_OPENED, LONGER, pending):
            start = n_blocks - (self._n_earlier + n_blocks) % length
            first = self._stack[_NOW + start if start > 0 else opened]
            counts[self.lanes], last = last - first, first


@lru_cache(256)
def _places(n_earlier: int, n_blocks: int) -> tuple[NDArray[np.intp], list[range]]:
    """Where in the stack the windows start and end, and which windows each block ends."""
    places: list[tuple[int, int]] = []
    by_block = []
    for end in range(1, n_blocks + 1):
        ended = [(at, n) for at, n in zip((_NOW, *_OPENED), (1, *LONGER)) if (n_earlier + end) % n == 0]
        by_block.append(range(len(places), len(places) + len(ended)))
        places += [(_NOW + end - n if n <= end else opened, _NOW + end) for opened, n in ended]
    return np.array(places).T.copy(), by_block
