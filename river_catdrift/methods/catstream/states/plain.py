"""The states of a stream that has only a few distinct rows.

A mixture needs attributes that move together, so to it a door that is open or shut is one cluster, and so are
three sensors that differ only in their room.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ....core.codebook import FIRST_CATEGORY, OTHER, Codebook, Codes
from ....core.counts import Floats, Labels, cross_table
from ....core.tokens import as_floats
from .memory import Memory, fingerprints

_FEW_STATES, _FEW_MODES, _FEW_ROWS, _MOST_ATTRIBUTES = 8, 12, 32, 3
_FEWEST_VISITS = 4
_RARE = 0.005
_FIXED, _MIXED, _CURRENT = 0.95, 0.8, 0.1  # shares of a cluster's rows


class PlainStates:
    """The memory's rows by their levels, which ignore small differences in numbers."""

    def __init__(self, codes: Codes, memory: Memory, codebook: Codebook) -> None:
        self.codes, self.memory, self.codebook = codes, memory, codebook

    @cached_property
    def _levels(self) -> Labels:
        return _levels(self.codes, self.codebook)

    @cached_property
    def _distinct(self) -> Labels:
        return _numbered(self._levels)

    def are_plain(self) -> bool:
        """Whether the clusters so far are one state each. They must not merge, though they only alternate."""
        memory = self.memory
        if not 0 < memory.lanes.max() < _FEW_MODES or len(self.codes) > _FEW_ROWS:
            return False
        states = self._distinct
        table = cross_table(memory.lanes, states, memory.lanes.max() + 1, states.max() + 1, memory.settled)
        table = table[table.any(axis=1)]
        is_one_each = (table.max(axis=1) > _MIXED * table.sum(axis=1)).all() and len(
            set(table.argmax(axis=1))
        ) == len(table)
        return bool(states.max() < _FEW_MODES and len(table) > 1 and is_one_each)

    def refine(self, labels: Labels, weights: Floats) -> Labels:
        """`labels`, with the clusters that plainly hold several states taken apart."""
        if labels.max() >= _FEW_ROWS // 2:
            return labels
        levels, codebook = self._levels, self.codebook
        distinct, n_clusters = self._distinct, int(labels.max()) + 1
        if n_clusters == 1 and distinct.max() < _FEW_STATES:
            return distinct
        visits = self.memory.visits.astype(float)
        is_few = distinct.max() < _FEW_ROWS
        # A number with several modes says by its shape alone that there are several states.
        is_binned = np.array([len(attribute.edges) > 0 for attribute in codebook.attributes])
        tried = np.flatnonzero((is_few | is_binned) & (levels != levels[0]).any(axis=0))
        if not len(tried):
            return labels
        # The last period in which each row's cluster had rows. A value that has replaced another is no new state.
        by_period = np.stack([np.bincount(labels, period, n_clusters) for period in visits.T], axis=1)
        latest = visits[np.arange(len(labels)), (by_period > 0).cumsum(axis=1).argmax(axis=1)[labels]]
        states = np.zeros_like(levels)
        for attribute in tried.tolist():
            values = levels[:, attribute] - codebook.starts[attribute]
            ever, now = (
                cross_table(labels, values, n_clusters, values.max() + 1, w) + 1e-9 for w in (weights, latest)
            )
            top = ever.max(axis=1) / ever.sum(axis=1)
            is_modal = is_binned[attribute] and not (values < FIRST_CATEGORY).any()
            if is_modal or (
                is_few and (top >= _FIXED).sum() >= max(2, 0.6 * n_clusters)
            ):  # so it is no noise
                mixed = (top < _MIXED) & (
                    (now > np.maximum(_CURRENT * now.sum(axis=1, keepdims=True), _FEWEST_VISITS)).sum(axis=1)
                    > 1
                )
                states[:, attribute] = np.where(mixed[labels], values, 0)
            if np.count_nonzero(states.any(axis=0)) > _MOST_ATTRIBUTES:
                return labels
        refined = _numbered(np.column_stack([labels, states]))
        n_states = np.count_nonzero(np.bincount(refined, weights) > _RARE * weights.sum())
        return refined if states.any() and (is_few or n_states <= _FEW_MODES) else labels


def _numbered(rows: Labels) -> Labels:
    return np.unique(fingerprints(rows), return_inverse=True)[1]


def _levels(codes: Codes, codebook: Codebook) -> Labels:
    """For each cell, a code that stands for its state: the bins of one mode are one, and so are many categories."""
    levels, totals = np.arange(len(codebook)), np.bincount(codes.ravel(), minlength=len(codebook))
    for attribute, start in zip(codebook.attributes, codebook.starts.tolist()):
        own = levels[start + FIRST_CATEGORY : start + attribute.n_codes]
        n_categories = len(attribute.tokens)
        if len(attribute.edges):
            empty = np.isnan(attribute.spans[:, 0])
            own[n_categories:] = own[n_categories] + np.cumsum(empty | np.roll(empty, 1)) - 1
            numbers = as_floats(attribute.tokens)
            bins = attribute.edges.searchsorted(numbers, "right")
            own[:n_categories] = np.where(empty[bins], own[:n_categories], own[n_categories + bins])
        elif n_categories > _FEW_STATES or totals[start + OTHER]:
            levels[start + OTHER : start + attribute.n_codes] = start + OTHER
    return levels[codes]
