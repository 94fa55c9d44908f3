"""How odd a row is: how far it lies from the nearest of a dozen ordinary rows, and how rare its values are.

A few rows that are alike can make a cluster, but they are seldom among a dozen drawn at random. So an anomaly
that recurs stays odd until it is common. The idea is Sugiyama and Borgwardt's (NIPS 2013).
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import NEW_ATTRIBUTE, Attribute, Codes
from ....core.counts import Floats
from ....core.encoder import Encoder
from ....core.jit import jit
from ....core.tokens import Tokens, as_floats
from .. import parameters as p
from .bins import Scale
from .sample import Rows

_A_NUMBER = 0  # the token that stands for all of a measured attribute's numbers
_GRAIN = 256  # distances are ranked in whole parts of this many to a standard deviation
_FARTHEST = 30.0  # standard deviations that one number can count for

_RULE = np.dtype(
    [
        *((name, "i8") for name in ("slot", "first", "end")),  # its values lie from `first` to `end`
        *((name, "f8") for name in ("mismatch", "unseen")),  # what another value costs, and one never seen
        *((name, "f8") for name in ("unit", "middle", "width", "deviation")),  # a `Scale`, or zeros
        *((name, "f8") for name in ("low", "high")),  # the places between which nearly all numbers lie
    ]
)

# The chance that the first, second ... nearest landmark is the nearest of those that are drawn.
_NEAREST = -np.diff(np.linspace(1, 0, p.LANDMARKS + 1) ** p.DRAWN_LANDMARKS)


def last_survey(n_rows: int) -> int:
    """The rows before this one say what is ordinary. It moves on in steps, so that each survey serves many rows."""
    step = min(1 << max(n_rows.bit_length() - 2, 0), p.SURVEY_ROWS)
    return n_rows // step * step


class Rarity:
    """A survey of the sample. Its *landmarks* are rows spread over it, as many in each state as that is common.

    Attributes
    ----------
    names, slots
        The attributes that count.
    rows, shares
        The sample, and the share of the stream that each of its rows stands for.
    """

    def __init__(self, rows: Rows, encoder: Encoder, n_rows: int) -> None:
        self.rows = rows = rows[np.argsort(rows.lanes, kind="stable")]
        self.shares = shares = _shares(rows, n_rows)
        self.slots, attributes = encoder.model_slots(), encoder.codebook.attributes
        self.names: list[Hashable] = [attribute.name for attribute in attributes]
        self.landmarks, others = (
            shares.cumsum().searchsorted((np.arange(p.LANDMARKS) + start) / p.LANDMARKS)
            for start in (0.25, 0.75)
        )
        self._rules = np.zeros(len(attributes), _RULE)
        self._rules["slot"] = self.slots
        self._values = np.zeros((len(attributes), p.LANDMARKS), np.int32)
        self._places = np.zeros(self._values.shape, np.float32)
        keys, surprises = [np.empty(0, np.int64)], [np.empty(0)]
        for at, (attribute, column) in enumerate(zip(attributes, rows.tokens.T[self.slots])):
            distinct, surprise = self._survey(at, attribute, column)
            keys.append(distinct)
            surprises.append(surprise)
        self._keys, self._surprises = np.concatenate(keys), np.concatenate(surprises)
        self._never_seen = _surprise(0.5 / len(rows))
        self._scratch = self._new_scratch()
        # Distances grow with the width of a row, so a rare value is priced in their spread.
        no_codes = np.zeros((p.LANDMARKS, 0), np.int32)
        distances, rarities = self._measure(
            np.ascontiguousarray(rows.tokens[others]), no_codes, self._scratch
        ).T
        self._spread = max(float(np.abs(distances - np.median(distances)).mean()), p.LEAST_SPREAD)
        self._usual = max(float(np.quantile(distances + self._spread * rarities, 0.9)), p.LEAST_SPREAD)

    def _survey(self, at: int, attribute: Attribute, column: Tokens) -> tuple[Tokens, Floats]:
        """Make an attribute's rule. Returns its distinct values, and the surprise of each."""
        rule, is_number = self._rules[at], np.isfinite(as_floats(column))
        if len(attribute.edges) and not np.isfinite(as_floats(attribute.tokens)).any() and is_number.any():
            numbers, shares = as_floats(column)[is_number], self.shares[is_number]
            scale, places = Scale(numbers, shares), np.zeros(len(column))
            places[is_number] = scale.place(numbers)
            for name in ("unit", "middle", "width", "deviation"):
                rule[name] = getattr(scale, name)
            rule["low"], rule["high"] = np.quantile(
                places[is_number],
                [p.RARE_SHARE / 2, 1 - p.RARE_SHARE / 2],
                weights=shares,
                method="inverted_cdf",
            )
            self._places[at], column = places[self.landmarks], np.where(is_number, _A_NUMBER, column)
        distinct, values, counts = np.unique(column, return_inverse=True, return_counts=True)
        shares = np.bincount(values, self.shares).astype(float)
        rule["first"] = self._rules["end"].max()
        rule["end"], self._values[at] = rule["first"] + len(distinct), rule["first"] + values[self.landmarks]
        # Two rows differ by about 1 in each attribute on average. A number that is missing is that far from any.
        rule["mismatch"] = 1 if rule["unit"] else 1 / max(1 - (shares**2).sum(), p.LEAST_VARIETY)
        # The values seen once tell how often a new one comes, and where that is often no rare value is a surprise.
        new = max(shares[counts == 1].sum(), 0.5 / len(column))
        rule["unseen"] = _surprise(new)
        return distinct, _surprise(np.maximum(shares, new))

    def _new_scratch(self) -> tuple[NDArray[Any], ...]:
        return np.empty(self._places.shape, np.float32), np.empty(p.LANDMARKS), np.empty(len(self.slots))

    def _measure(self, tokens: Tokens, codes: Codes, scratch: tuple[NDArray[Any], ...]) -> Floats:
        known = self._rules, self._keys, self._surprises, self._values, self._places, self._never_seen
        return _measure(tokens, codes, *known, _NEAREST, *scratch)

    def is_measured(self, name: Hashable) -> bool:
        return bool(self._rules["unit"][self.names.index(name)])

    def oddness(self, tokens: Tokens, codes: Codes) -> Floats:
        """For each row, from 0 up. About a tenth of the sample is above 1."""
        distances, rarities = self._measure(tokens, codes, self._scratch).T
        return (distances + self._spread * rarities) / self._usual  # type: ignore[no-any-return]

    def oddness_of_row(self, tokens: Tokens, codes: Codes) -> float:
        """The same for one row, which NumPy's arithmetic would slow down."""
        ((distance, rarity),) = self._measure(tokens, codes, self._scratch).tolist()
        return (distance + self._spread * rarity) / self._usual  # type: ignore[no-any-return]

    def parts(self, tokens: Tokens, codes: Codes) -> tuple[Floats, float, Floats]:
        """One row's oddness by attribute, that of an unknown attribute, and how much each landmark counted."""
        gaps, weights, rarities = scratch = self._new_scratch()
        self._measure(tokens, codes, scratch)
        parts = gaps @ weights + self._spread * rarities
        return parts / self._usual, self._spread * self._never_seen / self._usual, weights


def _shares(rows: Rows, n_rows: int) -> Floats:
    """The sample lets each state fade by its own count, so its weight alone would make an old, rare one common.

    A state counts by how fast the latest quarter of its weight came. Each state's rows are in the stream's order.
    """
    rates = rows.weights.astype(float)
    for lane in np.unique(rows.lanes).tolist():
        own = np.flatnonzero(rows.lanes == lane)
        totals = rates[own].cumsum()
        rates[own] /= n_rows - rows.numbers[own[totals.searchsorted(0.75 * totals[-1])]] + p.MEMORY / 2
    return rates / rates.sum()  # type: ignore[no-any-return]


def _surprise(share: Any) -> Any:
    return p.RARE_PRICE * np.log(np.maximum(p.RARE_SHARE / share, 1))


@jit
def _measure(
    tokens: Tokens,
    codes: Codes,
    rules: NDArray[Any],
    keys: Tokens,
    surprises: Floats,
    values: Codes,
    places: NDArray[np.float32],
    never_seen: float,
    nearest: Floats,
    gaps: NDArray[np.float32],
    weights: Floats,
    rarities: Floats,
) -> Floats:
    """Each row's distance and rarity. The last three arguments are left with the last row's parts."""
    found, n = np.zeros((len(tokens), 2)), len(nearest)
    distances, order = np.empty(n, np.float32), np.empty(n, np.int32)
    numbers = tokens.view(np.float64)
    for row in range(len(tokens)):
        distances[:] = 0
        for at in range(len(rules)):
            rule = rules[at]
            token, number, place, beyond = tokens[row, rule.slot], numbers[row, rule.slot], 0.0, 0.0
            if rule.unit and math.isfinite(number):
                place = math.asinh((number / rule.unit - rule.middle) / rule.width) / rule.deviation
                token, place = _A_NUMBER, min(max(place, -_FARTHEST), _FARTHEST)
                beyond = max(place - rule.high, rule.low - place, 0.0)
            value = rule.first + np.searchsorted(keys[rule.first : rule.end], token)
            if value == rule.end or keys[value] != token:
                value = -1
            rarities[at] = (surprises[value] if value >= 0 else rule.unseen) + p.RARE_PRICE * beyond
            here, mismatch, own = np.float32(place), np.float32(rule.mismatch), np.int32(value)
            for landmark in range(n):
                step = abs(places[at, landmark] - here)
                gap = step if values[at, landmark] == own else mismatch
                gaps[at, landmark] = gap
                distances[landmark] += gap
            found[row, 1] += rarities[at]
        for slot in range(codes.shape[1]):
            found[row, 1] += never_seen * (codes[row, slot] == NEW_ATTRIBUTE)
        # Counting the nearer ones runs on vectors, and beats a sort of so few.
        for landmark in range(n):
            order[landmark] = int(distances[landmark] * _GRAIN) * n + landmark
        for landmark in range(n):
            rank, mine = np.int32(0), order[landmark]
            for other in range(n):
                rank = np.int32(rank + (order[other] < mine))
            weights[landmark] = nearest[rank]
            found[row, 0] += nearest[rank] * distances[landmark]
    return found
