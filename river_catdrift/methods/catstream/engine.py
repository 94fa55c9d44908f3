"""The default method's loop: each row goes to the watch, which looks for drift, and to the states."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ...core.blocks import Block
from ...core.codebook import Codes
from ...core.counts import Floats
from ...core.declared import warn_of_unseen
from ...core.encoder import Encoder
from ...core.frames import as_rows
from ...core.values import Row
from ...evolution import AttributeSummary, Cluster, Explanation, Window
from ..coded import CodedEngine, Ids
from .parameters import FEWEST_REFERENCE_ROWS
from .states import Kind, States, opinion
from .watch import Watch, packed
from .watch.frozen import Frozen
from .watch.reference import reference_of
from .watch.summary import summaries


class CatStreamEngine(CodedEngine):
    """Rows flow through a fixed fit. They stop only when the watch needs attention or a review is due."""

    frozen: Frozen | None = None

    def __init__(self, rows_per_false_alarm: float, types: Mapping[Hashable, Kind]) -> None:
        categories = [name for name in types if types[name] == "category"]
        super().__init__(Encoder(literal=False, categories=categories))
        self.types = dict(types)
        self.states = States(self.encoder, types)
        self.watch = Watch(self.encoder, rows_per_false_alarm, types)
        self.watch.adopt(self.states.fit)

    def learn_one(self, x: Row, t: float = math.nan) -> None:
        states, row = self.states, self.encoder.take(x)
        lane, lead = states.fit.verdict(row)
        needs_attention = self.watch.learn_row(row, lane, lead, t)
        states.learn_row(row, t)
        if needs_attention or states.n_rows >= states.due or states.events:
            self._stop(needs_attention)
        if self.frozen and states.n_rows >= self.frozen.due:
            self.report(*self.frozen.check())

    def _learn_piece(self, piece: Block, times: Floats) -> Ids:
        states, fit, edition = self.states, self.states.fit, self.encoder.edition
        piece = piece[: states.due - states.n_rows]
        block = Block(np.ascontiguousarray(piece.tokens), piece.codes)
        lanes, leads, is_poor = fit.placed(fit.costs_of(block.codes))
        labels, rows, done = states.ids_of(lanes), packed(block, lanes, leads, times), 0
        while done < len(block) and states.fit is fit and self.encoder.edition == edition:
            due = min(states.due, self.frozen.due) if self.frozen else states.due
            taken = slice(
                done, done := self.watch.learn_block(rows, done, min(done + due - states.n_rows, len(block)))
            )
            states.learn_block(block[taken], lanes[taken], is_poor[taken], times[taken])
            self._stop(self.watch.needs_attention)
            if self.frozen and states.n_rows >= self.frozen.due:
                self.report(*self.frozen.check())
        return labels[:done]

    def _stop(self, needs_attention: bool) -> None:
        """Do what is due after the last row, and report what has happened."""
        states, watch = self.states, self.watch
        fit, slots = states.fit, self.encoder.slots
        if needs_attention:
            told = watch.attend(states)
            self._collect()
            self.report(*told)
        if states.n_rows >= states.due:
            states.review()
            if self.types and not fit.ids:
                warn_of_unseen(self.types, watch.columns.seen(), states.n_rows)
        self._collect()
        if states.is_untidy:
            states.tidy(watch.latest())
        if states.fit is not fit or self.encoder.slots is not slots:
            watch.adopt(states.fit)

    def _collect(self) -> None:
        for window in self.states.windows:
            self.lineage.add(window)
        self.report(*self.states.events)
        self.states.windows, self.states.events = [], []

    def freeze(self) -> None:
        if self.n_rows < FEWEST_REFERENCE_ROWS:
            raise ValueError(
                f"freeze() makes the rows so far the reference, and needs {FEWEST_REFERENCE_ROWS} at least. "
                f"There are {self.n_rows}, so give the reference to update_many() first"
            )
        if not self.frozen:
            self.frozen = Frozen(reference_of(self.watch, self.states.set_aside), self.watch)

    def unfreeze(self) -> None:
        if self.frozen:
            self.frozen.thaw()
            self.frozen = None

    def is_drifting(self) -> bool:
        is_told = any(incident.number for incident in self.watch.incidents.open)
        return bool(self.frozen.incidents) if self.frozen else is_told

    @property
    def rows_per_false_alarm(self) -> float:
        return self.watch.rows_per_false_alarm

    @rows_per_false_alarm.setter
    def rows_per_false_alarm(self, value: float) -> None:
        self.watch.rows_per_false_alarm = value

    @property
    def n_rows(self) -> int:
        return self.states.n_rows

    def _label_row(self, row: bytes) -> int:
        return self.states.label_row(row)

    def _label_codes(self, codes: Codes) -> Ids:
        return self.states.label_many(codes)

    def score_one(self, x: Row) -> float:
        return opinion.score_row(self.states, self.encoder.peek(x))

    def score_many(self, X: Any) -> Floats:
        if (table := self._read(X)) is None:
            return np.array([opinion.score_row(self.states, row) for row in self._checked(as_rows(X))], float)
        return np.concatenate([opinion.score_block(self.states, block) for block in self._pieces(table)])

    def predict_proba_one(self, x: Row) -> dict[int, float]:
        return opinion.probabilities(self.states, self.encoder.peek(x))

    def explain_one(self, x: Row) -> Explanation:
        return opinion.explanation(self.states, self.encoder.peek(x), self.encoder.flat(x))

    def clusters(self) -> dict[int, Cluster]:
        return self.states.clusters()

    def attributes(self) -> dict[Hashable, AttributeSummary]:
        return summaries(self.watch, self.states.set_aside)

    def open_window(self) -> Window | None:
        return self.states.open_window()
