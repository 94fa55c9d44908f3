"""Which alarms are told: one drift for each change, and a recovery when it is over."""

from __future__ import annotations

import math

from ....core.state import stored
from ....evolution import Event, Finding
from ..parameters import INDEPENDENT, KNOWN_HOURS, KNOWN_ROWS, LASTING, LINGERING, PATIENCE, RARE, SUPPORT
from ..states import States
from ..states.stateless import CALENDAR
from .alarms import Alarm, judge_again, rest, take_alarms
from .announce import drift_of, recovery_of
from .change import Change, Move
from .columns import Columns
from .doubts import is_no_date, stands
from .explain import findings_of, hourly_finding
from .incident import Incident
from .labels import restart_clusters
from .layout import BY_HOURS, BY_RUN, BY_WINDOW, FIT, GAP, LABEL, LEVEL, ODD, RING, TICK
from .mixture import Mixture
from .pairs import broken_pair
from .past import Past
from .together import have_shares_moved

_FEW_COLUMNS = 4  # among more, a mixture may move though only one of them shows it
_REMEMBERED = 4  # regimes that were left
_LINGERING_CHECK = 64  # rows
_COMING_BACK = 2.0  # log odds, from which it is worth waiting for a recovery


@stored("incidents")
class Incidents:
    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.open: list[Incident] = []
        self.lingering: list[Incident] = []  # they have widened what is usual, and may yet end
        self.left: list[Incident] = []  # they have changed what is usual, and know what it was
        self.past = Past()
        self.n_told = 0

    def next_check(self) -> float:
        return min((incident.next_check for incident in self.open + self.lingering), default=math.inf)

    def on_alarms(self, states: States) -> list[Event]:
        """Tell of the alarms that stand and belong to no open incident, if a finding bears them out."""
        columns = self.columns
        calendars = [columns.find(name) for name, reason in states.set_aside.items() if reason == CALENDAR]
        alarms = [
            alarm for alarm in take_alarms(columns) if alarm.c not in calendars or is_no_date(columns, alarm)
        ]
        alarms = [alarm for alarm in alarms if stands(columns, alarm) and not self._joins(alarm)]
        if not alarms:
            return []
        lead, hours = alarms[0], tuple[int, ...]()
        # The labels date a change of the mixture best.
        dating = next((alarm for alarm in alarms if alarm.is_of_mix and lead.how == BY_WINDOW), lead)
        onset = min(max(dating.onset.row, columns.tracks[lead.c].calm_from + 1), columns.board.n_rows - 1)
        change = Change(columns, onset)
        if lead.how == BY_HOURS:
            moves = change.moves(alarms)
            found, hours = hourly_finding(columns, lead, moves[lead.c])
            findings = {lead.c: found}
        else:
            moves, findings = _evidence(change, alarms)
        if not findings:
            for alarm in alarms:
                rest(columns, alarm, alarm.n_rows // 2)
            return []
        incident = self._open(change, {c: moves[c] for c in findings}, lead)
        incident.is_gradual = dating is lead and lead.onset.is_gradual
        if self.past.only_carries_on(lead, incident):
            restart_clusters(columns, onset)
            return []
        self.past.recall(incident)
        return self._tell(incident, change, findings, states, hours)

    def check(self, states: States) -> list[Event]:
        """See how the open incidents are doing."""
        columns, n_rows, events = self.columns, self.columns.board.n_rows, list[Event]()
        for incident in [incident for incident in self.open if incident.next_check <= n_rows]:
            end, odds = incident.end(columns)
            incident.plan(n_rows)
            if self._may_move_mixture(incident):
                self._cover_mixture(incident, Change(columns, incident.onset))
            if incident.is_over(columns, end, odds):
                events += self._recover(incident, end)
            elif incident.is_routine and end - incident.onset > 2 * incident.usual_rows + PATIENCE:
                events += self._tell_again(incident, states)
            elif incident.is_lasting(n_rows - (odds >= _COMING_BACK) * LASTING // 2):
                self._settle(incident)
        for incident in [incident for incident in self.lingering if incident.next_check <= n_rows]:
            events += self._look_back(incident)
        return events

    def _look_back(self, incident: Incident) -> list[Event]:
        """If a long incident ends after all, it is taken out of what is usual, or it would hide the next."""
        columns, n_rows = self.columns, self.columns.board.n_rows
        incident.next_check, incident.patience = n_rows + _LINGERING_CHECK, LASTING
        tracks = [columns.tracks[c] for c in incident.cover.places(columns)]
        is_outdated = any(track.is_in_incident or track.calm_from > incident.row + 1 for track in tracks)
        if is_outdated or n_rows - incident.onset > LINGERING:
            self.lingering.remove(incident)
            return []
        end, odds = incident.end(columns)
        if not incident.is_over(columns, end, odds):
            return []
        self.lingering.remove(incident)
        self.left = [left for left in self.left if left is not incident]
        recovery = recovery_of(incident, columns, end)
        is_rare = incident.is_exceptional and incident.onset >= max(KNOWN_ROWS, 2 * (end - incident.onset))
        incident.recover(columns, end, is_rare=is_rare)
        restart_clusters(columns, end)
        self.past.note_return(incident, end, columns.board.time_of(end))
        return [recovery]

    def _joins(self, alarm: Alarm) -> bool:
        columns = self.columns
        for incident in reversed(self.open):
            if alarm.is_of_clusters:
                incident.is_stirring, incident.next_check = (
                    True,
                    min(incident.next_check, columns.board.n_rows + TICK),
                )
                return not self._has_moved_on(incident, alarm) and not rest(columns, alarm, LASTING // 8)
            if not incident.explains(columns, alarm):
                continue
            if not columns.tracks[alarm.c].is_in_incident:
                incident.moves.append(Change(columns, alarm.onset.row).move(alarm.c, alarm))
            elif judge_again(columns, alarm):  # it may yet prove to be a change of its own
                return True
            incident.cover.add(columns, [alarm.c], incident.onset)
            return True
        return False

    def _has_moved_on(self, incident: Incident, alarm: Alarm) -> bool:
        """Settle a mixture's change if the shares have moved again, and not back."""
        is_later = alarm.is_of_mix and incident.is_of_mixture and alarm.onset.row >= incident.row + 4 * TICK
        if has_moved_on := is_later and incident.end_of(self.columns, incident.moves[0])[1] < _COMING_BACK:
            self._settle(incident, alarm.onset.row)
        return has_moved_on

    def _open(self, change: Change, moves: dict[int, Move], lead: Alarm) -> Incident:
        columns, board = self.columns, self.columns.board
        incident = Incident(
            onset=change.onset,
            time=board.time_of(change.onset),
            row=board.n_rows - 1,
            moves=list(moves.values()),
            calm_from=columns.tracks[LABEL].calm_from,
            may_be_of_mixture=Mixture(columns, change.onset).may_be(),
        )
        is_independent = columns.part(next(iter(moves))).longest_swings()[0] < INDEPENDENT
        is_one_of_many = (
            lead.is_new_value and lead.n_rows > 1 and board.head["strays"][0] >= board.n_rows // 4
        )
        incident.is_exceptional = lead.how != BY_HOURS and not is_one_of_many
        incident.is_clear = lead.how == BY_RUN or lead.is_new_value or abs(lead.by) >= 2 or is_independent
        incident.before, incident.after = change.profiles(moves, list(moves))
        incident.cover.add(columns, list(moves), incident.onset)
        if lead.is_of_clusters or self._may_move_mixture(incident):
            self._cover_mixture(incident, change, is_sure=lead.is_of_clusters)
        incident.plan(board.n_rows)
        self.open.append(incident)
        return incident

    def _may_move_mixture(self, incident: Incident) -> bool:
        is_open = incident.may_be_of_mixture and not incident.is_of_mixture
        # The labels can't tell of a change that is older than the ring.
        is_old = incident.onset < self.columns.board.oldest + LASTING // 2 < incident.row - LASTING
        return is_open and (is_old or have_shares_moved(self.columns, incident.calm_from, incident.onset))

    def _cover_mixture(self, incident: Incident, change: Change, *, is_sure: bool = False) -> None:
        """When the clusters' shares move, every column that tells them apart does, though few show it at once."""
        columns, watched = self.columns, self.columns.watched()
        if not incident.may_be_of_mixture or not (is_sure or change.n_moved() > 1):
            return
        drawn = Mixture(columns, incident.onset).drawn(
            [c for c in watched if not columns.tracks[c].is_in_incident]
        )
        incident.is_of_mixture = incident.may_be_of_mixture = drawn is not None
        incident.cover.add(columns, drawn or [], incident.onset)
        before, after = change.profiles({}, drawn or [])
        incident.before, incident.after = before | incident.before, after | incident.after

    def _tell(
        self,
        incident: Incident,
        change: Change,
        findings: dict[int, Finding],
        states: States,
        hours: tuple[int, ...] = (),
    ) -> list[Event]:
        self.n_told += 1
        incident.number = self.n_told
        drift = drift_of(incident, change, findings, states, hours)
        restart_clusters(self.columns, incident.onset)
        states.on_change(incident.onset, drift.kind)
        return [drift]

    def _tell_again(self, incident: Incident, states: States) -> list[Event]:
        """What began like a routine has lasted too long to be one."""
        columns, incident.usual_rows = self.columns, math.inf
        moves = {c: move for move in incident.moves if (c := columns.find(move.attribute)) is not None}
        if not (findings := findings_of(columns, moves, incident.onset, [])):
            return []
        incident.is_routine, incident.first = False, incident.onset
        return self._tell(incident, Change(columns, incident.onset), findings, states)

    def _recover(self, incident: Incident, end: int) -> list[Event]:
        columns, n_rows = self.columns, end - incident.onset
        events: list[Event] = [recovery_of(incident, columns, end)] if incident.number else []
        # What barely passed the bar is the far end of what is usual, and so is what a young stream does twice.
        is_clear = incident.is_clear or n_rows >= 2 * (incident.row + 1 - incident.onset)
        is_known = incident.onset >= KNOWN_ROWS or columns.n_hours() >= KNOWN_HOURS
        is_rare = incident.is_exceptional and not incident.is_routine and n_rows <= RARE * incident.onset
        # A device that also sends at another pace is at work, as a washing machine is.
        names = incident.cover.names
        is_first = incident.is_clear and not self.past.has_moved(names) and columns.name(GAP) not in names
        incident.recover(columns, end, is_rare=is_rare and is_clear and (is_known or is_first))
        restart_clusters(columns, end)
        # A spell of the same rare value again doesn't make this a stream that keeps bringing new ones.
        earlier, latest = columns.board.head["strays"]
        if incident.first != incident.onset and n_rows > 1 and latest >= incident.onset:
            columns.board.head["strays"] = 0, earlier
        self.open.remove(incident)
        self.past.note_brief(incident, n_rows)
        return events

    def _settle(self, incident: Incident, stop: int | None = None) -> None:
        columns, is_broad = self.columns, True
        if stop is None:
            change = Change(columns, incident.onset)
            incident.after |= change.profiles({}, incident.cover.places(columns))[1]
            is_broad = change.n_moved() != 1 or len(incident.cover.names) > _FEW_COLUMNS
        is_timely = self.past.is_timely(incident, columns.board.time_of(columns.board.n_rows - 1))
        self.past.note_lasting(incident, columns.slots, columns.board.n_rows)
        self.open.remove(incident)
        # With times, a daily or weekly routine is learned as such. Without, each of its turns is a drift.
        is_learned = incident.is_routine and incident.is_in_cycle and incident.time is not None
        is_learned |= is_timely or not incident.is_exceptional
        is_widened = incident.settle(columns, stop, is_learned=is_learned, is_broad=is_broad)
        lead = incident.moves[0].attribute
        if incident.is_of_mixture or lead not in incident.cover.names:
            return
        if is_learned:
            # What these columns knew before their earlier changes lacks the cycle, so there is no way back to it.
            self.left = [left for left in self.left if set(left.cover.names).isdisjoint(incident.cover.names)]
            incident.is_exceptional = False
            self.lingering += [incident] * bool(is_timely and incident.number and not incident.is_routine)
            return
        # A regime that the stream comes back to was better known than these few rows make it.
        before = next((left for left in self.left if lead in left.cover.names), None)
        self.left = [left for left in self.left if left is not before][-_REMEMBERED + 1 :]
        if before and lead in before.undo(columns, incident.cover.names, incident.row + 1):
            return
        self.left.append(incident)
        if is_widened and incident.number:
            self.lingering.append(incident)


def _evidence(change: Change, alarms: list[Alarm]) -> tuple[dict[int, Move], dict[int, Finding]]:
    """The columns that clearly moved, or else values that no longer go together, or else those that moved most."""
    columns, moves = change.columns, change.moves(alarms)
    findings = findings_of(columns, moves, change.onset, alarms)
    if findings:
        return moves, findings
    if not alarms[0].is_of_clusters:  # the plainest signal may say less than the one that fired
        fired = [alarm for alarm in alarms if not alarm.is_of_clusters]
        moves = {alarm.c: change.move(alarm.c, alarm, as_fired=True) for alarm in fired}
        return moves, findings_of(columns, moves, change.onset, alarms)
    # A young model has been fitted to all the rows before, so any others fit it worse.
    is_misfit = any(alarm.c == FIT for alarm in alarms) and columns.board.n_rows >= RING
    if is_misfit or max(change.by_column(ODD).max(), change.by_column(LEVEL)[FIT]) >= SUPPORT:
        if pair := broken_pair(change, is_misfit=is_misfit):
            c, found, strength = pair
            return {c: Move(columns.name(c), ODD, 0, 0.0, strength)}, {c: found}
    elif any(alarm.is_of_mix for alarm in alarms) and not Mixture(columns, change.onset).share_with_memory():
        # Else one column's usual swing may have moved the labels, and the clearest of the others be mere chance.
        moves = change.moves(alarms, faintly=True)
        findings = findings_of(columns, moves, change.onset, alarms)
    return moves, findings
