"""The evolution diagram of Li et al. (2014): a column per window, a circle per cluster, and arrows.

One unit is one pixel, and y runs downwards.
"""

from __future__ import annotations

import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from ..evolution import Interval, Window
from ..evolution.wording import condition, short
from .columns import HEADER, LINE_HEIGHT, OTHERS, OUTLIERS, Arrow, Circle, arrows_between, place_circles
from .history import History
from .style import FAINT, INK, KINDS, RULE, Figure, clipped, counted, layout, percent, plot_text

_PAGE_WIDTH, _NARROWEST, _WIDEST = 1020, 170, 260
_GUTTER = 36  # between two columns' labels, where arrows change lanes
_FONT_SIZE = 11
_MAX_HOVERED = 10
_FEW = 4
_BARE_ANSWERS = {"on", "off", "yes", "no", "true", "false"}


def figure(history: History, max_windows: int) -> Figure:
    windows = history.windows[-max_windows:]
    step = min(max(_PAGE_WIDTH // len(windows), _NARROWEST), _WIDEST)
    columns = place_circles(windows, step, lambda window, id_: _label(history, window, id_, step - _GUTTER))
    circles = [circle for column in columns for circle in column.values()]
    arrows = [arrow for pair in zip(columns, columns[1:]) for arrow in arrows_between(history, *pair)]
    bottoms = [circle.y + circle.radius + LINE_HEIGHT * len(circle.label) for circle in circles]
    width, height = step * len(windows), round(max(bottoms, default=HEADER)) + 16
    headers = {
        "x": [step * (column + 0.5) for column in range(len(windows))],
        "y": [22] * len(windows),
        "text": [_header(history, window) for window in windows],
    }
    text = {"mode": "text", "hoverinfo": "skip", "textfont": {"size": 11}}
    labels = _labels(circles)
    hidden = {"visible": False, "fixedrange": True}
    return {
        "data": [*_arrow_traces(arrows), _circle_trace(history, circles), text | headers, text | labels],
        "layout": layout(
            width=width,
            height=height,
            margin=dict.fromkeys("lrtb", 0),
            hovermode="closest",
            dragmode=False,
            meta={"focus": max((c.x for c in circles if c.window.drift), default=width)},
            xaxis={"range": [0, width], **hidden},
            yaxis={"range": [height, 0], **hidden},
        ),
    }


def _arrow_traces(arrows: Sequence[Arrow]) -> list[dict[str, Any]]:
    by_style: dict[tuple[str, float], list[Arrow]] = defaultdict(list)
    for arrow in arrows:
        by_style[(INK, 2) if arrow.label and arrow.nearest else (RULE, 1)].append(arrow)
    traces: list[dict[str, Any]] = []
    for (colour, width), group in sorted(by_style.items(), key=lambda item: item[0][1]):
        points = [point for arrow in group for point in (*_route(arrow), (None, None))]
        head = {"symbol": "arrow", "angleref": "previous", "size": [0, 0, 0, 7 + 2 * width, 0] * len(group)}
        traces.append(
            {"x": [x for x, _ in points], "y": [y for _, y in points], "mode": "lines+markers"}
            | {"line": {"color": colour, "width": width}, "hoverinfo": "skip"}
            | {"marker": head | {"color": colour, "opacity": 1, "line": {"width": 0}}}
        )
    return [*traces, _weights([arrow for arrow in arrows if arrow.label])]


def _weights(arrows: Sequence[Arrow]) -> dict[str, Any]:
    """A main arrow's words stand at its tip, and another's in the gutter. Those without room show on hovering."""
    arrows = sorted(arrows, key=lambda arrow: not arrow.nearest)
    taken: dict[float, list[float]] = defaultdict(list)  # the heights of the words before each column
    places, texts = [], []
    for arrow in arrows:
        x, y = _route(arrow)[-1] if arrow.nearest else _middle(arrow)
        places.append((x - 8 - _width(arrow.label) / 2 if arrow.nearest else x, y := y - 9))
        is_free = all(abs(y - other) > LINE_HEIGHT for other in taken[arrow.target.x])
        is_shown = is_free and (arrow.nearest or _width(arrow.label) <= _GUTTER)
        taken[arrow.target.x] += [y] * is_shown
        texts.append(arrow.label * is_shown)
    return {
        "x": [round(x, 1) for x, _ in places],
        "y": [y for _, y in places],
        "mode": "text",
        "text": texts,
        "textfont": {
            "size": _FONT_SIZE,
            "color": [INK if a.nearest else FAINT for a in arrows],
            "shadow": "auto",
        },
        "hoverinfo": "text",
        "hovertext": [f"cluster {a.source.cluster} to cluster {a.target.cluster}: {a.label}" for a in arrows],
    }


def _middle(arrow: Arrow) -> tuple[float, float]:
    return (arrow.source.x + arrow.target.x) / 2, (arrow.source.y + arrow.target.y) / 2


def _route(arrow: Arrow) -> list[tuple[float, float]]:
    """From the right of one circle to the left of the next, through the gutter and so clear of the labels."""
    source, target, (middle, _) = arrow.source, arrow.target, _middle(arrow)
    return [
        (source.x + source.radius + 2, source.y),
        (middle - _GUTTER / 2, source.y),
        (middle + _GUTTER / 2, target.y),
        (target.x - target.radius - 2, target.y),
    ]


def _circle_trace(history: History, circles: Sequence[Circle]) -> dict[str, Any]:
    kinds = [KINDS[circle.window.drift] for circle in circles]
    hollow = [circle.cluster == OUTLIERS for circle in circles]
    return {
        "x": [circle.x for circle in circles],
        "y": [circle.y for circle in circles],
        "mode": "markers+text",
        "marker": {
            "size": [2 * circle.radius for circle in circles],
            "color": ["#fff" if empty else kind.colour for kind, empty in zip(kinds, hollow)],
            "line": {"color": [kind.colour for kind in kinds], "width": 2},
            "opacity": 1,
        },
        "text": [f"{c.size // 1000}k" if c.size >= 10_000 else str(c.size) for c in circles],
        "textfont": {
            "size": 11,
            "color": [INK if empty else k.text_colour for k, empty in zip(kinds, hollow)],
        },
        "hoverinfo": "text",
        "hovertext": [_circle_text(history, circle) for circle in circles],
    }


def _header(history: History, window: Window) -> str:
    if history.timed:
        day, clock = history.when(window.start).split(", ")
        start = f"from {day.rsplit(' ', 1)[0]}, {clock}"
    else:
        start = f"from row {window.start:,}"
    return f"{start}<br>" + (f"<b>{KINDS[window.drift].label}</b>" if window.drift else " ")


def _representative(history: History, window: Window, id_: int) -> dict[Hashable, Any]:
    """The cluster's typical values in that window, the ones that set it apart first."""
    cluster = history.clusters.get(id_)
    values = window.representatives.get(id_) or (cluster.representative if cluster else {})
    if len(values) <= _FEW:
        return values
    if cluster and cluster.distinguishing:
        telling = [trait.attribute for trait in cluster.distinguishing if trait.attribute in values]
    else:
        others = window.representatives.values()
        telling = sorted(values, key=lambda name: sum(x.get(name) == values[name] for x in others))
    return {name: values[name] for name in telling} | values


def _circle_text(history: History, circle: Circle) -> str:
    who = {OUTLIERS: "Outliers", OTHERS: "Other clusters"}.get(circle.cluster, f"Cluster {circle.cluster}")
    share = percent(circle.size / (sum(circle.window.sizes.values()) + circle.window.outliers))
    values = list(_representative(history, circle.window, circle.cluster).items())
    lines = [clipped(condition(*item), 60) for item in values[:_MAX_HOVERED]]
    lines += [f"and {len(values) - _MAX_HOVERED} more"] * (len(values) > _MAX_HOVERED)
    return f"<b>{who}</b><br>" + plot_text(f"{counted(circle.size, 'row')}, {share} of the window", *lines)


def _labels(circles: Sequence[Circle]) -> dict[str, Any]:
    """In grey where they are the same as before."""
    colours = []
    latest: dict[int, list[str]] = {}
    for circle in circles:
        colours.append(FAINT if latest.get(circle.cluster) == circle.label else INK)
        latest[circle.cluster] = circle.label
    return {
        "x": [circle.x for circle in circles],
        "y": [circle.y + circle.radius + 4 for circle in circles],
        "text": [plot_text(*circle.label) for circle in circles],
        "textposition": "bottom center",
        "textfont": {"size": _FONT_SIZE, "color": colours},
    }


def _label(history: History, window: Window, cluster: int, room: int) -> list[str]:
    """A cluster's id with its given name or typical values, whole, in lines of at most `room` pixels."""
    if cluster < 0:
        return ["outliers" if cluster == OUTLIERS else "other clusters"]
    values = _representative(history, window, cluster)
    if cluster in history.given_names or not values:
        parts = [history.name(cluster) or "no description"]
    elif len(values) <= _FEW and all(isinstance(v, str) and _is_word(v) for v in values.values()):
        parts = [", ".join(map(short, values.values()))]  # a few words need no attribute names
    else:
        parts = [_unbroken(*item) for item in list(values.items())[:2]]
    return [line for part in (f"{cluster}: {parts[0]}", *parts[1:]) for line in _wrapped(part, room)]


def _unbroken(attribute: Hashable, value: Any) -> str:
    """A range stays on one line."""
    if isinstance(value, Interval):
        return f"{short(attribute)} " + str(value).replace(" ", "\u00a0")
    return condition(attribute, value)


def _wrapped(text: str, room: int) -> list[str]:
    length = int(room / (0.55 * _FONT_SIZE))
    while max(map(_width, lines := textwrap.wrap(text, length)), default=0) > room:
        length -= 1
    return lines


def _width(line: str) -> float:
    """At least that of the common sans-serif fonts."""
    return _FONT_SIZE * sum(map(_ems, line))


def _ems(letter: str) -> float:
    if letter in "MWmw@%" or unicodedata.east_asian_width(letter) in ("W", "F"):
        return 1.05
    return 0.42 if letter in " \u00a0.,:;'ijlft" else 0.66 if letter.islower() or letter.isdigit() else 0.84


def _is_word(value: str) -> bool:
    return value[:1].isalpha() and value.isprintable() and value.lower() not in _BARE_ANSWERS
