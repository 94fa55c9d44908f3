"""Finding how many states there are, by merges and splits from the states so far."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Labels, cross_table
from .. import parameters as p
from .cuts import candidates
from .emissions import Layout
from .hmm import Sequence, estimate, one_hot
from .merit import Partition, merit
from .splits import given_split

_MOST_ROUNDS, _EM_STEPS = 6, 3
_MOST_PRODUCTS = 1 << 19  # at a time, since those of all pairs of numbers could take gigabytes


class _Tried:
    """The states on which a merge, or a split, was tried in vain. It isn't tried again until their rows change."""

    def __init__(self, labels: Labels, is_tried: NDArray[np.bool_]) -> None:
        self.labels = np.where(is_tried, labels + 1, 0)  # the state in which each row was tried, or 0

    def changed(self, labels: Labels) -> NDArray[np.bool_]:
        """By state, whether its rows are other than those of every state that was tried."""
        shared = cross_table(labels, self.labels, labels.max() + 1, self.labels.max() + 1)
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        return (shared < (1 - p.TURNOVER) * either)[:, 1:].all(axis=1)  # type: ignore[no-any-return]

    def note(self, labels: Labels, in_vain: NDArray[np.bool_]) -> None:
        """`in_vain` says of each state whether it has just been tried and is left as it is."""
        self.labels = np.where(in_vain[labels], self.labels.max() + 1 + labels, self.labels)


def search(rows: Sequence, labels: Labels, is_tried: NDArray[np.bool_]) -> Labels:
    """Each row's state, starting from these `labels`. An earlier search left the rows that are `is_tried` so."""
    merges, splits = _Tried(labels, is_tried), _Tried(labels, is_tried)
    states = _merged(rows, labels, merges)
    for _ in range(_MOST_ROUNDS):
        n_before = states.labels.max()
        if (labels := _split(states, splits)).max() > n_before:
            states = _merged(rows, labels, merges)
        if states.labels.max() <= n_before:
            break
    return states.labels


def _polished(rows: Sequence, labels: Labels) -> Partition:
    labels = renumbered(labels)
    if not labels.any():
        return Partition(rows, labels, 0.0)
    rows = replace(rows, layout=counted_once(rows, labels))
    found = estimate(rows, one_hot(labels), int(labels.max()) + 1, _EM_STEPS)
    return Partition(rows, renumbered(found.shares.argmax(axis=0)), float(found.in_order[0]) - rows.baseline)


def _merged(rows: Sequence, labels: Labels, tried: _Tried) -> Partition:
    """Polish the states, and merge each with its nearest where they don't deserve to be two."""
    while (states := _polished(rows, labels)).labels.any():
        counts = states.rows.counts(one_hot(states.labels))
        fits = np.einsum("iv,jv->ij", counts, states.rows.layout.log_likelihoods(counts, len(counts)))
        np.fill_diagonal(fits, -np.inf)
        is_due, merits = tried.changed(states.labels), {}
        pairs = {(min(pair), max(pair)) for pair in enumerate(fits.argmax(axis=1).tolist())}
        for first, second in sorted(pair for pair in pairs if is_due[pair[0]] or is_due[pair[1]]):
            members = np.flatnonzero((states.labels == first) | (states.labels == second))
            split = given_split(states.rows.part(members), states.labels[members] == second)
            merits[first, second] = merit(split, members, states, is_made=True) if split else -np.inf
        targets, busy = np.arange(len(fits)), set[int]()
        for pair in sorted((pair for pair in merits if merits[pair] < 1), key=merits.__getitem__):
            is_due[[*pair]] = False
            if busy.isdisjoint(pair):
                busy.update(pair)
                targets[pair[1]] = pair[0]
        tried.note(states.labels, in_vain=is_due)
        if not busy:
            break
        labels = targets[states.labels]
    return states


def _split(states: Partition, tried: _Tried) -> Labels:
    """Labels with each state cut in two that deserves it."""
    labels, offers, is_due = states.labels.copy(), [], tried.changed(states.labels)
    for state in np.flatnonzero(is_due):
        if len(members := np.flatnonzero(labels == state)) >= 2 * p.SMALLEST:
            is_own, shares = states.own_values(members)
            splits = candidates(states.rows.part(members), is_own & (shares < 0.5))
            scores = [merit(split, members, states, is_made=False) for split in splits]
            if max(scores, default=0) > 1:
                offers.append((max(scores), members[splits[np.argmax(scores)].side]))
                is_due[state] = False
    tried.note(labels, in_vain=is_due)
    for _, half in sorted(offers, key=lambda offer: -offer[0])[: max(p.MOST_STATES - labels.max() - 1, 0)]:
        labels[half] = labels.max() + 1
    return labels


def counted_once(rows: Sequence, labels: Labels) -> Layout:
    """Numbers that go together within every state say the same thing, so they share their weight."""
    layout, sizes = rows.layout, np.bincount(labels, rows.weights)
    columns = np.flatnonzero(layout.weights[rows.attributes] > p.NEGLIGIBLE)
    if len(columns) < 2 or len(sizes) < 2:
        return layout
    # By attribute and row, with the rows of each state side by side.
    codes, numbers = rows.codes[labels.argsort(kind="stable")].T[columns], rows.attributes[columns]
    n_rows = np.bincount(labels)
    starts, is_known, places = n_rows.cumsum() - n_rows, *layout.powers[:2].take(codes, axis=1)
    means = np.add.reduceat(places, starts, axis=1) / np.maximum(np.add.reduceat(is_known, starts, axis=1), 1)
    places -= means.repeat(n_rows, axis=1) * is_known
    states = np.split(places, starts[1:], axis=1)
    squared = np.add.reduceat(places**2, starts, axis=1).T
    spreads = np.sqrt(squared + n_rows[:, None] * p.BIN_WIDTH**2 / 12)
    weights = layout.weights.copy()
    step = max(_MOST_PRODUCTS // (len(numbers) * len(states)), 1)
    for first in range(0, len(numbers), step):
        some = slice(first, first + step)
        products = np.array([np.einsum("an,bn->ab", own[some], own) for own in states])
        correlations = sizes[:, None, None] * products / (spreads[:, None] * spreads[:, some, None])
        total, squares = correlations.sum(axis=0), (correlations**2).sum(axis=0)
        # The mean product of two different states' correlations, to which a single state adds nothing.
        shared = np.maximum((total**2 - squares) / (sizes.sum() ** 2 - (sizes**2).sum()), 0)
        np.fill_diagonal(shared[:, some], 0)
        weights[numbers[some]] /= 1 + p.REDUNDANCY * (shared * layout.weights[numbers]).sum(axis=1)
    return replace(layout, weights=weights)


def renumbered(labels: Labels) -> Labels:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
