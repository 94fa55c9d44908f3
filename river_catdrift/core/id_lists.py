"""Lists of ever new ids, which are one attribute and not one for each id."""

from __future__ import annotations

from collections.abc import Container, Hashable, Mapping
from typing import Any

from .state import stored
from .values import list_of

_ROWS = 24  # few enough to know before the first clusters are fitted
_QUIET_ROWS = 4  # a message may come twice
_ONCE_PER_TWICE = 100
_MAX_LABELS, _MAX_LISTS = 2048, 16


@stored("label_streak")
class Streak:
    """Rows in which one list keeps bringing new labels."""

    def __init__(self) -> None:
        self.visits: dict[str, int] = {}  # how often each label has come; staying on is no new visit
        self.last: list[str] = []
        self.n_rows = self.n_quiet = 0

    def add(self, labels: list[str], known: Container[Hashable]) -> None:
        has_news = any(label not in known and label not in self.visits for label in labels)
        self.n_rows, self.n_quiet = (self.n_rows + 1, 0) if has_news else (self.n_rows, self.n_quiet + 1)
        for label in sorted(set(labels).difference(self.last)):
            self.visits[label] = self.visits.get(label, 0) + 1
        self.last = labels

    @property
    def is_over(self) -> bool:
        return self.n_quiet >= _QUIET_ROWS or len(self.visits) > _MAX_LABELS

    @property
    def shows_ids(self) -> bool:
        """Labels from a vocabulary, even a large one, soon come a second time."""
        if (self.n_quiet or self.n_rows % _ROWS) and len(self.visits) <= _MAX_LABELS:
            return False
        counts = list(self.visits.values())
        return _ONCE_PER_TWICE * counts.count(2) <= counts.count(1)


@stored("id_lists")
class IdLists:
    """Works on flat rows, since messages are flattened before a model sees them."""

    def __init__(self) -> None:
        self.folded: list[str] = []
        self.streaks: dict[str, Streak] = {}

    def learn(self, flat: Mapping[Hashable, Any], known: Container[Hashable]) -> None:
        """Take in a row that `fold` has seen. `known` holds the attributes that earlier rows had."""
        for name, labels in sorted(_lists_in(flat).items()):
            if name not in self.streaks:
                if all(label in known for label in labels):
                    continue
                if len(self.streaks) >= _MAX_LISTS:
                    del self.streaks[min(self.streaks, key=lambda other: self.streaks[other].n_rows)]
                self.streaks[name] = Streak()
            streak = self.streaks[name]
            streak.add(labels, known)
            if streak.shows_ids:
                self.folded = [*self.folded, name][-_MAX_LISTS:]
            if name in self.folded or streak.is_over:
                del self.streaks[name]

    def fold(self, flat: dict[Hashable, Any]) -> None:
        """Replace the labels of each list of ids by one text, which is then set aside like any other id."""
        for name, labels in _lists_in(flat).items() if self.folded else ():
            if name in self.folded:
                for label in labels:
                    del flat[label]
                flat[name] = ", ".join(label[len(name) + 1 : -1] for label in labels)


def _lists_in(flat: Mapping[Any, Any]) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for attribute, value in flat.items():
        if value is True and (name := list_of(attribute)):
            lists.setdefault(name, []).append(attribute)
    return {name: sorted(labels) for name, labels in lists.items()}
