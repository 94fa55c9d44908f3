"""Reading the key and the time off a row, a frame or a topic."""

from __future__ import annotations

import datetime as dt
import math
import re
import reprlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from ..core.errors import RowError
from ..core.fields import field_of as field_of
from ..core.values import scalar
from ..io import payloads

MAX_KEY_CHARACTERS = 1000
_TOPIC_KEY = re.compile(r"topic(?::(auto|-?[0-9]+))?")
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_FIRST_TIME, _LAST_TIME = -62e9, 250e9  # a little inside the years that datetime has


def without(row: Mapping[Any, Any], names: Iterable[Hashable]) -> dict[Any, Any]:
    """A copy of a row without some fields. Dotted names reach into nested dicts."""
    rest = dict(row)
    for name in names:
        if name in rest:
            del rest[name]
        elif isinstance(name, str) and "." in name:
            outer, _, inner = name.partition(".")
            if isinstance(rest.get(outer), Mapping):
                rest[outer] = without(rest[outer], [inner])
    return rest


def as_key(name: Hashable, value: Any) -> Hashable:
    """A key in the form that a store gives back: text or a number."""
    if isinstance(value, Mapping | list | tuple | set):
        raise RowError(f"the key, {name!r}, must be one value, not {reprlib.repr(value)}")
    key = value if type(value) is str else scalar(name, value)
    if key is None:
        raise RowError(f"the key, {name!r}, is missing")
    if isinstance(key, int | float):
        return key
    if len(text := str(key)) > MAX_KEY_CHARACTERS:
        raise RowError(f"the key, {name!r}, is longer than {MAX_KEY_CHARACTERS:,} characters")
    return text


def topic_key(key: Hashable, own_decoder: bool) -> Callable[[str, bytes], Hashable] | None:
    """How a message gives its key without being decoded, or None if the key is in the payload."""
    if key is None:
        return lambda topic, payload: None
    if not (isinstance(key, str) and (match := _TOPIC_KEY.fullmatch(key))):
        return None
    if match[1] == "auto" and not own_decoder:
        return lambda topic, payload: topic if is_structured(payload) else None
    if match[1] in (None, "auto"):
        return lambda topic, payload: topic
    level = int(match[1])

    def level_of(topic: str, payload: bytes) -> str:
        try:
            return topic.split("/")[level]
        except IndexError:
            raise RowError(f"the topic has no level {level}, counting from 0") from None

    return level_of


def is_structured(payload: bytes) -> bool:
    return payloads.is_structured(payload)


def as_seconds(name: Hashable, value: Any) -> float:
    """Seconds since 1970, or NaN if the time is missing. A time without a zone is taken for UTC."""
    time = value if type(value) in (str, float) else scalar(name, value)
    if time is None or time == "" or time != time:
        return math.nan
    try:
        if isinstance(time, str):
            time = float(time) if _NUMBER.fullmatch(time) else dt.datetime.fromisoformat(time.strip())
        if isinstance(time, dt.date):
            exact = time if isinstance(time, dt.datetime) else dt.datetime.combine(time, dt.time())
            seconds = (exact if exact.tzinfo else exact.replace(tzinfo=dt.UTC)).timestamp()
        else:
            seconds = float(time)  # type: ignore[arg-type]
            for _ in ("ms", "us", "ns"):  # 1e11 seconds would be the year 5138
                seconds = seconds / 1000 if abs(seconds) > 1e11 else seconds
        if _FIRST_TIME < seconds < _LAST_TIME and not isinstance(time, bool):
            return seconds
    except (ValueError, TypeError, OverflowError):
        pass
    raise RowError(
        f"the time, {name!r}, is {reprlib.repr(value)}, which is neither an ISO 8601 time "
        "(2026-03-01T08:00:00Z) nor a number of seconds or milliseconds since 1970"
    )
