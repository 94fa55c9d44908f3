"""What changed in one attribute, in figures that can be recomputed from the rows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ..core.state import stored
from ..core.values import Interval
from .wording import condition, duration, figures, percents, short

What: TypeAlias = Literal[
    "new value", "share", "level", "spread", "missing", "stuck", "flapping", "rate", "order"
]


@stored("finding")
@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """One attribute before and after a change.

    Attributes
    ----------
    attribute
        Its name, or None if the finding is about how fast rows come.
    what
        What changed, and so what `before` and `after` measure:

        - "new value", "share": the share of rows that hold `value`. Without a `value`, the attribute has too many
          to follow, and it is the share of rows whose value is in none of the 256 rows before them.
        - "missing": the share of rows without the attribute.
        - "level": the number's mean.
        - "spread": the mean size of its step from one row to the next.
        - "stuck", "flapping": the share of rows in which the value changed.
        - "rate": a counter's mean step, or the mean number of seconds between rows.
        - "order": the share of rows that hold the second of the pair `value`, after a row that held the first.

        A step that is missing, that spans a pause, or with which a counter starts over, counts as the one before it.
        In a gap that is long for its attribute, it counts as the mean of all earlier ones.
    before_rows, after_rows
        The rows that each figure rests on, as the first row and the one past the last.
    given
        An attribute and a value. The shares are then among the rows that hold those.
    usual
        A number's lowest and highest value in `before_rows`. In a drift of the kind "timing" it is the range of
        the hourly figure at that time of day, and `before` is its nearer end.
    latest
        The number in the last of `after_rows` that has one.
    of_reference
        Whether `before` is the figure of a frozen reference. That leaves out rare faults and lets old rows fade,
        so `before_rows` then only tells how many rows it is worth.
    """

    attribute: Hashable
    what: What
    before: float
    after: float
    before_rows: tuple[int, int]
    after_rows: tuple[int, int]
    value: Any = None
    given: tuple[Hashable, Any] | None = None
    usual: Interval | None = None
    latest: float | None = None
    of_reference: bool = False

    def __str__(self) -> str:
        return self.describe(f"row {self.after_rows[0]}")

    def describe(self, since: str, *, gradual: bool = False) -> str:
        """A sentence without its full stop, for a change that began at `since`."""
        name, n_rows = short(self.attribute), self.after_rows[1] - self.after_rows[0]
        earlier = f"in the {self.before_rows[1] - self.before_rows[0]:,} rows before"
        earlier = "in the reference" if self.of_reference else earlier
        if self.what == "level":
            return self._of_level(name, since, earlier, gradual)
        if self.attribute is None:
            after, before = duration(self.after), duration(self.before)
            return f"rows have come every {after} on average since {since}, and every {before} {earlier}"
        if self.what in ("spread", "rate"):
            after, before = figures(self.after, self.before)
            verb = "moved" if self.what == "spread" else "counted"
            return f"{name} has {verb} by {after} a row since {since}, against {before} {earlier}"
        after, before = percents(self.after, self.before)
        if self.what == "stuck" and self.value is not None:
            held = f"{condition(self.attribute, self.value)} has not changed since {since}"
            return f"{held}, for {n_rows:,} rows; it changed in {before} of the {earlier[7:]}"
        if self.what in ("stuck", "flapping"):
            return f"{name} has changed in {after} of rows since {since}, against {before} {earlier}"
        if self.what == "missing":
            return f"{name} has been missing from {after} of rows since {since}, against {before} {earlier}"
        if self.what == "new value" and self.value is not None and not self.of_reference:
            extent = f" and is in {after} of the {n_rows:,} rows since" if n_rows > 1 else ""
            appeared = f"{condition(self.attribute, self.value)} appeared at {since}{extent}"
            return f"{appeared}; it was not seen {earlier}"
        among = "rows" if self.given is None else f"the rows with {condition(*self.given)}"
        return f"{self._subject} has been in {after} of {among} since {since}, against {before} {earlier}"

    def describe_hour(self, hour: str) -> str:
        """A sentence for a figure that was unusual for its time of day."""
        assert self.usual is not None
        after, low, high = self._format(self.after, self.usual.low, self.usual.high)
        usual = low if low == high else f"{low} to {high}"
        return f"{self._state(after)} in the hour from {hour}; at that time of day, {usual} is usual"

    def describe_return(self) -> str:
        """A sentence for the end of an incident: `before` is then its figure, and `after` that of the rows since."""
        after, before = self._format(self.after, self.before)
        n_rows = self.after_rows[1] - self.after_rows[0]
        return f"{self._state(after)} in the last {n_rows:,} rows, against {before} while it lasted"

    @property
    def _subject(self) -> str:
        if self.what == "order":
            return f"{condition(self.attribute, self.value[0])} followed by {short(self.value[1])}"
        if self.value is None and self.what != "missing":
            return f"a new value of {short(self.attribute)}"
        return condition(self.attribute, self.value)

    def _format(self, *numbers: float) -> list[str]:
        if self.attribute is None:
            return list(map(duration, numbers))
        return figures(*numbers) if self.what in ("level", "spread", "rate") else percents(*numbers)

    def _state(self, figure: str) -> str:
        name = short(self.attribute)
        if self.attribute is None:
            return f"rows came every {figure}"
        return {
            "level": f"{name} averaged {figure}",
            "spread": f"{name} moved by {figure} a row",
            "rate": f"{name} counted by {figure} a row",
            "stuck": f"{name} changed {figure} of the time",
            "flapping": f"{name} changed {figure} of the time",
            "missing": f"{name} was missing {figure} of the time",
        }.get(self.what) or f"{self._subject} held {figure} of the time"

    def _of_level(self, name: str, since: str, earlier: str, gradual: bool) -> str:
        usual, latest = self.usual or Interval(self.before, self.before), self.latest
        after, before, now, low, high = figures(
            self.after, self.before, self.after if latest is None else latest, usual.low, usual.high
        )
        was = f"it averaged {before}" if self.usual is None else f"it was {low}"
        was += f" to {high}" if low != high else ""
        is_up = self.after > self.before
        if self.before_rows[1] - self.before_rows[0] == 1:
            return f"{name} jumped from {before} to {after} at {since}"
        if self.after_rows[1] - self.after_rows[0] == 1:
            return f"{name} jumped to {now} at {since}; {was} {earlier}"
        if gradual and latest is not None and (latest > self.after) == is_up:
            trend = "rising" if is_up else "falling"
            return f"{name} has been {trend} since {since} and is now {now}; {was} {earlier}"
        mean = f" and averaged {before}" if low != high else ""
        return f"{name} has averaged {after} since {since}; {was}{mean} {earlier}"
