"""The sink that serves the live report, the metrics and the health check."""

from __future__ import annotations

import asyncio
import concurrent.futures
import datetime as dt
import functools
import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from ..aio import KeyState, Sink
from ..aio.config import log
from ..aio.observer import STUCK_SECONDS, Vitals
from ..aio.runtime.task import Task
from ..aio.waiting import in_thread
from ..core.errors import import_extra
from ..evolution import Event
from ..report import live
from ..report.history import History
from ..report.rendering import plotly
from ..report.standing import Standing
from .board import Board
from .keys import ByFilter, local_zone
from .metrics import Metrics
from .server import Response, Server, parse_address

_PULSE_SECONDS, _BRIEF_SECONDS = 1.0, 0.25
_LOOK_SECONDS = 10  # for which a device's page waits for a pause in learning
_REST = 9  # times as long as a page took to draw, before it is drawn again
_PAGES_KEPT = 16
_HTML = "text/html; charset=utf-8"


class Web(Sink):
    """Serves the live report at `/`, metrics for Prometheus at `/metrics`, and `/health`.

    It is read-only and has no login. It needs the `http` extra.

    Parameters
    ----------
    address
        `PORT`, which listens on 127.0.0.1, or `HOST:PORT`. Port 0 is any free one.
    hosts
        Further names that the server may be asked for by, such as a proxy's.
    title
        The report's heading.
    timezone
        The zone in which times are shown. By default this machine's.
    names
        What to call keys, by topic filter.

    Attributes
    ----------
    url
        The report's address, once the processor is open.

    Examples
    --------
    >>> from river_catdrift import aio, cluster, outlets
    >>> processor = aio.Processor(cluster.CatStream(), key="topic", sinks=[outlets.Web(8080, title="Home")])
    """

    wants_states = True

    def __init__(
        self,
        address: str | int,
        *,
        hosts: Iterable[str] = (),
        title: str = "catdrift",
        timezone: str | dt.tzinfo | None = None,
        names: Mapping[str, str] | None = None,
    ) -> None:
        for module in ("prometheus_client", "jinja2", "plotly"):
            import_extra(module, "http")
        self._address, self._hosts = (
            parse_address(address),
            [hosts] if isinstance(hosts, str) else list(hosts),
        )
        self._title, self._zone, self._names = title, local_zone(timezone), ByFilter(names)
        self.url = ""

    def __str__(self) -> str:
        return "The web server"

    async def open(self) -> None:
        self._loop, self._board = asyncio.get_running_loop(), Board(self.observer, self._zone, self._names)
        self._vitals, self._pulsed_at, self._events = Vitals(), time.monotonic(), Counter[str]()
        self._pages: dict[object, tuple[float, Response]] = {}
        self._drawing, self._free_at = threading.Lock(), 0.0
        self._server = Server(*self._address, self._hosts, self._answer)
        self._server.start()
        self.url = self._server.url
        self._tasks = [asyncio.create_task(self._pulse()), asyncio.create_task(self._read_stored())]
        log.info("The live report is at %s", self.url)

    async def send(self, events: Sequence[Event], states: Sequence[KeyState]) -> None:
        self._events.update(event.type for event in events)
        self._board.take(events, states)

    async def _pulse(self) -> None:
        while True:
            self._take_vitals()
            await asyncio.sleep(_PULSE_SECONDS)

    def _take_vitals(self, done: threading.Event | None = None) -> None:
        self._vitals, self._pulsed_at = self.observer.vitals(), time.monotonic()
        if done is not None:
            done.set()

    async def _read_stored(self) -> None:
        async for _ in self._board.read_stored():
            pass

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        await in_thread(self._server.shutdown)
        self._server.server_close()

    # The rest runs in the server's threads.

    def _answer(self, path: str, query: dict[str, str]) -> Response:
        self._loop.call_soon_threadsafe(self._take_vitals, taken := threading.Event())
        taken.wait(_BRIEF_SECONDS)  # or else the last pulse will do
        vitals, standings = self._vitals, list(self._board.standings.values())
        if time.monotonic() > self._pulsed_at + STUCK_SECONDS:
            vitals = vitals._replace(troubles=("The service is stuck.",))
        match path:
            case "/health":
                health = {"status": "failing" if vitals.troubles else "ok", "troubles": vitals.troubles}
                return Response(
                    json.dumps(health) + "\n", "application/json", 503 if vitals.troubles else 200
                )
            case "/metrics":
                return Response(*Metrics(vitals, standings, self._events).exposed())
            case "/plotly.js":
                return _plotly()
            case "/":
                return self._page(vitals, standings, query)
        return Response("There are /, /metrics and /health.\n", status=404)

    def _page(self, vitals: Vitals, standings: list[Standing], query: dict[str, str]) -> Response:
        frame, n_unread = live.Frame(self._title, self._zone, vitals.troubles), self._board.n_unread
        is_alone, find = len(standings) == 1 and not n_unread, query.get("find", "")
        if "key" not in query and not is_alone:
            return self._kept(
                ("list", find), lambda: live.overview(frame, standings, vitals.rows, n_unread, find)
            )
        chosen = (
            each for each in standings if "key" not in query or live.address_of(each.key) == query["key"]
        )
        if (standing := next(chosen, None)) is None:
            return Response("There is no such device.\n", status=503 if n_unread else 404)
        if (fresh := self._fresh(name := ("device", standing.key))) is not None:
            return fresh
        history, spent = self._history(
            standing
        )  # before the turn to draw, since learning may keep this waiting
        if history is None:
            return self._kept(name, lambda: live.overview(frame, [standing], vitals.rows, 0))
        return self._kept(name, lambda: live.device(frame, history, is_alone=is_alone), spent)

    def _history(self, standing: Standing) -> tuple[History | None, float]:
        """None for a key that has no model of ours, and the seconds that it took from learning."""
        look = self.observer.look(standing.key, functools.partial(_history_of, standing, self._zone))
        try:
            return asyncio.run_coroutine_threadsafe(look, self._loop).result(_LOOK_SECONDS) or (None, 0.0)
        except concurrent.futures.CancelledError:
            raise TimeoutError from None

    def _fresh(self, name: Hashable) -> Response | None:
        until, response = self._pages.get(name, (0.0, None))
        return response if time.monotonic() < until else None

    def _kept(self, name: Hashable, draw: Callable[[], str], spent: float = 0.0) -> Response:
        """Drawing shares the interpreter with learning, so it is done seldom, and for one reader at a time."""
        with self._drawing:
            if (response := self._fresh(name)) is None:
                time.sleep(max(self._free_at - time.monotonic(), 0))
                began = time.thread_time()
                response = Response(draw(), _HTML)
                now, took = time.monotonic(), time.thread_time() - began + spent
                others = [item for item in self._pages.items() if item[0] != name][1 - _PAGES_KEPT :]
                self._pages = dict([*others, (name, (now + max(_REST * took, _BRIEF_SECONDS), response))])
                self._free_at = now + 3 * took
            return response


def _history_of(standing: Standing, zone: dt.tzinfo, task: Task) -> tuple[History | None, float]:
    if not task.adapter.ours:
        return None, 0.0
    began = time.thread_time()
    history = History.of_task(task, standing.lapses, list(standing.silences), zone)
    history.label = standing.label
    return history, time.thread_time() - began


@functools.cache
def _plotly() -> Response:
    return Response(plotly(), "text/javascript; charset=utf-8")
