"""The sink that shows each key as a device in Home Assistant, by MQTT discovery."""

from __future__ import annotations

import asyncio
import contextlib
import datetime as dt
import hashlib
import json
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from .. import __version__
from ..aio import Broker, BrokerError, KeyState, Publish
from ..aio.config import log
from ..aio.mqtt.publish import Publication
from ..evolution import Event, Forgotten
from ..evolution.plain import in_plain_words
from ..report.standing import Standing
from ..report.style import clipped
from .alerts import alert_of
from .board import Board
from .keys import ByFilter, local_zone

MAX_DEVICES = 2000
_LONGEST_STATE = 255  # that Home Assistant takes
_AT_ONCE = 50  # devices
_ENTITIES: dict[str, tuple[str, dict[str, str]]] = {
    "state": (
        "sensor",
        {"name": "State", "icon": "mdi:state-machine", "value_template": "{{ value_json.state }}"},
    ),
    "problem": (
        "binary_sensor",
        {
            "name": "Problem",
            "device_class": "problem",
            "value_template": "{{ 'ON' if value_json.problem else 'OFF' }}",
            "json_attributes_template": "{{ value_json.details | tojson }}",
        },
    ),
    "last_change": (
        "sensor",
        {
            "name": "Last change",
            "device_class": "timestamp",
            "value_template": "{{ value_json.last_change }}",
            "json_attributes_template": "{{ value_json.change | tojson }}",
        },
    ),
}


class HomeAssistant(Publish):
    """Announces each key as a device with three entities: its state, whether it has a problem, and its last change.

    It announces them again when Home Assistant or the broker restarts, and removes a key that is forgotten. It has
    a connection of its own, and needs the `mqtt` extra.

    Parameters
    ----------
    broker
        An address or a `Broker`.
    service
        Tells this service's topics from those of others on the same broker.
    prefix
        Home Assistant's discovery prefix.
    timezone
        The zone of the times in explanations. By default this machine's.
    names
        What to call keys, by topic filter.
    shown
        Whether the keys that match a topic filter are announced. Those that match none are.

    Examples
    --------
    >>> from river_catdrift import aio, cluster, outlets
    >>> home = outlets.HomeAssistant("mqtt://localhost:1883", shown={"zigbee2mqtt/test_lamp": False})
    >>> processor = aio.Processor(cluster.CatStream(), key="topic", sinks=[home])
    """

    def __init__(
        self,
        broker: str | Broker,
        *,
        service: str = "default",
        prefix: str = "homeassistant",
        timezone: str | dt.tzinfo | None = None,
        names: Mapping[str, str] | None = None,
        shown: Mapping[str, bool] | None = None,
    ) -> None:
        super().__init__(broker, f"catdrift/home-assistant/{_identifier(service)}")
        self._prefix = prefix.rstrip("/")
        if not self._prefix or not prefix.isprintable() or {"+", "#"} & set(prefix):
            raise ValueError(f"{prefix!r} is no discovery prefix: name a topic without + or #")
        self.own_topics = [
            "catdrift/home-assistant/#",
            f"{self._prefix}/+/catdrift/#",
            f"{self._prefix}/status",
        ]
        self._zone, self._names, self._shown = local_zone(timezone), ByFilter(names), ByFilter(shown)
        self._connection.callbacks["on_message"] = self._hear
        self._connection.on_connect.append(self._listen)

    def __str__(self) -> str:
        return f"The connection for Home Assistant to {self.broker}"

    async def open(self) -> None:
        self._board = Board(self.observer, self._zone, self._names)
        self._told: dict[Hashable, str] = {}  # the state of each key that has been announced
        self._wanted, self._is_full, self.trouble = asyncio.Event(), False, None
        await super().open()
        self._announcer = asyncio.create_task(self._announce())

    def _listen(self, has_session: bool) -> None:
        self._connection.client.subscribe(f"{self._prefix}/status", 1)
        self._connection.signal(self._wanted)  # a broker that restarts may lose what it retained

    def _hear(self, client: Any, _: Any, message: Any) -> None:
        client.ack(message.mid, message.qos)
        if message.payload == b"online" and not message.retain:
            self._connection.signal(self._wanted)

    async def send(self, events: Sequence[Event], states: Sequence[KeyState]) -> None:
        changed = self._board.take(events, states)
        gone = [event.key for event in events if isinstance(event, Forgotten) and event.topic is None]
        await self._publish([each for key in gone for each in self._removal(key)] + self._updates(changed))

    async def _announce(self) -> None:
        try:
            self._wanted.clear()
            async for keys in self._board.read_stored():
                hidden = [
                    each for key in keys if not self._shown.of(key, True) for each in self._removal(key)
                ]
                await self._publish(hidden + self._updates(keys))
            while await self._wanted.wait():
                self._wanted.clear()
                keys = list(self._told)
                for start in range(0, len(keys), _AT_ONCE):
                    await self._publish(self._updates(keys[start : start + _AT_ONCE], again=True))
        except BrokerError as error:
            self.trouble = f"Devices can't be announced to Home Assistant: {error}."
            log.warning("%s", self.trouble)

    def _updates(self, keys: Iterable[Hashable], *, again: bool = False) -> list[Publication]:
        found = []
        for key in keys:
            if (standing := self._board.standings.get(key)) is None:
                found += self._removal(key) if key in self._told else []
            elif self._shown.of(key, True) and (key in self._told or self._has_room()):
                state = json.dumps(_state(standing))
                found += self._configs(standing) if again or key not in self._told else []
                if again or self._told.get(key) != state:
                    found.append(Publication(self._state_topic(key), state, True))
                self._told[key] = state
        return found

    def _has_room(self) -> bool:
        if len(self._told) >= MAX_DEVICES and not self._is_full:
            self._is_full = True
            log.warning("Home Assistant has been told of %d devices. Further ones are left out.", MAX_DEVICES)
        return len(self._told) < MAX_DEVICES

    def _configs(self, standing: Standing) -> list[Publication]:
        identifier, topic = _identifier(standing.key), self._state_topic(standing.key)
        name = "catdrift" if standing.key is None else standing.label
        shared = {
            "state_topic": topic,
            "availability_topic": f"{self.topic}/status",
            "device": {
                "identifiers": [f"catdrift_{identifier}"],
                "name": _text(name),
                "model": "catdrift monitor",
            },
            "origin": {"name": "river-catdrift", "sw_version": __version__},
        }
        configs = []
        for entity, (_, own) in _ENTITIES.items():
            config = {**own, "unique_id": f"catdrift_{identifier}_{entity}", **shared}
            config |= {"json_attributes_topic": topic} if "json_attributes_template" in own else {}
            configs.append(Publication(self._config_topic(standing.key, entity), json.dumps(config), True))
        return configs

    def _removal(self, key: Hashable) -> list[Publication]:
        self._told.pop(key, None)
        topics = [*(self._config_topic(key, entity) for entity in _ENTITIES), self._state_topic(key)]
        return [Publication(topic, "", True) for topic in topics]

    def _config_topic(self, key: Hashable, entity: str) -> str:
        return f"{self._prefix}/{_ENTITIES[entity][0]}/catdrift/{_identifier(key)}_{entity}/config"

    def _state_topic(self, key: Hashable) -> str:
        return f"{self.topic}/state/{_identifier(key)}"

    async def _publish(self, messages: list[Publication]) -> None:
        for index, reason in (await self.publish(messages)).items():
            log.warning("%s doesn't take %r: %s.", self.broker, messages[index].topic, reason)

    async def close(self) -> None:
        self._announcer.cancel()
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await self._announcer
        finally:
            await super().close()


def _identifier(key: Hashable) -> str:
    """In the few characters that Home Assistant allows, and different for keys that differ only in others."""
    digest = hashlib.blake2b(json.dumps(key).encode(), digest_size=5).hexdigest()
    return f"{re.sub(r'[^a-zA-Z0-9]+', '_', 'feed' if key is None else str(key))[-40:].strip('_')}_{digest}"


def _text(text: str, length: int = 1000) -> str:
    return clipped(text.encode(errors="backslashreplace").decode(), length)


def _state(standing: Standing) -> dict[str, Any]:
    silences, changes = standing.silences[:10], standing.open[:10]
    sentences = [in_plain_words(change.drift) for change in changes]
    sentences += [f"{each.topic}: " * bool(each.topic) + alert_of(each, "", "").text for each in silences]
    last = standing.changes[-1] if standing.changes else None
    return {
        "state": _text(standing.state or "no known state", _LONGEST_STATE),
        "problem": standing.has_problem,
        "details": {
            "explanation": _text(" ".join(sentences)),
            "silent": bool(silences),
            "incidents": [change.drift.incident for change in changes] + [each.incident for each in silences],
        },
        "last_change": last.began.isoformat() if last and last.began else None,
        "change": {
            "explanation": _text(in_plain_words(last.drift)) if last else "",
            "severity": last.drift.severity if last else None,
        },
    }
