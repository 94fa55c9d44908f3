"""One column of two batches: whether it differs, and the plainest way to say how."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from ....core.counts import Floats
from ....core.tokens import MISSING, Tokens, as_floats, of_numbers
from ....evolution.findings import What
from ..watch.layout import COUNTER, MEASURE
from ..watch.reading import read
from . import two_sample
from .dependence import inflation

_MOST_BUCKETS, _MOST_BINS = 256, 12  # of categories, and of a number
_FOLLOWED = 8  # of a column's most common values show how its rows depend on each other
_PLAIN = 1e-3  # a p-value below which something has clearly changed, for choosing what to say
_HUGE = 1e150  # the squares of larger numbers overflow


@dataclass(frozen=True, slots=True)
class Verdict:
    """A p-value, and the figures that it is best told by. `token` is the value whose share they are, if any."""

    p_value: float
    what: What
    before: float
    after: float
    token: int | None = None


def compare_column(
    name: Hashable, declared: str | None, before: Tokens, after: Tokens, is_ordered: bool
) -> Verdict:
    """The p-value allows for all the column's tests. Unless `is_ordered`, rows count as independent."""
    missing = _of_missing(before == MISSING, after == MISSING, is_ordered)
    before, after = before[before != MISSING], after[after != MISSING]
    if not len(before) or not len(after):
        return missing
    found = _of_values(name, declared, before, after, is_ordered)
    if not missing.before and not missing.after:
        return found
    # Shares are of all rows, as in a finding of the watch.
    if found.what in ("share", "new value"):
        found = replace(
            found, before=found.before * (1 - missing.before), after=found.after * (1 - missing.after)
        )
    p_value = min(missing.p_value / 0.3, found.p_value / 0.7, 1)
    return replace(missing if missing.p_value <= found.p_value else found, p_value=p_value)


def _of_missing(before: Any, after: Any, is_ordered: bool) -> Verdict:
    spread = inflation(before[None], len(after)) if is_ordered else 1.0
    p_value = two_sample.of_counts(before.sum(), after.sum(), len(before), len(after), spread)
    return Verdict(float(p_value), "missing", float(before.mean()), float(after.mean()))


def _of_values(
    name: Hashable, declared: str | None, before: Tokens, after: Tokens, is_ordered: bool
) -> Verdict:
    kinds = {read(name, declared, tokens, tokens[:0], False).kind for tokens in (before, after)}
    if kinds == {COUNTER} and (steps := _steps(before, after)):
        found = _Values(*steps, is_number=True, is_ordered=is_ordered)
        return replace(found.level(), p_value=found.p_value, what="rate")
    is_number = bool(kinds & {MEASURE, COUNTER}) and all(
        np.isfinite(as_floats(it)).any() for it in (before, after)
    )
    found = _Values(before, after, is_number, is_ordered)
    return replace(found.plainest(), p_value=found.p_value)


def _steps(before: Tokens, after: Tokens) -> tuple[Tokens, Tokens] | None:
    """A counter's steps, without its new starts. None if these are more likely numbers that were sorted."""
    numbers = [_finite(before), _finite(after)]
    steps = [np.diff(some) for some in numbers]
    steps = [some[some * np.median(some[some != 0]) >= 0] for some in steps]
    is_sorted = numbers[0].min() < np.median(numbers[1]) < numbers[0].max() and all(
        len(kept) == len(some) - 1 for kept, some in zip(steps, numbers)
    )
    if is_sorted and np.ptp(steps[0]) > 0:
        return None
    # A difference of two large numbers has noise in its last digits.
    grain = 10.0 ** np.floor(np.log10(max(np.abs(some).max() for some in numbers)) - 13)
    earlier, later = (of_numbers(np.rint(some / grain) * grain) for some in steps)
    return earlier, later


def _finite(tokens: Tokens) -> Floats:
    numbers = as_floats(tokens)
    return numbers[np.isfinite(numbers)].clip(-_HUGE, _HUGE)


def _rounded(tokens: Tokens) -> Tokens:
    """A fraction that went through a float32 is still the same value."""
    numbers = as_floats(tokens)
    return np.where(np.isfinite(numbers) & (numbers % 1 != 0), of_numbers(numbers.astype(np.float32)), tokens)


class _Values:
    """The values that are present, counted in both batches. Each test gets a part of the column's p-value."""

    def __init__(self, before: Tokens, after: Tokens, is_number: bool, is_ordered: bool) -> None:
        self.tokens, self.is_number, self.is_ordered = (before, after), is_number, is_ordered
        both = np.concatenate([before, after])
        if any(np.array_equal(_rounded(some), some) for some in self.tokens):
            both = _rounded(both)
        _, firsts, codes = np.unique(both, return_index=True, return_inverse=True)
        self.distinct = np.concatenate([before, after])[firsts]
        self.before, self.after = (
            np.bincount(some, minlength=len(firsts)) for some in np.split(codes, [len(before)])
        )
        totals, numbers = self.before + self.after, as_floats(both[firsts])
        self.is_measured = np.isfinite(numbers) & is_number
        order = np.lexsort((-totals, np.where(self.is_measured, numbers, np.inf)))
        # A number counts by its rank, as the normal variable of that rank, so that no tail is too heavy.
        ranked, self.scores = order[: self.is_measured.sum()], np.zeros(len(firsts))
        self.scores[ranked] = special.ndtri(
            (totals[ranked].cumsum() - totals[ranked] / 2) / totals[ranked].sum()
        )
        self.inflation = self._inflation(codes[: len(before)]) if is_ordered else 1.0

        self.by_value = two_sample.of_each_value(self.before, self.after, self.inflation)
        bucket = two_sample.buckets(
            totals[order], min(len(before), len(after)), _MOST_BINS if is_number else _MOST_BUCKETS
        )
        by_bucket = [np.bincount(bucket, counts[order]) for counts in (self.before, self.after)]
        self.p_values = {
            "value": float(self.by_value.min()),
            "mix": two_sample.of_mix(by_bucket[0], by_bucket[1], self.inflation),
            "new": self._of_new_values(),
        }
        weights = {"value": 1.0}
        if len(firsts) > 2 and not is_number:
            # Rare values that gain a few rows each show only together.
            self.p_values["rarity"] = two_sample.of_scores(
                totals**-0.5, self.before, self.after, self.inflation
            )
            weights = dict.fromkeys(self.p_values, 0.25)
        if is_number:
            self.p_values |= self._of_numbers(ranked)
            weights = {"level": 0.4, "spread": 0.2, "beyond": 0.1, "value": 0.15, "mix": 0.1, "new": 0.05}
        self.p_value = min(1.0, *(self.p_values[test] / weight for test, weight in weights.items()))

    def _inflation(self, codes: Any) -> float:
        n_after = len(self.tokens[1])
        common = np.argsort(-self.before, kind="stable")[:_FOLLOWED]
        signals = [codes == common[self.before[common] > 1, None]]
        if self.is_number:
            signals += [self.scores[codes][None], self.scores[codes][None] ** 2]
        # Rows that are sent again, however many values there are.
        by_chance = (self.before * (self.before - 1.0)).sum() / max(len(codes) * (len(codes) - 1), 1)
        n_changes, n_expected = np.count_nonzero(np.diff(codes)), (1 - by_chance) * (len(codes) - 1)
        is_sticky = n_changes < n_expected - 4 * np.sqrt(n_expected)
        repeats = 2 * n_expected / max(n_changes, 1) - 1 if is_sticky else 1.0
        return float(max(repeats, *(inflation(some, n_after) for some in signals)))

    def _of_new_values(self) -> float:
        """Values that the reference lacks are expected as often as those that it has just once (Good and Turing)."""
        is_word, sizes = ~self.is_measured, [len(some) for some in self.tokens]
        n_new, n_single = (
            self.after[is_word & (self.before == 0)].sum(),
            is_word & (self.before > 0) & (self.before <= self.inflation),
        )
        n_expected = self.before[n_single].sum()
        if n_new * sizes[0] <= n_expected * sizes[1]:
            return 1.0
        # A value that is new in a large batch may come there several times.
        clumps = 1 + (sizes[1] / sizes[0]) * (n_expected > 0)
        return float(two_sample.of_counts(n_expected, n_new, sizes[0], sizes[1], self.inflation * clumps)) / 2

    def _of_numbers(self, ranked: Any) -> dict[str, float]:
        scores, before, after = self.scores[ranked], self.before[ranked], self.after[ranked]
        n_before, n_after, held = int(before.sum()), int(after.sum()), np.flatnonzero(before)
        level = two_sample.of_scores(scores, before, after, self.inflation)
        if self.inflation > 2:  # few independent rows say little by their ranks, however far apart they are
            (mean, deviation), later = self._moments(0), self._moments(1)[0]
            error = deviation * np.sqrt(min(self.inflation / n_before, 1) + min(self.inflation / n_after, 1))
            degrees = max(n_before / self.inflation, 12)
            level = min(level, 4 * special.stdtr(degrees, -abs(later - mean) / error)) if error else level
        n_beyond = max(after[: held[0]].sum(), after[held[-1] + 1 :].sum())
        return {
            "level": level,
            "spread": two_sample.of_scores(scores**2, before, after, self.inflation),
            "beyond": 2 * (n_after / (n_before + n_after)) ** (n_beyond / self.inflation),
        }

    def _moments(self, batch: int) -> tuple[float, float]:
        numbers = _finite(self.tokens[batch])
        return float(numbers.mean()), float(numbers.std())

    def level(self) -> Verdict:
        return Verdict(self.p_value, "level", self._moments(0)[0], self._moments(1)[0])

    def _share(self, place: int) -> Verdict:
        before, after = (float(counts[place] / counts.sum()) for counts in (self.before, self.after))
        return Verdict(
            self.p_value, "share" if before else "new value", before, after, int(self.distinct[place])
        )

    def plainest(self) -> Verdict:
        moves = self.after / self.after.sum() - self.before / self.before.sum()
        shares = (self.after + self.before) / (self.after.sum() + self.before.sum())
        strengths = moves / np.sqrt(shares * (1 - shares) + 1e-12)
        risen, is_new = int(strengths.argmax()), (self.before == 0) & ~self.is_measured
        if self.p_values["new"] < _PLAIN and self.p_values["new"] ** 3 < self.p_value:
            commonest, n_new = int((self.after * is_new).argmax()), self.after[is_new].sum()
            if 2 * self.after[commonest] > n_new:
                return self._share(commonest)
            if self.p_values["new"] <= self.by_value[risen]:
                return Verdict(self.p_value, "new value", 0.0, float(n_new / self.after.sum()))
        if not self.is_number:
            # Of two values that trade rows, the one that gains is the news.
            return self._share(
                risen if 1.2 * strengths[risen] >= -strengths.min() else int(strengths.argmin())
            )
        if self.by_value[risen] < _PLAIN and self._is_all_due_to(risen):
            return self._share(risen)
        (mean, deviation), (later_mean, later_deviation) = self._moments(0), self._moments(1)
        moved, stretched = abs(later_mean - mean), abs(later_deviation - deviation)
        if stretched > moved and self.p_values["spread"] < max(self.p_values["level"], _PLAIN):
            return Verdict(self.p_value, "spread", deviation, later_deviation)
        # Where neither figure shows the change, as after rounding, a value's share does.
        is_hidden = max(moved, stretched) < deviation / 20 and self.p_values["value"] < _PLAIN
        return self._share(int(np.abs(strengths).argmax())) if is_hidden else self.level()

    def _is_all_due_to(self, place: int) -> bool:
        """Whether the other values are as they were, so that this one is a sentinel or a stuck reading."""
        before, after = (some[some != self.distinct[place]] for some in self.tokens)
        if not all(np.isfinite(as_floats(some)).any() for some in (before, after)):
            return True
        return _Values(before, after, True, self.is_ordered).p_value > _PLAIN
