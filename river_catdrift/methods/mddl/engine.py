"""Labelling each window by the last one's clusters (MDDL), testing it (CDD) and linking the two (CEA)."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...core.blocks import Block
from ...core.codebook import Codes
from ...core.counts import Labels, count_table, cross_table, incremental_entropy
from ...core.encoder import Encoder
from ...core.errors import RowError
from ...core.frames import as_rows
from ...core.memo import Memo
from ...core.state import stored
from ...core.values import Row
from ...evolution import (
    Born,
    Cluster,
    Dormant,
    Drift,
    DriftKind,
    Event,
    Evolved,
    Returned,
    ShareChange,
    Window,
)
from ...evolution.clusters import name_from
from ...evolution.traits import Representatives, representatives, traits
from ..coded import BufferedEngine, Ids
from ..kmodes import kmodes
from ..literal import joined
from ..matching import match
from .distance import distance_threshold, distribution_distance
from .measure import Measure

Recluster: TypeAlias = Callable[[list[dict[Hashable, Any]], int], Sequence[Any]]

_SMALL_CODEBOOK = 500


@stored("mddl")
class MDDLEngine(BufferedEngine):
    """The clusters are their member rows: the last window's, or for an empty cluster the last that it had."""

    def __init__(
        self,
        n_clusters: int,
        window_size: int,
        outlier_threshold: float,
        level: float,
        evolution_threshold: float,
        seed: int | None,
        recluster: Recluster | None,
        use_thresholds: bool,
    ) -> None:
        super().__init__(Encoder(literal=True))
        self.n_clusters, self.window_size = n_clusters, window_size
        self.outlier_threshold, self.level = outlier_threshold, level
        self.evolution_threshold, self.use_thresholds = evolution_threshold, use_thresholds
        self.recluster = recluster
        self.rng = np.random.default_rng(seed)
        self.members: Codes = np.empty((0, 0), np.int32)
        self.places: Labels = np.empty(0, np.intp)  # each member's cluster, as a place in `ids`
        self.ids: list[int] = []
        self.next_id = 0
        self.n_windows = 0
        self.shares = np.zeros(1)  # of the last window, the outliers' last
        self.window_labels: Ids = np.empty(0, np.int64)
        self.names: dict[int, str] = {}
        self.seen: dict[int, tuple[int, int]] = {}
        self._restore()

    def _restore(self) -> None:
        self._due = self.window_size
        n_codes = len(self.encoder.codebook)
        self._measure = Measure(self.members, self.places, len(self.ids), n_codes, self.use_thresholds)
        self._labels = [*self.ids, -1]
        self._row_labels: Memo[bytes, int] = Memo(min(self.window_size, 512))
        self._clusters: dict[int, Cluster] | None = None

    def thresholds(self) -> dict[int, float]:
        return dict(zip(self.ids, self._measure.thresholds.tolist()))

    def dissimilarities(self, x: Row) -> dict[int, float]:
        return dict(zip(self.ids, self._measure.dissimilarities(self.encoder.peek(x))))

    def _label_row(self, row: bytes) -> int:
        if (label := self._row_labels.get(row)) is None:
            label = self._row_labels.keep(row, self._labels[self._measure.place_row(row)])
        return label

    def _ids_of(self, places: Labels) -> Ids:
        return np.array(self._labels).take(places)

    def _label_codes(self, codes: Codes) -> Ids:
        return self._ids_of(self._measure.place(codes))

    def _learn_block(self, block: Block) -> Ids:
        window = block[: self.window_size]
        places = self._measure.place(window.codes)
        predicted = self._ids_of(places)
        self._close(window, places)
        return predicted

    def start_from(self, X: Any, labels: Sequence[Any]) -> None:
        rows = as_rows(X)
        if self.n_rows:
            raise ValueError("start_from needs a model that has learned nothing yet; use clone() for one")
        if not rows or len(rows) != len(labels):
            raise RowError(f"start_from needs rows and one label for each, not {len(rows)} and {len(labels)}")
        self._checked(rows)
        given, places = _numbered(labels, len(rows))
        encoded = [self.encoder.take(x) for x in rows]
        own_ids = all(type(label) is int and label >= 0 for label in given)
        window = Block.from_rows(encoded, len(self.encoder.slots))
        self._close(window, np.full(len(rows), -1), places, given if own_ids else None)

    def _close(
        self, window: Block, places: Labels, given: Labels | None = None, ids: list[int] | None = None
    ) -> None:
        start, last_row = self.n_done, self.n_done + len(window) - 1
        shares = _shares(places, len(self.ids))
        distance = distribution_distance(self.shares, shares)
        anew = not self.ids or shares[-1] > self.outlier_threshold
        kind: DriftKind | None = None
        if self.ids and (anew or distance > distance_threshold(self.level, len(self.ids))):
            kind = "outliers" if anew else "shares"
        if anew and given is None and self.recluster is not None:  # first, so that its error changes nothing
            given = _numbered(
                self.recluster(self.encoder.rows(np.asarray(window.tokens)), self.n_windows), len(window)
            )[1]
        events: list[Event] = []
        if kind:
            moves = self._moves(shares)
            events.append(Drift(row=last_row, onset=start, kind=kind, shares=moves, magnitude=distance))

        n_old = len(self.places)
        rows = joined(self.encoder, self.members, window)
        if anew:
            new = (
                given
                if given is not None
                else kmodes(rows[n_old:], self.encoder.codebook, self.n_clusters, self.rng)
            )
            events += self._replace_clusters(rows, places, new, last_row, ids)
            places, shares = new, _shares(new, len(self.ids))
        else:
            for id, before, after in zip(self.ids, self.shares.tolist(), shares.tolist()):
                if bool(before) != bool(after):
                    events.append(
                        (Returned if after else Dormant)(row=last_row, cluster=id, name=self.names[id])
                    )
            self._keep(rows, np.concatenate([np.where(shares.take(self.places), -1, self.places), places]))

        self.shares, self.window_labels = shares, self._ids_of(places)
        self.n_done, self.n_windows = last_row + 1, self.n_windows + 1
        self._record(start, places, kind, anew, events)

    def _moves(self, shares: NDArray[np.float64]) -> tuple[ShareChange, ...]:
        moves = [
            ShareChange(id, before, after, self.names.get(id, ""))
            for id, before, after in zip([*self.ids, -1], self.shares.tolist(), shares.tolist())
            if before != after
        ]
        return tuple(sorted(moves, key=lambda move: -abs(move.after - move.before))[:5])

    def _keep(self, rows: Codes, places: Labels) -> None:
        kept = (places >= 0).nonzero()[0]
        self.members, self.places = rows.take(kept, axis=0), places[kept]
        self._restore()

    def _replace_clusters(
        self, rows: Codes, labelled: Labels, new: Labels, row: int, ids: list[int] | None
    ) -> list[Event]:
        codebook, n_old = self.encoder.codebook, len(self.places)
        old_ids, old_sizes, old_names = self.ids, self._measure.sizes, self.names
        was_active = [id for id, share in zip(old_ids, self.shares) if share]
        old_counts = count_table(rows[:n_old], self.places, len(old_ids), len(codebook))
        shared = cross_table(labelled, new, len(old_ids), new.max() + 1)
        # A cluster that is mostly rows which its predecessor refused is something else.
        shared[3 * shared < np.bincount(new[new >= 0])] = 0
        self.ids = ids or []
        for old in [] if ids else match(shared).tolist():
            self.ids.append(old_ids[old] if old >= 0 else self.next_id)
            self.next_id += old < 0
        self.next_id = max(self.next_id, max(self.ids) + 1)
        self._keep(rows[n_old:], new)
        counts, sizes = self._measure.counts, self._measure.sizes
        self.names = dict(zip(self.ids, map(name_from, traits(counts, sizes, codebook))))
        self.seen = {id: self.seen[id] for id in self.ids if id in self.seen}

        events: list[Event] = [
            Dormant(row=row, cluster=id, name=old_names[id]) for id in was_active if id not in self.ids
        ]
        for id in self.ids:
            if id not in was_active:
                events.append((Returned if id in old_ids else Born)(row=row, cluster=id, name=self.names[id]))
        distances = incremental_entropy(old_counts, old_sizes, counts, sizes, len(codebook.attributes))
        for old, place in np.argwhere(distances <= self.evolution_threshold + 1e-9).tolist():
            id, distance = self.ids[place], float(distances[old, place])
            events.append(
                Evolved(row=row, parent=old_ids[old], cluster=id, name=self.names[id], distance=distance)
            )
        return events

    def _record(
        self, start: int, places: Labels, kind: DriftKind | None, anew: bool, events: list[Event]
    ) -> None:
        active, measure = self.shares[:-1].nonzero()[0], self._measure
        ids, sizes = [self.ids[place] for place in active.tolist()], measure.sizes.take(active)
        lasts = np.zeros(len(self.shares), np.intp)
        np.maximum.at(lasts, places, np.arange(start, self.n_done))
        for id, place in zip(ids, active.tolist()):
            first = self.seen[id][0] if id in self.seen else start + int((places == place).argmax())
            self.seen[id] = first, lasts.item(place)
        typical = Representatives(ids, measure.counts.take(active, axis=0), sizes, self.encoder.codebook)
        window = Window(
            start=start,
            end=self.n_done,
            sizes=dict(zip(ids, sizes.tolist())),
            outliers=len(places) - sum(sizes.tolist()),
            # A codebook of many values would outweigh the rows that it stands in for.
            representatives=typical if len(typical.codebook) < _SMALL_CODEBOOK else dict(typical),
            drift=kind,
            reclustered=anew,
            links=tuple(event for event in events if isinstance(event, Evolved)),
        )
        self.lineage.add(window)
        self.report(*events)

    def clusters(self) -> dict[int, Cluster]:
        if self._clusters is None:
            tables = self._measure.counts, self._measure.sizes, self.encoder.codebook
            described, typical = traits(*tables), dict(zip(self.ids, representatives(*tables)))
            typical.update(self.lineage.windows[-1].representatives if self.ids else {})
            self._clusters = {
                id: Cluster(
                    id=id,
                    share=float(self.shares[place]),
                    representative=dict(typical[id]),
                    distinguishing=described[place],
                    first_seen=self.seen[id][0],
                    last_seen=self.seen[id][1],
                    group=id,
                    dormant=not self.shares[place],
                )
                for id, place in sorted(zip(self.ids, range(len(self.ids))))
            }
        return dict(self._clusters)


def _shares(places: Labels, n_clusters: int) -> NDArray[np.float64]:
    outliers, *sizes = np.bincount(places + 1, None, n_clusters + 1).tolist()
    return np.array([size / len(places) for size in (*sizes, outliers)])


def _numbered(labels: Sequence[Any], n_rows: int) -> tuple[list[Any], Labels]:
    """The distinct labels in order of appearance, and each row's place among them. -1 marks an outlier."""
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
    distinct = [label for label in dict.fromkeys(plain) if label != -1]
    if len(plain) != n_rows or not distinct:
        raise ValueError(
            f"expected {n_rows} labels that are not all -1, and got {len(plain)} for {len(distinct)} clusters"
        )
    places = {label: place for place, label in enumerate(distinct)}
    return distinct, np.array([places.get(label, -1) for label in plain])
