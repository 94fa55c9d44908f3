"""MQTT messages from any client, and which of them are data."""

from __future__ import annotations

import functools
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from ...evolution.wording import jsonable
from ...io import payloads
from ..config import log
from ..filters import filter_pattern

COPY = "\0"  # in place of the topic of a message that we have had already

RECEIPTS_KEPT = 16_384  # more than are ever on their way, and far fewer than there are packet ids

Receipt: TypeAlias = tuple[int, str, bytes]  # a packet id, with its topic and payload


class Message(NamedTuple):
    """`time` is when it arrived, and `receipt` is what its source needs to acknowledge it."""

    topic: str
    payload: bytes
    retained: bool
    time: float
    receipt: Any = None


def as_message(item: Any, now: float) -> Message | None:
    """A (topic, payload) pair, or a message from aiomqtt or paho. Anything else gives None."""
    if isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str):
        (topic, payload), retained = item, False
    elif hasattr(type(item), "columns") or not (hasattr(item, "topic") and hasattr(item, "payload")):
        return None
    else:
        topic, payload, retained = str(item.topic), item.payload, bool(getattr(item, "retain", False))
    return Message(topic, payload if type(payload) is bytes else _as_bytes(payload), retained, now)


def _as_bytes(payload: Any) -> bytes:
    if isinstance(payload, bytes | bytearray):
        return bytes(payload)
    if isinstance(payload, Mapping | list):
        payload = json.dumps(payload, default=jsonable)
    return ("" if payload is None else str(payload)).encode(errors="surrogatepass")


class TopicFilter:
    """Tells data from the rest. What a subscription `named` outright is data, unless it is ours."""

    def __init__(self, own: Iterable[str], excluded: Iterable[str] = (), named: Iterable[str] = ()) -> None:
        self._own, self._excluded = (
            re.compile("|".join(map(filter_pattern, filters)) or "(?!)", re.DOTALL)
            for filters in (own, excluded)
        )
        self._named = set(named)
        # The broker takes a shared subscription's name off, and may have rules of its own for others with a $.
        plain = [re.sub(r"^\$(share/[^/]+|queue)/", "", topic) for topic in self._named]
        is_plain = plain and not any(topic.startswith("$") for topic in plain)
        self._wanted = re.compile("|".join(map(filter_pattern, plain)) if is_plain else ".*", re.DOTALL)
        self.left_out = Counter[str]()
        self._receivers: set[str] = set()
        self._by_topic = functools.lru_cache(maxsize=1 << 16)(self._fixed_answer)

    def name(self, topics: Iterable[str]) -> None:
        self._named.update(topics)

    def _fixed_answer(self, topic: str) -> str | None:
        if topic == COPY:
            return "second copies"
        if self._excluded.fullmatch(topic):
            return "excluded topics"
        if not self._wanted.fullmatch(topic):
            return "topics of an earlier subscription, which the broker has kept"
        return "our own events" if self._own.fullmatch(topic) else None

    def passes(self, topic: str, payload: bytes) -> bool:
        what = self._by_topic(topic)
        if what is None and topic not in self._named:
            what = payloads.left_out(topic, payload) or (
                self._copy(topic) if topic[:8] == "rtl_433/" else None
            )
        if what is None:
            return True
        if what not in self.left_out:
            log.info("Leaving out %s%s.", what, f", such as {topic!r}" * (topic != COPY))
        self.left_out[what] += 1
        return False

    def _copy(self, topic: str) -> str | None:
        """rtl_433 sends each reading as JSON, and then again as bare values, unless either is turned off."""
        if topic.endswith("/events") and len(self._receivers) < 1000:
            self._receivers.add(topic.removesuffix("/events"))
        receiver, is_bare, _ = topic.partition("/devices/")
        return "rtl_433's copies of its events" if is_bare and receiver in self._receivers else None
