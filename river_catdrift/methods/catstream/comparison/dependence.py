"""How many rows say as little as one independent row. As in the watch, the reference sets its own bar."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from ....core.codebook import Codes
from ....core.compiled import compiled, inner
from ....core.counts import Floats
from ....core.tokens import as_floats
from ..watch.chance import student_bar
from .tally import Tally

_FOLLOWED = 8  # of a column's most common values show how its rows depend on each other
_FEWEST_WINDOWS, _MOST_WINDOWS = 8, 1024
_WAVES = 32  # the slowest cosines over the reference, which show its long swings
SWINGING = 2.0  # the inflation from which rows clearly depend on each other
_FEWEST_EVENTS, _FEWEST_SHUFFLED = 3, 30
_CLEAR = 3.7  # standard errors, beyond which something is no chance
_BAR = 12.0  # the squared z of a typical finding, for which doubt about a variance is priced in

# A signal is taken for noise and a swing that forgets itself. These are the numbers of such swings that the reference
# may span, and how much of the slowest wave they may make against the noise.
_SPANS, _STRENGTHS = (
    each.ravel() for each in np.meshgrid(0.5 * 2.0 ** np.arange(9), 4.0 ** np.arange(-1, 9))
)
_SWINGS = (
    _STRENGTHS * (_SPANS**2 + np.pi**2) / _SPANS**2
)  # their power at the frequency 0, if the noise's is 1
_POWERS = 1 + _SWINGS / (1 + (np.pi * np.arange(1, _WAVES + 1)[:, None] / _SPANS) ** 2)
_LOG_POWERS = np.log(_POWERS).cumsum(axis=0)
_WARINESS = 0.5  # the power by which the explanations are averaged, so that an unlikely but wide one counts


def inflation(codes: Codes, counts: Floats, scores: Floats | None, n_other: int) -> float:
    """By how much the variance of a difference from `n_other` rows exceeds that of independent rows.

    It is the most that any signal of the reference shows: each common value, and a number's `scores` and their squares.
    """
    n_rows = len(codes)
    width = max(-(-n_rows // _MOST_WINDOWS), 1)
    if n_rows < 2 * _FEWEST_WINDOWS or counts.max() == n_rows:
        return 1.0
    common = (
        counts.argpartition(-_FOLLOWED)[-_FOLLOWED:] if len(counts) > _FOLLOWED else np.arange(len(counts))
    )
    signals = np.full(len(counts), _FOLLOWED, np.int32)
    signals[common] = np.arange(len(common))
    sums, moments = np.zeros((_FOLLOWED + 3, n_rows // width)), np.zeros((_FOLLOWED + 3, 2))
    _add_up(codes, width, signals, counts[:0] if scores is None else scores, counts, sums, moments)
    found, waves = np.ones(len(sums)), sums @ _cosines(sums.shape[1])
    _measure(sums, moments, waves, width, n_rows, n_other, found)
    if not (is_dependent := found > 1).any():
        return 1.0
    return max(float(found.max()), _of_long_swings(waves[is_dependent], n_other / n_rows))


@lru_cache(8)
def _cosines(n_windows: int) -> Floats:
    turns = np.outer((np.arange(n_windows) + 0.5) / n_windows, np.arange(1, min(_WAVES, n_windows // 2) + 1))
    return np.cos(np.pi * turns) * math.sqrt(2 / n_windows)  # type: ignore[no-any-return]


def _of_long_swings(powers: Floats, length: float) -> float:
    """The inflation that the waves of each signal leave possible, for a batch of this `length` in references.

    A reference that spans one or two swings has seen only a part of their range, and can't tell them from slower ones.
    So each explanation counts by how well it fits.
    """
    n_waves = powers.shape[1]
    noises = powers @ (1 / _POWERS[:n_waves]) / n_waves + 1e-300
    fits = -(n_waves * np.log(noises) + _LOG_POWERS[n_waves - 1]) / 2
    weights = np.exp(fits - fits.max(axis=1, keepdims=True))
    # A mean over less than a swing varies no more than the swing itself.
    own, other = (1 + np.expm1(-spans) / spans for spans in (_SPANS, _SPANS * length))
    inflations = noises * (1 + _SWINGS * (own * length + other) / (length + 1))
    found = ((weights * inflations**_WARINESS).sum(axis=1) / weights.sum(axis=1)).max() ** (1 / _WARINESS)
    return 1 + (float(found) - 1) * _doubt(n_waves)


@inner
def _doubt(degrees: float) -> float:
    """Student's squared t over the squared z that is as unlikely."""
    return student_bar(_BAR, degrees, math.inf) / _BAR


@inner
def _by_chance(degrees: float, n_events: float) -> float:
    """The most that a variance is overrated, by Wilson and Hilferty's cube. A rare value's is less sure."""
    ninth = 2 / 9 * (1 / degrees + 1 / (2 * n_events))
    return (1 - ninth + _CLEAR * math.sqrt(ninth)) ** 3


@compiled
def _add_up(
    codes: Codes, width: int, signals: Codes, scores: Floats, counts: Floats, sums: Floats, moments: Floats
) -> None:
    """Each signal's sum in each window, and its rows' second and fourth moments about the mean."""
    for window in range(sums.shape[1]):
        total = squares = 0.0
        for code in codes[window * width : (window + 1) * width]:
            sums[np.uint32(signals[np.uint32(code)]), window] += 1
            if len(scores):
                score = scores[np.uint32(code)]
                total, squares = total + score, squares + score * score
        sums[-2, window], sums[-1, window] = total, squares
    for s in range(len(sums)):
        mean = 0.0
        for window in range(sums.shape[1]):
            mean += sums[s, window] / (width * sums.shape[1])
        if s == _FOLLOWED:  # the values that aren't followed
            continue
        if s < _FOLLOWED:
            moments[s, 0] = variance = mean * (1 - mean)
            moments[s, 1] = variance * (1 - 3 * variance)
            continue
        for code in range(len(scores)):
            square = ((scores[code] if s == _FOLLOWED + 1 else scores[code] ** 2) - mean) ** 2
            moments[s, 0] += counts[code] * square / len(codes)
            moments[s, 1] += counts[code] * square**2 / len(codes)


@compiled
def _measure(
    sums: Floats, moments: Floats, waves: Floats, width: int, n_rows: int, n_other: int, found: Floats
) -> None:
    """Raise `found` for each signal whose windows or waves clearly vary more than those of independent rows.

    `sums` are spoilt, and `waves` become their powers, which average 1 for independent rows.
    """
    for s in range(len(sums)):
        n_events = n_rows * moments[s, 0] ** 2 / moments[s, 1]
        if moments[s, 0] < 1e-9 or n_events < _FEWEST_EVENTS:
            continue
        power = 0.0
        for wave in range(waves.shape[1]):
            waves[s, wave] = waves[s, wave] ** 2 / (width * moments[s, 0])
            power += waves[s, wave]
            if wave & wave + 1 == 0 and power > (wave + 1) * _by_chance(wave + 1.0, n_events):
                found[s] = max(found[s], power / (wave + 1))
        n_windows, n_summed, last = sums.shape[1], width, 1.0
        while n_windows >= _FEWEST_WINDOWS and (n_summed == width or n_summed < 2 * n_other):
            total = squares = 0.0
            for window in range(n_windows):
                total, squares = total + sums[s, window], squares + sums[s, window] ** 2
            ratio = (squares - total**2 / n_windows) / ((n_windows - 1) * n_summed * moments[s, 0])
            # A ratio counts if it clearly exceeds what shorter windows showed, and then with the doubt that few leave.
            if n_summed > 1 and ratio > last * (1 if last > 2 else _by_chance(n_windows - 1.0, n_events)):
                found[s], last = max(found[s], 1 + (ratio - 1) * _doubt(2.0 * (n_windows - 1))), ratio
            n_windows, n_summed = n_windows // 2, 2 * n_summed
            for window in range(n_windows):
                sums[s, window] = sums[s, 2 * window] + sums[s, 2 * window + 1]


def repeats(tally: Tally) -> float:
    """The inflation by rows that are sent again, however many values there are."""
    n_rows, n_changes = tally.sizes[0], tally.changes[0]
    n_expected = n_rows - tally.before @ tally.before / n_rows
    is_sticky = n_changes < n_expected - 4 * math.sqrt(max(n_expected, 0))
    return float(2 * n_expected / max(n_changes, 1) - 1) if is_sticky else 1.0


def is_only_sorted(tallies: Iterable[Tally]) -> bool:
    """Whether the reference was sorted by a column, while the batch is in no order. Its order then says nothing.

    A batch without order doesn't show that alone, since a short stretch of a slow swing has none either.
    """
    tallies = [one for one in tallies if one.changes[1] and one.sizes[1] >= _FEWEST_SHUFFLED]
    keys = [one for one in tallies if _is_sorted(one)]
    return bool(keys) and not any(map(_has_order, keys + tallies))


def _is_sorted(tally: Tally) -> bool:
    """Whether the reference has each value in one run, and its numbers go one way."""
    n_values, n_moves = np.count_nonzero(tally.before), tally.rises[0] + tally.falls[0]
    is_grouped = tally.changes[0] == n_values - 1 > 0 and (n_moves > 0 or 2 * n_values < tally.sizes[0])
    return bool(is_grouped and not (tally.rises[0] and tally.falls[0]))


def _has_order(tally: Tally) -> bool:
    """Whether a row of the batch is more like the one before it than like any other."""
    ranks = as_floats(tally.distinct).argsort(kind="stable").argsort()
    series = ranks[tally.codes[1]] - tally.after @ ranks / tally.sizes[1]
    return bool(series[1:] @ series[:-1] * math.sqrt(len(series)) > _CLEAR * (series @ series))
