"""A service's events on standard output, which may be a pipe that nobody reads."""

from __future__ import annotations

from collections.abc import Sequence

from .. import aio
from ..aio.waiting import in_thread
from ..evolution import Event, Labelled
from .output import Output


class Printer(aio.Sink):
    """`is_stuck` holds while a write hasn't returned."""

    batch_size = 100

    def __init__(self, output: Output) -> None:
        self._output, self.is_stuck = output, False

    def __str__(self) -> str:
        return "Standard output"

    async def send(self, events: Sequence[Event], states: Sequence[aio.KeyState]) -> None:
        if shown := [event for event in events if not isinstance(event, Labelled)]:  # for the broker only
            await in_thread(self._print, shown)

    def _print(self, events: list[Event]) -> None:
        self.is_stuck = True
        try:
            for event in events:
                self._output.event(event)
        finally:
            self.is_stuck = False
