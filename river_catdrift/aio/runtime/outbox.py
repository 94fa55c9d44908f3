"""The events that are on their way out."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from ...core import state
from ...evolution import Event
from ...io.store import Store


class Outbox:
    """Events are numbered in order, and each is stored once, until the sinks and the caller have had it.

    Attributes
    ----------
    unsent, unseen
        The events that some sink, and the caller, have yet to get.
    total
        The number of events so far.
    failed_at
        The number of the last event that was waiting when a sink failed.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        if isinstance(note := store.note("outbox", {}), list):  # format 1 kept the two lists themselves
            unsent, unseen = state.unpack(note)
            events = max(unsent, unseen, key=len)
            note = {"total": len(events), "unsent": len(unsent), "unseen": len(unseen)}
            self._n_stored = 0
        else:
            events = [event for batch in store.outbox() for event in state.unpack(batch)]
            self._n_stored = note.get("total", 0)
        self.total: int = note.get("total", 0)
        self.failed_at: int = note.get("failed_at", -1)
        self.unsent: list[Event] = events[max(len(events) - note.get("unsent", 0), 0) :]
        self.unseen: deque[Event] = deque(events[max(len(events) - note.get("unseen", 0), 0) :])
        self._saved = self._note() if self._n_stored == self.total else {}

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            self.unsent.append(event)
            self.unseen.append(event)
            self.total += 1

    @property
    def n_sent(self) -> int:
        return self.total - len(self.unsent)

    def _note(self) -> dict[str, int]:
        counts = {"unsent": len(self.unsent), "unseen": len(self.unseen)}
        return {"total": self.total, "failed_at": self.failed_at, **counts}

    @property
    def has_changed(self) -> bool:
        return self._note() != self._saved

    def save(self) -> None:
        if self.has_changed:
            waiting = self.unsent if len(self.unsent) >= len(self.unseen) else list(self.unseen)
            new = waiting[max(len(waiting) - (self.total - self._n_stored), 0) :]
            self._store.update_outbox(state.pack(new) if new else None, self.total, self.total - len(waiting))
            self._n_stored, self._saved = self.total, self._note()
            self._store.set_notes(outbox=self._saved)
