"""Values of two columns that no longer go together as they did."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Labels, g_statistic
from ....evolution import Finding
from ..parameters import SUPPORT
from .change import Change
from .layout import CATEGORY, LABEL, MEASURE, ODD, TICK, VALUE
from .together import indicators

_SUSPECTS, _MOST_SUSPECTS = 4, 64
_HABITS = 32  # the pairs of values that went together most clearly


class _Pairs:
    """The values of some `suspects` against all values. `holds` says which rows have each, and `owners` whose it is.

    Attributes
    ----------
    before, after
        By a suspect's value and a given one, its share of the rows with that.
    scores
        The G statistic of the difference.
    """

    def __init__(self, holds: NDArray[np.bool_], n_before: int, owners: Labels, suspects: list[int]) -> None:
        self.values, self.owners, tables = np.flatnonzero(np.isin(owners, suspects)), owners, []
        for rows in (holds[:n_before], holds[n_before:]):
            both = rows[:, self.values].T.astype(np.float32) @ rows.astype(np.float32)
            tables.append(np.stack([both, rows.sum(axis=0) - both], axis=-1).astype(float))
        self.n_given = tables[0].sum(axis=-1)
        self.before, self.after = (table[..., 0] / np.maximum(table.sum(axis=-1), 1) for table in tables)
        self.is_pair = (owners[self.values, None] != owners) & (tables[1].sum(axis=-1) >= TICK)
        self.scores = g_statistic(*tables) * self.is_pair

    def plainest(self, weights: NDArray[np.float64] | float = 1.0) -> tuple[int, int]:
        """The clearest pair. That a value no longer goes with another is plainer than the mirror image."""
        ranks = self.scores * np.where(self.after < self.before, 1.5, 1) * weights
        return divmod(int(ranks.argmax()), len(self.owners))

    def breadth(self) -> float:
        """How far the suspects have broken with all other columns together."""
        firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        return float(np.maximum(np.maximum.reduceat(self.scores.max(axis=0), firsts) - SUPPORT / 2, 0).sum())


def broken_pair(change: Change, *, is_misfit: bool) -> tuple[int, Finding, float] | None:
    """A value that goes with another column's differently now, in a column whose values have become odd."""
    columns, board, onset = change.columns, change.columns.board, change.onset
    first = max(columns.tracks[LABEL].calm_from, board.oldest)
    usable = [c for c in columns.watched() if columns.kind(c) in (CATEGORY, MEASURE)]
    if (n_before := onset - first) < 4 * TICK or len(usable) < 2:
        return None
    parts = [indicators(columns, c, first, n_before) for c in usable]
    values, holds = [value for some, _ in parts for value in some], np.hstack([some for _, some in parts])
    owners = np.repeat(usable, [len(some) for some, _ in parts])
    oddness, moved = (change.by_column(role) for role in (ODD, VALUE))
    by_suspicion = sorted(usable, key=lambda c: -oddness[c] - moved[c])
    pairs = _Pairs(holds, n_before, owners, by_suspicion[: _MOST_SUSPECTS if is_misfit else _SUSPECTS])
    bars = np.full(pairs.scores.shape, SUPPORT + 2 * math.log(pairs.scores.size))
    if is_misfit:  # then that is the evidence, and any broken habit will do as its clearest example
        overall = holds[:n_before, pairs.values].mean(axis=0)[:, None]
        habits = (
            pairs.is_pair * (pairs.before - overall) ** 2 * pairs.n_given / (overall * (1 - overall) + 0.01)
        )
        bars[(habits >= np.sort(habits, axis=None)[-_HABITS:][0]) & (habits > SUPPORT)] = 0.75 * SUPPORT
    at = pairs.plainest((pairs.scores >= bars) * (1 + moved[owners[pairs.values], None] / SUPPORT * 2))
    c, other, strength = int(owners[pairs.values[at[0]]]), int(owners[at[1]]), float(pairs.scores[at])
    swing = board.all.take([c, other]).longest_swings().max() if c != other else math.inf
    if strength / swing / (1 + 2 * (columns.kind(c) == MEASURE)) < bars[at]:
        return None
    # Of the two, the one that changed has broken with further columns too.
    if (others := _Pairs(holds, n_before, owners, [other])).breadth() > _Pairs(
        holds, n_before, owners, [c]
    ).breadth():
        pairs, at = others, others.plainest()
        c, other = other, int(owners[at[1]])
    found = Finding(
        attribute=columns.name(c),
        what="share",
        value=values[pairs.values[at[0]]],
        given=(columns.name(other), values[at[1]]),
        before=float(pairs.before[at]),
        after=float(pairs.after[at]),
        before_rows=(first, onset),
        after_rows=(onset, board.n_rows),
    )
    return c, found, strength
