"""Deciding from the sample what each attribute is: categories, a number, or no part of any state."""

from __future__ import annotations

from collections.abc import Container, Hashable, Mapping
from typing import Literal, TypeAlias

import numpy as np

from ....core.codebook import FIRST_CODE, Attribute, Codebook
from ....core.counts import Floats, distinct
from ....core.encoder import Encoder
from ....core.state import stored
from ....core.tokens import MISSING, Tokens, as_floats
from ....core.values import name_order
from .. import parameters as p
from .bins import Bins, Scale, fine_bins, near_bins
from .emissions import Layout
from .motion import motion
from .numbers import Numbers
from .sample import Rows
from .stateless import CALENDAR, DECLARED, IDS, why_stateless

Kind: TypeAlias = Literal["category", "number", "ignore"]

_FEW_SINGLES = 4


@stored("schema")
class Schema:
    def __init__(self, declared: Mapping[Hashable, Kind]) -> None:
        self.declared = dict(declared)
        self.set_aside: dict[Hashable, str] = {}
        self.jumps: dict[Hashable, Floats] = {}  # each number's largest, which a sparse sample would lose
        self.bins: dict[Hashable, Bins] = {}

    def revise(self, encoder: Encoder, rows: Rows, kept: Container[Hashable] = ()) -> Layout:
        """Give the encoder the codebook that these rows need, and say how its codes are to be read.

        The `kept` attributes stay as they are.
        """
        runs, weights, old = (
            np.cumsum(~rows.follows, dtype=np.intp),
            rows.weights.astype(float),
            encoder.codebook,
        )
        found: dict[Hashable, tuple[Attribute, Bins | None]] = {}
        set_aside = {}
        for name, column in zip(encoder.slots, np.ascontiguousarray(rows.tokens.T)):
            known, kind = old.find(name), self.declared.get(name)
            if known and name in kept:
                found[name] = known[0], self.bins.get(name)
                continue
            if (n_present := np.count_nonzero(is_present := column != MISSING)) < 2:
                continue
            column = column[present := is_present if n_present < len(column) else slice(None)]
            if known and _is_settled(old, known[0], column):
                found[name] = known[0], None
                continue
            numbers = Numbers(column, runs[present], weights[present])
            if kind == "ignore":
                set_aside[name] = DECLARED
            elif not kind and (reason := why_stateless(name, column, numbers, self.set_aside.get(name))):
                set_aside[name] = reason
            else:
                with np.errstate(over="ignore", invalid="ignore"):
                    found[name] = self._read(encoder, name, column, numbers)
        self.jumps = {name: jumps for name, jumps in self.jumps.items() if name in found}
        self.bins = {name: bins for name, (_, bins) in found.items() if bins}
        self.set_aside = dict(sorted(set_aside.items(), key=lambda item: name_order(item[0])))
        on_trial = [name for name, reason in self.set_aside.items() if reason in (IDS, CALENDAR)]
        codebook = Codebook([attribute for attribute, _ in found.values()], set_aside, on_trial)
        if not _is_same(codebook, old):
            encoder.adopt(codebook)
        return _layout(encoder.codebook, self.bins)

    def _read(
        self, encoder: Encoder, name: Hashable, column: Tokens, numbers: Numbers
    ) -> tuple[Attribute, Bins | None]:
        kind, bins = self.declared.get(name), None
        if len(numbers.distinct) > 1 and (kind == "number" or (not kind and _is_measured(numbers))):
            scale = Scale(numbers.distinct, numbers.masses)
            places = scale.place(numbers.distinct)
            weight, self.jumps[name] = motion(numbers, scale, places, self.jumps.get(name, np.zeros(2)))
            bins, column = fine_bins(numbers, scale, places, weight, self.jumps[name]), numbers.others
        elif kind != "category":
            bins = near_bins(numbers.distinct)
        binning = (bins.edges, bins.spans(numbers.distinct)) if bins else ()
        return encoder.attribute(name, _categories(column) if len(column) else column.copy(), *binning), bins


def _categories(column: Tokens) -> Tokens:
    """Where there are many, the values seen once stand for all those not seen yet."""
    tokens, counts = distinct(column)
    if (np.isnan(as_floats(tokens)) & (counts == 1)).sum() <= _FEW_SINGLES and len(
        tokens
    ) <= p.MOST_CATEGORIES:
        return tokens
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return tokens[(counts > 1) & (ranks < p.MOST_CATEGORIES)]


def _is_settled(codebook: Codebook, attribute: Attribute, column: Tokens) -> bool:
    """Whether it has a few categories, and the column has no others. Most columns need no more thought."""
    is_few = not len(attribute.edges) and len(attribute.tokens) < p.FEW_STEPS
    return is_few and codebook.unspelled_code(attribute.name) not in codebook.encode(attribute.name, column)


def _is_measured(numbers: Numbers) -> bool:
    """Whether numbers are amounts rather than codes: they have many values, or step from each to the next."""
    n_distinct, ranks, runs = len(numbers.distinct), numbers.ranks, numbers.runs
    if n_distinct > min(p.FEW_VALUES, max(len(numbers) / 3, 4)):
        return True
    steps = np.abs(ranks[1:] - ranks[:-1])[runs[1:] == runs[:-1]]
    n_leaps, n_steps = int((steps > 1).sum()), int((steps > 0).sum())
    return n_distinct > 3 and n_leaps <= (1 - p.FORWARD) * n_steps


def _is_same(new: Codebook, old: Codebook) -> bool:
    return (new.set_aside, new.on_trial, [*map(id, new.attributes)]) == (
        old.set_aside,
        old.on_trial,
        [*map(id, old.attributes)],
    )


def _layout(codebook: Codebook, binned: Mapping[Hashable, Bins]) -> Layout:
    levels, places = np.arange(len(codebook)), np.full(len(codebook), np.nan)
    weights = np.zeros(len(codebook.attributes))
    for index, (attribute, start) in enumerate(zip(codebook.attributes, codebook.starts.tolist())):
        if bins := binned.get(attribute.name):
            stop = start + attribute.n_codes
            first_bin, numbers = stop - len(bins.levels), as_floats(attribute.tokens)
            levels[first_bin:stop], places[first_bin:stop] = first_bin + bins.levels, bins.places
            # A number that is a category of its own belongs to the level of the bin around it.
            if len(own := levels[first_bin - len(numbers) : first_bin]):
                around = levels[first_bin + bins.edges.searchsorted(numbers, "right")]
                own[:] = np.where(np.isfinite(numbers), around, own)
            weights[index] = bins.weight
    starts = np.append(codebook.starts, max(len(codebook), FIRST_CODE))
    return Layout(starts, codebook.owners.astype(np.intp), levels, places, weights)
