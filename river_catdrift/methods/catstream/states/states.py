"""The clustering half of the default method, as the engine and the watch see it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import Block
from ....core.codebook import Codes
from ....core.counts import Floats, Labels
from ....core.encoder import Encoder
from ....core.state import stored
from ....core.tokens import Tokens
from ....evolution import Cluster, DriftKind, Event, SetAside, Window
from ...coded import Ids
from .core import core_of, rebuild
from .fit import Fit
from .fitter import Fitter
from .labeller import BLOCK, Labeller
from .memory import MAX_PERIODS
from .recent import MAX_RUNS
from .regimes import Regimes
from .roster import WINDOW, Roster
from .schedule import WARM_UP, Schedule
from .schema import Kind
from .strain import Strain

_FEWEST_ROWS = 16  # between two reviews
_SMALL_MODEL = 500  # costs
_MAX_STRANGERS = 256
_MAX_UNSETTLED_CELLS = 500_000
_MISFITS = 1 / 16  # more of the rows than this make a refit urgent
_SAME_LABELS = 0.98
_MAX_ONSETS = 100
_FAR = 64  # rows


@stored("states")
class States:
    """Labels and stores rows by a fit that stays fixed until `review` or `refit_for` makes a new one.

    Attributes
    ----------
    due
        The value of `n_rows` at which `review` must be called.
    events, windows
        What has happened, and the lineage windows that were closed. The engine takes them away.
    is_untidy
        Whether the engine should call `tidy`.
    """

    def __init__(self, encoder: Encoder, types: Mapping[Hashable, Kind]) -> None:
        self.encoder = encoder
        self.fitter, self.roster, self.regimes, self.schedule = Fitter(types), Roster(), Regimes(), Schedule()
        self.fit = Fit(encoder.codebook, np.zeros((0, 2)), np.zeros(0), np.zeros((1, 2)))
        self.labeller, self.strain = Labeller(self.fit), Strain(self.fit, np.zeros((0, 1)))
        self.n_rows, self.due, self.is_untidy = 0, WARM_UP, False
        self.events: list[Event] = []
        self.windows: list[Window] = []
        self.waiting: list[bytes] = []  # the last rows of the open block, if they came one by one
        self.block: Labels = np.empty(0, np.intp)  # the lanes of its other rows
        self.block_end = BLOCK
        self.stretch: Labels = np.zeros(1, np.intp)  # the lanes' sizes since the last change
        self.onsets: list[int] = []  # of the last changes
        self.n_changes = 0
        self.stickiness = 1.0  # how many labels say as much as an independent one would
        self._restore()

    def _restore(self) -> None:
        self._groups: list[int] | None = None
        self._clusters: dict[int, Cluster] | None = None

    def core(self) -> dict[str, Any]:
        """What is known of the clusters, as plain data that doesn't depend on the method."""
        self._take_waiting()
        return core_of(self.fitter, self.encoder, self.clusters(), self.fit.ids) | {
            "next_id": self.roster.next_id,
            "onsets": self.onsets,
            "n_sampled": self.schedule.last,
        }

    @classmethod
    def from_core(
        cls, core: dict[str, Any], encoder: Encoder, types: Mapping[Hashable, Kind], n_rows: int
    ) -> States:
        """Fit the same clusters again. The encoder has slots and spellings, and gets its codebook here."""
        self = cls(encoder, types)
        self.n_rows, self.onsets, self.n_changes = n_rows, list(core["onsets"]), len(core["onsets"])
        self.roster.window_start = n_rows
        fit = rebuild(core, self.fitter, encoder, self.fit, self.roster, self.n_changes)
        if fit is None:
            self.roster.window_start = 0 if n_rows < WARM_UP else n_rows
            self.block = np.zeros(n_rows - self.roster.window_start, np.intp)
            self.due = self.schedule.next = max(WARM_UP, n_rows + 1)
            self.block_end = n_rows + BLOCK
            return self
        self.schedule.refitted(n_rows, changed=True, finished=True)
        self.schedule.last = core["n_sampled"]
        self.regimes.counts, self.regimes.observed = (
            np.zeros((1, fit.n_lanes)),
            np.ones((1, fit.n_lanes), bool),
        )
        self.stretch = np.bincount(
            self._adopt(fit, fit.costs_of(self.fitter.recent.codes)), None, fit.n_lanes
        )
        self._plan()
        return self

    @property
    def set_aside(self) -> dict[Hashable, str]:
        return dict(self.fitter.schema.set_aside)

    def label_row(self, row: bytes) -> int:
        return self.labeller.of_row(row)

    def label_many(self, codes: Codes) -> Ids:
        costs = self.fit.costs_of(codes)
        return self.labeller.of_rows(costs, costs.argmin(axis=1))

    def outlier_score(self, row: bytes) -> float:
        return self.fit.outlier_score(row) if self.fit.ids else 0.0

    def clusters(self) -> dict[int, Cluster]:
        if self._clusters is None:
            self._groups = self._groups or (self.regimes.groups(self.fit.ids) if self.fit.ids else [])
            self._clusters = self.roster.clusters(self.fit, self._groups)
        return dict(self._clusters)

    def open_window(self) -> Window | None:
        if not self.fit.ids or self.n_rows == self.roster.window_start:
            return None
        waiting = np.array([self.fit.verdict(row)[0] for row in self.waiting], np.intp)
        lanes = np.concatenate([self.roster.open_lanes(), self.block, waiting])
        return self.roster.window(self.fit, np.bincount(lanes, minlength=self.fit.n_lanes).tolist())

    def born_since(self, row: int) -> list[int]:
        """The clusters that had no rows before `row`."""
        return self.roster.seen_since(self.fit, row)

    def learn_row(self, row: bytes, t: float) -> None:
        self.waiting.append(row)
        self.n_rows += 1
        if self.n_rows == self.block_end:
            self._end_block()

    def learn_block(self, block: Block, costs: NDArray[Any], times: Floats) -> Ids:
        """Learn rows with these `costs_of`, up to `due` at most, and return the labels that they had before."""
        self._take_waiting()
        lanes, labels, done = costs.argmin(axis=1), np.empty(len(block), np.int64), 0
        self.fitter.recent.add(Block(block.tokens, block.codes.copy()), lanes)  # a copy lets go of the batch
        while done < len(block):
            part = slice(done, min(done + self.block_end - self.n_rows, len(block)))
            labels[part] = self.labeller.of_rows(costs[part], lanes[part])
            self._count(block.codes[part], costs[part], lanes[part])
            self.n_rows, done = self.n_rows + part.stop - done, part.stop
            if self.n_rows == self.block_end:
                self._end_block()
        return labels

    def review(self) -> None:
        """Close the lineage window and refit, if it is time to."""
        self._end_block()
        misfits = self.roster.open_lanes()[-BLOCK:] == len(self.fit.ids)
        if self.fit.ids and self.roster.is_window_full(self.n_rows):
            self._close_window(self.n_rows)
        if not self.fit.ids or self.schedule.is_due(self.n_rows, urgent=misfits.sum() > _MISFITS * BLOCK):
            self._refit()
        elif self.strain.n_strangers > _MAX_STRANGERS:
            self.is_untidy = True
        # Wide rows are costly to copy, and narrow ones belong to small devices that must stay small.
        width = len(self.encoder.slots)
        self.fitter.recent.trim(width, min(3 * width**2, _MAX_UNSETTLED_CELLS // (width + 1), MAX_RUNS))
        self._plan()

    def refit_for(self, onset: int, suspect: Hashable = None) -> None:
        """Refit now, if that is affordable, since the rows from `onset` on may hold something new.

        `suspect` is an attribute that has moved, if one is known.
        """
        if not self.fit.ids or self.schedule.last == self.n_rows:
            return
        self._end_block()
        misfits = self._lanes_since(onset) == len(self.fit.ids)
        if self.schedule.can_afford(self.n_rows, urgent=misfits.sum() > _MISFITS * len(misfits)):
            self._refit(self.n_rows - onset, suspect)
            self._plan()

    def on_change(self, onset: int, kind: DriftKind) -> None:
        """A drift has been told, which began at the row `onset`."""
        if not self.fit.ids:
            self.roster.window_drift = kind
            return
        self._end_block()
        if onset > self.roster.window_start:
            self._close_window(onset)
        self.roster.window_drift = kind
        self.onsets, self.n_changes = [*self.onsets, onset][-_MAX_ONSETS:], self.n_changes + 1
        after = np.bincount(self._lanes_since(onset), minlength=self.fit.n_lanes)
        self.regimes.change(np.maximum(self.stretch - after, 0), after, onset)
        self.stretch, self.roster.recent = after, after.astype(float)
        self.labeller.follow(after * min(1, BLOCK / max(after.sum(), 1)))
        # The rows on both sides of a shift help to tell clusters apart, until there have been enough shifts.
        of_content = kind not in ("shares", "vanished_cluster", "timing")
        if of_content or len(self.fitter.memory.periods) < MAX_PERIODS:
            is_small = self.fit.costs.size < _SMALL_MODEL
            self.schedule.drifted(self.n_rows, of_content=of_content, is_small=is_small)
        self.due = min(self.due, max(self.schedule.next, self.n_rows + _FEWEST_ROWS))
        self._restore()

    def tidy(self, in_use: Tokens) -> None:
        """Free the encoder's idle slots, and the spellings that neither stored rows nor those `in_use` need."""
        self.fitter.tidy(self.encoder, in_use)
        self.is_untidy, self.strain.n_strangers = False, 0

    def _take_waiting(self) -> None:
        if self.waiting:
            rows, self.waiting = Block.from_rows(self.waiting, len(self.encoder.slots)), []
            costs = self.fit.costs_of(rows.codes)
            lanes = costs.argmin(axis=1)
            self.fitter.recent.add(rows, lanes)
            self._count(rows.codes, costs, lanes)

    def _count(self, codes: Codes, costs: NDArray[Any], lanes: Labels) -> None:
        self.block = np.concatenate([self.block, lanes])
        self.strain.add(codes, costs, lanes)

    def _end_block(self) -> None:
        self._take_waiting()
        lanes, self.block = self.block, self.block[:0]
        self.block_end, self._clusters = self.n_rows + BLOCK, None
        sizes = np.bincount(lanes, minlength=self.fit.n_lanes)
        self.roster.window_lanes.append(lanes.astype(np.uint8))
        self.events += self.roster.welcome(self.fit, sizes.tolist(), self.n_rows - 1)
        self.stretch = self.stretch + sizes
        self.schedule.strain = max(0, self.schedule.strain + self.strain.end_block(sizes))
        self.strain.n_strangers += len(lanes) * len(self.fit.codebook.on_trial) // 2
        if len(lanes) == BLOCK:
            self.labeller.follow(sizes)

    def _plan(self) -> None:
        """Reviews come a lineage window apart, in whole blocks, or else when a refit is due."""
        n_blocks = -(-min(self.n_rows // 12, WINDOW) // BLOCK)
        self.due = self.n_rows + BLOCK * n_blocks
        if self.schedule.next > self.n_rows:
            self.due = min(self.due, max(self.schedule.next, self.n_rows + _FEWEST_ROWS))

    def _lanes_since(self, row: int) -> NDArray[Any]:
        """As far back as rows are stored."""
        recent = self.fitter.recent
        recent.settle(len(self.encoder.slots))
        return recent.lanes[recent.last(self.n_rows - row)]

    def _close_window(self, end: int) -> None:
        self.regimes.note(self.stretch)
        window, events = self.roster.close_window(self.fit, end, self.n_rows - 1, self.stickiness)
        self.windows.append(window)
        self.events += events
        self._restore()

    def _refit(self, n_changed: int = 0, suspect: Hashable = None) -> None:
        """Fit a new model. The last `n_changed` rows came after a change that is still to be told."""
        old, recent, row = self.fit, self.fitter.recent, self.n_rows - 1
        ages = [self.n_rows - onset for onset in self.onsets] + [n_changed] * bool(n_changed)
        n_fresh, period = self.n_rows - self.schedule.last, self.n_changes + bool(n_changed)
        forget = self.roster.to_forget(self.fitter.memory.lifetimes(old.n_lanes))
        refit = self.fitter.refit(self.encoder, old, n_fresh, ages, period, forget, suspect)
        fit = refit.fit
        for name, reason in self.fitter.schema.set_aside.items():
            if not old.codebook.skips(name):
                self.events.append(SetAside(row=row, attribute=name, reason=reason))
        places, moved = recent.last(), refit.settled + refit.fresh
        latest = recent.lanes[places]
        self.events += self.roster.succeed(old, fit, refit.settled[:-1, :-1], moved.sum(axis=0), latest, row)
        self.regimes.carry_over(moved)
        calm = self._adopt(fit, refit.costs)
        # If the labels are as they were, the stretch keeps its longer past.
        if fit.ids != old.ids or np.mean(refit.old_lanes[places[-len(calm) :]] == calm) < _SAME_LABELS:
            self.stretch = np.bincount(calm, minlength=fit.n_lanes)
        self.roster.recent = np.bincount(calm[-WINDOW:], minlength=fit.n_lanes).astype(float)
        changed = set(fit.ids) != set(old.ids) or fit.codebook.set_aside != old.codebook.set_aside
        self.schedule.refitted(self.n_rows, changed, refit.finished)
        self.is_untidy = True

    def _adopt(self, fit: Fit, costs: NDArray[Any]) -> NDArray[Any]:
        """Go on with a new fit, by which the latest rows have `costs`. Returns the lanes since the last change."""
        self.fit, self.labeller, self.strain = fit, Labeller(fit), Strain(fit, costs)
        lanes, calm = self._lanes_since(0), self._lanes_since(self.onsets[-1] if self.onsets else 0)
        near, far = (np.count_nonzero(lanes[lag:] != lanes[:-lag]) + 1 for lag in (1, _FAR))
        self.stickiness = max(2 * far / near - 1, 1.0)
        self.labeller.follow(np.bincount(calm[-BLOCK:], minlength=fit.n_lanes))
        self.block_end = self.n_rows + BLOCK
        self._restore()
        return calm
