"""Keeping each column's signals suited to what it holds."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.encoder import Encoder
from ....core.state import stored
from ....core.tokens import MISSING, Tokens, as_floats, of_numbers
from ..parameters import (
    FEWEST_COUNTS,
    FIRST_READING,
    GENERATION_ROWS,
    KNOWN_ROWS,
    LASTING,
    LEAST_SHIFT,
    MANY_NEW,
    MAX_VALUES,
    NOVEL_ROWS,
    ODD_NATS,
    SELDOM,
)
from ..states import Fit
from ..states.fitting import coded
from .board import Board, History
from .layout import (
    CATEGORY,
    CHANGED,
    COUNTER,
    FIRST_SLOT,
    FIT,
    GAP,
    IGNORED,
    LABEL,
    MANY,
    MEAN,
    MEAN_NOW,
    MEASURE,
    N_FIXED,
    NO_HOUR,
    ODD,
    PAIR,
    REPEAT,
    RING,
    ROWS,
    TOTAL,
    UNREAD,
    VALUE,
    VISIT,
    Records,
    Table,
)
from .reading import Reading, read, resolution
from .signals import Signals
from .stickiness import spread_stickiness

FOR_GOOD = 2**62
_SAME_LABELS = 0.98
_MOSTLY_REPEATS = 0.5  # of the rows, at most, differ from the one before
_FEW_SPELLS = 2
_next_reading: Callable[[Track], int] = attrgetter("next_reading")


@stored("track")
@dataclass(slots=True)
class Track:
    """What is known of a column beside its signals. All of these are rows."""

    born: int = 0
    learned_from: int = 0  # its signals know nothing earlier
    calm_from: int = 0  # nothing has happened to it since
    next_reading: int = FOR_GOOD
    resolution: float = 0.0
    is_in_incident: bool = False
    has_moved: bool = False  # its records were moved to a new level, so they are no longer values that it had


@stored("columns")
class Columns:
    """A column is a number `c` in the board's arrays. Its name, which lasts, is the attribute's or else `(c,)`."""

    def __init__(self, encoder: Encoder, types: Mapping[Hashable, str], n_rows: int = 0) -> None:
        self.encoder, self.types, self.board = encoder, dict(types), Board(n_rows)
        self.slots: list[Hashable] = []
        self.tracks = [Track(calm_from=n_rows) for _ in range(FIRST_SLOT)]
        self.ids: list[int] = []  # of the lanes
        self.is_odd: NDArray[np.bool_] = np.zeros((1, 2), bool)  # by lane and code
        self.first_hour = NO_HOUR
        self._restore()

    def _restore(self) -> None:
        self._places: dict[Hashable, int] = {name: c for c, name in enumerate(self.slots, FIRST_SLOT)}
        self._n_tested: tuple[Records | None, int] = None, 0

    def name(self, c: int) -> Hashable:
        return self.slots[c - FIRST_SLOT] if c >= FIRST_SLOT else None

    def find(self, name: Hashable) -> int | None:
        return GAP if name is None else self._places.get(name)

    def n_hours(self) -> int:
        """Since the first row that had a time."""
        return int(self.board.head["hour"]) - self.first_hour if self.first_hour != NO_HOUR else 0

    def kind(self, c: int) -> int:
        return int(self.board.all.columns[c]["kind"])

    def watched(self) -> list[int]:
        """The users' columns that have signals."""
        return [
            c for c in np.flatnonzero(self.board.all.columns["kind"] > IGNORED).tolist() if c >= FIRST_SLOT
        ]

    def seen(self) -> list[Hashable]:
        """The attributes that the rows in the ring have."""
        tokens = self.board.tokens(slice(FIRST_SLOT, None), self.board.oldest)
        return [name for name, is_seen in zip(self.slots, (tokens != MISSING).any(axis=0)) if is_seen]

    def signals(self, c: int) -> Records:
        return self.board.all.signals[self.board.all.span(c)]

    def table(self, c: int) -> Table:
        return self.board.all.table[:, self.board.all.span(c)]

    def part(self, c: int) -> Signals:
        return self.board.all.take([c])

    def history(self, c: int) -> History:
        """A column's signals since anything last happened to it."""
        return self.board.history([c], self.tracks[c].calm_from)

    def histories(self, cs: list[int]) -> dict[int, History]:
        """The same for many, in one pass over the rows."""
        starts = [self.tracks[c].calm_from for c in cs]
        whole, bounds = self.board.history(cs, min(starts, default=0)), self.board.all.columns.take(cs)
        ends = (bounds["end"] - bounds["first"]).cumsum().tolist()
        return {
            c: whole.part(slice(first, end), start)
            for c, first, end, start in zip(cs, [0, *ends], ends, starts)
        }

    def spell(self, c: int, token: int) -> Any:
        """A token as the user wrote it."""
        return None if token == MISSING else self.encoder.attribute(self.name(c), np.array([token])).values[0]

    def follow_slots(self) -> None:
        if self.slots == self.encoder.slots:
            return
        self.slots = list(self.encoder.slots)
        sources = [self._places.get(name, -1) for name in self.slots]
        self._restore()
        self.board.rearrange(sources, [self.types.get(name) == "ignore" for name in self.slots])
        self.tracks = self.tracks[:FIRST_SLOT] + [self.tracks[c] if c >= 0 else Track() for c in sources]

    def n_tested(self) -> int:
        """About how many signals could raise a false alarm. Ids, counters and constants hardly can."""
        if self._n_tested[0] is not self.board.all.columns:
            columns = self.board.all.columns[FIRST_SLOT:]
            n_values = np.maximum(columns["end"] - columns["values"] - 1, 0)
            per_column = np.where(
                columns["kind"] == CATEGORY, n_values + (n_values > 0), 3 * (columns["kind"] == MEASURE)
            )
            self._n_tested = self.board.all.columns, int(per_column.sum()) + 2
        return self._n_tested[1]

    def measure_stickiness(self) -> None:
        spread_stickiness(self.board.all, self.board.n_rows)

    def admit(self, c: int) -> None:
        """Make room for the value that the column `c` is about to take."""
        board, track = self.board, self.tracks[c]
        if self.kind(c) == UNREAD:
            self._begin(c)
            return
        part = self.part(c)
        column = part.columns[0]
        key, n_values = int(column["wanted"]), column["pairs"] - column["values"]
        role = VALUE if column["value"] < 0 else PAIR
        may_be_measure = math.isfinite(as_floats(np.array([key]))[0]) and (
            not track.is_in_incident or n_values > FEWEST_COUNTS
        )
        if role == VALUE and (may_be_measure or n_values >= MAX_VALUES):
            reading = self._read(c, np.array([key]))
            if reading.kind != column["kind"] or n_values >= MAX_VALUES:
                self._put(self._lay_out(c, reading, min(track.calm_from, board.n_rows - FIRST_READING)))
                return
        board.put(part.with_signal(role, key))

    def _put(self, *parts: Signals) -> None:
        if parts:
            self.board.put(*parts)
            self.measure_stickiness()

    def _begin(self, c: int) -> None:
        """Read the column `c`, and at the first reading all that have had values."""
        board, parts = self.board, {}
        has_values = (board.tokens(slice(None), board.oldest) != MISSING).any(axis=0)
        if board.n_rows > board.head["read_from"]:
            has_values &= np.arange(len(has_values)) == c
        if sum(track.born > board.oldest for track in self.tracks) >= MANY_NEW:
            board.head["flooded_until"] = board.n_rows + 4 * RING
        for other in {c, *np.flatnonzero(has_values & (board.all.columns["kind"] == UNREAD)).tolist()}:
            self.tracks[other].born = board.oldest if has_values[other] else board.n_rows
            parts[other] = self._lay_out(other, self._read(other), 0)
        self._put(*parts.values())

    def _read(self, c: int, coming: Tokens | None = None, start: int = 0) -> Reading:
        board = self.board
        tokens = board.tokens(c, max(board.oldest, start or self.tracks[c].learned_from))
        if c == GAP:
            gaps = as_floats(tokens[tokens != MISSING])
            usual = (
                float(np.minimum(gaps, np.quantile(gaps, 0.9)).mean() or gaps.mean()) if len(gaps) else 0.0
            )
            return Reading(MEAN, unit=usual or 1.0)
        signals = self.signals(c)
        known = signals["key"][signals["role"] == VALUE]
        if self.kind(c) == MANY:
            known = known[:0]
        is_first_day = board.head["hour"] != NO_HOUR and self.n_hours() <= 25
        name = self.name(c)
        if coming is None:
            return read(name, self.types.get(name), tokens, known, is_first_day)
        # The value to come helps to tell what the column is, but not what is usual for it.
        reading = read(name, self.types.get(name), np.append(tokens, coming), known, is_first_day)
        return (
            reading if reading.kind == MANY else replace(reading, values=np.setdiff1d(reading.values, coming))
        )

    def _lay_out(self, c: int, reading: Reading, start: int) -> Signals:
        board, track = self.board, self.tracks[c]
        # At first, every value of many is new.
        start = max(
            start, board.oldest, min(track.born + NOVEL_ROWS, board.n_rows // 2) * (reading.kind == MANY)
        )
        if c == GAP:  # times may begin late
            is_timed = board.tokens(c, start) != MISSING
            start += int(is_timed.argmax()) if is_timed.any() else len(is_timed)
        track.learned_from, track.calm_from = start, max(track.calm_from, start)
        track.resolution, track.has_moved = reading.resolution, False
        self._plan(c, reading.kind)
        part = board.replay(Signals.of(c, reading, board.tokens(c, start), start), start)
        part.signals["muted_until"] = FOR_GOOD * track.is_in_incident
        return part

    def _plan(self, c: int, kind: int) -> None:
        """A column is read again and again while it is young, and a counter always, as it may only have seemed one."""
        track, n_rows = self.tracks[c], self.board.n_rows
        age = max(n_rows - track.born, FIRST_READING)
        wait = min(age, RING) if age < RING or kind == COUNTER else min(3 * age, GENERATION_ROWS)
        track.next_reading = FOR_GOOD if c < GAP else n_rows + wait

    def next_reading(self) -> int:
        return min(map(_next_reading, self.tracks))

    def read_again(self, due: list[int] | None = None) -> set[int]:
        """Read the columns that are `due`, by default on schedule. Returns those that are now read differently."""
        board, parts = self.board, {}
        if self.first_hour == NO_HOUR:
            self.first_hour = int(board.head["hour"])
        for c, track in enumerate(self.tracks):
            if c not in due if due else track.next_reading > board.n_rows:
                continue
            self._plan(c, self.kind(c))
            if (
                track.is_in_incident
                or not (board.tokens(c, max(board.oldest, track.learned_from)) != MISSING).any()
            ):
                continue
            # Incidents say nothing about what the column is.
            is_calm = track.calm_from <= max(board.oldest, track.learned_from)
            reading, column = self._read(c), board.all.columns[c]
            is_young = board.n_rows - track.born <= RING + FIRST_READING
            is_other = reading.kind != column["kind"] or reading.has_order > column["has_order"]
            if (is_other and (is_young or (is_calm and not self._is_established(c, reading)))) or (
                is_young and is_calm and reading.kind != CATEGORY and not due
            ):
                parts[c] = self._lay_out(c, reading, track.learned_from)
        self._put(*parts.values())
        return set(parts)

    def unlearn_early_spells(self) -> None:
        """A young stream takes what it sees as usual. If a column then stays constant, that was a fault after all."""
        n_rows, everything = self.board.n_rows, self.board.all
        categories = [c for c in self.watched() if self.kind(c) == CATEGORY]
        changes = everything.table[MEAN_NOW, everything.columns["first"][categories] + CHANGED]
        seldom = [c for c, share in zip(categories, changes.tolist()) if 0 < share < SELDOM]
        for c in seldom if len(seldom) <= _FEW_SPELLS else ():  # among many such columns, spells are usual
            signals = self.signals(c)
            steady = signals[(signals["last_row"] == n_rows - 1) & (2 * signals["run"] >= n_rows)]
            # A value that comes a row at a time may just be a rare one.
            n_others = everything.table[ROWS, everything.span(c).start] - steady["total"] - steady["run"]
            if (
                steady[["role"]].tolist() == [(VALUE,)]
                and n_others[0] >= 2 * steady["count"][0]
                and steady["count"][0] <= _FEW_SPELLS
                and not self.tracks[c].is_in_incident
            ):
                self._put(
                    self._lay_out(c, Reading(CATEGORY, steady["key"].copy()), n_rows - int(steady["run"][0]))
                )

    def _seems_other(self, c: int) -> bool:
        reading = self._read(c)
        return reading.kind != self.kind(c) and not self._is_established(c, reading)

    def has_new_rest(self, c: int) -> bool:
        """Whether a number now keeps coming to rest at some value, as at a limit, and still moves."""
        if self.kind(c) != MEASURE or self._stands_still(c):
            return False
        reading = self._read(c)
        return (
            reading.kind == MEASURE
            and not np.isin(reading.values, self.signals(c)["key"][N_FIXED[MEASURE] :]).all()
        )

    def _stands_still(self, c: int) -> bool:
        latest = as_floats(self.board.tokens(c, max(self.board.n_rows - LASTING // 2, self.board.oldest)))
        return bool((latest == latest[0]).all())

    def _is_established(self, c: int, reading: Reading) -> bool:
        """Whether a column only looks like another kind in the latest rows.

        Categories that bring no new value are no measure. A number is what it was if it stands still or takes few
        values, as at night, and once it has moved for long.
        """
        signals = self.signals(c)
        if self.kind(c) in (MEASURE, COUNTER):
            if reading.kind in (MEASURE, COUNTER):
                return self._stands_still(c) or bool(self.table(c)[TOTAL, CHANGED] >= KNOWN_ROWS)
            return reading.kind == CATEGORY and bool(np.isfinite(as_floats(reading.values)).mean() >= 0.5)
        is_new = (signals["role"] == VALUE) & (signals["first_row"] >= self.board.oldest)
        return self.kind(c) == CATEGORY and reading.kind == MEASURE and not is_new.any()

    def restart(self, c: int, start: int, *, if_other: bool = False) -> bool:
        """Learn a column afresh from the rows since `start`, or only `if_other` than it was read as."""
        if not (self.board.tokens(c, start) != MISSING).any():
            return False
        if is_due := not if_other or self.kind(c) == MANY or self._seems_other(c):
            self._put(self._lay_out(c, self._read(c, start=start), start))
        return is_due

    def adopt(self, fit: Fit) -> None:
        """Judge the rows in the ring by a new fit, and learn anew the signals that depend on it."""
        self.follow_slots()
        board, codebook = self.board, fit.codebook
        self.is_odd = np.zeros(fit.costs.shape, bool)
        if len(codebook.attributes):
            usual = np.minimum.reduceat(fit.costs, codebook.starts, axis=1)[:, codebook.owners]
            self.is_odd = np.ascontiguousarray((fit.costs > usual + ODD_NATS) & (codebook.owners >= 0))
        places, old_ids = np.arange(board.oldest, board.n_rows) % RING, self.ids
        self.ids = list(fit.ids)
        if not fit.ids:
            return
        codes = coded(board.ring[places, FIRST_SLOT:], self.encoder, list(range(len(self.slots))))
        lanes, leads = fit.verdicts(fit.costs_of(codes))
        labels = of_numbers(lanes)
        is_same = old_ids == fit.ids and np.mean(board.ring[places, LABEL] == labels) >= _SAME_LABELS
        board.ring[places, LABEL], board.ring[places, FIT] = labels, of_numbers(leads)
        board.odd[places, FIRST_SLOT:] = self.is_odd[lanes[:, None], codes]
        is_repeat = np.append(False, (lanes[1:] == lanes[:-1]) & (leads[1:] == leads[:-1]))
        board.ring[places, VISIT] = of_numbers(np.where(is_repeat, REPEAT, lanes))
        start, values = max(self.tracks[FIT].calm_from, board.oldest), np.arange(fit.n_lanes)
        parts = [self._lay_out(FIT, Reading(MEAN), start)] if self.kind(FIT) == IGNORED else []
        if not is_same:
            parts.append(
                self._lay_out(LABEL, Reading(CATEGORY, of_numbers(values), least=LEAST_SHIFT), start)
            )
        if (
            fresh := 1 - np.count_nonzero(is_repeat) / max(len(lanes), 1)
        ) > _MOSTLY_REPEATS or fit.n_lanes < 3:
            parts += [Signals.none(VISIT, IGNORED)] * (self.kind(VISIT) != IGNORED)
        elif not is_same or self.kind(VISIT) == IGNORED:
            visits = Reading(CATEGORY, of_numbers(np.append(values, REPEAT)), least=LEAST_SHIFT * fresh)
            parts.append(self._lay_out(VISIT, visits, start))
        board.put(*parts)
        self.restart_clusters(start, keep_labels=True)

    def restart_clusters(self, start: int, *, keep_labels: bool = False) -> None:
        """Learn the labels, the fit and the odd values afresh from the rows since `start`."""
        if not self.ids:
            return
        board, start = self.board, max(start, self.board.oldest)
        everything, restarted = board.all, [FIT] if keep_labels else [FIT, LABEL, VISIT]
        for c in restarted:
            self.tracks[c].learned_from, self.tracks[c].calm_from = (
                start,
                max(self.tracks[c].calm_from, start),
            )
        fresh, is_odd = board.replay(everything.blank_copy(start), start), everything.signals["role"] == ODD
        fresh.signals["muted_until"][is_odd] = everything.signals["muted_until"][is_odd]
        places = np.append(np.flatnonzero(is_odd), everything.places(restarted))
        everything.overwrite(places, fresh.signals.take(places), fresh.table.take(places, axis=1))
        self.measure_stickiness()

    def has_new_precision(self, c: int) -> bool:
        """Whether a number still moves, but with more decimals or with fewer."""
        numbers = as_floats(self.board.tokens(c, max(self.board.n_rows - RING // 8, self.board.oldest)))
        new = resolution(numbers[np.isfinite(numbers)]) if self.kind(c) == MEASURE else 0.0
        self.tracks[c].resolution = self.tracks[c].resolution or new
        return new not in (0, self.tracks[c].resolution)
