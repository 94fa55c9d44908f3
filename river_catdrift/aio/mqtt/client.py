"""The three things that paho's client has no setting for."""

from __future__ import annotations

from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.properties import VariableByteIntegers

_OF_PROPERTIES = ("MalformedPacket", "MQTTException", "UnicodeDecodeError")  # by name, since paho moves them


class SturdyClient(Client):
    """`death` is the error that ended its thread, if one has."""

    death: BaseException | None = None

    def loop_forever(self, *arguments: Any, **options: Any) -> MQTTErrorCode:
        try:
            return super().loop_forever(*arguments, **options)
        except BaseException as error:
            self.death = error
            return MQTTErrorCode.MQTT_ERR_UNKNOWN

    def _handle_publish(self) -> MQTTErrorCode:
        """A message is taken without its properties if paho can't read those, as when one holds U+FEFF."""
        try:
            return super()._handle_publish()
        except Exception as error:
            if type(error).__name__ not in _OF_PROPERTIES:
                raise
            packet = self._in_packet["packet"]
            start = 2 + int.from_bytes(packet[:2]) + 2 * bool(self._in_packet["command"] & 0b110)
            length, n_bytes = VariableByteIntegers.decode(packet[start:])  # type: ignore[no-untyped-call]
            self._in_packet["packet"] = packet[:start] + b"\0" + packet[start + n_bytes + length :]
            return super()._handle_publish()

    def forget_publications(self) -> None:
        """paho would send them again on every connection, also the one that made the broker hang up."""
        with self._out_message_mutex:
            self._out_messages.clear()
            self._inflight_messages = 0
