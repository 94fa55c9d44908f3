"""Whether two halves deserve to be states. Each test gives a ratio, which passes above 1."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Floats, Labels
from .. import parameters as p
from .emissions import tally
from .hmm import Sequence
from .splits import Split, entropy

_BLOCK = 16  # rows in which two halves' ratio is counted


@dataclass(frozen=True)
class Partition:
    """The sample's rows by state, and the nats that the states gain over a single one."""

    rows: Sequence
    labels: Labels
    gain: float

    @cached_property
    def worth(self) -> float:
        return max(self.gain / max(entropy(np.bincount(self.labels, self.rows.weights)), 1e-9), 1e-9)

    @cached_property
    def n_attributes(self) -> float:
        """Those that vary, with a number counting by its weight."""
        layout = self.rows.layout
        is_number = layout.by_attribute(layout.powers[0]) > 0
        return max(float(np.where(is_number, layout.weights, 1)[self.rows.attributes].sum()), 1)

    def own_values(self, some: Labels) -> tuple[NDArray[np.bool_], Floats]:
        """By code, whether it is an uncommon value that hardly any other rows have, and its share of these rows."""
        inside = self._by_level(some)
        return (inside >= self._own_bars) & (inside > 0), inside / self.rows.weights[some].sum()

    @cached_property
    def _own_bars(self) -> Floats:
        layout, overall = self.rows.layout, self._by_level(slice(None))
        is_few = layout.by_attribute(overall > 0) <= p.FEW_VALUES
        may_be_own = is_few[layout.owners] & (4 * overall < self.rows.weights.sum())
        may_be_own[layout.starts[:-1]] = False  # "missing" is no value
        return np.where(may_be_own, p.OWN * overall, np.inf)

    def _by_level(self, some: Labels | slice) -> Floats:
        rows, layout = self.rows, self.rows.layout
        return layout.by_level(tally(rows.codes[some], rows.weights[some][None], len(layout.levels)))[0]  # type: ignore[no-any-return]


def merit(split: Split, members: Labels, states: Partition, *, is_made: bool) -> float:
    """The halves, which are these `members` of the sample, must be real and matter in one of four ways.

    If the split `is_made`, they are two states already, and the bars are lower.
    """
    if _is_one_cloud(split, is_made):
        return 0
    sizes = np.bincount(split.side, states.rows.weights[members])
    gain, lasts = split.worth * entropy(sizes), split.lasting / p.LASTING_WORTH
    share = gain / max(states.gain + (0 if is_made else gain), 1e-9)
    real = min(split.evidence / p.EVIDENCE, split.worth / p.LEAST_WORTH)
    clear = max(split.worth / min(p.CLEAR_WORTH, p.CLEAR_RATIO * states.worth), 2 * lasts)
    # Halves whose ratio holds while their joint share moves are parts of one thing. That shows only in clear ones.
    timing = _timing(split.side, _BLOCK, split.independence) / p.TIMING
    is_in_step = (
        lasts < 0.5 and timing < 1 and split.worth > p.CLEAR_WORTH / 2 and _moves(members, len(states.rows))
    )
    if is_made and not is_in_step:  # the sample soon forgets how two states came and went
        timing = max(timing, clear)

    broad = min(real, clear, share / p.SHARE) / (p.IN_STEP if is_in_step else 1)
    far = min(real, clear, split.apart / (p.APART * states.n_attributes))
    if lasts < 1:
        far = max(far, min(real, split.separation / p.TWO_CLOUDS))
    is_burst = min(lasts, split.worth / (p.TIMED_RATIO * states.worth))
    timed = min(real, split.together / p.LEAST_WORTH, timing, max(share / p.TIMED_SHARE, is_burst))
    best, own = max(broad, far, timed), min(lasts, sizes.min() / (2 * p.STRETCH))
    if own > best and (own <= p.HYSTERESIS or _has_own_value(states, members[split.side == sizes.argmin()])):
        best = own
    return float(best / (p.HYSTERESIS if is_made else 1))


def _is_one_cloud(split: Split, is_made: bool) -> bool:
    """Whether the halves are only slices of numbers. Cutting one bell curve leaves them 2.7 deviations apart."""
    lasts = split.lasting > p.LASTING_WORTH
    is_spread = lasts and split.separation < 1  # as of a machine that shakes, and one at rest
    return (
        split.levels_apart < 0.1
        and split.separation < p.ONE_CLOUD - 0.1 * is_made - 0.2 * lasts
        and not is_spread
    )


def _timing(is_in: NDArray[np.bool_], block: int, independence: float = 1) -> float:
    """By how many standard deviations a share varies more between blocks of rows than it would by chance."""
    blocks, share = np.arange(len(is_in)) // block, np.count_nonzero(is_in) / len(is_in)
    sizes, freedom = np.bincount(blocks), blocks[-1]
    chi_square = ((np.bincount(blocks, is_in) - sizes * share) ** 2 / sizes).sum() / (
        share * (1 - share) + 1e-9
    )
    return float((chi_square * independence - freedom) / (2 * freedom + 2) ** 0.5)


def _moves(members: Labels, n_rows: int) -> bool:
    """Whether these rows' share of the stream moves, over spans in which a change of their ratio would show."""
    return _timing(np.bincount(members, minlength=n_rows) > 0, _BLOCK * n_rows // len(members)) > 2 * p.TIMING


def _has_own_value(states: Partition, half: Labels) -> bool:
    is_own, shares = states.own_values(half)
    return bool((shares[is_own] >= p.OWN).any())
