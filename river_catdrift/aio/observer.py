"""What a sink may know of its processor, beyond the events."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..evolution import Silent
from .runtime.task import Task
from .sources.feed import Source
from .waiting import uninterrupted

if TYPE_CHECKING:
    from .processor import Processor

T = TypeVar("T")
STUCK_SECONDS = 45  # longer than the first row takes to compile, or a checkpoint of a full memory


class Vitals(NamedTuple):
    """The counts, and a sentence for each thing that keeps the service from doing its job."""

    rows: int = 0
    rejected: int = 0
    drifts: int = 0
    undelivered: int = 0
    troubles: tuple[str, ...] = ("The service is starting.",)


class Observer:
    """A read-only view of an open processor, for use in its event loop."""

    def __init__(self, processor: Processor) -> None:
        self._processor = processor

    def silences(self) -> list[Silent]:
        """A `Silent` event for each key, and each topic of bare values, that is silent now."""
        return self._processor.models().silences()

    async def keys(self) -> list[Hashable]:
        async with self._processor._turn:
            return self._processor.keys()

    async def recent(self, type: str) -> list[dict[str, Any]]:
        """As `StoredModels.recent`. Empty without a state folder."""
        async with self._processor._turn:
            return self._processor.models().recent(type)

    async def look(self, key: Hashable, function: Callable[[Task], T]) -> T | None:
        """Call a function on a key's task, between two batches and wherever the key is. None for an unknown key.

        Learning waits meanwhile, and may change whatever the result still shares with the task.
        """

        async def look() -> T | None:
            async with self._processor._turn:
                coordinator = self._processor._coordinator
                found: T | None = (
                    await coordinator.executor.look(key, function) if coordinator.sound else None
                )
                return found

        return await uninterrupted(look)

    def vitals(self) -> Vitals:
        processor = self._processor
        troubles = [] if processor._feeds else ["No feed is running."]
        for feed in processor._feeds:
            if feed.broker is not None and not _is_listening(feed.broker):
                troubles.append("There is no connection to the broker.")
            elif time.monotonic() - feed.looked_at > STUCK_SECONDS:
                troubles.append("Learning is stuck.")
        troubles += processor._delivery.troubles() if processor._delivery else []
        n_unsent = len(processor._coordinator.outbox.unsent)
        return Vitals(processor.rows, processor.rejected, processor.drifts, n_unsent, tuple(troubles))


def _is_listening(source: Source) -> bool:
    try:
        return source.listening_since is not None
    except ConnectionError:  # which the processor raises too, at its next step
        return False
