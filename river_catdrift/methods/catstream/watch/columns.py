"""The watched columns by name, and how each gets the signals that its values need."""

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
from ....core.tokens import MISSING, Tokens, as_floats
from ..parameters import (
    FEWEST_COUNTS,
    FIRST_READING,
    GENERATION_ROWS,
    MANY_NEW,
    MAX_VALUES,
    NOVEL_ROWS,
)
from .board import Board, History
from .layout import (
    CATEGORY,
    COUNTER,
    FIRST_SLOT,
    GAP,
    IGNORED,
    MANY,
    MEAN,
    MEASURE,
    NO_HOUR,
    PAIR,
    RING,
    UNREAD,
    VALUE,
    Records,
    Table,
)
from .reading import Reading, read
from .signals import Signals
from .stickiness import spread_stickiness

FOR_GOOD = 2**62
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
            reading = self.read(c, np.array([key]))
            if reading.kind != column["kind"] or n_values >= MAX_VALUES:
                self.put(self.lay_out(c, reading, min(track.calm_from, board.n_rows - FIRST_READING)))
                return
        board.put(part.with_signal(role, key))

    def put(self, *parts: Signals) -> None:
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
            parts[other] = self.lay_out(other, self.read(other), 0)
        self.put(*parts.values())

    def read(self, c: int, coming: Tokens | None = None, start: int = 0) -> Reading:
        """What a column is, by its rows in the ring and a value that is `coming`."""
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

    def lay_out(self, c: int, reading: Reading, start: int) -> Signals:
        """New signals for a column, which have learned the rows since `start`."""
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
        self.plan_reading(c, reading.kind)
        part = board.replay(Signals.of(c, reading, board.tokens(c, start), start), start)
        part.signals["muted_until"] = FOR_GOOD * track.is_in_incident
        return part

    def plan_reading(self, c: int, kind: int) -> None:
        """A column is read again and again while it is young, and a counter always, as it may only have seemed one."""
        track, n_rows = self.tracks[c], self.board.n_rows
        age = max(n_rows - track.born, FIRST_READING)
        wait = min(age, RING) if age < RING or kind == COUNTER else min(3 * age, GENERATION_ROWS)
        track.next_reading = FOR_GOOD if c < GAP else n_rows + wait

    def next_reading(self) -> int:
        return min(map(_next_reading, self.tracks))

    def restart(self, c: int, start: int) -> bool:
        """Learn a column afresh from the rows since `start`, if it has values in them."""
        if has_values := bool((self.board.tokens(c, start) != MISSING).any()):
            self.put(self.lay_out(c, self.read(c, start=start), start))
        return has_values
