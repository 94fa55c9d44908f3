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
from .messages import Message, Receipt, TopicFilter

TICK = 0.5
_LIVE_AFTER = 1.0
_STALL = 2.0
_FEW = 8  # rows that are not worth a sync of their own
_ROWS_PER_KEY, _MOST_ROWS = 128, 32_768  # of a mailbox that may grow


class Source(abc.ABC):
    """A source of messages that wants to hear when they are safe."""

    topics: Sequence[str] = ()
    exclude: Sequence[str] = ()

    @property
    def are_ids_unique(self) -> bool:
        """Whether a packet id stands for one message, even some time after that was acknowledged."""
        return False

    @abc.abstractmethod
    async def start(self, mailbox: Mailbox, store: Store | None, journalled: Iterable[Receipt] = ()) -> None:
        """Begin to put messages into the mailbox. `store` is None unless it is durable.

        The `journalled` messages may come again, and must not be learned again.
        """

    def check(self) -> None:  # noqa: B027
        """Raise if the source is beyond repair."""

    @abc.abstractmethod
    def may_hold(self, n_messages: int) -> bool:
        """Whether more messages will come while so many wait for their acknowledgement."""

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
        self.finished = self.is_spent = self._is_replay = False
        self.given = given
        self._filler: threading.Thread | asyncio.Task[None] | None = None
        self._started = self._waited = self._quiet = self._replayed = 0.0
        self._one_by_one = False
        self._connected: float | None = None
        self._held: list[Message] = []
        self._heard = self._looked = self._listened = time.time()
        self.looked_at = time.monotonic()

    async def start(self, store: Store | None, journalled: Iterable[Receipt]) -> None:
        if self.broker is not None:
            await self.broker.start(self.mailbox, store, journalled)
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
        self.mailbox.discard()
        if self.broker is not None:
            await self.broker.close()

    async def wait(self) -> None:
        """For items, or for a tick."""
        before = time.monotonic()
        await self.mailbox.wait(TICK)
        waited = min(time.monotonic() - before, _STALL)
        if self._started and not self.live:
            # A source is live once we mostly wait for it. Until then, results don't depend on the clock.
            self._waited += waited if self._one_by_one else 0
            self._quiet = self._quiet + min(waited, TICK) if self.mailbox.is_empty else 0
            age = time.monotonic() - self._started
            self.live = self._quiet > _STALL or self._waited > max(_LIVE_AFTER, age / 2)

    def look(self) -> list[Outage]:
        """The spells since the last look in which the source couldn't be heard.

        We look at every tick, so a longer gap means that we were busy or suspended, or that our clock jumped.
        """
        self.looked_at = time.monotonic()
        if self._is_replay:  # the recording has the clocks
            return []
        now, outages = time.time(), []
        if self.live and now - self._looked > TICK + _STALL:
            outages.append((self._looked, now))
        if self.broker is not None and (since := self.broker.listening_since) is not None:
            if since != self._connected:
                outages = [(min(self._listened, self._looked), max([since, *(end for _, end in outages)]))]
            self._listened, self._connected = now, since
        self._looked, self._heard = now, now if outages else min(self._heard, now)
        return outages

    def collect(self, taken: list[Any]) -> None:
        for kind, run in itertools.groupby(taken, type):
            items = list(run)
            self._heard = self._looked if self.live else time.time()
            self._started = self._started or time.monotonic()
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
        if self.pending and self.pending[-1][0] == "messages":  # so that each key gets a run of rows
            self.pending[-1][1].extend(messages)
        elif messages:
            self.pending.append(("messages", messages))
        if recorded.tick is not None and self._is_replay:
            self.pending.append(("tick", [recorded.tick]))

    def pace(self, rows_per_second: float, n_keys: int) -> None:
        """Let a backlog come in larger batches if it is spread over many keys, so that each gets a run of rows.

        A batch still takes about a tick at most, so queries are answered as soon as before.
        """
        wanted = min(_ROWS_PER_KEY * n_keys, int(rows_per_second * TICK), _MOST_ROWS)
        wanted = 0 if self.live and not self._is_replay else wanted
        self.mailbox.capacity = max(wanted, self._least_capacity)

    def as_work(self, kind: Any, items: Any) -> Work:
        if self._is_replay and kind == "rejected":
            return Work(kind, items, self._replayed)
        if kind == "tick":
            return Work(kind, [], items[0][0], live=True, idle=items[0][1])
        if kind != "messages":
            return Work(kind, items, self._heard, self.live, lines=getattr(items, "lines", None))
        passes = self.topic_filter.passes
        kept = [message for message in items if passes(message[0], message[1])]
        self._replayed = items[-1].time
        work = Work(kind, [message[:4] for message in kept], items[-1].time, self.live)
        if self.broker is not None and any(
            ids := [message.receipt and message.receipt[1] for message in kept]
        ):
            work.packet_ids, work.are_ids_unique = ids, self.broker.are_ids_unique
        return work

    def may_put_off_sync(self, work: Work, items: Any) -> bool:
        """A trickle of rows is synced every few seconds, and not row by row, which would wear out flash memory."""
        if work.kind != "messages" or self.broker is None:
            return work.kind == "tick" or (work.kind in ("rows", "messages") and len(items) < _FEW)
        n_held = len(self._held) + sum(message.receipt is not None for message in items[:_FEW])
        return len(items) < _FEW and self.broker.may_hold(n_held)

    def tick(self) -> Work | None:
        """The passing of time up to the last look, unless it says nothing about the devices."""
        is_deaf = self.broker is not None and self.broker.listening_since != self._connected
        if (
            self._is_replay
            or not self.live
            or is_deaf
            or (self.broker is not None and self._connected is None)
        ):
            return None
        return Work("tick", [], self._looked, live=True, idle=self._looked - self._heard)

    def last_tick(self) -> Work | None:
        """The end of a source that was read as fast as we could, after which no key can still turn up."""
        return None if self.live or not self._started else Work("tick", [], time.time())

    def hold(self, kind: str, items: Any) -> None:
        """Keep messages until they are safe."""
        if self.broker is not None and kind == "messages":
            self._held += [message for message in items if message.receipt is not None]

    def acknowledge(self) -> None:
        if self.broker is not None and self._held:
            held, self._held = self._held, []
            self.broker.acknowledge(held)
