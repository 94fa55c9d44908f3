"""Which alarms are told, and how: one drift for each change, and a recovery when it is over."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Hashable

from ....core.state import stored
from ....core.times import moment
from ....evolution import Drift, DriftKind, Event, Finding, Recovered, ShareChange
from ..parameters import CLOSED_ROWS, LASTING, RARE, STEADY_ROWS, SUPPORT
from ..states import States
from .change import Alarm, Change, Move, take_alarms
from .columns import Columns
from .explain import finding, hourly_finding
from .incident import Incident
from .layout import (
    BY_HOURS,
    BY_ROW,
    BY_RUN,
    BY_WINDOW,
    CHANGED,
    COUNTER,
    FIT,
    LABEL,
    LEVEL,
    ODD,
    SAME,
    STEP,
    TICK,
    VALUE,
)
from .past import MAX_VISITS, Visit, is_routine, recall
from .together import broken_pair, share_changes, value_changes

_SLOW_ROWS = 64  # a window that is no shorter may only carry on an earlier change


@stored("incidents")
class Incidents:
    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.open: list[Incident] = []
        self.past: list[Visit] = []
        self.n_told = 0
        self.regimes: dict[Hashable, tuple[int, int, float]] = {}  # by attribute: its name, onset and time
        self.trends: dict[
            Hashable, tuple[Move, int]
        ] = {}  # by attribute: its last lasting move, and when that settled

    def next_check(self) -> float:
        return min((incident.next_check for incident in self.open), default=math.inf)

    def on_alarms(self, states: States) -> list[Event]:
        alarms = [alarm for alarm in take_alarms(self.columns) if self._stands(alarm)]
        alarms = [alarm for alarm in alarms if not self._joins(alarm)]
        return self._tell(alarms, states) if alarms else []

    def _stands(self, alarm: Alarm) -> bool:
        """An alarm falls if the column has only been misread."""
        columns, c = self.columns, alarm.c
        if alarm.is_of_clusters or alarm.is_new_value:
            return True
        if columns.kind(c) == COUNTER and alarm.how != BY_ROW:
            return not columns.read_again([c])
        if alarm.role in (CHANGED, SAME, STEP) and alarm.how != BY_ROW and columns.has_new_precision(c):
            columns.restart(c, alarm.onset.row if alarm.how == BY_WINDOW else columns.board.n_rows - 4 * TICK)
            return False
        return True

    def _joins(self, alarm: Alarm) -> bool:
        columns = self.columns
        for incident in reversed(self.open):
            if alarm.is_of_clusters:
                if alarm.c == LABEL and incident.is_of_mixture and self._has_moved_on(incident, alarm):
                    return False
                self._rest(alarm, LASTING // 8)
                return True
            if incident.explains(columns, alarm):
                if not columns.tracks[alarm.c].is_in_incident:
                    incident.moves.append(Change(columns, alarm.onset.row).move(alarm.c, alarm))
                    incident.cover(columns, alarm.c)
                elif (
                    alarm.how == BY_RUN and alarm.n_rows < TICK
                ):  # it may yet prove to be a change of its own
                    self._signal(alarm)["run_limit"] = alarm.n_rows + 1
                return True
        return False

    def _has_moved_on(self, incident: Incident, alarm: Alarm) -> bool:
        """Settle a mixture's change if the shares have moved again, and not back."""
        if (
            incident.end_of(self.columns, incident.moves[0])[1] > 2
            or alarm.onset.row < incident.row + 4 * TICK
        ):
            return False
        self._settle(incident)
        return True

    def _signal(self, alarm: Alarm):  # type: ignore[no-untyped-def]
        everything = self.columns.board.all
        return everything.signals[everything.span(alarm.c).start + alarm.s]

    def _rest(self, alarm: Alarm, n_rows: int) -> None:
        signals = self.columns.board.all.signals[self.columns.board.all.span(alarm.c)]
        signals["muted_until"][signals["role"] == alarm.role] = self.columns.board.n_rows + n_rows

    def _tell(self, alarms: list[Alarm], states: States) -> list[Event]:
        columns, board, lead = self.columns, self.columns.board, alarms[0]
        # The labels date a change of the mixture best.
        onset = (
            next((alarm for alarm in alarms if alarm.c == LABEL), lead).onset.row
            if lead.how == BY_WINDOW
            else lead.onset.row
        )
        onset = min(max(onset, columns.tracks[lead.c].calm_from + 1), board.n_rows - 1)
        change = Change(columns, onset)
        moves, fired = change.moves(alarms), {alarm.c: alarm for alarm in alarms if not alarm.is_of_clusters}
        hours: tuple[int, ...] = ()
        if lead.how == BY_HOURS:
            moves = {lead.c: moves[lead.c]}
            found, hours = hourly_finding(columns, lead, moves[lead.c])
            findings = {lead.c: found}
        else:
            findings = {
                c: found
                for c, move in moves.items()
                if (found := finding(columns, c, move, onset, fired.get(c)))
            }
            moves = {c: moves[c] for c in findings}
        if not findings and lead.is_of_clusters and (pair := broken_pair(change)):
            c, findings[pair[0]], strength = pair
            moves = {c: Move(columns.name(c), ODD, 0, 0.0, strength)}
        if not findings:  # no alarm without a finding
            for alarm in alarms:
                self._rest(alarm, alarm.n_rows // 2)
            return []
        have_shares_moved = not hours and change.strength(LABEL, VALUE) >= SUPPORT
        incident = self._open(change, moves, lead, have_shares_moved)
        if self._only_carries_on(lead, incident.moves):
            columns.restart_clusters(onset)
            return []
        self.n_told += 1
        incident.number = self.n_told
        seen_before = recall(self.past, incident.moves, incident.before, incident.after, board.n_rows - onset)
        incident.first = onset if seen_before is None else seen_before
        incident.is_routine = is_routine(self.past, seen_before, onset, incident.time)

        is_of_content = (
            any(change.strength(c, ODD) >= SUPPORT for c in moves) or change.strength(FIT, LEVEL) >= SUPPORT
        )
        if is_of_content and board.n_rows - onset >= TICK:
            fit = states.fit
            states.refit_for(onset, incident.moves[0].attribute)
            if states.fit is not fit:
                columns.adopt(states.fit)
                have_shares_moved = not hours and Change(columns, onset).strength(LABEL, VALUE) >= SUPPORT
        shares = share_changes(columns, states.fit, onset) if have_shares_moved else ()
        kind, shares = _kind(list(findings.values()), shares, states.born_since(onset - TICK), bool(hours))
        values = tuple(
            value
            for c, found in list(findings.items())[:3]
            if found.attribute is not None
            for value in value_changes(columns, c, found)
        )
        columns.restart_clusters(onset)
        states.on_change(onset, kind)
        moved = [sum(abs(share.after - share.before) for share in shares) / 2]
        return [
            Drift(
                row=board.n_rows - 1,
                time=_moment(board.time_of(board.n_rows - 1)),
                onset=onset,
                onset_time=_moment(incident.time),
                kind=kind,
                findings=tuple(findings.values()),
                shares=shares,
                values=values,
                magnitude=min(max(moved + [abs(value.after - value.before) for value in values[:1]]), 1.0),
                gradual=lead.onset.is_gradual and onset == lead.onset.row,
                seen_before=seen_before,
                routine=incident.is_routine,
                severity="low" if incident.is_routine else "high" if seen_before is None else "medium",
                incident=incident.number,
                hours=hours,
            )
        ]

    def _open(self, change: Change, moves: dict[int, Move], lead: Alarm, have_shares_moved: bool) -> Incident:
        columns, board = self.columns, self.columns.board
        incident = Incident(
            number=None,
            onset=change.onset,
            time=board.time_of(change.onset),
            row=board.n_rows - 1,
            moves=list(moves.values()),
        )
        # In a stream that keeps bringing new values, one more is not exceptional.
        is_one_of_many = (
            lead.is_new_value
            and board.head["strays"][0] >= board.n_rows // 4
            and len(self.past) > 0
            and lead.n_rows > 1
        )
        incident.is_exceptional = lead.how != BY_HOURS and not is_one_of_many
        incident.is_clear = (
            lead.is_new_value or abs(lead.by) >= 2 or columns.part(next(iter(moves))).longest_swing() < 1.5
        )
        covered = list(moves)
        if (have_shares_moved and (len(moves) > 1 or lead.c == LABEL)) or incident.moves[0].role == ODD:
            steady = [c for c in columns.watched() if columns.part(c).longest_swing() <= STEADY_ROWS]
            incident.is_of_mixture = set(moves) <= set(steady) and 2 * len(steady) > len(columns.watched())
            covered += [c for c in steady if c not in moves and incident.is_of_mixture]
        incident.before, incident.after = change.profiles(moves, covered)
        for c in covered:
            incident.cover(columns, c)
        incident.plan(board.n_rows)
        self.open.append(incident)
        return incident

    def _only_carries_on(self, lead: Alarm, moves: list[Move]) -> bool:
        """Whether a slow change goes on in the direction of the last one."""
        if lead.how != BY_WINDOW or lead.n_rows < _SLOW_ROWS or moves[0].attribute not in self.trends:
            return False
        last, settled = self.trends[moves[0].attribute]
        is_same = (last.role, last.key, last.direction) == (moves[0].role, moves[0].key, moves[0].direction)
        return is_same and lead.onset.row - settled <= max(lead.n_rows, LASTING // 2)

    def check(self) -> list[Event]:
        """See how the open incidents are doing."""
        columns, n_rows, events = self.columns, self.columns.board.n_rows, list[Event]()
        for incident in [incident for incident in self.open if incident.next_check <= n_rows]:
            end, odds = incident.end(columns)
            if incident.is_over(columns, end, odds):
                events += self._recover(incident, end)
            elif incident.is_lasting(n_rows) and (odds < 2 or incident.is_lasting(n_rows - LASTING // 2)):
                self._settle(incident)
            else:
                incident.plan(n_rows)
        return events

    def _recover(self, incident: Incident, end: int) -> list[Event]:
        columns, board, lead = self.columns, self.columns.board, incident.moves[0]
        event = Recovered(
            row=board.n_rows - 1,
            time=_moment(board.time_of(board.n_rows - 1)),
            incident=incident.number or 0,
            onset=incident.onset,
            end=end,
            onset_time=_moment(incident.time),
            end_time=_moment(board.time_of(end)),
            findings=incident.findings_of_return(columns, end),
            routine=incident.is_routine,
        )
        n_rows = end - incident.onset
        # What barely passed the bar is the far end of what is usual.
        incident.is_exceptional &= incident.is_clear or n_rows >= 2 * (incident.row + 1 - incident.onset)
        # Of a young stream, too little is known to call anything rare.
        is_known = incident.onset >= 2 * CLOSED_ROWS or board.head["hour"] - columns.first_hour >= 48
        is_rare = (
            incident.is_exceptional
            and not incident.is_routine
            and is_known
            and n_rows <= RARE * incident.onset
        )
        incident.recover(columns, end, is_rare=is_rare)
        columns.restart_clusters(end)
        self.open.remove(incident)
        key = (lead.attribute, lead.role, lead.key)
        if reach := incident.after.get(key, 0) - incident.before.get(key, 0):
            self._remember(Visit(incident.first, incident.onset, incident.time, n_rows, {}, key, reach))
        return [event] if incident.number else []

    def _settle(self, incident: Incident) -> None:
        columns, n_rows = self.columns, self.columns.board.n_rows
        # With times, a daily routine is learned as such. Without, each of its turns is a drift.
        is_learned = incident.is_routine and not math.isnan(incident.time)
        first, onset, time = self.regimes.get(incident.moves[0].attribute, (0, 0, math.nan))
        if incident.number:
            self._remember(Visit(first, onset, time, incident.onset - onset, incident.before))
            self.regimes |= dict.fromkeys(incident.saved, (incident.first, incident.onset, incident.time))
        self.trends |= {move.attribute: (move, n_rows) for move in incident.moves}
        self.open.remove(incident)
        incident.settle(columns, is_learned=is_learned or not incident.is_exceptional)

    def _remember(self, visit: Visit) -> None:
        self.past = [*self.past, visit][-MAX_VISITS:]
        for known in (self.regimes, self.trends):
            for name in [name for name in known if self.columns.find(name) is None]:
                del known[name]


def _kind(
    findings: list[Finding], shares: tuple[ShareChange, ...], newborn: list[int], is_timing: bool
) -> tuple[DriftKind, tuple[ShareChange, ...]]:
    """A drift's kind, and its shares with the most telling first."""
    if is_timing or findings[0].given is not None:
        return "timing" if is_timing else "dependence", shares
    rises = [share for share in shares if share.after > share.before]
    # Rows that fit no cluster because of one column are that column's change.
    is_new = [share.cluster in newborn or (share.cluster < 0 and len(findings) > 1) for share in rises]
    if new := [share for share, flag in zip(rises, is_new) if flag and share.before < share.after / 4]:
        return "new_cluster", (new[0], *(share for share in shares if share is not new[0]))
    if not any(share.cluster >= 0 for share in rises):
        return "attribute", ()
    return "vanished_cluster" if shares[0].after == 0 <= shares[0].cluster else "shares", shares


def _moment(seconds: float) -> dt.datetime | None:
    return None if math.isnan(seconds) else moment(seconds)
