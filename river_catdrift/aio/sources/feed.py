"""A running source: its mailbox, what fills it, and how its items become work."""

from __future__ import annotations

import abc
import asyncio
import itertools
import math
import threading
import time
from collections import deque
from collections.abc import AsyncIterable, Iterable, Mapping, Sequence
from typing import Any

from ...evolution import Rejected
from ...io import Messages
from ...io.store import Store
from ..runtime.batches import is_batch
from ..runtime.work import Outage, Work
from .mailbox import Mailbox
from .messages import Message, TopicFilter

TICK = 0.5
_LIVE_AFTER = 1.0
_STALL = 2.0
_ROWS_PER_KEY, _MOST_ROWS = 128, 32_768  # of a mailbox that may grow


class Source(abc.ABC):
    """A source of messages that wants to hear when they are safe."""

    topics: Sequence[str] = ()
    exclude: Sequence[str] = ()

    @abc.abstractmethod
    async def start(self, mailbox: Mailbox, store: Store | None) -> None:
        """Begin to put messages into the mailbox. `store` is None unless it is durable."""

    @abc.abstractmethod
    def acknowledge(self, messages: list[Message]) -> None: ...

    @property
    @abc.abstractmethod
    def listening_since(self) -> float | None:
        """When the present connection was made, or None while there is none."""

    @abc.abstractmethod
    async def close(self) -> None: ...


class Feed:
    """`pending` holds the items that left the mailbox, in runs of one kind, until they are recorded."""

    def __init__(self, source: Any, capacity: int, own_topics: list[str]) -> None:
        if isinstance(source, str | bytes | Mapping):
            raise TypeError(f"source must yield rows, and this is a {type(source).__name__}")
        given = source
        if not isinstance(source, AsyncIterable | Iterable):
            source = getattr(source, "messages", source)  # an aiomqtt client
        self.source = [source] if hasattr(type(source), "columns") else source
        self.broker = source if isinstance(source, Source) else None
        if not isinstance(self.source, Source | AsyncIterable | Iterable):
            raise TypeError(f"source must be an iterable, an async iterable or aio.MQTT, not {source!r}")
        self.mailbox, self._least_capacity = Mailbox(capacity), capacity
        self.pending: deque[tuple[str, Any]] = deque()
        self.topic_filter = TopicFilter(own_topics, *((source.exclude, source.topics) if self.broker else ()))
        self.live = self.broker is not None
        self.finished = self._is_replay = False
        self.given = given
        self._filler: threading.Thread | asyncio.Task[None] | None = None
        self._started = self._waited = self._quiet = self._replayed = 0.0
        self._one_by_one = False
        self._heard = self._looked = self._listened = time.time()

    async def start(self, store: Store | None) -> None:
        if self.broker is not None:
            await self.broker.start(self.mailbox, store)
        elif isinstance(self.source, AsyncIterable):
            self._filler = asyncio.create_task(self.mailbox.fill_async(self.source))
        else:
            # A daemon, because a source that is blocked for good must not keep the program from ending.
            self._filler = threading.Thread(target=self.mailbox.fill, args=(self.source,), daemon=True)
            self._filler.start()

    async def stop_filling(self) -> None:
        self.mailbox.close()
        if isinstance(self._filler, asyncio.Task):
            self._filler.cancel()
            await asyncio.wait([self._filler])
        elif self._filler is not None:
            self._filler.join(0.05)  # for the item that it has in hand

    async def close(self) -> None:
        if self.broker is not None:
            await self.broker.close()

    async def wait(self) -> list[Outage]:
        """Wait for items, or for a tick. Returns the spells in which the source couldn't be heard."""
        if self._is_replay:  # the recording has the clocks
            await self.mailbox.wait(TICK)
            return []
        before, outages = time.time(), []
        if self.live and before - self._looked > _STALL:  # we were busy, and the source was held back
            outages.append((self._looked, before))
            self._heard = before
        await self.mailbox.wait(TICK)
        self._looked = now = time.time()
        if self._started and not self.live:
            # A source is live once we mostly wait for it. Until then, results don't depend on the clock.
            self._waited += now - before if self._one_by_one else 0
            self._quiet = self._quiet + now - before if self.mailbox.is_empty else 0
            self.live = self._quiet > _STALL or self._waited > max(_LIVE_AFTER, (now - self._started) / 2)
        if self.broker is not None and (since := self.broker.listening_since) is not None:
            if since > self._listened:
                outages.append((self._listened, since))
                self._heard = now
            self._listened = now
        return outages

    def collect(self) -> None:
        for kind, run in itertools.groupby(self.mailbox.take(), type):
            items = list(run)
            self._heard = time.time()
            self._started = self._started or self._heard
            self._one_by_one = kind in (dict, Message, Messages)
            if kind is Messages:
                for recorded in items:
                    self._replay(recorded)
            elif kind is Message or kind is Rejected:
                self.pending.append(("messages" if kind is Message else "rejected", items))
            elif is_batch(items[0]):
                self.pending.extend(("batch", batch) for batch in items)
            else:
                self.pending.append(("rows", items))

    def _replay(self, recorded: Messages) -> None:
        self.topic_filter.name(recorded.named)
        self.pending.extend(("outage", [outage]) for outage in recorded.deaf)
        times = [message.time for message in recorded if not math.isnan(message.time)]
        if times and not self._is_replay:
            self.live = self._is_replay = True
            self.pending.append(("rewind", times[:1]))
        messages: list[Message] = []
        for topic, payload, retained, arrival in recorded:
            if math.isnan(arrival):
                arrival = messages[-1].time if messages else self._heard
            messages.append(Message(topic, payload, retained, arrival))
        self.pending.extend([("messages", messages)] * bool(messages))
        if recorded.tick is not None and self._is_replay:
            self.pending.append(("tick", [recorded.tick]))

    def pace(self, rows_per_second: float, n_keys: int) -> None:
        """Let a backlog come in larger batches if it is spread over many keys, so that each gets a run of rows.

        A batch still takes about a tick at most, so queries are answered as soon as before.
        """
        wanted = 0 if self.live else min(_ROWS_PER_KEY * n_keys, int(rows_per_second * TICK), _MOST_ROWS)
        self.mailbox.capacity = max(wanted, self._least_capacity)

    def next_items(self, most: int | None) -> tuple[str, Any]:
        """The next run, cut to `most` items unless it is a batch."""
        kind, items = self.pending.popleft()
        if most is not None and kind != "batch" and len(items) > most:
            self.pending.appendleft((kind, items[most:]))
            items = items[:most]
        return kind, items

    def as_work(self, kind: Any, items: Any) -> Work:
        if self._is_replay and kind == "rejected":
            return Work(kind, items, self._replayed)
        if kind == "tick":
            return Work(kind, [], items[0][0], live=True, idle=items[0][1])
        if kind != "messages":
            return Work(kind, items, self._heard, self.live, lines=getattr(items, "lines", None))
        passes = self.topic_filter.passes
        data = [message[:4] for message in items if passes(message[0], message[1])]
        self._replayed = items[-1].time
        return Work(kind, data, items[-1].time, self.live)

    def tick(self) -> Work | None:
        """The passing of time, unless it says nothing about the devices."""
        if (
            self._is_replay
            or not self.live
            or (self.broker is not None and self.broker.listening_since is None)
        ):
            return None
        now = time.time()
        return Work("tick", [], now, live=True, idle=now - self._heard)

    def acknowledge(self, kind: str, items: Any) -> None:
        if self.broker is not None and kind == "messages":
            self.broker.acknowledge(items)
