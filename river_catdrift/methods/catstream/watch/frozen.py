"""Holding a stream against a reference that doesn't move, for as long as it differs."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....core.counts import Floats
from ....core.state import stored
from ....core.times import moment
from ....evolution import Drift, Event, Finding, Recovered, ValueChange
from ..parameters import MANY_NEW, WARM_UP
from .columns import FOR_GOOD
from .layout import RING
from .reference import WIDTHS, Reference
from .tracer import BLOCK, N_BLOCKS, Tracer
from .watch import Watch

_BACK = 1 / 3  # of a difference, at most, is left once it is over
_SURE = 24.0  # squared standard deviations by which the latest rows must fall short of it
_LONG_PAUSE, _BRIEF = 512, 8  # or it must be away for so many rows, and so many times as long as it lasted
_NEAR = 2.0  # standard deviations from the reference, at most, for a share to be back
_PLAINEST = ("missing", "new", "repeated")  # these move other signals too, and say more than those


@stored("culprit")
@dataclass(slots=True)
class Culprit:
    """A value that has no signal of its own, and the number of rows that have held it since the row `start`."""

    token: int
    value: Any
    start: int
    n_rows: int


@stored("difference")
@dataclass(slots=True)
class Difference:
    """The signal `s` of a column has differed since the row `onset`, when the column's sums were `sums`."""

    column: int
    s: int
    sign: float
    onset: int
    sums: Floats
    squares: float  # of its distances from the mean since then
    width: int  # of the window that showed it
    strength: float
    culprit: Culprit | None


@stored("frozen incident")
@dataclass(slots=True)
class _Incident:
    drift: Drift
    differences: list[Difference]  # that still last
    end: int = 0
    returns: tuple[Finding, ...] = ()


@stored("frozen")
class Frozen:
    """While there is one, the watch goes on learning but tells nothing. `check` must be called at the row `due`."""

    def __init__(self, reference: Reference, watch: Watch) -> None:
        self.reference, self.watch = reference, watch
        self.tracer = Tracer(reference.columns, watch.columns)
        self.incidents: list[_Incident] = []
        self.calm_from = [self.tracer.n_rows] * len(reference.columns)
        watch.columns.board.head["test_from"] = FOR_GOOD

    def thaw(self) -> None:
        board = self.watch.columns.board
        board.head["test_from"] = board.first_row + WARM_UP
        board.all.signals["test_from"] = board.n_rows

    @property
    def due(self) -> int:
        return self.tracer.n_rows + BLOCK

    def findings(self) -> tuple[Finding, ...]:
        return tuple(self._finding(one) for incident in self.incidents for one in incident.differences)

    @np.errstate(all="ignore")
    def check(self) -> list[Event]:
        self._admit_new_attributes()
        self.tracer.advance()
        moves = self.tracer.moves()
        # How many times its limit each window has moved. One that isn't full yet is NaN.
        excess = np.maximum(-moves / self.tracer.limits[0], moves / self.tracer.limits[1])
        self._discount_strays(moves, excess)
        events: list[Event] = [
            event for one in list(self.incidents) for event in self._follow(one, moves, excess)
        ]
        if (is_news := excess >= 1).any():
            events += self._tell(np.unique(self.tracer.owners[is_news.any(axis=0)]).tolist(), excess)
        return events

    def _discount_strays(self, moves: Floats, excess: Floats) -> None:
        """In a heavy tail, half of a move's limit must remain when the window's farthest rows are drawn in."""
        tracer = self.tracer
        for at, s in zip(*(excess >= 1).nonzero()):
            column, side = tracer.owners[s], int(moves[at, s] > 0)
            usual, own = tracer.columns[column], s - tracer.span(column).start
            if usual.strays is None or (role := usual.roles[own]) not in ("level", "step"):
                continue
            # A far row on either side makes two large steps.
            n_strays = usual.strays[side, at] if role == "level" else 2 * side * usual.strays[:, at].max()
            if n_strays:
                series = usual.series(role, tracer.tokens(column, tracer.n_rows - min(WIDTHS[at], RING)))
                moved = np.sort((series - usual.means[own]) * (2 * side - 1))
                kept = np.minimum(moved, moved[-n_strays - 1]).mean() if len(moved) > n_strays else 0
                excess[at, s] *= 2 * kept >= tracer.limits[side, at, s]

    def _admit_new_attributes(self) -> None:
        reference, tracer = self.reference, self.tracer
        if not reference.is_open and (names := tracer.new_attributes(reference.others)):
            room = len(reference.columns) + MANY_NEW - len(tracer.columns)
            for name in names[:room]:
                tracer.add(reference.absent(name))
                self.calm_from.append(tracer.first_row)

    def _tell(self, suspects: list[int], excess: Floats) -> list[Event]:
        """A difference that began with one that has been told joins that silently."""
        differing = {one.column for incident in self.incidents for one in incident.differences}
        found = [one for c in suspects if c not in differing and (one := self._difference(c, excess))]
        fresh = []
        for one in sorted(found, key=lambda one: -one.strength):
            slack = max(one.width // 2, BLOCK)
            if known := [
                it for it in self.incidents if it.drift.onset - slack <= one.onset <= it.drift.row + slack
            ]:
                known[-1].differences.append(one)
            else:
                fresh.append(one)
        if not fresh:
            return []
        self.incidents.append(_Incident(self._drift(fresh), fresh))
        return [self.incidents[-1].drift]

    def _difference(self, column: int, excess: Floats) -> Difference | None:
        tracer, span = self.tracer, self.tracer.span(column)
        n_calm = tracer.n_rows - self.calm_from[column]
        own = np.where((n_calm >= WIDTHS)[:, None] & (excess[:, span] >= 1), excess[:, span], 0)
        if not own.any():
            return None
        ranks = np.array(
            [2 * (role in _PLAINEST) + (role != "pair") for role in tracer.columns[column].roles]
        )
        s = int(np.argmax(own.max(axis=0) * 4.0**ranks))
        width = int(WIDTHS[own[:, s].argmax()])
        n_blocks = np.arange(1, min(n_calm // BLOCK, N_BLOCKS) + 1)
        since = tracer.sums_at(0)[span.start + s] - tracer.sums_at(n_blocks)[:, span.start + s]
        sign = float(np.sign(since[width // BLOCK - 1]))
        back = int(n_blocks[np.argmax(since * sign / np.sqrt(n_blocks))])
        onset, sums = tracer.n_rows - back * BLOCK, tracer.sums_at(back)[span].copy()
        squares = float(tracer.latest_squares(span.start + s)[back - 1])
        return Difference(
            column,
            s,
            sign,
            onset,
            sums,
            squares,
            width,
            float(own[:, s].max()),
            self._culprit(column, s, onset),
        )

    def _culprit(self, column: int, s: int, onset: int) -> Culprit | None:
        tracer, live = self.tracer, self.watch.columns
        start, c = max(onset, live.board.oldest), live.find(tracer.columns[column].name)
        if c is None or (token := tracer.culprit(column, s, start)) is None:
            return None
        return Culprit(token, live.spell(c, token), start, int(np.sum(tracer.tokens(column, start) == token)))

    def _follow(self, incident: _Incident, moves: Floats, excess: Floats) -> list[Event]:
        for one in list(incident.differences):
            if one.culprit:
                latest = self.tracer.tokens(one.column, self.tracer.n_rows - BLOCK)
                one.culprit.n_rows += int(np.sum(latest == one.culprit.token))
            if n_back := self._rows_back(one, moves, excess):
                end = self._end(one, n_back)
                incident.differences = [other for other in incident.differences if other is not one]
                self.calm_from[one.column] = self.tracer.n_rows - n_back
                incident.end = max(incident.end, end)
                incident.returns += (self._return(one, end),)
        if incident.differences:
            return []
        self.incidents = [other for other in self.incidents if other is not incident]
        drift, row = incident.drift, self.tracer.n_rows - 1
        assert drift.incident is not None
        return [
            Recovered(
                row=row,
                time=self._moment(row),
                incident=drift.incident,
                onset=drift.onset,
                onset_time=drift.onset_time,
                end=incident.end,
                end_time=self._moment(incident.end),
                findings=incident.returns,
            )
        ]

    def _rows_back(self, one: Difference, moves: Floats, excess: Floats) -> int:
        """The width of the shortest of the latest windows that shows a difference to be over, or 0."""
        tracer = self.tracer
        s, n_before = tracer.span(one.column).start + one.s, tracer.n_rows - one.onset - WIDTHS
        latest, squares = moves[:, s], tracer.latest_squares(s)
        one.squares += float(squares[0])
        earlier = (tracer.sums_at(0)[s] - one.sums[one.s] - latest * WIDTHS) / n_before
        limit = tracer.limits[int(one.sign > 0), :, s]
        # A fault in one row of a hundred has long pauses. They are judged like the gaps between so many events.
        variance = (one.squares - squares[WIDTHS // BLOCK - 1]) / n_before - earlier**2
        n_events = n_before * earlier**2 / np.maximum(variance, earlier**2 / n_before)
        is_clear = n_events * np.log1p(WIDTHS / n_before) * (1 - latest / earlier) ** 2 >= _SURE
        is_clear |= np.maximum(_LONG_PAUSE, _BRIEF * n_before) <= WIDTHS
        usual = tracer.columns[one.column]
        if usual.roles[one.s] not in (
            "level",
            "step",
        ):  # a value that is rare must be as rare again, not just rarer
            share = min(max(usual.means[one.s], 0), 1)
            is_clear &= one.sign * latest <= _NEAR * np.sqrt(share * (1 - share) / WIDTHS) + 1e-9
        size = np.abs(earlier) * (is_clear & (np.abs(earlier) >= limit))
        # What no window would show again may have been chance, so the longest has the last word.
        size[-1] = max(size[-1], limit[np.isfinite(limit)].min(initial=np.inf))
        is_back = (np.abs(latest) < _BACK * size) & (WIDTHS > BLOCK) & (n_before > 0)
        is_back &= np.maximum.accumulate(excess[:, s]) < 1
        return int(WIDTHS[is_back.argmax()]) if is_back.any() else 0

    def _end(self, one: Difference, n_back: int) -> int:
        """The row up to which the difference is clearest, near the start of the window that shows it to be over."""
        tracer = self.tracer
        s, age = tracer.span(one.column).start + one.s, tracer.n_rows - one.onset
        n_blocks = np.arange(1, min(2 * n_back, age - BLOCK, N_BLOCKS * BLOCK) // BLOCK + 1)
        until = tracer.sums_at(n_blocks)[:, s] - one.sums[one.s]
        return tracer.n_rows - BLOCK * int(n_blocks[np.argmax(until**2 / (age - BLOCK * n_blocks))])

    def _finding(self, one: Difference) -> Finding:
        tracer = self.tracer
        move = (tracer.sums_at(0)[tracer.span(one.column)] - one.sums)[one.s] / (tracer.n_rows - one.onset)
        found, culprit = tracer.finding(one.column, one.s, move, (one.onset, tracer.n_rows)), one.culprit
        if culprit is None:
            return found
        if (latest := tracer.columns[one.column].latest) is not None:
            stop = found.before_rows[1]
            before = float(np.mean(latest == culprit.token))
            found = replace(found, before=before, before_rows=(stop - len(latest), stop))
        after = culprit.n_rows / (tracer.n_rows - culprit.start)
        return replace(found, value=culprit.value, after=after, after_rows=(culprit.start, tracer.n_rows))

    def _return(self, one: Difference, end: int) -> Finding:
        tracer, s = self.tracer, self.tracer.span(one.column).start + one.s
        at_end = tracer.sums_at((tracer.n_rows - end) // BLOCK)[s]
        during = tracer.finding(
            one.column, one.s, (at_end - one.sums[one.s]) / (end - one.onset), (one.onset, end)
        )
        since = (tracer.sums_at(0)[s] - at_end) / (tracer.n_rows - end)
        after = tracer.finding(one.column, one.s, since, (end, tracer.n_rows))
        return replace(
            during,
            before=during.after,
            before_rows=during.after_rows,
            after=after.after,
            after_rows=after.after_rows,
            of_reference=False,
        )

    def _drift(self, differences: list[Difference]) -> Drift:
        findings, row, onset = (
            tuple(map(self._finding, differences)),
            self.tracer.n_rows - 1,
            differences[0].onset,
        )
        values = tuple(
            ValueChange(found.attribute, found.value, found.before, found.after)
            for found in findings
            if found.what == "missing" or (found.what in ("share", "new value") and found.value is not None)
        )
        self.watch.incidents.n_told += 1
        return Drift(
            row=row,
            time=self._moment(row),
            onset=onset,
            onset_time=self._moment(onset),
            kind="attribute",
            findings=findings,
            values=values,
            magnitude=max((abs(value.after - value.before) for value in values), default=0.0),
            incident=self.watch.incidents.n_told,
        )

    def _moment(self, row: int) -> dt.datetime | None:
        seconds = self.watch.columns.board.time_of(row)
        return None if seconds is None else moment(seconds)
