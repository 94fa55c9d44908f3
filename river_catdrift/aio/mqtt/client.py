"""What paho's client has no setting for."""

from __future__ import annotations

import contextlib
import io
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

from paho.mqtt.client import PUBACK, Client, MQTTv5
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers

_READ_BYTES = 1 << 16
_ACKNOWLEDGEMENT = struct.Struct("!BBH")


class _Message(NamedTuple):
    """What is used of paho's `MQTTMessage`."""

    raw_topic: bytes
    payload: bytes
    qos: int
    mid: int
    retain: bool
    dup: bool
    raw_properties: bytes

    @property
    def topic(self) -> str:
        return self.raw_topic.decode()

    @property
    def properties(self) -> Properties | None:
        """None if paho can't read them, as when one holds U+FEFF."""
        with contextlib.suppress(Exception):  # its errors differ from version to version
            return Properties(PacketTypes.PUBLISH).unpack(self.raw_properties)[0]  # type: ignore[no-untyped-call, no-any-return]
        return None


class SturdyClient(Client):
    """`death` is the error that ended its thread, if one has.

    paho makes seven system calls to read and acknowledge a message, and after each it must wait for the
    interpreter. This one reads and acknowledges many messages at once.
    """

    death: BaseException | None = None
    _unread, _n_unread = io.BytesIO(), 0

    def loop_forever(self, *arguments: Any, **options: Any) -> MQTTErrorCode:
        try:
            return super().loop_forever(*arguments, **options)
        except BaseException as error:
            self.death = error
            return MQTTErrorCode.MQTT_ERR_UNKNOWN

    def _sock_recv(self, bufsize: int) -> bytes:
        if not self._n_unread:
            data = super()._sock_recv(max(bufsize, _READ_BYTES))
            self._unread, self._n_unread = io.BytesIO(data), len(data)
        data = self._unread.read(bufsize)
        self._n_unread -= len(data)
        return data

    def _sock_close(self) -> None:
        self._n_unread = 0
        super()._sock_close()

    def loop_read(self, max_packets: int = 1) -> MQTTErrorCode:
        """Read until nothing is left over, since paho will next wait for the socket."""
        while not (error := super().loop_read()) and self._n_unread:
            if error := (self.want_write() and self.loop_write()) or self.loop_misc():
                break
        return error

    def acknowledge(self, packet_ids: Iterable[int]) -> None:
        if packets := b"".join(_ACKNOWLEDGEMENT.pack(PUBACK, 2, each) for each in packet_ids):
            self._packet_queue(PUBACK, packets, 0, 1)

    def _handle_publish(self) -> MQTTErrorCode:
        """paho's own way costs more than learning the message, and fails on properties that we hardly need."""
        flags, packet = self._in_packet["command"], bytes(self._in_packet["packet"])
        qos, topic_end = flags >> 1 & 3, 2 + int.from_bytes(packet[:2])
        start = end = topic_end + 2 * bool(qos)
        if qos > 1 or not 2 < topic_end <= start <= len(packet) - (is_5 := self._protocol == MQTTv5):
            return super()._handle_publish()
        if is_5:
            end += sum(VariableByteIntegers.decode(packet[start:]))  # type: ignore[no-untyped-call]
        if (receive := self.on_message) is not None:
            topic, mid = packet[2:topic_end], int.from_bytes(packet[topic_end:start])
            message = _Message(
                topic, packet[end:], qos, mid, bool(flags & 1), bool(flags & 8), packet[start:end]
            )
            receive(self, None, message)  # type: ignore[arg-type]
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def forget_publications(self) -> None:
        """paho would send them again on every connection, also the one that made the broker hang up."""
        with self._out_message_mutex:
            self._out_messages.clear()
            self._inflight_messages = 0
