"""The three tests, which compare the latest rows with all those since the last alarm."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codebook import Codes
from ...core.counts import Labels
from ...core.state import stored
from .alarms import Change, Inquiry
from .dependence import inflation
from .fit import Fit
from .fitter import Refit
from .lead_fall import FitTest
from .recent import Recent
from .share_shift import ShareTest
from .tallies import tally
from .value_moves import ValueTest

_SAME_LABELS = 0.98
_FADING = 0.8


@stored("monitor")
class Monitor:
    def __init__(self, fit: Fit) -> None:
        self.calm_since = 0  # the row after the last alarm
        self.shares = ShareTest(fit.n_lanes)
        self.values = ValueTest(np.zeros(fit.costs.shape, np.float32), fit.codebook, fit.counts)
        self.fits = FitTest(fit, np.zeros((0, fit.n_lanes)))

    def restart(self, row: int) -> None:
        self.calm_since = row
        self.shares.restart(len(self.shares.counts))
        self.values.restart()
        self.fits.restart()

    def adopt(self, refit: Refit, old: Fit, recent: Recent, n_rows: int) -> NDArray[np.intp]:
        """Go on from the stored rows since the last alarm, as a new fit labels them. Returns their lanes."""
        fit, places = refit.fit, recent.last(n_rows - self.calm_since)
        lanes = recent.lanes[places].astype(np.intp)
        # If the labels are as they were, the test of shares keeps its longer past.
        if fit.ids != old.ids or np.mean(refit.old_lanes[places] == lanes) < _SAME_LABELS:
            self.shares.restart(fit.n_lanes, lanes)
        self.shares.inflation = min(inflation(recent.lanes[recent.last()], bursts=False), 1)
        self.values = ValueTest(
            tally(recent.codes[places], lanes, *fit.costs.shape), fit.codebook, fit.counts
        )
        self.fits = FitTest(fit, refit.costs)
        return lanes

    def look_ahead(
        self, codes: Codes, lanes: Labels, lengths: list[int], rate: float
    ) -> tuple[NDArray[np.intp], list[list[float]]]:
        """Tally blocks of these lengths at once. Returns their lanes' sizes, and their sums for the test of fit."""
        n_blocks, (n_lanes, n_codes) = len(lengths), self.values.total.shape
        blocks = np.arange(n_blocks).repeat(lengths)
        sizes = np.bincount(blocks * n_lanes + lanes, minlength=n_blocks * n_lanes).reshape(n_blocks, n_lanes)
        # Of a model with many clusters, few have rows at any time.
        used = (self.values.open_sizes() + np.add.reduce(sizes)).nonzero()[0]
        places = np.empty(n_lanes, np.intp)
        places[used] = np.arange(len(used))
        counts = tally(codes, blocks * len(used) + places.take(lanes), n_blocks * len(used), n_codes)
        counts = counts.reshape(n_blocks, len(used), n_codes)
        self.values.look_ahead(counts, used, rate)
        return sizes, self.fits.sums(counts, used)

    def fade(self) -> None:
        """Let what was learned of the stream's repeats fade. If it still holds, the next inquiry finds it again."""
        self.shares.inflation = min(self.shares.inflation, max(1, _FADING * self.shares.inflation))
        self.fits.inflation = max(1, _FADING * self.fits.inflation)
        self.values.fade(_FADING)

    def in_last_rows(
        self, inquiry: Inquiry, lengths: tuple[int, ...], uncounted: Any, rate: float
    ) -> Change | None:
        """Test the values of the last few rows, out of turn. `uncounted` is the tally of an unfinished block."""
        total, width = self.values.total + uncounted, len(inquiry.encoder.slots)
        for n_rows in lengths:
            n_rows, recent = min(n_rows, inquiry.n_calm), inquiry.recent
            codes, lanes = recent.last_codes(n_rows, width), recent.last_lanes(n_rows)
            counts = tally(codes, lanes, *total.shape)
            if change := inquiry.into_moves(self.values.compare(total - counts, counts, rate), self.values):
                return change
        return None
