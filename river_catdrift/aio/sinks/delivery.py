"""Handing events to the sinks, so that none of them can hold up the others, or the service, for good."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable, Hashable, Iterable, Sequence

from ...evolution import Event, Forgotten, Undelivered
from ..config import log
from ..runtime.adapter import cause
from ..runtime.outbox import Outbox
from ..runtime.work import KeyState
from .sink import Refused, Sink, as_json

MAX_BACKLOG = 10_000  # events that a sink may be behind before a broker's messages wait for it
STOP_SECONDS = 3.0
_PATIENCE = 1.0  # seconds for which a broker's messages wait for a sink
_STUCK_SECONDS = 10.0
_MOST_SUSPECTS = 20
_SAMPLE = 1000


class _Subscriber:
    """One sink's place in the outbox.

    Attributes
    ----------
    suspects
        The numbers of events that it has failed on in two runs. If it takes a later one, the fault is theirs.
    """

    def __init__(self, sink: Sink, next_event: int) -> None:
        self.sink, self.next_event = sink, next_event
        self.states: dict[Hashable, KeyState] = {}
        self.task: asyncio.Task[None] | None = None
        self.error: Exception | None = None
        self.suspects: dict[int, Exception] = {}
        self.busy_since = self.moved_at = 0.0
        self.is_stuck = False

    @property
    def n_done(self) -> int:
        return min(self.suspects, default=self.next_event)

    @property
    def is_busy(self) -> bool:
        return self.task is not None and not self.task.done()


class Delivery:
    """Each sink takes events in order, in a task of its own. `report` adds events to the outbox."""

    def __init__(
        self, sinks: Sequence[Sink], outbox: Outbox, report: Callable[[Iterable[Event]], None]
    ) -> None:
        self._outbox, self._report = outbox, report
        self._subscribers = [_Subscriber(sink, outbox.n_sent) for sink in sinks]
        self._failed_before = outbox.failed_at
        self._is_stalled = False
        self.stopped_at = math.inf

    def offer(self, states: Iterable[KeyState] = ()) -> None:
        """Start to send what is new."""
        by_key = {state.key: state for state in states}
        for each in self._subscribers:
            each.states |= by_key if each.sink.wants_states else {}
            is_behind = each.next_event < self._outbox.total or each.states
            if is_behind and not each.is_busy and each.error is None:
                each.busy_since = each.moved_at = time.monotonic()
                each.task = asyncio.create_task(self._pump(each))
        self._trim()

    def _trim(self) -> None:
        done = min((each.n_done for each in self._subscribers), default=self._outbox.total)
        del self._outbox.unsent[: done - self._outbox.n_sent]

    async def _pump(self, each: _Subscriber) -> None:
        outbox = self._outbox
        try:
            while each.next_event < outbox.total or each.states:
                is_suspect = bool(each.suspects) or each.next_event <= self._failed_before
                start = each.next_event - outbox.n_sent
                events = outbox.unsent[start : start + (1 if is_suspect else each.sink.batch_size)]
                for event in events:
                    if isinstance(event, Forgotten) and event.topic is None:
                        each.states.pop(event.key, None)
                states: list[KeyState] = []
                if each.next_event + len(events) == outbox.total and not (is_suspect and events):
                    states, each.states = list(each.states.values()), {}
                await self._send(each, events, states, is_suspect=is_suspect and bool(events))
                each.next_event += len(events)
                each.moved_at = time.monotonic()
                self._trim()
        except Exception as error:
            each.error = error
            outbox.failed_at = outbox.total - 1
        if each.is_stuck and each.error is None:
            each.is_stuck = False
            log.info("%s has caught up.", each.sink)

    async def _send(
        self, each: _Subscriber, events: list[Event], states: list[KeyState], *, is_suspect: bool
    ) -> None:
        try:
            await each.sink.send(events, states)
        except Refused as refusal:
            for event, reason in refusal.events:
                self._set_aside(each, event, reason)
        except Exception as error:
            if not is_suspect or len(each.suspects) >= _MOST_SUSPECTS:
                raise
            each.suspects[each.next_event] = error
            return
        for number in list(each.suspects) if events else ():
            event = self._outbox.unsent[number - self._outbox.n_sent]
            try:
                await each.sink.send([event], [])
            except Exception as error:
                self._set_aside(each, event, cause(error))
            del each.suspects[number]

    def _set_aside(self, each: _Subscriber, event: Event, reason: str) -> None:
        if not isinstance(event, Undelivered):
            facts = {"sink": str(each.sink), "reason": reason, "sample": as_json(event)[:_SAMPLE]}
            told = Undelivered(row=event.row, key=event.key, time=event.time, **facts)
            log.warning("%s", told)
            self._report([told])

    async def wait(self, *, may_lag: bool) -> None:
        """Until the sinks have it all, or `may_lag` and the slow ones have had their time, or we must stop."""
        self.offer()
        while busy := [each for each in self._subscribers if each.is_busy]:
            self._watch(busy)
            now, is_full = time.monotonic(), len(self._outbox.unsent) > MAX_BACKLOG
            if may_lag and not is_full:
                busy = [each for each in busy if now < each.busy_since + _PATIENCE]
            busy = [each for each in busy if now < max(self.stopped_at, each.moved_at) + STOP_SECONDS]
            if not busy:
                break
            self._stall(any(each.is_stuck for each in busy))
            await asyncio.wait([each.task for each in busy if each.task], timeout=0.25)
            self.offer()
        self._stall(False)

    def _watch(self, busy: list[_Subscriber]) -> None:
        for each in busy:
            if not each.is_stuck and time.monotonic() > each.moved_at + _STUCK_SECONDS:
                each.is_stuck = True
                log.warning(
                    "%s has taken no event for %d seconds. Its events are kept.", each.sink, _STUCK_SECONDS
                )

    def troubles(self) -> list[str]:
        """A sentence for each sink that is stuck."""
        since = time.monotonic() - _STUCK_SECONDS
        stuck = [each.sink for each in self._subscribers if each.is_busy and each.moved_at < since]
        own = [each.sink.trouble for each in self._subscribers if each.sink.trouble]
        return [f"{sink} takes no events." for sink in stuck] + own

    def _stall(self, is_stalled: bool) -> None:
        if is_stalled != self._is_stalled:
            self._is_stalled = is_stalled
            if is_stalled:
                log.warning("Nothing more is learned until that sink goes on.")
            for each in self._subscribers:
                each.sink.stalled(is_stalled)

    def take_error(self, *, is_last: bool = False) -> Exception | None:
        """A sink's error, once. At the end that includes one which no later event could put down to its event."""
        for each in self._subscribers:
            if is_last and each.suspects and each.error is None:
                each.error = next(iter(each.suspects.values()))
            if each.error is not None and each.error is not _RAISED:
                error, each.error = each.error, _RAISED
                return error
        return None

    async def close(self) -> list[Sink]:
        """Give up on the sinks that are still busy, and return them."""
        busy = [each for each in self._subscribers if each.is_busy]
        tasks = [each.task for each in busy if each.task is not None and each.task.cancel()]
        if tasks:
            await asyncio.wait(tasks, timeout=1)
        return [each.sink for each in busy]


_RAISED = Exception("the caller has had the error")
