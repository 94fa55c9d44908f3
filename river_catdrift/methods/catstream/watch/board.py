"""The latest rows, and all columns' signals, as the compiled loop sees them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Floats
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
)
from .scan import scan
from .signals import Signals
from .windows import block_row


@dataclass(frozen=True, slots=True)
class History:
    """Sums of signals between `edges`: single rows while they are in the ring, and blocks of rows before that."""

    edges: NDArray[np.int64]
    sums: Floats  # by piece and signal

    def mean(self, start: int, stop: int) -> Floats:
        first, end = self.edges.searchsorted([start, stop])
        return self.sums[first:end].sum(axis=0) / max(stop - start, 1)  # type: ignore[no-any-return]

    def edge_from(self, row: int) -> int:
        return int(self.edges[min(int(self.edges.searchsorted(row)), len(self.edges) - 1)])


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
        self.all = Signals.joined([Signals.none(IGNORED if c < GAP else UNREAD) for c in range(FIRST_SLOT)])
        self._restore()

    def _restore(self) -> None:
        self.heads = self.heads.view(HEAD)
        self._head = self.heads[0]
        self._arrays = self._arrays_of(self.all)

    def _arrays_of(self, some: Signals) -> tuple[Any, ...]:
        scratch = np.empty((2, len(some.signals)), np.float32)
        return self.heads, some.columns, some.signals, some.table, scratch, self.ring, self.odd

    @property
    def head(self) -> Any:
        return self._head

    @property
    def arrays(self) -> tuple[Any, ...]:
        """The first arguments of the functions in `scan`."""
        return self._arrays

    @property
    def n_rows(self) -> int:
        return int(self._head["n_rows"])

    @property
    def oldest(self) -> int:
        """The first row that can be replayed. One place may hold a row to come, and one the row before this."""
        return max(self.n_rows - RING + 2, self.first_row)

    def tokens(self, c: int | slice, start: int, stop: int | None = None) -> Tokens:
        return self.ring[np.arange(start, self.n_rows if stop is None else stop) % RING, c]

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
        columns = old.columns[kept]
        columns[is_new] = Signals.none(UNREAD).columns
        columns["kind"][is_new & np.array([False] * FIRST_SLOT + ignored)] = IGNORED
        sizes = columns["end"] - columns["first"]
        shifts = sizes.cumsum() - sizes - columns["first"]
        places = np.arange(sizes.sum()) - shifts.repeat(sizes)
        for bound in ("first", "values", "pairs", "end"):
            columns[bound] += shifts
        self.all = Signals(columns, old.signals[places], old.table[:, places].copy(order="C"))
        self._restore()

    def put(self, parts: dict[int, Signals]) -> None:
        """Replace some columns' signals."""
        pieces, done = [], 0
        for c in sorted(parts):
            pieces += [self.all.cut(done, c), parts[c]] if c > done else [parts[c]]
            done = c + 1
        if parts:
            self.all = Signals.joined([*pieces, self.all.cut(done, len(self.all.columns))])
            self._restore()

    def replay(self, some: Signals, first: int, start: int) -> Signals:
        """Let signals of the columns from `first` on learn the rows from `start` on."""
        self._scan(some, first, start, np.empty((0, 0), np.float32))
        return some

    def trace(self, some: Signals, first: int, start: int) -> Floats:
        """What signals of the columns from `first` on are in each row from `start` on."""
        # Some rows before tell what the first one followed.
        begin = self.oldest if len(some.columns) == 1 else max(start - 2 * TICK, self.oldest)
        rewound = Signals(
            some.columns.copy(), some.signals.copy(), np.zeros((OPEN + 1, len(some.signals)), np.float32)
        )
        trace = np.empty((self.n_rows - begin, len(some.signals)), np.float32)
        self._scan(rewound.rewound(), first, begin, trace)
        return trace[start - begin :].astype(float)

    def _scan(self, some: Signals, first: int, start: int, trace: Any) -> None:
        columns = np.concatenate([some.columns[:1].repeat(first), some.columns], dtype=some.columns.dtype)
        arrays = self._arrays_of(Signals(columns, some.signals, some.table))
        scan(*arrays, start, self.n_rows, first, len(columns), False, trace)  # type: ignore[call-arg]
        some.columns[:] = columns[first:]

    def history(self, c: int, since: int) -> History:
        """A column's signals, back to the row `since` at most."""
        n_rows, some = self.n_rows, self.all.cut(c, c + 1)
        edge = max(since, self.oldest)
        if since < edge:
            edge = (edge // CHUNK + 1) * CHUNK
        edges, blocks, tier = np.arange(edge, n_rows + 1), list[int](), CHUNK_TIER
        older: list[int] = []
        while tier < N_TIERS and edge - (size := TICK << tier) >= since:
            back = n_rows // size - edge // size
            # Move up while the edge also suits the next tier, before this one runs out.
            if back + (1 if edge % (2 * size) or tier == N_TIERS - 1 else 2) > N_BLOCKS:
                tier += 1
                continue
            blocks.append(block_row(tier, n_rows, back))
            older.append(edge := edge - size)
        sums = np.concatenate([some.table[blocks[::-1]], self.trace(some, c, int(edges[0]))])
        return History(np.concatenate([older[::-1], edges]).astype(np.int64), sums)
