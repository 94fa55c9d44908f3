"""The clusters' ids and lives: births, splits, merges, dormancy, and the windows of the lineage."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Floats, Labels
from ....core.state import stored
from ....evolution import Born, Cluster, Dormant, DriftKind, Event, Evolved, Merged, Returned, Split, Window
from ...matching import match
from .. import parameters as p
from .fit import Fit
from .visits import Visits

_SHARE_ROWS = 400  # a cluster's share is of about this many last rows
_RETURN_ROWS = 3
_ROOMY = p.MOST_STATES - 16
_DORMANT_ROWS = 200  # no cluster is dormant before it has been away this long


def window_rows(n_rows: int) -> int:
    """Windows start short, so that a short stream has a history too. On a long one, they spare the time."""
    return min(n_rows // 12, max(p.WINDOW, n_rows // 64), 4 * p.WINDOW)


@stored("roster")
class Roster:
    """Arrays are by lane of the current fit."""

    def __init__(self) -> None:
        self.next_id = 0
        self.first_seen: NDArray[np.int64] = np.zeros(1, np.int64)
        self.last_seen: NDArray[np.int64] = np.zeros(1, np.int64)  # may lack the open window's rows
        self.rates: Floats = np.zeros(1)  # each lane's share when it last had rows
        self.dormant: NDArray[np.bool_] = np.zeros(1, bool)
        self.recent: Floats = np.zeros(1)  # fading counts, from before the open window
        self.window_start = 0
        self.window_lanes: list[NDArray[Any]] = []
        self.window_drift: DriftKind | None = None
        self.window_links: list[Evolved] = []

    def succeed(
        self, old: Fit, new: Fit, kept: Floats, moved: Floats, lanes: Labels, row: int
    ) -> list[Event]:
        """Give the new fit its ids.

        `kept` counts the rows that the old clusters were fitted to, by old and new cluster, and `moved` counts
        all rows by old and new lane. `lanes` are the latest rows' under the new fit.
        """
        old_ids, joined = old.ids, moved.sum(axis=0)
        parts = kept / (kept.sum(axis=1, keepdims=True) + 1e-9)
        # An id follows the rows that it was given to most, so where clusters merge, the best known one lives on.
        olds = match(kept * (parts >= np.minimum(parts.max(axis=1, keepdims=True, initial=0), p.HEIR)))
        fresh = np.flatnonzero(olds < 0)
        new.ids = np.where(
            olds < 0, self.next_id + np.cumsum(olds < 0) - 1, np.array([*old_ids, 0])[olds]
        ).tolist()
        self.next_id += len(fresh)
        # A cluster that is mostly new rows is a birth, even if it took a few from another.
        parents = {
            lane: int(kept[:, lane].argmax())
            for lane in fresh.tolist()
            if 3 * kept[:, lane].sum() > joined[lane]
        }
        sources = np.append(olds, -1)
        sources[list(parents)] = list(parents.values())
        born = sources < 0
        self.first_seen = np.where(np.append(olds, -1) < 0, row, self.first_seen[sources])
        self.last_seen = np.where(born, row, self._last_seen(self.open_lanes())[sources])
        self.rates, self.dormant = np.where(born, 0, self.rates[sources]), self.dormant[sources] & ~born
        rows = np.arange(row + 1 - len(lanes), row + 1)
        np.minimum.at(self.first_seen, lanes, np.where(np.isin(lanes, fresh), rows, row))
        np.maximum.at(self.last_seen, lanes, rows)
        self.first_seen = np.minimum(self.first_seen, self.last_seen)
        heirs_of = np.where(moved.any(axis=1), moved.argmax(axis=1), len(new.ids))
        window = heirs_of[self.open_lanes()]
        n_known = min(len(window), len(lanes))
        window[len(window) - n_known :] = lanes[len(lanes) - n_known :]
        self.window_lanes = [window.astype(np.uint8)]
        self.recent = np.einsum("o,on->n", self.recent / (moved.sum(axis=1) + 1e-9), moved)

        events: list[Event] = [
            Born(row=row, cluster=new.ids[i], name=new.names[i]) for i in fresh.tolist() if i not in parents
        ]
        for parent in sorted(set(parents.values())):
            into = [new.ids[lane] for lane in range(len(olds)) if sources[lane] == parent]
            events.append(Split(row=row, cluster=old_ids[parent], name=old.names[parent], into=tuple(into)))
        gone = [lane for lane in range(len(old_ids)) if lane not in olds]
        heirs = {lane: int(kept[lane].argmax()) for lane in gone if kept[lane].any()}
        for heir in sorted(set(heirs.values())):
            merged = [
                old_ids[lane]
                for lane in range(len(old_ids))
                if heirs.get(lane) == heir or lane == sources[heir]
            ]
            events.append(Merged(row=row, cluster=new.ids[heir], name=new.names[heir], sources=tuple(merged)))
        for before, after in [*((parent, lane) for lane, parent in parents.items()), *heirs.items()]:
            distance = 1 - float(kept[before, after] / kept[before].sum())
            self.window_links.append(
                Evolved(row=row, parent=old_ids[before], cluster=new.ids[after], distance=distance)
            )
        return events

    def seen_since(self, fit: Fit, row: int) -> list[int]:
        """The clusters that had no rows before `row`."""
        return [id for id, first in zip(fit.ids, self.first_seen.tolist()) if first >= row]

    def to_forget(self, lifetimes: NDArray[Any]) -> Labels:
        """The dormant lanes that must make room: those that had the fewest rows for the time they have been away."""
        last_seen = self._last_seen(self.open_lanes())
        worth = lifetimes[:-1] / (last_seen.max() - last_seen[:-1] + 1)
        lanes = np.argsort(worth, kind="stable")
        return lanes[self.dormant[lanes]][: max(len(worth) - _ROOMY, 0)]

    def open_lanes(self) -> Labels:
        """The lanes of the open window's rows, up to the end of the last block."""
        return np.concatenate(self.window_lanes, dtype=np.intp) if self.window_lanes else np.empty(0, np.intp)

    def _last_seen(self, open_lanes: Labels) -> NDArray[np.int64]:
        last_seen, start = self.last_seen.copy(), self.window_start
        np.maximum.at(last_seen, open_lanes, np.arange(start, start + len(open_lanes)))
        return last_seen

    def welcome(self, fit: Fit, sizes: list[int], row: int) -> list[Event]:
        """Wake the dormant clusters that have rows in a block which ends at `row`."""
        events: list[Event] = []
        for lane in self.dormant.nonzero()[0].tolist():
            if sizes[lane] >= _RETURN_ROWS:
                self.dormant[lane] = False
                events.append(Returned(row=row, cluster=fit.ids[lane], name=fit.names[lane]))
        return events

    def window(self, fit: Fit, counts: list[int]) -> Window:
        """The open window, if it had these counts by lane."""
        return Window(
            start=self.window_start,
            end=self.window_start + sum(counts),
            sizes={id: size for id, size in sorted(zip(fit.ids, counts)) if size},
            outliers=counts[-1],
            representatives=fit.representatives,
            drift=self.window_drift,
            links=tuple(self.window_links),
        )

    def close_window(self, fit: Fit, end: int, row: int, visit_rows: Floats) -> tuple[Window, list[Dormant]]:
        """End the open window before the row `end`. The rows from there to `row` start the next one."""
        lanes, n_rows = self.open_lanes(), end - self.window_start
        counts = np.bincount(lanes[:n_rows], minlength=fit.n_lanes)
        self.last_seen, self.recent = self._last_seen(lanes), self._faded(n_rows) + counts
        window = self.window(fit, sizes := counts.tolist())
        self.window_start, self.window_lanes = end, [lanes[n_rows:].astype(np.uint8)] if end <= row else []
        self.window_drift, self.window_links = None, []
        return window, self._retire(fit, sizes, row, visit_rows)

    def _retire(self, fit: Fit, sizes: list[int], row: int, visit_rows: Floats) -> list[Dormant]:
        """Note a window's sizes, and let the clusters go dormant that have been away for too long."""
        rates, events, n_rows = self.rates.tolist(), [], max(sum(sizes), p.WINDOW)
        for lane, (seen, dormant) in enumerate(zip(self.last_seen.tolist()[:-1], self.dormant.tolist())):
            if sizes[lane]:
                rates[lane] = max(sizes[lane] / n_rows, rates[lane] / 2)
            if (
                (away := row - seen) > _DORMANT_ROWS
                and not dormant
                and away * max(rates[lane], 1 / p.WINDOW) > p.MISSED_VISITS * visit_rows[lane]
            ):
                self.dormant[lane] = True
                events.append(Dormant(row=row, cluster=fit.ids[lane], name=fit.names[lane]))
        self.rates = np.array(rates)
        return events

    def _faded(self, n_rows: int) -> Floats:
        return self.recent * math.exp(-n_rows / _SHARE_ROWS)

    def clusters(
        self, fit: Fit, groups: list[int], visits: Visits, latest: NDArray[np.uint8]
    ) -> dict[int, Cluster]:
        """`latest` are the lanes of the rows that haven't been added to the window yet."""
        lanes = np.concatenate([self.open_lanes(), latest])
        dormant = self.dormant & (np.bincount(latest, minlength=fit.n_lanes) < _RETURN_ROWS)
        recent = self._faded(len(lanes)) + np.bincount(lanes, minlength=fit.n_lanes)
        shares = (recent * ~dormant / max(recent.sum(), 1e-9)).tolist()
        last_seen = self._last_seen(lanes)
        return {
            id: Cluster(
                id=id,
                share=shares[lane],
                representative=dict(fit.typical_rows[lane]),
                distinguishing=fit.traits[lane],
                first_seen=int(self.first_seen[lane]),
                last_seen=int(last_seen[lane]),
                group=groups[lane],
                dormant=bool(dormant[lane]),
                usual_rows=visits.usual_rows(lane),
                usual_seconds=visits.usual_seconds(lane),
                usual_hours=visits.usual_hours(lane),
            )
            for id, lane in sorted(zip(fit.ids, range(len(fit.ids))))
        }
