"""From the sample to a `Fit`: find the states, price each code for each of them, and name them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import FIRST_CODE, NEW_ATTRIBUTE, Codebook, Codes
from ....core.counts import Floats, Labels
from ....core.encoder import Encoder
from ....core.tokens import Tokens, as_floats
from .. import parameters as p
from .emissions import Layout, tally
from .fit import Fit
from .hmm import Sequence, one_hot
from .names import Describer
from .plain import plain_states
from .sample import Rows
from .search import counted_once, renumbered, search

_BARRED = 40.0  # nats


def coded(tokens: Tokens, encoder: Encoder, slots: list[int]) -> Codes:
    return encoder.codebook.encode_rows(tokens, {slot: encoder.slots[slot] for slot in slots})


def fit_states(
    sample: Rows, encoder: Encoder, layout: Layout, is_tried: NDArray[np.bool_], n_given: int = 0
) -> tuple[Fit, Labels]:
    """A new fit, and the sample's lanes under it. The search starts from the lanes that the sample has.

    A state is left as it is while nearly all of its rows are among those that the last search had, as `is_tried` says.
    With `n_given`, there is no search: the first so many lanes are the states, and they keep their order.
    """
    codebook, slots = encoder.codebook, encoder.model_slots()
    if not slots:
        return Fit(codebook, np.zeros((2, FIRST_CODE))), np.zeros(len(sample), np.intp)
    codes, labels = coded(sample.tokens, encoder, slots), sample.lanes.astype(np.intp)
    rows = Sequence(layout, codes, sample.follows, sample.weights.astype(float))
    if n_given:
        is_member = labels < n_given
    else:
        labels = _found(rows, labels, is_tried, codebook)
        sizes = np.bincount(labels)
        is_member = sizes[labels] >= min(p.SMALLEST, sizes.max())
    while True:
        members = Sequence(layout, codes[is_member], rows.follows[is_member], rows.weights[is_member])
        costs = _costs(members, renumbered(labels[is_member]), rows)
        lanes, n_states = Fit(codebook, costs).lanes_of(codes), len(costs) - 1
        is_used = np.bincount(lanes, minlength=n_states)[:n_states] > 0
        if n_given or is_used.all() or not is_used.any():
            break
        is_member[is_member] = is_used[renumbered(labels[is_member])]
    if not is_used.all():  # each state needs rows to be described by
        lanes[is_member] = renumbered(labels[is_member])

    numbers = as_floats(sample.tokens)[:, slots]
    describer = Describer(codebook, layout, codes, numbers, rows.weights, lanes, n_states)
    described = [describer.describe(state) for state in range(n_states)]
    held = layout.by_level(tally(codes, one_hot(lanes), len(codebook)))
    for state, (_, traits) in enumerate(described):
        _bar_contradictions(costs[state], layout, held, state, [attribute for attribute, _ in traits])
    fit = Fit(codebook, costs)
    fit.typical_rows = [typical for typical, _ in described]
    fit.traits = [tuple(trait for _, trait in traits) for _, traits in described]
    fit.limits[:] = [*_highest(fit.costs_of(codes).min(axis=1), lanes, n_states), -1]
    return fit, lanes


def _highest(costs: Floats, lanes: Labels, n_states: int) -> Floats:
    """For each state, the cost that hardly any of its rows exceed."""
    sizes = np.bincount(lanes)[:n_states]
    places = sizes.cumsum() - sizes + (sizes - 1) * (1 - p.POOR / 10)
    return np.interp(places, np.arange(len(costs)), costs[np.lexsort((costs, lanes))])  # type: ignore[no-any-return]


def _found(rows: Sequence, labels: Labels, is_tried: NDArray[np.bool_], codebook: Codebook) -> Labels:
    """The states, by the attributes that vary."""
    levels = rows.layout.levels.take(rows.codes)
    varies = (levels != levels[0]).any(axis=0) | (rows.layout.weights > p.NEGLIGIBLE)
    if not varies.any():
        return np.zeros_like(labels)
    rows = replace(rows, codes=np.ascontiguousarray(rows.codes[:, varies]))
    return plain_states(rows, search(rows, labels, is_tried), codebook)


def _costs(members: Sequence, labels: Labels, everyone: Sequence) -> Floats:
    """By lane and code. The last lane is the stream as a whole, at a price."""
    layout = counted_once(members, labels)
    counts = members.counts(one_hot(labels))
    costs = -np.vstack(
        [layout.log_likelihoods(counts, len(counts)), layout.log_likelihoods(everyone.totals, 1)]
    )
    is_unseen = layout.by_level(counts).sum(axis=0)[layout.levels] == 0
    is_unseen[:FIRST_CODE] = False
    costs[:, is_unseen] = 0
    costs[:-1, is_unseen] = p.UNSEEN
    # A number that wanders into an empty bin of its level fits every lane poorly, which leads to a refit.
    is_empty = (counts.sum(axis=0) == 0) & ~is_unseen & (members.layout.weights[layout.owners] < p.WANDERING)
    is_empty[:FIRST_CODE] = False
    costs[:, is_empty] += p.UNSEEN
    # A value that has never been missing says nothing by its absence.
    absences = layout.starts[:-1]
    costs[:, absences[is_unseen[absences]]] = 0
    # Every row has one code of the first attribute, so that can carry each lane's prior.
    sizes = np.bincount(labels, members.weights)
    priors = np.log(sizes.max() / sizes) / 2
    costs[:, layout.owners == 0] += np.append(priors, p.NOVELTY)[:, None]
    # But a row with none of the known attributes, as when all its keys are misspelled, must fit no state.
    if not (everyone.codes == absences).all(axis=1).any():
        empty = costs[:, absences].sum(axis=1)
        blamed = absences[is_unseen[absences]] if is_unseen[absences].any() else [NEW_ATTRIBUTE]
        costs[:-1, blamed] += np.maximum(empty[-1] - empty[:-1] + 0.5, 0)[:, None] / len(blamed) + 0.005
    return costs.clip(0, _BARRED)


def _bar_contradictions(costs: Floats, layout: Layout, held: Floats, state: int, named: list[int]) -> None:
    """Where all of a state's rows agree with its name, no row that disagrees can join it."""
    for attribute in named:
        start, stop = layout.starts[attribute : attribute + 2]
        own = held[state, start:stop]
        if np.count_nonzero(own) == 1 and own.sum() >= p.SURE_ROWS:
            first = start + (not held[:, start].any())  # a value that was never missing may be left out
            costs[first:stop][held[state, layout.levels[first:stop]] == 0] = _BARRED
