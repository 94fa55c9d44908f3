"""The drift half of the default method, as the engine sees it."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping

import numpy as np

from ....core.blocks import CELL
from ....core.encoder import Encoder
from ....core.state import stored
from ....core.tokens import Tokens
from ....evolution import Event
from ..parameters import (
    CONSTANT_ROWS,
    GENERATION_DAYS,
    GENERATION_ROWS,
    KNOWN_ROWS,
    ODD_HOURS,
    TESTS_PER_SIGNAL,
)
from ..states import Fit, States
from .columns import FOR_GOOD, Columns
from .incidents import Incidents
from .intake import header
from .labels import adopt
from .layout import FIRST_SLOT, FIT, NO_HOUR, RING
from .upkeep import read_again, unlearn_early_faults
from .usual import fade, fade_hours

_KINDS_OF_TEST = 3  # the labels, the fit, and all the columns each take a share of the false alarms
_GENERATION_HOURS = 24 * GENERATION_DAYS
# Numbers near the limit of a float overflow in figures, which then are infinite and raise no alarm.
_quietly = np.errstate(all="ignore")


@stored("watch")
class Watch:
    """Takes each row at once, in a compiled loop that stops only when something needs attention."""

    def __init__(
        self, encoder: Encoder, rows_per_false_alarm: float, types: Mapping[Hashable, str], n_rows: int = 0
    ) -> None:
        self.columns = Columns(encoder, types, n_rows)
        self.incidents = Incidents(self.columns)
        self.rate = rows_per_false_alarm
        self.generation = n_rows, NO_HOUR  # the row and the hour at which it began
        self.hours_generation = NO_HOUR
        self.next_measure, self.needs_attention = 0, False
        self.next_review = FOR_GOOD if n_rows else 2 * CONSTANT_ROWS  # of what the young stream took as usual
        self._plan()

    def _restore(self) -> None:
        self._board = self.columns.board
        self._row_size = len(self.columns.slots) * CELL.itemsize
        self._take: Callable[[bytes, int, int], bool] | None = None

    def _bind(self) -> Callable[[bytes, int, int], bool]:
        self._take = self._board.intake(self.columns.is_odd)
        return self._take

    @property
    def rows_per_false_alarm(self) -> float:
        return self.rate

    @rows_per_false_alarm.setter
    def rows_per_false_alarm(self, value: float) -> None:
        self.rate = value
        self._plan()

    def learn_row(self, row: bytes, lane: int, lead: float, t: float) -> bool:
        """Returns whether `attend` must be called."""
        if len(row) != self._row_size:
            self._follow_slots()
        while (self._take or self._bind())(header(lane, lead, t) + row, 0, 1):
            if not self._admit():
                return True
        return False

    def learn_block(self, rows: bytes, start: int, stop: int) -> int:
        """Take some of the `packed` rows until one `needs_attention`, and return the place of the next."""
        self._follow_slots()
        first = self._board.n_rows - start
        while True:
            self.needs_attention = self._bind()(rows, self._board.n_rows - first, stop)
            if not self.needs_attention or not self._admit():
                return self._board.n_rows - first

    @_quietly
    def attend(self, states: States) -> list[Event]:
        board, events = self._board, []
        if board.head["has_fired"]:
            events += self.incidents.on_alarms(states)
        events += self.incidents.check(states)
        self.look_after()
        return events

    @_quietly
    def look_after(self) -> None:
        """Keep the signals suited to the columns, and let the old past go."""
        if self._board.n_rows >= self.columns.next_reading():
            due = [
                c for c, track in enumerate(self.columns.tracks) if track.next_reading <= self._board.n_rows
            ]
            read_again(self.columns, due)
        if self._board.n_rows >= self.next_measure:
            self.columns.measure_stickiness()
            self.next_measure = self._board.n_rows + min(self._board.n_rows // 8, RING // 4)
        if self.next_review <= self._board.n_rows:
            unlearn_early_faults(self.columns)
            self.next_review = 2 * self._board.n_rows if self._board.n_rows < 2 * KNOWN_ROWS else FOR_GOOD
        self._forget()
        self._plan()

    @_quietly
    def adopt(self, fit: Fit) -> None:
        adopt(self.columns, fit)
        self._plan()

    def latest(self) -> Tokens:
        """The latest rows, by the encoder's slots."""
        self._follow_slots()
        return self._board.tokens(slice(FIRST_SLOT, None), self._board.oldest)

    def _follow_slots(self) -> None:
        self.columns.follow_slots()
        self._restore()

    @_quietly
    def _admit(self) -> bool:
        """Add the signal that the loop stopped for, if that is why it stopped."""
        head = self._board.head
        if (c := int(head["unknown"])) < 0:
            return False
        head["unknown"] = -1
        self.columns.admit(c)
        self._plan()
        return True

    def _forget(self) -> None:
        n_rows, hour = self._board.n_rows, int(self._board.head["hour"])
        row_began, hour_began = self.generation
        if not 0 <= hour - self.hours_generation < _GENERATION_HOURS:
            fade_hours(self._board.all)
            self.hours_generation = hour
        if hour_began == NO_HOUR or hour < hour_began:
            self.generation = row_began, hour_began = row_began, hour
        # With times, a generation is some weeks, unless that is very few rows or very many.
        is_old = hour == NO_HOUR or hour - hour_began >= _GENERATION_HOURS
        if n_rows - row_began >= GENERATION_ROWS * (32 if not is_old else 1 if hour == NO_HOUR else 1 / 8):
            fade(self._board.all)
            self.generation = n_rows, hour

    def _plan(self) -> None:
        self._restore()
        head, n_rows, step = self._board.head, self._board.n_rows, GENERATION_ROWS // 8
        n_tested = self.columns.n_tested()
        head["surprise"] = math.log(self.rate * TESTS_PER_SIGNAL * n_tested)
        head["mix_surprise"] = math.log(self.rate * TESTS_PER_SIGNAL * _KINDS_OF_TEST)
        self.columns.signals(FIT)["leeway"] = math.log(max(n_tested / _KINDS_OF_TEST, 1))
        head["odd_hours"] = ODD_HOURS * max(math.log(n_tested, 6), 1)
        head["due"] = min(
            self.incidents.next_check(),
            self.columns.next_reading(),
            self.next_review,
            n_rows // step * step + step,
        )
        head["due_hour"] = (
            FOR_GOOD if self.hours_generation == NO_HOUR else self.hours_generation + _GENERATION_HOURS
        )
