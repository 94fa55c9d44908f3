"""Describing clusters from their count table."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.codebook import FIRST_CODE, Codebook
from ..core.counts import xlogx
from ..core.state import stored
from .clusters import Trait

MAX_TRAITS = 5


def representatives(
    counts: NDArray[Any], sizes: NDArray[Any], codebook: Codebook
) -> list[dict[Hashable, Any]]:
    """Each cluster's representative, by Definition 5.2 of Li et al."""
    spread = counts / np.maximum(counts.sum(axis=0), 1)
    entropy = -xlogx(spread).sum(axis=0)
    # A value that only one cluster has would divide by 0. Such values rank first, the most frequent on top.
    scores = counts / np.maximum(sizes, 1)[:, None] * spread / np.maximum(entropy, 1e-30)
    return [codebook.row(codes) for codes in codebook.best(scores)]


@stored("representatives")
class Representatives(Mapping[int, dict[Hashable, Any]]):
    """A window's representatives by cluster, worked out only if someone reads them."""

    def __init__(self, ids: list[int], counts: NDArray[Any], sizes: NDArray[Any], codebook: Codebook) -> None:
        self.ids, self.sizes, self.codebook = ids, sizes, codebook
        self.counts = counts.astype(np.min_scalar_type(max(sizes.tolist(), default=0)))

    @cached_property
    def _rows(self) -> dict[int, dict[Hashable, Any]]:
        return dict(zip(self.ids, representatives(self.counts.astype(float), self.sizes, self.codebook)))

    def __getitem__(self, id: int) -> dict[Hashable, Any]:
        return self._rows[id]

    def __iter__(self) -> Iterator[int]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return repr(self._rows)


def traits(counts: NDArray[Any], sizes: NDArray[Any], codebook: Codebook) -> list[tuple[Trait, ...]]:
    """The values that set each cluster apart.

    Each next value is the one that best tells the cluster from those that the values so far don't, so that
    similar clusters get different names.
    """
    if not codebook.attributes:
        return [()] * len(sizes)
    inside = counts / np.maximum(sizes, 1e-9)[:, None]
    inside[:, :FIRST_CODE] = 0
    outside = (counts.sum(axis=0) - counts) / np.maximum(sizes.sum() - sizes, 1e-9)[:, None]
    everyone = np.arange(len(sizes))
    rivals = 1 - np.eye(len(sizes))
    allowed = inside > outside + 0.1
    # Gaps are rounded, so that among values about as good the same one wins each time, and names stay put.
    grain = np.full(len(codebook), 12.0)
    grain[codebook.starts] /= 2  # a value that is there says more to a person than one that is not
    found: list[list[Trait]] = [[] for _ in sizes]
    for _ in range(MAX_TRAITS):
        weights = rivals / np.maximum(rivals.sum(axis=1, keepdims=True), 1e-300)
        gaps = inside * (inside - np.einsum("ij,jk->ik", weights, inside))
        codes = np.where(allowed, np.rint(gaps * grain), -np.inf).argmax(axis=1)
        own = inside[everyone, codes]
        for cluster, code in enumerate(codes.tolist()):
            if allowed.item(cluster, code):
                found[cluster].append(
                    Trait(*codebook.decode(code), own.item(cluster), outside.item(cluster, code))
                )
        allowed &= codebook.owners != codebook.owners[codes][:, None]
        rivals *= inside.take(codes, axis=1).T / np.maximum(own, 1e-9)[:, None] + 0.01
    return [tuple(some) for some in found]
