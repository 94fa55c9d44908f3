"""Plain loops, compiled by Numba when they are first called."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


@cache
def _fingerprint(module: str) -> int:
    """Of a module's source, and of the constants and the package's code that it imports."""
    names = vars(sys.modules[module])
    parts = [Path(names["__file__"]).read_bytes()]
    for value in list(names.values()):
        source = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or ""
        if isinstance(value, int | float):
            parts.append(repr(value).encode())
        elif source != module and source.startswith("river_catdrift."):
            parts.append(_fingerprint(source).to_bytes(4))
    return zlib.crc32(b" ".join(parts))


def cached_on_disk(function: F, **options: Any) -> F:
    import numba

    # Numba names its cache so, and by itself would notice a change only in the function's own file.
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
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
