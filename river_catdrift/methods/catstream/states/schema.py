"""Deciding from the stored rows what each attribute is: categories, numbers, or no state at all."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import Block
from ....core.codebook import ABSENT, OTHER, Attribute, Codebook
from ....core.counts import Floats
from ....core.encoder import Encoder
from ....core.state import stored
from ....core.tokens import MISSING, TIME, Tokens, as_floats
from ....core.values import name_order
from .bins import bins, bins_of_a_level, surroundings
from .motion import MANY_LEVELS, creeps, levels, moves_one_way

Kind: TypeAlias = Literal["category", "number", "ignore"]

MAX_CATEGORIES = 250
_FEW_VALUES, _FEW_SINGLES = 16, 4
_TRAIL = 6
# Bins are kept once this many rows have shaped them, until one gets this much more than twice its share.
_SETTLED_ROWS, _CROWDED = 500, 0.1

TIMES, IDS, COUNTER = (
    "it holds time stamps",
    "its values hardly ever recur",
    "it only moves one way, like a counter",
)
DECLARED = "it was declared as 'ignore'"


@stored("schema")
class Schema:
    def __init__(self, declared: Mapping[Hashable, Kind]) -> None:
        self.declared = dict(declared)
        self.set_aside: dict[Hashable, str] = {}
        self.trails: dict[Hashable, list[float]] = {}  # the last levels of numbers that rarely move
        self.creeping: list[Hashable] = []
        self.pardoned: list[Hashable] = []  # once taken for counters, wrongly

    def revise(
        self, encoder: Encoder, recent: Block, older: Block, fitted: Floats, suspect: Hashable
    ) -> None:
        """Give the encoder a new codebook if the stored rows need one.

        `fitted` counts the codes of the rows that the last model was fitted to. `suspect` has raised an alarm.
        """
        old = encoder.codebook
        serving = _still_serving(
            old, np.bincount(recent.codes.ravel(), minlength=len(old)) / len(recent), fitted
        )
        if (
            suspect in serving
            and len(serving[suspect].edges) + np.isfinite(as_floats(serving[suspect].tokens)).sum()
        ):
            del serving[suspect]  # numbers that moved may turn out to be creeping
        attributes, set_aside = [], {}
        for slot, name in enumerate(encoder.slots):
            if name in serving:
                attributes.append(serving[name])
                continue
            latest, earlier = (
                column[column != MISSING] for column in (recent.tokens[:, slot], older.tokens[:, slot])
            )
            if max(len(latest), len(earlier)) < 2:
                continue
            if reason := self._reason_to_set_aside(name, latest):
                set_aside[name] = reason
            else:
                attributes.append(self._attribute(encoder, name, earlier, latest))
        names = {attribute.name for attribute in attributes} | set_aside.keys()
        self.pardoned += [
            name for name, why in self.set_aside.items() if why == COUNTER and name not in set_aside
        ]
        self.pardoned = [name for name in self.pardoned if name in names]
        self.creeping = [name for name in self.creeping if name in names and name not in set_aside]
        self.trails = {name: trail for name, trail in self.trails.items() if name in names}
        unchanged = len(serving) == len(attributes) == len(old.attributes) and set_aside == self.set_aside
        self.set_aside = dict(sorted(set_aside.items(), key=lambda item: name_order(item[0])))
        if not unchanged:
            encoder.adopt(
                Codebook(attributes, set_aside, [name for name, why in self.set_aside.items() if why == IDS])
            )

    def _reason_to_set_aside(self, name: Hashable, column: Tokens) -> str | None:
        """`column` holds the attribute's recent values in order."""
        if name in self.declared:
            return DECLARED if self.declared[name] == "ignore" else None
        if not len(column):
            return self.set_aside.get(name)
        if 2 * (column == TIME).sum() > len(column):
            return TIMES
        steps = levels(column)
        numbers = _finite(steps)
        if 2 * len(numbers) > len(steps):
            if name in self.creeping:
                return None
            if len(numbers) <= MANY_LEVELS:
                trail = self.trails.get(name, [])
                numbers = np.concatenate(
                    [trail[: trail.index(numbers[0])] if numbers[0] in trail else trail, numbers]
                )
            self.trails[name] = numbers[-_TRAIL:].tolist()
            is_counter = self.pardoned.count(name) < 2 and moves_one_way(
                numbers, self.set_aside.get(name) == COUNTER
            )
            return COUNTER if is_counter else None
        enough = len(steps) >= MANY_LEVELS or self.set_aside.get(name) == IDS
        return IDS if enough and len(np.unique(steps)) > 0.75 * len(steps) else None

    def _attribute(self, encoder: Encoder, name: Hashable, earlier: Tokens, latest: Tokens) -> Attribute:
        column = np.concatenate([earlier, latest])
        tokens, counts = np.unique(column, return_counts=True)
        numbers = as_floats(tokens)
        is_number = np.isfinite(numbers)
        n_numbers, kind = int(is_number.sum()), self.declared.get(name)
        many = n_numbers > _FEW_VALUES or n_numbers > max(4, counts[is_number].sum() / 3)
        is_category = np.ones(len(tokens), bool)
        binning: tuple[Floats, ...] = ()
        crept, self.creeping = name in self.creeping, [other for other in self.creeping if other != name]
        if kind is None and n_numbers and creeps(_finite(latest), crept):
            self.creeping.append(name)
            is_category = ~is_number
            binning = bins_of_a_level(np.sort(numbers[is_number]))
        elif kind == "number" or (kind is None and many):
            # A number that many rows hold exactly, such as 0, is a state of its own.
            is_mass = is_number & _stands_out(numbers, counts)
            order = np.flatnonzero(is_number)[np.argsort(numbers[is_number])]
            around = surroundings(numbers[order], numbers[is_mass])
            for low, high in around:
                is_mass &= (numbers < low) | (numbers >= high)
            is_category = ~is_number | is_mass
            binned = order[~is_mass[order]] if n_numbers - is_mass.sum() > 1 else order
            if len(binned):
                binning = bins(numbers[binned], counts[binned], len(column), around)
        is_open = (is_category & ~is_number & (counts == 1)).sum() > _FEW_SINGLES
        if is_open or is_category.sum() > MAX_CATEGORIES:
            # Values seen once then stand for all the values not seen yet.
            ranks = np.argsort(np.argsort(-np.where(is_category, counts, 0), kind="stable"))
            is_category &= (counts > 1) & (ranks < MAX_CATEGORIES)
        return encoder.attribute(name, tokens[is_category], *binning)


def _finite(tokens: Tokens) -> Floats:
    numbers = as_floats(tokens)
    return numbers[np.isfinite(numbers)]


def _stands_out(numbers: Floats, counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    order = np.argsort(numbers)
    padded = np.concatenate([[0], counts[order], [0]])
    neighbours = np.empty_like(counts)
    neighbours[order] = np.maximum(padded[:-2], padded[2:])
    shares = counts / counts.sum()
    return (counts >= 8) & ((shares > 1 / 5) | ((shares > 1 / 50) & (counts > 4 * neighbours)))  # type: ignore[no-any-return]


def _still_serving(codebook: Codebook, shares: Floats, fitted: Floats) -> dict[Hashable, Attribute]:
    """The attributes whose codes still suit the latest rows, of which `shares` hold each code."""
    serving = {}
    for attribute, start in zip(codebook.attributes, codebook.starts.tolist()):
        now, was = shares[start : start + attribute.n_codes], fitted[start : start + attribute.n_codes]
        n_fitted = was.sum()
        if len(attribute.edges):
            in_bins = slice(-len(attribute.edges) - 1, None)
            crowded = now[in_bins] > 2 * was[in_bins] / n_fitted + np.where(was[in_bins], _CROWDED, 0.002)
            suits = n_fitted >= _SETTLED_ROWS and not crowded.any() and not now[OTHER]
        else:
            suits = not now[OTHER] and len(attribute.tokens) <= _FEW_VALUES
        if suits and was[ABSENT] < n_fitted - 1e-6:
            serving[attribute.name] = attribute
    return serving
