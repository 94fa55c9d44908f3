"""Handing extra arguments, such as a row's time, only to the methods that take them."""

from __future__ import annotations

import functools
import inspect
from typing import Any


def accepted(method: Any, extras: dict[str, Any]) -> dict[str, Any]:
    """The extra arguments that a method takes. A pipeline hands over those meant for any of its steps."""
    if not extras or (names := _parameters(getattr(method, "__func__", method))) is None:
        return extras
    return {name: value for name, value in extras.items() if name in names}


def call_with_time(method: Any, rows: Any, t: Any) -> None:
    method(rows) if t is None else method(rows, **accepted(method, {"t": t}))


@functools.lru_cache(64)
def _parameters(function: Any) -> frozenset[str] | None:
    """None stands for any."""
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return None if takes_any else frozenset(parameters)
