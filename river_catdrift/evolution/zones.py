"""Events with their times in the zone that a user reads them in."""

from __future__ import annotations

import dataclasses
import datetime as dt
from typing import TypeVar

from .events import Event

AnyEvent = TypeVar("AnyEvent", bound=Event)


def in_zone(event: AnyEvent, zone: dt.tzinfo) -> AnyEvent:
    """The same event, whose fields and sentence tell their times in `zone`."""
    if zone is dt.UTC:
        return event
    values = {field.name: getattr(event, field.name) for field in dataclasses.fields(event)}
    times = {name: value.astimezone(zone) for name, value in values.items() if isinstance(value, dt.datetime)}
    return dataclasses.replace(event, **times)  # type: ignore[arg-type]
