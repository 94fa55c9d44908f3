"""An attribute, as users see it: how it is read and watched, and what is usual for it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from ..core.values import Interval
from .findings import What
from .wording import figures, jsonable, listed, percents, short

AttributeKind: TypeAlias = Literal[
    "category", "many values", "number", "counter", "time", "ignored", "unread"
]

_SPELLED_OUT = 3  # values in a sentence


@dataclass(frozen=True, slots=True, kw_only=True)
class AttributeSummary:
    """One attribute of the stream. Its figures leave out rare faults, and start afresh after a lasting change.

    Attributes
    ----------
    kind
        What it is read as. It is "unread" for its first 32 rows, and "ignored" if it was declared so.
    declared
        Whether `types` names it.
    set_aside
        Why it has no part in the clusters, or None.
    watched
        The kinds of finding that it can give. Empty if it raises no alarm.
    missing
        The share of rows without it.
    values
        The share of rows that hold each value, the most common first. Of many values these are the heaviest, and
        of a number they are its words and the values at which it rests.
    mean, range
        A number's mean, and its lowest and highest value. For a counter, those of its step from row to row.
    """

    name: Hashable
    kind: AttributeKind
    declared: bool = False
    set_aside: str | None = None
    watched: tuple[What, ...] = ()
    missing: float | None = None
    values: dict[Any, float] = field(default_factory=dict)
    mean: float | None = None
    range: Interval | None = None

    @property
    def usual(self) -> str:
        """What is usual for it in a few words, such as "3.2 to 4.9, 4.01 on average"."""
        parts = []
        if self.mean is not None and self.range is not None:
            low, high, mean = figures(self.range.low, self.range.high, self.mean)
            span = low if low == high else f"{low} to {high}, {mean} on average"
            parts.append(f"counts by {mean} a row" if self.kind == "counter" else span)
        if common := list(self.values.items())[:_SPELLED_OUT]:
            told = [f"{short(value)} ({percents(share)[0]})" for value, share in common]
            n_more = len(self.values) - len(told)
            parts.append(listed(told + [f"{n_more} more"] * bool(n_more)))
        if self.missing:
            parts.append(f"missing from {percents(self.missing)[0]} of rows")
        return "; ".join(parts)

    def to_dict(self) -> dict[str, Any]:
        return {**jsonable(self), "usual": self.usual}

    def __str__(self) -> str:
        usual = f": {self.usual}" if self.usual else ""
        return f"{short(self.name)} ({self.kind}){usual}"
