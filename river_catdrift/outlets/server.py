"""A small read-only HTTP server, in threads of its own so that it answers even while the event loop is stuck."""

from __future__ import annotations

import gzip
import hashlib
import ipaddress
import re
import socket
import socketserver
import threading
import urllib.parse
from collections.abc import Callable, Iterable
from functools import cached_property
from http.server import BaseHTTPRequestHandler
from typing import Any

from ..aio.config import log
from ..aio.runtime.adapter import cause

_MAX_CONNECTIONS = 64
_ADDRESS = re.compile(r"(?:(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]*)):)?(?P<port>\d{1,5})")
_HOST = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+?)\.?)(?::\d*)?")


class Response:
    def __init__(self, body: str | bytes, type: str = "text/plain; charset=utf-8", status: int = 200) -> None:
        self.body = body.encode(errors="backslashreplace") if isinstance(body, str) else body
        self.type, self.status = type, status

    @cached_property
    def tag(self) -> str:
        return f'W/"{hashlib.blake2b(self.body, digest_size=12).hexdigest()}"'

    @cached_property
    def zipped(self) -> bytes:
        return gzip.compress(self.body, 3)


def parse_address(address: str | int) -> tuple[str, int]:
    """
    >>> parse_address(8080), parse_address("0.0.0.0:80"), parse_address("[::1]:80")
    (('127.0.0.1', 8080), ('0.0.0.0', 80), ('::1', 80))
    """
    if not (found := _ADDRESS.fullmatch(str(address))) or int(found["port"]) > 65_535:
        raise ValueError(f"an address to listen on is PORT or HOST:PORT, such as 8080, not {address!r}")
    return found["six"] or found["host"] or "127.0.0.1", int(found["port"])


class Server(socketserver.ThreadingTCPServer):
    """Listens at once, and answers after `start`. `answer` gets a path and the fields of its query."""

    allow_reuse_address = daemon_threads = True
    block_on_close = False
    request_queue_size = _MAX_CONNECTIONS

    def __init__(
        self, host: str, port: int, names: Iterable[str], answer: Callable[[str, dict[str, str]], Response]
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise OSError(f"can't listen on {host}:{port}: {error.strerror}") from error
        self.answer, self._places = answer, threading.Semaphore(_MAX_CONNECTIONS)
        bound = ipaddress.ip_address(self.socket.getsockname()[0])
        self._is_private = bound.is_loopback
        machine = socket.gethostname()
        own = [] if self._is_private else [machine, f"{machine}.local"]
        self._names = {name.lower() for name in ("localhost", host, *own, *names)}
        shown = "localhost" if bound.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self.server_address[1]}/"

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def is_own(self, header: str) -> bool:
        """Whether a Host header names us. Another site's page could read ours through a name that it controls."""
        if not (found := _HOST.fullmatch(header)):
            return False
        if (name := (found[1] or found[2]).lower()) in self._names:
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or not self._is_private
        except ValueError:
            return False

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except OSError:  # the reader has gone
            pass
        finally:
            self._places.release()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def version_string(self) -> str:
        return "catdrift"

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send(self._response())

    do_HEAD = do_GET

    def do_POST(self) -> None:
        self._send(Response("This server is read-only.\n", status=405))

    do_PUT = do_PATCH = do_DELETE = do_POST

    def _response(self) -> Response:
        hosts = self.headers.get_all("Host", [])
        if len(hosts) != 1 or not self.server.is_own(hosts[0].strip()):
            return Response("That host name is not this server's. --http-host NAME allows one.\n", status=403)
        path, _, query = self.path.partition("?")
        try:
            fields = dict(urllib.parse.parse_qsl(query, keep_blank_values=True, errors="surrogatepass"))
        except ValueError:
            return Response("The query can't be read.\n", status=400)
        try:
            return self.server.answer(path, fields)
        except TimeoutError:
            return Response("The service is busy, or has stopped.\n", status=503)
        except Exception as error:  # a page that can't be drawn must not stop the service
            log.warning("Can't draw a page: %s", cause(error))
            return Response("The page can't be drawn. The log says why.\n", status=500)

    def _send(self, response: Response) -> None:
        is_known = response.status == 200 and self.headers.get("If-None-Match") == response.tag
        is_zipped = len(response.body) > 2000 and "gzip" in self.headers.get("Accept-Encoding", "")
        body = response.zipped if is_zipped else response.body
        headers = {
            "Content-Type": response.type,
            "Content-Length": str(len(body)),
            "Cache-Control": "no-cache",
            "ETag": response.tag,
            "Vary": "Accept-Encoding",
            "X-Content-Type-Options": "nosniff",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Allow": "GET, HEAD",
        }
        self.send_response(304 if is_known else response.status)
        for name, value in (headers | ({"Content-Encoding": "gzip"} if is_zipped else {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD" and not is_known:
            self.wfile.write(body)
