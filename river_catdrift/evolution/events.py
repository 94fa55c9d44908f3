"""What models and the processor report. `str()` of an event is a sentence."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

from ..core.state import stored
from .wording import jsonable, listed


def called(cluster: int, name: str) -> str:
    return f"cluster {cluster} ({name})" if name else f"cluster {cluster}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """Something that happened at a row.

    Attributes
    ----------
    row
        The row's number among those that its model has learned, counted from 0.
    key, time
        Set by `aio.Processor`: which model, and when.
    """

    type: ClassVar[str]
    row: int
    key: Hashable = None
    time: dt.datetime | None = None

    @property
    def explanation(self) -> str:
        return str(self)

    def to_dict(self) -> dict[str, Any]:
        """The event as a JSON object, with its `type` and `explanation`."""
        return {"type": self.type, **jsonable(self), "explanation": str(self)}


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterEvent(Event):
    """Something that happened to one cluster. `name` holds the values that set it apart."""

    cluster: int
    name: str = ""


@stored("born")
@dataclass(frozen=True, slots=True, kw_only=True)
class Born(ClusterEvent):
    """A new cluster was found."""

    type: ClassVar[str] = "born"

    def __str__(self) -> str:
        return f"Found {called(self.cluster, self.name)}."


@stored("split")
@dataclass(frozen=True, slots=True, kw_only=True)
class Split(ClusterEvent):
    """`cluster` became the clusters `into`, one of which may keep its id."""

    type: ClassVar[str] = "split"
    into: tuple[int, ...]

    def __str__(self) -> str:
        return f"Split {called(self.cluster, self.name)} into clusters {listed(self.into)}."


@stored("merged")
@dataclass(frozen=True, slots=True, kw_only=True)
class Merged(ClusterEvent):
    """The clusters `sources` became `cluster`, which may be one of them."""

    type: ClassVar[str] = "merged"
    sources: tuple[int, ...]

    def __str__(self) -> str:
        return f"Merged clusters {listed(self.sources)} into {called(self.cluster, self.name)}."


@stored("dormant")
@dataclass(frozen=True, slots=True, kw_only=True)
class Dormant(ClusterEvent):
    """Rows have stopped arriving in a cluster."""

    type: ClassVar[str] = "dormant"

    def __str__(self) -> str:
        return f"No more rows arrive in {called(self.cluster, self.name)}."


@stored("returned")
@dataclass(frozen=True, slots=True, kw_only=True)
class Returned(ClusterEvent):
    """Rows arrive again in a cluster that was dormant."""

    type: ClassVar[str] = "returned"

    def __str__(self) -> str:
        return f"Rows arrive again in {called(self.cluster, self.name)}."


@stored("evolved")
@dataclass(frozen=True, slots=True, kw_only=True)
class Evolved(ClusterEvent):
    """A link from `parent` in one window to `cluster` in the next, with their dissimilarity."""

    type: ClassVar[str] = "evolved"
    parent: int
    distance: float

    def __str__(self) -> str:
        return (
            f"Cluster {self.parent} evolved into {called(self.cluster, self.name)}, at {self.distance:.4g}."
        )


@stored("set_aside")
@dataclass(frozen=True, slots=True, kw_only=True)
class SetAside(Event):
    """An attribute carries no state, such as a time stamp, and no longer takes part."""

    type: ClassVar[str] = "set_aside"
    attribute: Hashable
    reason: str

    def __str__(self) -> str:
        return f"Set {self.attribute!r} aside: {self.reason}."


def sender(key: Hashable, topic: str | None) -> str:
    """Who is silent, at the start of a sentence."""
    return repr(topic) if topic is not None else "The feed" if key is None else repr(key)


def span(seconds: float) -> dt.timedelta:
    return dt.timedelta(seconds=round(seconds))


@stored("silent")
@dataclass(frozen=True, slots=True, kw_only=True)
class Silent(Event):
    """A key has sent nothing for `silence` seconds, where its longest usual pause is `usual`.

    Attributes
    ----------
    incident
        A number that it shares with the `Recovered` that ends it, and with keys that fell silent together.
    topic
        The topic that is silent, if that has no key of its own, as a bare value has none.
    offline
        Whether the device's availability topic said so.
    """

    type: ClassVar[str] = "silent"
    silence: float
    usual: float
    incident: int | None = None
    topic: str | None = None
    offline: bool = False

    def __str__(self) -> str:
        who = sender(self.key, self.topic)
        if self.offline:
            return f"{who} is offline, by its availability topic."
        return f"{who} has sent nothing for {span(self.silence)}. Its pauses usually last up to {span(self.usual)}."


@stored("rejected")
@dataclass(frozen=True, slots=True, kw_only=True)
class Rejected(Event):
    """Input that was not learned. `line` or `topic` says where it came from, and `sample` how it starts."""

    type: ClassVar[str] = "rejected"
    reason: str
    line: int | None = None
    topic: str | None = None
    sample: str = ""

    def __str__(self) -> str:
        what = "a row" if self.topic is None else f"a message on {self.topic!r}"
        return f"Rejected {what if self.line is None else f'line {self.line}'}: {self.reason}."


@stored("limit")
@dataclass(frozen=True, slots=True, kw_only=True)
class LimitReached(Event):
    """There are `limit` of `what`, such as "attributes", and `effect` says what happens to further ones."""

    type: ClassVar[str] = "limit"
    what: str
    limit: int
    effect: str

    def __str__(self) -> str:
        return f"Reached {self.limit:,} {self.what}: {self.effect}."


@stored("undelivered")
@dataclass(frozen=True, slots=True, kw_only=True)
class Undelivered(Event):
    """A `sink` will never take an event, which is set aside. `sample` is how that event's JSON starts."""

    type: ClassVar[str] = "undelivered"
    sink: str
    reason: str
    sample: str

    def __str__(self) -> str:
        return f"Set aside an event that {self.sink} doesn't take: {self.reason}."


@stored("named")
@dataclass(frozen=True, slots=True, kw_only=True)
class Named(ClusterEvent):
    """The owner gave a cluster its `name`, or took a given name back."""

    type: ClassVar[str] = "named"

    def __str__(self) -> str:
        return f"Cluster {self.cluster} is now called {self.name!r}."


@stored("accepted")
@dataclass(frozen=True, slots=True, kw_only=True)
class Accepted(Event):
    """The owner took a drift or a silence for normal. That closes the `incident` for this key."""

    type: ClassVar[str] = "accepted"
    incident: int

    def __str__(self) -> str:
        return f"Accepted incident {self.incident} as normal."


@stored("muted")
@dataclass(frozen=True, slots=True, kw_only=True)
class Muted(Event):
    """The owner muted a key, or one `attribute` of it, for `duration` seconds. 0 ends a mute."""

    type: ClassVar[str] = "muted"
    duration: float
    attribute: Hashable = None

    def __str__(self) -> str:
        what = "all alerts" if self.attribute is None else f"alerts about {self.attribute!r}"
        return f"Muted {what} for {span(self.duration)}." if self.duration else f"Unmuted {what}."


@stored("forgotten")
@dataclass(frozen=True, slots=True, kw_only=True)
class Forgotten(Event):
    """All that was known of a key is gone, open incidents included, or with `topic` that of one bare value."""

    type: ClassVar[str] = "forgotten"
    topic: str | None = None

    def __str__(self) -> str:
        name = self.key if self.topic is None else self.topic
        return f"Forgot {'the model without a key' if name is None else repr(name)}."


@stored("labelled")
@dataclass(frozen=True, slots=True, kw_only=True)
class Labelled(Event):
    """A row's cluster, as predicted before the row was learned."""

    type: ClassVar[str] = "labelled"
    cluster: int

    def __str__(self) -> str:
        return f"Row {self.row} is in {'no cluster' if self.cluster < 0 else f'cluster {self.cluster}'}."


@stored("outlier")
@dataclass(frozen=True, slots=True, kw_only=True)
class Outlier(Event):
    """A row `x` that fitted no cluster of a model that had some."""

    type: ClassVar[str] = "outlier"
    x: dict[Hashable, Any]

    def __str__(self) -> str:
        return f"Row {self.row} fits no cluster."
