"""What the report knows about one model."""

from __future__ import annotations

import dataclasses
import datetime as dt
import time
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from operator import itemgetter
from typing import Any, cast

import numpy as np

from ..aio.runtime.task import Task
from ..base import Model
from ..cluster import KModes
from ..cluster.catstream import CatStreamView
from ..evolution import (
    Accepted,
    AttributeSummary,
    Born,
    Cluster,
    ClusterEvent,
    Dormant,
    Drift,
    Event,
    Evolved,
    Lineage,
    Recovered,
    Silent,
    Window,
)
from ..evolution.events import called
from ..evolution.naming import named_clusters, renamed
from ..evolution.plain import state_called
from ..evolution.wording import clock, condition
from ..evolution.zones import in_zone
from .standing import Change, Fate, Standing, label_of
from .style import CLUSTER_FILLS, OTHER_FILL, OUTLIER_FILL, Fill

ROUTINE_WEIGHT = 0.1


def weight(drift: Drift) -> float:
    """How much a drift deserves attention."""
    return max(drift.magnitude, 0.01) * (ROUTINE_WEIGHT if drift.routine else 1)


def date_text(time: dt.datetime, span: dt.timedelta = dt.timedelta.max) -> str:
    """A time, as exact as a stream of this length needs."""
    clock = "%H:%M:%S" if span < dt.timedelta(hours=3) else "%H:%M"
    return f"{time.day} {time:%b %Y}, {time:{clock}}"


def zone_text(time: dt.datetime) -> str:
    """Such as Europe/Berlin. The machine's own zone has only an abbreviation."""
    return str(getattr(time.tzinfo, "key", None) or time.tzname())


class History:
    """A model's clusters, drifts and times. `events` adds drifts that the model has forgotten."""

    def __init__(
        self, model: Model[Any], events: Iterable[Event] = (), key: Hashable = None, zone: dt.tzinfo = dt.UTC
    ) -> None:
        # Nothing that the model may change is kept, so it can go on learning while a page is drawn, and a
        # stored fleet is never in memory all at once.
        lineage = model.lineage
        self.key, self.label, self.method, self.zone = key, label_of(key), type(model).__name__, zone
        self.clusters = named_clusters(model.clusters, lineage.names)
        self.attributes: list[AttributeSummary] = list(getattr(model, "attributes", {}).values())
        self.n_rows, self.spells, self.given_names = model.n_rows, lineage.spells, dict(lineage.names)
        self.events = list(lineage)
        self.timeline = [
            period for period in lineage.timeline if period.outliers or any(period.sizes.values())
        ]
        self._windows = list(filter(None, (*lineage.windows, lineage.current)))
        self.detects_drift, self.has_incidents = (
            not isinstance(model, KModes),
            isinstance(model, CatStreamView),
        )
        self.cluster: int | None = int(self.spells[-1, 1]) if len(self.spells) else None
        events = [in_zone(event, zone) for event in (*model.drifts, *lineage.recoveries, *events)]
        events = [renamed(event, lineage.names) for event in events]
        drifts = {(event.row, event.kind): event for event in events if isinstance(event, Drift)}
        self.drifts = [drifts[place] for place in sorted(drifts)]
        self.n_drifts = max(model.n_drifts, len(self.drifts))
        ends = [event for event in events if isinstance(event, Recovered)]
        self.recoveries: dict[int | None, Recovered] = {e.incident: e for e in ends if e.silence is None}
        self._lapses = {(end.time, end.topic): end for end in ends if end.silence is not None}
        # A key's silence is over once another row has come. A bare topic shares its rows with the others.
        ended = {(end.incident, end.topic) for end in self._lapses.values()}
        latest = {event.topic: event for event in events if isinstance(event, Silent)}
        self.silences = [
            silence
            for topic, silence in latest.items()
            if (silence.row >= self.n_rows - 1 if topic is None else (silence.incident, topic) not in ended)
        ]
        self.muted: list[tuple[Hashable, dt.datetime]] = []
        self.fates: dict[int | None, Fate] = {}
        for fate, incidents in (
            ("now normal", [drift.incident for drift in model.drifts if not drift.routine]),
            ("open", model.open_incidents),
            ("over", self.recoveries),
            ("accepted", [event.incident for event in events if isinstance(event, Accepted)]),
        ):
            self.fates |= {incident: cast(Fate, fate) for incident in incidents if incident is not None}
        self._rows, self._seconds = self._clock(lineage)

    @classmethod
    def of_task(cls, task: Task, events: Iterable[Event], silences: list[Silent], zone: dt.tzinfo) -> History:
        """That of a service's key, with what its owner has accepted and muted."""
        task.stamp()
        history, corrections = cls(task.adapter.ours[-1], events, task.key, zone), task.corrections
        history.silences = [in_zone(silence, zone) for silence in silences]
        history.cluster = task.cluster if task.adapter.predicts and history.clusters else None
        history.fates.update(dict.fromkeys(corrections.held_back, "not told"))
        history.fates.update(dict.fromkeys((drift.incident for drift in corrections.accepted), "accepted"))
        history.muted = [
            (name, dt.datetime.fromtimestamp(corrections.mutes[name][0], zone))
            for name in corrections.muted(time.time())
        ]
        return history

    @cached_property
    def standing(self) -> Standing:
        return Standing(
            key=self.key,
            label=self.label,
            state="" if self.cluster is None else self.state(self.cluster),
            n_rows=self.n_rows,
            span=(self.time(0), self.time(self.n_rows)) if self.timed else None,
            changes=tuple(
                Change(d, self._onset_time(d), self.fates.get(d.incident, "")) for d in self.drifts
            ),
            lapses=tuple(self._lapses.values()),
            silences=tuple(self.silences),
        )

    def _onset_time(self, drift: Drift) -> dt.datetime | None:
        """A drift may know its time where the lineage has none."""
        return self.time(drift.onset) if self.timed else drift.onset_time

    def _clock(self, lineage: Lineage) -> tuple[Any, Any]:
        """Rows and their times, which never step back. Both are empty if time doesn't advance."""
        stamps = dict(lineage.stamps.tolist())
        if stamps:
            stamps |= {drift.row: _seconds(drift.time) for drift in self.drifts if drift.time}
            stamps |= {drift.onset: _seconds(drift.onset_time) for drift in self.drifts if drift.onset_time}
        rows = sorted(stamps)
        seconds = np.maximum.accumulate([stamps[row] for row in rows])
        return (np.array(rows), seconds) if rows and seconds[-1] > seconds[0] else ((), ())

    @property
    def timed(self) -> bool:
        return len(self._rows) > 0

    def position(self, row: float) -> float:
        """Where a row lies on the horizontal axis: seconds since 1970 if there are times, or else the row."""
        return float(np.interp(row, self._rows, self._seconds)) if self.timed else row

    def time(self, row: float) -> dt.datetime:
        return dt.datetime.fromtimestamp(self.position(row), self.zone)

    @cached_property
    def span(self) -> dt.timedelta:
        return self.time(self.n_rows) - self.time(0)

    def when(self, row: int) -> str:
        return date_text(self.time(row), self.span) if self.timed else f"row {row:,}"

    def began(self, drift: Drift) -> str:
        began = None if self.timed else drift.onset_time
        return self.when(drift.onset) if began is None else date_text(began)

    def findings(self, drift: Drift) -> list[str]:
        """A sentence for each of a drift's findings, unless its explanation is the only one's."""
        if len(drift.findings) < 2:
            return []
        since = f"row {drift.onset}" if drift.onset_time is None else clock(drift.onset_time, None)
        return [f"{finding.describe(since)}." for finding in drift.findings]

    @cached_property
    def active(self) -> list[Cluster]:
        """The clusters that are not dormant, largest first."""
        return sorted((c for c in self.clusters.values() if not c.dormant), key=lambda c: -c.share)

    @cached_property
    def windows(self) -> list[Window]:
        """The recent windows. A drift belongs to the one in which it began, and not to that of its alarm."""
        windows = []
        for window in self._windows:
            began = [drift for drift in self.drifts if window.start <= drift.onset < window.end]
            windows.append(dataclasses.replace(window, drift=max(began, key=weight).kind if began else None))
        return windows

    def overall_share(self, cluster: int) -> float:
        """A cluster's share of the whole stream, large enough not to read as none."""
        n_rows = self.totals.total() + sum(period.outliers for period in self.timeline)
        return max(self.totals[cluster] / n_rows, 0.001)

    @cached_property
    def totals(self) -> Counter[int]:
        """The rows that each cluster got over the whole stream."""
        totals: Counter[int] = Counter()
        for period in self.timeline:
            totals.update(period.sizes)
        return +totals

    @cached_property
    def fills(self) -> dict[int, Fill]:
        """The clusters that have a colour of their own: those that matter most, overall or now."""
        total = max(self.totals.total(), 1)
        importance = Counter({id_: size / total for id_, size in self.totals.items()})
        importance.update({cluster.id: cluster.share / 10 for cluster in self.active})
        return {id_: fill for (id_, _), fill in zip(importance.most_common(), CLUSTER_FILLS)}

    def fill(self, cluster: int) -> Fill:
        return OUTLIER_FILL if cluster < 0 else self.fills.get(cluster, OTHER_FILL)

    @cached_property
    def _names(self) -> dict[int, str]:
        """Each cluster's name. One that the model no longer has goes by the name it had in its prime."""
        names = {id_: _by_values(x) for w in self.windows for id_, x in w.representatives.items()}
        given = [(d.onset, move.cluster, move.name) for d in self.drifts for move in d.shares if move.name]
        given += [(event.row, event.cluster, event.name) for event in self.events if event.name]
        middles: dict[int, int] = {}
        so_far: Counter[int] = Counter()
        for period in self.timeline:
            middles |= {id_: period.end for id_ in period.sizes if 2 * so_far[id_] < self.totals[id_]}
            so_far.update(period.sizes)
        given.sort()
        names |= {id_: name for _, id_, name in reversed(given)}
        names |= {id_: name for row, id_, name in given if row <= middles.get(id_, row)}
        names |= self.given_names
        return names | {id_: c.name or _by_values(c.representative) for id_, c in self.clusters.items()}

    def name(self, cluster: int) -> str:
        return self._names.get(cluster, "")

    def state(self, cluster: int) -> str:
        return state_called(cluster, self.name(cluster))

    def called(self, cluster: int) -> str:
        return "no cluster" if cluster < 0 else called(cluster, self.name(cluster))

    @property
    def n_clusters_ever(self) -> int:
        return len(self.totals.keys() | self.clusters.keys())

    def cards(self) -> list[Cluster]:
        """The active clusters, then the dormant ones, then those in the plot that have been replaced."""
        dormant = sorted((c for c in self.clusters.values() if c.dormant), key=lambda c: -self.totals[c.id])
        return [
            *self.active,
            *dormant,
            *(self._replaced(id_) for id_ in self.fills if id_ not in self.clusters),
        ]

    def _replaced(self, id_: int) -> Cluster:
        periods = [period for period in self.timeline if period.sizes.get(id_)]
        typical = [w.representatives[id_] for w in self.windows if id_ in w.representatives]
        return Cluster(
            id=id_,
            share=0.0,
            representative=typical[-1] if typical else {},
            distinguishing=(),
            first_seen=periods[0].start,
            last_seen=periods[-1].end - 1,
            group=id_,
            dormant=True,
        )

    def events_during(self, drift: Drift) -> list[ClusterEvent]:
        """Births and what happened to the clusters that moved, from a drift's onset to its alarm."""
        moved = {move.cluster for move in drift.shares}
        events = [e for e in self.events if drift.onset <= e.row <= drift.row and not isinstance(e, Evolved)]
        events = [event for event in events if event.cluster in moved or isinstance(event, Born)]
        return sorted(events, key=lambda event: isinstance(event, Dormant))

    def numbered(self) -> list[tuple[int, Drift]]:
        """The known drifts with their numbers, which count the forgotten ones too."""
        return list(enumerate(self.drifts, self.n_drifts - len(self.drifts) + 1))

    def largest(self, count: int) -> list[tuple[int, Drift]]:
        """Of drifts that are about as large, the one that lasted longer comes first."""
        ends = [*(drift.onset for drift in self.drifts[1:]), self.n_rows]
        sizes = [(round(weight(drift), 1), end - drift.onset) for drift, end in zip(self.drifts, ends)]
        return [
            item for _, item in sorted(zip(sizes, self.numbered()), key=itemgetter(0), reverse=True)[:count]
        ]

    def notable(self, count: int) -> list[tuple[int, Drift]]:
        """Up to `count` drifts in time order: the latest quarter, and the largest of the rest."""
        chosen = dict(self.numbered()[-max(count // 4, 1) :])
        for number, drift in self.largest(count):
            if len(chosen) < count:
                chosen[number] = drift
        return [(number, chosen[number]) for number in sorted(chosen)]


def _by_values(representative: dict[Hashable, Any]) -> str:
    return ", ".join(condition(*item) for item in list(representative.items())[:3])


def _seconds(time: dt.datetime) -> float:
    return (time if time.tzinfo else time.replace(tzinfo=dt.UTC)).timestamp()
