"""Telling a message that the broker sends again from a new one that looks the same."""

from __future__ import annotations

from collections.abc import Iterable

from ..sources.messages import RECEIPTS_KEPT, Receipt

_IDS = 65_535


class Repeats:
    """A repeat is flagged, and has the packet id, the topic and the payload of a message that we have had.

    That is certain only while the id can't have been given to another message: until we acknowledge it, or for
    long after if the broker counts its ids up, as Mosquitto does.
    """

    def __init__(self, journalled: Iterable[Receipt]) -> None:
        self._expected = {packet_id: hash((topic, payload)) for packet_id, topic, payload in journalled}
        self._start()

    def _start(self) -> None:
        self._in_flight: dict[int, int] = {}
        self._done: dict[int, int] = {}
        self._done_before: dict[int, int] = {}
        self._last_id = 0
        self._could_reuse = self._has_reused = False

    @property
    def n_in_flight(self) -> int:
        return len(self._in_flight)

    @property
    def are_ids_unique(self) -> bool:
        """Whether the ids on this connection have only risen, also when earlier ones were free again."""
        return self._could_reuse and not self._has_reused

    def is_repeat(self, packet_id: int, topic: str, payload: bytes, is_flagged: bool) -> bool:
        self._in_flight[packet_id] = digest = hash((topic, payload))
        if self._last_id and not 0 < (packet_id - self._last_id) % _IDS < RECEIPTS_KEPT:
            self._has_reused = True
        self._last_id, self._could_reuse = packet_id, self._could_reuse or bool(self._done)
        if self._expected and not is_flagged:  # repeats come first
            self._expected = {}
        return self._expected.pop(packet_id, None) == digest

    def acknowledged(self, packet_id: int) -> None:
        if len(self._done) >= RECEIPTS_KEPT // 2:
            self._done_before, self._done = self._done, {}
        self._done[packet_id] = self._in_flight.pop(packet_id, 0)

    def connection_lost(self) -> None:
        """Our last acknowledgements may have been lost with it."""
        self._expected |= (self._done_before | self._done if self.are_ids_unique else {}) | self._in_flight
        self._start()

    def expect_none(self) -> None:
        self._expected = {}
