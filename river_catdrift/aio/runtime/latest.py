"""Bare values, one to a topic, as rows of every topic's latest."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from ...core.state import stored
from ...drift import Silence
from ...io import payloads
from .work import Outage

_ABSENT = object()


class Update(NamedTuple):
    """A message that changes the latest values: a bare one, a retained one, or word that a device is offline."""

    position: int
    kind: Literal["row", "retained", "offline"]
    topic: str
    value: Any = None


@stored("latest_values")
class LatestValues:
    """A topic's value holds until the next, or until the topic falls silent.

    Attributes
    ----------
    lapsed
        The topics that have ever been left out for their silence, which is told in its own right.
    is_full
        Whether a topic has been dropped to make room for another.
    """

    def __init__(self, values: dict[str, Any] | None = None) -> None:
        self.values = values or {}
        self.rhythms: dict[str, Silence] = {}
        self.lapsed: dict[str, None] = {}
        self.is_full = False
        self.next_due = math.inf
        self._restore()

    def _restore(self) -> None:
        self._replaced: list[tuple[dict[str, Any], str | None, Any]] = []

    def apply(self, update: Update, arrival: float, outages: Sequence[Outage]) -> None:
        """`arrival` is NaN unless it means something."""
        topic = update.topic
        if update.kind == "offline":
            for below in [each for each in self.values if f"{each}/".startswith(f"{topic}/")]:
                self._lapse(below)
            return
        if (dropped := payloads.remember(self.values, topic, update.value)) is not None:
            self.is_full = True
            self.rhythms.pop(dropped, None)
        if update.kind == "row" and arrival == arrival:
            if (rhythm := self.rhythms.get(topic)) is None:
                rhythm = self.rhythms[topic] = Silence()
            if rhythm.hear(arrival):
                self.next_due = min(self.next_due, rhythm.deadline)
            if arrival > self.next_due:
                self._expire(arrival, outages)

    def _expire(self, now: float, outages: Sequence[Outage]) -> None:
        self.next_due = math.inf
        for topic, rhythm in list(self.rhythms.items()):
            if topic in self.values:
                heard_from = max([rhythm.last, *(end for _, end in outages if end <= now)])
                if now > (due := heard_from + rhythm.patience):
                    self._lapse(topic)
                else:
                    self.next_due = min(self.next_due, due)

    def _lapse(self, topic: str) -> None:
        del self.values[topic]
        if topic in self.rhythms:
            self.rhythms[topic].silent = True
        if (
            dropped := payloads.remember(self.lapsed, topic, None)
        ) is not None and dropped not in self.values:
            self.rhythms.pop(dropped, None)

    def forget(self, topic: str) -> None:
        if topic in self.values:
            self._lapse(topic)
        self.rhythms.pop(topic, None)

    def begin_batch(self) -> None:
        self._replaced = []

    def row(self, update: Update, arrival: float, outages: Sequence[Outage]) -> dict[str, Any]:
        """The batch's next row."""
        before = self.values.get(update.topic, _ABSENT)
        self.apply(update, arrival, outages)
        self._replaced.append((row := self.values.copy(), update.topic, before))
        return row

    def pass_over(self, row: dict[str, Any]) -> dict[str, Any]:
        """The batch's next row is one of its own."""
        self._replaced.append(({}, None, None))
        return row

    def take_back(self, index: int) -> None:
        """A row of the batch was rejected, so its value must not spoil the rows after it."""
        _, topic, before = self._replaced[index]
        if topic is None:
            return
        for later, (row, own, _) in enumerate(self._replaced[index + 1 :], index + 1):
            if own == topic:
                self._replaced[later] = row, own, before
                return
            _put_back(row, topic, before)
        _put_back(self.values, topic, before)

    def keep(self, is_wanted: Callable[[str], bool]) -> None:
        self.values = {topic: value for topic, value in self.values.items() if is_wanted(topic)}


def _put_back(row: dict[str, Any], topic: str, value: Any) -> None:
    if value is _ABSENT:
        row.pop(topic, None)
    elif topic in row:
        row[topic] = value
