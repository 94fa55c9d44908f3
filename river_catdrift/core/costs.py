"""The one kernel: a row's cost for each cluster is one look-up per attribute."""

from __future__ import annotations

import struct
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .encoder import MAX_ATTRIBUTES
from .jit import jit


@jit
def look_up(codes: NDArray[np.int32], table: NDArray[Any]) -> NDArray[Any]:
    """For each row of codes, the sum of their rows of the table."""
    sums = np.zeros((codes.shape[0], table.shape[1]), table.dtype)
    for row in range(codes.shape[0]):
        for column in range(codes.shape[1]):
            code = codes[row, column]
            for lane in range(table.shape[1]):
                sums[row, lane] += table[code, lane]
    return sums


class CostTable:
    """Costs of each code for each cluster, held as whole numbers of 1 / `scale`.

    Whole numbers add up exactly, so a row costs the same alone as in a batch, and in any order of attributes.
    """

    def __init__(self, costs: NDArray[np.float64], scale: int) -> None:
        whole = np.ascontiguousarray(np.rint(costs * scale).T)
        narrow = whole.max(initial=0) * MAX_ATTRIBUTES < 2**24  # the integers that a float32 holds exactly
        self._table = whole.astype(np.float32) if narrow else whole
        self._lane = "<u4" if narrow else "<u8"
        self._lanes = struct.Struct(f"<{len(costs)}{'I' if narrow else 'Q'}")

    def of_block(self, codes: NDArray[Any]) -> NDArray[Any]:
        """A row of costs for each row of codes."""
        return look_up(np.ascontiguousarray(codes, np.int32), self._table)

    def of_row(self, row: bytes) -> tuple[int, ...]:
        """The costs of one encoded row."""
        lanes = self._lanes
        total = sum(map(self._packed, memoryview(row).cast("i")[2::3]))
        return lanes.unpack(total.to_bytes(lanes.size, "little"))

    @cached_property
    def _packed(self) -> Any:
        # Each code's costs side by side in one Python integer, so that one addition serves all clusters.
        data, size = self._table.astype(self._lane).tobytes(), self._lanes.size
        starts = range(0, len(data), size) if size else [0] * len(self._table)
        return [int.from_bytes(data[start : start + size], "little") for start in starts].__getitem__
