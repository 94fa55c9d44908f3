"""Two-sample tests, as two-sided p-values. Where rows are dependent, `inflation` of them count as one."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ....core.counts import Floats, Labels

_EXPECTED = 5.0  # rows of the smaller batch in each bucket, below which chi-square's tail is too thin
_STEEPEST_SKEW = 3.0


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment: the chance that any true null hypothesis gets a value this low is at most that value."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return adjusted.clip(0, 1)


def of_counts(before: Any, after: Any, n_before: int, n_after: int, inflation: float) -> Floats:
    """For each flag that so many rows have: does the later batch hold more or less than its part of them?

    This is the mid-p value of a binomial that has the spread of Fisher's exact test, and takes fractions of rows.
    """
    before, after = np.asarray(before, float), np.asarray(after, float)
    n_rows, part = n_before + n_after, n_after / (n_before + n_after)
    is_common = 2 * (before + after) > n_rows
    before, after = (
        np.where(is_common, n_before - before, before),
        np.where(is_common, n_after - after, after),
    )
    scale = 1 / (1 - (before + after) / n_rows) / inflation
    before, after = before * scale, after * scale

    def tail(own: Floats, other: Floats, chance: float) -> Any:
        return special.betainc(own, other + 1, chance) + special.betainc(own + 1, other, chance)

    return np.minimum(np.minimum(tail(after, before, part), tail(before, after, 1 - part)), 1)  # type: ignore[no-any-return]


def of_each_value(before: Labels, after: Labels, inflation: float) -> Floats:
    """`of_counts` for each value, allowing for how many there are. Those too rare to tell are free (Tarone)."""
    n_before, n_after = int(before.sum()), int(after.sum())
    found, totals = of_counts(before, after, n_before, n_after, inflation), before + after
    lowest = (min(n_before, n_after) / (n_before + n_after)) ** (totals / inflation)
    n_telling = np.sort(lowest).searchsorted(found * (1 + 1e-9), "right")
    return np.minimum(found * np.maximum(n_telling, 1) / (1 + (len(found) == 2) * (n_telling == 2)), 1)  # type: ignore[no-any-return]


def buckets(totals: Labels, n_smaller: int, most: int) -> Labels:
    """A bucket for each value, which it shares with its neighbours if it is too rare to be judged alone."""
    size = totals.sum() * max(_EXPECTED / n_smaller, 1 / most)
    ends, found, start, bucket = totals.cumsum(), np.zeros(len(totals), np.intp), 0, 0
    while start < len(totals):
        stop = int(ends.searchsorted(ends[start] - totals[start] + size)) + 1
        found[start:stop] = bucket if stop <= len(totals) else max(bucket - 1, 0)
        start, bucket = stop, bucket + 1
    return found


def of_mix(before: NDArray[Any], after: NDArray[Any], inflation: float) -> float:
    """Pearson's chi-square, for counts by bucket."""
    if len(before) < 2:
        return 1.0
    part, totals = after.sum() / (before.sum() + after.sum()), before + after
    statistic = ((after - part * totals) ** 2 / totals).sum() / (part * (1 - part))
    return float(special.chdtrc(len(before) - 1, statistic / inflation))


def of_scores(scores: Floats, before: Labels, after: Labels, inflation: float) -> float:
    """Is the later batch's mean score that of rows drawn at random from both? Each value has a score and two counts."""
    totals, n_after = before + after, after.sum()
    n_rows, part = totals.sum(), n_after / totals.sum()
    scores = scores - scores @ totals / n_rows
    if (variance := scores**2 @ totals / n_rows) < 1e-20:
        return 1.0
    n_free = n_after * (1 - part)
    z = scores @ after / np.sqrt(variance * n_free * inflation * n_rows / (n_rows - 1))
    skew = (
        np.sign(z)
        * (scores**3 @ totals / n_rows)
        / variance**1.5
        * (1 - 2 * part)
        / np.sqrt(n_free / inflation)
    )
    if (
        skew := min(skew, _STEEPEST_SKEW)
    ) > 0.01:  # on the side of the long tail, by Wilson and Hilferty's cube
        z = 6 / skew * (np.cbrt(1 + skew * abs(z) / 2) - 1) + skew / 6
    return float(2 * special.ndtr(-abs(z)))
