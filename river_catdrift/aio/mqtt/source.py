"""The MQTT source, which acknowledges a message only once the processor has it safe."""

from __future__ import annotations

import asyncio
import contextlib
import re
import secrets
import threading
import time
from collections.abc import Iterable
from typing import Any

from ...core.errors import check_int
from ...io.payloads import MAX_PAYLOAD_BYTES
from ...io.store import Store
from ..config import log
from ..sources.feed import Source
from ..sources.mailbox import Mailbox
from ..sources.messages import Message, filter_pattern
from .broker import Broker, BrokerError, Connection

_FAREWELL_SECONDS = 5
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
    ) -> None:
        self.broker = broker if isinstance(broker, Broker) else Broker(broker)
        self.topics, self.exclude = _filters(topics), _filters(exclude)
        if not self.topics:
            raise ValueError("topics must name at least one filter, such as 'sensors/#'")
        check_int("qos", qos, 0, 1)
        self.qos, self.client_id = qos, client_id
        self.subscribed = asyncio.Event()
        self._connection: Connection | None = None
        # A broker may send a message once for each filter that it matches.
        self._wanted = [t for t in self.topics if not any(_covers(other, t) for other in self.topics)]
        self._stale: list[str] = []
        self._lock, self._generation = threading.Lock(), 0

    async def start(self, mailbox: Mailbox, store: Store | None) -> None:
        if self._connection is not None:
            raise RuntimeError("this MQTT source is already running")
        client_id = self.client_id or f"catdrift{secrets.token_hex(7)}"
        if store is not None:
            session = store.note("session", {"client_id": client_id, "topics": []})
            client_id = self.client_id or session["client_id"]
            self._stale = [topic for topic in session["topics"] if topic not in self._wanted]
            with store.transaction(sync=True):
                store.set_notes(session={"client_id": client_id, "topics": [*self._stale, *self._wanted]})
        self._mailbox, self._warn_of_qos_0 = mailbox, store is not None
        self._keeps_session = store is not None or self.client_id is not None
        self._connection = Connection(
            self.broker, client_id, keep_session=self._keeps_session, on_connect=self._subscribe
        )
        self._client = client = self._connection.client
        client.on_message, client.on_subscribe = self._received, self._answered
        client.on_socket_close = self._forget_receipts
        await self._connection.open()

    @property
    def listening_since(self) -> float | None:
        return self._connection.since if self._connection else None

    def _subscribe(self) -> None:
        if self._stale:  # an earlier run's filters live on in the session
            self._client.unsubscribe(self._stale)
        self._client.subscribe([(topic, self.qos) for topic in self._wanted])

    def _answered(self, client: Any, _: Any, mid: int, reasons: list[Any], properties: Any) -> None:
        for topic, reason in zip(self._wanted, reasons):
            if reason.is_failure:
                refusal = f"{self.broker} refused the subscription to {topic!r}: {reason}"
                self._mailbox.close(BrokerError(f"{refusal}. Check the user's access rights"))
                return
            if reason.value < self.qos:
                log.warning("%s grants only QoS 0 for %r, so messages can be lost.", self.broker, topic)
        if self._connection and not self.subscribed.is_set():
            log.info("Subscribed to %s at %s.", ", ".join(self.topics), self.broker)
            self._connection.signal(self.subscribed)

    def _received(self, client: Any, _: Any, message: Any) -> None:
        if self._mailbox.closed:
            return  # unacknowledged, so the next run gets it
        if self._warn_of_qos_0 and not message.qos and not message.retain:
            self._warn_of_qos_0 = False
            log.warning(
                "Messages on %r come at QoS 0: those sent while this service is down are lost.", message.topic
            )
        receipt = (self._generation, message.mid) if message.qos else None
        payload = message.payload[: MAX_PAYLOAD_BYTES + 1]  # enough to be rejected
        self._mailbox.put(Message(message.topic, payload, message.retain, time.time(), receipt))

    def _forget_receipts(self, *_: Any) -> None:
        # On the next connection, the same packet ids may stand for other messages.
        with self._lock:
            self._generation += 1

    def acknowledge(self, messages: list[Message]) -> None:
        with self._lock:
            for message in messages:
                if message.receipt is not None and message.receipt[0] == self._generation:
                    self._client.ack(message.receipt[1], 1)
        # While a model has the interpreter, paho's thread would send them at a trickle, and a crash would
        # have them all learned twice. So let it finish first, unless it is stuck.
        deadline = time.monotonic() + _FLUSH_SECONDS
        while self._client.want_write() and not self._mailbox.is_full() and time.monotonic() < deadline:
            time.sleep(0.0002)

    async def close(self) -> None:
        if (connection := self._connection) is None:
            return
        try:
            if self._keeps_session and connection.since is not None:
                # Closing a socket with unread data can discard our last acknowledgements. An answer to
                # any later request shows that the broker has read them.
                answered = asyncio.Event()
                self._client.on_unsubscribe = lambda *_: connection.signal(answered)
                self._client.unsubscribe(f"catdrift/{secrets.token_hex(8)}")
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(answered.wait(), _FAREWELL_SECONDS)
        finally:
            self._connection = None
            self.subscribed.clear()
            await connection.close()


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
        return wide.endswith("#") and wide.count("/") <= narrow.count("/") and _matches(wide, narrow)
    return _matches(wide, narrow)


def _matches(topic_filter: str, topic: str) -> bool:
    return re.fullmatch(filter_pattern(topic_filter), topic) is not None
