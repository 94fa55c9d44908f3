"""CatStream on real numeric and mixed feeds, with their times, by row and by frame."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from scipy.stats import gmean

from river_catdrift import cluster

from ..common import cpu_seconds, find, table
from . import rates
from .streams import Stream
from .tables import times_faster

FEEDS = (
    "elec2",
    "steel_plant_meter",
    "open_smart_home_10min",
    "iot23_mirai",
    "occupancy/datatraining",
    "batadal/train1_no_attacks",
    "skab/valve1_0",
)
_PEER_CLUSTERS = 5


class Rates(NamedTuple):
    """Rows per second."""

    peer: float
    by_row: float
    by_frame: float


def measured(data: Path | None, n_rows: int) -> Iterator[tuple[str, pd.DataFrame, Rates]]:
    rates.warm_up()
    for name in FEEDS:
        frame = pd.read_csv(find(data, f"feeds/{name}"), nrows=n_rows).drop(columns="class")
        times = _datetimes(frame.pop("time")) if "time" in frame else None
        yield name, frame, Rates(_peer(frame), _by_row(frame, times), _by_frame(frame, times))


def real_feeds(data: Path | None, n_rows: int) -> None:
    def rows() -> Iterator[list[object]]:
        ratios = []
        for name, frame, found in measured(data, n_rows):
            ratios.append([found.by_row / found.peer, found.by_frame / found.peer])
            costs = (f"{1e6 / rate:.1f}" for rate in found)
            yield [name, f"{len(frame):,}", frame.shape[1], *costs, *map(times_faster, ratios[-1])]
        yield ["geometric mean", *[""] * 5, *map(times_faster, gmean(ratios))]

    costs = ["the peer, µs a row", "by row, µs", "by frame, µs"]
    table(["CatStream on real feeds", "rows", "attributes", *costs, "by row", "by frame"], rows())


def _datetimes(column: pd.Series) -> pd.Series:
    return pd.to_datetime(column, unit="s" if column.dtype.kind in "if" else None).dt.floor("us")


def _peer(frame: pd.DataFrame) -> float:
    """It takes neither text nor gaps, so it gets only the numbers, with each column's mean for a missing one."""
    numbers = frame.select_dtypes("number").dropna(axis=1, how="all")
    return rates.peer("CatStream", Stream(numbers.fillna(numbers.mean()), _PEER_CLUSTERS))


def _by_row(frame: pd.DataFrame, times: pd.Series | None) -> float:
    rows = [{name: value for name, value in x.items() if pd.notna(value)} for x in frame.to_dict("records")]
    moments = [None] * len(rows) if times is None else [time.to_pydatetime() for time in times]

    def ask_and_teach() -> None:
        model = cluster.CatStream()
        for x, t in zip(rows, moments):
            model.predict_one(x)
            model.learn_one(x, t)

    return len(rows) / cpu_seconds(ask_and_teach)


def _by_frame(frame: pd.DataFrame, times: pd.Series | None) -> float:
    return len(frame) / cpu_seconds(partial(cluster.CatStream().predict_learn_many, frame, times))
