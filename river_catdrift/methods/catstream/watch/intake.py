"""How rows enter the compiled loop: as bytes, one or many, from which each goes into the ring."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from ....core.blocks import CELL, Block
from ....core.compiled import float_of, inlined, integer_at, token_of
from ....core.counts import Floats, Labels
from ....core.tokens import MISSING
from ..parameters import PAUSE
from .layout import (
    CHUNK,
    FIRST_SLOT,
    FIT,
    GAP,
    HOUR,
    IS_AFTER_PAUSE,
    LABEL,
    N_CHUNKS,
    REPEAT,
    RING,
    TIME,
    VISIT,
    Flags,
    Ring,
)

# A row is its lane, its lead and its time, and then its cells.
header = struct.Struct("<qdd").pack
_HEADER = [("lane", "<i8"), ("lead", "<f8"), ("time", "<f8")]
_HEADER_SIZE, _CELL_SIZE = np.dtype(_HEADER).itemsize, CELL.itemsize


def packed(block: Block, lanes: Labels, leads: Floats, times: Floats) -> bytes:
    rows = np.empty(len(block), [*_HEADER, ("cells", CELL, block.codes.shape[1:])])
    rows["lane"], rows["lead"], rows["time"] = lanes, leads, times[: len(rows)]
    rows["cells"]["token"], rows["cells"]["code"] = block.tokens, block.codes
    return rows.tobytes()


@inlined
def enter(head: Any, ring: Ring, odd: Flags, is_odd: Flags, rows: bytes, at: int) -> None:
    """Put one of the `rows` in the ring's next place."""
    place, n_slots = np.uint64(head.n_rows % RING), ring.shape[1] - FIRST_SLOT
    start = at * (_HEADER_SIZE + n_slots * _CELL_SIZE)
    lane, time = integer_at(rows, start, 8), float_of(integer_at(rows, start + 16, 8))
    for slot in range(n_slots):
        cell, c = start + _HEADER_SIZE + slot * _CELL_SIZE, np.uint64(FIRST_SLOT + slot)
        ring[place, c] = integer_at(rows, cell, 8)
        odd[place, c] = is_odd[np.uint64(lane), np.uint64(integer_at(rows, cell + 8, 4))]
    gap, hour = max(time - head.time, 0.0) if time - head.time == time - head.time else np.nan, head.hour
    if time == time and not hour - 24 <= time // 3600 <= hour:  # a late row doesn't turn the clock back
        hour = int(time // 3600)
    ring[place, TIME], ring[place, HOUR] = token_of(time), hour
    ring[place, IS_AFTER_PAUSE] = gap > PAUSE * head.gap > 0
    ring[place, LABEL], ring[place, FIT] = token_of(float(lane)), integer_at(rows, start + 8, 8)
    last = (head.n_rows - 1) % RING
    is_repeat = (ring[place, LABEL] == ring[last, LABEL]) & (ring[place, FIT] == ring[last, FIT])
    ring[place, VISIT] = token_of(REPEAT if is_repeat else float(lane))
    ring[place, GAP] = token_of(gap) if gap == gap else MISSING


@inlined
def advance(head: Any, ring: Ring) -> bool:
    """Count the row that has entered. Returns whether the watch needs attention."""
    row, place = head.n_rows, head.n_rows % RING
    time, gap = float_of(ring[place, TIME]), float_of(ring[place, GAP])
    if row % CHUNK == 0:
        head.chunk_times[row // CHUNK % N_CHUNKS] = time
    if gap == gap:
        head.gap += (min(gap, PAUSE * head.gap) - head.gap) / 16 if head.gap else gap
    head.n_rows, head.hour, head.time = row + 1, ring[place, HOUR], time if time == time else head.time
    return head.has_fired or row + 1 >= head.due or head.hour >= head.due_hour  # type: ignore[no-any-return]
