"""While an incident is open its columns raise no alarm but go on learning, and what they knew is kept aside."""

from __future__ import annotations

from collections.abc import Container, Hashable

import numpy as np

from ....core.state import stored
from .columns import FOR_GOOD, Columns
from .layout import ABSENT, CATEGORY, IGNORED, MEAN_NOW, SAME
from .signals import Signals
from .usual import forget_since, listen, take_past, widen


@stored("cover")
class Cover:
    """The attributes of one incident, and their signals as they were before it."""

    def __init__(self) -> None:
        self.names: list[Hashable] = []
        self.signals = Signals.none(0, IGNORED).take([])

    def add(self, columns: Columns, cs: list[int], onset: int) -> None:
        """Mute some columns. One can still go missing or stick, unless that is the change, or it was muted before."""
        board, everything, n_rows = columns.board, columns.board.all, columns.board.n_rows
        muted_until = everything.signals["muted_until"]
        muted_until[everything.places([c for c in cs if columns.tracks[c].is_in_incident])] = FOR_GOOD
        if not (cs := [c for c in cs if not columns.tracks[c].is_in_incident]):
            return
        some, history = everything.take(cs), board.history(cs, onset)
        starts = some.by_signal(np.array([history.edge_from(columns.tracks[c].calm_from) for c in cs]))
        sums = np.where(history.edges[:-1, None] >= starts, history.sums, 0).sum(axis=0, dtype=float)
        forget_since(some, starts, n_rows, sums)
        roles, after = some.signals["role"], sums / np.maximum(n_rows - starts, 1)
        is_other_fault = ((roles == ABSENT) | (roles == SAME)) & (after <= some.table[MEAN_NOW] + 0.01)
        muted_until[everything.places(cs)[~is_other_fault]] = FOR_GOOD
        for c in cs:
            columns.tracks[c].is_in_incident = True
        self.names, self.signals = [*self.names, *map(columns.name, cs)], Signals.joined([self.signals, some])

    def places(self, columns: Columns) -> list[int]:
        return [c for name in self.names if (c := columns.find(name)) is not None]

    def stickiness(self, name: Hashable) -> float:
        """Of an attribute's categories, if it has any."""
        if (
            name not in self.names
            or (column := self.signals.columns[self.names.index(name)])["kind"] != CATEGORY
        ):
            return 0.0
        return float(self.signals.signals[column["first"]]["stickiness"])

    def saved(self, columns: Columns, names: Container[Hashable] | None = None) -> Signals:
        """What all the attributes knew, or some, without those that the stream no longer has."""
        found = {
            at: columns.find(name) for at, name in enumerate(self.names) if names is None or name in names
        }
        places = {at: c for at, c in found.items() if c is not None}
        some = self.signals.take(list(places))
        some.columns["source"] = list(places.values())
        return some

    def keep(self, names: list[Hashable]) -> None:
        self.names, self.signals = names, self.signals.take([self.names.index(name) for name in names])

    def lift(self, columns: Columns, onset: int, calm_from: int) -> Signals:
        """End the incident. Returns what was saved of the columns that are still read as they were."""
        saved = self.saved(columns)
        for c in saved.sources:
            columns.tracks[c].calm_from, columns.tracks[c].is_in_incident = calm_from, False
        is_same = saved.columns["kind"] == columns.board.all.columns["kind"][saved.sources]
        learn(columns, saved.columns["source"][~is_same].tolist(), onset)
        return saved if is_same.all() else saved.take(np.flatnonzero(is_same).tolist())


def restored(columns: Columns, saved: Signals) -> Signals:
    """A copy of some columns, with the incident left out of what they know."""
    some = columns.board.all.take(saved.sources)
    take_past(some, saved, columns.board.n_rows)
    return some


def learn(columns: Columns, cs: list[int], onset: int) -> None:
    """Make the rows since `onset` a part of what is usual for some columns."""
    if cs:
        board, some = columns.board, columns.board.all.take(cs)
        listen(some, board.n_rows)
        widen(some, board.trace(some, max(onset, board.oldest)))
        board.put_back(some)
