"""Compiled functions that call each other. They allocate nothing, so they need no reference counts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from .jit import cached_on_disk

F = TypeVar("F", bound=Callable[..., Any])

_UNCOUNTED: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True}
_OPTIONS = _UNCOUNTED | {"error_model": "numpy"}


def compiled(function: F) -> F:
    return cached_on_disk(function, **_UNCOUNTED)


def entry_point(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """A compiled function for arguments of just these types, which skips the look at them in each call."""
    return cast(Any, function).compile(tuple(map(numba.typeof, arguments)))  # type: ignore[no-any-return]


def inner(function: F) -> F:
    """For a function that only compiled code calls."""
    return numba.extending.register_jitable(**_OPTIONS)(function)


def inlined(function: F) -> F:
    """For a small step of a hot loop, which would otherwise pay for passing its arrays."""
    return numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function)


@inlined
def integer_at(data: bytes, start: int, size: int) -> int:
    value: Any = 0
    for at in range(size):
        value |= np.int64(data[np.uint64(start) + np.uint64(at)]) << 8 * at
    return value  # type: ignore[no-any-return]


@inlined
def float_of(token: int) -> float:
    return np.int64(token).view(np.float64)


@inlined
def token_of(number: float) -> int:
    return np.float64(number).view(np.int64)  # type: ignore[return-value]
