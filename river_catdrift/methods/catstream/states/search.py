"""Finding how many states there are, by merges and splits from the states so far."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ....core.counts import Floats, Labels
from . import parameters as p
from .emissions import Layout, tally
from .hmm import Sequence, estimate, one_hot
from .splits import Split, best_split, entropy, given_split

_MOST_ROUNDS, _EM_STEPS = 6, 3


@dataclass(slots=True)
class States:
    """The sample's rows by state, and the nats that the states gain over a single one."""

    rows: Sequence
    labels: Labels
    gain: float

    @property
    def worth(self) -> float:
        return self.gain / max(entropy(np.bincount(self.labels, self.rows.weights)), 1e-9)

    def members(self, *states: int) -> Labels:
        return np.flatnonzero((self.labels == states[0]) | (self.labels == states[-1]))


def search(rows: Sequence, labels: Labels) -> States:
    states = _merged(rows, _polished(rows, labels))
    settled: set[tuple[int, int]] = set()
    for _ in range(_MOST_ROUNDS):
        n_before = states.labels.max()
        if (labels := _split(states, settled)).max() == n_before:
            break
        states = _merged(rows, _polished(rows, labels))
        if states.labels.max() <= n_before:
            break
    return states


def merit(split: Split, members: Labels, states: States, *, is_made: bool) -> float:
    """How well two halves deserve to be states. Above 1 is enough to split them.

    The split must be real, and it must matter, for which there are three ways.
    """
    rows = states.rows
    sizes = np.bincount(split.side, rows.weights[members])
    gain = split.worth * entropy(sizes)
    real = min(split.evidence / p.EVIDENCE, split.worth / p.LEAST_WORTH)
    lasts = split.lasting / p.LASTING
    clear = max(split.worth / max(min(p.CLEAR_WORTH, p.CLEAR_RATIO * states.worth), 1e-9), 2 * lasts, split.separation / p.TWO_CLOUDS)

    broad = gain / (p.SHARE * max(states.gain + (0 if is_made else gain), 1e-9))
    far = split.apart / (p.APART * _n_attributes(rows))
    own = min(lasts, sizes.min() / (2 * p.STRETCH)) if _has_own_value(rows, members[split.side == sizes.argmin()]) else 0
    broad *= p.KEEP if is_made else 1
    burst = min(lasts, split.worth / (p.BURST * states.worth + 1e-9))
    timed = min(split.timing / p.TIMING, max(broad * p.SHARE / p.TIMED_SHARE, burst), split.together / p.TW, split.evidence / p.EVIDENCE)
    if p.DEBUG:
        print("   ", "merge?" if is_made else "split?", len(members), sizes.round(), f"ev {split.evidence:.0f} worth {split.worth:.2f} typ {states.worth:.2f} lasts {lasts:.2f} clear {clear:.2f} broad {broad:.2f} far {far:.2f} own {own:.2f} timing {split.timing:.1f} sep {split.separation:.1f} lev {split.by_levels:.2f}")
    if split.by_levels < p.BYL and (split.separation < p.ONE_CLOUD - 0.1 * is_made - 0.2 * (lasts > 1)) and not (split.separation < 1 < lasts):
        return 0
    return max(min(real, clear, max(broad, far)), timed, own)


def _n_attributes(rows: Sequence) -> float:
    """Those that vary, with a number counting by its weight."""
    is_number = rows.layout.by_attribute(~np.isnan(rows.layout.places)) > 0
    return max(float(np.where(is_number, rows.layout.weights, 1)[rows.layout.owners[rows.codes[0]]].sum()), 1)


def _has_own_value(rows: Sequence, half: Labels) -> bool:
    """Whether nearly all of a small half has a value that hardly any other row of the stream has."""
    layout, shares = rows.layout, np.zeros((len(rows), 2))
    shares[half, 0], shares[:, 1] = rows.weights[half], rows.weights
    inside, overall = layout.by_level(tally(rows.codes, shares, len(layout.levels))).T
    is_own = inside >= p.OWN * np.maximum(overall, shares[:, 0].sum())
    is_own[layout.starts[:-1]] = False  # "missing" is no value
    is_few = layout.by_attribute(overall > 0) <= p.FEW_VALUES
    return bool((is_own & is_few[layout.owners] & (4 * overall < rows.weights.sum())).any())


def _polished(rows: Sequence, labels: Labels) -> States:
    labels = renumbered(labels)
    if not labels.any():
        return States(rows, labels, 0.0)
    rows = replace(rows, layout=counted_once(rows, labels))
    found = estimate(rows, one_hot(labels), int(labels.max()) + 1, _EM_STEPS)
    return States(rows, renumbered(found.shares.argmax(axis=1)), float(found.in_order[0]) - rows.baseline())


def counted_once(rows: Sequence, labels: Labels) -> Layout:
    """Numbers that go together within every state say the same thing, so they share one weight."""
    layout, columns = rows.layout, rows.layout.owners[rows.codes[0]]
    numbers = np.flatnonzero(layout.weights[columns] > 0.01)
    sizes = np.bincount(labels, rows.weights)
    if len(numbers) < 2 or len(sizes) < 2 or not p.ONCE:
        return layout
    places = layout.places[rows.codes[:, numbers]]
    total, squares = np.zeros((2, len(numbers), len(numbers)))
    for state, size in enumerate(sizes):
        own = size * _correlations(places[labels == state])
        total, squares = total + own, squares + own**2
    # The mean product of two different states' correlations, to which a single state adds nothing.
    shared = np.maximum((total**2 - squares) / (sizes.sum() ** 2 - (sizes**2).sum()), 0)
    np.fill_diagonal(shared, 0)
    weights = layout.weights.copy()
    weights[columns[numbers]] /= 1 + p.ONCE * (shared * weights[columns[numbers]]).sum(axis=1)
    return replace(layout, weights=weights)


def _correlations(places: Floats) -> Floats:
    is_known = ~np.isnan(places)
    centred = np.where(is_known, places, 0)
    centred = (centred - centred.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)) * is_known
    products = np.einsum("na,nb->ab", centred, centred)
    spreads = np.sqrt(products.diagonal() + len(places) * p.BIN_WIDTH**2 / 12)
    return products / np.outer(spreads, spreads)  # type: ignore[no-any-return]


def _merged(rows: Sequence, states: States) -> States:
    """Merge each state with its nearest, where they are well below the bar for a split."""
    while states.labels.any():
        counts = states.rows.counts(one_hot(states.labels))
        fits = np.einsum("vi,vj->ij", counts, states.rows.layout.log_likelihoods(counts, counts.shape[1]))
        np.fill_diagonal(fits, -np.inf)
        merits = {}
        for pair in {(min(pair), max(pair)) for pair in enumerate(fits.argmax(axis=1).tolist())}:
            members = states.members(*pair)
            split = given_split(states.rows.part(members), states.labels[members] == pair[1])
            merits[pair] = merit(split, members, states, is_made=True) if split else -np.inf
        targets, busy = np.arange(len(fits)), set[int]()
        for pair in sorted(merits, key=lambda pair: (merits[pair], pair)):
            if merits[pair] < p.HYSTERESIS and busy.isdisjoint(pair):
                busy.update(pair)
                targets[pair[1]] = pair[0]
        if not busy:
            break
        states = _polished(rows, targets[states.labels])
    return states


def _split(states: States, settled: set[tuple[int, int]]) -> Labels:
    """Labels with each state cut in two that deserves it. Those that don't are noted as `settled`."""
    labels, offers = states.labels.copy(), []
    for state in range(labels.max() + 1):
        members = states.members(state)
        key = int(members[len(members) // 2]) // 32, len(members) // 8
        if len(members) >= 2 * p.SMALLEST and key not in settled:
            split = best_split(states.rows.part(members))
            if split and (score := merit(split, members, states, is_made=False)) > 1:
                offers.append((score, members[split.side]))
            else:
                settled.add(key)
    for _, half in sorted(offers, key=lambda offer: -offer[0])[: p.MOST_STATES - labels.max() - 1]:
        labels[half] = labels.max() + 1
    return labels


def renumbered(labels: Labels) -> Labels:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
