"""The MQTT source, which acknowledges a message only once the processor has it safe."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import secrets
import threading
import time
import zlib
from collections.abc import Iterable
from typing import Any

from ...core.errors import check_int, import_extra
from ...io.payloads import MAX_PAYLOAD_BYTES
from ...io.store import Store
from ..config import log
from ..filters import filter_pattern, matches
from ..sources.feed import Source
from ..sources.mailbox import Mailbox
from ..sources.messages import COPY, Message, Receipt
from .broker import Broker, BrokerError
from .connection import Connection, random_client_id
from .repeats import Repeats

_FAREWELL_SECONDS = 2
_MOST_HELD = 8  # messages whose acknowledgement may wait for one sync of the disk
_FLUSH_SECONDS = 0.1


class MQTT(Source):
    """A subscription, as a source for `Processor.run`. It reconnects, and subscribes again, by itself.

    With the processor's `state`, the broker keeps the session, and what is published while we are away.

    Parameters
    ----------
    broker
        An address such as `mqtt://localhost:1883`, or a `Broker` with a login and certificates.
    topics
        One topic filter or several, with the wildcards `+` and `#`.
    exclude
        Filters for topics to leave out.
    qos
        1 lets the broker send again what we didn't acknowledge. 0 doesn't.
    client_id
        By default a random one, which the state folder remembers. With your own, the broker always keeps
        the session.
    in_flight
        How many unacknowledged messages an MQTT 5 broker may send. More is faster, but a crash repeats more.

    Attributes
    ----------
    subscribed
        An `asyncio.Event` that is set once the broker has accepted the subscription.

    Examples
    --------
    >>> from river_catdrift import aio
    >>> source = aio.MQTT("mqtt://localhost:1883", "zigbee2mqtt/#", exclude="zigbee2mqtt/test_lamp")
    >>> source.topics
    ['zigbee2mqtt/#']
    """

    def __init__(
        self,
        broker: str | Broker,
        topics: str | Iterable[str],
        *,
        exclude: str | Iterable[str] = (),
        qos: int = 1,
        client_id: str | None = None,
        in_flight: int = 20,
    ) -> None:
        self.broker = broker if isinstance(broker, Broker) else Broker(broker)
        self.topics, self.exclude = _filters(topics), _filters(exclude)
        if not self.topics:
            raise ValueError("topics must name at least one filter, such as 'sensors/#'")
        check_int("qos", qos, 0, 1)
        check_int("in_flight", in_flight, 1, 65_535)
        self.qos, self.client_id = qos, client_id
        self.subscribed = asyncio.Event()
        self.connection = connection = Connection(self.broker)
        connection.in_flight = in_flight
        connection.callbacks |= {
            "on_message": self._received,
            "on_subscribe": self._answered,
            "on_unsubscribe": self._unsubscribed,
        }
        connection.on_connect.append(self._connected)
        connection.on_loss.append(self._lost)
        # A broker may send a message once for each filter that it matches.
        self._wanted = [t for t in self.topics if not any(_covers(other, t) for other in self.topics)]
        self._is_tagging = self.broker.protocol == "5" and any(
            _overlap(*pair) for pair in itertools.combinations(self._wanted, 2)
        )
        self._stale: list[str] = []
        self._is_running = False
        self._lock = threading.Lock()
        self._farewell: asyncio.Event | None = None

    async def start(self, mailbox: Mailbox, store: Store | None, journalled: Iterable[Receipt] = ()) -> None:
        if self._is_running:
            raise RuntimeError("this MQTT source is already running")
        connection = self.connection
        connection.client_id = self.client_id or random_client_id()
        if store is not None:
            session = store.note("session", {"client_id": connection.client_id, "topics": []})
            connection.client_id = self.client_id or session["client_id"]
            is_same = connection.client_id == session["client_id"]
            connection.expects_session = is_same and bool(session["topics"]) and session.get("is_made", True)
            self._stale = [topic for topic in session["topics"] if topic not in self._wanted]
            self._wanted.sort(key=lambda topic: [*session["topics"], topic].index(topic))
            self._save_session(store, is_made=connection.expects_session)
        self._mailbox, self._warn_of_qos_0 = mailbox, store is not None
        self._repeats = Repeats(journalled)
        self._window, self._most_in_flight, self._freed_at = min(_MOST_HELD, connection.in_flight), 1, 0.0
        self._is_backlog = self._is_settled = False
        self._requests: dict[int | None, list[str]] = {}
        connection.keeps_session = store is not None or self.client_id is not None
        self._is_running = True
        await connection.open()
        if store is not None:
            self._save_session(store, is_made=True)

    def _save_session(self, store: Store, *, is_made: bool) -> None:
        session = {"client_id": self.connection.client_id, "topics": [*self._stale, *self._wanted]}
        with store.transaction(sync=True):
            store.set_notes(session=session | {"is_made": is_made})

    @property
    def listening_since(self) -> float | None:
        return self.connection.since if self._is_running else None

    def check(self) -> None:
        self.connection.check()

    def _connected(self, has_session: bool) -> None:
        self._is_backlog, self._is_settled, self._requests = has_session, False, {}
        if not self._is_running:
            return
        if has_session:
            # An earlier run's filters live on in the session. The answer also marks where the backlog ends.
            self.connection.client.unsubscribe(self._stale or _unused_topic())
        else:
            self._repeats.expect_none()
            self._subscribe()

    def _unsubscribed(self, *_: Any) -> None:
        if self._farewell is not None:
            self.connection.signal(self._farewell)
        elif self._is_backlog:
            self._is_backlog = False
            self._subscribe()

    def _subscribe(self) -> None:
        client, paho = self.connection.client, import_extra("paho.mqtt.client", "mqtt")
        for topics in [[topic] for topic in self._wanted] if self._is_tagging else [self._wanted]:
            properties = None
            if self._is_tagging and self.connection.can_tag:
                properties = paho.Properties(paho.PacketTypes.SUBSCRIBE)
                properties.SubscriptionIdentifier = _tag(topics[0])
            _, mid = client.subscribe([(topic, self.qos) for topic in topics], properties=properties)
            self._requests[mid] = topics

    def _answered(self, client: Any, _: Any, mid: int, reasons: list[Any], properties: Any) -> None:
        for topic, reason in zip(self._requests.pop(mid, ()), reasons):
            if reason.is_failure:
                refusal = f"{self.broker} refused the subscription to {topic!r}: {reason}"
                hint = ". Check the user's access rights" * (reason.value in (128, 135))
                self._mailbox.close(BrokerError(refusal + hint))
                return
            if reason.value < self.qos:
                log.warning("%s grants only QoS 0 for %r, so messages can be lost.", self.broker, topic)
        self._is_settled = not self._requests
        if self._is_settled and not self.subscribed.is_set():
            log.info("Subscribed to %s at %s.", ", ".join(self.topics), self.broker)
            self.connection.signal(self.subscribed)

    def _received(self, client: Any, _: Any, message: Any) -> None:
        if not self._is_running or self._mailbox.closed:
            return  # unacknowledged, so the next run gets it
        now, payload, receipt = (
            time.time(),
            message.payload[: MAX_PAYLOAD_BYTES + 1],
            None,
        )  # enough to reject
        try:
            topic = message.topic
        except UnicodeDecodeError as error:
            topic = error.object.decode(errors="backslashreplace")
        is_copy = self._is_tagging and self._is_copy(topic, message)
        if message.qos:
            receipt = self.connection.generation, message.mid
            is_copy |= self._repeats.is_repeat(message.mid, topic, payload, message.dup)
            self._measure_window(now)
        elif self._warn_of_qos_0 and not message.retain:
            self._warn_of_qos_0 = False
            log.warning(
                "Messages on %r come at QoS 0: those sent while this service is down are lost.", topic
            )
        # amqtt flags its backlog as retained. What really is, comes in answer to a subscription, or at QoS 0.
        is_retained = message.retain and not (self._is_backlog and message.qos and not message.dup)
        self._mailbox.offer(
            Message(COPY if is_copy else topic, payload, is_retained, now, receipt), self._is_publishing
        )

    def _is_publishing(self) -> bool:
        return self.connection.n_publishing > 0

    def _is_copy(self, topic: str, message: Any) -> bool:
        """Whether a message was sent for another of our filters than the first that matches it."""
        tags = set(getattr(message.properties, "SubscriptionIdentifier", ()))
        first, *others = [_tag(each) for each in self._wanted if matches(each, topic)] or [0]
        return first not in tags and not tags.isdisjoint(others)

    def _measure_window(self, now: float) -> None:
        """MQTT 3.1.1 doesn't say how many messages the broker sends before it waits for us."""
        if self._repeats.n_in_flight > self._most_in_flight:
            self._most_in_flight = self._repeats.n_in_flight
            self._window = min(max(self._window, self._most_in_flight), _MOST_HELD)
        elif now - self._freed_at < 0.25:  # it came as soon as we let go
            self._window, self._freed_at = min(self._window, self._most_in_flight), 0.0

    def may_hold(self, n_messages: int) -> bool:
        return self._is_settled and (not self.qos or n_messages < self._window)

    def _lost(self) -> None:
        with self._lock:
            if self._is_running:
                self._repeats.connection_lost()

    @property
    def are_ids_unique(self) -> bool:
        return self._repeats.are_ids_unique

    def acknowledge(self, messages: list[Message]) -> None:
        if not (self.connection.is_open and messages):
            return
        client, now = self.connection.client, time.time()
        with self._lock:
            if self._repeats.n_in_flight >= self._most_in_flight and now - messages[0].time > 1:
                self._freed_at = now
            generation = self.connection.generation
            packet_ids = [m.receipt[1] for m in messages if m.receipt and m.receipt[0] == generation]
            for packet_id in packet_ids:
                self._repeats.acknowledged(packet_id)
            client.acknowledge(packet_ids)
        # While a model has the interpreter, paho's thread would send them at a trickle, and a crash would
        # have them all learned twice. So let it finish first, unless it is stuck.
        deadline = time.monotonic() + _FLUSH_SECONDS
        while client.want_write() and not self._mailbox.is_full() and time.monotonic() < deadline:
            time.sleep(0.0002)

    async def close(self) -> None:
        if not self._is_running:
            return
        connection = self.connection
        try:
            if connection.keeps_session and connection.since is not None:
                # Closing a socket with unread data can discard our last acknowledgements. An answer to
                # any later request shows that the broker has read them.
                self._farewell = asyncio.Event()
                connection.client.unsubscribe(_unused_topic())
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._farewell.wait(), _FAREWELL_SECONDS)
        finally:
            self._is_running, self._farewell = False, None
            self.subscribed.clear()
            await connection.close()


def _unused_topic() -> str:
    return f"catdrift/{secrets.token_hex(8)}"


def _tag(topic_filter: str) -> int:
    """A subscription identifier that is the same in every run."""
    return zlib.crc32(topic_filter.encode()) % 0xFFFFFFF + 1


def _overlap(one: str, other: str) -> bool:
    for a, b in itertools.zip_longest(one.split("/"), other.split("/")):
        if "#" in (a, b):
            return True
        if a is None or b is None or (a != b and "+" not in (a, b)):
            return False
    return True


def _filters(given: str | Iterable[str]) -> list[str]:
    filters = list(dict.fromkeys([given] if isinstance(given, str) else given))
    for topic_filter in filters:
        filter_pattern(topic_filter)
    return filters


def _covers(wide: str, narrow: str) -> bool:
    """Whether every topic that `narrow` matches is also matched by another filter, `wide`."""
    if wide == narrow or narrow.startswith("$"):
        return False
    if narrow.endswith("#"):
        return wide.endswith("#") and wide.count("/") <= narrow.count("/") and matches(wide, narrow)
    return matches(wide, narrow)
