"""The work since the last checkpoint."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator

from ...io.store import Store
from .batches import size
from .records import rejection
from .work import Outage, Work

_SPLIT_AT_ONCE = 1000  # items
_DEATHS = 3
_KILLER = f"the process ended {_DEATHS} times while it was learning this"


def decoded(entries: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, Work]]:
    outages: tuple[Outage, ...] = ()
    for seq, entry in entries:
        work = Work.from_bytes(entry, outages)
        outages = work.outages
        yield seq, work


class Journal:
    """An entry names its outages only if they differ from those of the one before.

    Attributes
    ----------
    last, n_bytes
        The number of the last entry, and the size of those that this run has added since the last checkpoint.
    """

    def __init__(self, store: Store, last: int) -> None:
        self._store, self.last, self.n_bytes = store, last, 0
        self._outages: tuple[Outage, ...] | None = None

    def entries(self, before: float = math.inf) -> Iterator[tuple[int, Work]]:
        return decoded(itertools.takewhile(lambda entry: entry[0] < before, self._store.journal()))

    def works(self, before: float = math.inf) -> Iterator[Work]:
        return (work for _, work in self.entries(before))

    def append(self, work: Work) -> int:
        entry = work.to_bytes(self._outages, is_lasting=self._store.folder is not None)
        self._store.append([(self.last + 1, entry)])
        self.last, self.n_bytes, self._outages = self.last + 1, self.n_bytes + len(entry), work.outages
        return self.last

    def clearing(self) -> Iterator[None]:
        """Steps that empty it. In one, a long journal would take seconds."""
        first = self._store.first_entry()
        for seq in () if first is None else range(max(self.last, first), first - 1, -1):
            self._store.drop_journal(seq - 1)
            yield
        self.n_bytes, self._outages = 0, None

    def unfinished(self, after: int, warm_up: Callable[[], None]) -> Iterator[tuple[int, Work]]:
        """The entries that a crash kept from being learned, for learning. Any of them may have been its cause.

        So their items come one at a time, and each attempt is noted first. An item that has ended the process
        again and again comes as rejected.
        """
        store = self._store
        suspect, attempts = store.note("attempts", (0, 0))
        works = [work for seq, work in self.entries() if seq > after]
        pieces: list[Work] = []
        for seq, work in enumerate(works, after + 1):
            n_items, n_attempts = size(work.items), attempts * (seq == suspect)
            if work.has_rows and n_items > 1 and (n_attempts or n_items <= _SPLIT_AT_ONCE):
                pieces += [work.part([position]) for position in range(n_items)]
                suspect = 0
            elif n_attempts >= _DEATHS:
                rejected = [rejection(work, 0, _KILLER)] if work.has_rows else []
                pieces.append(dataclasses.replace(work, kind="rejected", items=rejected, lines=None))
            else:
                pieces.append(work)
        if not works:
            return
        warm_up()
        with store.transaction(sync=True):
            store.drop_journal(after)
            self.last, self._outages = after, None
            for work in pieces:
                self.append(work)
        for seq, work in enumerate(pieces, after + 1):
            with store.transaction(sync=False):
                store.set_notes(attempts=(seq, attempts * (seq == suspect) + 1))
            yield seq, work
