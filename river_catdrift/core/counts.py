"""Count tables and their entropy.

A count table has a row per cluster and a column per code. "Missing" counts as a value, so each attribute's
counts add up to the cluster's size.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from .codebook import FIRST_CODE, SKIPPED, Codes

Floats: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.intp]


def table_cells(codes: Codes, labels: Labels, n_codes: int) -> NDArray[np.intp]:
    """Where each value is in a flat table that has a row per cluster."""
    return codes + (labels * n_codes)[:, None]


def count_cells(cells: NDArray[np.intp], n_clusters: int, n_codes: int) -> NDArray[np.intp]:
    counts = np.bincount(cells.ravel(), minlength=n_clusters * n_codes).reshape(n_clusters, n_codes)
    counts[:, SKIPPED] = 0
    return counts


def count_table(codes: Codes, labels: Labels, n_clusters: int, n_codes: int) -> NDArray[np.intp]:
    return count_cells(table_cells(codes, labels, n_codes), n_clusters, n_codes)


def cross_table(
    first: Labels, second: Labels, n_first: int, n_second: int, weights: Floats | None = None
) -> NDArray[Any]:
    """How many rows have each pair of labels. Rows with a negative label are left out."""
    cells = np.where((first >= 0) & (second >= 0), first * n_second + second, n_first * n_second)
    return np.bincount(cells, weights, n_first * n_second + 1)[:-1].reshape(n_first, n_second)


def distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Labels]:
    """`np.unique` with counts, in a third of its time on a few hundred values."""
    values, is_edge = np.sort(values), np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    return values[edges[:-1]], edges[1:] - edges[:-1]


def median(numbers: Floats) -> float:
    """`np.median`, in a tenth of its time."""
    numbers = np.sort(numbers)
    return float(numbers.item((len(numbers) - 1) // 2) / 2 + numbers.item(len(numbers) // 2) / 2)


def xlogx(m: NDArray[Any]) -> Floats:
    """m ln m, which is 0 at 0."""
    # One call is quicker for a few numbers, and NumPy's vectorised logarithm for many.
    return xlogy(m, m) if m.size < 200 else m * np.log(np.maximum(m, 1e-300))  # type: ignore[no-any-return]


def total_entropy(counts: NDArray[Any], sizes: NDArray[Any], n_attributes: int) -> Floats:
    """Each cluster's size times its entropy, in bits."""
    return (n_attributes * xlogx(sizes) - xlogx(counts[..., FIRST_CODE:]).sum(axis=-1)) / np.log(2)  # type: ignore[no-any-return]


def incremental_entropy(
    counts: NDArray[Any],
    sizes: NDArray[Any],
    other_counts: NDArray[Any],
    other_sizes: NDArray[Any],
    n_attributes: int,
) -> Floats:
    """The bits that merging adds, for each pair of a cluster and another cluster."""
    merged = total_entropy(counts[:, None] + other_counts, sizes[:, None] + other_sizes, n_attributes)
    apart = total_entropy(counts, sizes, n_attributes)[:, None] + total_entropy(
        other_counts, other_sizes, n_attributes
    )
    return np.maximum(merged - apart, 0)


@lru_cache(8)
def _entropy_steps(n_bits: int) -> Floats:
    return np.diff(xlogx(np.arange(max(2**n_bits, 256) + 1))) / np.log(2)  # type: ignore[no-any-return]


def entropy_costs(counts: NDArray[np.intp], sizes: NDArray[np.intp]) -> Floats:
    """The bits that each code adds to each cluster. Summed over a row, this is its incremental entropy."""
    steps = _entropy_steps(max(sizes.tolist(), default=0).bit_length())
    costs: Floats = steps.take(sizes)[:, None] - steps.take(counts)
    costs[:, SKIPPED] = 0
    return costs


def g_statistic(first: NDArray[Any], second: NDArray[Any]) -> Floats:
    """Twice the log-likelihood ratio for two histograms, along the last axis, having different shares."""
    both = first + second
    tables = np.empty((3, *both.shape))
    tables[0], tables[1], tables[2] = first, second, both
    fits = np.add.reduce(xlogx(tables), -1) - xlogx(np.add.reduce(tables, -1))
    return 2 * (fits[0] + fits[1] - fits[2])  # type: ignore[no-any-return]
