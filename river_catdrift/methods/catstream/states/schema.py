"""Deciding from the sample what each attribute is: categories, a number, or no part of any state."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import FIRST_CODE, OTHER, Attribute, Codebook
from ....core.counts import Floats, Labels
from ....core.encoder import Encoder
from ....core.state import stored
from ....core.tokens import MISSING, Tokens, as_floats
from ....core.values import name_order
from .. import parameters as p
from .bins import Bins, Scale, fine_bins, motion, near_bins
from .emissions import Layout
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

    def revise(self, encoder: Encoder, rows: Rows) -> Layout:
        """Give the encoder the codebook that these rows need, and say how its codes are to be read."""
        all_runs, columns = np.cumsum(~rows.follows), np.ascontiguousarray(rows.tokens.T)
        found: dict[Hashable, tuple[Attribute, Bins | None]] = {}
        set_aside = {}
        for name, column in zip(encoder.slots, columns):
            if np.count_nonzero(present := column != MISSING) < 2:
                continue
            column, runs, kind = column[present], all_runs[present], self.declared.get(name)
            if (known := encoder.codebook.find(name)) and _is_settled(known[0], column):
                found[name] = known[0], None
            elif kind == "ignore":
                set_aside[name] = DECLARED
            elif not kind and (reason := why_stateless(name, column, runs, self.set_aside.get(name))):
                set_aside[name] = reason
            else:
                with np.errstate(over="ignore", invalid="ignore"):
                    found[name] = self._read(encoder, name, column, runs, rows.weights[present])
        self.jumps = {name: jumps for name, jumps in self.jumps.items() if name in found}
        self.set_aside = dict(sorted(set_aside.items(), key=lambda item: name_order(item[0])))
        on_trial = [name for name, reason in self.set_aside.items() if reason in (IDS, CALENDAR)]
        codebook = Codebook([attribute for attribute, _ in found.values()], set_aside, on_trial)
        if not _is_same(codebook, encoder.codebook):
            encoder.adopt(codebook)
        return _layout(encoder.codebook, {name: bins for name, (_, bins) in found.items() if bins})

    def _read(
        self, encoder: Encoder, name: Hashable, column: Tokens, runs: Labels, weights: NDArray[Any]
    ) -> tuple[Attribute, Bins | None]:
        tokens, counts = np.unique(column, return_counts=True)
        kind, is_number = self.declared.get(name), np.isfinite(as_floats(tokens))
        order = np.flatnonzero(is_number)[as_floats(tokens)[is_number].argsort()]
        distinct, rows = as_floats(tokens)[order], np.isfinite(as_floats(column))
        numbers, is_category = as_floats(column)[rows], np.ones(len(tokens), bool)
        bins = None
        if len(distinct) > 1 and (
            kind == "number" or (not kind and _is_measured(numbers, distinct, runs[rows]))
        ):
            scale = Scale(numbers, weights[rows])
            known = self.jumps.get(name, np.zeros(2))
            weight, self.jumps[name] = motion(numbers, weights[rows], runs[rows], known, scale)
            bins, is_category = (
                fine_bins(distinct, counts[order], weight, self.jumps[name], scale),
                ~is_number,
            )
        elif kind != "category":
            bins = near_bins(distinct)
        if (~is_number & (counts == 1)).sum() > _FEW_SINGLES or is_category.sum() > p.MOST_CATEGORIES:
            # Values seen once then stand for all the values not seen yet.
            ranks = np.argsort(np.argsort(-np.where(is_category, counts, 0), kind="stable"))
            is_category &= (counts > 1) & (ranks < p.MOST_CATEGORIES)
        binning = (bins.edges, bins.spans(distinct)) if bins else ()
        return encoder.attribute(name, tokens[is_category], *binning), bins


def _is_settled(attribute: Attribute, column: Tokens) -> bool:
    """Whether it has a few categories, and the column has no others. Most columns need no more thought."""
    is_few = not len(attribute.edges) and len(attribute.tokens) < p.FEW_STEPS
    return is_few and not (attribute.encode(column) == OTHER).any()


def _is_measured(numbers: Floats, distinct: Floats, runs: Labels) -> bool:
    """Whether numbers are amounts rather than codes: they have many values, or step from each to the next."""
    if len(distinct) > min(p.FEW_VALUES, max(len(numbers) / 3, 4)):
        return True
    steps = np.abs(np.diff(distinct.searchsorted(numbers)))[runs[1:] == runs[:-1]]
    n_leaps, n_steps = int((steps > 1).sum()), int((steps > 0).sum())
    return len(distinct) > 3 and n_leaps <= (1 - p.FORWARD) * n_steps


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
            own = levels[first_bin - len(numbers) : first_bin]
            own[:] = np.where(
                np.isfinite(numbers), levels[first_bin + bins.edges.searchsorted(numbers, "right")], own
            )
            weights[index] = bins.weight
    starts = np.append(codebook.starts, max(len(codebook), FIRST_CODE))
    return Layout(starts, codebook.owners.astype(np.intp), levels, places, weights)
