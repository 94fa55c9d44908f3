"""Rows per second of a model through each Python interface, of its peer, and of the limits."""

import asyncio
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import river.cluster
from river import compose, preprocessing
from scipy import sparse

from river_catdrift import aio, cluster, drift
from river_catdrift.compose import Watch

from .. import peers
from ..common import cpu_seconds
from .streams import Stream, planted

METHODS: dict[str, Callable[[int], Any]] = {
    "CatStream": lambda k: cluster.CatStream(),
    "MDDL": lambda k: cluster.MDDL(k, seed=0),
    "KModes": lambda k: cluster.KModes(k, seed=0),
    "DCSTREAM": lambda k: cluster.DCSTREAM(seed=0),
    "CatDrift": lambda k: drift.CatDrift(),
    "CDD": lambda k: drift.CDD(k, seed=0),
}
DETECTORS = ("CatDrift", "CDD")
_PEER_CELLS, _LIMIT_CLUSTERS = 600_000, 8


def teacher(model: Any) -> Callable[[list[dict]], None]:
    """A function that gives rows to the model one by one, and asks for each row's label first if it has one."""

    def watch(rows: list[dict]) -> None:
        for x in rows:
            model.update(x)

    def ask_and_teach(rows: list[dict]) -> None:
        for x in rows:
            ask(x)
            model.learn_one(x)

    if hasattr(model, "update"):
        return watch
    is_watch = isinstance(model, compose.Pipeline) and isinstance(model[-1], Watch)
    ask = model.transform_one if is_watch else model.predict_one
    return ask_and_teach


def rows(model: Any, stream: Stream) -> float:
    return len(stream) / sum(cpu_seconds(partial(teacher(model), chunk)) for chunk in stream.chunks())


def pipeline(model: Any, stream: Stream) -> float:
    return rows(compose.Pipeline(Watch(model) if hasattr(model, "update") else model), stream)


def actor(model: Any, stream: Stream) -> float:
    async def drain(chunk: list[dict]) -> None:
        async for _ in processor.run(chunk):
            pass

    processor = aio.Processor(model)
    return len(stream) / sum(cpu_seconds(lambda c=chunk: asyncio.run(drain(c))) for chunk in stream.chunks())


def frame(model: Any, stream: Stream, library: str = "pandas", categorical: bool = True) -> float:
    learn = model.update_many if hasattr(model, "update") else model.predict_learn_many
    return len(stream) / cpu_seconds(partial(learn, stream.as_frame(library, categorical)))


FRAMES = {
    f"{library} {'categoricals' if categorical else 'strings'}": partial(
        frame, library=library.lower(), categorical=categorical
    )
    for library in ("pandas", "Polars")
    for categorical in (True, False)
}


def warm_up() -> None:
    """Load CatStream's compiled loops, or compile them."""
    for interface in (rows, frame):
        interface(cluster.CatStream(), planted(6000, 4, "numbers"))


def best(interface: Callable[[Any, Stream], float], make: Callable[[], Any], stream: Stream) -> float:
    """A new model's rate. A short stream is over too soon to time once."""
    return max(interface(make(), stream) for _ in range(3 if len(stream) <= 1000 else 1))


def peer_model(method: str, stream: Stream) -> Any:
    if method in DETECTORS:
        return peers.AdwinBank()
    if stream.is_numeric:
        return preprocessing.StandardScaler() | river.cluster.KMeans(stream.k, seed=0)
    return peers.one_hot_kmeans(stream.k)


def peer(method: str, stream: Stream, most_rows: int = 20_000) -> float:
    first = stream.head(max(min(most_rows, _PEER_CELLS // stream.frame.shape[1]), 1000))
    return best(rows, partial(peer_model, method, stream), first)


def row_limit(stream: Stream) -> float:
    """The least that pure Python can do for a row: look its values up, pick a cluster and buffer it."""
    stream, rng = stream.head(20_000), np.random.default_rng(0)
    lanes, names, buffer = struct.Struct(f"<{_LIMIT_CLUSTERS}I"), list(stream.frame), []
    tables = [
        {
            value: int.from_bytes(lanes.pack(*rng.integers(1000, size=_LIMIT_CLUSTERS)), "little")
            for value in [None, *column.dropna().unique()]
        }
        for _, column in stream.frame.items()
    ]

    def work(chunk: list[dict]) -> None:
        for x in chunk:
            total = sum(map(dict.__getitem__, tables, map(x.get, names)))
            costs = lanes.unpack(total.to_bytes(lanes.size, "little"))
            buffer.append((x, costs.index(min(costs))))

    chunks = list(stream.chunks())
    return len(stream) / min(sum(cpu_seconds(partial(work, c)) for c in chunks) for _ in range(3))


def frame_limit(stream: Stream) -> float:
    """The least for a frame of categoricals: one sparse product that predicts, with no learning."""
    columns = [column.array for _, column in stream.head(200_000).frame.items()]
    ends = np.cumsum([len(column.categories) + 1 for column in columns], dtype=np.int32)
    starts, codes = np.append(np.int32(1), ends[:-1] + 1), [column.codes for column in columns]
    costs = np.random.default_rng(0).random((ends[-1], _LIMIT_CLUSTERS), np.float32)

    def work() -> None:
        for start in range(0, len(codes[0]), 8192):
            cells = np.column_stack([column[start : start + 8192] for column in codes]) + starts
            bounds = np.arange(0, cells.size + 1, len(codes), dtype=np.int32)
            parts = np.ones(cells.size, np.float32), cells.ravel(), bounds
            (sparse.csr_array(parts, (len(cells), len(costs))) @ costs).argmin(axis=1)

    return len(codes[0]) / min(cpu_seconds(work) for _ in range(3))
