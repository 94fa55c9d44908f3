"""A refit: from the stored rows to a new codebook and a new model."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import Block, widened
from ....core.counts import Floats, Labels, cross_table
from ....core.encoder import Encoder
from ....core.state import stored
from ....core.tokens import MISSING, Tokens
from .fit import Fit, fit_memory
from .memory import Memory
from .recent import Recent
from .schema import Kind, Schema

# An attribute seen only once keeps its slot for this many rows, in case it has only just begun.
_GRACE_ROWS = 64
# Of very wide rows, a refit takes in fewer.
_FRESH_CELLS, _FEWEST_FRESH = 100_000, 256


@dataclass(frozen=True, slots=True)
class Refit:
    """`settled` and `fresh` count the rows from before and since the last fit, by their old and new lane."""

    fit: Fit
    settled: Floats
    fresh: Floats
    finished: bool
    old_lanes: NDArray[Any]  # of the latest rows
    costs: NDArray[Any]  # of the latest rows, by the new fit


@stored("fitter")
class Fitter:
    def __init__(self, types: Mapping[Hashable, Kind]) -> None:
        self.schema, self.recent, self.memory = Schema(types), Recent(), Memory()

    def refit(
        self,
        encoder: Encoder,
        old: Fit,
        n_fresh: int,
        ages: list[int],
        period: int,
        forget: Labels,
        suspect: Hashable,
    ) -> Refit:
        """`n_fresh` rows came since the last fit. This is `period`, and the last few began `ages` rows ago."""
        memory, recent = self.memory, self.recent
        self.revise_schema(encoder, old, suspect)
        slots = encoder.model_slots()
        if len(forget):
            memory.keep(~np.isin(memory.lanes, forget))
        places = recent.last(n_fresh)
        most = max(_FRESH_CELLS // max(len(slots), 1), _FEWEST_FRESH)
        fresh, firsts, repeats = (
            part[-most:] for part in np.unique(places, return_index=True, return_counts=True)
        )
        periods = period - np.searchsorted(sorted(ages), len(places) - firsts, "left")
        memory.add(
            Block(recent.tokens, recent.codes)[fresh], recent.lanes[fresh], repeats, periods, slots, n_fresh
        )
        fit, lanes, finished = fit_memory(memory, encoder.codebook, slots, len(old.ids))
        moved = [cross_table(memory.lanes, lanes, old.n_lanes, fit.n_lanes, w) for w in memory.traffic.T]
        memory.settle(lanes, fit.n_lanes, len(slots))
        costs = fit.costs_of(recent.codes)
        old_lanes, recent.lanes = recent.lanes, costs.argmin(axis=1).astype(np.uint8)
        return Refit(fit, moved[0], moved[1], finished, old_lanes, costs)

    def tidy(self, encoder: Encoder, in_use: Tokens) -> None:
        """Free the slots of attributes that came only once, and the spellings that no stored row needs."""
        latest, older = self._stored_rows(encoder)
        encoder.forget_all_but(latest, older, coded(widened(in_use, len(encoder.slots)), encoder))
        known = encoder.codebook.find, encoder.codebook.skips
        idle = [slot for slot, name in enumerate(encoder.slots) if not any(test(name) for test in known)]
        present = latest.tokens[:, idle] != MISSING
        is_kept = np.ones(len(encoder.slots), bool)
        is_kept[idle] = (present.sum(axis=0) > 1) | present[-_GRACE_ROWS:].any(axis=0)
        if not is_kept.all():
            encoder.keep_slots(np.flatnonzero(is_kept))
            self._store(latest[:, is_kept], older[:, is_kept])

    def _stored_rows(self, encoder: Encoder) -> tuple[Block, Block]:
        """The latest rows and the memory's."""
        recent, memory, width = self.recent, self.memory, len(encoder.slots)
        recent.settle(width)
        memory.tokens, memory.codes = widened(memory.tokens, width), widened(memory.codes, width)
        return Block(recent.tokens, recent.codes), Block(memory.tokens, memory.codes)

    def _store(self, latest: Block, older: Block) -> None:
        self.recent.replace(latest)
        self.memory.tokens, self.memory.codes = older.tokens, older.codes

    def revise_schema(self, encoder: Encoder, old: Fit, suspect: Hashable) -> None:
        both = self._stored_rows(encoder)
        self.schema.revise(encoder, *both, old.counts.sum(axis=0), suspect)
        if encoder.codebook is not old.codebook:
            self._store(
                *(Block(rows.tokens, encoder.recode(rows.tokens, rows.codes, old.codebook)) for rows in both)
            )


def coded(tokens: Tokens, encoder: Encoder) -> Block:
    codes = np.empty(tokens.shape, np.int32)
    for slot, name in enumerate(encoder.slots):
        codes[:, slot] = encoder.codebook.encode(name, tokens[:, slot])
    return Block(tokens, codes)
