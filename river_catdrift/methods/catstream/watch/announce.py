"""An incident as the events that users read."""

from __future__ import annotations

import datetime as dt

from ....core.times import moment
from ....evolution import Drift, DriftKind, Finding, Recovered, ShareChange
from ..parameters import SUPPORT
from ..states import States
from .change import Change
from .columns import Columns
from .incident import Incident
from .labels import adopt
from .layout import FIT, LABEL, LEVEL, ODD, TICK, VALUE, VISIT
from .plots import plot_of
from .together import have_shares_moved, share_changes, value_changes

_NOTABLE = 0.05  # of the rows, for a new cluster to name the drift
_WITH_VALUES = 3  # of a drift's columns


def drift_of(
    incident: Incident,
    change: Change,
    findings: dict[int, Finding],
    states: States,
    hours: tuple[int, ...] = (),
) -> Drift:
    """The clusters are refitted first if the rows hold something new, so that their names are true."""
    columns, board, onset, fit = change.columns, change.columns.board, incident.onset, states.fit
    oddness = max(change.by_column(LEVEL)[FIT], change.by_column(ODD)[list(findings)].max())
    is_shift = change.by_column(VALUE)[[LABEL, VISIT]].max() >= SUPPORT
    if oddness >= SUPPORT and board.n_rows - onset >= TICK:
        states.refit_for(onset)
    if states.fit is not fit:
        adopt(columns, states.fit)
    is_shift = is_shift or have_shares_moved(columns, incident.calm_from, onset)
    shares = share_changes(columns, states.fit, onset) if is_shift and not hours else ()
    kind, shares = _kind(list(findings.values()), shares, states.born_since(onset - TICK))
    values = tuple(
        value
        for c, found in list(findings.items())[:_WITH_VALUES]
        if found.attribute is not None
        for value in value_changes(columns, c, found)
    )
    moved = [abs(value.after - value.before) for value in values[:1]]
    moved += [sum(max(side * (share.after - share.before), 0) for share in shares) for side in (1, -1)]
    moves = {move.attribute: move for move in reversed(incident.moves)}
    plots = tuple(
        plot_of(columns, c, moves[found.attribute], found)
        for c, found in list(findings.items())[:_WITH_VALUES]
        if found.given is None
    )
    seen_before = None if incident.first == onset else incident.first
    return Drift(
        row=board.n_rows - 1,
        time=_moment(board.time_of(board.n_rows - 1)),
        onset=onset,
        onset_time=_moment(incident.time),
        kind="timing" if hours else kind,
        findings=tuple(findings.values()),
        shares=shares,
        values=values,
        magnitude=min(max(moved), 1.0),
        gradual=incident.is_gradual,
        seen_before=seen_before,
        routine=incident.is_routine,
        severity="low" if incident.is_routine else "high" if seen_before is None else "medium",
        incident=incident.number,
        hours=hours,
        plots=plots,
    )


def recovery_of(incident: Incident, columns: Columns, end: int) -> Recovered:
    board = columns.board
    assert incident.number is not None
    return Recovered(
        row=board.n_rows - 1,
        time=_moment(board.time_of(board.n_rows - 1)),
        incident=incident.number,
        onset=incident.onset,
        end=end,
        onset_time=_moment(incident.time),
        end_time=_moment(board.time_of(end)),
        findings=incident.findings_of_return(columns, end),
        routine=incident.is_routine,
    )


def _kind(
    findings: list[Finding], shares: tuple[ShareChange, ...], newborn: list[int]
) -> tuple[DriftKind, tuple[ShareChange, ...]]:
    """A drift's kind, and its shares with the most telling first."""
    if findings[0].given is not None:
        return "dependence", shares
    rises = [share for share in shares if share.after > share.before]
    # Rows that fit no cluster because of one column are that column's change.
    is_new = [share.cluster in newborn or (share.cluster < 0 and len(findings) > 1) for share in rises]
    if new := [
        share for share, flag in zip(rises, is_new) if flag and max(4 * share.before, _NOTABLE) < share.after
    ]:
        return "new_cluster", (new[0], *(share for share in shares if share is not new[0]))
    if not any(share.cluster >= 0 for share in rises):
        return "attribute", ()
    # The onset may be a few rows early.
    has_vanished = shares[0].cluster >= 0 and shares[0].after < shares[0].before / 10
    return "vanished_cluster" if has_vanished else "shares", shares


def _moment(seconds: float | None) -> dt.datetime | None:
    return None if seconds is None else moment(seconds)
