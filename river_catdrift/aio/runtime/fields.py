"""Reading the key and the time off a row, a frame or a topic."""

from __future__ import annotations

import datetime as dt
import re
import reprlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from ...core.errors import RowError
from ...core.fields import field_of as field_of
from ...core.stamps import TimeFormat
from ...core.values import scalar
from ...io import payloads

MAX_KEY_CHARACTERS = 1000
_TOPIC_KEY = re.compile(r"topic(?::(auto|-?[0-9]+))?")
_MOST_SECONDS = 1e11  # the year 5138, so a larger number counts something else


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


def covers(names: Iterable[Hashable], attribute: Hashable) -> bool:
    """Whether an attribute is one of some fields, or nested in one: `update` covers `update.state`."""
    return any(
        name == attribute
        or (
            isinstance(name, str)
            and isinstance(attribute, str)
            and attribute.startswith((f"{name}.", f"{name}["))
        )
        for name in names
    )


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
        return _device
    if match[1] in (None, "auto"):
        return lambda topic, payload: topic
    level = int(match[1])

    def level_of(topic: str, payload: bytes) -> str:
        try:
            return topic.split("/")[level]
        except IndexError:
            raise RowError(f"the topic has no level {level}, counting from 0") from None

    return level_of


def _device(topic: str, payload: bytes) -> str | None:
    if topic.startswith("rtl_433/") and (sensor := payloads.radio_sensor(topic, payload)):
        return sensor
    return topic if payloads.is_structured(payload) else None


def as_seconds(name: Hashable, value: Any, form: TimeFormat) -> float:
    """The time of a Python row, whose numbers are seconds as they are in `learn_one`, or NaN if it has none."""
    if type(value) is dt.datetime and value.tzinfo is not None:
        return value.timestamp()
    time: Any = value if type(value) in (str, float) else scalar(name, value)
    is_number = isinstance(time, int | float) and type(time) is not bool
    if is_number and form.pattern is None and -_MOST_SECONDS / 2 < time < _MOST_SECONDS:
        return float(time)
    return form.seconds(name, time)
