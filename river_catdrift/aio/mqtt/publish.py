"""The MQTT sink."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import json
import urllib.parse
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from ...evolution import Event, Forgotten
from ...evolution.wording import jsonable
from ..config import log
from ..runtime.work import KeyState
from ..sinks.sink import Refused, Sink, as_json
from .broker import Broker, BrokerError
from .connection import Connection
from .source import MQTT

_AT_ONCE = 200
_HANG_UPS = 2  # on one message, after which it is taken for the cause
_HEADER_BYTES = 10
_NOT_AUTHORIZED = 135
# AWS IoT's limits, which are the tightest. Other brokers hang up at some length too.
_TOPIC_BYTES, _TOPIC_SLASHES = 256, 7


class Publication(NamedTuple):
    topic: str
    payload: str
    retain: bool = False

    @property
    def n_bytes(self) -> int:
        return len(self.topic.encode()) + len(self.payload.encode()) + _HEADER_BYTES


class Publish(Sink):
    """Publishes at QoS 1 under `topic`, and waits for the broker, through an outage if need be.

    - `TOPIC/events/TYPE`: each event, with an `id` that stays the same if it is sent again.
    - `TOPIC/state/KEY`, retained: the key's present cluster, its counts, and whether it is silent.
    - `TOPIC/status`, retained: `online`, or `offline` while the service is stalled and once it has ended.

    Parameters
    ----------
    broker
        An address or a `Broker`, for a connection of its own. Or the `MQTT` source, to share that one's, which a
        broker needs if it allows a user only one.
    client_id
        That of its own connection. By default a random one.

    Examples
    --------
    >>> from river_catdrift import aio, cluster
    >>> processor = aio.Processor(cluster.MDDL(), sinks=[aio.Publish("mqtt://localhost:1883", "catdrift")])
    """

    wants_states = True

    def __init__(self, broker: str | Broker | MQTT, topic: str, *, client_id: str | None = None) -> None:
        self.topic = topic.rstrip("/")
        if not self.topic or not topic.isprintable() or topic[0] == "$" or {"+", "#"} & set(topic):
            raise ValueError(f"can't publish under {topic!r}: name a topic without +, # or a leading $")
        self.own_topics = [f"{self.topic}/{rest}" for rest in ("events/#", "state/#", "status")]
        self._is_shared = isinstance(broker, MQTT)
        if isinstance(broker, MQTT):
            self._connection = connection = broker.connection
        else:
            self._connection = connection = Connection(
                broker if isinstance(broker, Broker) else Broker(broker)
            )
            connection.client_id = client_id or connection.client_id
        self.broker = connection.broker
        connection.will = f"{self.topic}/status", "offline"
        connection.callbacks["on_publish"] = self._confirm
        connection.on_connect.append(self._greet)
        self._status = "online"

    def __str__(self) -> str:
        return str(self.broker)

    async def open(self) -> None:
        self._answers: dict[int, Any] = {}
        self._changed, self._turn = asyncio.Event(), asyncio.Lock()
        self._status, self._greeting, self._n_awaited, self._accepted_bytes = "online", 0, 0, 0
        if self._is_shared:
            self._connection.hold()  # the source connects
            return
        try:
            await self._connection.open()
        except BaseException:
            await self._connection.close()
            raise

    def _greet(self, has_session: bool = False) -> None:
        connection = self._connection
        self._greeting = connection.client.publish(
            f"{self.topic}/status", self._status, 1, connection.can_retain
        ).mid
        connection.signal(self._changed)

    def stalled(self, is_stalled: bool) -> None:
        self._status = "offline" if is_stalled else "online"
        if self._connection.since is not None:
            self._greet()

    def _confirm(self, client: Any, _: Any, mid: int, reason: Any, properties: Any) -> None:
        self._answers[mid] = reason
        if len(self._answers) >= self._n_awaited:
            self._connection.signal(self._changed)

    async def send(self, events: Sequence[Event], states: Sequence[KeyState]) -> None:
        messages = [Publication(f"{self.topic}/events/{event.type}", as_json(event)) for event in events]
        gone = [event.key for event in events if isinstance(event, Forgotten) and event.topic is None]
        retained = dict.fromkeys(gone, "") | {s.key: json.dumps(jsonable(s._asdict())) for s in states}
        messages += [Publication(self.state_topic(key), payload, True) for key, payload in retained.items()]
        refused = []
        for index, reason in (await self.publish(messages)).items():
            if index < len(events):
                refused.append((events[index], reason))
            else:
                log.warning("%s doesn't take %r: %s.", self.broker, messages[index].topic, reason)
        if refused:
            raise Refused(refused)

    def state_topic(self, key: Hashable) -> str:
        """A key as topic levels, with percent codes for whatever a topic can't hold."""
        base = f"{self.topic}/state"
        if key is None:
            return base
        text = str(key)
        special = "%+#/" if f"{base}/{text}".count("/") > _TOPIC_SLASHES else "%+#"
        levels = "".join(
            c if c.isprintable() and c not in special else urllib.parse.quote(c, "", errors="surrogatepass")
            for c in text
        ).encode()
        if len(levels) > (room := max(_TOPIC_BYTES - len(base.encode()) - 1, 17)):
            levels = levels[: room - 17] + b"~" + hashlib.blake2b(levels, digest_size=8).hexdigest().encode()
        return f"{base}/{levels.decode(errors='ignore')}"

    async def publish(self, messages: Sequence[Publication]) -> dict[int, str]:
        """Publish in order, through any outage. Returns the cause for each that the broker will never take."""
        refusals: dict[int, str] = {}
        waiting, n_hang_ups = list(range(len(messages))), 0
        async with self._turn:
            while waiting:
                await self._connected()
                most = self._connection.max_packet_bytes
                for index in waiting[:_AT_ONCE]:
                    if (n_bytes := messages[index].n_bytes) > most:
                        refusals[index] = f"it has {n_bytes:,} bytes, which is too large for the broker"
                some = [index for index in waiting[: 1 if n_hang_ups else _AT_ONCE] if index not in refusals]
                done = await self._attempt({index: messages[index] for index in some}, refusals)
                if len(done) == len(some):
                    n_hang_ups = 0
                elif (n_hang_ups := n_hang_ups + 1) > _HANG_UPS:
                    refusals[some[0]], n_hang_ups = self._blame(messages[some[0]]), 0
                waiting = [index for index in waiting if index not in done and index not in refusals]
        return refusals

    def _blame(self, message: Publication) -> str:
        """MQTT 3.1.1 has no way to refuse a message but to hang up."""
        if message.n_bytes <= self._accepted_bytes:
            return "the broker hangs up each time that it is published"
        self._connection.max_packet_bytes = message.n_bytes - 1
        return f"the broker hangs up on it, so its {message.n_bytes:,} bytes are probably too large"

    async def _connected(self) -> None:
        """Until the broker has confirmed our status, which shows that the connection works."""
        connection = self._connection
        while not connection.is_up or (self._greeting and self._greeting not in self._answers):
            self._n_awaited = 0
            await self._change()
        self._greeting = 0

    async def _attempt(self, messages: dict[int, Publication], refusals: dict[int, str]) -> set[int]:
        """Publish on the present connection, and return which were answered before it ended."""
        connection, generation = self._connection, self._connection.generation
        self._answers, self._n_awaited = {}, len(messages)
        connection.n_publishing += 1
        try:
            sent = {
                connection.client.publish(topic, payload, 1, retain and connection.can_retain).mid: index
                for index, (topic, payload, retain) in messages.items()
            }
            while (
                connection.is_up
                and connection.generation == generation
                and not sent.keys() <= self._answers.keys()
            ):
                await self._change()
        finally:
            connection.n_publishing -= 1
        answers = {index: self._answers[mid] for mid, index in sent.items() if mid in self._answers}
        for index, reason in answers.items():
            if reason.value == _NOT_AUTHORIZED:
                raise BrokerError(f"{self.broker} refused to publish under {self.topic!r}: {reason}")
            if reason.is_failure:
                refusals[index] = f"the broker said: {reason}"
            else:
                self._accepted_bytes = max(self._accepted_bytes, messages[index].n_bytes)
        return set(answers)

    async def _change(self) -> None:
        self._connection.check()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.25):
                await self._changed.wait()
        self._changed.clear()

    async def close(self) -> None:
        try:
            if self._connection.since is not None:  # a clean goodbye cancels the last will
                self._status = "offline"
                with contextlib.suppress(BrokerError, TimeoutError):
                    async with asyncio.timeout(2):
                        await self.publish([Publication(f"{self.topic}/status", "offline", True)])
        finally:
            await self._connection.close()
