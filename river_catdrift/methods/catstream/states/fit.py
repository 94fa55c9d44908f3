"""A fitted model, which stays fixed until the next refit. Labelling a row is one look-up per attribute."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import CELL
from ....core.codebook import Codebook, Codes
from ....core.compiled import compiled, entry_point, inlined, integer_at
from ....core.costs import CostTable
from ....core.counts import Floats, Labels
from ....core.memo import Memo, capacity_for
from ....core.state import stored
from ....evolution import Trait
from ....evolution.clusters import name_from

SCALE = 128
_CELL_SIZE = CELL.itemsize


@stored("fit")
class Fit:
    """Clusters are lanes 0 to k - 1 of `costs`, which is by lane and code, in nats. Lane k is for rows that fit none.

    Attributes
    ----------
    limits
        By lane, the cost above which a row fits worse than nearly all of the sample did, in the units of `costs_of`.
    """

    def __init__(self, codebook: Codebook, costs: Floats) -> None:
        self.codebook, self.costs = codebook, (np.rint(costs * SCALE) / SCALE).astype(np.float32)
        self.ids: list[int] = []
        self.limits: Floats = np.zeros(len(costs))
        self.traits: list[tuple[Trait, ...]] = [()] * (len(costs) - 1)
        self.typical_rows: list[dict[Hashable, Any]] = [{} for _ in self.traits]
        self._restore()

    def _restore(self) -> None:
        self._table = CostTable(self.costs.astype(np.float64), SCALE)
        capacity = capacity_for(len(self.codebook.attributes)) if self.codebook.is_plain() else 0
        self._rows: Memo[bytes, tuple[int, float]] = Memo(capacity)

    @cached_property
    def _verdict_of(self) -> Callable[[bytes], tuple[int, float]]:
        return partial(_row_kernel(), np.ascontiguousarray(self.costs.T * SCALE), np.zeros(self.n_lanes))

    @property
    def n_lanes(self) -> int:
        return len(self.costs)

    @cached_property
    def _names(self) -> list[str]:
        return [*map(name_from, self.traits), ""]

    @property
    def names(self) -> list[str]:
        return self._names

    @cached_property
    def _representatives(self) -> dict[int, dict[Hashable, Any]]:
        return dict(zip(self.ids, self.typical_rows))

    @property
    def representatives(self) -> dict[int, dict[Hashable, Any]]:
        return self._representatives

    def costs_of(self, codes: Codes) -> NDArray[Any]:
        """Each row's cost in each lane, in whole numbers of 1 / `SCALE` nats."""
        return self._table.of_block(codes)

    def lanes_of(self, codes: Codes) -> Labels:
        return self.verdicts(self.costs_of(codes))[0]

    def verdict(self, row: bytes) -> tuple[int, float]:
        """A row's lane, and its lead: the nats by which the best cluster beats the last lane."""
        verdict = self._rows.get(row)
        if verdict is None:
            verdict = self._rows.keep(row, self._verdict_of(row))
        return verdict

    def verdicts(self, costs: NDArray[Any]) -> tuple[Labels, Floats]:
        """`verdict` for rows with these `costs_of`."""
        return self.placed(costs)[:2]

    def placed(self, costs: NDArray[Any]) -> tuple[Labels, Floats, NDArray[np.bool_]]:
        """`verdicts`, and whether each row fits its lane poorly."""
        found = np.empty(len(costs), np.intp), np.empty(len(costs)), np.empty(len(costs), bool)
        _judge(np.ascontiguousarray(costs.T), self.limits, *found)
        return found


@inlined
def _verdict(costs: Floats) -> tuple[int, float]:
    last, best, lowest = len(costs) - 1, 0, costs[0]
    for lane in range(1, last):
        if costs[lane] < lowest:
            best, lowest = lane, costs[lane]
    return best if lowest <= costs[last] else last, (costs[last] - lowest) / SCALE


@compiled
def _judge(costs: Floats, limits: Floats, lanes: Labels, leads: Floats, is_poor: NDArray[np.bool_]) -> None:
    for row in range(len(lanes)):
        lanes[row], leads[row] = _verdict(costs[:, row])
        is_poor[row] = costs[lanes[row], row] > limits[lanes[row]]


@compiled
def _judge_row(table: NDArray[np.float32], costs: Floats, row: bytes) -> tuple[int, float]:
    """`table` is by code and lane, and `costs` is room for the row's."""
    for lane in range(len(costs)):
        costs[lane] = 0
    for cell in range(0, len(row), _CELL_SIZE):
        code = np.uint64(integer_at(row, cell + 8, 4))
        for lane in range(len(costs)):
            costs[lane] += table[code, lane]
    return _verdict(costs)


@cache
def _row_kernel() -> Callable[..., tuple[int, float]]:
    return entry_point(_judge_row, np.zeros((2, 2), np.float32), np.zeros(2), b"")
