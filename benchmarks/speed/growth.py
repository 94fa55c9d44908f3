"""How time and memory grow with the rows, the attributes and the keys."""

import asyncio
import gc
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from river_catdrift import aio, cluster, datasets

from ..common import cpu_seconds, table
from . import rates
from .rates import METHODS
from .streams import class_mix, planted

_CLUSTERERS = ("CatStream", "MDDL", "KModes", "DCSTREAM")
_ROWS_PER_KEY, _ROWS_PER_BATCH = 1000, 20_000


def time_and_memory(data: Path | None, n_rows: int) -> None:
    table(["Growth", *_CLUSTERERS], zip(_labels(n_rows), *(_growth(m, n_rows) for m in _CLUSTERERS)))
    table(["CatStream", "measured"], _worst_cases(data, n_rows))


def _labels(n_rows: int) -> list[str]:
    return [
        f"Time for {n_rows:,} rows against {n_rows // 10:,}",
        "Time for 300 attributes against 30",
        f"Time for {n_rows // 2000:,} keys against {n_rows // 20_000:,}, with {_ROWS_PER_KEY:,} rows each",
        f"kB held after {n_rows // 10:,} and {n_rows:,} rows",
    ]


def _growth(method: str, n_rows: int) -> Iterator[str]:
    kind, make = "numbers" if method == "DCSTREAM" else "categories", partial(METHODS[method], 6)

    def seconds(n_rows: int, n_attributes: int) -> float:
        return n_rows / rates.frame(make(), planted(n_rows, n_attributes, kind))

    def seconds_for_keys(n_keys: int) -> float:
        async def drain() -> None:
            async for _ in aio.Processor(make(), key="device").run(rows):
                pass

        chunks = planted(n_keys * _ROWS_PER_KEY, 5, kind).chunks()
        rows = [x | {"device": i % n_keys} for i, x in enumerate(x for chunk in chunks for x in chunk)]
        return cpu_seconds(lambda: asyncio.run(drain()))

    usual = seconds(n_rows // 10, 30)
    yield f"{seconds(n_rows, 30) / usual:.1f}"
    yield f"{seconds(n_rows // 10, 300) / usual:.1f}"
    yield f"{seconds_for_keys(n_rows // 2000) / seconds_for_keys(n_rows // 20_000):.1f}"
    # Polars, because pandas keeps a note of every view of a frame, which would count as the model's.
    frame = planted(n_rows, 20, kind).as_frame("polars", categorical=True)

    def feed(model: Any, n_rows: int) -> None:
        for part in frame[:n_rows].iter_slices(_ROWS_PER_BATCH):
            model.learn_many(part)

    yield ", ".join(
        f"{_held_bytes(make, partial(feed, n_rows=n)) / 1e3:,.0f}" for n in (n_rows // 10, n_rows)
    )


def _held_bytes(make: Callable[[], Any], feed: Callable[[Any], None]) -> int:
    gc.collect()
    tracemalloc.start()
    model = make()
    feed(model)
    gc.collect()
    with_model = tracemalloc.get_traced_memory()[0]
    del model
    gc.collect()
    held = with_model - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held


def _worst_cases(data: Path | None, n_rows: int) -> Iterator[tuple[str, str]]:
    model, longest = cluster.CatStream(), 0.0
    for x in next(class_mix(data, "dna", n_rows // 10).chunks()):
        start = time.thread_time()
        model.learn_one(x)
        longest = max(longest, time.thread_time() - start)
    yield "The longest `learn_one` at 60 attributes", f"{1000 * longest:.0f} ms"

    days = min(120, n_rows // 1000)
    home = list(datasets.Home(days=days, seed=0))
    devices = [[x for other, x in home if other == topic] for topic in dict(home)]
    sizes = [
        _held_bytes(cluster.CatStream, lambda model, rows=rows: rates.teacher(model)(rows))
        for rows in devices
    ]
    label = f"A device of the simulated home after {days} days: median, largest"
    yield label, f"{np.median(sizes) / 1e3:.0f}, {max(sizes) / 1e3:.0f} kB"
