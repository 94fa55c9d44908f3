"""Where a broker is, and how to log in."""

from __future__ import annotations

import os
import ssl
import urllib.parse
from pathlib import Path
from typing import TypeAlias

PASSWORD_VARIABLE = "CATDRIFT_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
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
        self.has_ca_file = ca_file is not None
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
            if ca_file:  # Python 3.13 would refuse a home-made authority that lacks an extension
                context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if reading := cert_file:
                context.load_cert_chain(reading, key_file)
        except OSError as error:
            raise ValueError(f"can't load the certificate {reading}, or its key: {error}") from error
        return context

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def __repr__(self) -> str:
        return f"Broker({str(self)!r})"
