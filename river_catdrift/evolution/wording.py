"""Users' values as words and as JSON."""

from __future__ import annotations

import dataclasses
import datetime as dt
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from ..core.values import Interval

_LONGEST_VALUE = 60


def condition(attribute: Hashable, value: object) -> str:
    """`colour=red`, `power 10 to 40` or `battery missing`."""
    if value is None:
        return f"{short(attribute)} missing"
    return f"{short(attribute)}{' ' if isinstance(value, Interval) else '='}{short(value)}"


def short(value: object, longest: int = _LONGEST_VALUE) -> str:
    # Control characters would reach a terminal or a log as commands.
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)[: longest + 1])
    return text if len(text) <= longest else text[: longest - 3] + "..."


def figures(*numbers: float) -> list[str]:
    """Numbers with three digits, or as many more as it takes to tell the first two apart."""
    size, gap = max(abs(numbers[0]), abs(numbers[1])), abs(numbers[0] - numbers[1])
    digits = min(max(math.ceil(math.log10(size / gap)) + 2, 3), 12) if 0 < gap < math.inf else 3
    noise = min(size, gap or size) * 1e-6  # that sums leave of a 0
    return [f"{float(f'{number:.{digits}g}') if not abs(number) < noise else 0:,.12g}" for number in numbers]


def percents(*shares: float) -> list[str]:
    """Shares as percentages. Only none is 0%, and only all is 100%."""
    texts = []
    for share in shares:
        margin = 100 * min(share, 1 - share)
        decimals = min(math.ceil(-math.log10(margin)), 6) + (margin >= 1) if 0 < margin < 3 else 0
        texts.append(f"{round(100 * share, decimals):g}%")
    return texts


def duration(seconds: float) -> str:
    """`40 s`, `2.5 min`, `3 h` or `12 days`."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.3g} s"


def clock(time: dt.datetime, now: dt.datetime | None) -> str:
    """`14:05 UTC`, with the date unless that is the date of `now`."""
    is_today = now is not None and now.astimezone(time.tzinfo).date() == time.date()
    return time.strftime("%H:%M %Z" if is_today else "%Y-%m-%d %H:%M %Z").strip()


def listed(items: Iterable[object]) -> str:
    """`a`, `a and b` or `a, b and c`."""
    *most, last = [str(item) for item in items] or [""]
    return f"{', '.join(most)} and {last}" if most else last


def jsonable(item: Any) -> Any:
    """`item` in the types that strict JSON has."""
    if item is None or isinstance(item, str | int):
        return item
    if isinstance(item, float):
        return item if math.isfinite(item) else str(item)
    if isinstance(item, dt.date | dt.time):
        return item.isoformat()
    if isinstance(item, Mapping):
        return {str(key): jsonable(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [jsonable(value) for value in item]
    if dataclasses.is_dataclass(item) and not isinstance(item, Interval):
        return {
            field.name: jsonable(getattr(item, field.name))
            for field in dataclasses.fields(item)
            if field.repr
        }
    return jsonable(item.tolist()) if hasattr(item, "tolist") else str(item)
