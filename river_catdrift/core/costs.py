"""The one kernel: a row's cost for each cluster is one look-up per attribute."""

from __future__ import annotations

import copy
import struct
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .counts import table_cells
from .encoder import MAX_ATTRIBUTES

_DENSE_CELLS = 10_000


def one_hot(
    codes: NDArray[Any], n_codes: int, dtype: type = np.float32, amounts: NDArray[Any] | None = None
) -> Any:
    """Rows of codes as a matrix, of ones or else of `amounts`. It is sparse, unless it is very small."""
    data = np.ones(codes.size, dtype) if amounts is None else amounts.ravel()
    if (size := len(codes) * n_codes) <= _DENSE_CELLS:
        cells = table_cells(codes, np.arange(len(codes)), n_codes)
        return np.bincount(cells.ravel(), data, size).astype(dtype).reshape(-1, n_codes)
    matrix = copy.copy(_blank(*codes.shape, n_codes))
    matrix.data, matrix.indices = data, np.ascontiguousarray(codes, np.int32).ravel()
    return matrix


@lru_cache(8)
def _blank(n_rows: int, width: int, n_codes: int) -> Any:
    """A matrix to fill in. SciPy's constructor takes longer than the product of a few hundred rows does."""
    matrix = sparse.csr_array((n_rows, n_codes))
    matrix.indptr = np.arange(n_rows + 1, dtype=np.int32) * np.int32(width)
    return matrix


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
        return one_hot(codes, len(self._table), self._table.dtype.type) @ self._table  # type: ignore[no-any-return]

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
