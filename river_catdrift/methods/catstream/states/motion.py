"""Whether a number jumps or only wanders. Where a smooth number happens to be is no state."""

from __future__ import annotations

import numpy as np

from ....core.compiled import compiled
from ....core.counts import Floats, Labels
from .. import parameters as p
from .bins import MOST_BINS, NEIGHBOURS, Scale
from .numbers import Numbers


def motion(numbers: Numbers, scale: Scale, places: Floats, known: Floats) -> tuple[float, Floats]:
    """How much a number's place counts, and its most telling jump so far as (from, to). The last was `known`.

    It counts if it often takes large steps, or if it dwells on both sides of a valley that it has jumped over or
    keeps crossing. `places` are those of the distinct numbers.
    """
    scaled, ranks = numbers.distinct / scale.unit, numbers.ranks
    grain = 1.5 * float((scaled[1:] - scaled[:-1]).min())
    sizes, largest, ends = np.empty(len(ranks)), np.empty(NEIGHBOURS), np.empty((NEIGHBOURS, 2), np.intp)
    sizes = sizes[: _measure_steps(ranks, numbers.runs, scaled, places, grain, sizes, largest, ends)]
    if len(sizes) < NEIGHBOURS:
        return 1.0, numbers.distinct[[0, -1]]
    jumps = np.concatenate([known[None], numbers.distinct[ends]])
    width = max(p.BIN_WIDTH, (places[-1] - places[0]) / MOST_BINS, grain / scale.width / scale.deviation)
    depths = np.zeros(MOST_BINS + 2)
    _sound(places, numbers.masses * (len(ranks) / numbers.masses.sum()), width, np.zeros(len(depths)), depths)
    telling, is_crossed = _cross(ranks, places, scale.place(jumps), width, depths, p.VALLEY)
    if is_crossed:
        return 1.0, jumps[telling]
    sizes.partition(large := -2 - len(sizes) // 50)
    return min(float(sizes[large]) / p.JUMP, 1.0) ** 2, jumps[telling]


@compiled
def _measure_steps(
    ranks: Labels,
    runs: Labels,
    numbers: Floats,
    places: Floats,
    grain: float,
    sizes: Floats,
    largest: Floats,
    ends: Labels,
) -> int:
    """Write the steps' `sizes`, and the `largest` few with the ranks of their `ends`. Returns the number of steps.

    A step counts only as far as the rows on either side of it bear it out, so a lone spike is none. Nor is one
    below the `grain`, which is the least that the number can take.
    """
    n_steps = 0
    for row in range(len(ranks) - 3):
        if runs[row] != runs[row + 3]:
            continue
        low, high = ranks[row + 1], ranks[row + 2]
        is_least = abs(numbers[high] - numbers[low]) < grain
        if abs(places[ranks[row + 3]] - places[ranks[row]]) < abs(places[high] - places[low]):
            low, high = ranks[row], ranks[row + 3]
        size = sizes[n_steps] = 0.0 if is_least else abs(places[high] - places[low])
        at, n_steps = min(n_steps, len(largest)), n_steps + 1
        while at > 0 and largest[at - 1] < size:
            if at < len(largest):
                largest[at], ends[at, 0], ends[at, 1] = largest[at - 1], ends[at - 1, 0], ends[at - 1, 1]
            at -= 1
        if at < len(largest):
            largest[at], ends[at, 0], ends[at, 1] = size, min(low, high), max(low, high)
    return n_steps


@compiled
def _sound(places: Floats, masses: Floats, width: float, counts: Floats, depths: Floats) -> None:
    """Write for points `width` apart how many times as dense the numbers lie somewhere on each side of each."""
    for rank in range(len(places)):
        point = min(int((places[rank] - places[0]) / width), len(counts) - 2)
        counts[point] += masses[rank]
        counts[point + 1] += masses[rank]
    peak = 0.0
    for point in range(len(counts)):
        peak = depths[point] = max(peak, counts[point])
    peak = 0.0
    for point in range(len(counts) - 1, -1, -1):
        peak = max(peak, counts[point])
        depths[point] = min(depths[point], peak) / (counts[point] + p.STRETCH)


@compiled
def _cross(
    ranks: Labels, places: Floats, jumps: Floats, width: float, depths: Floats, deep: float
) -> tuple[int, bool]:
    """The widest of the `jumps` over a valley, or else of all, and whether the number crosses a valley."""
    widest, over, valley = 0, -1, 0
    for jump in range(len(jumps)):
        low, high = jumps[jump, 0], jumps[jump, 1]
        if high - low > jumps[widest, 1] - jumps[widest, 0]:
            widest = jump
        if high - low > (jumps[over, 1] - jumps[over, 0] if over >= 0 else p.JUMP / 2):
            for point in range(len(depths)):
                if depths[point] > deep and low < places[0] + point * width < high:
                    over = jump
    if over >= 0:
        return over, True
    for point in range(len(depths)):
        if depths[point] > depths[valley]:
            valley = point
    n_crossings, side = 0, 0.0
    for row in range(len(ranks) if depths[valley] > deep**2 else 0):
        offset = places[ranks[row]] - (places[0] + valley * width)
        if abs(offset) > 2 * p.BIN_WIDTH:
            n_crossings, side = n_crossings + (offset * side < 0), offset
    return widest, n_crossings >= p.CROSSINGS
