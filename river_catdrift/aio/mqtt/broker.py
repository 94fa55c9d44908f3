"""Where a broker is, and a connection to it that comes back by itself."""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
import ssl
import time
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ...core.errors import import_extra
from ..config import log

if TYPE_CHECKING:
    from paho.mqtt.client import Client

PASSWORD_VARIABLE = "CATDRIFT_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_ANSWER_SECONDS = 10
_BAD_LOGIN = (134, 135)
_File: TypeAlias = str | os.PathLike[str] | None


class BrokerError(ConnectionError):
    """The broker can't be reached, or refused something."""


class Broker:
    """A broker's address, and how to log in. Its `repr` and `str` never show the password.

    Parameters
    ----------
    url
        `mqtt://HOST:PORT`, `mqtts://` for TLS, or `ws://` and `wss://` for WebSockets, which may have a path.
    username
        The user's name, unless it is in the URL.
    password, password_file
        Without either, the password is the environment variable `CATDRIFT_MQTT_PASSWORD`.
    ca_file
        The authority that signed the broker's certificate, if the system doesn't know it.
    cert_file, key_file
        A client certificate and its key.
    protocol
        `"3.1.1"` or `"5"`.

    Examples
    --------
    >>> Broker("mqtts://ada:secret@broker.example")
    Broker('mqtts://broker.example:8883')
    """

    def __init__(
        self,
        url: str,
        *,
        username: str | None = None,
        password: str | None = None,
        password_file: _File = None,
        ca_file: _File = None,
        cert_file: _File = None,
        key_file: _File = None,
        protocol: str = "3.1.1",
    ) -> None:
        # No message here quotes the URL, which may hold a password.
        try:
            parts = urllib.parse.urlsplit(url)
            self.port = parts.port or _PORTS[parts.scheme]
            if (
                parts.scheme not in _PORTS
                or not parts.hostname
                or "@" in parts.path + parts.query + parts.fragment
            ):
                raise ValueError
        except (ValueError, KeyError):
            raise ValueError(
                "a broker's address looks like mqtt://HOST:PORT, or starts with mqtts://, ws:// or wss://"
            ) from None
        self.scheme, self.host = parts.scheme, parts.hostname
        self.path = parts.path + (f"?{parts.query}" if parts.query else "")
        if self.path.strip("/") and not self.scheme.startswith("ws"):
            raise ValueError("a broker's address has no path. Name the topic separately")
        if (protocol := str(protocol)) not in ("3.1.1", "5"):
            raise ValueError(f"protocol must be '3.1.1' or '5', not {protocol!r}")
        self.protocol = protocol
        self.username = username or urllib.parse.unquote(parts.username or "") or None
        if password is None and password_file is not None:
            password = Path(password_file).read_text(encoding="utf-8-sig").rstrip("\r\n")
        password = password or urllib.parse.unquote(parts.password or "")
        self._password = password or os.environ.get(PASSWORD_VARIABLE)
        if password and not self.username:
            raise ValueError("a password needs a user name too")
        self.tls = self._tls(ca_file, cert_file, key_file)

    def _tls(self, ca_file: _File, cert_file: _File, key_file: _File) -> ssl.SSLContext | None:
        if self.scheme in ("mqtt", "ws"):
            if ca_file or cert_file or key_file:
                raise ValueError(
                    f"certificates are for TLS, so the address must start with {self.scheme}s://"
                )
            return None
        if key_file and not cert_file:
            raise ValueError("a key file needs its certificate file too")
        reading = ca_file
        try:
            context = ssl.create_default_context(cafile=ca_file)
            if reading := cert_file:
                context.load_cert_chain(reading, key_file)
        except OSError as error:
            raise ValueError(f"can't load the certificate {reading}, or its key: {error}") from error
        return context

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def __repr__(self) -> str:
        return f"Broker({str(self)!r})"


class Connection:
    """A paho client in a thread of its own, which reconnects with back-off once it has connected.

    Attributes
    ----------
    since
        When the present connection was made, or None while there is none.
    """

    def __init__(
        self, broker: Broker, client_id: str, *, keep_session: bool, on_connect: Callable[[], None]
    ) -> None:
        paho = import_extra("paho.mqtt.client", "mqtt")
        self.broker, self._on_connect = broker, on_connect
        self.since: float | None = None
        self.loop = asyncio.get_running_loop()
        self._answered = asyncio.Event()
        self._failure: str | None = None
        self._closing = self._was_connected = False
        is_5 = broker.protocol == "5"
        self.client: Client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if is_5 else not keep_session,
            protocol=paho.MQTTv5 if is_5 else paho.MQTTv311,
            transport="websockets" if broker.scheme.startswith("ws") else "tcp",
            manual_ack=True,
        )
        self._options: dict[str, Any] = {}
        if is_5:
            properties = paho.Properties(paho.PacketTypes.CONNECT)
            properties.ReceiveMaximum = 1000
            properties.SessionExpiryInterval = 0xFFFFFFFF if keep_session else 0
            self._options = {"clean_start": not keep_session, "properties": properties}
        if broker.username:
            self.client.username_pw_set(broker.username, broker._password)
        if broker.tls:
            self.client.tls_set_context(broker.tls)
        if broker.path:
            self.client.ws_set_options(broker.path)
        self.client.reconnect_delay_set(1, 30)
        self.client.on_connect, self.client.on_disconnect = self._connected, self._disconnected
        self.client.on_socket_open = self._opened

    async def open(self) -> None:
        broker = self.broker
        try:
            await asyncio.to_thread(self.client.connect, broker.host, broker.port, 60, **self._options)
        except (OSError, UnicodeError) as error:
            raise BrokerError(f"can't connect to {broker}: {_cause(error)}") from error
        self.client.loop_start()
        try:
            await asyncio.wait_for(self._answered.wait(), _ANSWER_SECONDS)
        except TimeoutError:
            self._failure = f"gave no answer in {_ANSWER_SECONDS} seconds. Is that an MQTT port?"
        if not self._was_connected:
            raise BrokerError(f"{broker} {self._failure}")

    def signal(self, event: asyncio.Event) -> None:
        """Set an event from paho's thread."""
        with contextlib.suppress(RuntimeError):  # the loop has ended
            self.loop.call_soon_threadsafe(event.set)

    def _opened(self, client: Client, _: Any, opened: Any) -> None:
        if isinstance(opened, socket.socket):  # acknowledgements are tiny, and the broker waits for them
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _connected(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            hint = ". Check the user name and the password" if reason.value in _BAD_LOGIN else ""
            self._failure = f"refused the connection: {reason}{hint}"
            if self._was_connected:
                log.warning("%s %s. Trying again.", self.broker, self._failure)
        else:
            if self._was_connected:
                log.info("Connected to %s again.", self.broker)
            self.since, self._was_connected = time.time(), True
            self._on_connect()
        self.signal(self._answered)

    def _disconnected(self, *_: Any) -> None:
        if self.since is not None and not self._closing:
            log.warning("Lost the connection to %s. Trying again.", self.broker)
        self.since = None
        wants = "a client certificate" if self.broker.tls else "TLS (mqtts://), WebSockets (ws://)"
        self._failure = (
            self._failure or f"hung up without an answer. Does it want {wants} or another protocol?"
        )
        self.signal(self._answered)

    async def close(self) -> None:
        self._closing = True
        self.client.disconnect()
        await asyncio.to_thread(self.client.loop_stop)


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}). A private authority needs its CA file"
        )
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason or error}). Is that the broker's TLS port?"
    if isinstance(error, socket.gaierror | UnicodeError):
        return "there is no host of that name"
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused. Is the broker running, and on that port?"
    return getattr(error, "strerror", None) or str(error)
