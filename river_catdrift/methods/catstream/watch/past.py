"""What the stream has been through: whether a change was seen before, and whether it is routine."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter

import numpy as np

from ....core.state import stored
from ....core.tokens import as_float
from ..parameters import FREQUENT_ROWS, FREQUENT_SHARE, FREQUENT_VISITS, LASTING, PATIENCE, REGULAR, SUPPORT
from .alarms import Alarm
from .change import Profile
from .incident import Incident
from .layout import BY_RUN, BY_WINDOW, LEVEL, STEP, VALUE

MAX_VISITS = 48
_DAY, _WEEK, _PUNCTUAL = 86400, 7 * 86400, 5400  # seconds
_TURNS = 8  # that are remembered
_SLOW_ROWS = 64  # a window that is no shorter may only carry on an earlier change
_GAPS = 3  # what came back soon after it was over must stay away this many times as long
_SAME_LEVEL = 0.15  # of the way to a level, by which it may differ from one visit to the next
_NEAR, _NEAREST = 0.6, 6  # the distance and the number of the visits that get a closer look


@stored("visit")
@dataclass(frozen=True, slots=True)
class Visit:
    """A stay in a regime, which is named by the row at which it was `first` seen.

    The `profile` of a brief one, which ended in a recovery, has how far signals moved, and else it has their means.
    """

    first: int
    onset: int
    time: float | None
    n_rows: int
    profile: Profile
    is_brief: bool
    attributes: tuple[Hashable, ...]


@stored("regime")
@dataclass(frozen=True, slots=True)
class Regime:
    """A lasting visit that is still going on."""

    first: int
    onset: int
    time: float | None
    is_recurring: bool


@stored("turn")
@dataclass(frozen=True, slots=True)
class Turn:
    """A change that has become the new normal: when it began, was found and settled, and its moves."""

    time: float | None
    onset: int
    alarm: int
    settled: int
    heading: Profile
    was_told: bool


_FIRST = Regime(0, 0, None, False)


@stored("past")
class Past:
    def __init__(self) -> None:
        self.visits: list[Visit] = []
        self.regimes: dict[Hashable, Regime] = {}  # by attribute
        self.turns: list[Turn] = []

    def only_carries_on(self, lead: Alarm, incident: Incident) -> bool:
        """Whether a slow change belongs to one that has become the new normal, or goes on in its direction."""
        # Another column may take longer to show a change that has been told.
        slack = (incident.row - incident.onset) // 3
        if (
            slack > _SLOW_ROWS
            and lead.how in (BY_WINDOW, BY_RUN)
            and any(
                turn.was_told and turn.onset - slack <= incident.onset <= turn.alarm + slack
                for turn in self.turns
            )
        ):
            return True
        moves = incident.heading(clearest=True)
        return (lead.how == BY_WINDOW and lead.n_rows >= _SLOW_ROWS) and any(
            incident.onset - turn.settled <= max(lead.n_rows, LASTING // 2)
            and sum(turn.heading.get(key, 0) * move > 0 for key, move in moves.items()) > 0.7 * len(moves)
            for turn in self.turns[-3:]
        )

    def is_timely(self, incident: Incident, now: float | None) -> bool:
        """Whether the leading column took a turn at this time yesterday, and another since.

        For a change of many hours, as a weekend is, any column's turn a week ago will do.
        """
        days = [visit.time for visit in self._visits_of(incident) if visit.onset and not visit.is_brief]
        weeks = [turn.time for turn in self.turns if _between(incident.time, now) >= _DAY / 3]
        return any(
            abs(_between(time, incident.time) - period) <= _PUNCTUAL
            for times, period in ((days, _DAY), (weeks, _WEEK))
            for time in times
        )

    def recall(self, incident: Incident) -> None:
        """Give a new incident its regime, and say whether that is routine."""
        incident.first = self._first(incident, incident.row + 1 - incident.onset)
        visits = [visit for visit in self._visits_of(incident) if visit.first == incident.first]
        visits = [visit for visit in visits if visit.is_brief == visits[-1].is_brief]
        if (
            visits
            and visits[-1].is_brief
            and (gap := incident.onset - visits[-1].onset - visits[-1].n_rows) < LASTING
        ):
            incident.patience = max(min(_GAPS * gap, LASTING // 2), PATIENCE)
        incident.is_recurring = _is_routine(visits, incident.onset, incident.time)
        # The end of a rare fault leads back to the same old regime each time, and still is no routine.
        # At the first sign of a cycle, the regime that is left can't have recurred yet.
        is_brief = all(visit.is_brief for visit in visits)
        left = self.regimes.get(incident.moves[0].attribute, _FIRST)
        incident.is_in_cycle = incident.is_recurring and (is_brief or left.is_recurring)
        incident.is_routine = incident.is_in_cycle or (incident.is_recurring and len(visits) == 2)
        if incident.is_routine and is_brief:
            incident.usual_rows = max(visit.n_rows for visit in visits)

    def has_moved(self, attributes: list[Hashable]) -> bool:
        """Whether any of these has had a change that is remembered."""
        return any(name in visit.attributes for visit in self.visits for name in attributes)

    def _visits_of(self, incident: Incident) -> list[Visit]:
        """What other attributes have been through says nothing about an incident's leading one."""
        return [visit for visit in self.visits if incident.moves[0].attribute in visit.attributes]

    def _first(self, incident: Incident, n_after: int) -> int:
        moves = incident.heading(clearest=True)
        if not moves:
            return incident.onset
        visits = self._visits_of(incident)
        lasting = [(_distance(visit, incident, moves), visit) for visit in visits if not visit.is_brief]
        near = [
            visit for distance, visit in sorted(lasting, key=itemgetter(0))[:_NEAREST] if distance <= _NEAR
        ]
        misfits = [
            *zip(_misfits(near, incident.after, n_after), (visit.first for visit in near)),
            *((SUPPORT, visit.first) for visit in visits if visit.is_brief and _went_alike(visit, moves)),
        ]
        misfit, first = min(misfits, default=(math.inf, 0))
        return first if misfit <= SUPPORT + math.log(len(incident.after) + 1) else incident.onset

    def note_brief(self, incident: Incident, n_rows: int) -> None:
        moved = tuple(move.attribute for move in incident.moves)
        self._note(
            Visit(
                incident.first,
                incident.onset,
                incident.time,
                n_rows,
                incident.heading(clearest=True),
                True,
                moved,
            )
        )

    def note_lasting(self, incident: Incident, attributes: list[Hashable], n_rows: int) -> None:
        """A lasting change ends a visit, and begins one. By now, it is better known which regime that is."""
        turn = Turn(
            incident.time, incident.onset, incident.row, n_rows, incident.heading(), bool(incident.number)
        )
        self.turns = [*self.turns[1 - _TURNS :], turn]
        if not incident.number:
            return
        incident.first = self._first(incident, LASTING)
        left = self.regimes.get(incident.moves[0].attribute, _FIRST)
        length, moved = incident.onset - left.onset, tuple(incident.cover.names)
        self._note(Visit(left.first, left.onset, left.time, length, incident.before, False, moved))
        self.regimes = {name: regime for name, regime in self.regimes.items() if name in attributes}
        regime = Regime(incident.first, incident.onset, incident.time, incident.is_recurring)
        self.regimes |= dict.fromkeys(incident.cover.names, regime)

    def note_return(self, incident: Incident, end: int, time: float | None) -> None:
        """What was taken to last has ended, so it was a brief visit."""
        self.note_brief(incident, end - incident.onset)
        self.regimes |= dict.fromkeys(incident.cover.names, Regime(0, end, time, False))

    def _note(self, visit: Visit) -> None:
        self.visits = [*self.visits, visit][-MAX_VISITS:]


def _went_alike(visit: Visit, moves: Profile) -> bool:
    """Whether a brief visit moved the same signals the same way."""
    earlier = {_family(key): move for key, move in visit.profile.items()}
    ratios = [(key[1], move / earlier.get(_family(key), math.inf)) for key, move in moves.items()]
    return 3 * sum(0 < ratio < (2 if role in (LEVEL, STEP) else math.inf) for role, ratio in ratios) >= len(
        moves
    )


def _distance(visit: Visit, incident: Incident, moves: Profile) -> float:
    """From an incident to a lasting visit, as a share of the way that the stream has just come.

    It is infinite beyond what is near, and for a level that two standard errors don't bring to the same.
    """
    lead, left = incident.moves[0], _NEAR * len(moves)
    for key, move in moves.items():
        left -= (gap := abs((incident.after[key] - visit.profile.get(key, math.inf)) / move))
        is_other_level = (
            key == (lead.attribute, LEVEL, 0) and (gap - _SAME_LEVEL) * abs(lead.strength) ** 0.5 > 2
        )
        if left < 0 or is_other_level:
            return math.inf
    return _NEAR - left / len(moves)


def _misfits(visits: list[Visit], after: Profile, n_after: int) -> list[float]:
    """The squared z of the share that differs most between an incident and each of some lasting visits."""
    shares = {key: mean for key, mean in after.items() if key[1] not in (LEVEL, STEP)}
    means = [[*shares.values()], *([*map(visit.profile.get, shares, shares.values())] for visit in visits)]
    angles = np.arcsin(np.sqrt(np.array(means).clip(0, 1)))
    return (2 * min(n_after, 100) * ((angles[1:] - angles[0]) ** 2).max(axis=1, initial=0)).tolist()  # type: ignore[no-any-return]


def _family(key: tuple[Hashable, int, int]) -> tuple[Hashable, int, int]:
    """A fraction is a measurement, which never comes back exactly."""
    name, role, token = key
    return (name, role, 0) if role == VALUE and as_float(token) % 1 > 0 else key


def _is_routine(visits: list[Visit], onset: int, time: float | None) -> bool:
    """Whether a regime comes regularly or frequently. A first return never is routine."""
    if len(visits) < 2:
        return False
    share = sum(visit.n_rows for visit in visits) / max(onset - visits[0].onset, 1)
    periods = np.diff([*(visit.onset for visit in visits[-3:]), onset])
    times = [*(visit.time for visit in visits[-3:]), time]
    gaps = [_between(*pair) for pair in pairwise(times)]
    # Two periods are often alike by chance, so they must be more so than three.
    if all(map(_is_same_time_of_day, gaps[-2:])) and (
        abs(gaps[-1] - gaps[-2]) < _DAY / 2 or (len(gaps) == 3 and _is_same_time_of_day(gaps[0]))
    ):
        return True
    is_even = np.ptp(periods[-2:]) <= REGULAR / 4 * periods[-1] or (
        len(periods) == 3 and np.ptp(periods) <= 2 * REGULAR * periods[-1]
    )
    if is_even and share >= FREQUENT_SHARE / 3:
        return True
    n_lately = sum(
        onset - visit.onset < FREQUENT_ROWS and _between(visit.time, time) <= _WEEK for visit in visits
    )
    return n_lately >= FREQUENT_VISITS or (len(visits) >= FREQUENT_VISITS and share >= FREQUENT_SHARE)


def _between(earlier: float | None, later: float | None) -> float:
    return 0.0 if earlier is None or later is None else later - earlier


def _is_same_time_of_day(gap: float) -> bool:
    return _DAY / 2 < gap < _WEEK + _DAY / 2 and abs((gap + _DAY / 2) % _DAY - _DAY / 2) <= _PUNCTUAL
