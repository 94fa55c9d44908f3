"""One column's signals: how they are made, grow, are traced and forget."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ....core.counts import Floats
from ....core.state import stored
from ....core.tokens import MISSING, Tokens
from ..parameters import LEAST_PACE, MAX_PAIRS, MAX_VALUES
from .bar import supports, swings
from .layout import (
    ABSENT,
    AGE,
    CATEGORY,
    CHANGED,
    COLUMN,
    COUNT,
    FIT,
    GAP,
    HIGH,
    HOUR_HIGH,
    HOUR_LATEST,
    HOUR_LOW,
    HOUR_ROWS,
    HOUR_SUM,
    HOUR_YOUNG_HIGH,
    HOUR_YOUNG_LOW,
    LABEL,
    LEVEL,
    LONG_AGO,
    LOW,
    MANY,
    MEAN,
    MEAN_NOW,
    N_FIXED,
    NOVEL,
    ODD,
    OPEN,
    PAIR,
    PAIR_BASE,
    RING,
    ROWS,
    SAME,
    SIGNAL,
    SQUARES,
    STEP,
    TICK,
    TOTAL,
    UNSEEN,
    VALUE,
    YOUNG_HIGH,
    YOUNG_LOW,
    Records,
    Table,
    blank,
    by_hour,
    by_length,
)
from .reading import Reading

_RULES = (
    "key",
    "id",
    "role",
    "is_flag",
    "has_runs",
    "direction",
    "origin",
    "unit",
    "least",
    "shortest",
    "longest",
)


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
    def none(cls, kind: int) -> Signals:
        columns = np.zeros(1, COLUMN)
        columns["kind"] = kind
        return cls(columns, *blank(0, 0)).rewound()

    @classmethod
    def of(cls, c: int, reading: Reading, tokens: Tokens, start: int) -> Signals:
        """Blank signals for the ring's column `c`, which holds `tokens` from the row `start` on."""
        n_fixed, values = N_FIXED[reading.kind], reading.values
        rows = np.flatnonzero(np.isin(tokens, values))
        ids = values.searchsorted(tokens[rows])
        pairs = (ids[:-1] * PAIR_BASE + ids[1:])[: len(ids) * reading.has_order]
        distinct = np.unique(pairs)[:MAX_PAIRS]
        signals, table = blank(n_fixed + len(values) + len(distinct), start)
        n_before_pairs = n_fixed + len(values)
        signals["role"] = [*range(n_fixed), *[VALUE] * len(values), *[PAIR] * len(distinct)]
        signals["key"][n_fixed:], signals["id"][n_fixed:n_before_pairs] = (
            [*values, *distinct],
            range(len(values)),
        )
        # What came just once tells how often something new is to be expected.
        for keys, first in ((tokens[rows], n_fixed), (pairs, n_before_pairs)):
            seen, counts = np.unique(keys, return_counts=True)
            part = signals[first : n_before_pairs if first == n_fixed else None]
            part["first_row"][np.isin(part["key"], seen[counts == 1])] = UNSEEN
        _set_rules(signals, c, reading)
        self = cls.none(reading.kind)
        column = self.columns[0]
        column["values"], column["pairs"], column["end"] = n_fixed, n_before_pairs, len(signals)
        column["has_order"], column["direction"] = reading.has_order, reading.direction
        column["takes_values"] = reading.kind == CATEGORY or (
            reading.kind != MANY and len(values) < MAX_VALUES
        )
        return cls(self.columns, signals, table)

    @classmethod
    def joined(cls, parts: list[Signals]) -> Signals:
        columns = np.concatenate([part.columns for part in parts], dtype=COLUMN)
        sizes = np.array([len(part.signals) for part in parts])
        shifts = (sizes.cumsum() - sizes).repeat([len(part.columns) for part in parts])
        for bound in ("first", "values", "pairs", "end"):
            columns[bound] += shifts
        signals = np.concatenate([part.signals for part in parts], dtype=parts[0].signals.dtype)
        return cls(columns, signals, np.concatenate([part.table for part in parts], axis=1))

    def span(self, c: int) -> slice:
        return slice(self.columns[c]["first"], self.columns[c]["end"])

    def cut(self, first: int, end: int) -> Signals:
        """A copy of some of the columns."""
        columns = self.columns[first:end].copy()
        span = slice(columns["first"][0], columns["end"][-1]) if len(columns) else slice(0)
        for bound in ("first", "values", "pairs", "end"):
            columns[bound] -= span.start or 0
        return Signals(columns, self.signals[span].copy(), self.table[:, span].copy())

    def blank_copy(self, start: int) -> Signals:
        """The same signals, knowing nothing, to take the row `start` next."""
        signals, table = blank(len(self.signals), start)
        for rule in (*_RULES, "first_row"):
            signals[rule] = self.signals[rule]
        return Signals(self.columns.copy(), signals, table).rewound()

    def rewound(self) -> Signals:
        columns = self.columns
        columns["last"], columns["last_id"], columns["has_last_number"] = MISSING, -1, False
        columns["number"] = columns["step"] = np.nan
        return self

    def with_signal(self, role: int, key: int) -> Signals:
        """One column with a value or a pair more, whose whole past is 0."""
        signals, column = self.signals, self.columns[0].copy()
        first, end = (
            (column["values"], column["pairs"]) if role == VALUE else (column["pairs"], column["end"])
        )
        place = first + int(signals["key"][first:end].searchsorted(key))
        grown = np.r_[:place, ABSENT, place : len(signals)]
        column["end"] += 1
        column["pairs"] += role == VALUE
        self = Signals(np.array([column], COLUMN), signals[grown], self.table.take(grown, axis=1))
        signal = self.signals[place]
        signal["key"], signal["role"], signal["id"], signal["has_runs"] = (
            key,
            role,
            end - first,
            role == VALUE,
        )
        self._make_unseen(place)
        return self

    def _make_unseen(self, s: int) -> None:
        old, table = self.signals[s].copy(), self.table[:, s : s + 1]
        self.signals[s] = blank(1, 0)[0][0]
        for kept in (*_RULES, "test_from", "muted_until"):
            self.signals[s][kept] = old[kept]
        self.signals[s]["first_row"] = UNSEEN
        counts, known = table[[AGE, ROWS, HOUR_ROWS]], by_length(table)[:, COUNT].copy()
        table[:] = 0
        table[[AGE, ROWS, HOUR_ROWS]], by_length(table)[:, COUNT] = counts, known

    def totals(self, n_rows: int) -> tuple[Floats, Floats]:
        """Each signal's sum and number of rows, over all that it remembers."""
        table = self.table
        return table[TOTAL] + table[OPEN].astype(float), table[ROWS].astype(float) + n_rows % TICK

    def forget_since(self, onset: int, n_rows: int, sums: Floats) -> None:
        """Take the rows from `onset` on, whose signals have these `sums`, out of what is usual."""
        totals, counts = self.totals(n_rows)
        table, signals = self.table, self.signals
        table[ROWS] = np.maximum(counts - (n_rows - onset), 1)
        table[TOTAL] = np.where(signals["is_flag"], np.clip(totals - sums, 0, table[ROWS]), totals - sums)
        table[MEAN_NOW] = table[TOTAL] / table[ROWS]
        signals["run"], signals["last_row"], signals["run_limit"] = 0, LONG_AGO, 1
        for s in np.flatnonzero(signals["first_row"] >= onset).tolist():
            self._make_unseen(s)

    def resume(self, n_rows: int, current: Records) -> None:
        """Go on from the row `n_rows` with signals that were set apart, and what the `current` column last saw."""
        table, signals = self.table, self.signals
        table[[OPEN, HOUR_SUM]], table[[AGE, HOUR_ROWS]] = 0, -(n_rows % TICK)
        table[ROWS] -= n_rows % TICK
        signals["test_from"], signals["muted_until"], signals["odd_hours"], signals["odd_peak"] = (
            n_rows,
            0,
            0,
            0,
        )
        by_hour(table)[:, HOUR_LATEST] = np.nan
        for last in ("last", "number", "step", "has_last_number"):
            self.columns[last] = current[last]
        self.columns["last_id"] = -1

    def supports(self, before: Floats, n_before: Floats, after: Floats, n_after: int) -> Floats:
        """See `bar.supports`."""
        before = np.where(self.signals["is_flag"], before.clip(0, 1), before)
        return supports(self.signals, self.table, before, n_before, after, n_after)

    def longest_swing(self) -> float:
        """In rows. The odd values are left out, since they depend on the clusters."""
        return float(swings(self.signals, self.table)[self.signals["role"] != ODD].max(initial=1))

    def in_units(self, means: Floats) -> Floats:
        """Means of the signals as the user's numbers."""
        return self.signals["origin"] + self.signals["unit"] * means  # type: ignore[no-any-return]

    def fade(self, n_rows: int) -> None:
        """Start a generation: the one before the last is forgotten, and the rest counts half."""
        signals, windows = self.signals, by_length(self.table)
        # A young signal has nothing to forget.
        old = self.table[ROWS] > 2 * RING
        for name in ("count", "total", "squares"):
            signals[name][old] /= 2
        for extreme, blank_end in (("low", np.inf), ("high", -np.inf)):
            fades = old & np.isfinite(signals[f"young_{extreme}"])
            signals[extreme][fades], signals[f"young_{extreme}"][fades] = (
                signals[f"young_{extreme}"][fades],
                blank_end,
            )
        self.table[TOTAL, old] /= 2
        self.table[ROWS, old] /= 2
        many = old & (windows[:, COUNT] > 100)
        for field in (COUNT, SQUARES):
            windows[:, field][many] /= 2
        _hand_down(windows, many, (LOW, YOUNG_LOW), (HIGH, YOUNG_HIGH))

    def fade_hours(self) -> None:
        hours = by_hour(self.table)
        is_known = np.isfinite(hours[:, HOUR_YOUNG_LOW])
        _hand_down(hours, is_known, (HOUR_LOW, HOUR_YOUNG_LOW), (HOUR_HIGH, HOUR_YOUNG_HIGH))
        self.signals["odd_record"] *= 0.75


def _hand_down(fields: Table, where: Records, lows: tuple[int, int], highs: tuple[int, int]) -> None:
    for (both, young), blank_end in ((lows, np.inf), (highs, -np.inf)):
        fields[:, both][where], fields[:, young][where] = fields[:, young][where], blank_end


def _set_rules(signals: Records, c: int, reading: Reading) -> None:
    """Which of a column's signals are tested, how, and from what size of move."""
    if reading.kind == MEAN:
        signals["role"] = LEVEL
    role = signals["role"]
    is_number = (role == LEVEL) | (role == STEP)
    signals["is_flag"] = ~is_number
    signals["has_runs"] = (role == ABSENT) | (role == VALUE) | ((role == SAME) & (reading.kind != MANY))
    signals["direction"] = (role == ODD) | (role == NOVEL) | (role == SAME)
    signals["origin"][role == LEVEL], signals["unit"][is_number] = reading.origin, reading.unit
    signals["least"][is_number] = reading.least / reading.unit
    if c == LABEL:
        signals["has_runs"], signals["longest"] = False, np.where(role == VALUE, signals["longest"], 0)
    elif c == FIT:
        signals["direction"] = -1
    elif c == GAP:  # a gap is held as log(1 + gap / usual gap)
        signals["least"] = math.log(2 / (1 + 1 / LEAST_PACE))
        signals["shortest"], signals["longest"] = 2 * TICK, RING // 4
    elif reading.kind != CATEGORY:
        signals["least"][role == CHANGED] = 0.1
