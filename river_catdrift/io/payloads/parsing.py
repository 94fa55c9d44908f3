"""Bytes to text, and text to JSON, as firmware really writes them."""

from __future__ import annotations

import json
import re
from typing import Any

from ...core.errors import RowError
from ...core.values import MAX_DEPTH

BINARY = "the payload is binary, not text. In Python, a decoder= can read it"
# C prints these for a failed sensor. Strings are matched too, so that nothing in them is changed.
_C_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*+"?|(-?\bnan\b)|\b(inf)\b', re.DOTALL)
_decode = json.JSONDecoder().decode


class PayloadError(RowError):
    """A payload that holds no usable row. Nothing has changed."""


def text_of(payload: bytes) -> str:
    """A payload without the spaces around it, nor the NUL that ends a string in C."""
    try:
        return payload.decode().rstrip("\0").strip("\ufeff \t\r\n")
    except UnicodeDecodeError:
        raise PayloadError(BINARY) from None


def parse_json(text: str) -> Any:
    """One JSON value, or a `PayloadError` that says what is wrong with it."""
    try:
        try:
            value = _decode(text)
        except json.JSONDecodeError:
            value = _decode(_C_NUMBER.sub(lambda m: "null" if m[1] else "Infinity" if m[2] else m[0], text))
        if "\\ud" in text or "\\uD" in text:  # half a surrogate pair could be neither stored nor printed
            json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        raise PayloadError(f"the JSON is nested more than {MAX_DEPTH} levels deep") from None
    except json.JSONDecodeError as error:
        raise PayloadError(f"broken JSON at character {error.pos + 1} ({error.msg})") from None
    except ValueError as error:
        raise PayloadError(f"broken JSON ({error})") from None
    return value
