"""A feed that goes on from a history, whose keys may not all be the feed's."""

from __future__ import annotations

from ...evolution.wording import listed, short
from ...io.store import Store
from ..config import log

_PATIENCE = 600.0  # seconds for which the feed is heard before keys are named
_MOST_NAMED = 20


class Unmatched:
    """Names the keys that have not been heard `since` the handover: once while running, and at the end."""

    def __init__(self, store: Store, since: float, now: float) -> None:
        self._store, self._since, self._due = store, since, now + _PATIENCE

    def tell(self, now: float, *, is_last: bool) -> None:
        """Call this after a checkpoint, which is when the store learns who was heard."""
        if not (is_last or now > self._due):
            return
        self._due = float("inf")
        if keys := self._store.keys_heard_before(self._since):
            names = [
                "the model without a key" if key is None else repr(short(key)) for key in keys[:_MOST_NAMED]
            ]
            more = [f"{len(keys) - _MOST_NAMED:,} more"] * (len(keys) > _MOST_NAMED)
            log.warning("The feed has not matched these keys of the history: %s.", listed(names + more))
