"""Where a key stands now, in the few facts that a list of many keys needs."""

from __future__ import annotations

import datetime as dt
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from ..evolution import Drift, Recovered, Silent
from .style import clipped

Fate: TypeAlias = Literal["open", "over", "now normal", "accepted", "not told", ""]

SEVERITIES = ("high", "medium", "low")


def label_of(key: Hashable) -> str:
    return "(no key)" if key is None else clipped(str(key), 200)


class Change(NamedTuple):
    """A drift, when it began if that is known, and what became of it."""

    drift: Drift
    began: dt.datetime | None
    fate: Fate = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    """
    Attributes
    ----------
    state
        What the latest row's cluster is called, if that is known.
    span
        The times of the first row and of the last, if they are known.
    changes, lapses
        The known drifts, and the silences that are over, oldest first.
    silences
        The key's own, or those of its topics of bare values.
    """

    key: Hashable
    label: str
    state: str = ""
    n_rows: int = 0
    span: tuple[dt.datetime, dt.datetime] | None = None
    changes: tuple[Change, ...] = ()
    lapses: tuple[Recovered, ...] = ()
    silences: tuple[Silent, ...] = ()

    @property
    def open(self) -> list[Change]:
        """The most severe first, and then the latest."""
        found = [change for change in reversed(self.changes) if change.fate == "open"]
        return sorted(found, key=lambda change: SEVERITIES.index(change.drift.severity))

    @property
    def has_problem(self) -> bool:
        return bool(self.silences or self.open)


def last_heard(silence: Silent) -> dt.datetime | None:
    """Counted back in UTC, since the clocks may have changed meanwhile."""
    if silence.time is None:
        return None
    time = silence.time.astimezone(dt.UTC) - dt.timedelta(seconds=silence.silence)
    return time.astimezone(silence.time.tzinfo)


def by_incident(silences: Iterable[tuple[Standing, Silent]]) -> list[list[tuple[Standing, Silent]]]:
    """Those that fell silent together, the latest incident first."""
    groups: dict[object, list[tuple[Standing, Silent]]] = defaultdict(list)
    for pair in sorted(silences, key=lambda pair: (-(pair[1].incident or 0), pair[1].topic or pair[0].label)):
        groups[pair[1].incident or id(pair[1])].append(pair)
    return list(groups.values())


def by_likeness(changes: Iterable[tuple[Standing, Change]]) -> list[list[tuple[Standing, Change]]]:
    """A change that three keys or more have is one group, so that a storm doesn't bury a lone fault."""
    groups: dict[object, list[tuple[Standing, Change]]] = defaultdict(list)
    for pair in changes:
        found = next(iter(pair[1].drift.findings), None)
        likeness = found and (found.attribute, found.what, repr(found.value), found.after > found.before)
        groups[(pair[1].drift.severity, likeness) if likeness else id(pair[1])].append(pair)
    is_storm = {name: len({own.key for own, _ in group}) >= 3 for name, group in groups.items()}
    cards = [
        card
        for name, group in groups.items()
        for card in ([group] if is_storm[name] else [[p] for p in group])
    ]
    return sorted(cards, key=lambda card: SEVERITIES.index(card[0][1].drift.severity))


def lapses_among(recoveries: Iterable[Mapping[str, Any]]) -> list[Recovered]:
    """The ends of silences among `recovered` events in JSON, as a store keeps them."""
    lapses = []
    for event in (each for each in recoveries if each.get("silence") is not None):
        fields = {
            name: event[name] for name in ("row", "key", "incident", "onset", "end", "silence", "topic")
        }
        fields |= {
            name: dt.datetime.fromisoformat(event[name]) for name in ("time", "onset_time", "end_time")
        }
        lapses.append(Recovered(**fields))
    return lapses
