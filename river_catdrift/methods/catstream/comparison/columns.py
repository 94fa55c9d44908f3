"""One column of two batches: whether it differs, and the plainest way to say how."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from ....core.counts import Floats
from ....core.tokens import MISSING, TIME, as_floats, of_numbers
from ....evolution.findings import What
from ..parameters import FEW_NUMBERS, FEWEST_COUNTS, MAX_VALUES, ONE_WAY
from . import two_sample
from .dependence import SWINGING, inflation, repeats
from .tally import Tally

_MOST_BUCKETS, _MOST_BINS = 256, 12  # of categories, and of a number
_FEW_GRADES = 5  # a number with no more values is told by their shares
_STRETCHES = 16  # of a batch, in each of which something new can come on one occasion
_PLAIN = 1e-3  # a p-value below which something has clearly changed, for choosing what to say
_DEGREES = 24  # of freedom, since the error of a mean of dependent rows is itself an estimate
_PRIME = 2**31 - 1
_HUGE = 1e150  # the squares of larger numbers overflow


@dataclass(frozen=True, slots=True)
class Verdict:
    """A p-value, and the figures that it is best told by. `token` is the value whose share they are, if any."""

    p_value: float
    what: What
    before: float
    after: float
    token: int | None = None
    has_swings: bool = False  # in the reference, which raised the bar


def compare_column(declared: str | None, tally: Tally, is_ordered: bool) -> Verdict:
    """The p-value allows for all the column's tests. Unless `is_ordered`, rows count as independent."""
    missing = _of_missing(tally, is_ordered)
    if not all(tally.sizes) or (found := _of_values(declared, tally, is_ordered)) is None:
        return missing
    if not missing.before and not missing.after:
        return found
    # Shares are of all rows, as in a finding of the watch.
    if found.what in ("share", "new value"):
        found = replace(
            found, before=found.before * (1 - missing.before), after=found.after * (1 - missing.after)
        )
    p_value = min(missing.p_value / 0.3, found.p_value / 0.7, 1)
    return replace(missing if missing.p_value <= found.p_value else found, p_value=p_value)


def _of_missing(tally: Tally, is_ordered: bool) -> Verdict:
    (n_before, n_after), spread = map(len, tally.tokens), 1.0
    before, after = n_before - tally.sizes[0], n_after - tally.sizes[1]
    if is_ordered and before:
        codes = (tally.tokens[0] == MISSING).astype(np.int32)
        spread = inflation(codes, np.array([n_before - before, before], float), None, n_after)
    p_value = two_sample.of_counts(before, after, n_before, n_after, spread)
    return Verdict(p_value, "missing", before / n_before, after / n_after, None, spread > SWINGING)


def _of_values(declared: str | None, tally: Tally, is_ordered: bool) -> Verdict | None:
    """None for ids and time stamps, whose values say nothing."""
    if declared != "category" and (steps := _steps(tally)):
        values = _Values(steps, True, is_ordered)
        found = replace(values.level(), what="rate")
    elif (is_number := _is_measured(declared, tally)) or not _is_blank(tally):
        values = _Values(tally, is_number, is_ordered)
        found = values.plainest()
    else:
        return None
    return replace(found, has_swings=values.inflation > SWINGING)


def _is_blank(tally: Tally) -> bool:
    return len(tally.distinct) == sum(tally.sizes) or bool((tally.distinct == TIME).all())


def _is_measured(declared: str | None, tally: Tally) -> bool:
    """Whether the values are amounts. Codes, such as ports, are whole numbers that are scattered and recur."""
    if declared == "category" or (declared is None and len(tally.distinct) <= _FEW_GRADES):
        return False
    is_finite = np.isfinite(numbers := as_floats(tally.distinct))
    levels, is_in_both = numbers[is_finite], tally.are_in_both(is_finite)
    if declared == "number" or not is_in_both or 2 * len(levels) < len(numbers):
        return declared == "number" and is_in_both
    if len(levels) > MAX_VALUES // 2 or (levels % 1).any() or np.ptp(levels) < 2 * len(levels):
        return True
    return len(levels) > FEW_NUMBERS and bool(np.sum(tally.before + tally.after == 1) > len(levels) / 4)


def _steps(tally: Tally) -> Tally | None:
    """A counter's steps, without its new starts. None if it is no counter, or more likely numbers that were sorted."""
    is_rising = tally.rises[0] > tally.falls[0]
    onward, back = (tally.rises, tally.falls) if is_rising else (tally.falls, tally.rises)
    if any(n < max(FEWEST_COUNTS, ONE_WAY * (n + n_back)) for n, n_back in zip(onward, back)):
        return None
    numbers = [as_floats(some) for some in tally.tokens]
    numbers = [some[np.isfinite(some)].clip(-_HUGE, _HUGE) for some in numbers]
    steps = [np.diff(some) for some in numbers]
    steps = [some[some >= 0 if is_rising else some <= 0] for some in steps]
    if not all(some.any() for some in steps):
        return None
    if not any(back) and numbers[0].min() < np.median(numbers[1]) < numbers[0].max() and np.ptp(steps[0]) > 0:
        return None
    # A difference of two large numbers has noise in its last digits.
    grain = 10.0 ** np.floor(np.log10(max(np.abs(some).max() for some in numbers)) - 13)
    return Tally(*(of_numbers(np.rint(some / grain) * grain) for some in steps))


class _Values:
    """The values that are present, in both batches. Each test gets a part of the column's p-value."""

    def __init__(self, tally: Tally, is_number: bool, is_ordered: bool) -> None:
        self.tally, self.is_number, self.is_ordered = tally, is_number, is_ordered
        before, after, (n_before, n_after) = tally.before, tally.after, tally.sizes
        totals, numbers = before + after, as_floats(tally.distinct)
        self.is_word, scores = ~np.isfinite(numbers) | (not is_number), None
        ranked, words = (~self.is_word).nonzero()[0], self.is_word.nonzero()[0]
        ranked = ranked[numbers[ranked].argsort()]
        # Words go by their counts. Ties must not stay in the order in which they came, since that tells the batch.
        order = np.append(ranked, words[(tally.distinct[words] % _PRIME / _PRIME - totals[words]).argsort()])
        in_order = before[order], after[order]
        if is_number:
            self.numbers, self.counts = (
                numbers[ranked].clip(-_HUGE, _HUGE),
                [it[: len(ranked)] for it in in_order],
            )
            # A number counts by its rank, as the normal variable of that rank, so that no tail is too heavy.
            ends, scores = (sizes := totals[ranked]).cumsum(), np.zeros(len(order))
            scores[ranked] = ranked_scores = special.ndtri((ends - sizes / 2) / ends[-1])
        self.inflation = (
            max(repeats(tally), inflation(tally.codes[0], before, scores, n_after)) if is_ordered else 1.0
        )

        self.risen, self.fallen = two_sample.farthest_values(before, after, n_after / (n_before + n_after))
        self.p_risen, self.p_fallen = (
            two_sample.of_one_value(before, after, place, self.inflation)
            for place in (self.risen, self.fallen)
        )
        most = _MOST_BINS if is_number else _MOST_BUCKETS
        self.p_values = {
            "value": min(self.p_risen, self.p_fallen),
            "mix": two_sample.of_mix(*in_order, n_before, n_after, most, self.inflation),
            "new": self._of_new_values(),
        }
        if is_number:
            self.p_values |= self._of_numbers(ranked_scores)
            weights = {"level": 0.4, "spread": 0.2, "beyond": 0.1, "value": 0.15, "mix": 0.1, "new": 0.05}
        elif len(order) > 2:
            # Rare values that gain a few rows each show only together.
            self.p_values["rarity"] = two_sample.of_scores(1 / np.sqrt(totals), before, after, self.inflation)
            weights = dict.fromkeys(self.p_values, 0.25)
        else:
            weights = {"value": 1.0}
        self.p_value = min(1.0, *(self.p_values[test] / weight for test, weight in weights.items()))

    def _occasions(self, is_strange: Any) -> int:
        """In how many stretches of the batch such a value turns up afresh. No slow swing does that."""
        rows = is_strange[self.tally.codes[1]].nonzero()[0]
        return len(np.unique(rows[np.diff(rows, prepend=-2) > 1] * _STRETCHES // self.tally.sizes[1]))

    def _of_new_values(self) -> float:
        """Values that the reference lacks are expected as often as those that it has just once (Good and Turing)."""
        before, (n_before, n_after) = self.tally.before, self.tally.sizes
        is_new = self.is_word & (before == 0)
        if not is_new.any():
            return 1.0
        singles = before[self.is_word & (before > 0) & (before <= self.inflation)]
        ways = [(singles.sum(), self.tally.after @ is_new, self.inflation)]
        if self.inflation > SWINGING:
            ways.append((len(singles), self._occasions(is_new), 1.0))
        # A value that is new in a large batch may come there several times.
        clumps = 1 + n_after / n_before * bool(len(singles))
        return min(
            two_sample.of_counts(float(expected), float(n_new), n_before, n_after, spread * clumps) / 2
            if n_new * n_before > expected * n_after
            else 1.0
            for expected, n_new, spread in ways
        )

    def _of_numbers(self, scores: Floats) -> dict[str, float]:
        (before, after), numbers = self.counts, self.numbers
        sizes = n_before, n_after = float(before.sum()), float(after.sum())
        self.means = [float(numbers @ counts) / size for counts, size in zip(self.counts, sizes)]
        self.deviations = [
            math.sqrt((numbers - mean) ** 2 @ (counts / size))
            for mean, counts, size in zip(self.means, self.counts, sizes)
        ]
        lowest, highest = before.nonzero()[0][[0, -1]].tolist()
        n_beyond = max(after[:lowest].sum(), after[highest + 1 :].sum()) / self.inflation
        level = two_sample.of_scores(scores, before, after, self.inflation)
        # Few independent rows say little by their ranks, however far apart they are.
        if self.inflation > SWINGING and self.deviations[0]:
            error = self.deviations[0] * math.sqrt(self.inflation * (1 / n_before + 1 / n_after))
            shift = abs(self.means[1] - self.means[0]) / error
            level = min(level, 4 * float(special.stdtr(_DEGREES, -shift)))
            low, high = numbers[lowest], numbers[highest]
            reach = max(high - low, 3 * error)
            if numbers[0] < low - reach or numbers[-1] > high + reach:
                values = as_floats(self.tally.distinct)
                n_beyond = max(n_beyond, self._occasions((values < low - reach) | (values > high + reach)))
        return {
            "level": level,
            "spread": two_sample.of_scores(scores**2, before, after, self.inflation),
            "beyond": 2 * (n_after / (n_before + n_after)) ** n_beyond,
        }

    def level(self) -> Verdict:
        return Verdict(self.p_value, "level", self.means[0], self.means[1])

    def _share(self, place: int) -> Verdict:
        before, after = (self.tally.counts[:, place] / self.tally.sizes).tolist()
        what: What = "share" if before else "new value"
        return Verdict(self.p_value, what, before, after, int(self.tally.distinct[place]))

    def plainest(self) -> Verdict:
        after, p_values = self.tally.after, self.p_values
        is_new = (self.tally.before == 0) & self.is_word
        if p_values["new"] < _PLAIN and p_values["new"] ** 3 <= self.p_value:
            commonest, n_new = int((after * is_new).argmax()), after @ is_new
            if 2 * after[commonest] > n_new:
                return self._share(commonest)
            if p_values["new"] <= self.p_risen:
                return Verdict(self.p_value, "new value", 0.0, float(n_new / after.sum()))
        # Of two values that trade rows, the one that gains is the news.
        moved_most = self.risen if self.p_risen**2 <= self.p_fallen else self.fallen
        if not self.is_number:
            return self._share(moved_most)
        if min(self.p_risen, p_values["beyond"]) < _PLAIN and self._is_all_due_to(self.risen):
            return self._share(self.risen)
        deviation, later_deviation = self.deviations
        moved, stretched = abs(self.means[1] - self.means[0]), abs(later_deviation - deviation)
        if stretched > moved and p_values["spread"] < max(p_values["level"], _PLAIN):
            return Verdict(self.p_value, "spread", deviation, later_deviation)
        # Where neither figure shows the change, as after rounding, a value's share does.
        is_hidden = max(moved, stretched) < deviation / 20 and p_values["value"] < _PLAIN
        return self._share(moved_most) if is_hidden else self.level()

    def _is_all_due_to(self, place: int) -> bool:
        """Whether the other values are as they were, so that this one is a sentinel or a stuck reading."""
        others = Tally(*(self.tally.distinct[codes[codes != place]] for codes in self.tally.codes))
        if not others.are_in_both(np.isfinite(as_floats(others.distinct))):
            return True
        return _Values(others, True, self.is_ordered).p_value > _PLAIN
