"""The actor: sole owner of the models, fed through a bounded mailbox."""

from __future__ import annotations

import asyncio
import contextlib
import datetime as dt
import functools
import os
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterable
from time import perf_counter
from typing import Any, Self

from ..core.errors import check_int
from ..core.stamps import TimeFormat
from ..evolution import Event
from .config import Config, Decoder
from .queries import Queries
from .runtime import batches
from .runtime.adapter import check_model
from .runtime.coordinator import Coordinator
from .runtime.work import KeyState, Work
from .sinks.sink import Callback, Sink
from .sources.feed import Feed
from .sources.recorder import Recorder


class Processor(Queries):
    """Feeds a model, or one per key, from a source, and yields what happens.

    Parameters
    ----------
    model
        Any River clusterer, one of our detectors, or a pipeline that holds either. With `key` it is cloned
        for each key. Without, this very object learns.
    key
        The field that names a row's model. For MQTT messages it may also be `"topic"`, `"topic:N"` for
        level N of the topic, or `"topic:auto"`: a model per topic, but one for all the bare values.
    time
        The field that holds a row's time. Without it, that is when the row arrived, if the source is live.
        A list names a field of dates and one of clock times.
    time_format, timezone
        How times are written, as in `io.read_batches`, and the zone of those that name none and of events.
    ignore
        Fields that the model doesn't see, besides those two.
    labels, outliers
        Whether to report a `Labelled` for each row, and an `Outlier` for each row that fits no cluster.
    routine
        Whether to report cycles, such as day and night: routine drifts, their ends, and clusters that come
        and go.
    state
        A folder in which everything is kept, so that a later run goes on from this one, even after a crash.
    sinks
        Where else each event goes: functions, async or not, `JSONLines`, `Publish` or your own `Sink`.
    on_batch
        Called with each batch and an array of its labels, in which a rejected row has -2.
    decoder
        Turns a message's topic and payload into a row, several rows or None, in place of the built-in one.
    record
        A file to which messages are added, so that `io.read_batches` or the command can replay them.
    client
        A Dask `Client`, to spread the keys over its workers.
    mailbox_size
        How many rows may wait before the source is held back. By default that grows with the keys, for a
        source that is read as fast as it can be.
    keys_in_memory
        How many keys a process holds: by default, as many as fit in 650 MB. Those unused for longest go
        to disk, and come back when needed.

    Examples
    --------
    >>> import asyncio
    >>> from river_catdrift import aio, cluster
    >>> rows = [{"device": f"pump{i % 2}", "state": "on"} for i in range(100)] + ["oops"]
    >>> async def main():
    ...     async with aio.Processor(cluster.KModes(2, seed=1), key="device") as processor:
    ...         async for event in processor.run(rows):
    ...             print(event)
    ...         print(processor.rows, sorted(processor.keys()))
    >>> asyncio.run(main())
    Rejected a row: a row must be a dict, not the str 'oops'.
    100 ['pump0', 'pump1']
    """

    def __init__(
        self,
        model: Any,
        *,
        key: Hashable = None,
        time: Hashable | list[str] = None,
        time_format: str | None = None,
        timezone: str | dt.tzinfo | None = None,
        ignore: Iterable[Hashable] = (),
        labels: bool = False,
        outliers: bool = False,
        routine: bool = True,
        state: str | os.PathLike[str] | None = None,
        sinks: Iterable[Sink | Callable[[Event], Any]] = (),
        on_batch: Callable[[Any, Any], object] | None = None,
        decoder: Decoder | None = None,
        record: str | os.PathLike[str] | None = None,
        client: Any = None,
        mailbox_size: int | None = None,
        keys_in_memory: int | None = None,
    ) -> None:
        check_model(model)
        self._capacity = (4096 if client is None else 16_384) if mailbox_size is None else mailbox_size
        check_int("mailbox_size", self._capacity, 1)
        self._may_grow = mailbox_size is None
        check_int("keys_in_memory", 1 if keys_in_memory is None else keys_in_memory, 1)
        if callable(key) or not isinstance(key, Hashable):
            raise TypeError(f"key must be the name of one field, not {key!r}")
        if client is not None and key is None:
            raise ValueError("workers share out keys, so they need a key. One model runs in one process")
        self._sinks = [sink if isinstance(sink, Sink) else Callback(sink) for sink in sinks]
        hidden = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        states = any(sink.wants_states for sink in self._sinks)
        blank = model.clone()
        if isinstance(time, list) and len(time) > 2:
            raise ValueError(f"time must name one field, or one of dates and one of clock times, not {time}")
        date, clock = [*time, None, None][:2] if isinstance(time, list) else (time, None)
        config = Config(blank, key, date, hidden, decoder, labels, outliers, routine, states, keys_in_memory)
        config.form, config.clock_time = TimeFormat.of(time_format, timezone), clock
        self._recorder = None if record is None else Recorder(record)
        self.left_out = Counter[str]()
        self._config, self._on_batch = config, on_batch
        self._new_coordinator = functools.partial(Coordinator, config, model, state, client)
        self._kept = None if state is not None else self._new_coordinator()
        self._feeds: list[Feed] = []
        self._states: list[KeyState] = []
        self._in_hand: Event | None = None
        self._overlooked: Exception | None = None
        self._exits: contextlib.AsyncExitStack | None = None
        self._stopping = self._sinks_failed = False

    async def __aenter__(self) -> Self:
        if self._exits is not None:
            raise RuntimeError("this processor is already open")
        if self._kept is None or self._kept.durable:
            self._kept = self._new_coordinator()
        # Whoever holds the turn has the models. The other lock keeps events in order on their way out.
        self._turn, self._sending, self._ending = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()
        self._stopping = self._sinks_failed = False
        async with contextlib.AsyncExitStack() as exits:
            exits.push_async_callback(self._kept.close)
            await self._kept.resume()
            if self._recorder is not None:
                self._recorder.open()
                exits.callback(self._recorder.close)
            for sink in self._sinks:
                sink.stopping = False
                await sink.open()
                exits.push_async_callback(sink.close)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        exits, self._exits = self._exits, None
        if kind is not None and self._in_hand is not None:  # the caller failed while handling it
            self._coordinator.unseen.appendleft(self._in_hand)
        self._in_hand = None
        self.stop()
        async with exits or contextlib.AsyncExitStack() as stack:
            for feed in self._feeds:
                stack.push_async_callback(self._finish, feed)
            async with self._ending:  # a feed that was left by `break` may be finishing
                pass
        if (error := self._overlooked) is not None:
            self._overlooked = None
            raise error

    def stop(self) -> None:
        """Take nothing more from the sources. `run` ends once the mailbox is learned and reported."""
        self._stopping = True
        for sink in self._sinks:
            sink.stopping = True
        for feed in self._feeds:
            feed.mailbox.close()

    async def run(self, source: Any) -> AsyncIterator[Event]:
        """Learn from a source until it ends or `stop` is called, and yield the events in order.

        A source is an iterable or async iterable, `MQTT`, or an aiomqtt client. Its items are rows, batches
        (frames, or lists of rows), `Rejected` events, MQTT messages or (topic, payload) pairs.
        An error in the source or a sink is raised here, after the events that came before it.
        """
        async with self if self._exits is None else contextlib.nullcontext():
            coordinator = self._coordinator
            for earlier in [feed for feed in self._feeds if feed.given is source]:
                await self._finish(earlier)  # a loop that was left by `break`
            feed = Feed(source, self._capacity, [topic for sink in self._sinks for topic in sink.own_topics])
            feed.topic_filter.left_out = self.left_out
            self._feeds.append(feed)
            coordinator.begin(is_broker=feed.broker is not None)
            try:
                if self._stopping:
                    feed.mailbox.close()
                else:
                    await feed.start(coordinator.store if coordinator.durable else None)
                while True:
                    failure = await self._send()
                    while coordinator.unseen:
                        self._in_hand = coordinator.unseen.popleft()
                        yield self._in_hand
                    self._in_hand = None
                    if failure is not None:
                        raise failure
                    if feed.finished or (feed.mailbox.closed and feed.mailbox.is_empty and not feed.pending):
                        break
                    await self._step(feed)
                if feed.mailbox.error is not None:
                    raise feed.mailbox.error
            except asyncio.CancelledError:
                for sink in self._sinks:
                    sink.stopping = True
                raise
            except GeneratorExit:
                # After a `break`, Python runs this in a task whose errors nobody would see.
                try:
                    await self._finish(feed)
                except Exception as error:
                    self._overlooked = error
                raise
            finally:
                await self._finish(feed)

    async def _step(self, feed: Feed) -> None:
        coordinator = self._coordinator
        coordinator.save_delivery()
        if not feed.pending:
            for outage in await feed.wait():
                coordinator.note_outage(*outage)
        async with self._turn:
            if feed.finished:
                return
            if not coordinator.sound:
                raise RuntimeError("an earlier error left the models half way through a batch")
            if not feed.pending:
                feed.collect()
            if feed.pending:
                await self._learn_next(feed)
            elif (tick := feed.tick()) is not None and coordinator.is_due(coordinator.stamped(tick)):
                await self._learn(self._record(tick), tick)
            elif coordinator.wants_checkpoint():
                await coordinator.checkpoint()

    async def _learn_next(self, feed: Feed) -> None:
        kind, items = feed.next_items(self._coordinator.room)
        if kind in ("outage", "rewind"):  # a recording's own clocks
            self._coordinator.note_outage(*items[0]) if kind == "outage" else self._coordinator.rewind(
                items[0]
            )
            return
        work = self._coordinator.stamped(feed.as_work(kind, items))
        if kind == "messages" and not work.items:
            feed.acknowledge(kind, items)
            return
        if kind == "batch":  # an entry that can't be learned would stop every later replay too
            batches.check(items, key=self._config.key, time=self._config.time)
        seq = self._record(work)
        feed.acknowledge(kind, items)
        started = perf_counter()
        labels = await self._learn(seq, work)
        if self._may_grow and kind != "batch":
            feed.pace(len(items) / (perf_counter() - started + 1e-6), self._coordinator.executor.size)
        if self._on_batch is not None and labels is not None:
            self._on_batch(items, labels)

    def _record(self, work: Work) -> int:
        if self._recorder is not None:
            self._recorder.write(work)
        return self._coordinator.record(work)

    async def _learn(self, seq: int, work: Work) -> Any:
        coordinator = self._coordinator
        results = [await coordinator.learn(seq, work)]
        while True:
            coordinator.save_progress()
            if coordinator.wants_checkpoint():
                await coordinator.checkpoint()
            if not coordinator.is_behind:
                break
            tick = coordinator.stamped(Work("tick", [], work.time, work.live, idle=work.idle))
            results.append(await coordinator.learn(coordinator.record(tick), tick))
        self._states += [state for result in results for state in result.states]
        return results[0].labels

    async def _send(self) -> Exception | None:
        """Give every sink the new events. If one fails, they are kept, and its error is returned."""
        coordinator, failure = self._coordinator, None
        async with self._sending:
            if self._sinks_failed or not (coordinator.unsent or self._states):
                return None
            events, states, self._states = coordinator.unsent[:], self._states, []
            for sink in self._sinks:
                try:
                    await sink.send(events, states)
                except Exception as error:
                    failure, self._sinks_failed = failure or error, True
            if failure is None:
                del coordinator.unsent[: len(events)]
        return failure

    async def _finish(self, feed: Feed) -> None:
        """Learn what was already taken from the source, however the run ended, and let go of the source."""
        async with self._ending:
            if feed.finished:
                return
            feed.finished = True
            try:
                await feed.stop_filling()
                async with self._turn:
                    feed.collect()
                    while feed.pending and self._coordinator.sound:
                        await self._learn_next(feed)
                    if self._coordinator.journalled and self._coordinator.sound:
                        await self._coordinator.checkpoint()
            finally:
                self._feeds = [other for other in self._feeds if other is not feed]
                await feed.close()
            if (failure := await self._send()) is not None:
                raise failure
