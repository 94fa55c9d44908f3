"""Plain loops, compiled by Numba when they are first called."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def jit(function: F) -> F:
    """Numba is slow to import, so that waits for the first call too. Compiled functions can't call each other."""

    @cache
    def kernel() -> Any:
        import numba

        try:
            return numba.njit(cache=True, error_model="numpy")(function)
        except RuntimeError:  # no folder can be written to
            return numba.njit(error_model="numpy")(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return kernel()(*arguments)

    return cast(F, call)
