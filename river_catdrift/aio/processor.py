"""The actor: sole owner of the models, fed through a bounded mailbox."""

from __future__ import annotations

import asyncio
import contextlib
import datetime as dt
import functools
import math
import os
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Mapping
from time import monotonic, perf_counter
from typing import Any, Self

from ..core.errors import check_int
from ..core.stamps import TimeFormat
from ..core.values import Row
from ..evolution import Event
from ..evolution.zones import in_zone
from .config import Config, Decoder, log
from .observer import Observer
from .per_key import check_rules
from .runtime import batches, fields
from .runtime.adapter import check_model
from .runtime.commands import Command
from .runtime.coordinator import Coordinator
from .runtime.work import Work
from .sinks.delivery import STOP_SECONDS, Delivery
from .sinks.sink import Callback, Sink
from .sources.feed import TICK, Feed
from .sources.recorder import Recorder
from .views import Clusters, Models
from .waiting import uninterrupted

_SYNC_SECONDS = 4.0  # within which a trickle of rows is synced and acknowledged


class Processor:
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
    per_key
        Settings for the keys that match a topic filter, such as `{"plugs/#": {"ignore": ["voltage"]}}`: `ignore`,
        `routine`, and `arguments` for the model. Where several filters match, the later one wins.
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
        How many keys a process holds: by default, as many as keep it within 650 MB. Those unused for
        longest go to disk, and come back when needed.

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
        per_key: Mapping[str, Mapping[str, Any]] | None = None,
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
        config.per_key = check_rules(per_key or {}, blank, key)
        self._recorder = None if record is None else Recorder(record)
        self.left_out = Counter[str]()
        self._config, self._on_batch = config, on_batch
        self._new_coordinator = functools.partial(Coordinator, config, model, state, client)
        self._kept = None if state is not None else self._new_coordinator()
        self._feeds: list[Feed] = []
        self._in_hand: Event | None = None
        self._overlooked: Exception | None = None
        self._exits: contextlib.AsyncExitStack | None = None  # None unless the processor is open
        self._delivery: Delivery | None = None
        self._n_users = 0
        self._is_entered = self._has_served = False
        self._opening: asyncio.Lock | None = None
        self._stopped_at, self._commands_read_at = math.inf, -math.inf

    async def __aenter__(self) -> Self:
        if self._n_users:
            raise RuntimeError("this processor is already open")
        await self._join()
        self._is_entered = True
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None and self._in_hand is not None:  # the caller failed while handling it
            self._coordinator.outbox.unseen.appendleft(self._in_hand)
        self._in_hand, self._is_entered = None, False
        self.stop()
        await uninterrupted(self._leave, True)

    @contextlib.asynccontextmanager
    async def _opened(self) -> AsyncIterator[None]:
        """Outside `async with`, the first call opens the processor and the last one closes it."""
        await self._join()
        opening = self._opening
        try:
            yield
        finally:
            if opening is self._opening:  # or else `async with` has ended, and this is a loop that was left
                await uninterrupted(self._leave, False)

    async def _join(self) -> None:
        self._opening = self._opening or asyncio.Lock()
        self._n_users += 1
        try:
            async with self._opening:
                if self._exits is None:
                    await self._open()
        except BaseException:
            await uninterrupted(self._leave, False)
            raise

    async def _open(self) -> None:
        if self._kept is None or self._kept.durable:
            self._kept = self._new_coordinator()
        coordinator = self._kept
        self._turn, self._ending = asyncio.Lock(), asyncio.Lock()  # whoever holds the turn has the models
        self._stopped_at = math.inf
        self._delivery = Delivery(self._sinks, coordinator.outbox, coordinator.report)
        self._exits = exits = contextlib.AsyncExitStack()
        exits.push_async_callback(coordinator.close, self._is_late)
        await uninterrupted(coordinator.resume)
        await uninterrupted(coordinator.obey_left_commands)
        if self._recorder is not None:
            self._recorder.open()
            exits.callback(self._recorder.close)
        for sink in self._sinks:
            sink.stopping, sink.observer = False, Observer(self)
            await sink.open()
            exits.push_async_callback(sink.close)
        exits.push_async_callback(self._end_delivery)

    async def _leave(self, is_last: bool) -> None:
        assert self._opening is not None
        self._n_users = 0 if is_last else self._n_users - 1
        try:
            async with self._opening:
                if self._n_users or (exits := self._exits) is None:
                    return
                self.stop()
                try:
                    async with exits:
                        for feed in self._feeds:
                            exits.push_async_callback(self._finish, feed)
                        async with (
                            self._ending,
                            self._turn,
                        ):  # a feed that was left by `break` may be finishing
                            pass
                finally:
                    self._exits = None
        finally:
            if not self._n_users:
                self._opening = None
        if (error := self._overlooked) is not None:
            self._overlooked = None
            raise error

    def stop(self) -> None:
        """Take nothing more from the sources. `run` ends once the mailbox is learned and reported."""
        self._stopped_at = min(self._stopped_at, monotonic())
        self._hurry_sinks()
        for feed in self._feeds:
            feed.mailbox.close()

    def _hurry_sinks(self) -> None:
        if self._delivery is not None:
            self._delivery.stopped_at = min(self._delivery.stopped_at, monotonic())
        for sink in self._sinks:
            sink.stopping = True

    def _is_late(self) -> bool:
        """Whether a service has been stopping for so long that the journal must do in place of snapshots."""
        return self._has_served and monotonic() > self._stopped_at + STOP_SECONDS + 1

    async def run(self, source: Any) -> AsyncIterator[Event]:
        """Learn from a source until it ends or `stop` is called, and yield the events in order.

        A source is an iterable or async iterable, `MQTT`, or an aiomqtt client. Its items are rows, batches
        (frames, or lists of rows), `Rejected` events, MQTT messages or (topic, payload) pairs.
        An error in the source or a sink is raised here, after the events that came before it.
        """
        async with self._opened():
            coordinator, unseen = self._coordinator, self._coordinator.outbox.unseen
            for earlier in [feed for feed in self._feeds if feed.given is source]:
                await uninterrupted(self._finish, earlier)  # a loop that was left by `break`
            feed = Feed(source, self._capacity, [topic for sink in self._sinks for topic in sink.own_topics])
            feed.topic_filter.left_out = self.left_out
            self._feeds.append(feed)
            try:
                await self._start(feed)
                while True:
                    failure = await self._send(may_lag=feed.broker is not None)
                    while unseen:
                        self._in_hand = unseen.popleft()
                        yield self._in_hand
                    self._in_hand = None
                    if failure is not None:
                        raise failure
                    if feed.finished or feed.is_spent or (feed.mailbox.closed and self._is_late()):
                        break
                    if not self._turn.locked():
                        coordinator.save_delivery()
                    if not feed.pending:
                        await feed.wait()
                    await uninterrupted(self._step, feed)
                if feed.mailbox.error is not None:
                    raise feed.mailbox.error
            except asyncio.CancelledError:
                self._hurry_sinks()
                raise
            except GeneratorExit:
                if self._n_users == 1 and self._in_hand is not None and not self._is_entered:
                    coordinator.outbox.unseen.appendleft(self._in_hand)
                # After a `break`, Python runs this in a task whose errors nobody would see.
                try:
                    await uninterrupted(self._finish, feed)
                except Exception as error:
                    self._overlooked = error
                raise
            finally:
                await uninterrupted(self._finish, feed)

    async def _start(self, feed: Feed) -> None:
        coordinator = self._coordinator
        self._has_served = feed.broker is not None

        async def begin() -> None:
            async with self._turn:
                await coordinator.begin(is_broker=feed.broker is not None)

        await uninterrupted(begin)
        if self._stopped_at < math.inf:
            feed.mailbox.close()
            return
        journalled = list(coordinator.receipts)
        coordinator.receipts.clear()
        async with (
            self._turn if coordinator.durable else contextlib.nullcontext()
        ):  # a broker writes its session
            await feed.start(coordinator.store if coordinator.durable else None, journalled)

    async def _step(self, feed: Feed) -> None:
        coordinator = self._coordinator
        async with self._turn:
            if feed.finished:
                return
            if not coordinator.sound:
                raise RuntimeError("an earlier error left the models half way through a batch")
            if monotonic() > self._commands_read_at + TICK / 2:
                self._commands_read_at = monotonic()
                await coordinator.obey_left_commands()
            if feed.broker is not None:
                feed.broker.check()
            has_ended = feed.mailbox.closed
            self._collect(feed)
            if feed.pending:
                await self._learn_next(feed)
            else:
                is_end = has_ended and self._stopped_at == math.inf and feed.mailbox.error is None
                tick = feed.last_tick() if is_end else None if has_ended else feed.tick()
                if tick is not None and coordinator.monitor.is_due(tick):
                    await self._learn(feed, coordinator.stamped(tick), [])
                feed.is_spent = has_ended
            if coordinator.wants_checkpoint():
                self._sync()
                await coordinator.checkpoint(self._is_late)
            elif monotonic() > coordinator.unsynced_since + _SYNC_SECONDS:
                self._sync()

    def _collect(self, feed: Feed) -> None:
        taken = [] if feed.pending else feed.mailbox.take()
        for outage in feed.look():  # after taking, so that no message is newer than the last look
            self._coordinator.note_outage(*outage)
        feed.collect(taken)

    async def _learn_next(self, feed: Feed) -> None:
        kind, items = feed.pending.popleft()
        if kind in ("outage", "rewind"):  # a recording's own clocks
            self._coordinator.note_outage(*items[0]) if kind == "outage" else self._coordinator.rewind(
                items[0]
            )
            return
        work = self._coordinator.stamped(feed.as_work(kind, items))
        if kind == "batch":  # an entry that can't be learned would stop every later replay too
            batches.check(items, key=self._config.key, time=self._config.time)
        started = perf_counter()
        labels = await self._learn(feed, work, items)
        if self._may_grow and kind != "batch":
            feed.pace(len(items) / (perf_counter() - started + 1e-6), self._coordinator.n_keys)
        if self._on_batch is not None and labels is not None:
            self._on_batch(items, labels)

    async def _learn(self, feed: Feed, work: Work, items: Any) -> Any:
        """Journal, acknowledge and learn. For a trickle, the sync and the acknowledgement wait for an event."""
        coordinator, n_events = self._coordinator, self._coordinator.outbox.total
        is_urgent = not (coordinator.durable and feed.may_put_off_sync(work, items))
        if work.kind == "messages" and not work.items:
            feed.hold(work.kind, items)
            if is_urgent or coordinator.unsynced_since == math.inf:
                self._sync()
            return None
        if self._recorder is not None:
            self._recorder.write(work)
        seq = coordinator.record(work, sync=is_urgent, notes=self._recorder.notes if self._recorder else None)
        feed.hold(work.kind, items)
        if is_urgent:
            self._sync()
        result = await coordinator.learn(seq, work)
        if coordinator.outbox.total > n_events:
            self._sync()
        return result.labels

    def _sync(self) -> None:
        self._coordinator.sync()
        for feed in self._feeds:
            feed.acknowledge()

    def _offer(self) -> Delivery:
        assert self._delivery is not None
        states, self._coordinator.states = self._coordinator.states, []
        self._delivery.offer(states)
        return self._delivery

    async def _send(self, *, may_lag: bool = False, is_last: bool = False) -> Exception | None:
        """Give every sink the new events. If one fails, they are kept, and its error is returned."""
        delivery = self._offer()
        await delivery.wait(may_lag=may_lag)
        return delivery.take_error(is_last=is_last)

    async def _end_delivery(self) -> None:
        failure = await self._send(is_last=True)
        if stuck := await self._offer().close():
            text = f"{stuck[0]} didn't take the last {len(self.undelivered):,} events"
            if not self._coordinator.durable:
                raise TimeoutError(f"{text}. A state folder would keep them")
            log.warning("%s. The next run sends them first.", text)
        if failure is not None:
            raise failure

    async def _finish(self, feed: Feed) -> None:
        """Learn what was already taken from the source, however the run ended, and let go of the source."""
        coordinator = self._coordinator
        async with self._ending:
            if feed.finished:
                return
            feed.finished = True
            try:
                await feed.stop_filling()
                async with self._turn:
                    while coordinator.sound and (feed.pending or not feed.mailbox.is_empty):
                        if not feed.pending:
                            if self._is_late() and not feed.mailbox.has_items_in_memory:
                                break
                            self._collect(feed)
                        await self._learn_next(feed)
                    if coordinator.sound:
                        self._sync()
                    if coordinator.must_end_with_checkpoint:
                        await coordinator.checkpoint(self._is_late)
            finally:
                self._feeds = [other for other in self._feeds if other is not feed]
                await feed.close()
            if (failure := await self._send(is_last=True)) is not None:
                raise failure

    async def name(self, key: Hashable, cluster: int, text: str) -> None:
        """Call a key's cluster `text`, in events, states and reports. An empty text takes the name back.

        This and the three below are as durable as a row, give an event, and raise a KeyError for an unknown key.
        Without a key, the one model is under None.
        """
        await self._obey(Command.name(key, cluster, text))

    async def accept(self, key: Hashable, incident: int) -> None:
        """Take a drift or a silence for normal, so that its like is not told again."""
        await self._obey(Command.accept(key, incident))

    async def mute(self, key: Hashable, duration: float | dt.timedelta, attribute: Hashable = None) -> None:
        """Tell no drift or silence of a key for so many seconds, or none of one attribute. It still learns."""
        await self._obey(Command.mute(key, duration, attribute))

    async def forget(self, key: Hashable) -> None:
        """Drop all that is known of a key. If it sends again, it starts afresh."""
        await self._obey(Command.forget(key))

    async def _obey(self, command: Command) -> None:
        async def obey() -> None:
            async with self._turn:
                self._sync()
                await self._coordinator.obey(command)
                self._offer()

        async with self._opened():
            await uninterrupted(obey)

    @property
    def _coordinator(self) -> Coordinator:
        if self._kept is None:
            raise RuntimeError("the store isn't open yet: use the processor in `async with`")
        return self._kept

    @property
    def rows(self) -> int:
        """The number of rows learned, by all keys, and by earlier runs on the same store."""
        return self._coordinator.progress.rows

    @property
    def rejected(self) -> int:
        return self._coordinator.progress.rejected

    @property
    def drifts(self) -> int:
        """The number of drifts found, routine and muted ones included."""
        return self._coordinator.progress.drifts

    @property
    def undelivered(self) -> list[Event]:
        """The events that some sink has yet to get. With `state`, the next run sends them first."""
        return list(self._coordinator.outbox.unsent)

    def models(self) -> Models:
        """The models by key, fetched when asked for. Without a key, the one model is under None."""
        kept = self._coordinator
        return Models(
            lambda: [*kept.executor.keys(), *kept.store.keys()],
            kept.executor.find,
            lambda: [in_zone(event, self._config.form.zone) for event in kept.monitor.silences()],
            kept.store,
        )

    def keys(self) -> list[Hashable]:
        return list(self.models())

    def model(self, key: Hashable = None) -> Any:
        """A key's model, to look at. Teaching it anything would go unrecorded."""
        return self.models()[key]

    def clusters(self, key: Hashable = None) -> Clusters:
        """A key's clusters by id, as they are between two rows. Awaiting the result is optional."""
        return self.models().clusters(key)

    async def predict(self, x: Row, key: Hashable = None) -> int:
        """The cluster of a row, by the model of `key` or of the key in the row. An unknown key gives -1."""
        config = self._config
        if not isinstance(x, Mapping):
            raise TypeError(f"x must be a dict, not a {type(x).__name__}")
        if config.key is not None and (key is not None or config.key != "topic:auto"):
            key = fields.as_key(config.key, fields.field_of(x, config.key) if key is None else key)
        (x,) = batches.without([x], config.hidden)
        if self._exits is None:
            return self.models().predict(key, x)
        async with self._turn:
            return await self._coordinator.executor.predict(key, x)
