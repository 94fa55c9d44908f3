"""Where rows enter the compiled loop, one at a time or in a batch: they go into the ring, and are scanned."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import CELL
from ....core.compiled import compiled, inlined, spliced, token_of
from ....core.tokens import MISSING
from ..parameters import (
    PAUSE,
)
from .layout import (
    CHUNK,
    FIRST_SLOT,
    FIT,
    GAP,
    HOUR,
    IS_AFTER_PAUSE,
    LABEL,
    N_CHUNKS,
    RING,
    TIME,
    Records,
    Ring,
    Table,
)
from .scan import Flags, scan

_CELL_SIZE = CELL.itemsize


@compiled
def take_row(
    heads: Records,
    columns: Records,
    signals: Records,
    table: Table,
    sums: Table,
    ring: Ring,
    odd: Flags,
    is_odd: Flags,
    cells: Any,
    lane: int,
    lead: float,
    time: float,
) -> bool:
    """Take one encoded row. Returns whether the watch needs attention, before or after the row."""
    place = heads[0].n_rows % RING
    for slot in range(len(cells) // _CELL_SIZE):
        ring[place, FIRST_SLOT + slot] = _integer(cells, slot * _CELL_SIZE, 8)
        odd[place, FIRST_SLOT + slot] = is_odd[lane, _integer(cells, slot * _CELL_SIZE + 8, 4)]
    return _take(heads, columns, signals, table, sums, ring, odd, lane, lead, time)


@inlined
def _integer(data: bytes, start: int, size: int) -> int:
    value: Any = 0
    for at in range(size):
        value |= np.int64(data[np.uint64(start + at)]) << 8 * at
    return value  # type: ignore[no-any-return]


@compiled
def take_rows(
    heads: Records,
    columns: Records,
    signals: Records,
    table: Table,
    sums: Table,
    ring: Ring,
    odd: Flags,
    is_odd: Flags,
    tokens: Ring,
    codes: NDArray[np.int32],
    lanes: NDArray[np.intp],
    leads: NDArray[np.float64],
    times: NDArray[np.float64],
    start: int,
) -> bool:
    """Take rows from `start` until the watch needs attention, and return whether it does."""
    for row in range(start, len(lanes)):
        place = heads[0].n_rows % RING
        for slot in range(tokens.shape[1]):
            ring[place, FIRST_SLOT + slot] = tokens[row, slot]
            odd[place, FIRST_SLOT + slot] = is_odd[lanes[row], codes[row, slot]]
        if _take(heads, columns, signals, table, sums, ring, odd, lanes[row], leads[row], times[row]):
            return True
    return False


@spliced
def _take(
    heads: Records,
    columns: Records,
    signals: Records,
    table: Table,
    sums: Table,
    ring: Ring,
    odd: Flags,
    lane: int,
    lead: float,
    time: float,
) -> bool:
    head = heads[0]
    row, place = head.n_rows, head.n_rows % RING
    gap, hour = max(time - head.time, 0.0) if time - head.time == time - head.time else np.nan, head.hour
    if time == time and not hour - 24 <= time // 3600 <= hour:  # a late row doesn't turn the clock back
        hour = int(time // 3600)
    ring[place, TIME], ring[place, HOUR] = token_of(time), hour
    ring[place, IS_AFTER_PAUSE] = gap > PAUSE * head.gap > 0
    ring[place, LABEL], ring[place, FIT] = token_of(float(lane)), token_of(lead)
    ring[place, GAP] = token_of(gap) if gap == gap else MISSING
    # Constants would make Numba compile the loop once more, just for them.
    no_trace, is_live = sums[:0], bool(np.bool_(True))
    if row >= head.read_from and not scan(
        heads, columns, signals, table, sums, ring, odd, row, row + 1, is_live, no_trace
    ):
        return True
    if row % CHUNK == 0:
        head.chunk_times[row // CHUNK % N_CHUNKS] = time
    if gap == gap:
        head.gap += (min(gap, PAUSE * head.gap) - head.gap) / 16 if head.gap else gap
    head.n_rows, head.hour, head.time = row + 1, hour, time if time == time else head.time
    return head.has_fired or row + 1 >= head.due or hour >= head.due_hour  # type: ignore[no-any-return]
