"""What a change did to the clusters' shares, and to values within clusters."""

from __future__ import annotations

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
from .columns import Columns
from .layout import CATEGORY, LABEL, MEASURE, TICK, VALUE, VISIT

_MOST_VALUES = 48
_MISSED_ROWS = 3
_WITHIN = 0.7  # of a value's gain must be in one cluster, for the change to be that cluster's


def have_shares_moved(columns: Columns, start: int, onset: int) -> bool:
    """Whether the labels since `onset` differ from those since `start`, taken together or one by one."""
    start = max(start, columns.board.oldest)
    if not columns.ids or onset - start < TICK:
        return False
    c = VISIT if columns.kind(VISIT) == CATEGORY else LABEL
    lanes = as_floats(columns.board.tokens(c, start)).astype(np.intp).clip(max=len(columns.ids) + 1)
    before, after = (
        np.bincount(part, minlength=len(columns.ids) + 2)
        for part in (lanes[: onset - start], lanes[onset - start :])
    )
    singly = g_statistic(*(np.stack([part, part.sum() - part], axis=1) for part in (before, after))).max()
    together = g_statistic(before, after) - 1.5 * (np.count_nonzero(before + after) - 2)
    return bool(max(singly, together) >= SUPPORT * (1 + 2 * columns.signals(c)["stickiness"][0]))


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
    # A few rows can show that a cluster has come, but not that one has gone.
    is_shown = (after > before) | (before > 0.9) | ((n_rows - onset) * (before - after) >= _MISSED_ROWS)
    return tuple(
        ShareChange(ids[lane], float(before[lane]), float(after[lane]), fit.names[lane])
        for lane in np.argsort(-moved, kind="stable").tolist()
        if moved[lane] > moved.max() / 4 and is_shown[lane]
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
    values, holds = indicators(columns, c, first, start - first)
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


def indicators(columns: Columns, c: int, start: int, n_before: int) -> tuple[list[Any], NDArray[np.bool_]]:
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
