"""The default method's loop: label each step, test it, and now and then refit."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

import numpy as np

from ...core.blocks import Block
from ...core.counts import Labels
from ...core.state import stored
from ...core.table import Table
from ...evolution import Window
from ..coded import Ids
from .alarms import Inquiry
from .learner import Learner
from .recent import MAX_RUNS
from .run import Run
from .schedule import WARM_UP
from .schema import Kind
from .share_shift import STEP, Shift
from .tallies import BLOCK, Tally, tally

# Blocks of a batch that are tested at once. Those after an alarm are tested again, so calm streams take more.
_FEWEST_BLOCKS, _MOST_BLOCKS, _MOST_TALLY_CELLS = 16, 48, 500_000
_CHECK_ROWS, _CHECK_WINDOWS = 4, (8, 16, 32)
_STUCK_ROWS = 2048
_MAX_STRANGERS = 256
_MAX_UNSETTLED_CELLS = 500_000
_NEARLY = 0.25  # of the bar for an alarm


@stored("catstream")
class CatStreamEngine(Learner):
    """Rows are learned in steps, after each of which the shares are tested. Every few steps end a block, after
    which the values are tested and the model may be refitted."""

    _run: Run | None = None

    def __init__(self, rows_per_false_alarm: float, types: Mapping[Hashable, Kind]) -> None:
        super().__init__(types)
        self.rows_per_false_alarm = rows_per_false_alarm

    def open_window(self) -> Window | None:
        if not self.n_done or self.n_rows == self.roster.window_start:
            return None
        waiting = np.array(self._lanes_of(self.waiting), int)
        lanes = np.concatenate([self.roster.open_lanes(), *(lanes for _, lanes in self.block), waiting])
        return self.roster.window(self.fit, np.bincount(lanes, minlength=self.fit.n_lanes).tolist())

    def _lanes_of(self, rows: list[bytes]) -> list[int]:
        return [verdict[0] for verdict in map(self.fit.judge, rows)]

    def _flush(self, *, commit: bool = False) -> None:
        """Test the step that has just been filled. Its rows stay as they are until something needs them."""
        if not self.n_done:
            super()._flush()
            return
        lanes, shares = self._lanes_of(self.waiting[len(self.stepped) :]), self.monitor.shares
        shift = shares.scan(np.array(lanes), len(lanes), self.rows_per_false_alarm)[1]
        self.stepped += lanes
        self._due = len(self.stepped) + STEP
        if commit or shift or self.n_done + len(self.stepped) >= self.block_end:
            width = len(self.encoder.slots)
            rows, stepped = Block.from_rows(self.waiting, width), np.array(self.stepped)
            self.waiting, self.stepped, self._due = [], [], STEP
            self._commit(self._look_ahead(rows, stepped), shift)
            # Wide rows are costly to copy, and narrow ones belong to small devices that must stay small.
            most = min(3 * width**2, _MAX_UNSETTLED_CELLS // (width + 1), MAX_RUNS)
            self._recent.trim(len(self.encoder.slots), most)

    def check(self) -> None:
        if not self.n_done or len(self.waiting) - len(self.stepped) < _CHECK_ROWS:
            return
        self._flush(commit=True)
        if self.block and not self._on_stuck(self.encoder.model_slots()):
            uncounted = sum(tally(codes, lanes, *self.fit.costs.shape) for codes, lanes in self.block)
            self._test_last_rows(_CHECK_WINDOWS, uncounted)

    def _learn_table(self, table: Table) -> Ids:
        labels = super()._learn_table(table)
        # Let go of the batch.
        self._recent.settle(len(self.encoder.slots))
        self.block = [(codes.copy(), lanes.copy()) for codes, lanes in self.block]
        return labels

    def _learn_block(self, block: Block) -> Ids:
        if not self.n_done:
            self._recent.add(block[:WARM_UP], np.zeros(WARM_UP, np.intp))
            self.n_done = WARM_UP
            self._refit()
            return np.full(WARM_UP, -1)
        # A refit outdates the costs of the rows after it, so only those that are likely to come first are taken.
        since = max(self.n_done - self.schedule.last, _FEWEST_BLOCKS * BLOCK)
        until = max(self.schedule.next - self.n_done + BLOCK, _FEWEST_BLOCKS * BLOCK // 2)
        block = block[: min(len(block), since, until) // STEP * STEP]
        costs = self.fit.costs_of(block.codes)
        lanes, labels = costs.argmin(axis=1), np.empty(len(block), np.int64)
        start, tidied_at = self.n_done, self.tidied_at
        while (done := self.n_done - start) < len(block) and self.tidied_at == tidied_at:
            ahead = lanes[done : done + self._n_blocks_ahead() * BLOCK]
            n_passed, shift = self.monitor.shares.scan(ahead, STEP, self.rows_per_false_alarm)
            part = slice(done, done + n_passed)
            run = self._look_ahead(block[part], lanes[part])
            labels[part] = self.labeller.of_rows(costs[part], run.lanes, run.sways, run.first)
            self._commit(run, shift)
        width = len(self.encoder.slots)
        self._recent.trim(width, _MAX_UNSETTLED_CELLS // max(width, 32))
        return labels[:done]

    def _n_blocks_ahead(self) -> int:
        n_calm = max((self.n_done - self.monitor.calm_since) // (2 * BLOCK), _FEWEST_BLOCKS)
        return min(
            n_calm, _MOST_BLOCKS, _MOST_TALLY_CELLS // self.fit.costs.size + 1, self.monitor.values.room
        )

    def _look_ahead(self, rows: Block, lanes: Labels) -> Run:
        return Run(
            rows, lanes, self.n_done, self.block, self.block_end, self.monitor, self.rows_per_false_alarm
        )

    def _commit(self, run: Run, shift: Shift | None) -> None:
        """Learn a run, whose last step shows `shift`, as far as the tests of its rows still hold."""
        self._run, is_outdated = run, False
        try:
            for self.n_done, sizes, self.labeller.sway, sums in run.blocks:
                if is_outdated := self._end_block(sizes, sums, shift if self.n_done == run.stop else None):
                    break
        finally:  # also after Ctrl-C, so that the parts agree on which rows were learned
            self.monitor.values.settle()
            self._catch_up()
            self._run = None
        if not is_outdated and (rest := run.take(run.stop)):
            self.n_done = run.stop
            self._set_down(*rest)
            self._on_shift(shift)

    def _catch_up(self) -> None:
        """Most blocks end without anyone reading their rows, so those are only set down when someone does."""
        if self._run and (passed := self._run.take(self.n_done)):
            self._set_down(*passed)
            self._close_block()

    def _set_down(self, rows: Block, lanes: Labels) -> None:
        self._recent.add(rows, lanes)
        self.block.append((rows.codes, lanes))

    def _end_block(self, sizes: list[int], sums: list[float], shift: Shift | None) -> bool:
        """Returns whether the rows after this block must be tested again."""
        monitor, rate = self.monitor, self.rows_per_false_alarm
        self.block_end, self._clusters = self.n_done + BLOCK, None
        if returned := self.roster.welcome(self.fit, sizes, self.n_done - 1):
            self.report(*returned)
        if shift and self._on_shift(shift):
            return True
        strain, n_strangers, n_loose, excess = monitor.fits.add(sums, rate)
        self.n_strangers += n_strangers
        self.schedule.strain = max(0, self.schedule.strain + strain)
        moves = monitor.values.take(rate)
        if moves and self._on_change(self._inquiry().into_moves(moves, monitor.values)):
            return True
        if excess > monitor.fits.inflation and self._on_change(
            self._inquiry().into_fall(n_loose, monitor.fits, rate)
        ):
            return True
        allowance = monitor.shares.inflation
        if self.roster.is_window_full(self.n_done) and self._end_window():
            return True
        # A refit would hide a fall that the next block is about to prove.
        if not _NEARLY < excess < 1 and self.schedule.is_due(self.n_done, urgent=sizes[-1] > BLOCK // 16):
            codebook = self.fit.codebook
            self._catch_up()
            self._refit()
            if self.fit.codebook is not codebook:  # it may tell values apart that were all unknown before
                self._test_last_rows((BLOCK,), 0)
        elif self.n_strangers > _MAX_STRANGERS:
            self._catch_up()
            self._tidy()
        return self.tidied_at == self.n_done or monitor.shares.inflation != allowance

    def _end_window(self) -> bool:
        """Returns whether a drift was found instead."""
        self._catch_up()
        # A creeping number has no bins in which it could be seen to stop.
        if creeping := self.fitter.schema.creeping:
            turn, last_turn = self.n_done // _STUCK_ROWS, self.roster.window_start // _STUCK_ROWS
            if (turn < 4 or turn > last_turn) and self._on_stuck(
                list(map(self.encoder.slots.index, creeping))
            ):
                return True
        self.regimes.note(self.monitor.shares.counts)
        self._close_window(self.n_done)
        self.monitor.fade()
        return False

    def _inquiry(self) -> Inquiry:
        self._catch_up()
        return Inquiry(self.fit, self.encoder, self._recent, self.n_done - self.monitor.calm_since)

    def _on_shift(self, shift: Shift | None) -> bool:
        return shift is not None and self._on_change(self._inquiry().into_shift(shift, self.monitor.shares))

    def _test_last_rows(self, lengths: tuple[int, ...], uncounted: Tally | int) -> None:
        self._on_change(
            self.monitor.in_last_rows(self._inquiry(), lengths, uncounted, self.rows_per_false_alarm)
        )

    def _on_stuck(self, slots: list[int]) -> bool:
        return self._on_change(
            self._inquiry().into_runs(slots, self.fitter.schema.creeping, self.rows_per_false_alarm)
        )
