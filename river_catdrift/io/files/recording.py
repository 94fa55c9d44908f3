"""A recorded MQTT feed: what `--record` and `mosquitto_sub` write."""

from __future__ import annotations

import base64
import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...core.errors import RowError
from ...core.stamps import TimeFormat
from ...evolution import Rejected
from ..payloads import PayloadError, parse_json
from .batches import bad_line
from .text import Lines, fault_of

# A topic may hold spaces, which is only clear before JSON. `mosquitto_sub -F "%I %t %p"` puts a time first.
_LINE = re.compile(
    r"(?:(?P<tst>\d{4}-\d\d-\d\dT\S+|\d{10}(?:\.\d+)?) )?"
    r'(?P<topic>[^\s,;|"{]*/[^,;|"{\t]*?(?= \{.*\}\s*$)|[^\s,;|"{]+)(?: (?P<payload>.*))?'
)
_TOPIC = re.compile(r"[/$]?[A-Za-z][^/]*/")
_TIMES = TimeFormat()


class Recorded(NamedTuple):
    """A message. `time` is when it arrived, or NaN if the recording doesn't say."""

    topic: str
    payload: bytes
    retained: bool
    time: float


class Messages(list[Recorded]):
    """Some of a recording's messages, for `aio.Processor.run`."""


def as_line(message: Recorded) -> str:
    """A message in the fields of `mosquitto_sub -F %j`."""
    topic, payload, retained, time = message
    try:
        content = {"payload": payload.decode()}
    except UnicodeDecodeError:
        content = {"payload": None, "base64": base64.b64encode(payload).decode()}  # type: ignore[dict-item]
    return json.dumps({"tst": time, "topic": topic, "retain": int(retained), **content}, ensure_ascii=False)


def is_recording(sample: Sequence[str]) -> bool:
    lines = [line for line in sample if line.strip()][:100]
    return bool(lines) and _is_message(lines[0]) and 2 * sum(map(_is_message, lines)) > len(lines)


def _is_message(line: str) -> bool:
    if line.startswith("{"):
        return all(f'"{field}"' in line for field in ("tst", "topic", "payload"))
    found = _LINE.fullmatch(line)
    if found is None or found["payload"] is None:
        return False
    return bool(_TOPIC.match(found["topic"])) or found["payload"].startswith('{"')


def read_recording(lines: Lines) -> Iterator[Messages | Rejected]:
    while lines.ahead or lines.fill():
        messages = Messages()
        for number, line in enumerate(lines.ahead, lines.number):
            try:
                if line.strip():
                    messages.append(_message(line))
            except RowError as error:
                yield bad_line(number, line, str(error))
        lines.take(len(lines.ahead))
        if messages:
            yield messages


def _message(line: str) -> Recorded:
    fields: dict[str, Any]
    if line.startswith("{"):
        if fault := fault_of(line):
            raise PayloadError(fault)
        fields = parse_json(line)
    else:  # the payload is as it was sent, and may be binary
        fields = found.groupdict() if (found := _LINE.fullmatch(line)) else {}
        fields["payload"] = None if fields.get("payload") == "(null)" else fields.get("payload")
    topic, payload, time = fields.get("topic"), fields.get("payload"), fields.get("tst")
    if type(topic) is not str or fault_of(topic):
        raise PayloadError("it is not a topic and a payload")
    if "base64" in fields:
        try:
            payload = base64.b64decode(fields["base64"], validate=True)
        except (TypeError, ValueError):
            raise PayloadError("its base64 is broken") from None
    else:
        text = "" if payload is None else payload if type(payload) is str else json.dumps(payload)
        payload = text.encode(errors="surrogateescape")
    if type(time) is str:
        time = re.sub(r"Z(?=[-+])", "", time)  # Mosquitto 2.0 writes a Z before the offset
    seconds = _TIMES.seconds("tst", time)
    is_exact = type(time) is float and math.isclose(time, seconds)  # a datetime rounds to microseconds
    return Recorded(topic, payload, bool(fields.get("retain")), time if is_exact else seconds)  # type: ignore[arg-type]
