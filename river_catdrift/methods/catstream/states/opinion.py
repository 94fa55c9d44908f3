"""What the states make of a row without learning it: its score, its chances of each cluster, and the reasons."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from ....core.blocks import CELL, Block
from ....core.codebook import NEW_ATTRIBUTE
from ....core.counts import Floats
from ....core.tokens import MISSING, as_floats
from ....core.values import name_order, scalar
from ....evolution import Explanation, Reason
from .fit import SCALE
from .rarity import Rarity
from .states import States

_ABOVE_HALF = float(np.nextafter(0.5, 1))


def _score(oddness: Any, fits_none: Any) -> Any:
    return 0.5 * oddness / (1 + oddness) + _ABOVE_HALF * fits_none


def score_row(states: States, row: bytes) -> float:
    if not (rarity := states.rarity()):
        return 0.0
    return _score(rarity.oddness_of_row(row), states.label_row(row) < 0)  # type: ignore[no-any-return]


def score_block(states: States, block: Block) -> Floats:
    if not (rarity := states.rarity()):
        return np.zeros(len(block))
    return _score(rarity.oddness(block), states.label_many(block.codes) < 0)  # type: ignore[no-any-return]


def probabilities(states: States, row: bytes) -> dict[int, float]:
    if not states.fit.ids:
        return {-1: 1.0}
    costs = _costs(states, row)
    odds = np.exp(costs.min() - costs)
    return dict(zip([*states.fit.ids, -1], (odds / odds.sum()).tolist()))


def _costs(states: States, row: bytes) -> Floats:
    """By lane, in nats."""
    return states.fit.costs_of(np.frombuffer(row, CELL)["code"][None].copy())[0].astype(float) / SCALE  # type: ignore[no-any-return]


def explanation(states: States, row: bytes, flat: dict[Hashable, Any]) -> Explanation:
    """`flat` is the row as the user wrote it."""
    if not (rarity := states.rarity()):
        return Explanation(cluster=-1, nearest=-1, name="", score=0.0)
    fit, codebook, codes = states.fit, states.fit.codebook, np.frombuffer(row, CELL)["code"]
    lane, (parts, unknown, weights) = int(_costs(states, row)[:-1].argmin()), rarity.parts(row)
    leads = (fit.costs[-1] - fit.costs[lane]).astype(float)
    # The costs also carry each lane's prior. Without that, a value's odds average 1 over the stream.
    priors = np.log(np.add.reduceat(rarity.shares * np.exp(leads), codebook.starts))
    reasons = []
    for at, (name, slot, part) in enumerate(zip(rarity.names, rarity.slots, parts.tolist())):
        reasons.append(
            Reason(
                attribute=name,
                value=scalar(name, flat.get(name)),
                support=float(leads[codes[slot]] - priors[at]),
                oddness=part,
                usual=_usual(states, rarity, at, weights),
            )
        )
    for name in sorted(flat, key=name_order):
        value = scalar(name, flat[name])
        if value is not None and codebook.unspelled_code(name) == NEW_ATTRIBUTE and not codebook.skips(name):
            reasons.append(Reason(attribute=name, value=value, support=0.0, oddness=unknown, usual=None))
    return Explanation(
        cluster=states.label_row(row),
        nearest=fit.ids[lane],
        name=fit.names[lane],
        score=score_row(states, row),
        reasons=tuple(sorted(reasons, key=lambda reason: -reason.oddness)),
    )


def _usual(states: States, rarity: Rarity, at: int, weights: Floats) -> Any:
    """What the nearest landmarks hold: their most common value, or for a measured number their median."""
    name, tokens = rarity.names[at], np.ascontiguousarray(rarity.landmarks[at])
    is_number = np.isfinite(as_floats(tokens))
    if rarity.is_measured(at) and weights[is_number].sum() >= 0.5:
        numbers = as_floats(tokens)[is_number]
        return scalar(
            name, float(np.quantile(numbers, 0.5, weights=weights[is_number], method="inverted_cdf"))
        )
    distinct, places = np.unique(tokens, return_inverse=True)
    common = distinct[[np.bincount(places, weights).argmax()]]
    return None if common[0] == MISSING else states.encoder.attribute(name, common).values[0]
