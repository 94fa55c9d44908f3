"""Bins for a column of numbers, from order and gaps alone, so that scale doesn't matter."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Floats

MAX_BINS = 8
_MAX_MODES = 12
_NEAR = 0.03
_JUMP = 0.1  # of a creeping number's own size
_TAIL_RATIO, _MAX_TAIL_BINS = 4.0, 6
# A gap separates two modes if it is wider than twice the span of this many values on each side of it.
# Within one smooth mode that happens about once in a million gaps.
_NEIGHBOURS = 8
_DEEP = 3.0


def modes(distinct: Floats) -> list[Floats]:
    """Sorted distinct numbers, cut at their clear gaps and valleys."""
    n = len(distinct)
    left = np.arange(3, n - 4)
    gaps = distinct[left + 1] - distinct[left]
    below = distinct[left] - distinct[np.maximum(left - _NEIGHBOURS, 0)]
    above = distinct[np.minimum(left + 1 + _NEIGHBOURS, n - 1)] - distinct[left + 1]
    clear = np.flatnonzero(gaps > 2 * np.maximum(below, above))
    widest = clear[np.argsort(-gaps[clear], kind="stable")[: _MAX_MODES - 1]]
    parts = [distinct[a:b] for a, b in pairwise([0, *sorted((left[widest] + 1).tolist()), n])]
    return [mode for part in parts for mode in _cut_at_valleys(part, _MAX_MODES // len(parts))]


def _cut_at_valleys(distinct: Floats, most_modes: int) -> list[Floats]:
    """A valley is a stretch in which the numbers lie much thinner than somewhere on each side of it."""
    m = max(_NEIGHBOURS, len(distinct) // 25)
    if len(distinct) < 4 * m or most_modes < 2:
        return [distinct]
    widths = distinct[m:] - distinct[:-m]
    peaks = np.maximum(
        np.minimum.accumulate(widths)[: -2 * m], np.minimum.accumulate(widths[::-1])[::-1][2 * m :]
    )
    depths = np.fmax(widths[m:-m] / peaks, 0)  # which takes NaN for 0
    # The log of the width of m spacings varies by chance with a standard deviation of 1 / sqrt(m).
    if depths.max() < max(_DEEP, np.exp(6 / m**0.5)):
        return [distinct]
    start = m + int(depths.argmax())
    cut = start + 1 + int(np.diff(distinct[start : start + m + 1]).argmax())
    lower = _cut_at_valleys(distinct[:cut], most_modes - 1)
    return lower + _cut_at_valleys(distinct[cut:], most_modes - len(lower))


def bins(numbers: Floats, counts: NDArray[Any], n_rows: int, fixed: Floats) -> tuple[Floats, Floats]:
    """The edges and spans of the bins for sorted, distinct, finite numbers.

    Each mode is cut into bins of equal counts. Between and beyond the modes lie empty bins, so that a jump to a
    new level is as new as a new category. Each pair of edges in `fixed` is a bin as it stands.
    """
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        rows_per_bin = max(n_rows / MAX_BINS, 2 * n_rows**0.5)
        found, start = [], 0
        for part in modes(numbers):
            stop = start + len(part)
            reach = (part[-1] - part[0]) * (0.25 + 4 / len(part)) or abs(part[0]) / 4
            below = min(reach, (part[0] - numbers[start - 1]) / 3) if start else reach
            above = min(reach, (numbers[stop] - part[-1]) / 3) if stop < len(numbers) else reach
            totals = np.cumsum(counts[start:stop])
            n_bins = max(round(totals[-1] / rows_per_bin), 1)
            cuts = totals.searchsorted(totals[-1] * np.arange(1, n_bins) / n_bins, "right")
            found += [part[0] - below, np.nextafter(part[-1] + above, np.inf)]
            last = part[0]
            for cut in part[cuts].tolist():
                if min(cut - last, part[-1] - cut) > _nearness(cut, numbers):
                    found.append(last := cut)
            found += _tail_cuts(part[cuts[-1] if len(cuts) else len(part) // 2 :])
            start = stop
    for low, high in fixed.tolist():
        found = [edge for edge in found if not low < edge < high] + [low, high]
    return _with_spans(found, numbers)


def _nearness(at: Any, numbers: Floats) -> Any:
    """How far apart numbers must be to tell them apart. 510 is no other state than 511, in a range of hundreds."""
    return _NEAR * np.minimum(np.abs(at), numbers[-1] / 2 - numbers[0] / 2)


def surroundings(numbers: Floats, masses: Floats) -> Floats:
    """The edges around each frequent number that has others very near."""
    if not len(masses):
        return np.empty((0, 2))
    reaches = _nearness(masses, numbers)
    with np.errstate(over="ignore"):
        edges = np.column_stack([masses - reaches, masses + reaches])
    return edges[np.diff(numbers.searchsorted(edges), axis=1)[:, 0] > 1]


def bins_of_a_level(numbers: Floats) -> tuple[Floats, Floats]:
    """Like `bins`, for a number that creeps: one roomy bin for each stretch that it has covered."""
    with np.errstate(over="ignore", invalid="ignore"):
        found: list[float] = []
        parts = np.split(numbers, np.flatnonzero(np.diff(numbers) > _JUMP * np.abs(numbers[1:])) + 1)
        widest = max(part[-1] - part[0] for part in parts)
        for part in parts:
            reach = max(widest / 2, _JUMP * abs(part[0]))
            found += [max(part[0] - reach, found[-1]) if found else part[0] - reach, part[-1] + reach]
            if len(found) > 2 and found[-3] > part[0]:
                found[-3] = found[-2] = part[0]
    return _with_spans(found, numbers)


def _with_spans(found: list[float], numbers: Floats) -> tuple[Floats, Floats]:
    edges = np.unique(np.nan_to_num(found))  # a reach can overflow
    bounds = np.concatenate([[0], numbers.searchsorted(edges), [len(numbers)]])
    spans = numbers.take(np.column_stack([bounds[:-1], bounds[1:] - 1]), mode="clip")
    spans[bounds[:-1] == bounds[1:]] = np.nan
    return edges, spans


def _tail_cuts(tail: Floats) -> list[float]:
    """Sizes and durations have long tails, whose far end is something else than their near end."""
    if tail[0] <= 0:
        return []
    cuts = tail.searchsorted(tail[0] * _TAIL_RATIO ** np.arange(1, _MAX_TAIL_BINS))
    return tail[cuts[cuts < len(tail)]].tolist()  # type: ignore[no-any-return]
