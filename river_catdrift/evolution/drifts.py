"""A drift and its explanation."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeAlias

from ..core.state import stored
from .events import Event, called, sender, span
from .findings import Finding
from .plots import Plot
from .wording import clock, condition, listed, percents, short

DriftKind: TypeAlias = Literal[
    "new_cluster",
    "vanished_cluster",
    "shares",
    "attribute",
    "dependence",
    "outliers",
    "split_merge",
    "timing",
]

Severity: TypeAlias = Literal["high", "medium", "low"]

_SPELLED_OUT = 3  # findings in a sentence
_HEADLINES: dict[DriftKind, str] = {
    "new_cluster": "A new cluster appeared",
    "vanished_cluster": "A cluster vanished",
    "shares": "The clusters' shares shifted",
    "attribute": "An attribute changed",
    "dependence": "Attributes go together differently",
    "outliers": "Many rows fit no cluster",
    "split_merge": "Clusters split and merged",
    "timing": "The daily routine changed",
}


@stored("share_change")
@dataclass(frozen=True, slots=True)
class ShareChange:
    """A cluster's share of the rows before and after a drift. Cluster -1 holds the rows that fit none."""

    cluster: int
    before: float
    after: float
    name: str = ""

    def __str__(self) -> str:
        who = "rows in no cluster" if self.cluster < 0 else called(self.cluster, self.name)
        return "{} went from {} to {}".format(who, *percents(self.before, self.after))


@stored("value_change")
@dataclass(frozen=True, slots=True)
class ValueChange:
    """The share of rows that hold a value, before and after a drift.

    With `cluster`, that is among the cluster's rows. With `given`, an attribute and a value, it is among
    the rows that hold those.
    """

    attribute: Hashable
    value: Any
    before: float
    after: float
    cluster: int | None = None
    given: tuple[Hashable, Any] | None = None

    def __str__(self) -> str:
        where = "" if self.cluster is None else f" in cluster {self.cluster}"
        where += "" if self.given is None else f" among rows with {condition(*self.given)}"
        what = condition(self.attribute, self.value)
        return "{} went from {} to {}{}".format(what, *percents(self.before, self.after), where)


@stored("drift")
@dataclass(frozen=True, slots=True, kw_only=True)
class Drift(Event):
    """The stream changed.

    Attributes
    ----------
    row
        The row at which the alarm was raised.
    onset, onset_time
        The row at which the change is estimated to have begun, and that row's time if it had one.
    kind
        What sort of change it is.
    findings
        What changed in each attribute, the most telling first. Only the default method gives these.
    shares, values
        The clusters and the values that moved, the most telling first.
    magnitude
        How far the stream moved, from 0 to 1.
    gradual
        Whether the change looks like a ramp rather than a step.
    seen_before
        If the stream went back to an earlier regime, the row at which that regime first began.
    routine
        Whether the stream makes this change regularly or frequently, as between day and night.
    severity
        "high" if nothing like it is remembered, "medium" if it was seen before, and "low" if it is routine.
    incident
        A number that this drift shares with the `Recovered` that ends it.
    hours
        For the kind "timing": the hours of the day, in UTC, that were unusual.
    plots
        For up to three of the findings, the figure over the rows before the alarm. `to_dict` leaves these out.
    """

    type: ClassVar[str] = "drift"
    onset: int
    kind: DriftKind
    findings: tuple[Finding, ...] = ()
    shares: tuple[ShareChange, ...] = ()
    values: tuple[ValueChange, ...] = ()
    magnitude: float = 0.0
    gradual: bool = False
    seen_before: int | None = None
    routine: bool = False
    severity: Severity = "high"
    onset_time: dt.datetime | None = None
    incident: int | None = None
    hours: tuple[int, ...] = ()
    plots: tuple[Plot, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        if self.hours:
            return self._of_timing()
        since = f"row {self.onset}" if self.onset_time is None else clock(self.onset_time, self.time)
        is_about_clusters = self.kind not in ("attribute", "dependence")
        told = self.findings[: 1 if is_about_clusters and len(self.findings) > _SPELLED_OUT else _SPELLED_OUT]
        sentences = [finding.describe(since, gradual=self.gradual and finding is told[0]) for finding in told]
        if others := [short(finding.attribute) for finding in self.findings[len(told) :]]:
            more = [f"{len(others) - 4} more"] * (len(others) > 5)
            sentences.append(f"{listed(others[: 4 if more else 5] + more)} changed too")
        if is_about_clusters or not told:
            sentences.append(self._of_clusters(since))
        elif self.seen_before is not None:
            sentences.append(f"This was first seen at row {self.seen_before}")
        return ". ".join(sentences) + "."

    def _of_clusters(self, since: str) -> str:
        moves: list[ShareChange | ValueChange] = [*self.shares[:2]]
        is_back = (
            self.kind == "shares" and self.shares and self.shares[0].before == 0 <= self.shares[0].cluster
        )
        sentence = "A cluster came back" if is_back else _HEADLINES[self.kind]
        if not self.findings:
            is_of_values = self.kind in ("attribute", "dependence") and self.values
            moves = [*self.values[:3]] if is_of_values else [*moves, *self.values[:1]]
            sentence += f" gradually from about {since}" if self.gradual else f" at about {since}"
        if self.seen_before is not None:
            sentence += f", back to the regime first seen at row {self.seen_before}"
        return f"{sentence}: {'; '.join(map(str, moves))}" if moves else sentence

    def _of_timing(self) -> str:
        now = self.time or dt.datetime.now(dt.UTC)
        midnight = now.astimezone(dt.UTC).replace(hour=0, minute=0)
        *earlier, last = (
            f"{(midnight + dt.timedelta(hours=hour)).astimezone(now.tzinfo):%H:%M}" for hour in self.hours
        )
        zone = now.tzname()
        if not self.findings:
            moved = "; ".join(map(str, (*self.values, *self.shares)))
            return f"{_HEADLINES['timing']} in the hours from {listed([*earlier, last])} {zone}: {moved}."
        too = f" It was also unusual from {listed(earlier)}." if earlier else ""
        return f"{_HEADLINES['timing']}: {self.findings[0].describe_hour(f'{last} {zone}')}.{too}"


@stored("recovered")
@dataclass(frozen=True, slots=True, kw_only=True)
class Recovered(Event):
    """What a drift or a silence reported is over.

    Attributes
    ----------
    incident
        The number that the drift or the silence had.
    onset, end
        The incident's first row, and the first row after it.
    onset_time, end_time
        Their times, if they had any.
    findings
        Each attribute's figure during the incident, as `before`, and since it ended, as `after`.
    routine
        Whether the drift was routine.
    silence, topic
        If this ends a silence: how many seconds that lasted, and its `topic`.
    """

    type: ClassVar[str] = "recovered"
    incident: int
    onset: int
    end: int
    onset_time: dt.datetime | None = None
    end_time: dt.datetime | None = None
    findings: tuple[Finding, ...] = ()
    routine: bool = False
    silence: float | None = None
    topic: str | None = None

    def __str__(self) -> str:
        if self.silence is not None:
            return f"{sender(self.key, self.topic)} is back after {span(self.silence)}."
        onset, end = (
            f"row {row}" if time is None else clock(time, self.time)
            for row, time in ((self.onset, self.onset_time), (self.end, self.end_time))
        )
        figures = "; ".join(finding.describe_return() for finding in self.findings[:_SPELLED_OUT])
        return f"What began at {onset} has been over since {end}{': ' * bool(figures)}{figures}."
