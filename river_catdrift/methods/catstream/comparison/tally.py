"""One column of two batches, as its distinct values and their counts. Few tests need the rows again."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ....core.codebook import Codes
from ....core.compiled import compiled, float_of
from ....core.counts import Floats
from ....core.tokens import MISSING, Tokens, as_floats, of_numbers

_FEW_PLACES = 1 << 12  # of a hash table that stays in the processor's cache


class Tally:
    """The values that are present. Each attribute but `distinct` has an entry for the reference and the batch.

    Attributes
    ----------
    counts
        By batch and value. `before` and `after` are its two rows.
    codes
        For each row that has a value, its place in `distinct`.
    changes, rises, falls
        How often a row's value is another than the one before, and a higher or a lower number.
    """

    def __init__(self, before: Tokens, after: Tokens) -> None:
        self.tokens = before, after
        self._count(before, after)
        # A fraction that went through a float32 is still the same value.
        numbers = as_floats(self.distinct)
        is_long = np.isfinite(numbers) & (numbers != numbers.astype(np.float32))
        if is_long.any() and not self.are_in_both(is_long):
            self._count(_rounded(before), _rounded(after))
            self.distinct[self.codes[1]], self.distinct[self.codes[0]] = self.present(1), self.present(0)

    def _count(self, before: Tokens, after: Tokens) -> None:
        n_rows = len(before) + len(after)
        for size in (_FEW_PLACES, 2 << n_rows.bit_length()):
            places, distinct = np.zeros(size, np.int32), np.empty(size // 2, np.int64)
            counts, codes = np.zeros((2, size // 2)), [np.empty(len(it), np.int32) for it in (before, after)]
            first = _count(before, places, distinct, 0, counts[0], codes[0])
            if (
                first[0] >= 0
                and (second := _count(after, places, distinct, first[0], counts[1], codes[1]))[0] >= 0
            ):
                break
        _, self.sizes, self.changes, self.rises, self.falls = zip(first, second)
        self.distinct, self.counts = distinct[: second[0]], counts[:, : second[0]]
        self.codes: list[Codes] = [some[:size] for some, size in zip(codes, self.sizes)]
        self.before, self.after = self.counts

    def are_in_both(self, is_meant: NDArray[np.bool_]) -> bool:
        """Whether each batch has one of these values at least."""
        return bool(((self.counts > 0) & is_meant).any(axis=1).all())

    def present(self, batch: int) -> Tokens:
        return self.tokens[batch][self.tokens[batch] != MISSING]  # type: ignore[no-any-return]


def _rounded(tokens: Tokens) -> Tokens:
    numbers = as_floats(tokens)
    return np.where(
        (np.abs(numbers) < 1e38) & (np.rint(numbers) != numbers),
        of_numbers(numbers.astype(np.float32)),
        tokens,
    )


@compiled
def _count(
    tokens: Tokens, places: Codes, distinct: Tokens, n_distinct: int, counts: Floats, codes: Codes
) -> tuple[int, int, int, int, int]:
    """Add a batch to a hash table. Returns its number of values, or -1 if it is full, and the batch's figures."""
    n_rows = n_changes = n_rises = n_falls = 0
    last, mask = MISSING, np.uint64(len(places) - 1)
    for token in tokens:
        if token == MISSING:
            continue
        place = np.uint64((token ^ token >> 32) * 0x5851F42D4C957F2D >> 32) & mask
        while places[place] and distinct[np.uint32(places[place] - 1)] != token:
            place = place + np.uint64(1) & mask
        if not places[place]:
            if n_distinct == len(distinct):
                return -1, 0, 0, 0, 0
            distinct[n_distinct], places[place] = token, n_distinct + 1
            n_distinct += 1
        codes[np.uint64(n_rows)] = code = np.uint32(places[place] - 1)
        counts[code] += 1
        n_rises += float_of(token) > float_of(last)
        n_falls += float_of(token) < float_of(last)
        n_rows, n_changes, last = n_rows + 1, n_changes + (token != last), token
    return n_distinct, n_rows, max(n_changes - 1, 0), n_rises, n_falls
