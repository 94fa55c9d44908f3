"""Which state the stream was in at each time of day, and at which hours each state is usual."""

from __future__ import annotations

import datetime as dt
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..evolution import Cluster
from ..evolution.wording import listed
from .history import History
from .style import FAINT, Fill

MAX_DAYS = 14
MAX_LANES = 12
_DAY = 86_400
_WIDTH = 1440  # of a strip's SVG: a unit a minute


class Strip(NamedTuple):
    """A line of the timeline: an SVG path for each cluster, and where changes began, in percent."""

    label: str
    paths: dict[int, str]
    marks: list[float]


class Timeline(NamedTuple):
    """A strip for each day, or if the times cover little more than one, for each state."""

    by_day: bool
    strips: list[Strip]
    ticks: list[str]
    clusters: list[int]


def fill(history: History, cluster: int) -> Fill:
    """Rows in no cluster must stand out from times without rows."""
    return Fill(FAINT) if cluster < 0 else history.fill(cluster)


def timeline(history: History) -> Timeline | None:
    if not (spells := list(_spells(history))):
        return None
    start, end = spells[0][0], spells[-1][1]
    onsets = [c.began.timestamp() for c in history.standing.changes if c.began and not c.drift.routine]
    if end - start > 1.5 * _DAY:
        strips = _days(spells, onsets, history.zone)
        shown = sorted({cluster for strip in strips for cluster in strip.paths})
        return Timeline(True, strips, [f"{hour:02}:00" for hour in range(0, 25, 6)], shown)
    paths: dict[int, str] = defaultdict(str)
    for first, last, cluster in spells:
        paths[cluster] += _box((first - start) / (end - start), (last - start) / (end - start))
    marks = [round(100 * (onset - start) / (end - start), 2) for onset in onsets if onset >= start]
    shown = sorted(sorted(paths, key=lambda cluster: -history.totals[cluster])[:MAX_LANES])
    clock = "%H:%M:%S" if end - start < 3600 else "%H:%M"
    ticks = [f"{dt.datetime.fromtimestamp(t, history.zone):{clock}}" for t in np.linspace(start, end, 5)]
    return Timeline(False, [Strip(history.state(c), {c: paths[c]}, marks) for c in shown], ticks, shown)


def _spells(history: History) -> Iterator[tuple[float, float, int]]:
    """From when to when each state held, less the silences."""
    if not history.timed or not len(history.spells):
        return
    starts = np.maximum.accumulate([*history.spells[:, 0], history.position(history.n_rows)]).tolist()
    gaps = sorted(
        (lapse.onset_time.timestamp(), lapse.end_time.timestamp())
        for lapse in history.standing.lapses
        if lapse.onset_time and lapse.end_time and lapse.topic is None
    )
    for (start, end), cluster in zip(itertools.pairwise(starts), history.spells[:, 1].astype(int).tolist()):
        for first, last in gaps:
            if first < end and last > start:
                yield from [(start, first, cluster)] * (first > start)
                start = last
        yield from [(start, end, cluster)] * (end > start)


def _days(spells: list[tuple[float, float, int]], onsets: list[float], zone: dt.tzinfo) -> list[Strip]:
    """By the clock on the wall, so the hour that summer time repeats is drawn twice over."""

    def day_number(seconds: float) -> float:
        time = dt.datetime.fromtimestamp(seconds, zone)
        return time.toordinal() + (3600 * time.hour + 60 * time.minute + time.second) / _DAY

    last = int(day_number(spells[-1][1]))
    days = range(max(int(day_number(spells[0][0])), last - MAX_DAYS + 1), last + 1)
    paths: dict[int, dict[int, str]] = {day: defaultdict(str) for day in days}
    for first, stop, cluster in spells:
        start, end = day_number(first), day_number(stop)
        for day in range(max(int(start), days.start), min(int(end), last) + 1):
            paths[day][cluster] += _box(max(start - day, 0), min(end - day, 1))
    places = list(map(day_number, onsets))
    return [
        Strip(
            "{0:%a} {0.day} {0:%b}".format(dt.date.fromordinal(day)),
            dict(paths[day]),
            [round(100 * (place - day), 2) for place in places if int(place) == day],
        )
        for day in days
    ]


def _box(start: float, end: float) -> str:
    """A spell, however brief, is wide enough to see."""
    left, width = round(_WIDTH * start, 1), round(max(_WIDTH * (end - start), 1), 1)
    return f"M{left:g} 0h{width:g}v1h-{width:g}z"


def usual_hours(history: History, cluster: Cluster) -> list[tuple[float, float]]:
    """Runs of hours in the page's zone, as it was at the last row. None crosses midnight."""
    offset = history.time(history.n_rows).utcoffset() if history.timed else None
    shift = offset.total_seconds() / 3600 if offset else 0
    hours = [(hour + shift) % 24 for hour in cluster.usual_hours]
    pieces = [(hour, min(hour + 1, 24)) for hour in hours] + [(0, hour - 23) for hour in hours if hour > 23]
    runs: list[tuple[float, float]] = []
    for start, end in sorted(pieces):
        runs.append((runs.pop()[0] if runs and runs[-1][1] == start else start, end))
    return runs


def hours_strip(history: History, cluster: Cluster) -> Strip:
    path = "".join(_box(start / 24, end / 24) for start, end in usual_hours(history, cluster))
    return Strip(history.state(cluster.id), {cluster.id: path}, [])


def hours_text(history: History, cluster: Cluster) -> str:
    """Such as `from 22:00 to 06:00`, or nothing if the hours aren't known."""
    runs = usual_hours(history, cluster)
    if runs == [(0, 24)]:
        return "at all hours"
    if len(runs) > 1 and runs[0][0] == 0 and runs[-1][1] == 24:
        runs = [*runs[1:-1], (runs[-1][0], runs[0][1])]
    return listed(f"from {_clock(start)} to {_clock(end)}" for start, end in runs)


def _clock(hour: float) -> str:
    return "{:02}:{:02}".format(*divmod(round(60 * hour), 60))
