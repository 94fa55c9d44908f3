"""A recorded MQTT feed: what `--record` and `mosquitto_sub` write."""

from __future__ import annotations

import base64
import json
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
TICK = "$catdrift/tick"  # the topic of a line that only tells the time


class Recorded(NamedTuple):
    """A message. `time` is when it arrived, or NaN if the recording doesn't say."""

    topic: str
    payload: bytes
    retained: bool
    time: float


class Messages(list[Recorded]):
    """Some of a recording's messages, for `aio.Processor.run`.

    Attributes
    ----------
    deaf
        From when to when the recorder had not been listening, before these.
    named
        Topics that were data, whatever they look like, because the recorder had subscribed to them by name.
    tick
        A time after these at which the recorder looked for silences, and for how long nothing had come.
    run
        The id of the recorder's run, by which a state folder knows the messages that it learned then.
    """

    def __init__(self) -> None:
        super().__init__()
        self.deaf: list[tuple[float, float]] = []
        self.named: set[str] = set()
        self.tick: tuple[float, float] | None = None
        self.run: str | None = None


def as_line(message: Recorded, **more: Any) -> str:
    """A message in the fields of `mosquitto_sub -F %j`, with those of `more` that say something."""
    topic, payload, retained, time = message
    fields: dict[str, Any] = {"tst": time, "topic": topic, "retain": int(retained), "payload": None}
    try:
        fields["payload"] = payload.decode()
    except UnicodeDecodeError:
        fields["base64"] = base64.b64encode(payload).decode()
    return json.dumps(fields | {name: value for name, value in more.items() if value}) + "\n"


def note_of(run: str) -> str:
    """The name of a state folder's note of the latest arrival that it has from a recorder's run."""
    return f"recorded {run}"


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
            if not line.strip():
                continue
            try:
                fields = _fields(line)
                message, (deaf, idle) = _message(fields), _clocks(fields)
            except RowError as error:
                yield from [messages] * bool(messages or messages.tick)
                yield bad_line(number, line, str(error))
                messages = Messages()
                continue
            run = fields.get("run") if type(fields.get("run")) is str else None
            if (messages and (deaf or run != messages.run)) or messages.tick:
                yield messages
                messages = Messages()
            messages.run = run
            messages.deaf += deaf
            if fields.get("named"):
                messages.named.add(message.topic)
            if message.topic == TICK:
                messages.tick = message.time, idle
            else:
                messages.append(message)
        lines.take(len(lines.ahead))
        if messages or messages.tick:
            yield messages


def _fields(line: str) -> dict[str, Any]:
    if line.startswith("{"):
        if fault := fault_of(line):
            raise PayloadError(fault)
        parsed: dict[str, Any] = parse_json(line)
        return parsed
    fields = found.groupdict() if (found := _LINE.fullmatch(line)) else {}  # the payload may be binary
    return {**fields, "payload": None} if fields.get("payload") == "(null)" else fields


def _clocks(fields: dict[str, Any]) -> tuple[list[tuple[float, float]], float]:
    if "deaf" not in fields and "idle" not in fields:
        return [], 0.0
    try:
        return [(float(start), float(end)) for start, end in fields.get("deaf", ())], float(
            fields.get("idle", 0)
        )
    except (TypeError, ValueError, OverflowError):
        raise PayloadError("its 'deaf' or 'idle' holds no seconds") from None


def _message(fields: dict[str, Any]) -> Recorded:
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
    # Seconds since 1970 stay as they are, since a datetime would round them to microseconds.
    if not (type(time) is float and 1e9 < time < 4e9):
        time = _TIMES.seconds("tst", time)
    return Recorded(topic, payload, bool(fields.get("retain")), time)
