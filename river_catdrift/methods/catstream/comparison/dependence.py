"""How many rows say as little as one independent row. As in the watch, the reference sets its own bar."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ....core.tokens import Tokens, as_floats
from ..parameters import SUPPORT
from ..watch.chance import student_bar

_FEWEST_WINDOWS, _FEWEST_SHUFFLED = 8, 100
_CLEAR_LIKENESS = 4.0  # standard errors of the correlation between neighbours
_BY_CHANCE = 1e-3  # that windows of one length vary so much more than independent rows would make them


def inflation(signals: NDArray[Any], n_other: int) -> float:
    """By how much the variance of a mean exceeds that of independent rows, on average over some signals.

    `signals` is by signal and row. They are to be compared with `n_other` rows.
    """
    signals = signals[signals.min(axis=1) < signals.max(axis=1)].astype(np.float32)
    n_rows, found, last, width = signals.shape[1], 1.0, 1.0, 1
    variances, means = signals.var(axis=1), signals
    n_events = float(
        np.min(
            n_rows * variances**2 / ((signals - signals.mean(axis=1, keepdims=True)) ** 4).mean(axis=1),
            initial=n_rows,
        )
    )
    while len(signals) and width < n_other and means.shape[1] >= 2 * _FEWEST_WINDOWS:
        n_windows, width = means.shape[1] // 2, 2 * width
        means = (means[:, : 2 * n_windows : 2] + means[:, 1 : 2 * n_windows : 2]) / 2
        ratio, degrees = float(np.mean(means.var(axis=1, ddof=1) * width / variances)), n_windows - 1
        # A ratio counts if it clearly exceeds what shorter windows showed, and then with the doubt that few leave.
        noise = 1 / (1 / degrees + 1 / (n_events * 4))
        if ratio > last * special.chdtri(noise, _BY_CHANCE) / noise or (last > 2 and ratio > last):
            growth = np.log2(ratio / last) if n_windows < 2 * _FEWEST_WINDOWS else 0.0
            beyond = max(min(n_rows, n_other) / width, 1) ** np.clip(2 * growth - 1, 0, 1)
            found = max(found, 1 + (ratio * beyond - 1) * student_bar(SUPPORT, 2 * degrees) / SUPPORT)
            last = ratio
    return min(found, max(n_rows, 1))


def is_shuffled(tokens: Tokens) -> bool:
    """Whether rows vary, and yet in no column is a row more like the one before it than like any other."""
    has_varied = False
    for column in tokens.T:
        numbers = as_floats(np.ascontiguousarray(column))
        ranks = np.unique(np.where(np.isfinite(numbers), numbers, np.inf), return_inverse=True)[1]
        for series in (ranks, np.unique(column, return_inverse=True)[1]):
            if (series := series - series.mean()).any():
                has_varied = True
                if series[1:] @ series[:-1] / (series @ series) * np.sqrt(len(series)) > _CLEAR_LIKENESS:
                    return False
    return has_varied and len(tokens) >= _FEWEST_SHUFFLED
