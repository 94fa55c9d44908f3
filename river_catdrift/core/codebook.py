"""Which integer code each value of each attribute has."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .jit import jit
from .state import stored
from .tokens import MISSING, Tokens, as_floats
from .values import Interval, name_order

Codes: TypeAlias = NDArray[np.int32]

# Two codes belong to no attribute: a cell that takes no part, and a value of an attribute not yet in the book.
SKIPPED, NEW_ATTRIBUTE = 0, 1
FIRST_CODE = 2
# Each attribute's codes run: missing, any value not in the book, its categories, its bins.
ABSENT, OTHER, FIRST_CATEGORY = 0, 1, 2
OTHER_VALUE = "(another value)"


@stored("attribute")
@dataclass(frozen=True, slots=True)
class Attribute:
    """An attribute's categories, as sorted tokens and as users' values, and its bins.

    `spans` has the lowest and highest number that each bin held when it was made, or NaN if it held none.
    """

    name: Hashable
    tokens: Tokens
    values: list[Any]
    edges: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    spans: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 2)))

    @property
    def n_codes(self) -> int:
        return FIRST_CATEGORY + len(self.tokens) + len(self.edges) + (len(self.edges) > 0)

    def code_values(self) -> list[Any]:
        if not len(self.spans):
            return [None, OTHER_VALUE, *self.values]
        ends = np.concatenate([[-np.inf], self.edges, [np.inf]])
        spans = np.where(np.isnan(self.spans), np.column_stack([ends[:-1], ends[1:]]), self.spans).tolist()
        return [None, OTHER_VALUE, *self.values, *(Interval(*span) for span in spans)]


@jit
def _encode(
    tokens: Tokens,
    numbers: NDArray[np.float64],
    plan: NDArray[np.int64],
    all_known: Tokens,
    all_edges: NDArray[np.float64],
    codes: Codes,
) -> None:
    """`plan` has for each column of `codes` that of `tokens`, its first code, and the spans of its known and edges."""
    for column in range(len(plan)):
        source, first = plan[column, 0], plan[column, 1]
        known, edges = (
            all_known[plan[column, 2] : plan[column, 3]],
            all_edges[plan[column, 4] : plan[column, 5]],
        )
        for row in range(len(tokens)):
            token, number, place, n_below = tokens[row, source], numbers[row, source], 0, 0
            # Counting runs on vectors, and beats a binary search of so few.
            for at in range(len(edges)):
                n_below += edges[at] <= number
            size = len(known)
            while size > 1:
                place += size // 2 * (known[np.uint64(place + size // 2)] <= token)
                size -= size // 2
            if first < FIRST_CODE:
                codes[row, column] = SKIPPED if token == MISSING else first
            elif size and known[np.uint64(place)] == token:
                codes[row, column] = first + FIRST_CATEGORY + place
            elif len(edges) and number == number:
                codes[row, column] = first + FIRST_CATEGORY + len(known) + n_below
            else:
                codes[row, column] = first + (ABSENT if token == MISSING else OTHER)


@stored("codebook")
class Codebook:
    """A fixed numbering of values. Attributes are in name order, so the order of a row's keys is lost."""

    def __init__(
        self,
        attributes: Iterable[Attribute] = (),
        set_aside: Iterable[Hashable] = (),
        on_trial: Iterable[Hashable] = (),
    ) -> None:
        self.attributes = sorted(attributes, key=lambda attribute: name_order(attribute.name))
        self.set_aside = sorted(set_aside, key=name_order)
        self.on_trial = list(on_trial)  # set aside, but their values may yet be needed as categories
        self._restore()

    def _restore(self) -> None:
        sizes = np.array([attribute.n_codes for attribute in self.attributes], np.intp)
        self._starts = FIRST_CODE + np.cumsum(sizes) - sizes
        self._owners = np.concatenate([[-1] * FIRST_CODE, np.repeat(np.arange(len(sizes)), sizes)])
        self._places = {a.name: (a, start) for a, start in zip(self.attributes, self._starts.tolist())}
        self._skipped = set(self.set_aside)

    def __len__(self) -> int:
        return len(self._owners)

    @property
    def starts(self) -> NDArray[np.intp]:
        """Each attribute's first code, which stands for "missing"."""
        return self._starts

    @property
    def owners(self) -> NDArray[np.intp]:
        """For each code, the index of its attribute, or -1."""
        return self._owners

    def find(self, name: Hashable) -> tuple[Attribute, int] | None:
        """An attribute and its first code."""
        return self._places.get(name)

    def is_plain(self) -> bool:
        """Whether it has nothing but categories, so that whole rows are likely to recur."""
        return not self.set_aside and not any(len(attribute.edges) for attribute in self.attributes)

    def skips(self, name: Hashable) -> bool:
        return name in self._skipped

    def encode(self, name: Hashable, tokens: Tokens) -> Codes:
        return self.encode_rows(np.array(tokens)[:, None], {0: name})[:, 0]

    def encode_rows(self, tokens: Tokens, names: Mapping[int, Hashable]) -> Codes:
        """The codes of some columns of stored rows, which have these `names`."""
        spans, known, edges = self._joined
        plan = [
            (column, *(spans.get(name) or (SKIPPED if self.skips(name) else NEW_ATTRIBUTE, 0, 0, 0, 0)))
            for column, name in names.items()
        ]
        tokens, codes = np.ascontiguousarray(tokens), np.empty((len(tokens), len(plan)), np.int32)
        _encode(tokens, as_floats(tokens), np.array(plan, np.int64).reshape(-1, 6), known, edges, codes)
        return codes

    @cached_property
    def _joined(self) -> tuple[dict[Hashable, tuple[int, ...]], Tokens, NDArray[np.float64]]:
        """Each attribute's first code and its spans in all the categories and all the edges, and then those."""
        spans, n_known, n_edges = dict[Hashable, tuple[int, ...]](), 0, 0
        for name, (one, start) in self._places.items():
            spans[name] = start, n_known, n_known + len(one.tokens), n_edges, n_edges + len(one.edges)
            n_known, n_edges = spans[name][2::2]
        known = np.concatenate([np.empty(0, np.int64), *(one.tokens for one in self.attributes)])
        return spans, known, np.concatenate([np.empty(0), *(one.edges for one in self.attributes)])

    def unspelled_code(self, name: Hashable) -> int:
        """The code of the attribute's values whose spelling is not in the book and must be kept beside it."""
        if place := self.find(name):
            return place[1] + OTHER
        return SKIPPED if name in self.on_trial else NEW_ATTRIBUTE

    def tokens_of(self, codes: NDArray[Any]) -> Tokens:
        """The inverse of encoding, where there are no bins."""
        parts = [
            part for attribute in self.attributes for part in ([MISSING] * FIRST_CATEGORY, attribute.tokens)
        ]
        return np.concatenate([[MISSING] * FIRST_CODE, *parts]).take(codes)

    def decode(self, code: int) -> tuple[Hashable, Any]:
        """A code's attribute and value."""
        return self._pairs[code]

    @cached_property
    def _pairs(self) -> list[tuple[Hashable, Any]]:
        pairs = [(a.name, value) for a in self.attributes for value in a.code_values()]
        return [(None, None)] * FIRST_CODE + pairs

    @cached_property
    def _ranks(self) -> NDArray[np.intp]:
        texts = [(True, "")] * FIRST_CODE
        for attribute in self.attributes:
            texts += [(True, ""), *((False, str(value)) for value in (OTHER_VALUE, *attribute.values))]
            texts += [(False, "")] * len(attribute.spans)
        return np.argsort(sorted(range(len(texts)), key=texts.__getitem__)) * len(self) + np.arange(len(self))

    def best(self, scores: NDArray[Any]) -> NDArray[np.intp]:
        """For each row of scores, each attribute's top code. Ties go to the first value in alphabetical order."""
        if not self.attributes:
            return np.empty((len(scores), 0), np.intp)
        tops = np.maximum.reduceat(scores, self.starts, axis=1)
        ranks = np.where(scores >= tops[:, self.owners], self._ranks, len(self) ** 2)
        return np.minimum.reduceat(ranks, self.starts, axis=1) % len(self)

    def row(self, codes: NDArray[Any]) -> dict[Hashable, Any]:
        """Codes as a row, without its missing values."""
        return {
            name: value for name, value in map(self._pairs.__getitem__, codes.tolist()) if value is not None
        }
