"""k-modes, on a block of rows and on a stream."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..core.blocks import Block
from ..core.codebook import SKIPPED, Codebook, Codes
from ..core.costs import CostTable
from ..core.counts import Labels, count_table, cross_table
from ..core.encoder import Encoder
from ..core.state import stored
from ..evolution import Cluster
from ..evolution.traits import traits
from .coded import BufferedEngine, Ids
from .literal import joined
from .matching import match

Init = Literal["k-modes++", "random"]
_MAX_ROUNDS = 30


def mismatch_costs(modes: NDArray[np.intp], n_codes: int) -> NDArray[np.float64]:
    costs = np.ones((len(modes), n_codes))
    np.put_along_axis(costs, modes, 0, axis=1)
    costs[:, SKIPPED] = 0
    return costs


class Rows:
    """A block of rows to cluster. Modes here have a code per slot."""

    def __init__(self, codes: Codes, codebook: Codebook) -> None:
        self.codes, self.codebook = codes, codebook
        # Narrow columns compare many rows per instruction.
        self._columns = np.ascontiguousarray(codes.T, np.min_scalar_type(len(codebook)))
        self._sum_type = np.min_scalar_type(codes.shape[1])

    def modes(self, counts: NDArray[np.intp]) -> NDArray[Any]:
        best = np.full((len(counts), len(self.codebook.attributes) + 1), SKIPPED)
        best[:, :-1] = self.codebook.best(counts)
        return best.take(self.codebook.owners.take(self.codes[0]), axis=1)  # type: ignore[no-any-return]

    def mismatches(self, modes: NDArray[Any]) -> NDArray[Any]:
        """By mode and row."""
        counts = np.empty((len(modes), len(self.codes)), self._sum_type)
        for mode, own in zip(modes.astype(self._columns.dtype)[..., None], counts):
            np.add.reduce((self._columns != mode).view(np.uint8), 0, self._sum_type, own)
        return counts

    def first_modes(self, k: int, rng: np.random.Generator, init: Init) -> Codes:
        """Up to k distinct rows. k-modes++ draws a few that are far from those so far, and keeps the best."""
        chosen = [int(rng.integers(len(self.codes)))]
        nearest = self.mismatches(self.codes[chosen])[0].astype(np.intp)
        while len(chosen) < k and np.count_nonzero(nearest):
            odds = np.add.accumulate(nearest * nearest if init == "k-modes++" else np.sign(nearest))
            draws = odds.searchsorted(rng.random(3 if init == "k-modes++" else 1) * odds[-1], "right")
            distances = np.minimum(nearest, self.mismatches(self.codes.take(draws, axis=0)))
            best = np.add.reduce(distances, 1).argmin()
            chosen.append(draws.item(best))
            nearest = distances[best]
        return self.codes[chosen]

    def settle(self, modes: NDArray[Any]) -> tuple[Labels, float]:
        """Assign rows and update modes until nothing moves. Gives labels without gaps, and the total mismatch."""
        for _ in range(_MAX_ROUNDS):
            distances = self.mismatches(modes)
            labels = distances.argmin(axis=0)
            used = np.bincount(labels).nonzero()[0]
            if len(used) < len(modes):
                labels = used.searchsorted(labels)
            previous, modes = (
                modes[used],
                self.modes(count_table(self.codes, labels, len(used), len(self.codebook))),
            )
            if not np.count_nonzero(modes != previous):
                break
        return labels, float(distances.min(axis=0).sum())


def kmodes(
    codes: Codes, codebook: Codebook, k: int, rng: np.random.Generator, init: Init = "k-modes++"
) -> Labels:
    rows = Rows(codes, codebook)
    return rows.settle(rows.first_modes(k, rng, init))[0]


@stored("kmodes")
class OnlineKModes(BufferedEngine):
    """k-modes on the latest rows, moved on from its last modes as new rows come."""

    def __init__(self, n_clusters: int, window_size: int, seed: int | None) -> None:
        super().__init__(Encoder(literal=True))
        self.n_clusters, self.window_size = n_clusters, window_size
        self.rng = np.random.default_rng(seed)
        self.codes: Codes = np.empty((0, 0), np.int32)
        self.labels: Labels = np.empty(0, np.intp)
        self.ids: Ids = np.empty(0, np.int64)
        self.first_seen: dict[int, int] = {}
        self.restarted_at = 0
        self._restore()

    def _restore(self) -> None:
        codebook = self.encoder.codebook
        self._counts = count_table(self.codes, self.labels, len(self.ids), len(codebook))
        self._modes = codebook.best(self._counts)
        self._costs = CostTable(mismatch_costs(self._modes, len(codebook)), 1)
        self._ids: list[int] = self.ids.tolist()
        self._due = max(1, min(self.n_done, self.window_size) // 2)

    def _label_row(self, row: bytes) -> int:
        costs = self._costs.of_row(row)
        return self._ids[costs.index(min(costs))] if costs else -1

    def _label_codes(self, codes: Codes) -> Ids:
        if not self._ids:
            return np.full(len(codes), -1)
        return self.ids[self._costs.of_block(codes).argmin(axis=1)]  # type: ignore[no-any-return]

    def _learn_block(self, block: Block) -> Ids:
        block = block[: self._due]
        predicted = self._label_codes(block.codes)
        rows = joined(self.encoder, self.codes, block)
        codebook = self.encoder.codebook
        counts = count_table(rows[: len(self.labels)], self.labels, len(self.ids), len(codebook))
        before = np.concatenate([self.ids[self.labels], predicted])[-self.window_size :]
        rows = rows[-self.window_size :]
        self.n_done += len(block)
        window = Rows(rows, codebook)
        labels, mismatch = window.settle(window.modes(counts)) if self._ids else (before, np.inf)
        # A fresh start now and then gets out of a poor optimum, and fills clusters that ran empty.
        if self.n_done - self.restarted_at >= min(self.restarted_at, 2 * self.window_size) // 2 or (
            labels.max() + 1 < self.n_clusters and mismatch
        ):
            self.restarted_at = self.n_done
            fresh = window.settle(window.first_modes(self.n_clusters, self.rng, "k-modes++"))
            labels = fresh[0] if fresh[1] < 0.98 * mismatch else labels
        self.ids = match(cross_table(before, labels, self.n_clusters, labels.max() + 1))
        unmatched = self.ids < 0
        self.ids[unmatched] = np.setdiff1d(np.arange(self.n_clusters), self.ids)[: unmatched.sum()]
        for place in np.flatnonzero(unmatched).tolist():
            self.first_seen[int(self.ids[place])] = (
                self.n_done - len(labels) + int((labels == place).argmax())
            )
        self.codes, self.labels = rows, labels
        self._restore()
        return predicted

    def clusters(self) -> dict[int, Cluster]:
        sizes = np.bincount(self.labels, minlength=len(self.ids))
        described = traits(self._counts, sizes, self.encoder.codebook)
        return {
            id: Cluster(
                id=id,
                share=float(sizes[place] / len(self.labels)),
                representative=self.encoder.codebook.row(self._modes[place]),
                distinguishing=described[place],
                first_seen=self.first_seen[id],
                last_seen=self.n_done - 1 - int((self.labels[::-1] == place).argmax()),
                group=id,
            )
            for id, place in sorted(zip(self._ids, range(len(sizes))))
        }
