"""How a column of numbers is cut into levels and fine bins, and how much its place within them counts."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Floats, Labels
from .. import parameters as p

_NEIGHBOURS = 8  # steps or values, of which fewer say nothing
_MOST_BINS = 48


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
        bounds = np.concatenate([[0], distinct.searchsorted(self.edges), [len(distinct)]])
        spans = distinct.take(np.column_stack([bounds[:-1], bounds[1:] - 1]), mode="clip")
        spans[bounds[:-1] == bounds[1:]] = np.nan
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


def motion(
    numbers: Floats, weights: NDArray[Any], runs: Labels, known: Floats, scale: Scale
) -> tuple[float, Floats]:
    """How much a number's place counts, and its most telling jump so far as (from, to). The last was `known`.

    Where a smooth number happens to be is no state. It counts if it often takes large steps, or if it dwells on
    both sides of a valley that it has jumped over or keeps crossing.
    """
    places, is_step = scale.place(numbers), runs[3:] == runs[:-3]
    # A step counts only as far as the rows on either side of it bear it out, so a lone spike is none.
    inner, outer = np.abs(places[2:-1] - places[1:-2]), np.abs(places[3:] - places[:-3])
    # Nor is the least step that the number can take.
    grain = 1.5 * np.diff(np.unique(numbers / scale.unit)).min()
    is_least = np.abs(np.diff(numbers / scale.unit))[1:-1] < grain
    if len(sizes := np.where(is_least, 0, np.minimum(inner, outer))[is_step]) < _NEIGHBOURS:
        return 1.0, np.array([numbers.min(), numbers.max()])
    rows = np.flatnonzero(is_step)[_largest(sizes)]
    ends = rows[:, None] + np.where((inner <= outer)[rows, None], [1, 2], [0, 3])
    jumps = np.vstack([known, np.sort(numbers[ends])])
    low, high = scale.place(jumps).T
    middles, depths = _valleys(places, weights, grain / scale.width / scale.deviation)
    is_over = ((low[:, None] < middles) & (middles < high[:, None]) & (depths > p.VALLEY)).any(axis=1)
    if (is_over := is_over & (high - low > p.JUMP / 2)).any():
        return 1.0, jumps[np.argmax((high - low) * is_over)]
    valley, jump = middles[depths.argmax()], jumps[np.argmax(high - low)]
    n_crossings = np.count_nonzero(np.diff(places[np.abs(places - valley) > 2 * p.BIN_WIDTH] > valley))
    if depths.max() > p.VALLEY**2 and n_crossings >= p.CROSSINGS:
        return 1.0, jump
    large = np.sort(sizes)[-2 - len(sizes) // 50]
    return min(float(large) / p.JUMP, 1.0) ** 2, jump


def _largest(sizes: Floats) -> Labels:
    """The places of the largest few, in that order, and the earliest among equals."""
    some = np.flatnonzero(sizes >= np.partition(sizes, -_NEIGHBOURS)[-_NEIGHBOURS])
    return some[np.argsort(-sizes[some], kind="stable")[:_NEIGHBOURS]]


def _valleys(places: Floats, weights: NDArray[Any], grain: float) -> tuple[Floats, Floats]:
    """Places along the line, and how many times as dense the numbers lie somewhere on each side of each."""
    low, width = places.min(), max(p.BIN_WIDTH, np.ptp(places) / _MOST_BINS, grain)
    counts = np.bincount(((places - low) / width).astype(np.intp), weights) * (len(places) / weights.sum())
    counts = np.convolve(counts, [1, 1])
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return low + np.arange(len(counts)) * width, peaks / (counts + p.STRETCH)


def fine_bins(distinct: Floats, counts: NDArray[Any], weight: float, jump: Floats, scale: Scale) -> Bins:
    """Bins of equal width for sorted, distinct numbers, which have this `motion`."""
    places = scale.place(distinct)
    cuts = _clear_gaps(distinct / scale.unit, counts)
    # A sparse sample of a wandering number has gaps too, but none that it could jump, nor one that fills its range.
    gaps = places[cuts] - places[cuts - 1]
    cuts = cuts[(gaps <= np.diff(scale.place(jump))[0] * (1 + 1e-9)) | (2 * gaps > places[-1] - places[0])]
    ends = _ends(distinct, cuts, 2 - weight)
    step = max(p.BIN_WIDTH, (places[-1] - places[0]) / _MOST_BINS)
    grid = scale.number(np.arange(places[0] + step / 2, places[-1] + step, step))
    edges = np.unique(np.concatenate([ends, grid[ends.searchsorted(grid) % 2 == 1]]))
    levels, is_inside = _levels(edges, ends)
    around = scale.place(edges).clip(places[0] - 2 * step, places[-1] + 2 * step)
    middles = np.concatenate([[np.nan], (around[1:] + around[:-1]) / 2, [np.nan]])
    return Bins(edges, levels, np.where(is_inside, middles, np.nan), float(weight))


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
    above, reach, totals = np.arange(1, len(distinct)), np.diff(distinct) / 2, np.append(0, counts.cumsum())
    start, stop = (
        distinct.searchsorted(distinct[:-1] - reach),
        distinct.searchsorted(distinct[1:] + reach, "right"),
    )
    n_below, n_above = totals[above] - totals[start], totals[stop] - totals[above]
    is_dense = (n_below + n_above >= max(totals[-1] / 16, 2 * _NEIGHBOURS)) & (stop - start >= _NEIGHBOURS)
    cuts = np.flatnonzero(is_dense & (np.minimum(n_below, n_above) >= p.SMALLEST)) + 1
    # Readings come in clumps, so a gap must also be wider than the middle 80% of the level on each side.
    while len(cuts):
        ends = totals[np.concatenate([[0], cuts, [len(distinct)]])]
        low, high = (distinct[totals[1:].searchsorted(ends[:-1] + q * np.diff(ends))] for q in (0.1, 0.9))
        is_wide = 2 * reach[cuts - 1] > np.maximum((high - low)[:-1], (high - low)[1:])
        if is_wide.all():
            break
        cuts = cuts[is_wide]
    return cuts


def _ends(distinct: Floats, cuts: Labels, room: float) -> Floats:
    """Where each level starts and stops. It reaches `room` times its own width further, or to what is near."""
    ends = []
    for start, stop in pairwise([0, *cuts.tolist(), len(distinct)]):
        low, high = distinct[start], distinct[stop - 1]
        reach = max(room and room * (high - low) * (0.5 + 4 / (stop - start)), p.NEAR * max(-low, high))
        below = min(reach, low / 3 - distinct[start - 1] / 3) if start else reach
        above = min(reach, distinct[stop] / 3 - high / 3) if stop < len(distinct) else reach
        ends += [low - below, np.nextafter(high + above, np.inf)]
    return np.array(ends).clip(-sys.float_info.max, sys.float_info.max)  # a reach can overflow


def _levels(edges: Floats, ends: Floats) -> tuple[Labels, NDArray[np.bool_]]:
    """Each bin's level, and whether that holds numbers."""
    stretches = np.concatenate([[0], ends.searchsorted(edges, "right")])
    return stretches.searchsorted(stretches), stretches % 2 == 1
