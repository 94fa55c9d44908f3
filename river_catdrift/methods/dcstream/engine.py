"""DCSTREAM's windows, from buffering to the repository, and its macro-clusters."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.state import stored
from ...core.times import seconds_of
from ...core.values import Row, name_order
from ...evolution import Cluster, Dormant, SetAside
from ..engine import Engine
from . import describe
from .account import Account
from .divide import divide
from .kmeans import best_kmeans
from .nearest import Nearest, centres_of
from .repository import Repository
from .rows import Ints, Packed, Reader, Table
from .settings import Settings
from .spaces import Numbers, Space, choose_space
from .views import MicroCluster, WindowSummary

_PREDICTED_AT_ONCE = 4096
_MACRO_STARTS = 5


@stored("dcstream")
class DCStreamEngine(Engine, Settings):
    def __init__(self, seed: int | None, **settings: Any) -> None:
        super().__init__()
        vars(self).update(settings)
        self.rng = np.random.default_rng(seed)
        self.macro_seed = int(self.rng.integers(2**32))
        self.space: Space = Numbers(shared_spread=False)
        self.repository = Repository()
        self.buffer: list[Packed] = []
        self.start = 0  # the number of the buffer's first row
        self.window_labels: Ints = np.empty(0, dtype=np.int64)
        self.window_summary: WindowSummary | None = None
        self.overflowed = False
        self._restore()

    def _restore(self) -> None:
        self._reader = Reader()
        self._clusters: tuple[int, dict[int, Cluster]] | None = None
        self._nearest = self._nearest_giving(self.repository.ids)

    def _nearest_giving(self, labels: Ints) -> Nearest:
        named = self.repository.ids >= 0
        return Nearest(self.space, self.repository.summaries[named], labels[named])

    @property
    def n_rows(self) -> int:
        return self.start + len(self.buffer)

    def learn_one(self, x: Row, t: float = math.nan) -> None:
        self.buffer.append(self._reader.one(x))
        if len(self.buffer) == self.window_size:
            self._close_window()

    def predict_one(self, x: Row) -> int:
        return self._nearest.one(self._reader.one(x))

    def predict_learn_many(self, X: Any, t: Any = None) -> Ints:
        rows = self._reader.many(X)
        if t is not None:
            seconds_of(t, len(rows))  # unused, but refused as by every method
        labels, done = np.empty(len(rows), dtype=np.int64), 0
        while done < len(rows):
            part = rows[done : done + self.window_size - len(self.buffer)]
            labels[done : done + len(part)] = self._predict(part)
            done += len(part)
            self.buffer += part
            if len(self.buffer) == self.window_size:
                self._close_window()
        return labels

    def predict_many(self, X: Any) -> Ints:
        rows, step = self._reader.many(X), _PREDICTED_AT_ONCE
        return np.concatenate([self._predict(rows[i : i + step]) for i in range(0, len(rows) or 1, step)])

    def _predict(self, rows: list[Packed]) -> Ints:
        if len(rows) < 16:  # building a matrix would cost more than it saves
            return np.array([self._nearest.one(row) for row in rows], dtype=np.int64)
        return self._nearest.many(self.space.points(Table(rows)))

    def _close_window(self) -> None:
        table, repository = Table(self.buffer), self.repository
        if not self.space.index:
            self.space = choose_space(self.scaling, table)
        space = self.space
        points, repository.summaries = space.adapt(table, repository.summaries, self.rng)
        division = divide(points, space, self, self.rng)
        nearest = self._nearest_giving(np.arange(len(repository.entries))).many(points)
        labels, changes = repository.update(
            points, division.labels, nearest, self.start, space, self, self.rng
        )
        self._report_overflow(table)
        account = Account(space, repository, changes, labels, self.start)
        drift = account.drift(self.lineage.windows[-1], self.drift_threshold) if self.start else None
        for event in account.events() + ([drift] if drift else []):
            self.report(event)
        self.lineage.add(account.window(drift))
        self.window_labels = labels
        self.window_summary = WindowSummary(
            monotonous=division.monotonous,
            subsets=division.n_subsets,
            micro_clusters=int(division.labels.max()) + 1,
            novel=len(changes.novel),
            outliers=changes.new_outliers,
            splits=len(changes.splits),
            merges=len(changes.merges),
            expired=len(changes.expired),
            returned=len(changes.returned),
        )
        for cluster in repository.forget(self.max_micro_clusters):
            self.report(Dormant(row=self.n_rows - 1, cluster=cluster))
        self.start, self.buffer = self.n_rows, []
        self._restore()

    def _report_overflow(self, table: Table) -> None:
        index, limit = self.space.index, self.space.max_keys
        if len(index) == limit and not self.overflowed:
            left_out = [key for key, n in table.frequencies().items() if n > 1 and key not in index]
            if left_out:
                self.overflowed = True
                reason = f"DCSTREAM keeps only the {limit:,} keys in most use, so others may follow"
                self.report(
                    SetAside(row=self.n_rows - 1, attribute=min(left_out, key=name_order), reason=reason)
                )

    def macro_clusters(self, n_clusters: int | None = None) -> dict[int, int]:
        """Each live micro-cluster's macro-cluster, which is named after its oldest member."""
        entries = self.repository.entries
        live = [place for place, entry in enumerate(entries) if entry.live]
        if not live:
            return {}
        summaries, ids = self.repository.summaries[live], self.repository.ids[live]
        centres = centres_of(summaries, self.space)
        weights = summaries.n * [entries[place].weight for place in live]
        ks = [n_clusters] if n_clusters else range(2, self.max_k + 1)
        rng = np.random.default_rng(self.macro_seed)  # its own, so that asking changes nothing
        tries = [
            best_kmeans(
                centres, ks, rng, spherical=self.space.spherical, weights=weights, radii=summaries.radius
            )
            for _ in range(_MACRO_STARTS)
        ]
        labels = max(tries, key=lambda result: result[1])[0]
        return {int(cluster): int(ids[labels == label].min()) for cluster, label in sorted(zip(ids, labels))}

    def clusters(self) -> dict[int, Cluster]:
        if self._clusters is None or self._clusters[0] != self.max_k:
            self._clusters = self.max_k, self._described()
        return dict(self._clusters[1])

    def _described(self) -> dict[int, Cluster]:
        space, summaries, groups = self.space, self.repository.summaries, self.macro_clusters()
        clusters = [
            Cluster(
                id=entry.id,
                share=self.lineage.windows[-1].sizes.get(entry.id, 0) / self.window_size,
                representative=describe.centre(space, summaries, place, brief=space.spherical),
                distinguishing=describe.traits(space, summaries, place),
                first_seen=entry.first_seen,
                last_seen=entry.last_seen,
                group=groups.get(entry.id, entry.id),
                dormant=entry.expired,
            )
            for place, entry in enumerate(self.repository.entries)
            if entry.id >= 0
        ]
        return {cluster.id: cluster for cluster in sorted(clusters, key=lambda cluster: cluster.id)}

    def micro_clusters(self) -> list[MicroCluster]:
        summaries = self.repository.summaries
        return [
            MicroCluster(
                id=entry.id,
                n=round(summaries.n[place]),
                center=describe.centre(self.space, summaries, place, brief=False),
                radius=float(radius),
                weight=entry.weight,
                expired=entry.expired,
            )
            for place, (entry, radius) in enumerate(zip(self.repository.entries, summaries.radius))
        ]
