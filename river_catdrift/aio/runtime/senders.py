"""One sender's standing, and the incidents that senders share."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable
from typing import TypeAlias

from ...core.state import stored
from ...drift.silence import DAY, MIN_SILENCE, Silence
from ...evolution import Recovered, Silent
from .work import moment

Name: TypeAlias = tuple[Hashable, str | None]  # a key, or else the topic of a bare value

FIRST_INCIDENT = 1_000_001  # far above those of drifts, which each key counts from 1
_INCIDENTS_KEPT = 64


@dataclasses.dataclass
class Incidents:
    """The recent ones by number: between which times their cause struck, how many are still silent, and the end."""

    next_number: int = FIRST_INCIDENT
    recent: dict[int, tuple[float, float, int, float]] = dataclasses.field(default_factory=dict)

    def join(self, earliest: float, latest: float, due: float) -> int:
        """The incident of a sender that died between two times: one that may have had the same cause, or a new one."""
        fitting = [
            number
            for number, (start, stop, n_silent, end) in self.recent.items()
            if max(start, earliest) <= min(stop, latest) and (n_silent or end >= (earliest + due) / 2)
        ]
        if fitting:
            number = min(fitting, key=lambda number: abs(self.recent[number][0] - earliest))
            start, stop, n_silent, end = self.recent[number]
            self.recent[number] = max(start, earliest), min(stop, latest), n_silent + 1, end
            return number
        number, self.next_number = self.next_number, self.next_number + 1
        self.recent[number] = earliest, latest, 1, -math.inf
        if len(self.recent) > _INCIDENTS_KEPT:
            del self.recent[next(iter(self.recent))]
        return number

    def leave(self, number: int | None, time: float) -> None:
        if number in self.recent:
            start, stop, n_silent, end = self.recent[number]
            self.recent[number] = start, stop, n_silent - 1, max(end, time)


@stored("sender")
@dataclasses.dataclass(slots=True)
class Sender:
    """A key, or a topic of bare values.

    Attributes
    ----------
    topic, row, arrived
        Its latest message's topic, that row's number in its model, and when it arrived.
    told, incident
        The event of the present silence, and the number of the latest.
    is_adrift
        Whether it was last heard in a history, so that its present pause says nothing.
    seen, turn
        Its latest row's number among all the feed's rows, and how many of those lie between two of its own.
    skew, skew_before
        How far its last two times were ahead of another sender's just before.
    followers
        The last few senders whose rows came right after one of its own.
    """

    key: Hashable
    bare_topic: str | None
    rhythm: Silence = dataclasses.field(default_factory=Silence)
    topic: str | None = None
    row: int = 0
    arrived: float = -math.inf
    told: Silent | None = None
    incident: int | None = None
    is_adrift: bool = False
    is_online: bool = False
    offline_at: float = math.inf
    muted_until: float = -math.inf
    muted_by_our_clock: float = -math.inf
    seen: int = 0
    turn: float = 1.0
    skew: float = 0.0
    skew_before: float = 0.0
    followers: tuple[Name, ...] = ()

    @property
    def name(self) -> Name:
        return self.key, self.bare_topic

    @property
    def due(self) -> float:
        """When its silence is to be told, by its own clock."""
        rhythm = self.rhythm
        if self.told is not None:
            return math.inf
        deadline = math.inf if self.is_adrift else rhythm.deadline
        if self.is_online and not rhythm.is_steady:  # it has nothing to say, unless its gateway is gone too
            deadline = max(deadline, rhythm.last + 2 * DAY)
        return max(min(deadline, self.offline_at), self.muted_until)

    @property
    def lag(self) -> float:
        """How far its clock is behind the feed's. One stray time says nothing."""
        return max(0.0, -max(self.skew, self.skew_before))

    def is_late(self, time: float) -> bool:
        return time > self.due and self.rhythm.is_late(time)

    def is_under(self, device: str) -> bool:
        return f"{self.topic}/".startswith(f"{device}/")

    def compare(self, skew: float) -> None:
        self.skew_before, self.skew = self.skew, skew

    def take_turn(self, n_rows: int) -> None:
        if self.seen and self.told is None:
            self.turn = max(n_rows - self.seen, 0.99 * self.turn)
        self.seen = n_rows

    def has_missed(self, n_turns: float, n_rows: int) -> bool:
        return n_rows - self.seen > n_turns * self.turn + 1

    def move_to(self, time: float) -> None:
        """Take `time` for that of its latest message, with no pause before it."""
        if time > -math.inf:
            is_silent = self.told is not None
            self.rhythm.restart(time) if self.rhythm.last > -math.inf else self.rhythm.hear(time)
            self.rhythm.silent, self.skew, self.skew_before = is_silent, 0.0, 0.0

    def shift(self, seconds: float) -> None:
        self.move_to(self.rhythm.last + seconds)
        self.muted_until += seconds
        self.offline_at += seconds

    def fall_silent(self, incidents: Incidents) -> Silent:
        rhythm, due, is_offline = self.rhythm, self.due, self.offline_at < math.inf
        last = rhythm.last if rhythm.last > -math.inf else min(self.arrived, due)
        if is_offline:
            span = self.offline_at - MIN_SILENCE, self.offline_at + MIN_SILENCE
        else:
            # Its next message was due within a usual pause, which counts from our own outage if there was one.
            heard_from = max(last, rhythm.deadline - rhythm.patience) if rhythm.deadline < math.inf else last
            span = (
                last + self.lag,
                heard_from + self.lag + max(rhythm.usual + 2 * rhythm.mean_pause, MIN_SILENCE),
            )
        self.incident, rhythm.silent = incidents.join(*span, due), True
        self.told = Silent(
            row=self.row,
            key=self.key,
            time=moment(due),
            silence=max(due - last, 0.0),
            usual=rhythm.usual,
            incident=self.incident,
            topic=self.bare_topic,
            offline=is_offline,
        )
        return self.told

    def recover(self, time: float, row: int, incidents: Incidents) -> Recovered:
        told, self.told = self.told, None
        assert told is not None and told.time is not None
        incidents.leave(told.incident, time)
        start = told.time.timestamp() - told.silence
        if self.rhythm.last > -math.inf and not self.is_adrift:
            start = self.rhythm.last  # which follows our clock if that is set
        return Recovered(
            row=row,
            key=self.key,
            time=moment(time),
            incident=told.incident or 0,
            onset=row,
            end=row,
            onset_time=moment(start),
            end_time=moment(time),
            silence=max(time - start, 0.0),
            topic=self.bare_topic,
        )

    def accept(self, incidents: Incidents) -> None:
        if self.told is not None:
            incidents.leave(self.incident, -math.inf)
        self.rhythm.accept()
        self.told, self.incident, self.offline_at = None, None, math.inf
