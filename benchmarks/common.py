"""What the benchmarks share: data, arguments, timing and tables."""

import argparse
import csv
import gc
import gzip
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from river import datasets

FIVE_SETS = ("soybean_small", "zoo", "dermatology", "dna", "mushroom")
OTHER_SETS = ("Phishing", "SolarFlare", "LED")

Labelled = list[tuple[dict[str, Any], Any]]


def arguments(description: str | None, sections: Iterable[str] = (), n_rows: int = 0) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="folder of the data sets that docs/benchmarks.md lists")
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    if n_rows:
        parser.add_argument("--rows", type=int, default=n_rows, help="of the longest streams")
    if sections:
        parser.add_argument("--only", nargs="+", choices=list(sections), help="run just these sections")
    return parser.parse_args()


def find(data: Path | None, name: str) -> Path:
    found = sorted(data.glob(f"{name}.*")) if data else []
    if not found:
        raise SystemExit(f"Give --data a folder that holds {name}; docs/benchmarks.md lists the data sets.")
    return found[0]


def load(data: Path | None, name: str) -> Labelled:
    """A CSV data set as (row, class) pairs. Values are strings, and a missing value is a missing key."""
    path = find(data, name)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        rows = [{key: value for key, value in row.items() if value != "?"} for row in csv.DictReader(file)]
    return [(row, row.pop("class", None)) for row in rows]


@cache
def labelled(data: Path | None, name: str) -> Labelled:
    """One of River's sets, or else `load`."""
    if name == "Phishing":
        return list(datasets.Phishing())
    if name == "SolarFlare":
        return [(x, x.pop("zurich-class")) for x, _ in datasets.SolarFlare()]
    if name == "LED":
        return list(datasets.synth.LED(seed=1, noise_percentage=0.1).take(3000))
    return load(data, name)


def cpu_seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""

    def show(cells: Sequence[object]) -> None:
        print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)

    show(header)
    show(["---"] * len(header))
    for row in rows:
        show(row)
    print()
