"""What well-known systems mean by their topics. A rule applies only to what looks like that system's own."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from .parsing import PayloadError, parse_json, text_of

MAX_AVAILABILITY_BYTES = 40

_Z2M = r"(^|/)(zigbee|z2m)[^/]*"
_ENTITY = (
    "(alarm_control_panel|binary_sensor|button|camera|climate|cover|date|datetime|device|device_automation"
    "|device_tracker|event|fan|humidifier|image|lawn_mower|light|lock|notify|number|scene|select|sensor|siren"
    "|switch|tag|text|time|update|vacuum|valve|water_heater)"
)
_BY_TOPIC = {
    "zigbee2mqtt's bridge topics": [
        rf"{_Z2M}/bridge/",
        r"/bridge/(converters|definitions|devices|extensions|groups|logging)$",  # under any base topic
    ],
    "commands": [
        rf"{_Z2M}/.+/[sg]et(/[^/]+)?$",
        r"^(homeassistant|homie|shellies)/.+/set$",
        r"(^|/)cmnd/",  # Tasmota
        rf"/{_ENTITY}/[^/]+/([^/]+/)?command$",  # ESPHome
        r"^shell(y[^/]*|ies)/(.+/)?command(/|$)|^shelly[^/]*/rpc$",
        r"^v3/[^/]+/devices/[^/]+/down/",  # The Things Stack
        r"^application/[^/]+/device/[^/]+/(command/|event/(tx)?ack$)",  # ChirpStack's downlinks
        r"^homie/(5/)?\$broadcast/",
    ],
    "discovery messages": [
        rf"^homeassistant/.+/config$|^[^/]+/{_ENTITY}/([^/]+/){{1,2}}config$",
        r"^tasmota/discovery/|^esphome/discover/",
        r"^homie/(?!.*/\$(state|online|signal|stats/(?!interval)[^/]+|alert/.+)$).+/\$",  # attributes that describe
    ],
    "logs": [r"^rtl_433/([^/]+/)?states$", r"^application/[^/]+/device/[^/]+/event/(log|error)$"],
}
_TOPICS = {what: re.compile("|".join(patterns)) for what, patterns in _BY_TOPIC.items()}
# These last levels are too common to go by, so the payload decides.
_BY_PAYLOAD = {
    "debug": ("logs", re.compile(rb"(\x1b\[[\d;]+m)?\[([EWICDV]|VV)\]\[")),  # ESPHome
    "rpc": ("commands", re.compile(rb'(?=.*"id"\s*:)(?=.*"src"\s*:).*"method"\s*:\s*"\w+\.\w', re.DOTALL)),
}
_AVAILABILITY = frozenset({"availability", "LWT", "status", "online", "$state", "$online"})  # last levels
_STATES = {"online": True, "offline": False}
# Homie's "alert" is no word on the connection, and stays a value.
_HOMIE = {
    "ready": "online",
    "init": "online",
    "sleeping": "online",
    "lost": "offline",
    "disconnected": "offline",
}
_RTL_433 = re.compile(r"(rtl_433(?:/[^/]+)??)/(?:events|(devices/.+)/[^/]+)")


def left_out(topic: str, payload: bytes = b"") -> str | None:
    """What a message carries instead of data, or None if it is data.

    >>> left_out("z2m/lamp/set"), left_out("plant/oven/set"), left_out("node/debug", b"[D][wifi:094]: up")
    ('commands', None, 'logs')
    """
    what, pattern = _rule(topic)
    return what if pattern is None or pattern.match(payload, 0, 1000) else None


@functools.lru_cache(maxsize=1 << 14)
def _rule(topic: str) -> tuple[str | None, re.Pattern[bytes] | None]:
    if what := next((what for what, pattern in _TOPICS.items() if pattern.search(topic)), None):
        return what, None
    return _BY_PAYLOAD.get(topic.rpartition("/")[2], (None, None))


class Availability(NamedTuple):
    """A device's topics are `device` and those below it."""

    device: str
    online: bool


def availability(topic: str, payload: bytes) -> Availability | None:
    """What a message says of its device's connection, if that is all that it says.

    >>> availability("tele/plug/LWT", b"Offline"), availability("plant/press/status", b"jammed")
    (Availability(device='tele/plug', online=False), None)
    """
    device, _, level = topic.rpartition("/")
    if level not in _AVAILABILITY or not device or len(payload) > MAX_AVAILABILITY_BYTES:
        return None
    try:
        word = text_of(payload).lower()
        if level == "$state":
            word = _HOMIE.get(word, "")
        elif level in ("online", "$online"):  # Shelly, and Homie before version 3
            is_theirs = level == "$online" or topic.startswith("shell")
            word = {"true": "online", "false": "offline"}.get(word, "") * is_theirs
        elif word.startswith("{") and list(fields := parse_json(word)) == ["state"]:
            word = str(fields["state"])
    except PayloadError:
        return None
    return Availability(device, _STATES[word]) if word in _STATES else None


def radio_sensor(topic: str, payload: bytes) -> str | None:
    """The sensor that an rtl_433 message is from, named as rtl_433 does in the topics of its bare values.

    >>> radio_sensor("rtl_433/pi/events", b'{"model": "Acme TH", "id": 7, "channel": "A", "humidity": 50}')
    'rtl_433/pi/devices/Acme_TH/A/7'
    >>> radio_sensor("rtl_433/pi/devices/Acme_TH/A/7/humidity", b"50")
    'rtl_433/pi/devices/Acme_TH/A/7'
    """
    if not (found := _RTL_433.fullmatch(topic)):
        return None
    if found[2]:
        return f"{found[1]}/{found[2]}"
    try:
        row = parse_json(text_of(payload))
    except PayloadError:
        return None
    if type(row) is not dict or "model" not in row:
        return None
    levels = (str(row[name])[:100] for name in ("type", "model", "subtype", "channel", "id") if name in row)
    return "/".join((found[1], "devices", *(re.sub(r"[^-.A-Za-z0-9]", "_", level) for level in levels)))
