"""What the stream has been through: whether a change was seen before, and whether it is routine."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass

from ....core.state import stored
from ....core.tokens import as_float
from ..parameters import FREQUENT_ROWS, FREQUENT_SHARE, FREQUENT_VISITS, REGULAR, SUPPORT
from .change import Move, Profile
from .layout import LEVEL, STEP, VALUE

MAX_VISITS = 48
_DAY, _WEEK, _PUNCTUAL = 86400, 7 * 86400, 5400  # seconds
_MOVES_COMPARED = 8
_NEAR = 0.4  # of the way that the stream has just come


@stored("visit")
@dataclass(frozen=True, slots=True)
class Visit:
    """A stay in a regime, which is named by the row at which it was `first` seen.

    A brief one, which ended in a recovery, also has the signal that led it, and how far that moved.
    """

    first: int
    onset: int
    time: float
    n_rows: int
    profile: Profile
    lead: tuple[Hashable, int, int] | None = None
    reach: float = 0.0


def recall(past: list[Visit], moves: list[Move], before: Profile, after: Profile, n_after: int) -> int | None:
    """The earlier regime that the means `after` are like, if any."""
    keys = [
        key for move in moves[:_MOVES_COMPARED] if (key := (move.attribute, move.role, move.key)) in after
    ]
    keys = [key for key in keys if after[key] != before[key]]
    best, first = math.inf, None
    for visit in past if keys else ():
        if visit.lead is not None:
            is_alike = any(_is_alike(visit, key, after[key] - before[key]) for key in keys)
            misfit = SUPPORT if is_alike else math.inf
        else:
            gaps = [
                abs((after[key] - visit.profile.get(key, math.inf)) / (after[key] - before[key]))
                for key in keys
            ]
            misfit = _misfit(visit.profile, after, n_after) if sum(gaps) / len(gaps) < _NEAR else math.inf
        if misfit < best and misfit <= SUPPORT + math.log(len(after)):
            best, first = misfit, visit.first
    return first


def _is_alike(visit: Visit, key: tuple[Hashable, int, int], reach: float) -> bool:
    """Whether a signal moved as in a brief visit: the same way, and for a number not much further."""
    assert visit.lead is not None
    if visit.lead[0] != key[0]:
        return False
    if all(
        role == VALUE and math.isfinite(as_float(token)) and as_float(token) % 1
        for _, role, token in (visit.lead, key)
    ):
        return reach / visit.reach > 0  # a fraction is a measurement, and never comes back exactly
    return visit.lead == key and 0 < reach / visit.reach < (2 if key[1] in (LEVEL, STEP) else math.inf)


def _misfit(profile: Profile, after: Profile, n_after: int) -> float:
    """The squared z of the share that differs most."""
    shares = [
        (after[key], profile[key]) for key in after.keys() & profile.keys() if key[1] not in (LEVEL, STEP)
    ]
    angles = [abs(_angle(now) - _angle(then)) for now, then in shares]
    return 4 * min(n_after, 100) * max(angles, default=0.0) ** 2 / 2


def _angle(share: float) -> float:
    return math.asin(math.sqrt(min(max(share, 0.0), 1.0)))


def is_routine(past: list[Visit], first: int | None, onset: int, time: float) -> bool:
    """Whether a regime comes regularly or frequently. A first return never is routine."""
    visits = [visit for visit in past if visit.first == first]
    if len(visits) < 2:
        return False
    *_, older, last = visits
    if all(_is_same_time_of_day(gap) for gap in (last.time - older.time, time - last.time)):
        return True
    share = sum(visit.n_rows for visit in visits) / max(onset - visits[0].onset, 1)
    periods = last.onset - older.onset, onset - last.onset
    if abs(periods[0] - periods[1]) <= REGULAR * periods[1] and share >= FREQUENT_SHARE / 3:
        return True
    if len(visits) < FREQUENT_VISITS:
        return False
    n_lately = sum(onset - visit.onset < FREQUENT_ROWS and not time - visit.time > _WEEK for visit in visits)
    return share >= FREQUENT_SHARE or n_lately >= FREQUENT_VISITS


def _is_same_time_of_day(gap: float) -> bool:
    return _DAY / 2 < gap < _WEEK + _DAY / 2 and abs((gap + _DAY / 2) % _DAY - _DAY / 2) <= _PUNCTUAL
