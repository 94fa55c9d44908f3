"""The clustering half of the default method, as the engine and the watch see it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import Block, stacked, widened
from ....core.codebook import NEW_ATTRIBUTE, OTHER, Codes
from ....core.counts import Floats, Labels, cross_table
from ....core.encoder import Encoder
from ....core.state import stored
from ....core.tokens import MISSING, Tokens
from ....evolution import Cluster, DriftKind, Event, SetAside, Window
from ...coded import Ids
from .. import parameters as p
from .core import core_of, known_clusters, roster_of, sample_of
from .fit import Fit
from .fitting import coded, fit_states
from .groups import Regimes
from .rarity import Rarity, last_survey
from .roster import Roster, window_rows
from .sample import Rows, Sample
from .schedule import Schedule
from .schema import Kind, Schema
from .visits import Visits

_SOON = 16  # rows until the next review, at least
_HELD_ROWS = p.WINDOW  # before they go to the sample
_MOST_STRANGERS = 256  # values outside the codebook, before their spellings are tidied
_GRACE_ROWS = 64  # an attribute seen only once keeps its slot this long, in case it has only just begun
_SAME_STATE = 0.8  # of its rows, for a state to keep what is known of its visits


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
        self.encoder, self.schema, self.sample, self.schedule = encoder, Schema(types), Sample(), Schedule()
        self.roster, self.regimes, self.visits = Roster(), Regimes(), Visits()
        self.fit = Fit(encoder.codebook, np.zeros((1, 2)))
        self.n_rows, self.due, self.is_untidy = 0, p.FIRST_FIT, False
        self.events: list[Event] = []
        self.windows: list[Window] = []
        self.told: list[Hashable] = []  # the attributes whose setting aside has been reported
        self.n_strangers = 0
        self.alert = 0  # the row of the last sign of change
        self.waiting: list[bytes] = []  # the last rows, if they came one by one
        self.waiting_times: list[float] = []
        # Of the rows before those: the tokens that the sample lacks, the lanes that the roster lacks, and the fits.
        self.unsampled: list[Tokens] = []
        self.lanes: NDArray[np.uint8] = np.zeros(0, np.uint8)
        self.is_poor: NDArray[np.bool_] = np.zeros(0, bool)
        self._restore()

    def _restore(self) -> None:
        self._ids = [*self.fit.ids, -1]
        self._id_array = np.array(self._ids, np.int64)
        self._is_stranger = np.zeros(len(self.fit.codebook), bool)
        self._is_stranger[NEW_ATTRIBUTE] = self._is_stranger[self.fit.codebook.starts + OTHER] = True
        self._rarity: tuple[int, Floats, list[Hashable], Rarity] | None = None
        self._forget_views()

    def _forget_views(self) -> None:
        self._groups: list[int] | None = None
        self._clusters: tuple[int, dict[int, Cluster]] | None = None

    # Labels

    def ids_of(self, lanes: Labels) -> Ids:
        return self._id_array.take(lanes)

    def label_row(self, row: bytes) -> int:
        return self._ids[self.fit.verdict(row)[0]]

    def label_many(self, codes: Codes) -> Ids:
        return self.ids_of(self.fit.lanes_of(codes))

    # Learning

    def learn_row(self, row: bytes, t: float) -> None:
        self.waiting.append(row)
        self.waiting_times.append(t)
        self.n_rows += 1
        if len(self.waiting) == _HELD_ROWS:
            self._take_waiting()

    def learn_block(self, block: Block, lanes: Labels, is_poor: NDArray[np.bool_], times: Floats) -> None:
        """Learn rows that are `placed` so, up to `due` at most."""
        self._take_waiting()
        self.n_rows += len(block)
        self._hold(block, lanes, is_poor, times)

    def review(self) -> None:
        """Take in the latest rows. Close the lineage window and refit, if it is time to."""
        self._digest()
        if self.fit.ids and self.n_rows - self.roster.window_start >= window_rows(self.roster.window_start):
            self._close_window(self.n_rows)
        if not self.fit.ids or self.schedule.is_due(self.n_rows):
            self._refit()
        self.sample.thin()
        self.is_untidy |= self.n_strangers > _MOST_STRANGERS
        self._plan()

    def refit_for(self, onset: int) -> None:
        """The rows from `onset` on may hold something new. Refit now if enough of them fit poorly."""
        if self.fit.ids and self._look_at(onset):
            if self.schedule.is_due(self.n_rows):
                self._refit()
            self._plan()

    def on_change(self, onset: int, kind: DriftKind) -> None:
        """A drift has been told, which began at the row `onset`."""
        if self.fit.ids:
            self._digest()
            if onset > self.roster.window_start:
                self._close_window(onset)
            self.roster.recent[:] = 0
            self.schedule.shifted(self.n_rows)
            if kind == "attribute":
                self.schedule.altered(self.n_rows)
            self._look_at(onset)
            self._plan()
        self.roster.window_drift = kind

    def tidy(self, in_use: Tokens) -> None:
        """Free the encoder's idle slots, and the spellings that neither stored rows nor those `in_use` need."""
        self._digest()
        encoder, width = self.encoder, len(self.encoder.slots)
        rows, codebook = self.sample.rows(width), encoder.codebook
        if encoder.spellings:
            tokens = np.concatenate([rows.tokens, widened(in_use, width)])
            spelled = [slot for slot, name in enumerate(encoder.slots) if encoder.spellings.get(name)]
            codes = np.zeros(tokens.shape, np.int32)
            codes[:, spelled] = coded(tokens, encoder, spelled)
            encoder.forget_all_but(Block(tokens, codes))
        idle = [
            slot
            for slot, name in enumerate(encoder.slots)
            if not (codebook.find(name) or codebook.skips(name))
        ]
        present = rows.tokens[:, idle] != MISSING
        is_kept = np.ones(width, bool)
        is_kept[idle] = (present.sum(axis=0) > 1) | present[-_GRACE_ROWS:].any(axis=0)
        if not is_kept.all():
            encoder.keep_slots(np.flatnonzero(is_kept))
            rows.tokens = rows.tokens[:, is_kept]
            self.sample.hold(rows)
        self.is_untidy, self.n_strangers = False, 0

    def _look_at(self, onset: int) -> bool:
        """Whether the rows from `onset` on fit poorly. If so, the next reviews come soon."""
        self._digest()
        is_poor = self.is_poor[max(len(self.is_poor) - (self.n_rows - onset), 0) :]
        if (n_poor := int(is_poor.sum())) <= 2 * p.POOR * len(is_poor):
            return False
        self.alert = self.n_rows
        self.schedule.alerted(n_poor)
        return True

    def _take_waiting(self) -> None:
        if self.waiting:
            block = Block.from_rows(self.waiting, len(self.encoder.slots))
            times = np.array(self.waiting_times)
            self.waiting, self.waiting_times = [], []
            lanes, _, is_poor = self.fit.placed(self.fit.costs_of(block.codes))
            self._hold(block, lanes, is_poor, times)

    def _hold(self, block: Block, lanes: Labels, is_poor: NDArray[np.bool_], times: Floats) -> None:
        """Set down the last rows. Nothing here depends on how they are cut into blocks."""
        self.visits.add(lanes, np.array(times))
        self.lanes = np.concatenate([self.lanes, lanes.astype(np.uint8)])
        self.is_poor = np.concatenate([self.is_poor, is_poor])
        self.n_strangers += int(np.count_nonzero(self._is_stranger.take(block.codes)))
        self.unsampled.append(block.tokens)
        if sum(map(len, self.unsampled)) >= _HELD_ROWS:
            self._sample_rows()

    def _sample_rows(self) -> None:
        if self.unsampled:
            tokens, self.unsampled = stacked(self.unsampled, len(self.encoder.slots)), []
            self.sample.add(
                Rows.consecutive(tokens, self.lanes[len(self.lanes) - len(tokens) :], self.n_rows)
            )

    def _digest(self) -> None:
        """Hand the rows since the last time to the parts that keep track of them."""
        self._take_waiting()
        self._sample_rows()
        if not len(lanes := self.lanes):
            return
        self.roster.window_lanes.append(lanes)
        if self.fit.ids:
            sizes = np.bincount(lanes, minlength=self.fit.n_lanes)
            self.events += self.roster.welcome(self.fit, sizes.tolist(), self.n_rows - 1)
            self.schedule.note(len(lanes), int(np.count_nonzero(self.is_poor[-len(lanes) :])))
        self.n_strangers += len(lanes) * len(self.fit.codebook.on_trial)
        self.lanes, self.is_poor, self._clusters = lanes[:0], self.is_poor[-p.WINDOW :], None

    def _plan(self) -> None:
        """Reviews come a lineage window apart, but sooner after a sign of change."""
        self.due = self.n_rows + max(min(window_rows(self.n_rows), self.n_rows - self.alert), _SOON)
        if self.schedule.next > self.n_rows:
            self.due = min(self.due, max(self.schedule.next, self.n_rows + _SOON))

    def _close_window(self, end: int) -> None:
        lanes = self.roster.open_lanes()[: end - self.roster.window_start]
        self.regimes.add(np.bincount(lanes, minlength=self.fit.n_lanes))
        window, events = self.roster.close_window(self.fit, end, self.n_rows - 1, self.visits.mean_rows())
        self.windows.append(window)
        self.events += events
        self._forget_views()

    def _refit(self) -> None:
        old, rows, row = self.fit, self.sample.rows(len(self.encoder.slots)), self.n_rows - 1
        if len(forgotten := self.roster.to_forget(np.bincount(rows.lanes, rows.weights, old.n_lanes))):
            rows = rows[~np.isin(rows.lanes, forgotten) | (rows.numbers >= self.sample.recent.numbers[0])]
        is_thorough = self.schedule.is_thorough(self.n_rows)
        layout = self.schema.revise(self.encoder, rows, () if is_thorough else self._unstrained(rows))
        is_tried = np.zeros(len(rows), bool) if is_thorough else self._is_tried(rows)
        fit, lanes = fit_states(rows, self.encoder, layout, is_tried)

        # An id belongs to the rows that its cluster was fitted to, more than to those that it took in since.
        old_lanes, was_fitted = rows.lanes.astype(np.intp), rows.numbers < self.schedule.last
        moved, kept = (
            cross_table(old_lanes, lanes, old.n_lanes, fit.n_lanes, weights)
            for weights in (
                rows.weights.astype(float),
                np.where(was_fitted, 1, 1e-6) * rows.weights.astype(float),
            )
        )
        rows.lanes = lanes.astype(np.uint8)
        self.sample.hold(rows)
        self._tell_set_aside()
        latest = self.sample.recent.lanes.astype(np.intp)
        self.events += self.roster.succeed(old, fit, kept[:-1, :-1], moved, latest, row)
        self.regimes.carry_over(moved)
        is_same = moved >= _SAME_STATE * np.maximum(
            moved.sum(axis=0), moved.sum(axis=1, keepdims=True) + 1e-9
        )
        self.visits.carry_over(np.where(is_same.any(axis=0), is_same.argmax(axis=0), -1))
        self.schedule.refitted(self.n_rows, changed=set(fit.ids) != set(old.ids))
        self._adopt(fit)
        self.is_untidy = True

    def _unstrained(self, rows: Rows) -> set[Hashable]:
        """The attributes in which the rows since the last refit have no value, and no bin, that the others lack."""
        codebook, n_old = self.encoder.codebook, int(rows.numbers.searchsorted(self.schedule.last))
        codes = coded(rows.tokens, self.encoder, self.encoder.model_slots())
        old, new = (
            np.bincount(part.ravel(), minlength=len(codebook)) for part in (codes[:n_old], codes[n_old:])
        )
        old[codebook.starts + OTHER] = 0
        strained = set(codebook.owners[(new > 0) & (old == 0)].tolist())
        return {one.name for index, one in enumerate(codebook.attributes) if index not in strained}

    def _is_tried(self, rows: Rows) -> NDArray[np.bool_]:
        """Whether the last search still speaks for each row. It doesn't in a state that the latest rows fit poorly."""
        latest = self.sample.recent.lanes[::-1][: len(self.is_poor)]
        strained = [*set(latest[self.is_poor[::-1][: len(latest)]]), self.fit.n_lanes - 1]
        return (rows.numbers < self.schedule.last) & ~np.isin(rows.lanes, strained)

    def _tell_set_aside(self) -> None:
        """Once for each attribute, however often it is taken back."""
        for name, reason in self.schema.set_aside.items():
            if name not in self.told:
                self.told.append(name)
                self.events.append(SetAside(row=self.n_rows - 1, attribute=name, reason=reason))
        slots = set(self.encoder.slots)
        self.told = [name for name in self.told if name in slots]

    def _adopt(self, fit: Fit) -> None:
        self.fit, self.is_poor = fit, self.is_poor[:0]
        self.sample.plan(fit.n_lanes, len(fit.codebook.attributes))
        self._restore()

    # Views

    @property
    def set_aside(self) -> dict[Hashable, str]:
        return dict(self.schema.set_aside)

    def clusters(self) -> dict[int, Cluster]:
        if self._clusters is None or self._clusters[0] != self.n_rows:
            self._take_waiting()
            self._groups = self._groups or self.regimes.groups(self.fit.ids)
            found = self.roster.clusters(self.fit, self._groups, self.visits, self.lanes)
            self._clusters = self.n_rows, found
        return dict(self._clusters[1])

    def rarity(self) -> Rarity | None:
        """Made when it is asked for, from rows that don't depend on when that is. None before the first fit."""
        known, sample, slots = self._rarity, self.sample, self.encoder.slots
        if known and self.n_rows < known[3].until and known[1] is sample.rates and known[2] is slots:
            return known[3]
        if not self.fit.ids:
            return None
        self._take_waiting()
        self._sample_rows()
        rows, stop = sample.settled(len(slots)), last_survey(self.n_rows)
        rows = rows[rows.numbers < stop] if (rows.numbers < stop).any() else sample.rows(len(slots))
        self._rarity = stop, sample.rates, slots, Rarity(rows, self.encoder, stop)
        return self._rarity[3]

    def open_window(self) -> Window | None:
        if not self.fit.ids or self.n_rows == self.roster.window_start:
            return None
        self._take_waiting()
        lanes = np.concatenate([self.roster.open_lanes(), self.lanes])
        return self.roster.window(self.fit, np.bincount(lanes, minlength=self.fit.n_lanes).tolist())

    def born_since(self, row: int) -> list[int]:
        """The clusters that had no rows before `row`."""
        return self.roster.seen_since(self.fit, row)

    # The lasting core

    def core(self) -> dict[str, Any]:
        """What is known of the clusters, as plain data that doesn't depend on the method."""
        self._take_waiting()
        self._sample_rows()
        clusters, width, latest = self.clusters(), len(self.encoder.slots), self.sample.recent
        latest.tokens = widened(latest.tokens, width)
        return core_of(self.sample.past(width), latest, clusters, self.fit.ids) | {
            "set_aside": self.schema.set_aside,
            "jumps": self.schema.jumps,
            "next_id": self.roster.next_id,
        }

    @classmethod
    def from_core(
        cls, core: dict[str, Any], encoder: Encoder, types: Mapping[Hashable, Kind], n_rows: int
    ) -> States:
        """Fit the same clusters again. The encoder has slots and spellings, and gets its codebook here."""
        self, clusters, width = cls(encoder, types), known_clusters(core), len(encoder.slots)
        self.n_rows, self.sample = n_rows, sample_of(core, [one["id"] for one in clusters], width, n_rows)
        self.schema.set_aside, self.told = dict(core["set_aside"]), list(core["set_aside"])
        self.schema.jumps = dict(core.get("jumps", {}))
        if not clusters:
            self.roster = roster_of(core, [], 0 if n_rows < p.FIRST_FIT else n_rows)
            self.roster.window_lanes = [np.zeros(n_rows - self.roster.window_start, np.uint8)]
            self.due = max(p.FIRST_FIT, n_rows + 1)
            return self
        rows = self.sample.rows(width)
        layout = self.schema.revise(encoder, rows)
        fit, lanes = fit_states(rows, encoder, layout, np.zeros(len(rows), bool), len(clusters))
        clusters = clusters[: fit.n_lanes - 1]
        fit.ids, rows.lanes = [one["id"] for one in clusters], lanes.astype(np.uint8)
        self.sample.hold(rows)
        self.roster = roster_of(core, clusters, n_rows)
        self.regimes, self.visits = Regimes(fit.n_lanes), Visits(fit.n_lanes)
        self.schedule.refitted(n_rows, changed=True)
        self._adopt(fit)
        self._plan()
        return self
