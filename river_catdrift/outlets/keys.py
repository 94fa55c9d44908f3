"""What the outlets share: the names that people know keys by, and the zone that they live in."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable, Mapping
from typing import TypeVar

from dateutil import tz

from ..aio.filters import filter_pattern, matches
from ..core.stamps import TimeFormat

T = TypeVar("T")


class ByFilter(dict[str, T]):
    """Values by topic filter."""

    def __init__(self, values: Mapping[str, T] | None) -> None:
        super().__init__(values or {})
        for topic_filter in self:
            filter_pattern(topic_filter)

    def of(self, key: Hashable, default: T) -> T:
        """That of the last filter that matches a key."""
        found = (self[each] for each in reversed(self) if key is not None and matches(each, str(key)))
        return next(found, default)


def local_zone(timezone: str | dt.tzinfo | None) -> dt.tzinfo:
    """The zone given, or else this machine's."""
    return tz.tzlocal() if timezone is None else TimeFormat.of(None, timezone).zone
