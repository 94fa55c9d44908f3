"""A real webhook on loopback, and a plain HTTP client, for the monitor's benchmark and tests."""

import http.client
import json
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Webhook(ThreadingHTTPServer):
    """`messages` fills with each JSON object that it took, plus its `path` and `time`. `status` is its answer."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.messages: list[dict[str, Any]] = []
        self.status, self.n_refused = 200, 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Webhook

    def do_POST(self) -> None:
        message, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        if status == 200:
            self.server.messages.append(message | {"path": self.path, "time": time.time()})
        self.server.n_refused += status != 200
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


def fetch(url: str, method: str = "GET", **headers: str) -> tuple[int, str]:
    """The status and the text."""
    parts = urllib.parse.urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    try:
        connection.request(method, url.partition(parts.netloc)[2], headers=headers)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    finally:
        connection.close()
