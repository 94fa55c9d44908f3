"""The MQTT sink."""

from __future__ import annotations

import asyncio
import contextlib
import json
import secrets
import urllib.parse
from collections.abc import Hashable, Sequence
from typing import Any

from ...evolution import Event
from ...evolution.wording import jsonable
from ..runtime.work import KeyState
from ..sinks.sink import Sink, as_json
from .broker import Broker, BrokerError, Connection

_AT_ONCE = 200
_PATIENCE_WHEN_STOPPING = 5  # seconds
_MAX_LEVELS = 50  # Mosquitto hangs up on a topic with over 200


class Publish(Sink):
    """Publishes at QoS 1 under `topic`, and waits for the broker, through an outage if need be.

    - `TOPIC/events/TYPE`: each event, with an `id` that stays the same if it is sent again.
    - `TOPIC/state/KEY`, retained: the key's present cluster, its counts, and whether it is silent.
    - `TOPIC/status`, retained: `online`, or `offline` once the service has ended in any way.

    Examples
    --------
    >>> from river_catdrift import aio, cluster
    >>> processor = aio.Processor(cluster.MDDL(), sinks=[aio.Publish("mqtt://localhost:1883", "catdrift")])
    """

    wants_states = True

    def __init__(self, broker: str | Broker, topic: str) -> None:
        self.broker = broker if isinstance(broker, Broker) else Broker(broker)
        self.topic = topic.rstrip("/")
        if not self.topic or not topic.isprintable() or topic[0] == "$" or {"+", "#"} & set(topic):
            raise ValueError(f"can't publish under {topic!r}: name a topic without +, # or a leading $")
        self.own_topics = [f"{self.topic}/{rest}" for rest in ("events/#", "state/#", "status")]

    async def open(self) -> None:
        # The source has a connection of its own, because it stops reading when the mailbox is full.
        self._connection = Connection(
            self.broker, f"catdrift{secrets.token_hex(7)}", keep_session=False, on_connect=self._greet
        )
        self._sent = self._greetings = self._confirmed = 0
        self._refusal: str | None = None
        self._settled = asyncio.Event()
        self._client = self._connection.client
        self._client.on_publish = self._confirm
        self._client.will_set(f"{self.topic}/status", "offline", qos=1, retain=True)
        try:
            await self._connection.open()
        except BaseException:
            await self._connection.close()
            raise

    def _greet(self) -> None:
        self._greetings += 1
        self._client.publish(f"{self.topic}/status", "online", qos=1, retain=True)

    def _confirm(self, client: Any, _: Any, mid: int, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._refusal = str(reason)
        self._confirmed += 1
        if self._confirmed >= self._sent + self._greetings:
            self._connection.signal(self._settled)

    async def send(self, events: Sequence[Event], states: Sequence[KeyState]) -> None:
        messages = [(f"events/{event.type}", as_json(event), False) for event in events]
        for key, state in {state.key: state for state in states}.items():
            subtopic = "state" if key is None else f"state/{_as_levels(key)}"
            messages.append((subtopic, json.dumps(jsonable(state._asdict())), True))
        for start in range(0, len(messages), _AT_ONCE):
            await self._publish(messages[start : start + _AT_ONCE])

    async def _publish(self, messages: list[tuple[str, str, bool]]) -> None:
        self._sent += len(messages)
        for subtopic, payload, retain in messages:  # paho sends these again after a reconnection
            self._client.publish(f"{self.topic}/{subtopic}", payload, qos=1, retain=retain)
        waited = 0
        while self._confirmed < self._sent + self._greetings:
            if waited >= _PATIENCE_WHEN_STOPPING:
                raise BrokerError(f"{self.broker} didn't take the last events. A state folder keeps them")
            self._settled.clear()
            try:
                await asyncio.wait_for(self._settled.wait(), 1)
            except TimeoutError:
                waited += self.stopping
        if self._refusal:
            raise BrokerError(f"{self.broker} refused to publish under {self.topic!r}: {self._refusal}")

    async def close(self) -> None:
        self.stopping = True
        try:
            if self._connection.since is not None:  # a clean goodbye cancels the last will
                with contextlib.suppress(BrokerError):
                    await self._publish([("status", "offline", True)])
        finally:
            await self._connection.close()


def _as_levels(key: Hashable) -> str:
    """A key as topic levels, with percent codes for whatever a topic can't hold."""
    text = str(key)[:2000]
    special = "%+#/" if text.count("/") > _MAX_LEVELS else "%+#"
    return "".join(
        c if c.isprintable() and c not in special else urllib.parse.quote(c, "", errors="surrogatepass")
        for c in text
    )
