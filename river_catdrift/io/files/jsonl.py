"""JSON Lines, to batches of rows."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from ...evolution import Rejected
from ..payloads import PayloadError, parse_json
from .batches import FileError, Rows, bad_line
from .text import Lines, all_sound, fault_of


def looks_like_json(sample: Sequence[str]) -> bool:
    starts = [line.lstrip()[:2] for line in sample if line.strip()]
    return bool(starts) and (starts[0] == '{"' or 2 * sum(s[0] == "{" for s in starts) > len(starts))


def check_not_wrapped(lines: Lines) -> None:
    """An API's answer is one object around the rows, and would be learned as a single row."""
    found = [line for line in lines.ahead if line.strip()]
    if (
        lines.ended
        and len(found) == 1
        and (inner := re.search(r'"([^"]{1,100})"\s*:\s*\[\s*[{\[]', found[0]))
    ):
        raise FileError(
            f"it is one JSON object. If its rows are in {inner[1]!r}, `jq .{inner[1]}` takes them out"
        )


def read_jsonl(lines: Lines) -> Iterator[Rows | Rejected]:
    while lines.ahead or lines.fill():
        parsed = _all_at_once(list(dict.fromkeys(filter(str.strip, lines.ahead))))
        rows, numbers = Rows(), []
        for number, line in enumerate(lines.ahead, lines.number):
            try:
                row = parsed[line].copy() if parsed and line in parsed else _row(line)
            except PayloadError as error:
                if line.strip():
                    yield bad_line(number, line, str(error))
            else:
                rows.append(row)
                numbers.append(number)
        lines.take(len(lines.ahead))
        rows.lines = numbers
        if rows:
            yield rows


def _row(line: str) -> dict[str, Any]:
    if fault := fault_of(line):
        raise PayloadError(fault)
    row = parse_json(line)
    if type(row) is not dict:
        raise PayloadError("it is not a JSON object")
    return row


def _all_at_once(lines: list[str]) -> dict[str, dict[str, Any]] | None:
    """Each line's row, or None if any line is bad. One parse shares the keys between the rows."""
    if not all_sound(lines):
        return None
    # Without a number between them that no file holds, two broken lines could pass for one good one.
    fence = secrets.randbits(60)
    try:
        items = parse_json(f"[{f',{fence},'.join(lines)}]")
    except PayloadError:
        return None
    if items[1::2] != [fence] * (len(lines) - 1) or set(map(type, items[::2])) != {dict}:
        return None
    return dict(zip(lines, items[::2]))
