"""The watch: every column against its own past."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.blocks import Block
from ....core.counts import Floats, Labels
from ....core.encoder import Encoder
from ....core.state import stored
from ....core.tokens import Tokens
from ....evolution import Event
from ..states import Fit, States


@stored("watch")
class Watch:
    """Counts the rows, and never raises an alarm."""

    def __init__(self, encoder: Encoder, rows_per_false_alarm: float) -> None:
        self.encoder, self.rows_per_false_alarm = encoder, rows_per_false_alarm
        self.n_rows, self.needs_attention = 0, False

    def learn_row(self, row: bytes, lane: int, lead: float, t: float) -> bool:
        self.n_rows += 1
        return False

    def learn_block(self, block: Block, lanes: Labels, leads: Floats, times: Floats) -> int:
        self.n_rows += len(block)
        return len(block)

    def attend(self, states: States) -> list[Event]:
        return []

    def adopt(self, fit: Fit) -> None:
        pass

    def latest(self) -> Tokens:
        return np.empty((0, len(self.encoder.slots)), np.int64)

    def core(self) -> dict[str, Any]:
        rows = {"n_rows": self.n_rows, "tokens": self.latest(), "times": np.empty(0)}
        return rows | {"past": [], "open": [], "n_incidents": 0}

    @classmethod
    def from_core(
        cls, core: dict[str, Any], encoder: Encoder, fit: Fit, rows_per_false_alarm: float
    ) -> Watch:
        self = cls(encoder, rows_per_false_alarm)
        self.n_rows = core["n_rows"]
        return self
