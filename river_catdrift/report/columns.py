"""Where the evolution diagram's circles go, in pixels, and which of them are linked."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..evolution import Merged, Split, Window
from .history import History

MAX_LANES = 9
OUTLIERS, OTHERS = -1, -2
HEADER, LARGEST_RADIUS, LINE_HEIGHT = 50, 24, 14


class Circle(NamedTuple):
    window: Window
    cluster: int
    size: int
    x: float
    y: float
    radius: float
    label: list[str]


class Arrow(NamedTuple):
    """`nearest` marks a cluster's main descent. Without a `label`, a cluster simply goes on."""

    source: Circle
    target: Circle
    label: str = ""
    nearest: bool = True


def _lanes(windows: Sequence[Window]) -> dict[int, int]:
    """A lane for each cluster, which is free for another outside the windows that the cluster spans."""
    spans: dict[int, range] = {}
    totals: Counter[int] = Counter()
    for column, window in enumerate(windows):
        for id_, size in window.sizes.items():
            if size:
                spans[id_] = range(spans[id_].start if id_ in spans else column, column + 1)
                totals[id_] += size
    load: Counter[int] = Counter()
    chosen = []
    for id_, _ in totals.most_common():
        if all(load[column] < MAX_LANES for column in spans[id_]):
            load.update(spans[id_])
            chosen.append(id_)
    lanes: dict[int, int] = {}
    free_from = [0] * MAX_LANES
    for id_ in sorted(chosen, key=lambda id_: (spans[id_].start, -len(spans[id_]), id_)):
        lanes[id_] = next(lane for lane, column in enumerate(free_from) if column <= spans[id_].start)
        free_from[lanes[id_]] = spans[id_].stop
    rows: Counter[int] = Counter()
    for id_, lane in lanes.items():
        rows[lane] += totals[id_]
    busiest_first = [lane for lane, _ in rows.most_common()]
    return {id_: busiest_first.index(lane) for id_, lane in lanes.items()}


def place_circles(
    windows: Sequence[Window], step: int, label: Callable[[Window, int], list[str]]
) -> list[dict[int, Circle]]:
    """A lane is as high as its longest label needs."""
    lanes = _lanes(windows)
    sizes = [
        {id_: size for id_, size in sorted(window.sizes.items()) if id_ in lanes}
        | {OTHERS: sum(size for id_, size in window.sizes.items() if id_ not in lanes)}
        | {OUTLIERS: window.outliers}
        for window in windows
    ]
    for extra in (OTHERS, OUTLIERS):
        if any(column[extra] for column in sizes):
            lanes[extra] = max(lanes.values(), default=-1) + 1

    labels = [
        {id_: label(window, id_) for id_, n in column.items() if n} for window, column in zip(windows, sizes)
    ]
    heights = [0] * (MAX_LANES + 2)
    for own in labels:
        for id_, lines in own.items():
            heights[lanes[id_]] = max(heights[lanes[id_]], 2 * LARGEST_RADIUS + 14 + LINE_HEIGHT * len(lines))

    def circle(column: int, id_: int, size: int) -> Circle:
        radius = 10 + (LARGEST_RADIUS - 10) * math.sqrt(size / sum(sizes[column].values()))
        x, y = step * (column + 0.5), HEADER + LARGEST_RADIUS + sum(heights[: lanes[id_]])
        return Circle(windows[column], id_, size, x, y, round(radius, 1), labels[column][id_])

    return [{id_: circle(at, id_, n) for id_, n in column.items() if n} for at, column in enumerate(sizes)]


def arrows_between(history: History, before: dict[int, Circle], after: dict[int, Circle]) -> Iterator[Arrow]:
    if not after:
        return
    window = next(iter(after.values())).window
    edges = {} if window.reclustered else {(id_, id_): "" for id_ in after if id_ >= 0}
    for event in history.events:
        if window.start <= event.row <= window.end:
            if isinstance(event, Split):
                edges |= {(event.cluster, child): "split" for child in event.into if child != event.cluster}
            elif isinstance(event, Merged):
                edges |= {(old, event.cluster): "merged" for old in event.sources if old != event.cluster}
    links = {(link.parent, link.cluster): link.distance for link in window.links if link.parent in before}
    least = {child: distance for (_, child), distance in sorted(links.items(), key=lambda link: -link[1])}
    for parent, child in edges | links:
        if parent in before and child in after:
            distance = links.get((parent, child))
            words = [
                edges.get((parent, child)),
                None if distance is None else f"{distance:.{4 if distance >= 1 else 2}g}",
            ]
            yield Arrow(
                before[parent], after[child], " ".join(filter(None, words)), distance == least.get(child)
            )
