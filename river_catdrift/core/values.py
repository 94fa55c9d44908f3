"""What a row may hold, and the one form that its values are brought into."""

from __future__ import annotations

import datetime as dt
import decimal
import enum
import numbers
import reprlib
import uuid
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .errors import RowError
from .state import stored

Row: TypeAlias = Mapping[Any, Any]

MAX_DEPTH = 32
MAX_ROW_VALUES = 100_000
MAX_NESTED_NAME = 1_000
CONTAINERS = (Mapping, list, tuple, set, frozenset, np.ndarray)
_MOST_BITS = 14_000  # Python refuses to print an integer that is much longer
_AS_THEY_ARE = frozenset({str, int, float, bool, type(None)})


@stored("interval")
@dataclass(frozen=True, slots=True)
class Interval:
    """A range of numbers that a model treats as one value. Both ends are in it."""

    low: float
    high: float

    def __contains__(self, number: float) -> bool:
        return self.low <= number <= self.high

    def __float__(self) -> float:
        """Its middle, or its one finite end, so that River's metrics can measure distances to a centre."""
        ends = [end for end in (self.low, self.high) if np.isfinite(end)] or [0.0]
        return ends[0] / 2 + ends[-1] / 2

    def __str__(self) -> str:
        ends = {end for end in (self.low, self.high) if np.isfinite(end)}
        # As many digits as tell the two ends apart, and one more.
        digits = next((n for n in range(2, 15) if len({f"{end:.{n}g}" for end in ends}) == len(ends)), 15)
        low, high = (f"{float(f'{end:.{digits + 1}g}'):.15g}" for end in (self.low, self.high))
        if np.isinf(self.low) or np.isinf(self.high):
            return f"up to {high}" if np.isinf(self.low) else f"{low} or more"
        return f"{low} to {high}" if low != high else f"about {low}"


def scalar(attribute: Hashable, value: Any) -> Hashable:
    """The plain Python form of one value, with None for every way to say "missing"."""
    if isinstance(value, np.generic):
        is_time = isinstance(value, np.datetime64 | np.timedelta64)
        value = (value.astype(f"{value.dtype.str[:3]}[us]") if is_time else value).item()
    if type(value) is int and value.bit_length() > _MOST_BITS:
        raise RowError(f"attribute {attribute!r} holds an integer of over 4,000 digits")
    if value is None or type(value) in (str, int, bool, bytes):
        return value  # type: ignore[no-any-return]
    if type(value) is float:
        return None if value != value else int(value) if value.is_integer() and abs(value) < 2**63 else value
    if isinstance(value, enum.Enum):
        return scalar(attribute, value.value) if isinstance(value, str | int | float) else value.name
    if isinstance(value, str):
        return str(value)
    if isinstance(value, numbers.Real | decimal.Decimal):
        return scalar(attribute, float(value))
    if type(value).__name__ in ("NAType", "NaTType") or value is np.ma.masked:
        return None
    if isinstance(value, dt.date | dt.time | dt.timedelta | uuid.UUID):
        return value
    if isinstance(value, Hashable) and type(value).__repr__ is not object.__repr__:
        return str(value)  # addresses, paths and the like: their text is the same in every process
    raise RowError(
        f"attribute {attribute!r} holds {reprlib.repr(value)}, a {type(value).__name__}. Values must be "
        "text, numbers, booleans, dates, None, or lists, sets and dicts of those"
    )


def flatten(x: Row, *, expand_lists: bool) -> dict[Hashable, Any]:
    """A copy of a row with nested dicts spelled out with dots, and every value checked.

    With `expand_lists`, a list of numbers becomes one attribute per position (`power.0`), and a list of
    labels one attribute per label (`tags[red]`). Without, a list is a single category.
    """
    if not isinstance(x, Mapping):
        raise RowError(f"a row must be a dict, not the {type(x).__name__} {reprlib.repr(x)}")
    flat: dict[Hashable, Any] = {}

    def put(name: Hashable, value: Any) -> None:
        if flat.get(name) is None:
            flat[name] = value
        elif value is not None and value != flat[name]:
            raise RowError(f"attribute {name!r} is given twice, once as it stands and once by nesting")
        if len(flat) > MAX_ROW_VALUES:
            raise RowError(f"a row may hold {MAX_ROW_VALUES:,} values at most")

    def visit(name: Hashable, value: Any, depth: int) -> None:
        if type(value) in _AS_THEY_ARE:
            put(name, value)
        elif depth >= MAX_DEPTH:
            raise _too_deep(name)
        elif is_container(value) and len(str(name)) > MAX_NESTED_NAME:  # it is repeated for each inner value
            raise RowError(
                f"the name of attribute {str(name)[:60]!r}... is over {MAX_NESTED_NAME:,} characters"
            )
        elif isinstance(value, Mapping):
            for key, inner in value.items():
                visit(f"{name}.{key}", inner, depth + 1)
        elif not is_container(value):
            put(name, scalar(name, value))
        elif not expand_lists:
            put(name, _as_text(name, value, depth))
        else:
            unordered = isinstance(value, set | frozenset)
            for position, inner in enumerate(value):
                if isinstance(inner, str) or (unordered and not is_container(inner)):
                    put(f"{name}[{scalar(name, inner)}]", True)
                elif unordered:
                    put(f"{name}[{_as_text(name, inner, depth + 1)}]", True)
                else:
                    visit(f"{name}.{position}", inner, depth + 1)

    for key, value in x.items():
        visit(key, value, 0)
    return flat


def list_of(attribute: Hashable) -> str:
    """The list that `flatten` would have made an attribute from: "tags" for `tags[red]`, or else ""."""
    is_label = isinstance(attribute, str) and attribute.endswith("]") and "[" in attribute
    return str(attribute).partition("[")[0] if is_label else ""


def is_container(value: object) -> bool:
    return isinstance(value, CONTAINERS) and getattr(value, "ndim", 1) > 0


def _too_deep(name: Hashable) -> RowError:
    return RowError(f"attribute {str(name)[:60]!r} is nested more than {MAX_DEPTH} levels deep")


def _as_text(name: Hashable, value: Any, depth: int) -> str:
    if depth >= MAX_DEPTH:
        raise _too_deep(name)
    if not is_container(value):
        return repr(scalar(name, value))
    if isinstance(value, Mapping):
        parts = sorted(f"{key!r}: {_as_text(name, inner, depth + 1)}" for key, inner in value.items())
        return "{" + ", ".join(parts) + "}"
    parts = [_as_text(name, inner, depth + 1) for inner in value]
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(parts)) + "}"
    return "[" + ", ".join(parts) + "]"


def name_order(attribute: Hashable) -> tuple[str, str]:
    """A sort key for attributes of any type, so that nothing depends on the order of a row's keys."""
    return str(attribute), "" if isinstance(attribute, str) else "other"
