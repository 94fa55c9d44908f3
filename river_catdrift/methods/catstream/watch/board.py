"""The latest rows, and all columns' signals, as the compiled loop sees them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import entry_point
from ....core.state import stored
from ....core.tokens import MISSING, Tokens, as_floats
from ..parameters import FIRST_READING, WARM_UP
from .layout import (
    CHUNK,
    CHUNK_TIER,
    FIRST_SLOT,
    GAP,
    HEAD,
    HOUR,
    IGNORED,
    IS_AFTER_PAUSE,
    N_BLOCKS,
    N_CHUNKS,
    N_TIERS,
    NO_HOUR,
    OPEN,
    RING,
    TICK,
    TIME,
    UNREAD,
    Flags,
    Records,
    Table,
)
from .scan import scan
from .signals import Signals
from .windows import block_row

_NO_TRACE, _NO_ODDS = np.empty((0, 0), np.float32), np.empty((0, 0), bool)


@dataclass(frozen=True, slots=True)
class History:
    """Sums of signals between `edges`: single rows while they are in the ring, and blocks of rows before that."""

    signals: Records
    edges: NDArray[np.int64]
    sums: Table  # by piece and signal

    def mean(self, start: int, stop: int, s: int | slice = slice(None)) -> Any:
        first, end = self.edges.searchsorted(start), self.edges.searchsorted(stop)
        return self.sums[first:end, s].sum(axis=0, dtype=float) / max(stop - start, 1)

    def edge_from(self, row: int) -> int:
        return int(self.edges[min(int(self.edges.searchsorted(row)), len(self.edges) - 1)])

    def part(self, span: slice, since: int) -> History:
        first = min(int(self.edges.searchsorted(since)), len(self.edges) - 1)
        return History(self.signals[span], self.edges[first:], self.sums[first:, span])


@cache
def _scan() -> Callable[..., bool]:
    board = Board()
    return entry_point(scan, *board._arrays_of(board.all), _NO_ODDS, _NO_TRACE, b"", 0, 0)


@stored("board")
class Board:
    def __init__(self, n_rows: int = 0) -> None:
        self.heads = np.zeros(1, HEAD)
        self.heads[["n_rows", "time", "hour", "unknown"]] = n_rows, np.nan, NO_HOUR, -1
        self.heads[["read_from", "test_from"]] = n_rows + FIRST_READING, n_rows + WARM_UP
        self.heads["chunk_times"], self.first_row = np.nan, n_rows
        self.ring = np.full((RING, FIRST_SLOT), MISSING, np.int64)
        self.ring[:, HOUR], self.ring[:, IS_AFTER_PAUSE] = NO_HOUR, 0
        self.odd = np.zeros(self.ring.shape, bool)
        self.all = Signals.joined(
            [Signals.none(c, IGNORED if c < GAP else UNREAD) for c in range(FIRST_SLOT)]
        )
        self._restore()

    def _restore(self) -> None:
        self.heads = self.heads.view(HEAD)
        self._head, self._n_rows = self.heads[0], self.heads["n_rows"].item

    def _arrays_of(self, some: Signals) -> tuple[Any, ...]:
        scratch = np.empty((2, len(some.signals)), np.float32)
        return self.heads, some.columns, some.signals, some.table, scratch, self.ring, self.odd

    @property
    def head(self) -> Any:
        return self._head

    def intake(self, is_odd: Flags) -> Callable[[bytes, int, int], bool]:
        """`scan` for live rows, as long as the signals stay the same arrays."""
        return partial(_scan(), *self._arrays_of(self.all), is_odd, _NO_TRACE)

    @property
    def n_rows(self) -> int:
        return self._n_rows(0)  # type: ignore[no-any-return]

    @property
    def oldest(self) -> int:
        """The first row that can be replayed. One place may hold a row to come, and one the row before this."""
        return max(self.n_rows - RING + 2, self.first_row)

    def tokens(self, c: int | slice, start: int, stop: int | None = None) -> Tokens:
        first, ring = start % RING, self.ring[:, c]
        end = first + max((self.n_rows if stop is None else stop) - start, 0)
        return ring[first:end].copy() if end <= RING else np.concatenate([ring[first:], ring[: end - RING]])

    def time_of(self, row: int) -> float | None:
        """Of a row in the ring, or else as the blocks' edges around it suggest."""
        if row >= self.oldest:
            time = as_floats(self.ring[row % RING, TIME : TIME + 1])[0]
        elif row >= max(self.n_rows - (N_CHUNKS - 1) * CHUNK, self.first_row):
            chunk, part = divmod(row, CHUNK)
            earlier, later = self._head["chunk_times"].take([chunk, chunk + 1], mode="wrap")
            time = earlier + (later - earlier) * part / CHUNK if part else earlier
        else:
            return None
        return None if np.isnan(time) else float(time)

    def rearrange(self, sources: list[int], ignored: list[bool]) -> None:
        """Give each slot the column that it had, or with a source of -1 a new one."""
        kept, old = np.array([*range(FIRST_SLOT), *sources]), self.all
        is_new = kept < 0
        self.ring, self.odd = (
            np.ascontiguousarray(rows.take(kept, axis=1)) for rows in (self.ring, self.odd)
        )
        self.ring[:, is_new], self.odd[:, is_new] = MISSING, False
        unread = Signals.none(0, UNREAD)
        self.all = Signals.joined([old, unread]).take(kept.tolist())
        self.all.columns["source"] = np.arange(len(kept))
        self.all.columns["kind"][is_new & np.array([False] * FIRST_SLOT + ignored)] = IGNORED
        self._restore()

    def put(self, *parts: Signals) -> None:
        """Replace single columns by ones that are laid out differently."""
        pieces, done = [], 0
        for part in sorted(parts, key=lambda part: part.sources):
            pieces += [self.all.view(done, c := part.sources[0]), part]
            done = c + 1
        if parts:
            self.all = Signals.joined([*pieces, self.all.view(done, len(self.all.columns))])
            self._restore()

    def put_back(self, some: Signals) -> None:
        """Replace columns by what has become of a copy of them."""
        self.all.overwrite(self.all.places(some.sources), some.signals, some.table)

    def replay(self, some: Signals, start: int) -> Signals:
        """Let signals learn the rows from `start` on."""
        _scan()(*self._arrays_of(some), _NO_ODDS, _NO_TRACE, b"", start, self.n_rows)
        return some

    def trace(self, some: Signals, start: int) -> Table:
        """What signals are in each row from `start` on."""
        return self._traced(some.take(range(len(some.columns)), OPEN + 1), start)

    def scan_into(self, trace: Table, some: Signals, start: int) -> None:
        """Write what signals are in as many rows from `start` on as `trace` has."""
        _scan()(*self._arrays_of(some), _NO_ODDS, trace, b"", start, start + len(trace))

    def trace_of(self, cs: list[int], start: int) -> Table:
        """The same for some of the board's own columns."""
        return self._traced(self.all.take(cs, OPEN + 1), start)

    def _traced(self, spare: Signals, start: int) -> Table:
        # The rows before tell what the first one followed, and a column may have been missing from many of them.
        begin = max(start - TICK, self.oldest)
        if (self.ring[(start - 2) % RING, spare.columns["source"]] == MISSING)[
            spare.columns["kind"] > IGNORED
        ].any():
            begin = self.oldest
        spare.table[OPEN], trace = 0, np.empty((self.n_rows - begin, len(spare.signals)), np.float32)
        self.scan_into(trace, spare.rewound(), begin)
        return trace[start - begin :]

    def history(self, cs: list[int], since: int) -> History:
        """Some columns' signals, back to the row `since` at most."""
        n_rows, start, places = self.n_rows, max(since, self.oldest), self.all.places(cs)
        edges, sums = np.arange(start, n_rows + 1), self.trace_of(cs, start)
        edge, tier, blocks, older = (start // CHUNK + 1) * CHUNK, CHUNK_TIER, list[int](), list[int]()
        while since < start and tier < N_TIERS and edge - (size := TICK << tier) >= since:
            back = n_rows // size - edge // size
            # Move up while the edge also suits the next tier, before this one runs out.
            if back + (1 if edge % (2 * size) or tier == N_TIERS - 1 else 2) > N_BLOCKS:
                tier += 1
                continue
            blocks.append(block_row(tier, n_rows, back))
            older.append(edge := edge - size)
        if older:
            earlier = self.all.table[blocks[::-1]].take(places, axis=1)
            earlier[-1] -= sums[: CHUNK - start % CHUNK].sum(axis=0)  # the ring begins within that block
            n_blocks = len(older) - (start % CHUNK == 0)
            edges = np.concatenate([np.array(older[::-1][:n_blocks], np.int64), edges])
            sums = np.concatenate([earlier[:n_blocks], sums])
        return History(self.all.signals.take(places), edges, sums)
