"""What a change did to the clusters' shares, to values within clusters, and to values that go together."""

from __future__ import annotations

import math
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.counts import g_statistic, median
from ....core.tokens import MISSING, as_floats
from ....core.values import Interval
from ....evolution import Finding, ShareChange, ValueChange
from ..parameters import SUPPORT
from ..states import Fit
from .change import Change
from .columns import Columns
from .layout import CATEGORY, LABEL, MEASURE, ODD, TICK, VALUE

_SUSPECTS, _MOST_SUSPECTS, _MOST_VALUES = 4, 64, 48
_HABITS = 32  # the pairs of values that went together most clearly
_WITHIN = 0.7  # of a value's gain must be in one cluster, for the change to be that cluster's


def have_shares_moved(columns: Columns, start: int, onset: int) -> bool:
    """Whether the labels since `onset` differ from those since `start`, taken together or one by one."""
    start = max(start, columns.board.oldest)
    if not columns.ids or onset - start < TICK:
        return False
    lanes = as_floats(columns.board.tokens(LABEL, start)).astype(np.intp)
    before, after = (
        np.bincount(part, minlength=len(columns.ids) + 1) for part in np.split(lanes, [onset - start])
    )
    singly = g_statistic(*(np.stack([part, part.sum() - part], axis=1) for part in (before, after))).max()
    together = g_statistic(before, after) - 1.5 * (np.count_nonzero(before + after) - 2)
    return bool(max(singly, together) >= SUPPORT * (1 + 2 * columns.signals(LABEL)["stickiness"][0]))


def share_changes(columns: Columns, fit: Fit, onset: int) -> tuple[ShareChange, ...]:
    """The clusters whose shares moved, the clearest first."""
    if not fit.ids:
        return ()
    history, n_rows = columns.history(LABEL), columns.board.n_rows
    first, onset = int(history.edges[0]), history.edge_from(onset)
    if not first < onset < n_rows:
        return ()
    is_lane = columns.signals(LABEL)["role"] == VALUE
    before, after = history.mean(first, onset)[is_lane], history.mean(onset, n_rows)[is_lane]
    moved, ids = np.abs(np.arcsin(after**0.5) - np.arcsin(before**0.5)), [*fit.ids, -1]
    return tuple(
        ShareChange(ids[lane], float(before[lane]), float(after[lane]), fit.names[lane])
        for lane in np.argsort(-moved, kind="stable").tolist()
        if moved[lane] > moved.max() / 4
    )


def value_changes(columns: Columns, c: int, found: Finding) -> list[ValueChange]:
    """The value of a column that gained most, and the one that lost most. They may belong to one cluster."""
    board, start = columns.board, found.after_rows[0]
    first = max(columns.tracks[c].calm_from, board.oldest)
    if found.given is not None or start <= first:
        is_share = found.what in ("share", "new value", "missing")
        return [
            ValueChange(found.attribute, found.value, found.before, found.after, given=found.given)
        ] * is_share
    values, holds = _indicators(columns, c, first, start - first)
    before, after = holds[: start - first], holds[start - first :]
    gains = after.mean(axis=0) - before.mean(axis=0)
    rise, fall, cluster = int(gains.argmax()), int(gains.argmin()), None
    if len(columns.ids) > 1:
        lanes = np.eye(len(columns.ids) + 1)[as_floats(board.tokens(LABEL, first)).astype(np.intp)]
        was, now = lanes[: start - first], lanes[start - first :]
        expected = was.T @ before / np.maximum(was.sum(axis=0), 1)[:, None] * now.sum(axis=0)[:, None]
        excess = (now.T @ after - expected)[:-1] * (was.sum(axis=0) >= TICK)[:-1, None]
        lane, gained = (int(place) for place in np.unravel_index(excess.argmax(), excess.shape))
        others = excess[:, gained].sum() - excess[lane, gained]
        is_within = excess[lane, gained] > max(gains[rise] * len(after) / 2, others / (1 - _WITHIN))
        if is_within and len(now) - now[:, lane].sum() >= TICK // 2:
            before, after, cluster = before[was[:, lane] > 0], after[now[:, lane] > 0], columns.ids[lane]
            rise, fall = gained, int(excess[lane].argmin())
    return [
        ValueChange(
            found.attribute, values[v], float(before[:, v].mean()), float(after[:, v].mean()), cluster
        )
        for v in dict.fromkeys((rise, fall))
    ]


def broken_pair(change: Change, *, is_misfit: bool) -> tuple[int, Finding, float] | None:
    """A value that goes with another column's differently now, in a column whose values have become odd."""
    columns, board, onset = change.columns, change.columns.board, change.onset
    first = max(columns.tracks[LABEL].calm_from, board.oldest)
    usable = [c for c in columns.watched() if columns.kind(c) in (CATEGORY, MEASURE)]
    oddness, moved = (change.by_column(role) for role in (ODD, VALUE))
    if onset - first < 4 * TICK or len(usable) < 2:
        return None
    parts = {c: _indicators(columns, c, first, onset - first) for c in usable}
    owners = np.repeat(usable, [len(values) for values, _ in parts.values()])
    values, holds = (
        [v for some, _ in parts.values() for v in some],
        np.hstack([some for _, some in parts.values()]),
    )
    # If the rows fit far worse, that is the evidence, and any broken habit will do as its clearest example.
    by_suspicion = sorted(usable, key=lambda c: -oddness[c] - moved[c])
    suspects = np.flatnonzero(np.isin(owners, by_suspicion[: _MOST_SUSPECTS if is_misfit else _SUSPECTS]))
    tables = []
    for rows in (holds[: onset - first], holds[onset - first :]):
        both = rows[:, suspects].T.astype(np.float32) @ rows.astype(np.float32)
        tables.append(np.stack([both, rows.sum(axis=0) - both], axis=-1).astype(float))
    shares = [table[..., 0] / np.maximum(table.sum(axis=-1), 1) for table in tables]
    is_pair = (owners[suspects, None] != owners) & (tables[1].sum(axis=-1) >= TICK)
    bars = np.full(is_pair.shape, SUPPORT + 2 * math.log(is_pair.size))
    if is_misfit:
        overall = holds[: onset - first, suspects].mean(axis=0)[:, None]
        habits = (
            is_pair * (shares[0] - overall) ** 2 * tables[0].sum(axis=-1) / (overall * (1 - overall) + 0.01)
        )
        bars[(habits >= np.sort(habits, axis=None)[-_HABITS:][0]) & (habits > SUPPORT)] = 0.75 * SUPPORT
    scores = g_statistic(*tables) * is_pair
    # "It no longer goes with" is plainer than its mirror image. Of two columns, blame one whose own shares moved.
    ranks = (
        scores * np.where(shares[1] < shares[0], 1.5, 1) * (1 + moved[owners[suspects], None] / SUPPORT * 2)
    )
    row, given = np.unravel_index((ranks * (scores >= bars)).argmax(), scores.shape)
    c, other = int(owners[suspects[row]]), int(owners[given])
    swing = board.all.take([c, other]).longest_swings().max()
    if scores[row, given] / swing / (1 + 2 * (columns.kind(c) == MEASURE)) < bars[row, given]:
        return None
    found = Finding(
        attribute=columns.name(c),
        what="share",
        value=values[suspects[row]],
        given=(columns.name(other), values[given]),
        before=float(shares[0][row, given]),
        after=float(shares[1][row, given]),
        before_rows=(first, onset),
        after_rows=(onset, board.n_rows),
    )
    return c, found, float(scores[row, given])


def _indicators(columns: Columns, c: int, start: int, n_before: int) -> tuple[list[Any], NDArray[np.bool_]]:
    """A column's commonest values, or a number's two halves, and which of the rows since `start` hold each."""
    tokens = columns.board.tokens(c, start)
    numbers = as_floats(tokens)
    is_number = np.isfinite(numbers) & (columns.kind(c) >= MEASURE)
    distinct, counts = np.unique(tokens[~is_number], return_counts=True)
    if len(distinct) > _MOST_VALUES:
        late = np.isin(distinct, tokens[n_before:]) * len(tokens) * (columns.kind(c) == CATEGORY)
        distinct = distinct[np.sort(np.argsort(-counts - late, kind="stable")[:_MOST_VALUES])]
    values = columns.encoder.attribute(columns.name(c), distinct).values
    values, holds = (
        [None if t == MISSING else v for t, v in zip(distinct.tolist(), values)],
        [tokens == t for t in distinct],
    )
    if is_number.any():
        parts = [part[np.isfinite(part)] for part in (numbers[:n_before], numbers[n_before:])]
        middle = fmean(median(part) for part in parts if len(part))
        for half in (is_number & (numbers <= middle), is_number & (numbers > middle)):
            if half.any():
                values.append(Interval(float(numbers[half].min()), float(numbers[half].max())))
                holds.append(half)
    return values, np.array(holds).T
