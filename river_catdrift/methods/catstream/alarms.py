"""From a test that has fired to a change: is it real, when did it begin, and what moved?"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.counts import Floats, Labels
from ...core.encoder import Encoder
from ...core.tokens import MISSING
from ...evolution import DriftKind, ValueChange
from .dependence import inflation
from .explain import Mixes, Sides, content_change, find_onset, value_changes
from .fit import Fit
from .lead_fall import FitTest, clearness, leads
from .memory import fingerprints
from .motion import SHORTEST_STUCK_RUN, stuck_for
from .recent import MAX_RUNS, Recent
from .share_shift import ShareTest, Shift
from .tallies import BLOCK
from .value_moves import Move, ValueTest

_CONTEXT = 400  # rows before a change that it is explained against
_MOVES_TRIED = 6


@dataclass(slots=True)
class Change:
    """The last `n_after` of the last `n_rows` rows came after it."""

    kind: DriftKind
    values: tuple[ValueChange, ...]
    mixes: Mixes
    n_rows: int
    n_after: int
    gradual: bool
    of_content: bool  # the rows themselves changed, so the model is out of date


class Inquiry:
    """A look at the latest rows, of which `n_calm` have come since the last alarm."""

    def __init__(self, fit: Fit, encoder: Encoder, recent: Recent, n_calm: int) -> None:
        self.fit, self.encoder, self.recent, self.n_calm = fit, encoder, recent, n_calm

    @cached_property
    def places(self) -> Labels:
        """Where each of the latest rows is in the arrays of `recent`, which this makes ready."""
        self.recent.settle(len(self.encoder.slots))
        return self.recent.last()

    def _settled_lanes(self) -> NDArray[Any]:
        places = self.places
        return self.recent.lanes[places]

    def into_shift(self, shift: Shift, test: ShareTest) -> Change | None:
        """The change, unless the stream's repeats explain the shift. The test learns of those repeats."""
        n_before, n_window = sum(shift.before.tolist()), sum(shift.after.tolist())
        lanes = self.recent.last_lanes(MAX_RUNS).astype(np.uint8)
        of_rows = 1.0
        if 4 * np.count_nonzero(lanes[1:] != lanes[:-1]) < len(lanes):  # the stored rows may go further back
            lanes, of_rows = self._settled_lanes(), self._of_rows(n_window)
        test.inflation = inflation(lanes[_earlier(len(lanes), n_window)])
        if of_rows > 1:  # where one cluster has nearly all rows, its labels hide that they repeat
            test.inflation = max(test.inflation, of_rows)
        if not shift.holds_with(test.inflation):
            return None
        odds = np.log((shift.after + 0.1) / (shift.before + 0.1))
        odds += math.log((n_before + 0.1 * len(odds)) / (n_window + 0.1 * len(odds)))
        scores = odds.take(lanes[-min(self.n_calm, 3 * n_window + 64) :])
        n_after, gradual = find_onset(scores)
        sides = self._sides(n_after, test.inflation)
        # The test can see further back than the stored rows do.
        is_long = n_window > max(len(scores) // 2, _CONTEXT)
        mixes = Mixes(shift.before, shift.after) if is_long else sides.mixes()
        if mixes.rises[-1] < 0.25 * mixes.moved:
            kind, values, of_content = mixes.kind(), value_changes(sides), False
        else:
            kind, values, of_content = *content_change(sides, of_misfits=True), True
        return Change(kind, values, mixes, len(sides.lanes), sides.n_after, gradual, of_content)

    def into_moves(self, moves: list[Move], test: ValueTest) -> Change | None:
        """The change for the first move that the stream's repeats don't explain."""
        if not moves:
            return None
        slots, lanes = self.encoder.model_slots(), self._settled_lanes()
        test.of_rows = self._of_rows(moves[0].n_rows)
        for move in moves[:_MOVES_TRIED]:
            if move.excess <= test.of_rows:
                continue
            attribute = self.fit.codebook.owners[move.code]
            in_lane, earlier = lanes == move.lane, _earlier(len(lanes), move.n_rows + BLOCK)
            codes = self.recent.codes[self.places, slots[attribute]]
            test.inflations[move.lane, attribute] = own = max(inflation(codes[earlier][in_lane[earlier]]), 1)
            if move.excess > own:
                was, now = np.clip([move.before, move.after], 0.01, 0.99)
                scores = (
                    np.where(codes == move.code, np.log(now / was), np.log((1 - now) / (1 - was))) * in_lane
                )
                return self._within_clusters(scores[-min(self.n_calm, 3 * move.n_rows) :], test.of_rows)
        return None

    def into_fall(self, n_rows: int, test: FitTest, rows_per_false_alarm: float) -> Change | None:
        """The change, unless the stream's repeats explain why the last rows fit their clusters worse."""
        places, lanes = self.places, self.recent.lanes
        falls = (test.usual_leads[lanes] - leads(self.fit.costs_of(self.recent.codes), lanes))[places]
        test.inflation = max(self._of_rows(n_rows), inflation(falls[_earlier(len(falls), n_rows)] > 0))
        if clearness(falls[-self.n_calm :], n_rows, rows_per_false_alarm) <= test.inflation:
            return None
        scores = falls[-min(self.n_calm, 3 * n_rows) :] - falls[-n_rows:].mean() / 2
        return self._within_clusters(scores, test.inflation)

    def _within_clusters(self, scores: Floats, repeats: float) -> Change:
        """The change in the clusters' own rows that the last rows' `scores` point to."""
        n_after, gradual = find_onset(scores)
        sides = self._sides(n_after, repeats)
        kind, values = content_change(sides, of_misfits=False)
        return Change(kind, values, sides.mixes(), len(sides.lanes), sides.n_after, gradual, True)

    def into_runs(
        self, slots: list[int], creeping: list[Hashable], rows_per_false_alarm: float
    ) -> Change | None:
        """The change, if some of these attributes have held one value for far longer than they ever did."""
        places, tokens = self.places, self.recent.tokens
        latest = tokens[places[-SHORTEST_STUCK_RUN:]][:, slots]
        values, shortest = [], self.n_calm
        for slot in np.array(slots, np.intp)[(latest == latest[-1]).all(axis=0)].tolist():
            column, name = tokens[places, slot], self.encoder.slots[slot]
            if (
                0
                < (run := stuck_for(column, math.log(rows_per_false_alarm), creeping=name in creeping))
                < self.n_calm
            ):
                share = float(np.mean(column[:-run] == column[-1]))
                value = None if column[-1] == MISSING else self.encoder.attribute(name, column[-1:]).values[0]
                values.append(ValueChange(name, value, share, 1.0))
                shortest = min(shortest, run)
        if not values:
            return None
        sides = self._sides(shortest, 1)
        is_new = not values[0].before and values[0].attribute not in creeping
        return Change(
            "attribute", tuple(values[:5]), sides.mixes(), len(sides.lanes), sides.n_after, False, is_new
        )

    def _of_rows(self, n_rows: int) -> float:
        """The inflation from whole rows being repeated."""
        places = self.places[_earlier(len(self.places), n_rows)]
        return max(
            inflation(fingerprints(self.recent.codes[:, self.encoder.model_slots()])[places], bursts=False), 1
        )

    def _sides(self, n_after: int, repeats: float) -> Sides:
        n_rows, width = min(self.n_calm, n_after + _CONTEXT), len(self.encoder.slots)
        if n_rows > MAX_RUNS:
            n_rows = min(n_rows, len(self.places))
        n_after = max(min(n_after, n_rows * 7 // 8), 1)
        codes, lanes = self.recent.last_codes(n_rows, width), self.recent.last_lanes(n_rows)
        tokens = partial(self.recent.last_tokens, n_after, width)
        return Sides(self.fit, self.encoder, codes, lanes.astype(np.intp), n_after, tokens, max(repeats, 1))


def _earlier(n_rows: int, n_suspect: int) -> slice:
    """The rows before a suspect stretch, whose change would itself look like repetition, if there are enough."""
    n_earlier = max(n_rows - n_suspect, n_rows // 2)
    return slice(n_earlier if n_earlier >= _CONTEXT // 2 else None)
