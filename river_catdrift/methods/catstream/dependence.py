"""How much a stream repeats itself, and so how much less its rows say than independent ones would."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.counts import counts_by_block, g_statistic

# A longer run is a regime, and leaving it is a drift. Until there are a few runs, the bar is lower.
_LONGEST_RUN, _LONGEST_FIRST_RUN, _FEW_RUNS = 200, 64, 4
_REACH, _DOMINANT = 256, 0.85
_BLOCK, _FEWEST_BLOCKS, _SHORTEST_BLOCK = 64, 10, 16
# Estimates below these are taken for chance.
_CHANCE_RUNS, _CHANCE_BURSTS = 1.25, 1.75


def inflation(symbols: NDArray[Any], *, bursts: bool = True) -> float:
    """How many rows say as much as one independent row would. Below 1 if the symbols alternate."""
    if symbols.dtype.itemsize > 1:
        symbols = np.unique(symbols, return_inverse=True)[1]
    of_runs, of_bursts = _from_runs(symbols), _from_bursts(symbols) if bursts else 1.0
    # Beyond what runs explain, part of a slow swing lies unseen between the blocks, hence the factor.
    return 2 * of_bursts if of_bursts > _CHANCE_BURSTS * max(of_runs, 1) else of_runs


def _from_runs(symbols: NDArray[Any]) -> float:
    """If a symbol with share p repeats the previous one or else is drawn afresh, the variance of its count grows
    by the mean of l - p over its rows, where l is the length of the row's run times 1 - p.

    The share is taken just before or just after the run, whichever is larger, so that a drift isn't mistaken
    for repetition.
    """
    n = len(symbols)
    if n > _REACH:  # the usual case, quickly: neighbours differ as often as rows further apart do
        near, far = (np.count_nonzero(symbols[lag:] != symbols[:-lag]) / (n - lag) for lag in (1, 29))
        if 0.92 * far < near < 1.08 * far:
            return 1.0
    ends = (
        np.flatnonzero(symbols[1:] != symbols[:-1]) + 1
    )  # the last run is not over, so its length is unknown
    starts = np.concatenate([[0], ends[:-1]])[: len(ends)]
    short = ends - starts <= (_LONGEST_RUN if len(ends) >= _FEW_RUNS else _LONGEST_FIRST_RUN)
    short[:1] &= n <= _REACH  # unless the stream is young, the first run has been cut off
    starts, ends = starts[short], ends[short]
    if not len(ends):
        return 1.0
    order = np.argsort(symbols, kind="stable")
    places = np.empty(n, np.intp)
    places[order] = np.arange(n)
    keys = symbols[order].astype(np.int64) * (n + 2 * _REACH) + order
    before = places[starts] - keys.searchsorted(keys - _REACH)[places[starts]]
    after = keys.searchsorted(keys + _REACH, "right")[places[ends - 1]] - places[ends - 1] - 1
    # A side that is cut short counts as if it had some other rows too, or one neighbour would decide.
    shares = np.maximum(before / np.clip(starts, 32, _REACH), after / np.clip(n - ends, 32, _REACH))
    # The runs of a symbol that nearly always holds say nothing that those which break them don't.
    lengths = (ends - starts) * (1 - shares) * (shares < _DOMINANT) + 1e-9
    estimate = float((lengths * (lengths - shares)).sum() / lengths.sum())
    if estimate > _CHANCE_RUNS:
        return estimate * (1 + 2 / len(ends) ** 0.5)  # type: ignore[no-any-return]  # few runs, rough estimate
    return 0.5 if estimate < 0.3 and len(ends) > 50 and 2 * len(ends) > n else 1.0


def _from_bursts(symbols: NDArray[Any]) -> float:
    """How much more than by chance a block of rows usually differs from the next but one.

    This sees sessions and cycles in which the symbols still vary. As a median, it ignores a few real drifts.
    """
    size = min(_BLOCK, len(symbols) // _FEWEST_BLOCKS)
    if size < _SHORTEST_BLOCK:
        return 1.0
    counts = counts_by_block(symbols, size, int(symbols.max()) + 1)
    earlier, later = counts[:-2], counts[2:]
    n_seen = np.add.reduce(np.sign(earlier + later), 1).tolist()
    ratios = sorted(g / max(n - 1, 1) for g, n in zip(g_statistic(later, earlier).tolist(), n_seen))
    return float(ratios[len(ratios) // 2])
