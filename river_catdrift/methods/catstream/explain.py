"""When a change began, what kind it is, and what moved."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from operator import sub
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codebook import FIRST_CODE, OTHER_VALUE, Codes
from ...core.costs import one_hot
from ...core.counts import Floats, Labels, g_statistic, xlogx
from ...core.encoder import Encoder
from ...core.tokens import Tokens, as_floats
from ...evolution import DriftKind, Interval, ShareChange, ValueChange
from .fit import Fit
from .tallies import tally

_MOST_MOVES = 5
_SLOW = 128  # rows; a change found sooner than this is a step
_CLEAR_G = 12.0
_MISSED_ROWS = 6


def find_onset(scores: Floats) -> tuple[int, bool]:
    """How many of the last rows came after the change, and whether it was gradual.

    `scores` are the rows' log-likelihood ratios of "after" to "before".
    """
    n_after = int(np.add.accumulate(scores[::-1]).argmax()) + 1
    if n_after < _SLOW or len(scores) - n_after < _SLOW // 2:
        return n_after, False
    # Which explains the scores better: the best step, or the best ramp up to now?
    centred = np.cumsum(scores[::-1] - scores.mean())[:-1]
    n, lengths = len(scores), np.arange(1.0, len(scores))
    step = centred**2 / (lengths - lengths**2 / n)
    ramp = np.cumsum(centred) ** 2 / (np.cumsum(lengths**2) - np.cumsum(lengths) ** 2 / n)
    return (int(ramp.argmax()) + 1, True) if ramp.max() > step.max() else (n_after, False)


class Mixes:
    """The lanes' counts before and after a change, and their shares."""

    def __init__(self, before: NDArray[Any], after: NDArray[Any]) -> None:
        self.before, self.after = before, after
        earlier, later = before.tolist(), after.tolist()
        self.n_before, self.n_after = sum(earlier), sum(later)
        self.was: list[float] = [count / (self.n_before or 1) for count in earlier]
        self.now: list[float] = [count / self.n_after for count in later]
        self.rises: list[float] = list(map(sub, self.now, self.was))
        self.moved: float = sum(map(abs, self.rises)) / 2  # the share of the rows that changed lanes
        # By how much each lane adds to the evidence of a shift.
        surprises = [-abs(now**0.5 - was**0.5) for was, now in zip(self.was, self.now)]
        self._ranked = sorted(range(len(surprises)), key=surprises.__getitem__)

    @classmethod
    def of(cls, lanes: NDArray[Any], n_after: int, fit: Fit) -> Mixes:
        n_lanes = fit.n_lanes
        return cls(np.bincount(lanes[:-n_after], None, n_lanes), np.bincount(lanes[-n_after:], None, n_lanes))

    def changes(self, fit: Fit) -> tuple[ShareChange, ...]:
        ids, names = [*fit.ids, -1], fit.names
        lanes = [lane for lane in self._ranked[:_MOST_MOVES] if abs(self.rises[lane]) >= 0.01]
        return tuple([ShareChange(ids[i], self.was[i], self.now[i], names[i]) for i in lanes])

    def kind(self) -> DriftKind:
        lane = next(lane for lane in self._ranked if lane < len(self.now) - 1)  # the last is no cluster
        is_gone = not self.now[lane] and self.before[lane] * self.n_after >= _MISSED_ROWS * self.n_before
        return "vanished_cluster" if is_gone else "shares"


@dataclass(frozen=True, slots=True)
class Sides:
    """The rows around a change. The last `n_after` came after it."""

    fit: Fit
    encoder: Encoder
    codes: Codes
    lanes: Labels
    n_after: int
    tokens_after: Callable[[], Tokens]
    inflation: float

    def decode(self, code: int) -> tuple[Hashable, Any]:
        """A code's attribute and value. What the model has no name for yet is described from the new rows."""
        name, value = self.fit.codebook.decode(code)
        if value is OTHER_VALUE or isinstance(value, Interval):
            slot = self.encoder.slots.index(name)
            tokens = self.tokens_after()[self.codes[-self.n_after :, slot] == code, slot]
            distinct, counts = np.unique(tokens, return_counts=True)
            numbers = as_floats(tokens)
            if len(tokens) and counts.max() > (0.5 if value is OTHER_VALUE else 0.9) * len(tokens):
                value = self.encoder.attribute(name, distinct[[counts.argmax()]]).values[0]
            elif len(tokens) and not np.isnan(numbers).any():
                value = Interval(float(numbers.min()), float(numbers.max()))
        return name, value

    def mixes(self) -> Mixes:
        return Mixes.of(self.lanes, self.n_after, self.fit)

    def tallies(self, lanes: Labels, n_lanes: int) -> Floats:
        """The tallies of the rows before the change and after it, if the rows were in these lanes."""
        lanes = lanes.copy()
        lanes[-self.n_after :] += n_lanes
        return tally(self.codes, lanes, 2 * n_lanes, len(self.fit.codebook), float).reshape(2, n_lanes, -1)


def _attribute_g(fit: Fit, tallies: Floats) -> Floats:
    """For each lane and attribute, how far G between two tallies is above what chance gives."""
    both, apart = tallies[0] + tallies[1], xlogx(tallies)
    cells = apart[0] + apart[1] - xlogx(both)
    return 2 * (np.add.reduceat(cells - np.sign(both), fit.codebook.starts, 1) + (1 - cells[:, :1]))  # type: ignore[no-any-return]


def _top_values(
    sides: Sides, tallies: Floats, ranked: list[tuple[int, int]], named: bool
) -> list[ValueChange]:
    """For each lane and attribute, the value that rose most. For the first, also the one that fell most."""
    fit = sides.fit
    changes: list[ValueChange] = []
    shares = tallies / np.maximum(tallies[..., :1], 1)
    rises = shares[1] - shares[0]
    for lane, attribute in ranked:
        start = fit.codebook.starts.item(attribute)
        own = rises[lane, start : start + fit.codebook.attributes[attribute].n_codes].tolist()
        for pick in (max, min) if named and not changes else (max,):
            code = start + own.index(pick(own))
            cluster = fit.ids[lane] if named and len(fit.ids) > 1 else None
            was, now = shares[:, lane, code].tolist()
            changes.append(ValueChange(*sides.decode(code), was, now, cluster))
    return changes[:_MOST_MOVES]


def value_changes(sides: Sides) -> tuple[ValueChange, ...]:
    """The values whose share of all rows moved most."""
    if not sides.fit.codebook.attributes:
        return ()
    tallies = sides.tallies(np.zeros(len(sides.lanes), np.intp), 1)
    scores = _attribute_g(sides.fit, tallies)[0].tolist()
    best = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)[:3]
    return tuple(_top_values(sides, tallies, [(0, a) for a in best if scores[a] > 2], named=False))


def content_change(sides: Sides, *, of_misfits: bool) -> tuple[DriftKind, tuple[ValueChange, ...]]:
    """The kind of a change in the rows themselves: one within clusters, or a rise of rows that fit none."""
    fit, k = sides.fit, len(sides.fit.ids)
    if not fit.codebook.attributes:
        return "attribute", ()
    misfits = np.flatnonzero(sides.lanes == k)
    nearest = sides.lanes.copy()
    nearest[misfits] = fit.costs_of(sides.codes[misfits])[:, :k].argmin(axis=1)
    before, after = tallies = sides.tallies(nearest, k)
    scores = _attribute_g(fit, tallies) / sides.inflation
    by_attribute = np.maximum(scores - 2, 0).sum(axis=0)
    changed = np.flatnonzero(
        by_attribute > max(0.25 * by_attribute.max(), min(_CLEAR_G, 0.99 * by_attribute.max()))
    )
    changed = changed[np.argsort(-by_attribute[changed], kind="stable")]
    ranked = [(int(scores[:, a].argmax()), a) for a in changed[:_MOST_MOVES].tolist()]

    # If the values are as common as ever, they have only been combined anew.
    is_after = np.arange(len(nearest)) >= len(nearest) - sides.n_after
    odd = np.flatnonzero(is_after & (sides.lanes == k)) if of_misfits else np.flatnonzero(is_after)
    odd_counts = tally(sides.codes[odd], np.zeros(len(odd), np.intp), 1, len(fit.codebook), float)
    overall = _attribute_g(fit, np.array([before.sum(axis=0)[None], odd_counts]))[0] / sides.inflation
    if len(changed) and overall[changed].mean() < min(3, 0.25 * by_attribute[changed].mean()) and k > 1:
        return "dependence", _pair_changes(sides, before, after, ranked)
    if len(changed) <= max(1, len(by_attribute) // 5) or (
        not of_misfits and not (is_after & (sides.lanes == k)).any()
    ):
        return "attribute", tuple(_top_values(sides, tallies, ranked, named=True))
    return "new_cluster", value_changes(sides)


def _pair_changes(
    sides: Sides, before: Floats, after: Floats, ranked: list[tuple[int, int]]
) -> tuple[ValueChange, ...]:
    """For each attribute that changed within a cluster, the value of another that it has most parted from."""
    codebook, changes = sides.fit.codebook, []
    old_rows, new_rows = (one_hot(part, len(codebook)) for part in np.split(sides.codes, [-sides.n_after]))
    for lane, attribute in ranked:
        moves = after[lane] / max(after[lane, 0], 1) - before[lane] / max(before[lane, 0], 1)
        code = int(np.where(codebook.owners == attribute, moves, np.inf).argmin())
        old, new = (_split_by(rows, code) for rows in (old_rows, new_rows))
        scores = g_statistic(old, new) * (codebook.owners != attribute)
        given = FIRST_CODE + int(scores[FIRST_CODE:].argmax())
        was, now = (float(table[given, 0] / max(table[given].sum(), 1)) for table in (old, new))
        changes.append(ValueChange(*codebook.decode(code), was, now, given=codebook.decode(given)))
    return tuple(changes)


def _split_by(rows: Any, code: int) -> NDArray[np.float64]:
    """For each code, how many of its rows hold `code`, and how many don't."""
    holds = rows @ (np.arange(rows.shape[1]) == code).astype(np.float32)
    return (rows.T @ np.column_stack([holds, 1 - holds])).astype(np.float64)  # type: ignore[no-any-return]
