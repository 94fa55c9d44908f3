"""Work as rows that are ready to learn, each with its key and time."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import reprlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal

from ...cluster import CatStream
from ...core.errors import RowError
from ...core.stamps import TimeFormat, joined
from ...drift import CatDrift
from ...evolution import Rejected
from ...io import payloads
from ..config import Config
from . import batches, fields
from .adapter import cause
from .latest import Update
from .work import Work, moment

SAMPLE = 1000  # how much of a rejected input is kept


class Records:
    """The usable rows of some work.

    Attributes
    ----------
    rows
        A batch.
    positions
        Each row's position in the work.
    keys, times
        One per row, or None if the config has none. A missing time is NaN.
    measured
        The times that payloads gave their rows by themselves, as SenML does, or None if none did.
    updates
        By key, the messages that change its latest bare values.
    rejected
        What couldn't become a row, with its position.
    """

    def __init__(self, config: Config, work: Work) -> None:
        self.config, self.work = config, work
        self.rows: Any = work.items
        self.positions: list[int] | range = range(batches.size(work.items))
        self.keys: list[Hashable] | None = None
        self.times: list[float] | None = None
        self.measured: list[float] | None = None
        self.updates: dict[Hashable, list[Update]] = defaultdict(list)
        self.rejected: list[tuple[int, Rejected]] = []
        if work.kind == "messages":
            self._decode()
        elif isinstance(self.rows, list) and not {dict}.issuperset(map(type, self.rows)):
            self._convert(self.rows, _as_row)
        if config.key is not None and self.keys is None:
            self.keys = self._read_keys()
        if config.time is not None:
            self.times = self._read_times()
        if work.kind == "messages" and payloads.TimedRow in set(map(type, self.rows)):
            arrivals = [work.items[position][3] if work.live else math.nan for position in self.positions]
            self.measured = [
                row.seconds(arrival) if isinstance(row, payloads.TimedRow) else math.nan
                for row, arrival in zip(self.rows, arrivals)
            ]
            self.rows = list(map(dict, self.rows))

    def _read_times(self) -> list[float]:
        name, form, work = self.config.time, self.config.form, self.work
        is_plain = form == TimeFormat() and self.config.clock_time is None
        values = batches.column(self.rows, name, "time", as_seconds=is_plain)
        if self.config.clock_time is not None:
            values = list(map(joined, values, batches.column(self.rows, self.config.clock_time, "time")))
        if work.kind != "messages":
            return self._convert(values, lambda value: fields.as_seconds(name, value, form))
        arrivals = [work.items[position][3] if work.live else math.nan for position in self.positions]
        return self._convert(list(zip(values, arrivals)), lambda pair: form.seconds(name, *pair))

    def groups(self) -> dict[Hashable, list[int] | None]:
        """The rows of each key. None stands for all of them."""
        if self.keys is None:
            return {None: None} if len(self.positions) or self.updates else {}
        groups: dict[Hashable, Any] = defaultdict(list)
        for index, key in enumerate(self.keys):
            groups[key].append(index)
        return groups | {key: [] for key in self.updates if key not in groups}

    def rejection(self, position: int, reason: str) -> Rejected:
        return rejection(self.work, position, reason)

    def _reject(self, position: int, error: Exception, key: Hashable) -> None:
        self.rejected.append((position, dataclasses.replace(self.rejection(position, cause(error)), key=key)))

    def _decode(self) -> None:
        decoder = self.config.decoder
        key_of = fields.topic_key(self.config.key, decoder is not None)
        spelled = isinstance(self.config.blank, CatStream | CatDrift)
        rows: list[Any] = []
        positions: list[int] = []
        keys: list[Hashable] = []
        for position, (topic, payload, retained, _) in enumerate(self.work.items):
            key = None
            try:
                key = key_of(topic, payload) if key_of else None
                if not payload:
                    continue
                if len(payload) > payloads.MAX_PAYLOAD_BYTES:
                    raise RowError(f"the payload is over the limit of {payloads.MAX_PAYLOAD_BYTES:,} bytes")
                if decoder is not None:
                    found = [] if retained else _own_rows(decoder, topic, payload)
                elif said := payloads.availability(topic, payload):  # about its device, and no row of it
                    if not said.online and key_of is not None:
                        shared = None if self.config.key == "topic:auto" else key
                        self.updates[shared].append(Update(position, "offline", said.device))
                    continue
                else:
                    latest: dict[str, Any] = {}
                    found = payloads.decode(topic, payload, latest, retained, spelled)
                    if latest and key_of is not None:
                        kind: Literal["retained", "row"] = "retained" if retained else "row"
                        self.updates[key].append(Update(position, kind, topic, latest[topic]))
            except Exception as error:  # a payload from anywhere must not stop the service
                self._reject(position, error, key)
                continue
            for row in found:
                rows.append(row)
                positions.append(position)
                keys.append(key)
        self.rows, self.positions = rows, positions
        if key_of and self.config.key is not None:
            self.keys = keys

    def _read_keys(self) -> list[Hashable]:
        values = batches.column(self.rows, self.config.key, "key")
        kinds = set(map(type, values))
        if kinds == {int} or (kinds == {str} and max(map(len, values)) <= fields.MAX_KEY_CHARACTERS):
            return values
        return self._convert(values, lambda value: fields.as_key(self.config.key, value))

    def _convert(self, values: list[Any], convert: Callable[[Any], Any]) -> list[Any]:
        """Convert one value per row, and drop the rows for which that fails."""
        converted, kept = [], []
        for index, value in enumerate(values):
            try:
                converted.append(convert(value))
                kept.append(index)
            except Exception as error:
                self._reject(self.positions[index], error, self.keys[index] if self.keys else None)
        if len(kept) < len(values):
            self.rows = batches.take(self.rows, kept)
            self.positions = [self.positions[index] for index in kept]
            self.keys = self.keys and batches.take(self.keys, kept)
        return converted


def rejection(work: Work, position: int, reason: str) -> Rejected:
    if work.kind == "messages":
        topic, payload, _, time = work.items[position]
        sample = payload[:SAMPLE].decode(errors="backslashreplace")
        return Rejected(row=0, time=moment(time), reason=reason, topic=topic, sample=sample)
    row = batches.row_at(work.items, position)
    line = None if work.lines is None else int(work.lines[position])
    sample = ""
    with contextlib.suppress(ValueError):  # Python won't spell out an integer of thousands of digits
        sample = "" if isinstance(row, Rejected) else _SHORT.repr(row)[:SAMPLE]
    return Rejected(row=0, time=moment(work.time), reason=reason, line=line, sample=sample)


def routes(config: Config, work: Work) -> dict[Hashable, list[int]]:
    """The positions in the work that belong to each key. What has no key belongs to None."""
    found = defaultdict(list)
    key_of = fields.topic_key(config.key, config.decoder is not None)
    if work.kind == "messages" and key_of is not None:
        for position, (topic, payload, _, _) in enumerate(work.items):
            try:
                is_shared = config.key == "topic:auto" and payloads.availability(topic, payload)
                found[None if is_shared else key_of(topic, payload)].append(position)
            except RowError:
                found[None].append(position)
        return found
    records = Records(dataclasses.replace(config, time=None), work)
    for position, key in [
        *zip(records.positions, records.keys or ()),
        *((p, None) for p, _ in records.rejected),
    ]:
        found[key].append(position)
    return found


_SHORT = reprlib.Repr()
_SHORT.maxdict, _SHORT.maxstring, _SHORT.maxlevel = 50, 80, 3


def _as_row(item: Any) -> Any:
    if isinstance(item, Rejected):
        raise RowError(item.reason)
    if not isinstance(item, Mapping):
        raise RowError(f"a row must be a dict, not the {type(item).__name__} {reprlib.repr(item)}")
    return item


def _own_rows(decoder: Callable[[str, bytes], Any], topic: str, payload: bytes) -> list[dict[Any, Any]]:
    try:
        decoded = decoder(topic, payload)
        several = isinstance(decoded, Iterable) and not isinstance(decoded, Mapping | str | bytes)
        rows = [] if decoded is None else list(decoded) if several else [decoded]
    except Exception as error:
        raise RowError(f"the decoder raised {cause(error)}") from error
    return [dict(_as_row(row)) for row in rows]
