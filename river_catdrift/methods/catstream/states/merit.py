"""Whether two halves deserve to be states. Each test gives a ratio, which passes above 1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....core.counts import Labels
from . import parameters as p
from .emissions import tally
from .hmm import Sequence
from .splits import Split, entropy


@dataclass(slots=True)
class Partition:
    """The sample's rows by state, and the nats that the states gain over a single one."""

    rows: Sequence
    labels: Labels
    gain: float

    @property
    def worth(self) -> float:
        return max(self.gain / max(entropy(np.bincount(self.labels, self.rows.weights)), 1e-9), 1e-9)


def merit(split: Split, members: Labels, states: Partition, *, is_made: bool) -> float:
    """The halves, which are these `members` of the sample, must be real and matter in one of four ways.

    If the split `is_made`, they are two states already, and the bars are lower.
    """
    if _is_one_cloud(split, is_made):
        return 0
    sizes = np.bincount(split.side, states.rows.weights[members])
    gain, lasts = split.worth * entropy(sizes), split.lasting / p.LASTING
    share = gain / max(states.gain + (0 if is_made else gain), 1e-9)
    if is_made:  # a state's share of the stream varies far more than its clarity does
        share *= p.HYSTERESIS / p.SIZE_HYSTERESIS
    real = min(split.evidence / p.EVIDENCE, split.worth / p.LEAST_WORTH)
    clear = max(
        split.worth / min(p.CLEAR_WORTH, p.CLEAR_RATIO * states.worth),
        2 * lasts,
        split.separation / p.TWO_CLOUDS,
    )

    broad = min(real, clear, share / p.SHARE)
    far = min(real, clear, split.apart / (p.APART * _n_attributes(states.rows)))
    is_burst = min(lasts, split.worth / (p.TIMED_RATIO * states.worth))
    timed = min(
        real, split.together / p.LEAST_WORTH, split.timing / p.TIMING, max(share / p.TIMED_SHARE, is_burst)
    )
    own = min(lasts, sizes.min() / (2 * p.STRETCH))
    if own > p.HYSTERESIS and not _has_own_value(states.rows, members[split.side == sizes.argmin()]):
        own = 0
    return float(max(broad, far, timed, own) / (p.HYSTERESIS if is_made else 1))


def _is_one_cloud(split: Split, is_made: bool) -> bool:
    """Whether the halves are only slices of numbers. Cutting one bell curve leaves them 2.7 deviations apart."""
    lasts = split.lasting > p.LASTING
    is_spread = lasts and split.separation < 1  # as of a machine that shakes, and one at rest
    return (
        split.levels_apart < 0.1
        and split.separation < p.ONE_CLOUD - 0.1 * is_made - 0.2 * lasts
        and not is_spread
    )


def _n_attributes(rows: Sequence) -> float:
    """Those that vary, with a number counting by its weight."""
    is_number = rows.layout.by_attribute(~np.isnan(rows.layout.places)) > 0
    return max(float(np.where(is_number, rows.layout.weights, 1)[rows.attributes].sum()), 1)


def _has_own_value(rows: Sequence, half: Labels) -> bool:
    """Whether nearly all of a small half has a value that hardly any other row of the stream has."""
    layout, shares = rows.layout, np.zeros((len(rows), 2))
    shares[half, 0], shares[:, 1] = rows.weights[half], rows.weights
    inside, overall = layout.by_level(tally(rows.codes, shares, len(layout.levels))).T
    is_own = inside >= p.OWN * np.maximum(overall, shares[:, 0].sum())
    is_own[layout.starts[:-1]] = False  # "missing" is no value
    is_few = layout.by_attribute(overall > 0) <= p.FEW_VALUES
    return bool((is_own & is_few[layout.owners] & (4 * overall < rows.weights.sum())).any())
