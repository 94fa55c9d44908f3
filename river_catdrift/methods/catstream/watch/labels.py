"""The signals that depend on the clusters: a row's label, its fit, and whether each value is odd in its cluster."""

from __future__ import annotations

import numpy as np

from ....core.counts import Floats, Labels
from ....core.tokens import of_numbers
from ..parameters import LEAST_SHIFT, ODD_NATS
from ..states import Fit
from ..states.fitting import coded
from .columns import Columns
from .layout import CATEGORY, FIRST_SLOT, FIT, IGNORED, LABEL, MEAN, ODD, REPEAT, RING, VISIT
from .reading import Reading
from .signals import Signals

_SAME_LABELS = 0.98
_MOSTLY_REPEATS = 0.5  # of the rows, at most, differ from the one before


def adopt(columns: Columns, fit: Fit) -> None:
    """Judge the rows in the ring by a new fit, and learn anew the signals that depend on it."""
    columns.follow_slots()
    board, codebook = columns.board, fit.codebook
    columns.is_odd = np.zeros(fit.costs.shape, bool)
    if len(codebook.attributes):
        usual = np.minimum.reduceat(fit.costs, codebook.starts, axis=1)[:, codebook.owners]
        columns.is_odd = np.ascontiguousarray((fit.costs > usual + ODD_NATS) & (codebook.owners >= 0))
    places, old_ids, columns.ids = np.arange(board.oldest, board.n_rows) % RING, columns.ids, list(fit.ids)
    if not fit.ids:
        return
    codes = coded(board.ring[places, FIRST_SLOT:], columns.encoder, list(range(len(columns.slots))))
    lanes, leads = fit.verdicts(fit.costs_of(codes))
    labels, visits = of_numbers(lanes), _visits(lanes, leads)
    is_same = old_ids == fit.ids and np.mean(board.ring[places, LABEL] == labels) >= _SAME_LABELS
    board.ring[places, LABEL], board.ring[places, VISIT] = labels, of_numbers(visits)
    board.ring[places, FIT] = of_numbers(leads)
    board.odd[places, FIRST_SLOT:] = columns.is_odd[lanes[:, None], codes]

    start, values = (
        max(columns.tracks[FIT].calm_from, board.oldest),
        of_numbers(np.append(range(fit.n_lanes), REPEAT)),
    )
    fresh = 1 - np.count_nonzero(visits == REPEAT) / max(len(visits), 1)
    readings = {FIT: Reading(MEAN), LABEL: Reading(CATEGORY, values[:-1], least=LEAST_SHIFT)}
    if fresh <= _MOSTLY_REPEATS and len(fit.ids) > 1:
        readings[VISIT] = Reading(CATEGORY, values, least=LEAST_SHIFT * fresh)
    elif columns.kind(VISIT) != IGNORED:
        board.put(Signals.none(VISIT, IGNORED))
    due = [c for c in readings if columns.kind(c) == IGNORED or (c != FIT and not is_same)]
    board.put(*(columns.lay_out(c, readings[c], start) for c in due))
    restart_clusters(columns, start, keep_labels=True)


def restart_clusters(columns: Columns, start: int, *, keep_labels: bool = False) -> None:
    """Learn the labels, the fit and the odd values afresh from the rows since `start`."""
    if not columns.ids:
        return
    board, start = columns.board, max(start, columns.board.oldest)
    everything, restarted = board.all, [FIT] if keep_labels else [FIT, LABEL, VISIT]
    for track in (columns.tracks[c] for c in restarted):
        track.learned_from, track.calm_from = start, max(track.calm_from, start)
    fresh, is_odd = board.replay(everything.blank_copy(start), start), everything.signals["role"] == ODD
    fresh.signals["muted_until"][is_odd] = everything.signals["muted_until"][is_odd]
    places = np.append(np.flatnonzero(is_odd), everything.places(restarted))
    everything.overwrite(places, fresh.signals.take(places), fresh.table.take(places, axis=1))
    columns.measure_stickiness()


def _visits(lanes: Labels, leads: Floats) -> Floats:
    visits = lanes.astype(float)
    visits[1:][(lanes[1:] == lanes[:-1]) & (leads[1:] == leads[:-1])] = REPEAT
    return visits
