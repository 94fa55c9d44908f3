"""Where events go, besides to the caller."""

from __future__ import annotations

import abc
import hashlib
import inspect
import json
import os
from collections.abc import Callable, Sequence
from typing import IO, TYPE_CHECKING, Any

from ...evolution import Event
from ..runtime.work import KeyState
from ..waiting import in_thread

if TYPE_CHECKING:
    from ..observer import Observer


def identified(event: dict[str, Any]) -> dict[str, Any]:
    """An event's JSON object, with an `id` that is the same each time that the event is delivered."""
    return {**event, "id": hashlib.blake2b(json.dumps(event).encode(), digest_size=12).hexdigest()}


def as_json(event: Event) -> str:
    """An event as one line of JSON, with its `type`, `explanation` and `id`."""
    return json.dumps(identified(event.to_dict()))


class Refused(Exception):
    """Raised by `Sink.send` once it has delivered all but the `events` that it will never take, each with why."""

    def __init__(self, events: Sequence[tuple[Event, str]]) -> None:
        super().__init__("; ".join(reason for _, reason in events))
        self.events = events


class Sink(abc.ABC):
    """Takes events in order. They count as delivered once `send` returns, so it may take its time.

    Attributes
    ----------
    wants_states
        Whether `send` should also get each key's state when that changes.
    own_topics
        The topic filters that the sink publishes under, which sources must not consume.
    batch_size
        How many events one `send` gets at most.
    stopping
        Set by the processor once it wants to end.
    observer
        Set by the processor before `open`: a read-only view of it.
    trouble
        What keeps the sink from passing on events that it has taken, if anything.
    """

    wants_states = False
    own_topics: Sequence[str] = ()
    batch_size = 1000
    stopping = False
    observer: Observer
    trouble: str | None = None

    def __str__(self) -> str:
        return type(self).__name__

    async def open(self) -> None:  # noqa: B027
        pass

    @abc.abstractmethod
    async def send(self, events: Sequence[Event], states: Sequence[KeyState]) -> None: ...

    def stalled(self, is_stalled: bool) -> None:  # noqa: B027
        """Called when a stuck sink brings learning to a halt, and when that goes on."""

    async def close(self) -> None:  # noqa: B027
        pass


class Callback(Sink):
    batch_size = 1

    def __init__(self, function: Callable[[Event], Any]) -> None:
        if not callable(function):
            raise TypeError(f"a sink must be a function or an aio.Sink, not {function!r}")
        self.function = function

    def __str__(self) -> str:
        return str(getattr(self.function, "__qualname__", type(self.function).__name__))

    async def send(self, events: Sequence[Event], states: Sequence[KeyState]) -> None:
        for event in events:
            if inspect.isawaitable(outcome := self.function(event)):
                await outcome


class JSONLines(Sink):
    """Appends each event as a line of JSON to a path, or to a file that is open for text."""

    def __init__(self, file: str | os.PathLike[str] | IO[str]) -> None:
        self.file = file

    async def open(self) -> None:
        self._append("")  # so that a bad path fails before anything is learned

    async def send(self, events: Sequence[Event], states: Sequence[KeyState]) -> None:
        if events:
            await in_thread(self._append, "".join(f"{as_json(event)}\n" for event in events))

    def _append(self, text: str) -> None:
        if isinstance(self.file, str | os.PathLike):
            # Opened each time, so that the file can be rotated.
            with open(self.file, "a", encoding="utf-8") as file:
                file.write(text)
        else:
            self.file.write(text)
            self.file.flush()
