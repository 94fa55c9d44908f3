"""A JSON array of objects as JSON Lines, without holding the array in memory."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator

from .batches import FileError
from .text import MAX_LINE_CHARACTERS

_START = re.compile(r"\s*(?:(?:\[\s*)+(?:\{|\]\s*$)|\{ *\n)")
_UNDECIDED = re.compile(r"[\s\[]*|\s*\{ *")
_BETWEEN = re.compile(r"[\s,\[\]]*")
_scan = json.JSONDecoder().raw_decode


def as_lines(texts: Iterator[str]) -> Iterator[str]:
    """Text as it is, unless it holds objects in an array or spread over lines. Then each gets a line."""
    start = ""
    for text in texts:
        start += text
        if not _UNDECIDED.fullmatch(start) or len(start) > MAX_LINE_CHARACTERS:
            break
    texts = itertools.chain([start], texts)
    yield from _objects(texts) if _START.match(start) else texts


def _objects(texts: Iterator[str]) -> Iterator[str]:
    rest, count, depth, fault = "", 0, 0, ""
    for text in texts:
        rest, end, lines = rest + text, 0, []
        while True:
            between = _BETWEEN.match(rest, end)[0]  # type: ignore[index]
            start, depth = end + len(between), depth + between.count("[") - between.count("]")
            try:
                end = _scan(rest, start)[1]
            except (ValueError, RecursionError) as error:  # broken, unless the next text completes it
                rest, fault = rest[start:], getattr(error, "msg", "it is too large or too deep")
                break
            lines.append(rest[start:end].replace("\n", " ") + "\n")
        count += len(lines)
        yield "".join(lines)
        if len(rest) > MAX_LINE_CHARACTERS:
            fault += f", or it is longer than {MAX_LINE_CHARACTERS:,} characters"
            break
    if rest:
        raise FileError(f"its JSON is broken in object {count + 1:,} ({fault})")
    if depth:
        raise FileError(f"its JSON is cut short after object {count:,}")
