"""How the watch reads each attribute, and what it holds to be usual for it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from ....core.tokens import TIME
from ....core.values import Interval, name_order
from ....evolution import AttributeSummary
from ....evolution.attributes import AttributeKind
from ....evolution.findings import What
from ..states.stateless import CALENDAR, DECLARED
from .columns import Columns
from .layout import ABSENT, CATEGORY, COUNTER, LEVEL, MANY, MEAN_NOW, MEASURE, VALUE
from .signals import Signals
from .watch import Watch

_READ_AS: dict[int, tuple[AttributeKind, tuple[What, ...]]] = {
    CATEGORY: ("category", ("new value", "share", "missing", "stuck", "flapping")),
    MANY: ("many values", ("new value", "share", "missing", "stuck", "flapping")),
    MEASURE: ("number", ("level", "spread", "missing", "stuck", "flapping")),
    COUNTER: ("counter", ("rate", "missing", "stuck")),
}


def summaries(watch: Watch, set_aside: Mapping[Hashable, str]) -> dict[Hashable, AttributeSummary]:
    """By name, in name order."""
    columns, found = watch.columns, {}
    for name in sorted(columns.slots, key=name_order):
        c, declared = columns.find(name), columns.types.get(name)
        summary = AttributeSummary(
            name=name, kind="unread", declared=declared is not None, set_aside=set_aside.get(name)
        )
        if declared == "ignore":
            summary = replace(summary, kind="ignored", set_aside=DECLARED)
        elif c is not None and columns.kind(c) in _READ_AS:
            summary = _with_figures(summary, columns, c, usual_past(watch, c))
        found[name] = replace(summary, watched=()) if summary.set_aside == CALENDAR else summary
    return found


def usual_past(watch: Watch, c: int) -> Signals:
    """A column's signals. In an incident they go on learning, and what is usual is kept aside."""
    name = watch.columns.name(c)
    covers = [incident.cover for incident in watch.incidents.open if name in incident.cover.names]
    return covers[0].saved(watch.columns, {name}) if covers else watch.columns.board.all.take([c])


def _with_figures(summary: AttributeSummary, columns: Columns, c: int, part: Signals) -> AttributeSummary:
    signals, column = part.signals, part.columns[0]
    shares = part.table[MEAN_NOW].astype(float).clip(0, 1)
    kind, watched = _READ_AS[column["kind"]]
    summary = replace(summary, missing=float(shares[ABSENT]))
    held = np.flatnonzero((signals["role"] == VALUE) & (shares > 0))
    if signals["key"][held].tolist() == [TIME]:
        return replace(summary, kind="time", watched=("missing",))
    held = held[np.argsort(-shares[held], kind="stable")]
    values = {columns.spell(c, int(signals["key"][s])): float(shares[s]) for s in held}
    if column["has_order"]:
        watched = (*watched, "order")
    summary = replace(summary, kind=kind, watched=watched, values=values)
    if column["kind"] not in (MEASURE, COUNTER) or not (level := signals[LEVEL])["count"]:
        return summary
    origin, unit = float(level["origin"]), float(level["unit"])
    low, high, mean = (
        origin + unit * float(figure)
        for figure in (level["low"], level["high"], level["total"] / level["count"])
    )
    # The watch holds a number as its distance from an origin, which leaves a trace in the last digits.
    size = max(abs(low), abs(high), abs(origin))
    digits = 12 - int(np.log10(size)) if 0 < size < np.inf else 0
    return replace(summary, mean=round(mean, digits), range=Interval(round(low, digits), round(high, digits)))
