"""One message to its rows."""

from __future__ import annotations

import math
import re
from typing import Any

from ...core.errors import RowError
from ...core.numerals import is_padded, may_be_version, number
from ...core.values import flatten
from .parsing import BINARY, PayloadError, parse_json, text_of
from .senml import is_senml, senml_rows

MAX_PAYLOAD_BYTES = 1 << 20
MAX_BARE_CHARACTERS = 4096
MAX_TOPICS = 1000

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_WORDS = {"true": True, "false": False, "null": None, "nan": None, "-nan": None, "NaN": None}
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
# A bracket also starts plain text, such as "[Live] News" or "[2026] Hits".
_STRUCTURED = re.compile(
    rb'[\xef\xbb\xbf\s]*(?:\{|\[\s*(?:[\[{"]|(?:[-\d][\w.+-]*|true|false|null|nan|NaN)?\s*(?:,|\]?[\s\0]*$)))'
)


def is_structured(payload: bytes) -> bool:
    """Whether a payload is meant as a JSON object or array, and not as a bare value."""
    return payload.startswith(b"{") or _STRUCTURED.match(payload, 0, 1000) is not None


def decode(
    topic: str, payload: bytes, latest: dict[str, Any], retained: bool = False, spelled: bool = False
) -> list[dict[Any, Any]]:
    """The flat rows that one message adds to a stream. Raises `PayloadError` for a bad payload.

    Parameters
    ----------
    latest
        The last bare value of each topic, which this call updates. Keep one dict per model, empty at first.
        It holds only JSON scalars, for the 1,000 topics heard from most recently.
    retained
        Whether the broker replayed the message on connecting. It then sets the latest value and gives no row.
    spelled
        Whether the model reads numbers in text. A bare 1.10 then keeps its spelling, in case it is a version.

    Examples
    --------
    >>> latest = {}
    >>> decode("z2m/hall", b'{"contact": false, "update": {"state": "idle"}}', latest)
    [{'contact': False, 'update.state': 'idle'}]
    >>> decode("home/door", b"on", latest, retained=True)
    []
    >>> decode("home/temp", b"21.5", latest)
    [{'home/door': 'on', 'home/temp': 21.5}]
    """
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise PayloadError(f"the payload has {len(payload):,} bytes, and the limit is {MAX_PAYLOAD_BYTES:,}")
    if not (text := text_of(payload)):
        return []
    if is_structured(payload):
        if retained:
            return []
        value = parse_json(text)
        if type(value) is not dict:
            return _rows_of_array(topic, value)
        return [value if "[" not in text and text.count("{") == 1 else _flat(value)]
    remember(latest, topic, _bare_value(text, spelled))
    return [] if retained else [latest.copy()]


def remember(latest: dict[str, Any], topic: str, value: Any) -> str | None:
    """Set a topic's latest value. Returns the topic that was dropped to make room, if any."""
    latest.pop(topic, None)
    latest[topic] = value
    if len(latest) <= MAX_TOPICS:
        return None
    del latest[dropped := next(iter(latest))]
    return dropped


def _bare_value(text: str, spelled: bool) -> Any:
    if len(text) > MAX_BARE_CHARACTERS:
        raise PayloadError(
            f"the value has {len(text):,} characters, and the limit is {MAX_BARE_CHARACTERS:,}"
        )
    if _CONTROL.search(text):
        raise PayloadError(BINARY)
    if (value := number(text)) is not None and math.isfinite(value) and not is_padded(text):
        return text if spelled and may_be_version(text) else value
    return parse_json(text) if _QUOTED.fullmatch(text) else _WORDS.get(text, text)


def _rows_of_array(topic: str, items: list[Any]) -> list[dict[Any, Any]]:
    if not all(type(item) is dict for item in items):
        return [_flat({topic: items})]
    return senml_rows(items) if is_senml(items) else [_flat(item) for item in items]


def _flat(row: dict[Any, Any]) -> dict[Any, Any]:
    try:
        return flatten(row, expand_lists=True)
    except RowError as error:
        raise PayloadError(str(error)) from None
