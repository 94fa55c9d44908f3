"""What a column is, judging by its latest values: categories, many values, a measure or a counter."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from ....core.counts import Floats, distinct, median
from ....core.state import stored
from ....core.tokens import MISSING, Tokens, as_floats, of_numbers
from ..parameters import (
    FEW_NUMBERS,
    FEWEST_COUNTS,
    GAUGES,
    HEAVY_SHARE,
    HIGHEST_ROW_BAR,
    LEAST_RATE,
    LEAST_STEPS,
    MAX_VALUES,
    ONE_WAY,
)
from .layout import CATEGORY, COUNTER, MANY, MEASURE

_LAST_MOVES = 6  # that show a number's precision
_NEIGHBOURS = 0.8  # of a measure's values lie next to another
_HUGE = 1e300  # sums of larger numbers overflow


@stored("reading")
@dataclass(frozen=True, slots=True)
class Reading:
    """`values` get signals of their own. The other fields are for numbers, or for a counter's steps."""

    kind: int
    values: Tokens = field(default_factory=lambda: np.empty(0, np.int64))
    has_order: bool = False
    direction: float = 0.0
    origin: float = 0.0
    unit: float = 1.0
    least: float = 0.0  # a smaller move is too small to matter
    resolution: float = 0.0


def read(name: Hashable, declared: str | None, tokens: Tokens, known: Tokens, is_first_day: bool) -> Reading:
    """`tokens` are the latest values in order, and `known` those from before them that are still remembered."""
    tokens = tokens[tokens != MISSING]
    values, counts = distinct(tokens)
    everything = distinct(np.concatenate([values, known]))[0] if len(known) else values
    is_number, n_singles = np.isfinite(as_floats(everything)), int(np.count_nonzero(counts == 1))
    if (
        2 * np.count_nonzero(is_number) >= len(everything)
        and declared != "category"
        and len(numbers := _finite(tokens))
    ):
        levels = distinct(_finite(everything))[0]
        if declared == "number" or _is_measure(name, numbers, levels, n_singles, is_first_day):
            return _of_numbers(numbers, levels, everything[~is_number][: MAX_VALUES // 2], _is_gauge(name))
    if len(everything) > MAX_VALUES or n_singles > max(len(tokens) / 2, FEW_NUMBERS):
        return Reading(MANY, values[counts >= max(HEAVY_SHARE * len(tokens), 4)])
    return Reading(CATEGORY, everything, len(values) > 2 and _has_order(values.searchsorted(tokens), counts))


def _is_gauge(name: Hashable) -> bool:
    last_part = str(name).lower().rpartition(".")[2]
    return any(gauge in last_part for gauge in GAUGES)


def _finite(tokens: Tokens) -> Floats:
    numbers = as_floats(tokens)
    return np.maximum(np.minimum(numbers[np.isfinite(numbers)], _HUGE), -_HUGE)


def _is_measure(name: Hashable, numbers: Floats, levels: Floats, n_singles: int, is_first_day: bool) -> bool:
    if len(levels) > MAX_VALUES // 2 or (_is_gauge(name) and levels[-1] != 1):
        return True
    is_fractional = bool((levels != np.rint(levels)).any())
    if is_fractional and len(levels) > FEW_NUMBERS:
        return True
    if (
        len(levels) < 3
    ):  # a figure for the day only seems constant until a day has passed, and 0 may be idling
        return is_fractional and len(levels) == 2 and (is_first_day or 0 in levels)
    gaps, steps = levels[1:] - levels[:-1], np.abs(numbers[1:] - numbers[:-1])
    moves = steps[steps > 0]
    is_graded = median(gaps) < 1.01 * gaps.min() and gaps.max() < 3.5 * gaps.min()
    if is_fractional and (len(moves) < len(levels) or not _is_on_a_grid(gaps)):
        return True  # it never comes back to a value, or its values are no settings
    if len(levels) > FEW_NUMBERS:  # codes, such as ports, are scattered and recur
        is_graded |= np.mean(gaps < 1.01 * gaps.min()) >= _NEIGHBOURS  # as a load that is 0, or about 80
        return bool(is_graded) or n_singles > len(numbers) / 100
    # Neighbours follow each other, without going round as the steps of a cycle do.
    return bool(is_graded and _stays(steps) and moves.max() < (len(levels) - 1.5) * gaps.min()) or (
        len(levels) > 5 and is_graded
    )


def _stays(steps: Floats) -> bool:
    """Whether a number moves, and mostly not to move again at once as a blip does."""
    has_moved = steps > 0
    return bool(0 < has_moved.sum() > 3 * (has_moved[1:] & has_moved[:-1]).sum())


def _is_on_a_grid(gaps: Floats) -> bool:
    multiples = gaps / gaps.min() * np.arange(1, FEW_NUMBERS)[:, None]
    return bool(((np.abs(multiples - multiples.round()) < 1e-3) & (multiples < 1000)).all(axis=1).any())


def _of_numbers(numbers: Floats, levels: Floats, words: Tokens, is_gauge: bool) -> Reading:
    steps = numbers[1:] - numbers[:-1]
    moves = steps[steps != 0]
    if direction := _direction(moves):
        steps = steps[steps * direction >= 0]
        rate = float(np.minimum(np.abs(steps), 100 * abs(median(moves))).mean()) * direction
        return Reading(COUNTER, words, False, direction, rate, abs(rate), LEAST_RATE * abs(rate))
    origin = median(numbers)
    if len(levels) == 1:
        return Reading(
            MEASURE, words, origin=origin, unit=abs(origin) or 1, least=LEAST_RATE * abs(origin) / 2
        )
    # A number that keeps coming back to rest at one value, such as 0, is not stuck there.
    values, counts = distinct(numbers)
    is_rest = counts >= HEAVY_SHARE * len(numbers) + 4
    if is_rest.any():
        is_rest[1:] &= counts[1:] >= 4 * counts[:-1]
        is_rest[:-1] &= counts[:-1] >= 4 * counts[1:]
        words = np.union1d(words, of_numbers(values[is_rest & ((len(levels) > FEW_NUMBERS) | (values == 0))]))
    stillness = 1 - len(moves) / max(len(steps), 1)
    smallest = float((levels[1:] - levels[:-1]).min())
    least = (
        LEAST_STEPS
        * smallest
        * (1 if is_gauge and stillness > 0.3 else stillness**3)
        * (len(levels) > 2 or 0 not in levels)
    )
    if (
        len(moves) < FEWEST_COUNTS and (levels % 1).any() and 0 not in levels
    ):  # its usual step is not known yet
        least = max(least, min(LEAST_RATE * abs(origin) / 2, HIGHEST_ROW_BAR * float(np.ptp(levels))))
    return Reading(
        MEASURE,
        words,
        origin=origin,
        unit=median(np.abs(away - origin)) if len(away := numbers[numbers != origin]) else smallest,
        least=least,
        resolution=resolution(numbers, 8 * _LAST_MOVES),
    )


def _direction(moves: Floats) -> float:
    """Which way a counter counts, or 0 if this is none. It may start over, in one leap."""
    if len(moves) < FEWEST_COUNTS:
        return 0.0
    direction = 1.0 if 2 * np.count_nonzero(moves > 0) > len(moves) else -1.0
    is_back = moves * direction < 0
    if np.count_nonzero(is_back) / len(moves) > 1 - ONE_WAY or (is_back[1:] & is_back[:-1]).any():
        return 0.0
    return direction * bool((np.abs(moves[is_back]) > FEWEST_COUNTS * abs(median(moves))).all())


def resolution(numbers: Floats, n_moves: int = _LAST_MOVES) -> float:
    """The last decimal place that the latest few different numbers use, or 0 if that can't be told."""
    latest = numbers[1:][numbers[1:] != numbers[:-1]][-n_moves:]
    if len(set(latest.tolist())) < 3:
        return 0.0
    places = 10.0 ** (math.floor(math.log10(np.abs(latest).max())) - np.arange(8.0))
    multiples = latest / places[:, None]
    is_whole = np.abs(multiples - np.rint(multiples)).max(axis=1) < 1e-6
    return float(places[is_whole.argmax()]) if is_whole.any() else 0.0


def _has_order(codes: Tokens, counts: Tokens) -> bool:
    """Whether a value tells anything about the next different one."""
    n_values = len(counts)
    pairs, seen = distinct((codes[:-1] * n_values + codes[1:])[codes[:-1] != codes[1:]])
    previous, current, shares = pairs // n_values, pairs % n_values, counts / counts.sum()
    expected = np.bincount(previous, seen)[previous] * shares[current] / (1 - shares[previous])
    return bool(2 * (seen * np.log(seen / expected)).sum() > 4 * len(pairs) + 20)
