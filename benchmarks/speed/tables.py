"""The tables of ratios: on the five sets, for each interface, and for other shapes of stream."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scipy.stats import gmean

from ..common import FIVE_SETS, table
from . import command, mqtt, rates
from .rates import DETECTORS, FRAMES, METHODS
from .streams import Stream, class_mix, kdd, planted

_SHORT = 1000
_MOST_CELLS_PER_ROW = 30  # wider streams get fewer rows


def times_faster(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 0.5 else 2}f}"


def five_sets(data: Path | None, n_rows: int) -> None:
    found = defaultdict(list)
    for name in FIVE_SETS:
        rare = class_mix(data, name, n_rows, n_rows // 20)
        long, usual = class_mix(data, name, n_rows), class_mix(data, name, n_rows // 10)
        short = usual.head(_SHORT)
        peer = rates.peer("CatStream", usual)
        found["The peer, in thousands of rows/s"].append(peer / 1000)
        found["The limit for rows"].append(rates.row_limit(usual) / peer)
        found["The limit for frames"].append(rates.frame_limit(usual) / peer)
        for method in ("CatStream", "MDDL"):
            for label, interface, stream in [
                (f"{len(usual):,} rows, one by one", rates.rows, usual),
                (f"{len(short):,} rows, one by one", rates.rows, short),
                (f"a frame of {len(usual):,}", rates.frame, usual),
                (f"a frame of {len(long):,}", rates.frame, long),
                (f"a frame of {len(rare):,} with 20 concepts", rates.frame, rare),
            ]:
                rate = rates.best(interface, partial(METHODS[method], stream.k), stream)
                theirs = rates.peer(method, short) if stream is short else peer
                found[f"{method}: {label}"].append(rate / theirs)
        watched = rates.rows(METHODS["CatDrift"](usual.k), usual)
        found["CatDrift.update, against the ADWIN bank"].append(watched / rates.peer("CatDrift", usual))
    rows = ([label, *map(times_faster, [*ratios, gmean(ratios)])] for label, ratios in found.items())
    table(["Class-mix streams", *FIVE_SETS, "geometric mean"], rows)


def interfaces(data: Path | None, n_rows: int) -> None:
    for size in (n_rows, _SHORT):
        with tempfile.TemporaryDirectory(
            dir="."
        ) as folder:  # /tmp may be in memory, where a sync costs nothing
            table([f"{size:,} rows", *METHODS], _by_interface(size, Path(folder).resolve()))


def _by_interface(n_rows: int, folder: Path) -> Iterator[list[str]]:
    categories, numbers = planted(n_rows, 20), planted(n_rows, 20, "numbers")
    streams = dict.fromkeys(METHODS, categories) | {"DCSTREAM": numbers}
    limits = {"row": rates.row_limit(categories), "frame": rates.frame_limit(categories)}
    peers = {method: rates.peer(method, stream) for method, stream in streams.items()}

    def cell(method: str, rate: float, peer: float, limit: str) -> str:
        share = "" if streams[method].is_numeric else f" ({100 * rate / limits[limit]:.2g}%)"
        return times_faster(rate / peer) + share

    for label, interface in {
        "rows": rates.rows,
        **FRAMES,
        "pipeline": rates.pipeline,
        "actor": rates.actor,
    }.items():
        found = {m: rates.best(interface, partial(METHODS[m], 6), stream) for m, stream in streams.items()}
        yield [label, *(cell(m, found[m], peers[m], "frame" if label in FRAMES else "row") for m in found)]

    files = {id(s): command.Files(s, folder / str(id(s))) for s in (categories, numbers)}
    for label in command.FORMATS:
        cells = []
        for method, stream in streams.items():
            own = files[id(stream)]
            cells.append(
                "" if method in DETECTORS else cell(method, own.rate(method, label), own.peer, "row")
            )
        yield [f"command: {label}", *cells]

    found = {method: mqtt.rates(method, stream, folder) for method, stream in streams.items()}
    yield ["MQTT", *(cell(method, *found[method], "row") for method in found)]


def shapes(data: Path | None, n_rows: int) -> None:
    methods = [method for method in METHODS if method not in DETECTORS]

    def cells(stream: Stream, peer_rows: int) -> Iterator[str]:
        peer = rates.peer("CatStream", stream, peer_rows)
        for method in methods:
            if method == "CatStream" or stream.is_numeric == (method == "DCSTREAM"):
                both = (
                    rates.best(way, partial(METHODS[method], stream.k), stream)
                    for way in (rates.rows, rates.frame)
                )
                yield " / ".join(times_faster(rate / peer) for rate in both)
            else:
                yield ""

    def rows() -> Iterator[list[str]]:
        kinds = [(width, kind) for kind in ("categories", "numbers") for width in (3, 60, 1000)]
        for width, kind in [*kinds, (20, "an ever new id")]:
            long = planted(max(min(n_rows, n_rows * _MOST_CELLS_PER_ROW // width), 2 * _SHORT), width, kind)
            for stream in (long, long.head(_SHORT)):
                label = f"{width:,} attributes, {kind}"
                yield [label, f"{len(stream):,}", *cells(stream, _SHORT if "id" in kind else 20_000)]
        stream = kdd(data, n_rows)
        yield ["KDD as strings", f"{len(stream):,}", *cells(stream, _SHORT)]

    table(["Rows / frame", "rows", *methods], rows())
