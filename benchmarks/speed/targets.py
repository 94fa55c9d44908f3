"""CatStream against the speeds that the project aims for."""

from collections.abc import Iterator
from pathlib import Path

from scipy.stats import gmean

from river_catdrift import cluster

from ..common import FIVE_SETS, OTHER_SETS, table
from . import feeds, rates
from .streams import Stream, class_mix, planted
from .tables import times_faster

_PEER_ROWS, _SHORT, _CONCEPT_ROWS = 5000, 1000, 10_000


def _categorical_streams(data: Path | None, n_rows: int) -> Iterator[tuple[str, Stream, Stream]]:
    """A stream for single rows and one for a frame. The speed was tuned on none after the five sets."""
    for name in (*FIVE_SETS, *OTHER_SETS):
        yield name, class_mix(data, name, n_rows // 10), class_mix(data, name, n_rows, _CONCEPT_ROWS)
    yield "planted, 20 attributes", planted(n_rows // 10, 20), planted(n_rows, 20, period=_CONCEPT_ROWS)


def against_targets(data: Path | None, n_rows: int) -> None:
    def categories() -> Iterator[list[str]]:
        for name, usual, long in _categorical_streams(data, n_rows):
            peer = rates.peer("CatStream", usual, _PEER_ROWS)
            by_row.append(rates.rows(cluster.CatStream(), usual) / peer)
            by_frame.append(rates.frame(cluster.CatStream(), long) / peer)
            yield [name, *map(times_faster, (by_row[-1], by_frame[-1]))]

    rates.warm_up()
    by_row, by_frame = [], []
    table(["Categories", "by row", "by frame"], categories())
    real = [found for _, _, found in feeds.measured(data, n_rows)]
    short = [planted(_SHORT, width, "numbers") for width in (3, 20, 60)]
    found = [
        (f"Categories by row, {n_rows // 10:,} rows", by_row, "10, and none under 4"),
        (f"Categories by frame, {n_rows:,} rows, a new mix every {_CONCEPT_ROWS:,}", by_frame, 100),
        ("Real numeric and mixed feeds, by row", [one.by_row / one.peer for one in real], 3),
        ("Real numeric and mixed feeds, by frame", [one.by_frame / one.peer for one in real], 20),
        (
            f"{_SHORT:,} rows of 3, 20 and 60 numbers, by row",
            [rates.best(rates.rows, cluster.CatStream, one) / rates.peer("CatStream", one) for one in short],
            1,
        ),
    ]
    table(
        ["CatStream", "geometric mean", "lowest", "target"],
        (
            [label, times_faster(gmean(some)), times_faster(min(some)), target]
            for label, some, target in found
        ),
    )
