"""The owner's corrections: name, accept, mute and forget."""

from __future__ import annotations

import dataclasses
import datetime as dt
import numbers
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, Literal

from ...core.errors import check_int
from ...core.numerals import number
from ...drift.silence import YEAR
from ...evolution.wording import listed
from .fields import as_key

if TYPE_CHECKING:
    from .monitor import Monitor
    from .task import Task

MAX_NAME_CHARACTERS = 200


@dataclasses.dataclass(frozen=True)
class Command:
    """It is journalled like a row. `subject` is a cluster, an incident, an attribute or a bare value's topic."""

    verb: Literal["name", "accept", "mute", "forget"]
    key: Hashable
    subject: Any = None
    text: str = ""
    duration: float = 0.0

    @classmethod
    def name(cls, key: Hashable, cluster: int, text: str) -> Command:
        check_int("cluster", cluster, 0)
        if not isinstance(text, str) or len(text) > MAX_NAME_CHARACTERS or not text.isprintable():
            raise ValueError(f"a name must be one line of text, of {MAX_NAME_CHARACTERS} characters at most")
        return cls("name", key, int(cluster), text=text.strip())

    @classmethod
    def accept(cls, key: Hashable, incident: int) -> Command:
        check_int("incident", incident, 0)
        return cls("accept", key, int(incident))

    @classmethod
    def mute(cls, key: Hashable, duration: float | dt.timedelta, attribute: Hashable) -> Command:
        seconds = duration.total_seconds() if isinstance(duration, dt.timedelta) else duration
        if not (isinstance(seconds, numbers.Real) and 0 <= float(seconds) <= 100 * YEAR):
            raise ValueError(
                f"duration must be a timedelta or seconds, from 0 to 100 years, not {duration!r}"
            )
        return cls("mute", key, attribute, duration=float(seconds))

    @classmethod
    def forget(cls, key: Hashable) -> Command:
        return cls("forget", key)

    def checked(self, find: Callable[[Hashable], Task | None], monitor: Monitor) -> Command:
        """The command with its key as it is stored. Raises a KeyError or a ValueError if it can't be followed."""
        key = None if self.key is None else as_key("key", self.key)
        if (task := find(key)) is None and isinstance(key, str):
            if (None, key) in monitor.senders:
                if self.verb == "name":
                    raise ValueError(f"{key!r} has no model of its own, so name the cluster without a key")
                subject = self.subject if self.verb == "accept" else key
                return dataclasses.replace(self, key=None, subject=subject).checked(find, monitor)
            if (spelled := number(key)) is not None:  # a command line has only text
                task = find(spelled)
        if task is None:
            if key is None and self.verb != "name" and monitor.knows(self.subject):
                return self  # a device that only ever said that it is offline
            raise KeyError(
                "there is a model per key, so name one" if key is None else f"there is no key {key!r}"
            )
        if self.verb == "name" and self.subject not in (clusters := task.adapter.clusters()):
            raise ValueError(f"there is no cluster {self.subject}. There are: {listed(clusters) or 'none'}")
        if self.verb == "accept" and not (
            task.drift(self.subject) or monitor.in_incident(task.key, self.subject)
        ):
            raise ValueError(
                f"incident {self.subject} is none of this key's last 100 drifts, nor its last silence"
            )
        if self.verb == "mute" and self.subject is not None:
            task.check_attribute(self.subject)
        return dataclasses.replace(self, key=task.key)
