"""What the default method knows, and how that changes at a refit, at a drift and at the end of a window."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

import numpy as np

from ...core.codebook import Codes
from ...core.counts import Labels
from ...core.encoder import Encoder
from ...core.values import Row
from ...evolution import Cluster, SetAside
from ..coded import CodedEngine, Ids
from .alarms import Change
from .announce import announce
from .explain import Mixes
from .fit import Fit
from .fitter import Fitter
from .labeller import Labeller
from .memory import MAX_PERIODS
from .monitor import Monitor
from .regimes import Regimes
from .roster import WINDOW, Roster
from .schedule import WARM_UP, Schedule
from .schema import Kind
from .share_shift import STEP
from .tallies import BLOCK

_SMALL_MODEL = 500  # costs


class Learner(CodedEngine):
    """The model's parts, kept in step with each other. `CatStreamEngine` decides when each change is due."""

    def __init__(self, types: Mapping[Hashable, Kind]) -> None:
        categories = [name for name in types if types[name] == "category"]
        super().__init__(Encoder(literal=False, categories=categories))
        self.fitter, self.roster, self.regimes, self.schedule = Fitter(types), Roster(), Regimes(), Schedule()
        self.fit = Fit(self.encoder.codebook, np.zeros((0, 2)), np.zeros(0), np.zeros((1, 2)))
        self.labeller, self.monitor = Labeller(self.fit), Monitor(self.fit)
        self.stepped: list[int] = []  # the lanes of the waiting rows whose step has been tested
        self.block: list[tuple[Codes, Labels]] = []  # the rows learned since the last block ended
        self.block_end = WARM_UP
        self.tidied_at = 0
        self.n_strangers = 0  # values outside the codebook since then
        self._restore()

    def _restore(self) -> None:
        self._due = len(self.stepped) + STEP if self.n_done else WARM_UP
        self._recent = self.fitter.recent
        self._groups: list[int] | None = None
        self._clusters: dict[int, Cluster] | None = None

    def predict_one(self, x: Row) -> int:
        return self.labeller.of_row(self.encoder.peek(x))

    def _label_row(self, row: bytes) -> int:
        return self.labeller.of_row(row)

    def _label_codes(self, codes: Codes) -> Ids:
        costs = self.fit.costs_of(codes)
        return self.labeller.of_rows(costs, costs.argmin(axis=1))

    def score_one(self, x: Row) -> float:
        row = self.encoder.peek(x)
        return self.fit.outlier_score(row) if self.n_done else 0.0

    def clusters(self) -> dict[int, Cluster]:
        if self._clusters is None:
            self._groups = self._groups or (self.regimes.groups(self.fit.ids) if self.n_done else [])
            self._clusters = self.roster.clusters(self.fit, self._groups)
        return dict(self._clusters)

    def _close_window(self, end: int) -> None:
        window, events = self.roster.close_window(
            self.fit, end, self.n_done - 1, self.monitor.shares.inflation
        )
        self.lineage.add(window)
        self.report(*events)
        self._groups = None

    def _close_block(self) -> None:
        self.roster.window_lanes += [lanes.astype(np.uint8) for _, lanes in self.block]
        self.block = []

    def _on_change(self, change: Change | None) -> bool:
        if change is None:
            return False
        if self.block:
            lanes = np.concatenate([lanes for _, lanes in self.block])
            sizes = np.bincount(lanes, minlength=self.fit.n_lanes).tolist()
            self.report(*self.roster.welcome(self.fit, sizes, self.n_done - 1))
            self._close_block()
        if change.of_content and self.schedule.can_afford(self.n_done, urgent=change.kind != "attribute"):
            next_id, suspect = self.roster.next_id, change.values[0].attribute if change.values else None
            self._refit(change.n_after, suspect)
            if self.fitter.sees_no_change(self.encoder, suspect, change.n_rows):
                return True
            lanes = self._recent.lanes[self._recent.last(change.n_rows)]
            change.mixes = Mixes.of(lanes, change.n_after, self.fit)
            if change.kind == "new_cluster" and self.roster.next_id == next_id and not change.mixes.after[-1]:
                change.kind = "attribute"
        # The rows on both sides of a shift help to tell clusters apart, until there have been enough shifts.
        if change.of_content or len(self.fitter.memory.periods) < MAX_PERIODS:
            self.schedule.drifted(
                self.n_done, of_content=change.of_content, is_small=self.fit.costs.size < _SMALL_MODEL
            )
        self._announce(change)
        return True

    def _announce(self, change: Change) -> None:
        onset, roster = self.n_done - change.n_after, self.roster
        newborn = roster.seen_since(self.fit, onset - STEP)
        drift = announce(change, self.n_done - 1, self.fit, newborn, self.monitor.shares.counts, self.regimes)
        if onset > roster.window_start:
            self._close_window(onset)
        roster.recent = change.mixes.after.astype(float)
        self.labeller.follow(roster.recent * min(1, BLOCK / change.mixes.n_after))
        self.monitor.restart(self.n_done)
        self._groups = self._clusters = None
        self._start_block()
        if drift:
            roster.window_drift = drift.kind
            self.report(drift)

    def _start_block(self) -> None:
        self.block_end = min(self.n_done + BLOCK, max(self.schedule.next, self.n_done + STEP))

    def _tidy(self) -> None:
        self.fitter.tidy(self.encoder)
        self.tidied_at, self.n_strangers = self.n_done, 0

    def _refit(self, n_changed: int = 0, suspect: Hashable = None) -> None:
        """Fit a new model. The last `n_changed` rows came after a change that is still to be announced."""
        old, recent, row = self.fit, self._recent, self.n_done - 1
        ages = [self.n_done - drift.onset for drift in self.drifts] + [n_changed] * bool(n_changed)
        n_fresh, period = self.n_done - self.schedule.last, self.n_drifts + bool(n_changed)
        forget = self.roster.to_forget(self.fitter.memory.lifetimes(old.n_lanes))
        refit = self.fitter.refit(self.encoder, old, n_fresh, ages, period, forget, suspect)
        self.fit = fit = refit.fit
        for name, reason in self.fitter.schema.set_aside.items():
            if not old.codebook.skips(name):
                self.report(SetAside(row=row, attribute=name, reason=reason))
        latest, moved = recent.lanes[recent.last()], refit.settled + refit.fresh
        self.report(*self.roster.succeed(old, fit, refit.settled[:-1, :-1], moved.sum(axis=0), latest, row))
        self.regimes.carry_over(moved)
        calm = self.monitor.adopt(refit, old, recent, self.n_done)
        self.roster.recent = np.bincount(calm[-WINDOW:], minlength=fit.n_lanes).astype(float)
        self.labeller = Labeller(fit)
        self.labeller.follow(np.bincount(calm[-BLOCK:], minlength=fit.n_lanes))
        changed = set(fit.ids) != set(old.ids) or fit.codebook.set_aside != old.codebook.set_aside
        self.schedule.refitted(self.n_done, changed, refit.finished)
        self._start_block()
        self._tidy()
        self._restore()
