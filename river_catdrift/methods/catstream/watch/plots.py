"""A finding's figure over the rows before an alarm, in a few dozen points."""

from __future__ import annotations

import numpy as np

from ....core.tokens import MISSING, as_floats
from ....core.values import Interval
from ....evolution import Finding, Plot
from .change import Move, place_of
from .columns import Columns
from .explain import measuring
from .layout import GAP, LEVEL, MEASURE, RING, VALUE

_POINTS_BEFORE, _POINTS_AFTER = 32, 16
_CONTEXT, _FEWEST_BEFORE = 4, 128  # times as many rows before the onset as after it, and rows at least


def plot_of(columns: Columns, c: int, move: Move, found: Finding) -> Plot:
    board, kind, onset = columns.board, columns.kind(c), found.after_rows[0]
    n_before = RING if found.usual else max(_CONTEXT * (board.n_rows - onset), _FEWEST_BEFORE)
    since = max(onset - n_before, min(columns.tracks[c].calm_from, onset - 1), board.oldest * (c == GAP))
    history, latest = board.history([c], since), board.tokens(c, max(onset, board.oldest))
    role, key = measuring(kind, move, latest[latest != MISSING], in_ring=found.before_rows[0] >= board.oldest)
    measure = found.what
    if measure == "stuck" and kind == MEASURE:  # a flat line says it best
        role, key, measure = LEVEL, 0, "level"

    s = place_of(history.signals, role, key)
    if s is None or (measure == "level" and since >= board.oldest) or c == GAP:  # the ring shows gaps too
        history = history.part(slice(None), board.oldest)
        tokens = board.tokens(c, int(history.edges[0]))
        sums, origin, unit = (tokens == key) * 1.0 if role == VALUE else as_floats(tokens), 0.0, 1.0
    else:
        sums, (origin, unit) = history.sums[:, s].astype(float), history.signals[s][["origin", "unit"]].item()
    edges = history.edges
    wanted = np.append(
        np.linspace(edges[0], onset, _POINTS_BEFORE, endpoint=False),
        np.linspace(onset, edges[-1], _POINTS_AFTER, endpoint=False),
    )
    firsts = np.unique(edges.searchsorted(wanted, "right").clip(1) - 1)
    is_known = np.isfinite(sums)
    totals, sizes = (np.add.reduceat(np.where(is_known, part, 0), firsts) for part in (sums, np.diff(edges)))
    rows, values = edges[firsts], origin + unit * totals / sizes
    earlier = values[(rows < onset) & np.isfinite(values)]
    usual = found.usual or (Interval(float(earlier.min()), float(earlier.max())) if len(earlier) else None)
    first_time, last_time = board.time_of(int(rows[0])), board.time_of(board.n_rows - 1)
    return Plot(
        attribute=found.attribute,
        measure=measure,
        usual=usual,
        times=None if first_time is None or last_time is None else (first_time, last_time),
        points=Plot.packed(rows.tolist(), values.tolist()),
    )
