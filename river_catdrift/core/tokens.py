"""Every value as 64 bits that mean the same in every process.

A number is its own float. Anything else is a NaN that carries 51 bits of the value's hash. So stored rows
are plain integer arrays, and can be coded afresh whenever the categories or the bins change.
"""

from __future__ import annotations

import datetime as dt
import re
import struct
from collections.abc import Hashable
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .numerals import number

Tokens: TypeAlias = NDArray[np.int64]

MISSING = 0x7FF8 << 48
TIME = MISSING + 1
LARGEST_EXACT_INT = 2**53

_SHORT_TEXT = 32
_FLOAT, _INT = struct.Struct("<d"), struct.Struct("<q")
_STAMP = re.compile(r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d?:\d\d|$)|\d\d:\d\d:\d\d(?:[.,]\d+)?$", re.ASCII)


def token(value: Hashable, *, literal: bool) -> int:
    """The token of a value that `values.scalar` has made plain.

    Unless `literal`, text that spells a number is that number, and all time stamps are one value.
    """
    if value is None:
        return MISSING
    if isinstance(value, str):
        return (_of_short_text if len(value) <= _SHORT_TEXT else _of_text)(value, literal)
    if isinstance(value, int | float):
        too_large = LARGEST_EXACT_INT if literal else 1e308
        if isinstance(value, int) and abs(value) > too_large:
            return _hashed(hex(value), b"integer")
        return _of_number(value)
    if not literal and isinstance(value, dt.date | dt.time):
        return TIME
    if not literal and isinstance(value, dt.timedelta):
        return _of_number(value.total_seconds())
    return _hashed(str(value), b"other")


def _of_text(text: str, literal: bool) -> int:
    if not literal and (spelled := number(text)) is not None:
        return _of_number(spelled)
    return TIME if not literal and _STAMP.match(text) else _hashed(text, b"text")


# The same few words come up for each new codebook, each batch and each model of a fleet.
_of_short_text = lru_cache(512)(_of_text)


def _of_number(value: float) -> int:
    return _INT.unpack(_FLOAT.pack(value + 0.0))[0]  # type: ignore[no-any-return]  # + 0.0 turns -0 into 0


def _hashed(text: str, kind: bytes) -> int:
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8, person=kind).digest()
    return MISSING | max(int.from_bytes(digest) >> 13, 2)


def of_numbers(numbers: NDArray[Any]) -> Tokens:
    floats = np.add(numbers, 0.0, dtype=np.float64)
    tokens = floats.view(np.int64)
    tokens[np.isnan(floats)] = MISSING
    return tokens  # type: ignore[no-any-return]


def as_float(one: int) -> float:
    """The number that a token stands for, or NaN."""
    return _FLOAT.unpack(_INT.pack(one))[0]  # type: ignore[no-any-return]


def as_floats(tokens: Tokens) -> NDArray[np.float64]:
    return tokens.view(np.float64)
