"""A cluster, as users see it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from ..core.state import stored
from .wording import condition, jsonable


@stored("trait")
@dataclass(frozen=True, slots=True)
class Trait:
    """A value that sets a cluster apart, with the share of rows that hold it inside and outside it."""

    attribute: Hashable
    value: Any
    inside: float
    outside: float

    def __str__(self) -> str:
        return condition(self.attribute, self.value)


def name_from(traits: Iterable[Trait]) -> str:
    """Up to three conditions. A lone one that fails for over a tenth of the rows says so."""
    first = list(traits)[:3]
    return "mostly " * (len(first) == 1 and first[0].inside < 0.9) + ", ".join(map(str, first))


@dataclass(frozen=True, slots=True, kw_only=True)
class Cluster:
    """One state of the stream.

    Attributes
    ----------
    id
        The label that `predict_one` gives. It is never reused for another cluster.
    share
        The cluster's share of recent rows.
    representative
        Its typical row. A binned number is an `Interval`.
    distinguishing
        The values that set it apart from the other clusters, most telling first.
    first_seen, last_seen
        Row numbers, counted from 0.
    group
        Clusters that belong to one process have the same group. By default it is the cluster's own id.
    dormant
        Whether it has stopped getting rows. It keeps its id, in case it returns.
    usual_rows, usual_seconds
        How long it usually lasts once it has begun. None until a whole visit has been seen, or without times.
    usual_hours
        The hours of the day, from 0 to 23, at which it is usual. They are in UTC, unless the times have no zone.
        Empty without times, and for its first day.
    given_name
        The name that its owner gave it, if any.
    """

    id: int
    share: float
    representative: dict[Hashable, Any]
    distinguishing: tuple[Trait, ...]
    first_seen: int
    last_seen: int
    group: int
    dormant: bool = False
    usual_rows: float | None = None
    usual_seconds: float | None = None
    usual_hours: tuple[int, ...] = ()
    given_name: str = ""

    @property
    def name(self) -> str:
        """Its given name, or else the few values that set it apart."""
        return self.given_name or name_from(self.distinguishing)

    def to_dict(self) -> dict[str, Any]:
        return {**jsonable(self), "name": self.name}

    def __str__(self) -> str:
        state = "dormant" if self.dormant else f"{self.share:.0%}"
        return f"cluster {self.id} ({state})" + (f": {self.name}" if self.name else "")
