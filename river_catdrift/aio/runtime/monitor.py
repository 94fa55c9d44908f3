"""Who has fallen silent. It sees when every key sent, in the feed's order, and none of their rows."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from operator import itemgetter
from typing import Any

from ...core import state
from ...drift.silence import DAY, HOUR, MIN_SILENCE, YEAR
from ...evolution import Event, LimitReached, Silent
from ...io import payloads
from ...io.store import Store
from .commands import Command
from .senders import Incidents, Name, Sender
from .summer_time import may_have_begun
from .timers import Timers
from .work import Heard, Outage, Work, moment

MAX_SENDERS = 100_000
CLOCK_STEP = 2.0  # seconds by which our own clock must go back to count as set


@dataclasses.dataclass
class _Clocks:
    """
    Attributes
    ----------
    by_arrival
        Whether the feed is judged by our clock, or else by the times in its data.
    now, step, latest, other, other_time
        The latest row's time, its step from the one before, and its sender, and the latest from another sender.
    held
        A sender, and the time and the number of a row of its that came after a long gap. The next row shows
        whether that was a silence, or a clock that jumped.
    online
        The devices that are said to be, which is often before they send anything.
    """

    by_arrival: bool = False
    n_rows: int = 0
    now: float = -math.inf
    step: float = 0.0
    latest: Name | None = None
    other: Name | None = None
    other_time: float = -math.inf
    held: tuple[Name, float, int] | None = None
    excused: tuple[Outage, ...] = ()
    is_full: bool = False
    online: dict[str, None] = dataclasses.field(default_factory=dict)


def _above(topic: str) -> Iterator[str]:
    """The topic and those above it, any of which may name its device."""
    return itertools.accumulate(topic.split("/")[:16], "{}/{}".format)


class Monitor:
    """Its events depend only on the journal, and not on how that is cut into batches.

    A live feed is judged by when messages arrive. Any other has only its devices' own clocks, of which one may be
    wrong. There a key must also have missed its turn among the rows, which no clock can change.
    """

    def __init__(self, senders: Iterable[Sender] = (), stored: dict[str, Any] | None = None) -> None:
        self.senders = {sender.name: sender for sender in senders}
        self.clocks = _Clocks(**(stored or {}).get("clocks", {}))
        self.incidents = Incidents(**(stored or {}).get("incidents", {}))
        self.changed: set[Name] = set()
        self.retold: dict[Name, Silent | None] = {}  # the silences that began or ended, until they are stored
        self._timers, self._turns = Timers({}), Timers({})  # by the clock, and by the feed's rows
        self._below: dict[str, dict[Name, None]] | None = (
            None  # senders under each topic, once that is needed
        )
        self._events: list[tuple[int, Event]] = []
        self._position = 0
        self._outages: list[Outage] = []
        self._next_outage = self._next_due = self._next_turn = math.inf
        self._arm_all()

    @classmethod
    def load(cls, store: Store) -> Monitor:
        return cls(map(state.unpack, store.values("senders")), store.note("monitor"))

    def saving(self, store: Store) -> Iterator[None]:
        """Steps that write what has changed since the last checkpoint."""
        for name in self.changed:
            store.put("senders", {name: state.pack(self.senders.get(name))})
            yield
        store.set_notes(monitor={"clocks": vars(self.clocks), "incidents": vars(self.incidents)})
        self.changed = set()

    def silences(self) -> list[Silent]:
        return [sender.told for sender in self.senders.values() if sender.told is not None]

    def is_silent(self, key: Hashable) -> bool:
        return (key, None) in self.senders and self.senders[key, None].told is not None

    def knows(self, topic_or_incident: Any) -> bool:
        return (None, topic_or_incident) in self.senders or bool(self.in_incident(None, topic_or_incident))

    def in_incident(self, key: Hashable, incident: int) -> list[Sender]:
        return [
            sender for sender in self._of(key) if sender.incident is not None and sender.incident == incident
        ]

    def _of(self, key: Hashable, topic: Any = None) -> list[Sender]:
        if key is None and topic is None:
            return [sender for sender in self.senders.values() if sender.key is None]
        return [self.senders[key, topic]] if (key, topic) in self.senders else []

    def is_due(self, tick: Work) -> bool:
        """Whether the passing of time could tell anything."""
        is_waiting = self.clocks.held is not None or self._turns.next_due < math.inf
        return is_waiting or self._timers.next_due < self._time_of(tick)

    def hear(self, work: Work, heard: list[Heard], *, own_decoder: bool) -> Iterator[list[tuple[int, Event]]]:
        """Take in some work, in steps. Each gives its events, with the positions that led to them."""
        self._events, self._position = [], 0
        self.clocks.excused = tuple(outage for outage in work.outages if outage in self.clocks.excused)
        self._outages = sorted(outage for outage in work.outages if outage not in self.clocks.excused)
        self._plan()
        if work.kind == "command":
            self._obey(Command(**work.items[0]), work.time)
        elif work.kind == "handover":
            for sender in self.senders.values():
                sender.is_adrift = True
            self._arm_all(has_changed=True)
        elif work.kind == "tick":
            self._tick(work)
        elif work.kind != "rejected":
            for _ in self._hear_rows(work, heard, own_decoder):
                yield []
        yield self._events

    def _hear_rows(self, work: Work, heard: list[Heard], own_decoder: bool) -> Iterator[None]:
        clocks, items, is_messages = self.clocks, work.items, work.kind == "messages"
        self._choose_clock(work, heard)
        by_arrival = clocks.by_arrival and (work.live or not any(each.times for each in heard))
        has_arrivals = work.live or len(items) == 1  # a source that trickles is about to prove live
        rows: list[tuple[int, Any, float, int]] = []
        if is_messages and not own_decoder:
            rows += [
                (position, said, message[3], 0)
                for position, message in enumerate(items)
                if len(message[1]) <= payloads.MAX_AVAILABILITY_BYTES
                and (said := payloads.availability(message[0], message[1]))
            ]
        for key, positions, times, numbers, has_bare_values in heard:
            if by_arrival and has_arrivals:
                times = [items[p][3] for p in positions] if is_messages else [work.time] * len(positions)
            names: Iterable[Name] = itertools.repeat((key, None))
            if key is None and has_bare_values:
                names = [
                    (None, None if payloads.is_structured(items[p][1]) else items[p][0]) for p in positions
                ]
            elif times and len(heard) == 1 and not rows and self.senders.keys() <= {(key, None)}:
                self._hear_alone((key, None), positions, times, numbers, work)
                return
            rows += zip(positions, names, times or itertools.repeat(math.nan), numbers)
        rows.sort(key=itemgetter(0))
        for start in range(0, len(rows), 500):
            for self._position, name, time, row in rows[start : start + 500]:
                if type(name) is payloads.Availability:
                    self._hear_availability(name, time, work)
                elif (sender := self.senders.get(name) or self._admit(name, work)) is not None:
                    self._hear(sender, time, row, work)
            yield

    def _hear_alone(self, name: Name, positions: Any, times: list[float], numbers: Any, work: Work) -> None:
        """With no one else to judge, ordinary rows need no more than counting."""
        sender, clocks, index = self.senders.get(name) or self._admit(name, work), self.clocks, 0
        assert sender is not None
        while index < len(times):
            self._position = positions[index]
            self._hear(sender, times[index], numbers[index], work)
            index += 1
            if index < len(times) and not (clocks.held or sender.is_adrift or times[-1] >= self._next_outage):
                start, index = index, sender.rhythm.hear_ordinary(times, index)
                if index > start:
                    sender.seen = clocks.n_rows = clocks.n_rows + index - start
                    clocks.now, sender.row, self._position = (
                        times[index - 1],
                        numbers[index - 1],
                        positions[index - 1],
                    )
                    self._note_origin(sender, work)
                    self._arm(sender)

    def _choose_clock(self, work: Work, heard: list[Heard]) -> None:
        """Rows that come slowly with old times in them are a replay, and keep their own clock."""
        clocks, times = self.clocks, [each.times[-1] for each in heard if each.times]
        if work.live:
            known = [time for time in times if time == time] or [clocks.now] * (clocks.now > -math.inf)
            is_current = not (times and known) or any(abs(time - work.time) < DAY for time in known)
            by_arrival = work.kind == "messages" or (is_current and bool(heard)) or clocks.by_arrival
        else:
            by_arrival = not times and (clocks.by_arrival or clocks.now == -math.inf)
        if by_arrival and not clocks.by_arrival:
            self._release(math.inf)
            for sender in self.senders.values():
                sender.move_to(sender.arrived)
                sender.muted_until = sender.muted_by_our_clock
            clocks.by_arrival, clocks.now = True, -math.inf
            self._arm_all(has_changed=True)
        clocks.by_arrival = by_arrival

    def _admit(self, name: Name, work: Work) -> Sender | None:
        if len(self.senders) >= MAX_SENDERS and not self.clocks.is_full:
            self._drop([s for s in self.senders.values() if not s.rhythm.n_beats and s.told is None])
            self.clocks.is_full = len(self.senders) > 0.9 * MAX_SENDERS
            if self.clocks.is_full:
                what, effect = "keys whose silence is watched", "further ones can't be reported as silent"
                event = LimitReached(
                    row=0, time=moment(work.time), what=what, limit=MAX_SENDERS, effect=effect
                )
                self._events.append((self._position, event))
        if len(self.senders) >= MAX_SENDERS:
            return None
        self.senders[name] = Sender(*name)
        return self.senders[name]

    def _hear(self, sender: Sender, time: float, row: int, work: Work) -> None:
        clocks, name = self.clocks, sender.name
        self.changed.add(name)
        self._note_origin(sender, work)
        if time != time:  # it has no time, but it is alive
            if sender.told is not None or sender.offline_at < math.inf:
                self._end_silence(sender, self._or_arrival(sender.arrived), row)
                sender.is_adrift = True
            sender.row = row
            return
        if clocks.held is not None:
            self._release(time)
        clocks.n_rows += 1
        if clocks.by_arrival:
            self._advance(time, may_tell=work.live)
        else:
            if time >= self._next_outage:
                self._excuse(time)
            if name != clocks.latest:
                if sender.lag and sender.due < time <= sender.due + sender.lag:  # a slow clock was put right
                    sender.move_to(time)
                if clocks.latest is not None:
                    sender.compare(time - clocks.now)
                    if (before := self.senders.get(clocks.latest)) and name not in before.followers:
                        before.followers = (name, *before.followers[:3])
                if time < sender.rhythm.last - MIN_SILENCE:  # its clock was ahead, so others only seemed slow
                    for follower in filter(None, map(self.senders.get, sender.followers)):
                        follower.compare(0.0)
                        self._arm(follower)
                clocks.other, clocks.other_time, clocks.latest = clocks.latest, clocks.now, name
            sender.take_turn(clocks.n_rows)
            clocks.now, clocks.step = time, time - clocks.now
        rhythm = sender.rhythm
        if sender.is_adrift:
            self._end_silence(sender, time, row)
            sender.move_to(time)
            sender.is_adrift = False
            self._arm(sender)
        elif not clocks.by_arrival and time - rhythm.last > rhythm.patience and sender.is_late(time):
            clocks.held = name, time, row
            return
        else:
            self._take(sender, time, row)
        sender.row = row
        if not clocks.by_arrival and (time > self._next_due or clocks.n_rows >= self._next_turn):
            self._judge_by_data(time)

    def _note_origin(self, sender: Sender, work: Work) -> None:
        if work.kind != "messages":
            sender.arrived = work.time
            return
        topic, _, _, sender.arrived = work.items[self._position]
        if topic != sender.topic:
            sender.topic = topic
            sender.is_online = any(device in self.clocks.online for device in _above(topic))
            self._index(sender)

    def _take(self, sender: Sender, time: float, row: int) -> None:
        if sender.told is not None or sender.offline_at < math.inf:
            self._end_silence(sender, time, row)
        if sender.rhythm.hear(time) or sender.skew < 0:
            self._arm(sender)

    def _advance(self, now: float, *, may_tell: bool = True) -> None:
        """Our own clock has reached `now`."""
        clocks = self.clocks
        if now < clocks.now - CLOCK_STEP:
            for sender in self.senders.values():
                sender.shift(now - clocks.now)
            self._arm_all(has_changed=True)
            clocks.now = now
        elif now > clocks.now:
            clocks.now = now
        if now >= self._next_outage:
            self._excuse(now)
        if now > self._next_due and may_tell:
            for sender in self._overdue(self._timers.take(now), now):
                self._tell(sender)
            self._plan()

    def _overdue(self, names: Iterable[Any], now: float) -> list[Sender]:
        """Those whose timers rightly fired, the earliest first. The others' are set again."""
        overdue = []
        for sender in (self.senders[name] for name in dict.fromkeys(names)):
            if sender.due + sender.lag < now:
                overdue.append(sender)
            else:
                self._arm(sender)
        return sorted(overdue, key=lambda sender: (sender.due, str(sender.name)))

    def _judge_by_data(self, now: float) -> None:
        clocks = self.clocks
        for sender in self._overdue([*self._timers.take(now), *self._turns.take(clocks.n_rows)], now):
            turns = 1.5 if self._does_other_agree(sender) else 10
            if sender.has_missed(turns, clocks.n_rows):
                self._tell(sender)
            else:
                self._turns.set({sender.name: clocks.n_rows + sender.turn // 2 + 1})
        self._plan()

    def _does_other_agree(self, sender: Sender) -> bool:
        """Whether a second device that is still sending also finds the sender overdue, or there is none."""
        clocks = self.clocks
        other = self.senders.get(clocks.other) if clocks.other else None
        if other is None or other.seen <= sender.seen or other.has_missed(1.5, clocks.n_rows):
            return True
        return clocks.other_time > sender.due + sender.lag

    def _release(self, next_time: float) -> None:
        if self.clocks.held is None:
            return
        (name, time, row), self.clocks.held = self.clocks.held, None
        if (sender := self.senders.get(name)) is None:
            return
        last, patience = sender.rhythm.last, sender.rhythm.patience
        is_summer_time = HOUR <= time - last <= HOUR + patience and may_have_begun(last, time)
        if is_summer_time or next_time + max(sender.skew_before, 0) <= sender.due:
            sender.move_to(time)
        else:
            self._tell(sender)
            self._take(sender, time, row)
        sender.row = row
        self.changed.add(name)
        self._arm(sender)

    def _time_of(self, tick: Work) -> float:
        return tick.time if self.clocks.by_arrival else self.clocks.now + tick.idle

    def _tick(self, tick: Work) -> None:
        """No more rows come for now, so none can be waited for."""
        clocks = self.clocks
        if clocks.by_arrival:
            if tick.live:
                self._advance(tick.time)
            return
        latest = self.senders.get(clocks.latest) if clocks.latest else None
        now = self._time_of(tick) - (0 if latest is None else max(min(latest.skew, latest.skew_before), 0))
        is_leap = clocks.step > (latest.rhythm.patience if latest is not None and clocks.held else DAY)
        if is_leap and clocks.other is not None:  # no later row has borne the last one out
            now = -math.inf
        self._release(now)
        if now >= self._next_outage:
            self._excuse(now)
        for sender in self._overdue([*self._timers.take(now), *self._turns.take(YEAR**2)], now):
            self._tell(sender)

    def _excuse(self, now: float) -> None:
        while self._outages and sum(self._outages[0]) / 2 <= now:
            self.clocks.excused += (outage := self._outages.pop(0),)
            for sender in self.senders.values():
                sender.rhythm.excuse(*outage)
        self.changed.update(self.senders)
        self._plan()

    def _hear_availability(self, said: payloads.Availability, arrival: float, work: Work) -> None:
        clocks = self.clocks
        if clocks.by_arrival and work.live:
            self._advance(arrival)
        now = self._or_arrival(arrival)
        clocks.online.pop(said.device, None)
        if said.online and len(clocks.online) < MAX_SENDERS:
            clocks.online[said.device] = None
        if self._below is None:
            self._below = defaultdict(dict)
            for sender in self.senders.values():
                self._index(sender)
        senders = [self.senders[name] for name in self._below.get(said.device, ()) if name in self.senders]
        # A key that several devices share is none of them.
        senders = [s for s in senders if s.name != (None, None) and s.is_under(said.device)]
        is_news = not (senders or said.online or work.items[self._position][2])
        if is_news and (unheard := self._admit((None, said.device), work)) is not None:
            unheard.topic, unheard.arrived = said.device, arrival
            self._index(unheard)
            senders = [unheard]
        for sender in sorted(senders, key=lambda sender: str(sender.name)):
            self.changed.add(sender.name)
            sender.is_online = said.online
            if said.online and sender.offline_at < math.inf:
                self._end_silence(sender, now, sender.row + 1)
                sender.move_to(now if sender.rhythm.last > -math.inf else -math.inf)
            elif not said.online and sender.offline_at == math.inf:
                sender.offline_at = now
                if sender.told is None and now >= sender.muted_until:
                    self._tell(sender)
            self._arm(sender)

    def _or_arrival(self, arrival: float) -> float:
        """The feed's time, for a message that has none of its own."""
        return arrival if self.clocks.by_arrival or self.clocks.now == -math.inf else self.clocks.now

    def _index(self, sender: Sender) -> None:
        if self._below is not None and sender.topic is not None:
            for above in _above(sender.topic):
                self._below[above][sender.name] = None

    def _tell(self, sender: Sender) -> None:
        self._events.append((self._position, sender.fall_silent(self.incidents)))
        self.retold[sender.name] = sender.told
        self.changed.add(sender.name)

    def _end_silence(self, sender: Sender, time: float, row: int) -> None:
        if sender.told is not None:
            self._events.append((self._position, sender.recover(time, row, self.incidents)))
            self.retold[sender.name] = None
        sender.offline_at, sender.is_online = math.inf, sender.is_online and sender.offline_at == math.inf

    def _obey(self, command: Command, now: float) -> None:
        if command.verb == "accept":
            for sender in self.in_incident(command.key, command.subject):
                sender.accept(self.incidents)
                self.retold[sender.name] = None
                self.changed.add(sender.name)
        elif command.verb == "forget":
            self._drop(self._of(command.key, command.subject))
        elif command.verb == "mute":
            if command.subject is None:
                self.senders.setdefault((command.key, None), Sender(command.key, None))
            for sender in self._of(command.key, command.subject):
                start = now if self.clocks.by_arrival else self.clocks.now
                sender.muted_until, sender.muted_by_our_clock = (
                    start + command.duration,
                    now + command.duration,
                )
                self.changed.add(sender.name)
                self._arm(sender)

    def forget(self, keys: Iterable[Hashable]) -> None:
        self._drop([sender for key in keys for sender in self._of(key)])

    def _drop(self, senders: list[Sender]) -> None:
        for sender in senders:
            del self.senders[sender.name]
            self.changed.add(sender.name)
            if sender.told is not None:
                self.retold[sender.name] = None
            for timers in (self._timers, self._turns):
                timers.set({sender.name: math.inf})
        self._below, self.clocks.is_full = None, False

    def _arm(self, sender: Sender) -> None:
        # A timer that fires early is set again, so only a move to an earlier time needs a new one.
        if (due := sender.due + sender.lag) < self._timers.get(sender.name):
            self._timers.set({sender.name: due})
            self._next_due = min(self._next_due, due)

    def _arm_all(self, *, has_changed: bool = False) -> None:
        self._timers = Timers({name: sender.due + sender.lag for name, sender in self.senders.items()})
        self._turns = Timers({})
        self.changed.update(self.senders if has_changed else ())
        self._plan()

    def _plan(self) -> None:
        """Messages from just before an outage may still be on their way, so it is applied half way through."""
        self._next_outage = sum(self._outages[0]) / 2 if self._outages else math.inf
        self._next_due, self._next_turn = self._timers.next_due, self._turns.next_due
