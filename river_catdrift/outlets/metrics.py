"""The service's figures for Prometheus."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import __version__
from ..aio.observer import Vitals
from ..core.errors import import_extra
from ..report.live import address_of
from ..report.rendering import encodable
from ..report.standing import Standing

MAX_LABELLED_KEYS = 100
EVENT_TYPES = ("drift", "recovered", "silent", "rejected", "limit", "undelivered")


class Metrics:
    """The figures of one moment. Only the first `standings` have series of their own."""

    def __init__(self, vitals: Vitals, standings: Sequence[Standing], events: Mapping[str, int]) -> None:
        self._vitals, self._standings, self._events = vitals, standings, events

    def exposed(self) -> tuple[bytes, str]:
        """The text, and its content type."""
        client = import_extra("prometheus_client", "http")
        registry = client.CollectorRegistry()
        registry.register(self)
        client.ProcessCollector(registry=registry)
        return client.generate_latest(registry), client.CONTENT_TYPE_PLAIN_0_0_4

    def collect(self) -> Iterator[Any]:
        core = import_extra("prometheus_client.core", "http")
        vitals, standings = self._vitals, self._standings

        def family(kind: Any, name: str, text: str, value: Any, label: str = "") -> Any:
            made = kind(f"catdrift_{name}", text, labels=[label] * bool(label))
            for name, number in value.items() if label else [("", value)]:
                made.add_metric([name] * bool(label), float(number))
            return made

        counter, gauge = core.CounterMetricFamily, core.GaugeMetricFamily
        yield family(gauge, "build_info", "The version of river-catdrift.", {__version__: 1}, "version")
        yield family(gauge, "healthy", "1 while /health passes.", not vitals.troubles)
        yield family(counter, "rows", "Rows learned.", vitals.rows)
        yield family(counter, "rejected", "Rows and messages that could not be learned.", vitals.rejected)
        yield family(counter, "drifts", "Drifts found, routine and muted ones included.", vitals.drifts)
        told = {type: self._events.get(type, 0) for type in EVENT_TYPES}
        yield family(counter, "events", "Events told since the process started.", told, "type")
        yield family(
            gauge, "undelivered_events", "Events that some sink has yet to take.", vitals.undelivered
        )
        yield family(gauge, "keys", "Keys that the live page lists.", len(standings))
        severities = Counter({"high": 0, "medium": 0})
        severities.update(change.drift.severity for each in standings for change in each.open)
        yield family(gauge, "open_incidents", "Drifts that are not over yet.", severities, "severity")
        n_silent = sum(len(each.silences) for each in standings)
        yield family(gauge, "silent_devices", "Keys and topics of bare values that are silent.", n_silent)
        first = {encodable(address_of(s.key)): s for s in itertools.islice(standings, MAX_LABELLED_KEYS)}
        n_open = {key: len(each.open) for key, each in first.items()}
        yield family(gauge, "key_open_incidents", "A key's drifts that are not over yet.", n_open, "key")
        is_silent = {key: bool(each.silences) for key, each in first.items()}
        yield family(gauge, "key_silent", "1 while a key is silent.", is_silent, "key")
