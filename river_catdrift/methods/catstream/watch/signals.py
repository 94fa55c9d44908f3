"""The signals of some columns: how they are made, picked out, put together and grow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import compiled
from ....core.counts import Floats, Labels, distinct
from ....core.state import stored
from ....core.tokens import MISSING, Tokens, as_floats
from ..parameters import (
    FLAG_DEGREES,
    LEAST_MISFIT,
    LEAST_PACE,
    MAX_PAIRS,
    MAX_VALUES,
    NUMBER_DEGREES,
)
from .bar import supports
from .layout import (
    ABSENT,
    BLOCKS,
    CATEGORY,
    CHANGED,
    COLUMN,
    COUNT,
    COUNTER,
    FIRST_SLOT,
    FIT,
    GAP,
    HOUR_SUM,
    IS_FLAG,
    LABEL,
    LEVEL,
    MANY,
    MEAN,
    MEAN_NOW,
    N_FIXED,
    NEVER,
    NOVEL,
    ODD,
    OPEN,
    PAIR,
    PAIR_BASE,
    RING,
    ROWS,
    SAME,
    SIGNAL,
    TICK,
    TOTAL,
    TREND,
    UNSEEN,
    VALUE,
    VISIT,
    Records,
    Table,
    blank,
    blank_table,
    by_length,
)
from .reading import Reading
from .swings import swings

_RULES = (
    "key",
    "id",
    "role",
    "is_flag",
    "has_runs",
    "is_count",
    "direction",
    "origin",
    "unit",
    "least",
    "degrees",
    "stickiness",
    "shortest",
    "longest",
)
_LEARNED = [name for name in SIGNAL.names or () if name not in (*_RULES, "test_from", "muted_until")]
_UNSEEN = blank(1, 0)[0][_LEARNED]
_UNSEEN["first_row"] = UNSEEN
_NO_SIGNALS, _NO_PLACES = blank(0, 0), np.empty(0, np.intp)


@stored("signals")
@dataclass(slots=True)
class Signals:
    """Some columns, with their signals side by side."""

    columns: Records
    signals: Records
    table: Table

    def _restore(self) -> None:
        self.columns, self.signals = self.columns.view(COLUMN), self.signals.view(SIGNAL)

    @classmethod
    def none(cls, c: int, kind: int) -> Signals:
        columns = np.zeros(1, COLUMN)
        columns["source"], columns["kind"] = c, kind
        return cls(columns, *_NO_SIGNALS).rewound()

    @classmethod
    def of(cls, c: int, reading: Reading, tokens: Tokens, start: int) -> Signals:
        """Blank signals for the ring's column `c`, which holds `tokens` from the row `start` on."""
        n_fixed, values = N_FIXED[reading.kind], reading.values
        ids = pairs = counts = np.zeros(0, np.int64)
        if len(values):
            ids = values.searchsorted(tokens)
            ids = ids[values.take(ids, mode="clip") == tokens]
        if reading.has_order:
            pairs, counts = (some[:MAX_PAIRS] for some in distinct(ids[:-1] * PAIR_BASE + ids[1:]))
        n_before_pairs = n_fixed + len(values)
        roles = [*range(n_fixed)] + [VALUE] * len(values) + [PAIR] * len(pairs)
        signals, table = _rules(min(c, FIRST_SLOT), reading.kind).take(roles), blank_table(len(roles), start)
        signals["test_from"], table[IS_FLAG] = start, signals["is_flag"]
        if len(values):
            signals["key"][n_fixed:], signals["id"][n_fixed:n_before_pairs] = (
                np.append(values, pairs),
                range(len(values)),
            )
            # What came just once tells how often something new is to be expected.
            signals["first_row"][n_fixed:][
                np.append(np.bincount(ids, minlength=len(values)), counts) == 1
            ] = UNSEEN
        if reading.kind > MANY:  # of a value at which a number rests, only the length of the rest is judged
            signals["longest"][n_fixed:][np.isfinite(as_floats(values))] = 0
        if not (tokens == MISSING).any():
            signals["first_row"][ABSENT] = UNSEEN
        if c in (LABEL, VISIT):
            signals["least"] = reading.least
        for signal in signals[LEVEL if reading.kind != MEAN else 0 : n_fixed]:
            signal["origin"], signal["unit"] = reading.origin * (signal["role"] == LEVEL), reading.unit
            signal["least"] += reading.least / reading.unit
        self = cls.none(c, reading.kind)
        column = self.columns[0]
        column["values"], column["pairs"], column["end"] = n_fixed, n_before_pairs, len(signals)
        column["has_order"], column["direction"] = reading.has_order, reading.direction
        column["takes_values"] = reading.kind == CATEGORY or (
            reading.kind != MANY and len(values) < MAX_VALUES
        )
        return cls(self.columns, signals, table)

    @classmethod
    def joined(cls, parts: list[Signals]) -> Signals:
        columns = _joined([part.columns for part in parts])
        table = np.concatenate([part.table for part in parts], axis=1)
        _pack(columns, _NO_PLACES)
        return cls(columns, _joined([part.signals for part in parts]), np.ascontiguousarray(table))

    @property
    def sources(self) -> list[int]:
        """Each column's place in the ring."""
        return self.columns["source"].tolist()  # type: ignore[no-any-return]

    def span(self, at: int) -> slice:
        column = self.columns[at]
        return slice(column["first"], column["end"])

    def by_signal(self, by_column: NDArray[Any]) -> NDArray[Any]:
        return by_column.repeat(self.columns["end"] - self.columns["first"])

    def highest(self, by_signal: Floats) -> Floats:
        """Of each column, or 0 if it has no signals."""
        firsts = self.columns["first"]
        return np.maximum.reduceat(np.append(by_signal, 0), firsts) * (self.columns["end"] > firsts)

    def places(self, some: Sequence[int]) -> Labels:
        """Of the signals of some of the columns."""
        return self._picked(some)[1]

    def _picked(self, some: Sequence[int]) -> tuple[Records, Labels]:
        columns, places = self.columns.take(some), np.empty(len(self.signals), np.intp)
        return columns, places[: _pack(columns, places)]

    def take(self, some: Sequence[int], n_fields: int | None = None) -> Signals:
        """A copy of some of the columns, each once, with all of the table or with its first `n_fields`."""
        columns, places = self._picked(some)
        return Signals(columns, self.signals.take(places), self.table[:n_fields].take(places, axis=1))

    def view(self, first: int, end: int) -> Signals:
        """Some neighbouring columns, only to be `joined`."""
        columns = self.columns[first:end]
        span = slice(columns["first"][0], columns["end"][-1]) if len(columns) else slice(0)
        return Signals(columns, self.signals[span], self.table[:, span])

    def overwrite(self, places: Labels, signals: Records, table: Table) -> None:
        """Replace some signals, and the last fields of their table."""
        _plain(self.signals)[places], self.table[-len(table) :, places] = _plain(signals), table

    def blank_copy(self, start: int) -> Signals:
        """The same signals, knowing nothing, to take the row `start` next."""
        signals, table = blank(len(self.signals), start)
        for rule in (*_RULES, "first_row"):
            signals[rule] = self.signals[rule]
        table[IS_FLAG] = signals["is_flag"]
        return Signals(_joined([self.columns]), signals, table).rewound()

    def rewound(self) -> Signals:
        """These signals, having forgotten the row before."""
        columns = self.columns
        columns["last"], columns["last_id"], columns["has_last_number"] = MISSING, -1, False
        columns["number"], columns["step"], columns["is_going_back"] = np.nan, np.nan, False
        return self

    def with_signal(self, role: int, key: int) -> Signals:
        """One column with a value or a pair more, whose whole past is 0."""
        signals, column = self.signals, self.columns[0].copy()
        first, end = (
            (column["values"], column["pairs"]) if role == VALUE else (column["pairs"], column["end"])
        )
        place = first + int(signals["key"][first:end].searchsorted(key))
        grown = np.insert(np.arange(len(signals)), place, ABSENT)
        column["end"] += 1
        column["pairs"] += role == VALUE
        self = Signals(np.array([column], COLUMN), signals.take(grown), self.table.take(grown, axis=1))
        signal = self.signals[place]
        signal["longest"] = NEVER
        signal["key"], signal["role"], signal["id"], signal["has_runs"] = (
            key,
            role,
            end - first,
            role == VALUE,
        )
        self.make_unseen(place)
        self.table[[OPEN, HOUR_SUM], place] = self.table[BLOCKS:TOTAL, place] = 0
        return self

    def make_unseen(self, s: int) -> None:
        """Give a flag a past in which it never came on. Its latest blocks are left as they are."""
        signal, table = self.signals[s : s + 1], self.table[:, s : s + 1]
        signal[_LEARNED] = _UNSEEN
        n_rows, known = table[ROWS, 0], by_length(table)[:, COUNT].copy()
        table[TOTAL:] = table[MEAN_NOW] = 0
        table[ROWS], by_length(table)[:, COUNT] = n_rows, known

    def totals(self, n_rows: int) -> tuple[Floats, Floats]:
        """Each signal's sum and number of rows, over all that it remembers."""
        table = self.table
        return table[TOTAL] + table[OPEN].astype(float), table[ROWS].astype(float) + n_rows % TICK

    def supports(self, before: Floats, n_before: Floats, after: Floats, n_after: int) -> Floats:
        """See `bar.supports`."""
        before = np.where(self.signals["is_flag"], before.clip(0, 1), before)
        found = np.zeros(len(self.signals))
        supports(self.signals, self.table, before, n_before, np.ascontiguousarray(after), n_after, found)
        return found

    def longest_swings(self) -> Floats:
        """Of each column, in rows. The odd values are left out, since they depend on the clusters."""
        found, role = np.ones(len(self.signals)), self.signals["role"]
        swings(self.signals, self.table, found)
        return np.maximum(self.highest(found * ((role != ODD) & (role != TREND))), 1)

    def in_units(self, means: Floats) -> Floats:
        """Means of the signals as the user's numbers."""
        return self.signals["origin"] + self.signals["unit"] * means  # type: ignore[no-any-return]


def _plain(records: Records) -> Records:
    """NumPy copies records field by field, unless they look like mere bytes."""
    return records.view(f"V{records.itemsize}")


def _joined(parts: list[Records]) -> Records:
    return np.concatenate([_plain(part) for part in parts]).view(parts[0].dtype)


@compiled
def _pack(columns: Records, places: Labels) -> int:
    """Let each column's signals begin where those of the one before it end, and write their `places` so far."""
    n_signals = 0
    for column in columns:
        shift = n_signals - column.first
        for s in range(column.first, min(column.end, len(places) - shift)):
            places[s + shift] = s
        column.first, column.values = column.first + shift, column.values + shift
        column.pairs, column.end = column.pairs + shift, column.end + shift
        n_signals = column.end
    return n_signals


@cache
def _rules(c: int, kind: int) -> Records:
    """A blank signal for each role, which says whether it is tested in such a column, how, and from what size."""
    signals = blank(PAIR + 1, 0)[0]
    signals["role"] = LEVEL if kind == MEAN else range(PAIR + 1)
    role = signals["role"]
    is_number = (role >= LEVEL) & (role <= TREND)
    signals["is_flag"], signals["is_count"] = ~is_number, is_number & (kind == COUNTER)
    signals["has_runs"] = (
        (role == ABSENT) | (role == VALUE) | (np.isin(role, (SAME, CHANGED)) & (kind > MANY))
    )
    signals["direction"] = (role == ODD) | (role == NOVEL) | (role == SAME)
    signals["degrees"] = (
        NEVER if c in (LABEL, VISIT, FIT) else np.where(is_number, NUMBER_DEGREES, FLAG_DEGREES)
    )
    signals["degrees"][role == ODD] = NEVER
    if c in (LABEL, VISIT):
        signals["has_runs"], signals["longest"] = False, np.where(role == VALUE, signals["longest"], 0)
    elif c == FIT:
        signals["direction"], signals["least"] = -1, LEAST_MISFIT
    elif c == GAP:  # a gap is held as log(1 + gap / usual gap)
        signals["least"] = math.log(2 / (1 + 1 / LEAST_PACE))
        signals["shortest"], signals["longest"] = 2 * TICK, RING // 4
    elif kind != CATEGORY:
        signals["least"][role == CHANGED] = 0.1
        signals["longest"][np.isin(role, (TREND, CHANGED, SAME)) & (kind != MANY)] = RING // 4
    return signals
