"""A drift for someone who gets it on their phone: states by name, and no row numbers where there are times."""

from __future__ import annotations

import dataclasses

from .drifts import Drift, ShareChange
from .wording import clock, percents


def state_called(cluster: int, name: str) -> str:
    return "no known state" if cluster < 0 else name or f"state {cluster}"


def in_plain_words(drift: Drift) -> str:
    """What changed in the columns, then in the states.

    >>> print(in_plain_words(Drift(row=9, onset=5, kind="shares", shares=(ShareChange(2, 0.1, 0.8, "Defrosting"),))))
    The mix of states changed at about row 5. The state "Defrosting" went from 10% to 80% of rows.
    """
    if drift.hours:
        return str(drift)
    if drift.findings:
        sentences = [str(dataclasses.replace(drift, kind="attribute", seen_before=None))]
    else:
        since = f"row {drift.onset}" if drift.onset_time is None else clock(drift.onset_time, drift.time)
        sentences = [
            f"The mix of states changed at about {since}.",
            *(f"{move}." for move in drift.values[:2]),
        ]
    sentences += [_of_share(move) for move in drift.shares[:2]]
    return " ".join(sentences + ["This has happened before."] * (drift.seen_before is not None))


def _of_share(move: ShareChange) -> str:
    before, after = percents(move.before, move.after)
    if move.cluster < 0:
        return f"Rows that fit no known state went from {before} to {after}."
    who = f'The state "{move.name}"' if move.name else f"State {move.cluster}"
    return f"{who} went from {before} to {after} of rows."
