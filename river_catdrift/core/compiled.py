"""Loops that Numba compiles once, and keeps on disk."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    return cast(F, numba.njit(cache=True, error_model="numpy")(function))


def inlined(function: F) -> F:
    """For a small step of a hot loop, which would otherwise pay for passing its arrays."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


@inlined
def float_of(token: int) -> float:
    return np.int64(token).view(np.float64)


@inlined
def token_of(number: float) -> int:
    return np.float64(number).view(np.int64)  # type: ignore[return-value]
