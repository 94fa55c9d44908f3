"""The plot of cluster shares over time, with the drifts marked."""

from __future__ import annotations

from typing import Any

from ..evolution import Drift, Period
from .history import History, weight, zone_text
from .style import (
    FAINT,
    INK,
    KINDS,
    OTHER_FILL,
    OUTLIER_FILL,
    RULE,
    Figure,
    Fill,
    clipped,
    layout,
    percent,
    plot_text,
)

_MAX_LINES = 30
_MAX_HOVERED = 6


def figure(history: History, drifts: list[tuple[int, Drift]]) -> Figure:
    periods = history.timeline
    edges = [_x(history, row) for row in (*(period.start for period in periods), periods[-1].end)]
    bands = [_band(edges, shares, fill) for shares, fill in _layers(history) if any(shares)]
    hover = {
        "x": [_x(history, (period.start + period.end) / 2) for period in periods],
        "y": [0.5] * len(periods),
        "mode": "none",
        "hoverinfo": "text",
        "hovertext": [_period_text(history, period) for period in periods],
    }
    onsets = [_x(history, drift.onset) for _, drift in drifts] if len(drifts) <= _MAX_LINES else []
    lines = [
        {"x": [x for x in onsets for _ in range(3)], "y": [0, 1, None] * len(onsets)}
        | {"mode": "lines", "line": line, "hoverinfo": "skip"}
        for line in ({"color": "#fff", "width": 2.5}, {"color": INK, "width": 1})
    ]
    end = max([periods[-1].end, *(drift.onset + 1 for _, drift in drifts)])
    x_axis = {
        "type": "date" if history.timed else "linear",
        "title": {
            "text": f"time ({zone_text(history.time(end))})" if history.timed else "row",
            "font": {"color": FAINT, "size": 12},
            "standoff": 4,
        },
        "range": [edges[0], _x(history, end)],
        "showgrid": False,
        "zeroline": False,
        "ticks": "outside",
        "tickcolor": RULE,
    }
    if not history.timed:
        x_axis["tickformat"] = ",~f"
    fixed = {"fixedrange": True, "showgrid": False, "zeroline": False}
    return {
        "data": [*bands, *lines, hover, _unexplained(history, drifts), _markers(history, drifts)],
        "layout": layout(
            height=360,
            margin={"l": 48, "r": 12, "t": 4, "b": 52},
            hovermode="x",
            hoverdistance=40,
            xaxis=x_axis,
            yaxis={
                "domain": [0, 0.87],
                "range": [0, 1],
                "tickformat": ".0%",
                "dtick": 0.25,
                "ticklabelstandoff": 4,
                **fixed,
            },
            yaxis2={"domain": [0.87, 1], "range": [0, 1], "visible": False, **fixed},
        ),
    }


def _x(history: History, row: float) -> float | str:
    return history.time(row).replace(tzinfo=None).isoformat(" ", "milliseconds") if history.timed else row


def _size(period: Period) -> int:
    return sum(period.sizes.values()) + period.outliers


def _layers(history: History) -> list[tuple[list[float], Fill]]:
    periods, fills = history.timeline, history.fills
    counts = [([period.sizes.get(id_, 0) for period in periods], fills[id_]) for id_ in sorted(fills)]
    counts.append(([sum(n for id_, n in p.sizes.items() if id_ not in fills) for p in periods], OTHER_FILL))
    counts.append(([period.outliers for period in periods], OUTLIER_FILL))
    sizes = [_size(period) for period in periods]
    return [([round(n / size, 4) for n, size in zip(layer, sizes)], fill) for layer, fill in counts]


def _band(edges: list[Any], shares: list[float], fill: Fill) -> dict[str, Any]:
    band = {
        "x": edges,
        "y": [*shares, shares[-1]],
        "stackgroup": "shares",
        "mode": "lines",
        "line": {"shape": "hv", "width": 0},
        "fillcolor": fill.colour,
        "hoverinfo": "skip",
    }
    stripes = {"shape": "/", "bgcolor": fill.colour, "fgcolor": "#fff", "size": 6, "solidity": 0.3}
    return band | {"fillpattern": stripes} if fill.striped else band


def _period_text(history: History, period: Period) -> str:
    sizes = sorted([*period.sizes.items(), (-1, period.outliers)], key=lambda item: -item[1])
    lines = [f"{percent(n / _size(period))}  {history.called(id_)}" for id_, n in sizes[:_MAX_HOVERED] if n]
    heading = f"{history.when(period.start)} to {history.when(period.end - 1)}"
    return f"<b>{heading}</b><br>{plot_text(*(clipped(line, 70) for line in lines))}"


def _markers(history: History, drifts: list[tuple[int, Drift]]) -> dict[str, Any]:
    # Numbers go to the largest drifts first, wherever there is room.
    room = (history.position(history.n_rows) - history.position(0)) / 40
    shown, numbered = dict(drifts), dict[int, float]()
    for number, drift in history.largest(_MAX_LINES):
        place = history.position(drift.onset)
        if number in shown and all(abs(place - other) > room for other in numbered.values()):
            numbered[number] = place
    # Triangles would run together where there are many, so the lesser drifts get a tick.
    ticks = {number for number in shown if number not in numbered and len(drifts) > _MAX_LINES}
    symbols = [
        "line-ns-open" if number in ticks else "triangle-down-open" if drift.routine else "triangle-down"
        for number, drift in drifts
    ]
    return {
        "x": [_x(history, drift.onset) for _, drift in drifts],
        "y": [0.22] * len(drifts),
        "yaxis": "y2",
        "mode": "markers+text",
        "cliponaxis": False,
        "text": [str(number) if number in numbered else "" for number in shown],
        "textposition": "top center",
        "customdata": list(shown),
        "marker": {
            "symbol": symbols,
            "size": [round(3 + 4 * weight(d) if n in ticks else 10 + 5 * d.magnitude, 1) for n, d in drifts],
            "color": [KINDS[drift.kind].colour for _, drift in drifts],
            "opacity": 1,
            "line": {"width": [int(symbol.endswith("open")) for symbol in symbols]},
        },
        "hoverinfo": "text",
        "hovertext": [
            f"<b>Change {number}, {history.when(drift.onset)}</b><br>{plot_text(clipped(str(drift), 280))}"
            for number, drift in drifts
        ],
    }


def _unexplained(history: History, drifts: list[tuple[int, Drift]]) -> dict[str, Any]:
    """Ticks for the periods whose drifts are counted, but not explained on this page."""
    rows = [drift.row for _, drift in drifts]
    periods = [p for p in history.timeline if p.drifts and not any(p.start <= row <= p.end for row in rows)]
    return {
        "x": [_x(history, (period.start + period.end) / 2) for period in periods],
        "y": [0.22] * len(periods),
        "yaxis": "y2",
        "mode": "markers",
        "marker": {"symbol": "line-ns-open", "color": FAINT, "size": 7},
        "hoverinfo": "text",
        "hovertext": [f"{period.drifts} more around {history.when(period.start)}" for period in periods],
    }
