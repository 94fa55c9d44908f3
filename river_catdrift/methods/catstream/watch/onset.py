"""When a signal began to move, and when it came back."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from ....core.compiled import compiled
from ....core.counts import Floats
from .board import History
from .chance import divergence
from .layout import RING, Table

_RAMP_ROWS, _RAMP_LEAD = 64, 1.02  # a ramp is at least this long, and explains this much more than a step
_CURVE_LEAD = 4.0  # variances of a row
_COMMON = 10  # rows that were expected
_RAREST = 1e-5  # of shares


@dataclass(frozen=True, slots=True)
class Onset:
    row: int
    is_gradual: bool = False


def find_onset(history: History, s: int, usual: float, is_flag: bool, direction: float, reach: int) -> Onset:
    """The likeliest start, within the last `reach` rows, of a step or a ramp away from the `usual` mean."""
    edges = history.edges[history.edges >= history.edges[-1] - reach]
    sums, sizes = history.sums[len(history.sums) + 1 - len(edges) :, s].astype(float), np.diff(edges)
    starts, lengths = edges[:-1], edges[-1] - edges[:-1]
    offsets = (sums - usual * sizes) * direction
    since = _from_each(offsets)
    as_step = np.maximum(since, 0) ** 2 / lengths
    weighted = _from_each(offsets * (starts - edges[-1] + sizes / 2)) + lengths * since
    as_ramp = np.maximum(weighted, 0) ** 2 / (lengths**3 / 3)
    ramp = int(as_ramp.argmax())
    # A few chance rows make a share's step look like a ramp, unless that is a long one.
    shortest = _RAMP_ROWS * (3 if is_flag else 1)
    if lengths[ramp] >= shortest and as_ramp[ramp] > _RAMP_LEAD * as_step.max():
        return Onset(int(starts[ramp]), True)
    if is_flag:
        as_step = (
            (since > 0)
            * lengths
            * _divergence(_from_each(sums) / lengths, min(max(usual, _RAREST), 1 - _RAREST))
        )
    return Onset(int(starts[as_step.argmax()]))


def find_onset_of_mix(history: History, lanes: NDArray[np.bool_], usual: Floats, reach: int) -> Onset:
    """The same for a step in the shares of several values together."""
    edges = history.edges[history.edges >= history.edges[-1] - reach]
    counts, lengths = (
        _from_each(history.sums[len(history.sums) + 1 - len(edges) :, lanes].astype(float)),
        edges[-1] - edges[:-1],
    )
    scores = rel_entr(counts, lengths[:, None] * np.maximum(usual[lanes], 1 / RING)).sum(axis=1)
    # An alarm comes soon after a change, so an early one is less likely, and most so before the alarm's window.
    scores -= np.log(lengths) + 4 * np.log(np.maximum(3 * lengths / reach, 1))
    # That a common value has stopped altogether is likelier than any one share that it might have fallen to.
    scores += np.log(lengths) * ((counts == 0) & (lengths[:, None] * usual[lanes] > _COMMON)).any(axis=1)
    return Onset(int(edges[scores.argmax()]))


def is_gliding(history: History, s: int) -> bool:
    """Whether a smooth curve explains a signal clearly better than any one step does."""
    sizes, sums = np.diff(history.edges), history.sums[:, s].astype(float)
    n_rows, offsets = sizes.cumsum(), sums - sizes * (sums.sum() / sizes.sum())
    as_step = (offsets.cumsum()[:-1] ** 2 * n_rows[-1] / (n_rows * (n_rows[-1] - n_rows))[:-1]).max(initial=0)
    middles = (2 * n_rows - sizes) / n_rows[-1] - 1
    curves = np.polynomial.legendre.legvander(middles, 3)[:, 1:]
    as_curve = ((offsets @ curves) ** 2 / (sizes @ curves**2 + 1e-9)).sum()
    return bool(as_curve > as_step + _CURVE_LEAD * (offsets**2 / sizes).mean())


def split_score(series: Table, n_before: int, is_flag: bool) -> float:
    """The squared z of the difference between a series' first rows and the rest, if rows were independent."""
    before, after = series[:n_before].astype(float), series[n_before:].astype(float)
    if not len(before) or not len(after):
        return 0.0
    if is_flag:
        return 2 * sum(
            len(part) * float(_divergence(part.mean(), series.mean(dtype=float))) for part in (before, after)
        )
    variance = (before.var() * len(before) + after.var() * len(after)) / len(series)
    return float(
        (after.mean() - before.mean()) ** 2 / (variance + 1e-12) / (1 / len(before) + 1 / len(after))
    )


@compiled
def find_end(trace: Table, s: int, usual: float, direction: float, is_flag: bool) -> tuple[int, float]:
    """How many of a signal's rows were away from `usual`, and the log odds that the rest are back rather than away."""
    n_rows, share = len(trace), min(max(usual, _RAREST), 1 - _RAREST)
    end, best, total, move = 1, -1.0, 0.0, 0.0
    for n in range(1, n_rows + 1):
        total += trace[n - 1, s]
        offset = (total / n - usual) * direction
        score = n * (offset > 0) * (divergence(total / n, share) if is_flag else offset**2)
        if score > best:
            end, best, move = n, score, offset
    # Whatever is nearer to how it was then than to what is usual still belongs to it.
    best, total = -math.inf, 0.0
    for n in range(1, n_rows + 1):
        total += (trace[n - 1, s] - usual) * direction - move / 2
        if total >= best:
            end, best = max(end, n), total
    if end == n_rows:
        return end, 0.0
    away, rest, variance = 0.0, 0.0, 0.0
    for row in range(end):
        away += trace[row, s] / end
    for row in range(end, n_rows):
        rest += trace[row, s] / (n_rows - end)
    for row in range(end, n_rows):
        variance += (trace[row, s] - rest) ** 2 / (n_rows - end)
    away = (away + usual) / 2  # the rows that raise an alarm overstate the change
    if is_flag:
        gain = divergence(rest, min(max(away, 1e-3), 1 - 1e-3)) - divergence(
            rest, min(max(usual, 1e-3), 1 - 1e-3)
        )
    else:
        gain = ((rest - away) ** 2 - (rest - usual) ** 2) / (2 * variance + 1e-12)
    return end, (n_rows - end) * gain


def _from_each(values: Floats) -> Floats:
    return values[::-1].cumsum(axis=0)[::-1]


def _divergence(share: Floats | float, expected: float) -> Floats:
    share = np.clip(share, 0, 1)
    return rel_entr(share, expected) + rel_entr(1 - share, 1 - expected)  # type: ignore[no-any-return]
