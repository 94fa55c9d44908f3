"""The small plot of a column that moved, in percent of its box. A page has hundreds, so they are plain SVG."""

from __future__ import annotations

import datetime as dt
from typing import NamedTuple

import numpy as np

from ..evolution import Drift, Plot
from ..evolution.wording import condition, duration, figures, percents, short

ONSET = 68  # an alarm comes within a few rows, which on the scale of the rows before would be a sliver
_MARGIN = 8
_CAPTIONS = {
    "level": "{}",
    "spread": "{}: size of its steps",
    "rate": "{}: count per row",
    "missing": "{}: rows without it",
    "stuck": "{}: rows in which it changed",
    "flapping": "{}: rows in which it changed",
}


class Spark(NamedTuple):
    """`before` and `after` are SVG paths on each side of the onset, and `usual` is a band's top and height."""

    caption: str
    before: str
    after: str
    usual: tuple[float, float] | None
    usual_text: str
    top: str
    bottom: str
    ticks: list[str]


def sparks(drift: Drift, zone: dt.tzinfo) -> list[Spark]:
    return [_spark(plot, drift, zone) for plot in drift.plots if any(v is not None for v in plot.values)]


def _spark(plot: Plot, drift: Drift, zone: dt.tzinfo) -> Spark:
    rows, values, usual = plot.rows, plot.values, plot.usual
    known = [value for value in values if value is not None] + ([usual.low, usual.high] if usual else [])
    low, high = min(known), max(known)

    def x(row: int) -> float:
        return round(float(np.interp(row, (rows[0], drift.onset, drift.row + 1), (0, ONSET, 99))), 1)

    def y(value: float) -> float:
        # Halved, since the difference of two huge numbers may be no float.
        share = (value / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 0.5
        return round(100 - _MARGIN - (100 - 2 * _MARGIN) * share, 1)

    paths, last = ["", ""], None
    for row, stop, value in zip(rows, (*rows[1:], drift.row + 1), values):
        side = row >= drift.onset
        if value is not None:
            if last is None or not paths[side]:
                paths[side] += f"M{x(row):g} {y(value if last is None else last):g}"
            paths[side] += f"V{y(value):g}H{x(stop):g}"
        last = value
    top, bottom = _numbers(plot, high, low)
    band = None if usual is None else (y(usual.high) - 2, round(y(usual.low) - y(usual.high) + 4, 1))
    ends = [] if usual is None else dict.fromkeys(_numbers(plot, usual.low, usual.high))
    return Spark(
        _caption(plot, drift),
        paths[0],
        paths[1],
        band,
        " to ".join(ends) + " at that hour" * bool(drift.hours),
        top,
        bottom if low < high else "",
        _ticks(plot, drift, zone),
    )


def _numbers(plot: Plot, *numbers: float) -> list[str]:
    if plot.attribute is None:
        return list(map(duration, numbers))
    if plot.measure in ("level", "spread", "rate"):
        return figures(*numbers)
    return percents(*(min(max(round(number, 4), 0), 1) for number in numbers))


def _caption(plot: Plot, drift: Drift) -> str:
    if plot.attribute is None:
        return "time between rows"
    if plot.measure in _CAPTIONS:
        return _CAPTIONS[plot.measure].format(short(plot.attribute))
    value = next((found.value for found in drift.findings if found.attribute == plot.attribute), None)
    if value is None:
        return f"{short(plot.attribute)}: rows with a new value"
    if plot.measure == "order":
        return f"{condition(plot.attribute, value[0])} followed by {short(value[1])}"
    return f"rows with {condition(plot.attribute, value)}"


def _ticks(plot: Plot, drift: Drift, zone: dt.tzinfo) -> list[str]:
    """The start, the onset and the alarm. A date is given where it differs from the one before."""
    if plot.times is None or drift.onset_time is None:
        return [f"row {plot.rows[0]:,}", f"{drift.onset:,}", f"{drift.row:,}"]
    first, last = (dt.datetime.fromtimestamp(time, zone) for time in plot.times)
    onset = drift.onset_time.astimezone(zone)
    clock = "%H:%M:%S" if plot.times[1] - plot.times[0] < 600 else "%H:%M"
    is_dated = [first.date() != onset.date()] * 2 + [onset.date() != last.date()]
    return [
        f"{time.day} {time:%b %H:%M}" if dated else f"{time:{clock}}"
        for time, dated in zip((first, onset, last), is_dated)
    ]
