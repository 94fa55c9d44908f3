"""The states of a stream that has only a handful of distinct rows, in no order.

To a mixture, a door that is open or shut at random is one state with one coin in it. A person sees two.
"""

from __future__ import annotations

import numpy as np

from ....core.codebook import Attribute, Codebook
from ....core.counts import Labels, cross_table
from ....core.tokens import as_floats
from .. import parameters as p
from .hmm import Sequence


def plain_states(rows: Sequence, labels: Labels, codebook: Codebook) -> Labels:
    """A state for each distinct row, if the stream is of that kind and they only refine `labels`."""
    layout = rows.layout
    n_levels = layout.by_attribute(layout.by_level(rows.totals)[0] > 0)[rows.attributes]
    if not 0 < np.count_nonzero(n_levels > 1) < p.FEW_STATES:
        return labels
    is_scale = np.array([_is_scale(codebook.attributes[column]) for column in rows.attributes])
    is_plain = (n_levels > 1) & (n_levels <= p.FEW_STATES) & ~is_scale
    # Beside an attribute that lasts, one that flickers is noise. So are several beside other noise.
    if is_plain.sum() != 1 and (not is_plain.all() or rows.persistence.max() > p.LASTING_WORTH):
        return labels
    distinct = np.zeros(len(rows), np.intp)
    for column in layout.levels[rows.codes.T[is_plain]]:
        distinct = np.unique(distinct * len(layout.levels) + column, return_inverse=True)[1]
    if distinct.max() >= p.FEW_STATES:
        return labels
    shared = cross_table(distinct, labels, distinct.max() + 1, labels.max() + 1, rows.weights)
    return distinct if shared.max(axis=1).sum() >= p.OWN * shared.sum() else labels


def _is_scale(attribute: Attribute) -> bool:
    """Whether its values are three or more numbers at even steps, as a jittering reading's are."""
    numbers = as_floats(attribute.tokens)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(np.sort(numbers[np.isfinite(numbers)]))
        return len(steps) > 1 and bool(steps.max() < 1.5 * steps.min())
