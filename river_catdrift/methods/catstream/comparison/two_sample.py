"""Two-sample tests, as two-sided p-values. Where rows are dependent, `inflation` of them count as one."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from ....core.compiled import compiled
from ....core.counts import Floats

_EXPECTED = 5.0  # rows of the smaller batch in each bucket, below which chi-square's tail is too thin
_STEEPEST_SKEW = 3.0


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment: the chance that any true null hypothesis gets a value this low is at most that value."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return adjusted.clip(0, 1)


def of_counts(before: float, after: float, n_before: float, n_after: float, inflation: float) -> float:
    """For a flag that so many rows have: does the later batch hold more or less than its part of them?

    This is the mid-p value of a binomial that has the spread of Fisher's exact test, and takes fractions of rows.
    """
    n_rows, part = n_before + n_after, n_after / (n_before + n_after)
    if 2 * (before + after) > n_rows:
        before, after = n_before - before, n_after - after
    if after * n_before < before * n_after:
        before, after, part = after, before, 1 - part
    scale = 1 / (1 - (before + after) / n_rows) / inflation
    before, after = before * scale, after * scale
    if not after:
        return 1.0
    return min(
        float(special.betainc(after, before + 1, part) + special.betainc(after + 1, before, part)), 1.0
    )


def of_one_value(before: Floats, after: Floats, place: int, inflation: float) -> float:
    """`of_counts` for one value, allowing for how many there are. Those too rare to tell are free (Tarone)."""
    n_before, n_after = float(before.sum()), float(after.sum())
    found = of_counts(float(before[place]), float(after[place]), n_before, n_after, inflation)
    if not found or len(before) == 2:
        return found
    fewest = inflation * math.log(found) / math.log(min(n_before, n_after) / (n_before + n_after))
    return min(found * max(int(np.count_nonzero(before + after >= fewest - 1e-6)), 1), 1.0)


@compiled
def farthest_values(before: Floats, after: Floats, part: float) -> tuple[int, int]:
    """The value that has gained the most by the G-test, and the one that has lost the most.

    `part` is the later batch's share of all rows.
    """
    n_rows, gained, lost, gain, loss = 0.0, 0, 0, 0.0, 0.0
    for place in range(len(before)):
        n_rows += before[place] + after[place]
    for place in range(len(before)):
        if place and before[place] == before[place - 1] and after[place] == after[place - 1]:
            continue  # as most of a measurement's values are, which come once
        total = before[place] + after[place]
        excess, others = after[place] - part * total, n_rows - total
        # Pearson's statistic is at least half of G, and takes no logarithm.
        if excess**2 * n_rows <= (gain if excess > 0 else loss) * part * (1 - part) * total * others:
            continue
        half_g = 0.0
        for expected, more in (
            (part * total, excess),
            ((1 - part) * total, -excess),
            (part * others, -excess),
            ((1 - part) * others, excess),
        ):
            half_g += (expected + more) * math.log(max(1 + more / expected, 1e-300))
        if excess > 0 and half_g > gain:
            gained, gain = place, half_g
        elif excess < 0 and half_g > loss:
            lost, loss = place, half_g
    return gained, lost


def of_mix(before: Floats, after: Floats, n_before: int, n_after: int, most: int, inflation: float) -> float:
    """Pearson's chi-square. A value shares a bucket with its neighbours if it is too rare to be judged alone."""
    n_rows = n_before + n_after
    size = n_rows * max(_EXPECTED / min(n_before, n_after), 1 / most)
    statistic, n_buckets = _pearson(before, after, float(n_rows), n_after / n_rows, size)
    return float(special.chdtrc(n_buckets - 1, statistic / inflation)) if n_buckets > 1 else 1.0


@compiled
def _pearson(before: Floats, after: Floats, n_left: float, part: float, size: float) -> tuple[float, int]:
    statistic, n_buckets, total, later = 0.0, 0, 0.0, 0.0
    for place in range(len(before)):
        total, later = total + before[place] + after[place], later + after[place]
        if total == n_left or size <= total <= n_left - size:
            statistic += (later - part * total) ** 2 / (total * part * (1 - part))
            n_buckets, n_left, total, later = n_buckets + 1, n_left - total, 0.0, 0.0
    return statistic, n_buckets


def of_scores(scores: Floats, before: Floats, after: Floats, inflation: float) -> float:
    """Is the later batch's mean score that of rows drawn at random from both? Each value has a score and two counts."""
    return math.erfc(_z_of_scores(scores, before, after, inflation) / math.sqrt(2))


@compiled
def _z_of_scores(scores: Floats, before: Floats, after: Floats, inflation: float) -> float:
    n_rows = n_after = mean = variance = cubes = later = 0.0
    for place in range(len(scores)):
        total = before[place] + after[place]
        n_rows, n_after, mean = n_rows + total, n_after + after[place], mean + total * scores[place]
    for place in range(len(scores)):
        total, score = before[place] + after[place], scores[place] - mean / n_rows
        variance, cubes, later = (
            variance + total * score**2,
            cubes + total * score**3,
            later + after[place] * score,
        )
    variance, part = variance / n_rows, n_after / n_rows
    if variance < 1e-20:
        return 0.0
    n_free = n_after * (1 - part)
    z = abs(later) / math.sqrt(variance * n_free * inflation * n_rows / (n_rows - 1))
    skew = (
        math.copysign(1, later)
        * cubes
        / n_rows
        / variance**1.5
        * (1 - 2 * part)
        / math.sqrt(n_free / inflation)
    )
    skew = min(skew, _STEEPEST_SKEW)
    # On the side of the long tail, by Wilson and Hilferty's cube.
    return 6 / skew * ((1 + skew * z / 2) ** (1 / 3) - 1) + skew / 6 if skew > 0.01 else z
