"""MQTT messages to rows, and the conventions of the devices that send them. Knows nothing of connections."""

from .decoding import MAX_PAYLOAD_BYTES, MAX_TOPICS, decode, is_structured, remember
from .parsing import BINARY, PayloadError, parse_json
from .senml import TimedRow
from .topics import MAX_AVAILABILITY_BYTES, Availability, availability, left_out, radio_sensor

__all__ = [
    "BINARY",
    "MAX_AVAILABILITY_BYTES",
    "MAX_PAYLOAD_BYTES",
    "MAX_TOPICS",
    "Availability",
    "PayloadError",
    "TimedRow",
    "availability",
    "decode",
    "is_structured",
    "left_out",
    "parse_json",
    "radio_sensor",
    "remember",
]
