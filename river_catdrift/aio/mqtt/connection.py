"""A connection to a broker that comes back by itself, and passes on what the broker says."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import secrets
import socket
import ssl
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...core.errors import import_extra
from ..config import log
from ..runtime.adapter import cause
from ..waiting import in_thread
from .broker import Broker, BrokerError

if TYPE_CHECKING:
    from .client import SturdyClient

_ANSWER_SECONDS = 10
_KEEP_ALIVE, _SHORT_KEEP_ALIVE = 60, 10
_BAD_ID, _BAD_LOGIN, _NOT_AUTHORIZED, _TAKEN_OVER, _NO_RETAIN = 133, 134, 135, 142, 154
_NEEDS_CA = ". A private authority needs its CA file"
_BRIEF = 10  # seconds within which a connection that ends was thrown out
_EVICTED = (
    "Another client may be using the same client id, or the same user name under use_username_as_clientid"
)


def random_client_id() -> str:
    return f"catdrift{secrets.token_hex(7)}"


class Connection:
    """A paho client in a thread of its own, which reconnects with back-off once it has connected.

    A source and a sink may share one. Each calls `open` and `close`, and adds its own callbacks.

    Attributes
    ----------
    since, generation
        When the present connection was made, or None while there is none, and how many have ended.
    on_connect, on_loss
        Called in paho's thread: the first with whether the broker still had the session.
    can_retain, can_tag, max_packet_bytes
        The broker's limits, as far as they are known. A tag is a subscription identifier.
    """

    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self.client_id, self.keeps_session, self.expects_session = random_client_id(), False, False
        self.in_flight = 20
        self.will: tuple[str, str] | None = None
        self.callbacks: dict[str, Callable[..., None]] = {}  # paho's, by name
        self.on_connect: list[Callable[[bool], None]] = []
        self.on_loss: list[Callable[[], None]] = []
        self.since: float | None = None
        self.generation = self.n_publishing = 0
        self._up_in = -1  # the generation in which it last connected
        self.can_retain, self.can_tag, self.max_packet_bytes = True, True, 1 << 28
        self._client: SturdyClient | None = None
        self._n_users = 0

    @property
    def client(self) -> SturdyClient:
        assert self._client is not None
        return self._client

    @property
    def is_open(self) -> bool:
        return self._client is not None

    def check(self) -> None:
        """Raise if paho's thread has died, since we would be deaf for good."""
        if self._client is not None and (error := self._client.death) is not None:
            raise BrokerError(f"the connection to {self.broker} broke down: {cause(error)}") from error

    def hold(self) -> None:
        """Keep the connection from closing until one more `close`."""
        self._n_users += 1

    async def open(self) -> None:
        """Connect, afresh if need be. MQTT 3.1.1 can't name a broker's limits, so a refusal is tried again with
        what those would allow."""
        self.hold()
        await self._disconnect()
        self._loop, first = asyncio.get_running_loop(), None
        keep_alive, self.can_retain = _KEEP_ALIVE, True
        while (failure := await self._connect(keep_alive)) is not None:
            first = first if first and self._refusal is None else failure
            if self._refusal == _BAD_ID and keep_alive == _KEEP_ALIVE and self.broker.protocol != "5":
                keep_alive = _SHORT_KEEP_ALIVE
            elif (
                self._refusal in (None, _NO_RETAIN)
                and self.will
                and self.can_retain
                and self._answered.is_set()
            ):
                self.can_retain = False
            else:
                raise BrokerError(f"{self.broker} {first}")
        if keep_alive != _KEEP_ALIVE:
            log.info(
                "%s refused a keep-alive of %d seconds, and took %d.", self.broker, _KEEP_ALIVE, keep_alive
            )
        if self.will and not self.can_retain:
            log.warning("%s retains no messages, so states reach only those who are listening.", self.broker)

    async def _connect(self, keep_alive: int) -> str | None:
        """Returns why that failed, if it did."""
        broker, options = self.broker, dict[str, Any]()
        self._answered = asyncio.Event()
        self._failure: str | None = None
        self._refusal: int | None = None
        self._is_closing = self._was_connected = False
        self._n_brief = 0
        self._client = client = self._new_client()
        if broker.protocol == "5":
            paho = import_extra("paho.mqtt.client", "mqtt")
            properties = paho.Properties(paho.PacketTypes.CONNECT)
            properties.ReceiveMaximum = self.in_flight
            properties.SessionExpiryInterval = 0xFFFFFFFF if self.keeps_session else 0
            options = {"clean_start": not self.keeps_session, "properties": properties}
        try:
            try:
                await in_thread(
                    functools.partial(client.connect, broker.host, broker.port, keep_alive, **options)
                )
            except (OSError, UnicodeError) as error:
                raise BrokerError(f"can't connect to {broker}: {_cause(error, broker)}") from error
            client.loop_start()
            try:
                await asyncio.wait_for(self._answered.wait(), _ANSWER_SECONDS)
            except TimeoutError:
                self._failure = f"gave no answer in {_ANSWER_SECONDS} seconds. Is that an MQTT port?"
        finally:
            if not self._was_connected:
                await self._disconnect()
        return None if self._was_connected else self._failure

    def _new_client(self) -> SturdyClient:
        paho, broker = import_extra("paho.mqtt.client", "mqtt"), self.broker
        from .client import SturdyClient

        is_5 = broker.protocol == "5"
        client = SturdyClient(
            paho.CallbackAPIVersion.VERSION2,
            self.client_id,
            clean_session=None if is_5 else not self.keeps_session,
            protocol=paho.MQTTv5 if is_5 else paho.MQTTv311,
            transport="websockets" if broker.scheme.startswith("ws") else "tcp",
            manual_ack=True,
        )
        if broker.username:
            client.username_pw_set(broker.username, broker._password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        if broker.path:
            client.ws_set_options(broker.path)
        if self.will:
            client.will_set(*self.will, qos=1, retain=self.can_retain)
        client.reconnect_delay_set(1, 30)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_socket_open, client.on_socket_close = self._opened, self._closed
        for name, callback in self.callbacks.items():
            setattr(client, name, callback)
        return client

    @property
    def is_up(self) -> bool:
        """paho tells of a closed socket a moment before it tells of the disconnection."""
        return self.since is not None and self._up_in == self.generation

    def signal(self, event: asyncio.Event) -> None:
        """Set an event from paho's thread."""
        with contextlib.suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(event.set)

    def _opened(self, client: Any, _: Any, opened: Any) -> None:
        if isinstance(opened, socket.socket):  # acknowledgements are tiny, and the broker waits for them
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _closed(self, client: Any, *_: Any) -> None:
        if client is self._client:
            self.generation += 1
            for callback in self.on_loss:
                callback()

    def _connected(self, client: Any, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._refusal, self._failure = reason.value, self._explained(reason, properties)
            if self._was_connected:
                log.warning("%s %s. Trying again.", self.broker, self._failure)
        else:
            if self._was_connected and self._n_brief < 3:
                log.info("Connected to %s again.", self.broker)
            if self.keeps_session and self.expects_session and not flags.session_present:
                log.warning(
                    "%s has lost our session. What was published while we were away is gone. "
                    "Does it have persistence, and do its sessions expire?",
                    self.broker,
                )
            self.can_retain = self.can_retain and bool(getattr(properties, "RetainAvailable", True))
            self.can_tag = bool(getattr(properties, "SubscriptionIdentifierAvailable", True))
            self.max_packet_bytes = getattr(properties, "MaximumPacketSize", self.max_packet_bytes)
            client.forget_publications()
            self._up_in = self.generation
            self.since, self._was_connected, self.expects_session = time.time(), True, True
            for callback in self.on_connect:
                callback(flags.session_present)
        self.signal(self._answered)

    def _explained(self, reason: Any, properties: Any) -> str:
        said = getattr(properties, "ReasonString", "")
        hints = {
            _BAD_ID: f". It may allow only some client ids, and ours is {self.client_id!r}",
            _BAD_LOGIN: ". Check the user name and the password",
            _NOT_AUTHORIZED: (
                f". Check the user name and the password, and that the client id {self.client_id!r} is allowed"
            ),
        }
        return f"refused the connection: {reason}{f' ({said!r})' * bool(said)}{hints.get(reason.value, '')}"

    def _disconnected(self, client: Any, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if client is not self._client:
            return
        if self.since is not None and not self._is_closing:
            self._tell_of_loss(
                reason if flags.is_disconnect_packet_from_server else None, time.time() - self.since
            )
        self.since = None
        wants = "a client certificate" if self.broker.tls else "TLS (mqtts://), WebSockets (ws://)"
        self._failure = (
            self._failure or f"hung up without an answer. Does it want {wants} or another protocol?"
        )
        self.signal(self._answered)

    def _tell_of_loss(self, reason: Any, lasted: float) -> None:
        self._n_brief = self._n_brief + (not self.n_publishing) if lasted < _BRIEF else 0
        if reason is not None and reason.value == _TAKEN_OVER:
            log.warning(
                "Another client took over our session %r at %s. Trying again.", self.client_id, self.broker
            )
        elif self._n_brief % 60 == 2:
            log.warning(
                "%s keeps closing the connection: our session may be taken over. %s.", self.broker, _EVICTED
            )
        elif self._n_brief < 2:
            why = f", which said: {reason}" if reason is not None and reason.value else ""
            log.warning("Lost the connection to %s%s. Trying again.", self.broker, why)

    async def close(self) -> None:
        self._n_users -= 1
        if not self._n_users:
            await self._disconnect()

    async def _disconnect(self) -> None:
        if (client := self._client) is None:
            return
        self._is_closing = True
        client.disconnect()
        with contextlib.suppress(TimeoutError):  # it may be waiting for a host that doesn't answer
            await asyncio.wait_for(in_thread(client.loop_stop), 2)
        self._client = self.since = None


def _cause(error: Exception, broker: Broker) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        is_unknown = "issuer" in error.verify_message or "self" in error.verify_message
        hint = ". The CA file is not the one that signed it" if broker.has_ca_file else _NEEDS_CA
        return f"its certificate is not trusted ({error.verify_message}){hint * is_unknown}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason or error}). Is that the broker's TLS port?"
    if isinstance(error, socket.gaierror | UnicodeError):
        return "there is no host of that name"
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused. Is the broker running, and on that port?"
    return getattr(error, "strerror", None) or str(error)
