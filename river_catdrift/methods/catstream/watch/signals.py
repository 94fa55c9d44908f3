"""One column's signals: how they are made, grow, are traced and forget."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ....core.counts import Floats
from ....core.state import stored
from ....core.tokens import MISSING, Tokens, as_floats
from ..parameters import FLAG_DEGREES, LEAST_PACE, MAX_PAIRS, MAX_VALUES, NUMBER_DEGREES
from .bar import supports
from .chance import row_variance
from .layout import (
    ABSENT,
    AGE,
    CATEGORY,
    CHANGED,
    COLUMN,
    COUNT,
    COUNTER,
    FIT,
    GAP,
    HIGH,
    HOUR_HIGH,
    HOUR_LATEST,
    HOUR_LOW,
    HOUR_ROWS,
    HOUR_YOUNG_HIGH,
    HOUR_YOUNG_LOW,
    HOURS,
    IS_FLAG,
    LABEL,
    LEVEL,
    LONG_AGO,
    LOW,
    MANY,
    MEAN,
    MEAN_NOW,
    N_FIXED,
    NEVER,
    NO_HOUR,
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
    TREND,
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
from .swings import swings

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
    "degrees",
    "stickiness",
    "shortest",
    "longest",
)
_MOMENTS = ("count", "total", "squares", "cubes")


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
        signals["first_row"][ABSENT] = LONG_AGO if (tokens == MISSING).any() else UNSEEN
        _set_rules(signals, c, reading)
        table[IS_FLAG] = signals["is_flag"]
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
        return cls(columns, signals, np.hstack([part.table for part in parts]).copy(order="C"))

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
        table[IS_FLAG] = signals["is_flag"]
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
        self = Signals(np.array([column], COLUMN), signals[grown], self.table[:, grown].copy(order="C"))
        signal = self.signals[place]
        signal["longest"] = NEVER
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
        counts, known = table[[AGE, ROWS, HOUR_ROWS, IS_FLAG]], by_length(table)[:, COUNT].copy()
        table[:] = 0
        table[[AGE, ROWS, HOUR_ROWS, IS_FLAG]], by_length(table)[:, COUNT] = counts, known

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

    def take_past(self, saved: Signals, n_rows: int) -> None:
        """Go on from the row `n_rows` with what this column knew when it was `saved`."""
        places = {signal: s for s, signal in enumerate(saved.signals[["role", "key"]].tolist())}
        sources = np.array([places.get(signal, -1) for signal in self.signals[["role", "key"]].tolist()])
        table, signals, is_known = self.table, self.signals, sources >= 0
        signals[is_known], table[TOTAL:] = saved.signals[sources[is_known]], saved.table[TOTAL:, sources]
        for s in np.flatnonzero(~is_known).tolist():
            blocks = table[:TOTAL, s].copy()
            self._make_unseen(s)
            table[:TOTAL, s] = blocks
        table[MEAN_NOW] = table[TOTAL] / table[ROWS]
        # The open block is about to be added, and holds rows that don't count.
        table[TOTAL] -= table[OPEN]
        table[ROWS] -= n_rows % TICK
        table[AGE], by_hour(table)[:, HOUR_LATEST] = -(n_rows % TICK), np.nan
        signals["odd_hours"] = signals["odd_peak"] = 0
        self.listen(n_rows)

    def listen(self, n_rows: int) -> None:
        """Test again, but nothing that began before the row `n_rows`."""
        self.signals["test_from"], self.signals["muted_until"], self.signals["reaches"] = n_rows, 0, np.inf

    def move_to(self, trace: Floats, n_rows: int) -> None:
        """Make the rows of `trace` the usual level. The swings that are known move along with it."""
        table, signals, windows = self.table, self.signals, by_length(self.table)
        old, new, role = table[MEAN_NOW].astype(float), trace.mean(axis=0), signals["role"]
        # A number's swings grow and shrink with its steps, unless it is stuck.
        steps = np.flatnonzero(role == STEP)
        stretch = float(new[steps[0]] / old[steps[0]]) if len(steps) and old[steps[0]] > 0 else 1.0
        if self.columns["kind"][0] == COUNTER and signals[LEVEL]["squares"] > 0:
            rate = signals[LEVEL]
            stretch = float(trace[:, LEVEL].std() / math.sqrt(row_variance(rate, 0.0, 0.0)))
        scale = np.where(signals["is_flag"], 1, stretch if stretch > 0.2 and not 0.8 < stretch < 1.25 else 1)
        for extreme in (LOW, HIGH, YOUNG_LOW, YOUNG_HIGH):
            windows[:, extreme] = new + scale * (windows[:, extreme] - old)
        windows[:, SQUARES] *= scale**2
        table[TOTAL], table[ROWS] = trace.sum(axis=0) - table[OPEN], len(trace) - n_rows % TICK
        table[MEAN_NOW] = new

        shift, numbers = (new - scale * old) * (role == LEVEL), ~signals["is_flag"]
        n, one, two, three = (signals[name] * scale**power for power, name in enumerate(_MOMENTS))
        signals["total"], signals["squares"] = one + n * shift, two + 2 * one * shift + n * shift**2
        signals["cubes"] = three + 3 * two * shift + 3 * one * shift**2 + n * shift**3
        signals["steps"] *= scale**2
        signals["last"] = np.where(numbers, trace[-1], signals["last"])
        for name in ("low", "high", "young_low", "young_high"):
            signals[name] = shift + scale * signals[name]
        if len(steps):  # steps of 0 are not counted singly, so their share is told by the rows
            signals["count"][steps] = min(
                signals["count"][steps[0]], max(np.count_nonzero(trace[:, steps]), 8)
            )
            for name in _MOMENTS[1:]:
                signals[name][steps] *= signals["count"][steps] / np.maximum(n[steps], 1)

        for name in _MOMENTS:
            signals[name][~numbers] = 0  # runs are learned anew
        self.widen(trace)
        signals["first_row"][trace.any(axis=0)] = LONG_AGO
        table[HOURS:] = blank(1, 0)[1][HOURS:]
        signals["first_hour"], signals["n_hours"], signals["active_hours"] = NO_HOUR, 0, 0

    def widen(self, trace: Floats) -> None:
        """Make the ranges of single numbers and of windows take in the rows of `trace`."""
        signals, windows, sums = (
            self.signals,
            by_length(self.table),
            np.pad(trace.cumsum(axis=0), ((1, 0), (0, 0))),
        )
        for names, fields, extreme in (
            (("low", "young_low"), [LOW, YOUNG_LOW], np.minimum),
            (("high", "young_high"), [HIGH, YOUNG_HIGH], np.maximum),
        ):
            for name in names:
                signals[name] = np.where(
                    signals["is_flag"], signals[name], extreme(signals[name], extreme.reduce(trace))
                )
            for length in range((len(trace) // TICK).bit_length()):
                width = TICK << length
                means = (sums[width::TICK] - sums[:-width:TICK]) / width
                windows[length, fields] = extreme(windows[length, fields], extreme.reduce(means))

    def add_rows(self, trace: Floats) -> None:
        self.table[TOTAL] += trace.sum(axis=0)
        self.table[ROWS] += len(trace)

    def supports(self, before: Floats, n_before: Floats, after: Floats, n_after: int) -> Floats:
        """See `bar.supports`."""
        before = np.where(self.signals["is_flag"], before.clip(0, 1), before)
        found = np.zeros(len(self.signals))
        supports(self.signals, self.table, before, n_before, np.ascontiguousarray(after), n_after, found)
        return found

    def longest_swing(self) -> float:
        """In rows. The odd values are left out, since they depend on the clusters."""
        found, role = np.ones(len(self.signals)), self.signals["role"]
        swings(self.signals, self.table, found)
        return float(found[(role != ODD) & (role != TREND)].max(initial=1))

    def in_units(self, means: Floats) -> Floats:
        """Means of the signals as the user's numbers."""
        return self.signals["origin"] + self.signals["unit"] * means  # type: ignore[no-any-return]

    def fade(self, n_rows: int) -> None:
        """Start a generation: the one before the last is forgotten, and the rest counts half."""
        signals, windows = self.signals, by_length(self.table)
        # A young signal has nothing to forget.
        old = self.table[ROWS] > 2 * RING
        for name in (*_MOMENTS, "steps"):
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
    is_number = (role >= LEVEL) & (role <= TREND)
    signals["is_flag"] = ~is_number
    signals["has_runs"] = (
        (role == ABSENT) | (role == VALUE) | (np.isin(role, (SAME, CHANGED)) & (reading.kind > MANY))
    )
    signals["direction"] = (role == ODD) | (role == NOVEL) | (role == SAME)
    signals["origin"][role == LEVEL], signals["unit"][is_number] = reading.origin, reading.unit
    signals["least"][is_number] = reading.least / reading.unit
    signals["degrees"] = NEVER if c in (LABEL, FIT) else np.where(is_number, NUMBER_DEGREES, FLAG_DEGREES)
    signals["degrees"][role == ODD] = NEVER
    if c == LABEL:
        signals["has_runs"], signals["longest"] = False, np.where(role == VALUE, signals["longest"], 0)
    elif c == FIT:
        signals["direction"] = -1
    elif c == GAP:  # a gap is held as log(1 + gap / usual gap)
        signals["least"] = math.log(2 / (1 + 1 / LEAST_PACE))
        signals["shortest"], signals["longest"] = 2 * TICK, RING // 4
    elif reading.kind != CATEGORY:
        signals["least"][role == CHANGED] = 0.1
        signals["longest"][np.isin(role, (TREND, CHANGED, SAME)) & (reading.kind != MANY)] = RING // 4
        # Of a value at which a number rests, only the length of the rest is judged.
        signals["longest"][
            (role == VALUE) & np.isfinite(as_floats(signals["key"].copy())) & (reading.kind != MANY)
        ] = 0
