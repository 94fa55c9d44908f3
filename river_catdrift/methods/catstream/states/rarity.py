"""How odd a row is: its distance from ordinary rows, how its values clash with each other, and how rare they are.

The distance is to the nearest of a dozen rows drawn at random, as Sugiyama and Borgwardt propose (NIPS 2013). A few
rows that are alike can make a cluster, but they are seldom among the dozen. So an anomaly that recurs stays odd until
it is common. A row that lies between the others is near to some, and shows by values that seldom go together.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import CELL, Block
from ....core.codebook import NEW_ATTRIBUTE, OTHER, Codebook, Codes
from ....core.counts import Floats, Labels
from ....core.encoder import Encoder
from ....core.tokens import as_floats
from .. import parameters as p
from . import oddness
from .oddness import N_LEVELS, Bytes
from .sample import Rows

_UNMATCHED = -1  # a code that no row has


def last_survey(n_rows: int) -> int:
    """The rows before this one say what is ordinary. It moves on in steps, so that each survey serves many rows."""
    return n_rows // _step(n_rows) * _step(n_rows)


def _step(n_rows: int) -> int:
    return min(1 << max(n_rows.bit_length() - 2, 0), p.SURVEY_ROWS)


class Rarity:
    """A survey of the sample. Its *landmarks* are rows spread over it, as many in each state as that is common.

    Attributes
    ----------
    names, slots
        The attributes that count.
    landmarks
        Their tokens, by attribute and landmark.
    shares
        By code, the share of the stream that has it.
    until
        The row at which the next survey is due.
    """

    def __init__(self, rows: Rows, encoder: Encoder, n_rows: int) -> None:
        codebook, self.until = encoder.codebook, n_rows + _step(n_rows)
        self.names: list[Hashable] = [attribute.name for attribute in codebook.attributes]
        self.slots, picks = encoder.model_slots(), _drawn(rows, n_rows)
        drawn, n = rows.tokens.take(picks, axis=0), len(picks)
        codes = codebook.encode_rows(drawn, dict(zip(self.slots, self.names))).T.copy()
        tokens = np.ascontiguousarray(drawn.T[self.slots])
        self.shares = np.bincount(codes.ravel(), minlength=len(codebook)) / n

        self._rules = rules = _rules(codebook, as_floats(tokens))
        is_number = ~np.isnan(as_floats(tokens)) & (rules["unit"] > 0)[:, None]
        np.copyto(codes, rules["numbers"][:, None], "unsafe", is_number)
        values, mismatches = _values(codebook, codes, picks)
        # A number that is missing is as far from any as two numbers are on average.
        rules["slot"], rules["mismatch"] = self.slots, np.where(rules["unit"], 1, mismatches)
        places, levels = np.zeros(tokens.shape, np.float32), values["level"].take(codes)
        oddness.place_numbers(rules, as_floats(tokens), places, levels)

        landmarks = (4 * np.arange(p.LANDMARKS) + 1) * n // (4 * p.LANDMARKS)
        self.landmarks, self._held = tokens[:, landmarks], np.zeros(len(tokens), oddness.HELD)
        self._held["codes"], self._held["places"] = codes[:, landmarks], places[:, landmarks]
        self._held["codes"][self._held["codes"] == codebook.starts[:, None] + OTHER] = _UNMATCHED

        # Some rows show what is usual. Like the rows to come, they take no part in finding the clashes.
        step = max(n // p.LANDMARKS, 2)
        is_probe, self._pairs = np.arange(n) % step == step - 1, _pairs(len(tokens))
        self._clashes = _clashes(levels.compress(~is_probe, axis=1), self._pairs, picks)
        self._levels, self._room = np.zeros(len(tokens), np.uint8), np.zeros(1, oddness.ROOM)
        known = rules, values, self._held, self._pairs, self._clashes, self._levels, self._room
        self._measure = partial(oddness.measure_kernel(), *known)
        self._measure_row = partial(self._measure, np.empty((1, 3)))
        self._never_seen = float(values["surprise"][NEW_ATTRIBUTE])
        probes = np.zeros((n // step, len(encoder.slots)), CELL)
        probes["token"][:, self.slots], probes["code"][:, self.slots] = tokens.T[is_probe], codes.T[is_probe]
        self._prices = _prices(self._measure_many(probes))

    def _measure_many(self, cells: NDArray[Any]) -> Floats:
        found = np.zeros((len(cells), 3))
        if len(cells):
            self._measure(found, cells.tobytes())
        return found.T

    def is_measured(self, at: int) -> bool:
        return bool(self._rules["unit"][at])

    def oddness(self, block: Block) -> Floats:
        """For each row, from 0 up. About a tenth of the sample is above 1."""
        return _priced(self._measure_many(block.to_cells()), self._prices)  # type: ignore[no-any-return]

    def oddness_of_row(self, row: bytes) -> float:
        return _priced(self._measure_row(row), self._prices)  # type: ignore[no-any-return]

    def parts(self, row: bytes) -> tuple[Floats, float, Floats]:
        """One row's oddness by attribute, that of an unknown attribute, and how much each landmark counted."""
        clash = self._measure_row(row)[1]
        weights, (first, second) = self._room["weights"][0].astype(float), self._levels[self._pairs].T
        grains = self._clashes[np.arange(len(first)), first * N_LEVELS + second].repeat(2)
        clashes = np.bincount(self._pairs.ravel(), grains, len(self.slots)) * clash / max(grains.sum(), 1)
        parts = _priced((self._held["gaps"] @ weights, clashes, self._rules["rarity"]), self._prices)
        return parts, _priced((0, 0, self._never_seen), self._prices), weights


def _drawn(rows: Rows, n_rows: int) -> Labels:
    """Rows that each stand for as much of the stream, in the order of their states. One may come several times.

    The sample lets each state fade by its own count, so its weight alone would make an old, rare one common.
    A state counts by how fast the latest quarter of its weight came.
    """
    order = np.argsort(rows.lanes, kind="stable")
    rates, sizes = rows.weights[order].astype(float), np.bincount(rows.lanes)
    totals, ends = np.append(0, rates.cumsum()), sizes.cumsum()
    quarters = totals.searchsorted(0.25 * totals[ends - sizes] + 0.75 * totals[ends]) - 1
    rates /= (n_rows - rows.numbers[order[quarters]] + p.MEMORY / 2).repeat(sizes)
    n = min(len(rows), p.SURVEYED_ROWS)
    return order[rates.cumsum().searchsorted((np.arange(n) + 0.5) / n * rates.sum())]  # type: ignore[no-any-return]


def _rules(codebook: Codebook, numbers: Floats) -> NDArray[Any]:
    """With what the order of each measured attribute's numbers tells."""
    rules, is_finite = np.zeros(len(numbers), oddness.RULE), np.isfinite(numbers)
    rules["numbers"] = np.append(codebook.starts, len(codebook))[1:] - 1
    counts = is_finite.sum(axis=1)
    measured = [
        at
        for at, attribute in enumerate(codebook.attributes)
        if len(attribute.edges) and counts[at] and not np.isfinite(as_floats(attribute.tokens)).any()
    ]
    in_order = np.sort(np.where(is_finite[measured], numbers[measured], np.inf))
    ranks = (counts[measured, None] - 1) * np.array([0, p.RARE_SHARE / 2, 0.5, 1 - p.RARE_SHARE / 2, 1])
    least, low, middle, high, most = np.take_along_axis(in_order, ranks.round().astype(int), 1).T
    unit = np.maximum(-least, most)  # so that nothing overflows
    unit[unit == 0] = 1
    for name, found in {"unit": unit, "middle": middle / unit, "low": low, "high": high}.items():
        rules[name][measured] = found
    return rules


def _values(codebook: Codebook, codes: Codes, picks: Labels) -> tuple[NDArray[Any], Floats]:
    """Each code's surprise and level, and the distance between two values of each attribute."""
    n, owners = len(picks), codebook.owners + 1
    values, others = np.zeros(len(codebook), oddness.VALUE), codebook.starts + OTHER
    shares = np.bincount(codes.ravel(), minlength=len(codebook)) / n
    ranks = np.arange(len(owners)) - owners.searchsorted(owners)
    values["level"][np.lexsort((-shares, owners))] = np.minimum(ranks, N_LEVELS - 1)
    # The values seen once tell how often a new one comes, and where that is often no rare value is a surprise.
    distinct = codes.compress(np.diff(picks, prepend=-1) != 0, axis=1)
    is_new = np.bincount(distinct.ravel(), minlength=len(codebook)) == 1
    is_new[others] = True
    new = np.bincount(owners, shares * is_new).clip(0.5 / n)
    values["surprise"] = p.RARE_PRICE * np.log((p.RARE_SHARE / np.maximum(shares, new[owners])).clip(1))
    # Two rows then differ by about 1 in each attribute on average.
    shares[others] = 0
    return values, 1 / (1 - np.bincount(owners, shares**2)[1:]).clip(p.LEAST_VARIETY)


@lru_cache(64)
def _pairs(n_attributes: int) -> Codes:
    """All pairs of attributes, or in a wide row those that are near each other in the order of their names."""
    reach = min(n_attributes, 2 * p.MOST_PAIRS // max(n_attributes, 1))
    pairs = [(a, b) for a in range(n_attributes) for b in range(a + 1, min(a + 1 + reach, n_attributes))]
    return np.array(pairs, np.int32).reshape(-1, 2)


def _clashes(levels: Bytes, pairs: Codes, picks: Labels) -> Bytes:
    # A count is in doubt by one row of the sample, which may have been drawn several times.
    doubt = float((np.bincount(picks) ** 2).sum() / len(picks))
    clashes = np.zeros((len(pairs), N_LEVELS**2), np.uint8)
    oddness.find_clashes(levels, pairs, doubt, np.zeros(N_LEVELS * (N_LEVELS + 2), np.int32), clashes)
    return clashes


def _prices(measures: Floats) -> tuple[float, ...]:
    """Distances and clashes grow with the width of a row, so each is counted in its own spread."""
    if not measures.size:
        return 1.0, 1.0, 1.0
    middles = np.sort(measures)[:2, measures.shape[1] // 2, None]
    spreads = np.abs(measures[:2] - middles).mean(axis=1).clip([p.LEAST_SPREAD, p.LEAST_CLASH])
    prices = np.append([1, p.CLASH_PRICE] / spreads, 1)
    usual = np.sort(_priced(measures, prices))[int(0.9 * measures.shape[1])]
    return tuple((prices / max(usual, 1)).tolist())


def _priced(measures: Any, prices: Any) -> Any:
    distance, clash, rarity = measures
    return distance * prices[0] + clash * prices[1] + rarity * prices[2]
