"""Sensor Measurement Lists (RFC 8428)."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

from .parsing import PayloadError

_VALUES = ("v", "vb", "vs", "vd", "s")
_BASES = ("bn", "bt", "bu", "bv", "bs", "bver")
_MAX_NAME = 255
_FIRST_ABSOLUTE_TIME = 2**28  # smaller times count from now


class TimedRow(dict[str, Any]):
    """A row whose payload says when it was measured."""

    __slots__ = ("time",)
    time: float

    def seconds(self, arrival: float) -> float:
        return self.time if self.time >= _FIRST_ABSOLUTE_TIME else arrival + self.time


def is_senml(records: list[dict[str, Any]]) -> bool:
    """Records may have any further fields, so it takes a name, and a value or a base in each."""
    return (
        all(type(record.get(name, "")) is str for record in records for name in ("n", "bn", "u", "bu"))
        and all(any(field in record for field in (*_VALUES, *_BASES, "u", "t")) for record in records)
        and any("n" in record or "bn" in record for record in records)
        and any(field in record for record in records for field in _VALUES)
    )


def senml_rows(records: list[dict[str, Any]]) -> list[dict[Any, Any]]:
    """A row for each time, oldest first, and a further one where a name repeats within a time."""
    readings = _resolved(records)
    units = defaultdict(set)
    for _, name, unit, _ in readings:
        units[name].add(unit)
    is_timed = any(time for time, *_ in readings)
    rows: list[dict[Any, Any]] = []
    last = None
    for time, name, unit, value in sorted(readings, key=lambda reading: reading[0]):
        # One name may measure several things, such as humidity and latitude, told apart by their units.
        column = f"{name} ({unit})" if unit and len(units[name]) > 1 else name
        if time != last or column in rows[-1]:
            row = TimedRow()
            row.time = last = time
            rows.append(row if is_timed else {})
        rows[-1][column] = value
    return rows


def _resolved(records: list[dict[str, Any]]) -> list[tuple[float, str, str, Any]]:
    """Each record's time, name, unit and value. A base holds until a later record replaces it."""
    readings, bases = [], {"bn": "", "bu": "", "bt": 0}
    for record in records:
        if vital := next((field for field in record if field.endswith("_")), None):
            raise PayloadError(f"the SenML field {vital[:60]!r} must be understood, and is unknown")
        bases.update((field, record[field]) for field in _BASES if field in record)
        field = next((field for field in _VALUES if field in record), None)
        if field is None:
            continue
        name, unit, value = f"{bases['bn']}{record.get('n', '')}", record.get("u", bases["bu"]), record[field]
        if len(name) + len(unit) > _MAX_NAME:  # a base is copied for every record
            raise PayloadError(f"a SenML name may have {_MAX_NAME} characters at most")
        if value is not None and f"b{field}" in bases:
            value = _sum(bases[f"b{field}"], value, f"value {name[:60]!r}")
        if isinstance(value, list | dict):
            raise PayloadError(f"SenML value {name[:60]!r} is not one value")
        time = _sum(bases["bt"], record.get("t", 0), "time")
        if not abs(time) < 2**33:
            raise PayloadError(f"the SenML time {time:g} is no plausible number of seconds")
        readings.append((time, name, unit, value))
    return readings


def _sum(base: Any, own: Any, what: str) -> float:
    if not all(type(part) in (int, float) and abs(part) < 1e300 for part in (base, own)):
        if type(own) is float and math.isnan(own):
            return own
        raise PayloadError(f"SenML {what} and its base are not both numbers")
    return base + own  # type: ignore[no-any-return]
