"""The keys of a feed: those with a problem first, and the rest by recent change."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..evolution import Recovered
from .history import weight
from .standing import SEVERITIES, Change, Standing

HALF_LIVES = 5  # over the length of the feed
_SLOTS = 50


class Ranked(NamedTuple):
    """A key, the change that gives it its rank, and an SVG path with a stroke for each change."""

    standing: Standing
    score: float
    change: Change | None
    strokes: str


def rank(standings: Sequence[Standing]) -> list[Ranked]:
    """Keys with times share one clock. A key without is judged along its own rows."""
    times = [time for each in standings for time in each.span or ()]
    times += [change.began for each in standings for change in each.changes if change.began]
    start, end = (min(times).timestamp(), max(times).timestamp()) if times else (0, 0)

    def place(change: Change, n_rows: int) -> float:
        if change.began is None:
            return change.drift.onset / max(n_rows, change.drift.row + 1)
        return (change.began.timestamp() - start) / (end - start) if end > start else 1.0

    ranked = []
    for standing in standings:
        ticks = sorted(((place(c, standing.n_rows), c) for c in standing.changes), key=_score, reverse=True)
        score, change = (_score(ticks[0]), ticks[0][1]) if ticks else (0.0, None)
        ranked.append(Ranked(standing, score, next(iter(standing.open), change), _strokes(ticks)))
    return sorted(ranked, key=lambda entry: (_urgency(entry.standing), -entry.score, entry.standing.label))


def _urgency(standing: Standing) -> int:
    if found := standing.open:
        return SEVERITIES.index(found[0].drift.severity)
    return len(SEVERITIES) + (not standing.silences)


def latest(standings: Sequence[Standing], count: int) -> list[tuple[Standing, Change | Recovered]]:
    """The last changes that are neither open nor routine, and the last silences that are over. Newest first."""
    found: list[tuple[float, Standing, Change | Recovered]] = []
    for each in standings:
        past = [change for change in each.changes if change.fate != "open" and not change.drift.routine]
        found += [(c.began.timestamp() if c.began else c.drift.onset, each, c) for c in past[-count:]]
        found += [(lapse.onset_time.timestamp(), each, lapse) for lapse in each.lapses if lapse.onset_time]
    return [item[1:] for item in sorted(found, key=lambda item: -item[0])[:count]]


def _strokes(ticks: list[tuple[float, Change]]) -> str:
    """In a box of 100 by 20, with the largest change of each slot."""
    heights: dict[int, int] = {}
    for place, change in ticks:
        x = 1 + min(int(place * _SLOTS), _SLOTS - 1) * 100 // _SLOTS
        heights[x] = max(heights.get(x, 0), round(3 + 17 * weight(change.drift)))
    return "".join(f"M{x} 20v-{height}" for x, height in heights.items())


def _score(tick: tuple[float, Change]) -> float:
    place, change = tick
    return float(weight(change.drift) * 0.5 ** (HALF_LIVES * (1 - place)))
