"""How a column of numbers is cut into levels and fine bins."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import compiled
from ....core.counts import Floats, Labels
from ....core.state import stored
from .. import parameters as p
from .numbers import Numbers

NEIGHBOURS = 8  # steps or values, of which fewer say nothing
MOST_BINS = 48
_LARGEST = sys.float_info.max


@stored("bins")
@dataclass(frozen=True, slots=True)
class Bins:
    """Bins with their levels, which are stretches of the number line that clear gaps part.

    Attributes
    ----------
    levels
        For each bin, the first bin of its level. An empty bin between or beyond the levels is one of its own.
    places
        Each bin's middle in standard deviations, or NaN if only its level counts.
    weight
        How much the place counts: 0 for a number that only wanders, and 1 for one that jumps.
    """

    edges: Floats
    levels: Labels
    places: Floats
    weight: float

    def spans(self, distinct: Floats) -> Floats:
        """The lowest and highest of these sorted numbers in each bin, or NaN."""
        bounds = np.empty((len(self.levels), 2), np.intp)
        bounds[1:, 0] = bounds[:-1, 1] = distinct.searchsorted(self.edges)
        bounds[0, 0], bounds[-1, 1] = 0, len(distinct)
        spans = distinct.take(bounds - (0, 1), mode="clip")
        spans[bounds[:, 0] == bounds[:, 1]] = np.nan
        return spans


class Scale:
    """Numbers in standard deviations, after their long tails have been drawn in. No unit or offset changes it."""

    def __init__(self, numbers: Floats, weights: NDArray[Any]) -> None:
        self.unit = float(np.abs(numbers).max()) or 1.0  # so that nothing overflows
        numbers, shares = numbers / self.unit, weights / weights.sum(dtype=float)
        order = numbers.argsort()
        self.middle = numbers[order[shares[order].cumsum().searchsorted(0.5)]]
        self.width = 3 * (np.abs(numbers - self.middle) * shares).sum() or 1.0
        drawn_in = np.arcsinh((numbers - self.middle) / self.width)
        self.deviation = (((drawn_in - (drawn_in * shares).sum()) ** 2 * shares).sum()) ** 0.5 or 1.0

    def place(self, numbers: Floats) -> Floats:
        return np.arcsinh((numbers / self.unit - self.middle) / self.width) / self.deviation  # type: ignore[no-any-return]

    def number(self, places: Floats) -> Floats:
        return (np.sinh(places * self.deviation) * self.width + self.middle) * self.unit  # type: ignore[no-any-return]


def fine_bins(numbers: Numbers, scale: Scale, places: Floats, weight: float, jump: Floats) -> Bins:
    """Bins of equal width. The distinct numbers have these `places`, and `motion` gave the rest."""
    distinct, first, last = numbers.distinct, float(places[0]), float(places[-1])
    if len(cuts := _clear_gaps(distinct / scale.unit, numbers.counts)):
        # A sparse sample of a wandering number has gaps too, but none that it could jump, nor one that fills its range.
        gaps = places[cuts] - places[cuts - 1]
        cuts = cuts[(gaps <= np.diff(scale.place(jump))[0] * (1 + 1e-9)) | (2 * gaps > last - first)]
    ends, step = _ends(distinct, cuts, 2 - weight), max(p.BIN_WIDTH, (last - first) / MOST_BINS)
    grid = scale.number(np.arange(first + step / 2, last + step, step))
    edges = np.array(sorted({*ends.tolist(), *grid[ends.searchsorted(grid) % 2 == 1].tolist()}))
    levels, is_inside = _levels(edges, ends)
    around = np.minimum(np.maximum(scale.place(edges), first - 2 * step), last + 2 * step)
    middles = np.empty(len(levels))
    middles[1:-1] = (around[1:] + around[:-1]) / 2
    middles[~is_inside] = middles[0] = middles[-1] = np.nan
    return Bins(edges, levels, middles, float(weight))


def near_bins(distinct: Floats) -> Bins | None:
    """For a number with few values, a bin for each group of near ones: 229 volts is no other state than 230.

    Small whole numbers need none, since nothing is near them.
    """
    sizes = np.abs(distinct)
    if not len(distinct) or ((distinct == np.rint(distinct)) & (sizes * p.NEAR < 1)).all():
        return None
    cuts = np.flatnonzero(np.diff(distinct) > p.NEAR * np.maximum(sizes[1:], sizes[:-1])) + 1
    edges = np.unique(ends := _ends(distinct, cuts, 0))
    return Bins(edges, _levels(edges, ends)[0], np.full(len(edges) + 1, np.nan), 0.0)


def _clear_gaps(distinct: Floats, counts: NDArray[Any]) -> Labels:
    """The places of the numbers that have a clear gap below them: many rows lie within half its width of it."""
    totals, cuts = np.zeros(len(counts) + 1, np.intp), np.empty(len(counts), np.intp)
    counts.cumsum(out=totals[1:])
    cuts = cuts[: _dense_gaps(distinct, totals, cuts)]
    # Readings come in clumps, so a gap must also be wider than the middle 80% of the level on each side.
    while len(cuts):
        ends = totals[np.concatenate([[0], cuts, [len(distinct)]])]
        low, high = (distinct[totals[1:].searchsorted(ends[:-1] + q * np.diff(ends))] for q in (0.1, 0.9))
        is_wide = distinct[cuts] - distinct[cuts - 1] > np.maximum((high - low)[:-1], (high - low)[1:])
        if is_wide.all():
            break
        cuts = cuts[is_wide]
    return cuts


@compiled
def _dense_gaps(distinct: Floats, totals: Labels, cuts: Labels) -> int:
    n_cuts, fewest = 0, max(totals[-1] / 16, 2 * NEIGHBOURS)
    for above in range(1, len(distinct)):
        reach, start, stop = (distinct[above] - distinct[above - 1]) / 2, above - 1, above + 1
        while start > 0 and distinct[start - 1] >= distinct[above - 1] - reach:
            start -= 1
        while stop < len(distinct) and distinct[stop] <= distinct[above] + reach:
            stop += 1
        n_below, n_above = totals[above] - totals[start], totals[stop] - totals[above]
        if n_below + n_above >= fewest and stop - start >= NEIGHBOURS and min(n_below, n_above) >= p.SMALLEST:
            cuts[n_cuts], n_cuts = above, n_cuts + 1
    return n_cuts


def _ends(distinct: Floats, cuts: Labels, room: float) -> Floats:
    """Where each level starts and stops. It reaches `room` times its own width further, or to what is near."""
    ends = []
    for start, stop in pairwise([0, *cuts.tolist(), len(distinct)]):
        low, high = distinct.item(start), distinct.item(stop - 1)
        reach = max(room and room * (high - low) * (0.5 + 4 / (stop - start)), p.NEAR * max(-low, high))
        below = min(reach, low / 3 - distinct.item(start - 1) / 3) if start else reach
        above = min(reach, distinct.item(stop) / 3 - high / 3) if stop < len(distinct) else reach
        # A reach can overflow.
        ends += [max(low - below, -_LARGEST), min(math.nextafter(high + above, math.inf), _LARGEST)]
    return np.array(ends)


def _levels(edges: Floats, ends: Floats) -> tuple[Labels, NDArray[np.bool_]]:
    """Each bin's level, and whether that holds numbers."""
    stretches = np.zeros(len(edges) + 1, np.intp)
    stretches[1:] = ends.searchsorted(edges, "right")
    return stretches.searchsorted(stretches), stretches % 2 == 1
