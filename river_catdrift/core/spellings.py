"""Text that spells a known number in another way: the same reading, or another version or code?"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from .codebook import Attribute
from .numerals import VERSION
from .table import Column
from .tokens import as_floats, token

FEW_VERSIONS = 4  # with more, 21.5 and 21.50 are more likely a reading whose precision has changed


class Spellings:
    """Keeps "1.10" apart from "1.1", and "007" from "7", in an attribute that has hardly varied.

    It goes by the codebook alone, so rows and batches get the same tokens.
    """

    __slots__ = ("apart", "first")

    def __init__(self, attribute: Attribute) -> None:
        self.first: dict[int, str] = {}  # the spelling that has a number's own token
        self.apart: set[str] = set()  # those that already have the token of their text
        is_number = np.isfinite(as_floats(attribute.tokens)).tolist()
        n_numbers = sum(is_number)
        for one, value, numeric in zip(attribute.tokens.tolist(), attribute.values, is_number):
            value = repr(value) if type(value) is float else value  # readers hand on 1.1, but "1.10"
            if type(value) is not str:
                continue
            if not numeric:
                if token(value, literal=False) != one == token(value, literal=True):
                    self.apart.add(value)
            elif n_numbers <= (1 if value.isdigit() else FEW_VERSIONS) and _form(value):
                self.first[one] = value

    def __bool__(self) -> bool:
        return bool(self.first or self.apart)

    def token(self, value: Hashable, one: int) -> int:
        """The token of a value whose token would otherwise be `one`."""
        if type(value) is not str:
            return one
        first = self.first.get(one, value)
        is_apart = value in self.apart or (first != value and _form(first) == _form(value))
        return token(value, literal=True) if is_apart else one

    def column(self, column: Column) -> Column:
        values: list[Any] = column.values or []
        before = column.tokens.tolist() if values else []
        after = list(map(self.token, values, before))
        return column if after == before else Column(np.array(after, np.int64), column.index, values)


def _form(text: str) -> str | None:
    return "code" if text.isdigit() else "version" if VERSION.fullmatch(text) else None
