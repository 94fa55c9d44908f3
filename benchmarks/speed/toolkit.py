"""`drift.compare` and the outlier score, against the tools that they stand in for."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from river_catdrift import anomaly, drift

from .. import compare, outliers
from ..common import cpu_seconds, table
from .tables import times_faster

_SCORED = ("Shuttle", "breast_cancer", "mushroom", "dna", "credit_approval", "kdd")
_COMPARED = ("adult", "kdd", "iot23_mirai", "steel_plant_meter")
_PEER_ROWS = 5000


def _per_column_tests(reference: pd.DataFrame, current: pd.DataFrame) -> None:
    """SciPy's Kolmogorov-Smirnov and chi-square, each in the quickest way that we found."""
    for name in reference:
        before, after = reference[name], current[name]
        if pd.api.types.is_numeric_dtype(before):
            numbers = [some.to_numpy(float) for some in (before, after)]
            stats.ks_2samp(*(some[~np.isnan(some)] for some in numbers), method="asymp")
        else:
            counts = [some.value_counts(sort=False, dropna=False).to_dict() for some in (before, after)]
            values = counts[0] | counts[1]
            stats.chi2_contingency([[some.get(value, 0) for value in values] for some in counts])


def _least_seconds(work: Callable[[], object]) -> float:
    return min(cpu_seconds(work) for _ in range(5))


def _with_mean(lines: Iterator[tuple[str, list[float]]]) -> Iterator[list[str]]:
    found = []
    for name, ratios in lines:
        found.append(ratios)
        yield [name, *map(times_faster, ratios)]
    yield ["geometric mean", *map(times_faster, stats.gmean(found))]


def comparisons(data: Path | None, n_rows: int) -> None:
    sizes = (5000, n_rows // 20)

    def ratio(rows: pd.DataFrame, size: int) -> float:
        """The rows keep their order, so that a recording is still one."""
        reference, current = (
            rows.iloc[np.arange(*ends) % len(rows)] for ends in ((0, size), (size, size + size // 5))
        )
        theirs, ours = (partial(way, reference, current) for way in (_per_column_tests, drift.compare))
        return _least_seconds(theirs) / _least_seconds(ours)

    tables = [(name, compare.whole(data, name)) for name in _COMPARED]
    unrounded = np.random.default_rng(0).normal(size=(2 * max(sizes), 10))
    tables.append(("numbers that never recur", pd.DataFrame(unrounded).add_prefix("x")))
    table(
        ["compare, against SciPy's tests", *(f"{size:,} and {size // 5:,} rows" for size in sizes)],
        _with_mean((name, [ratio(rows, size) for size in sizes]) for name, rows in tables),
    )


def scores(data: Path | None, n_rows: int) -> None:
    sizes = (_PEER_ROWS, n_rows // 20)

    def seconds(rows: list[dict], model: object) -> tuple[float, float]:
        """For each row: to score and then learn it, and to score it once all are learned."""
        both = cpu_seconds(partial(outliers.scores, rows, model)) / len(rows)
        return both, cpu_seconds(lambda: [model.score_one(x) for x in rows[:1000]]) / len(rows[:1000])

    def ratios(name: str) -> list[float]:
        rows = list(next(outliers.streams(data, name, max(sizes)))[0])
        both, alone = seconds(*outliers.half_space_trees(rows[:_PEER_ROWS], *outliers.FORESTS[0]))
        ours = [seconds(rows[:size], anomaly.CatAnomaly()) for size in sizes]
        return [both / ours[0][0], both / ours[1][0], alone / ours[1][1]]

    seconds(list(next(outliers.streams(data, "kdd", 3000))[0]), anomaly.CatAnomaly())  # compiles
    table(
        [
            "CatAnomaly, against HalfSpaceTrees",
            *(f"score and learn {n:,} rows" for n in sizes),
            "score alone",
        ],
        _with_mean((name, ratios(name)) for name in _SCORED),
    )


def against_peers(data: Path | None, n_rows: int) -> None:
    comparisons(data, n_rows)
    scores(data, n_rows)
