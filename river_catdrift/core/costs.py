"""The one kernel: a row's cost for each cluster is one look-up per attribute."""

from __future__ import annotations

import struct
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .encoder import MAX_ATTRIBUTES
from .jit import jit


def look_up(codes: NDArray[np.int32], tables: NDArray[np.float64]) -> NDArray[np.float64]:
    """By table and row, the sum of the table's entries for the row's codes."""
    sums = np.empty((len(tables), len(codes)))
    _look_up(codes, tables, sums)
    return sums


@jit
def _look_up(codes: NDArray[np.int32], tables: NDArray[np.float64], sums: NDArray[np.float64]) -> None:
    last = len(tables) - 1
    # Four tables at a time share the reading of each code, and their additions don't wait for each other.
    for a in range(0, len(tables), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        for row in range(codes.shape[0]):
            sum_a = sum_b = sum_c = sum_d = 0.0
            for column in range(codes.shape[1]):
                code = np.uint32(codes[row, column])  # unsigned, to spare a test of the sign
                sum_a += tables[a, code]
                sum_b += tables[b, code]
                sum_c += tables[c, code]
                sum_d += tables[d, code]
            sums[a, row], sums[b, row], sums[c, row], sums[d, row] = sum_a, sum_b, sum_c, sum_d


class CostTable:
    """Costs of each code for each cluster, held as whole numbers of 1 / `scale`.

    Whole numbers add up exactly, so a row costs the same alone as in a batch, and in any order of attributes.
    """

    def __init__(self, costs: NDArray[np.float64], scale: int) -> None:
        self._table = np.ascontiguousarray(np.rint(costs * scale))
        narrow = self._table.max(initial=0) * MAX_ATTRIBUTES < 2**32
        self._lane = "<u4" if narrow else "<u8"
        self._lanes = struct.Struct(f"<{len(costs)}{'I' if narrow else 'Q'}")

    def of_block(self, codes: NDArray[Any]) -> NDArray[Any]:
        """A row of costs for each row of codes."""
        return look_up(np.ascontiguousarray(codes, np.int32), self._table).T

    def of_row(self, row: bytes) -> tuple[int, ...]:
        """The costs of one encoded row."""
        lanes = self._lanes
        total = sum(map(self._packed, memoryview(row).cast("i")[2::3]))
        return lanes.unpack(total.to_bytes(lanes.size, "little"))

    @cached_property
    def _packed(self) -> Any:
        # Each code's costs side by side in one Python integer, so that one addition serves all clusters.
        data, size = self._table.T.astype(self._lane).tobytes(), self._lanes.size
        starts = range(0, len(data), size) if size else [0] * self._table.shape[1]
        return [int.from_bytes(data[start : start + size], "little") for start in starts].__getitem__
