"""The compiled loops of the outlier score: reading a survey's rows, and measuring a row against them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import CELL
from ....core.codebook import NEW_ATTRIBUTE, Codes
from ....core.compiled import compiled, entry_point, float_of, inlined, integer_at
from ....core.counts import Floats
from ..parameters import CLASH_BAND, DRAWN_LANDMARKS, LANDMARKS, RARE_PRICE

Places = NDArray[np.float32]
Bytes = NDArray[np.uint8]

N_LEVELS = 8  # of an attribute, in a pair: its commonest values or its bands of numbers, and one for the rest
_GRAIN = 32  # clashes are whole parts of this many to a nat

_FARTHEST = 30.0  # standard deviations that one number can count for
_BUCKETS = 128  # into which distances are sorted, which is much quicker than ranking them
_CELL_SIZE = CELL.itemsize
# The chance that none of so many landmarks is among those that are drawn.
_UNDRAWN = np.linspace(1, 0, LANDMARKS + 1) ** DRAWN_LANDMARKS

RULE = np.dtype(
    [
        ("slot", "i8"),
        ("numbers", "i8"),  # the one code that stands for all of a measured attribute's numbers
        ("mismatch", "f8"),  # the distance to another value
        *(
            (name, "f8") for name in ("unit", "middle", "width", "deviation")
        ),  # of a measured number, or zeros
        *((name, "f8") for name in ("low", "high")),  # the places between which nearly all numbers lie
        ("rarity", "f8"),  # of the last row's value
    ]
)
VALUE = np.dtype([("surprise", "f4"), ("level", "u1")], align=True)
# What the landmarks hold of an attribute, and how far the last row was from each.
HELD = np.dtype([("codes", "i4", LANDMARKS), ("places", "f4", LANDMARKS), ("gaps", "f4", LANDMARKS)])
# The last row's distance to each landmark, how much that counted, and room to sort them.
ROOM = np.dtype(
    [
        ("distances", "f4", LANDMARKS),
        ("weights", "f4", LANDMARKS),
        ("buckets", "i4", LANDMARKS),
        ("counts", "i4", _BUCKETS),
        ("shares", "f4", _BUCKETS),
    ]
)


@inlined
def _drawn_in(rule: Any, number: float) -> float:
    """The inverse hyperbolic sine, which shortens long tails. The library's own takes thrice as long."""
    away = (number / rule.unit - rule.middle) / rule.width
    size = min(abs(away), 1e15)
    return math.copysign(math.log(np.float32(size + math.sqrt(size * size + 1))), away)


@inlined
def _place(rule: Any, drawn_in: float) -> float:
    return min(max(drawn_in / rule.deviation, -_FARTHEST), _FARTHEST)


@inlined
def _band(place: float) -> int:
    return int(min(max(place / CLASH_BAND + (N_LEVELS - 1) / 2, 0.0), N_LEVELS - 2.0))


@compiled
def place_numbers(rules: NDArray[Any], numbers: Floats, places: Places, levels: Bytes) -> None:
    """By attribute and row, put `numbers` in standard deviations.

    Their rules need a unit and a middle, and hold `low` and `high` as numbers.
    """
    for at in range(len(rules)):
        rule, n, spread, total, squares = rules[at], 0, 0.0, 0.0, 0.0
        if not rule.unit:
            continue
        for row in range(numbers.shape[1]):
            if math.isfinite(numbers[at, row]):
                n, spread = n + 1, spread + abs(numbers[at, row] / rule.unit - rule.middle)
        rule.width = 3 * spread / n if spread else 1.0
        for row in range(numbers.shape[1]):
            places[at, row] = place = _drawn_in(rule, numbers[at, row])
            if math.isfinite(numbers[at, row]):
                total, squares = total + place, squares + place * place
        rule.deviation = math.sqrt(squares / n - (total / n) ** 2) if spread else 1.0
        rule.low, rule.high = (
            _place(rule, _drawn_in(rule, rule.low)),
            _place(rule, _drawn_in(rule, rule.high)),
        )
        for row in range(numbers.shape[1]):
            if math.isnan(numbers[at, row]):
                places[at, row] = 0
            else:
                places[at, row] = _place(rule, places[at, row])
                levels[at, row] = _band(places[at, row])


@compiled
def find_clashes(levels: Bytes, pairs: Codes, doubt: float, counts: Codes, clashes: Bytes) -> None:
    """For each pair of attributes and of their levels, the log of how much rarer it is than by chance, or 0.

    `levels` is by attribute and row, and `counts` is room for a pair's table with its margins.
    """
    n_rows = levels.shape[1]
    for pair in range(len(pairs)):
        first, second = levels[pairs[pair, 0]], levels[pairs[pair, 1]]
        for cell in range(len(counts)):
            counts[cell] = 0
        for row in range(n_rows):
            counts[np.uint8(first[row] * N_LEVELS + second[row])] += 1
        margins = counts[N_LEVELS**2 :]
        for cell in range(N_LEVELS**2):
            margins[cell // N_LEVELS] += counts[cell]
            margins[N_LEVELS + cell % N_LEVELS] += counts[cell]
        for cell in range(N_LEVELS**2):
            expected = margins[cell // N_LEVELS] * margins[N_LEVELS + cell % N_LEVELS] / n_rows
            if expected > counts[cell]:
                ratio = np.float32((expected + doubt) / (counts[cell] + doubt))
                clashes[pair, cell] = int(_GRAIN * math.log(ratio) + 0.5)


@inlined
def _nearest(room: Any) -> float:
    """The expected distance to the nearest of the landmarks that are drawn."""
    distances, lowest, total = room.distances, np.float32(np.inf), 0.0
    for landmark in range(LANDMARKS):
        lowest, total = min(lowest, distances[landmark]), total + distances[landmark]
    scale = np.float32(_BUCKETS / (2 * (total / LANDMARKS - lowest) + 1e-3))
    for bucket in range(_BUCKETS):
        room.counts[bucket] = 0
    for landmark in range(LANDMARKS):
        room.buckets[landmark] = np.int32(
            min((distances[landmark] - lowest) * scale, np.float32(_BUCKETS - 1))
        )
    for landmark in range(LANDMARKS):
        room.counts[np.uint8(room.buckets[landmark])] += 1
    n_nearer, found = np.uint64(0), 0.0
    for bucket in range(_BUCKETS):
        n_up_to = n_nearer + np.uint64(room.counts[bucket])
        room.shares[bucket] = (_UNDRAWN[n_nearer] - _UNDRAWN[n_up_to]) / room.counts[bucket]
        n_nearer = n_up_to
    for landmark in range(LANDMARKS):
        room.weights[landmark] = room.shares[np.uint8(room.buckets[landmark])]
        found += room.weights[landmark] * distances[landmark]
    return found


@compiled
def _measure(
    rules: NDArray[Any],
    values: NDArray[Any],
    landmarks: NDArray[Any],
    pairs: Codes,
    clashes: Bytes,
    levels: Bytes,
    rooms: NDArray[Any],
    found: Floats,
    rows: bytes,
) -> tuple[float, float, float]:
    """Fill `found` with each encoded row's distance, clash and rarity, and return the last row's."""
    room, size = rooms[0], len(rows) // len(found)
    distance = clash = rarity = 0.0
    for row in range(len(found)):
        rarity = 0.0
        for landmark in range(LANDMARKS):
            room.distances[landmark] = 0
        for at in range(len(rules)):
            rule, held = rules[at], landmarks[at]
            start = row * size + rule.slot * _CELL_SIZE
            number, code, place = float_of(integer_at(rows, start, 8)), integer_at(rows, start + 8, 4), 0.0
            if rule.unit and not math.isnan(number):
                place, code = _place(rule, _drawn_in(rule, number)), rule.numbers
                rule.rarity = values[code].surprise + RARE_PRICE * max(
                    place - rule.high, rule.low - place, 0.0
                )
                levels[at] = _band(place)
            else:
                rule.rarity, levels[at] = values[code].surprise, values[code].level
            rarity += rule.rarity
            here, mismatch, own = np.float32(place), np.float32(rule.mismatch), np.int32(code)
            for landmark in range(LANDMARKS):
                step = abs(held.places[landmark] - here)
                held.gaps[landmark] = gap = step if held.codes[landmark] == own else mismatch
                room.distances[landmark] += gap
        for start in range(row * size, (row + 1) * size, _CELL_SIZE):
            if integer_at(rows, start + 8, 4) == NEW_ATTRIBUTE:
                rarity += values[NEW_ATTRIBUTE].surprise
        grains = 0
        for pair in range(len(pairs)):
            first, second = levels[np.uint32(pairs[pair, 0])], levels[np.uint32(pairs[pair, 1])]
            grains += clashes[pair, np.uint8(first * N_LEVELS + second)]
        # One rare value may clash with all the others, so it is the root of the sum that counts.
        distance, clash = _nearest(room), math.sqrt(grains / _GRAIN)
        found[row, 0], found[row, 1], found[row, 2] = distance, clash, rarity
    return distance, clash, rarity


@cache
def measure_kernel() -> Callable[..., tuple[float, float, float]]:
    rules, values, landmarks, rooms = (np.zeros(1, kind) for kind in (RULE, VALUE, HELD, ROOM))
    pairs, clashes, levels = np.zeros((2, 2), np.int32), np.zeros((2, 2), np.uint8), np.zeros(2, np.uint8)
    return entry_point(
        _measure, rules, values, landmarks, pairs, clashes, levels, rooms, np.zeros((2, 3)), b""
    )
