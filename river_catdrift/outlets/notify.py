"""The sink that sends notifications."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import datetime as dt
import math
import os
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ..aio import KeyState, Sink
from ..aio.config import log
from ..aio.sinks.sink import identified
from ..aio.waiting import in_thread, outlasting
from ..core.errors import StateError
from ..evolution import Event
from ..evolution.wording import short
from ..evolution.zones import in_zone
from ..report.style import counted
from .alerts import Alert, alert_of, is_alert, message_of
from .keys import ByFilter, local_zone
from .pacing import Pacing
from .queue import Queue
from .receivers import Receiver

T = TypeVar("T")
_LAST_SECONDS = 2.5  # for the last alerts to go out
_STUCK_SECONDS = 10.0


@dataclasses.dataclass
class _Line:
    """A receiver with its own pace, so that one that is down holds up no other. The queue knows it by `name`."""

    name: str
    receiver: Receiver
    pacing: Pacing = dataclasses.field(default_factory=Pacing)
    woken: asyncio.Event = dataclasses.field(default_factory=asyncio.Event)
    trying_since: float = math.inf
    failure: str = ""


class Notify(Sink):
    """Sends drifts that aren't routine, silences and recoveries as notifications, through Apprise.

    Alerts that come together are one message. A receiver that is down gets what it missed once it is back, and
    learning goes on meanwhile. It needs the `notify` extra.

    Parameters
    ----------
    urls
        One Apprise URL or several. An `http://` or `https://` address gets a JSON object by POST.
    folder
        Where alerts wait, so that they survive a restart. This may be the processor's `state`.
    timezone
        The zone of the times in a message. By default this machine's.
    names
        What to call keys, by topic filter.
    routes
        The URLs for the keys that match a topic filter, in place of `urls`. They may be none.

    Examples
    --------
    >>> from river_catdrift import aio, cluster, outlets
    >>> notify = outlets.Notify("http://127.0.0.1:8000/hook", names={"zigbee2mqtt/0x54ef": "Fridge"})
    >>> processor = aio.Processor(cluster.CatStream(), key="topic", sinks=[notify])
    """

    wants_states = True

    def __init__(
        self,
        urls: str | Iterable[str],
        *,
        folder: str | os.PathLike[str] | None = None,
        timezone: str | dt.tzinfo | None = None,
        names: Mapping[str, str] | None = None,
        routes: Mapping[str, str | Iterable[str]] | None = None,
    ) -> None:
        self._folder = None if folder is None else Path(folder)
        self._zone, self._names = local_zone(timezone), ByFilter(names)
        self._receivers: dict[str, Receiver] = {}
        known: dict[str, str] = {}
        counts = Counter[str]()

        def named(given: str | Iterable[str]) -> list[str]:
            # By service and rank, so that a URL whose password is put right still gets what waited for it.
            own = list(dict.fromkeys([given] if isinstance(given, str) else given))
            for url in own:
                if url not in known:
                    receiver = Receiver(url, len(known) + 1)
                    counts[receiver.service] += 1
                    known[url] = f"{receiver.service} {counts[receiver.service]}"
                    self._receivers[known[url]] = receiver
            return [known[url] for url in own]

        self._default = named(urls)
        self._routes = ByFilter({topic_filter: named(own) for topic_filter, own in (routes or {}).items()})
        if not self._receivers:
            raise ValueError("urls must name at least one receiver")
        self._lines: dict[str, _Line] = {}

    def __str__(self) -> str:
        return "The queue of notifications"

    @property
    def trouble(self) -> str | None:  # type: ignore[override]
        stuck = [
            line for line in self._lines.values() if time.monotonic() > line.trying_since + _STUCK_SECONDS
        ]
        return (
            " ".join(f"{line.receiver} takes no alerts: {line.failure or 'it is slow'}." for line in stuck)
            or None
        )

    async def open(self) -> None:
        self._queue, self._turn, self._is_closing = Queue(self._folder), asyncio.Lock(), False
        self._queue.hand_over(list(self._receivers))
        self._lines = {name: _Line(name, receiver) for name, receiver in self._receivers.items()}
        self._states: dict[Hashable, str] = {}
        for line in self._lines.values():
            line.pacing.add(self._queue.waiting(line.name)[0], time.monotonic())
        self._tasks = [asyncio.create_task(self._serve(line)) for line in self._lines.values()]

    async def send(self, events: Sequence[Event], states: Sequence[KeyState]) -> None:
        latest = {state.key: state.name for state in states}
        if not (alerts := [self._alert(event, latest) for event in events if is_alert(event)]):
            return
        await self._stored(self._queue.add, alerts)
        for name, line in self._lines.items():
            line.pacing.add([alert for _, alert, receivers in alerts if name in receivers], time.monotonic())
            line.woken.set()

    def _alert(self, event: Event, states: Mapping[Hashable, str]) -> tuple[str, Alert, list[str]]:
        topic = getattr(event, "topic", None)
        key = event.key if topic is None else topic
        device = self._names.of(key, "") or ("The feed" if key is None else short(key, 200))
        alert = alert_of(in_zone(event, self._zone), device, "" if topic else states.get(event.key, ""))
        return identified(event.to_dict())["id"], alert, self._routes.of(key, self._default)

    async def _stored(self, method: Callable[..., T], *arguments: Any) -> T:
        """Call the queue without waiting for its disk in the event loop."""
        async with self._turn:
            try:
                return await outlasting(in_thread(method, *arguments))
            except sqlite3.Error as error:
                raise StateError(
                    f"can't keep alerts in {self._folder or 'a temporary file'}: {error}"
                ) from error

    async def _serve(self, line: _Line) -> None:
        while not self._is_closing:
            line.woken.clear()
            if (wait := line.pacing.due - time.monotonic()) <= 0:
                await self._attempt(line)
                continue
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(line.woken.wait(), None if wait == math.inf else wait)
        await self._attempt(line)

    async def _attempt(self, line: _Line) -> None:
        line.pacing.begin()
        line.trying_since = min(line.trying_since, time.monotonic())
        try:
            alerts, n_older, last = await self._stored(self._queue.waiting, line.name)
            failure = await in_thread(_deliver, line.receiver, alerts, n_older) if alerts else None
            if alerts and failure is None:
                await self._stored(self._queue.done, line.name, last)
        except Exception as error:  # whose text may quote the URL
            failure = f"sending raised {type(error).__name__}"
        if failure is not None:
            if failure != line.failure:
                log.warning("%s didn't take an alert: %s. Trying again.", line.receiver, failure)
            line.pacing.failed(time.monotonic())
        else:
            if line.failure:
                log.info("%s has caught up.", line.receiver)
            line.pacing.succeeded(alerts, time.monotonic())
            line.trying_since = math.inf
        line.failure = failure or ""

    async def close(self) -> None:
        self._is_closing = True
        for line in self._lines.values():
            line.woken.set()
        await asyncio.wait(self._tasks, timeout=_LAST_SECONDS)
        async with self._turn:
            for task in self._tasks:
                task.cancel()
            for line in self._lines.values():
                if alerts := self._queue.waiting(line.name)[0]:
                    fate = "The next run sends them" if self._folder else "A state folder would keep them"
                    log.warning(
                        "%s is still owed %s. %s.", line.receiver, counted(len(alerts), "alert"), fate
                    )
            self._queue.close()


def _deliver(receiver: Receiver, alerts: list[Alert], n_older: int) -> str | None:
    return receiver.send(message_of(alerts, n_older, receiver.room))
