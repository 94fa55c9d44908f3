"""The sentences that a report starts with."""

from __future__ import annotations

from collections.abc import Sequence

from ..evolution.wording import listed, short
from .history import History
from .style import counted, percent


def verdict(n_open: int, n_silent: int) -> str:
    """The answer to "is anything wrong now?"."""
    parts = [counted(n_open, "open incident")] * bool(n_open) + [counted(n_silent, "silent device")] * bool(
        n_silent
    )
    return listed(parts) or "No open incident"


def caveat(history: History) -> str:
    """Why a model may have no open incident although something is wrong."""
    return (
        ""
        if history.has_incidents
        else f"{history.method} follows no change to its end, so none counts as open."
    )


def of_model(history: History) -> list[str]:
    if not history.clusters and not history.n_drifts:
        return [f"The model has learned {counted(history.n_rows, 'row')}, and has found no states yet."]
    return [*_states(history), *_changes(history), *_silent_topics([history])]


def _silent_topics(histories: Sequence[History]) -> list[str]:
    topics = [short(each.topic) for history in histories for each in history.silences if each.topic]
    names = listed(topics[:3] + [f"{len(topics) - 3:,} more"] * (len(topics) > 3))
    subject = f"The topic {names} has" if len(topics) == 1 else f"The topics {names} have"
    return [f"{subject} fallen silent."] * bool(topics)


def _states(history: History) -> list[str]:
    active = history.active
    n_dormant = len(history.clusters) - len(active)
    n_gone = len(history.totals.keys() - history.clusters.keys())
    others = [f"{n:,} {fate}" for n, fate in ((n_dormant, "now dormant"), (n_gone, "since replaced")) if n]
    besides = f", besides {listed(others)}" if others else ""
    rows, states = counted(history.n_rows, "row"), counted(len(active), "state")
    sentences = [f"After {rows}, the stream has {states}{besides}."]
    if len(active) > 1:
        largest = history.called(active[0].id)
        sentences.append(f"The largest now is {largest}, with {percent(active[0].share)} of recent rows.")
    return sentences


def _changes(history: History) -> list[str]:
    if not history.detects_drift:
        return [f"{history.method} does not look for changes."]
    if not history.n_drifts:
        return ["No change was found."]
    last = f"{'on' if history.timed else 'at'} {history.when(history.drifts[-1].onset)}"
    if history.n_drifts == 1:
        return [f"There was 1 change, {last}."]
    sentences = [f"There were {history.n_drifts:,} changes, the latest {last}."]
    n_returns = sum(drift.seen_before is not None for drift in history.drifts)
    n_routine = sum(drift.routine for drift in history.drifts)
    if n_returns:
        among = (
            "them" if len(history.drifts) == history.n_drifts else f"the {len(history.drifts):,} on record"
        )
        routine = f", and {n_routine:,} {'is' if n_routine == 1 else 'are'} routine" if n_routine else ""
        sentences.append(f"Of {among}, {n_returns:,} went back to an earlier regime{routine}.")
    return sentences


def of_keys(histories: Sequence[History]) -> list[str]:
    if not histories:
        return ["No rows have been learned yet."]
    keys = counted(len(histories), "key")
    rows = counted(sum(history.n_rows for history in histories), "row")
    states = counted(sum(len(history.active) for history in histories), "state")
    sentences = [f"After {rows}, the feed has {keys}, with {states} in all."]
    n_changes = sum(history.n_drifts for history in histories)
    if n_changes:
        changed = counted(sum(history.n_drifts > 0 for history in histories), "key")
        sentences.append(
            f"There {'was' if n_changes == 1 else 'were'} {counted(n_changes, 'change')}, in {changed}."
        )
    else:
        sentences.append("No change was found.")
    if n_routine := sum(drift.routine for history in histories for drift in history.drifts):
        sentences.append(f"Of those, {n_routine:,} {'is' if n_routine == 1 else 'are'} routine.")
    if n_silent := sum(each.topic is None for history in histories for each in history.silences):
        sentences.append(f"{counted(n_silent, 'key')} {'has' if n_silent == 1 else 'have'} fallen silent.")
    return sentences + _silent_topics(histories)
