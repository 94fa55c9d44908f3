"""Plain loops, compiled by Numba when they are first called."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def cached_on_disk(function: F, **options: Any) -> F:
    import numba

    try:
        return cast(F, numba.njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # no folder can be written to
        return cast(F, numba.njit(error_model="numpy", **options)(function))


def jit(function: F) -> F:
    """Numba is slow to import, so that waits for the first call too. Compiled functions can't call each other.

    A loop compiles much sooner if its caller makes the arrays.
    """
    kernel = cache(lambda: cached_on_disk(function, no_cfunc_wrapper=True))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return kernel()(*arguments)

    return cast(F, call)
