"""`catdrift demo`: the service on a simulated home in fast time, with the live page open."""

from __future__ import annotations

import asyncio
import bisect
import contextlib
import math
import os
import sys
import webbrowser
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from .. import aio, cluster, io, outlets
from ..aio.waiting import in_thread
from ..core.times import moment
from ..evolution import Event
from ..io.files.recording import Recorded
from ..outlets.alerts import is_alert
from . import service, story
from .output import Output
from .process import stopping

TITLE = "A small home"
_STEP = 600  # seconds of the story


def demo(*, report: Path | None, http: str, seconds: float, stay: bool | None) -> None:
    web = outlets.Web(http, title=TITLE, timezone="UTC")
    with Output() as output:
        processor = aio.Processor(cluster.CatStream(), key="topic", routine=False, sinks=[web])
        asyncio.run(_Demo(processor, web, output).play(seconds, stay))
        service.conclude(processor, output, report, title=TITLE)
        output.note(
            "On a broker of your own: catdrift run mqtt://HOST --topic 'FILTER' --state DIR --http 8080"
        )


class _Demo:
    def __init__(self, processor: aio.Processor, web: outlets.Web, output: Output) -> None:
        self._processor, self._web, self._output = processor, web, output
        self._messages = story.messages()
        self._n_sent = 0

    async def play(self, seconds: float, stay: bool | None) -> None:
        loop, processor = asyncio.get_running_loop(), self._processor
        with stopping(lambda: loop.call_soon_threadsafe(processor.stop)):
            async with processor:
                async for event in processor.run(self._feed(seconds, stay)):
                    if self._is_shown(event):
                        self._output.event(event)

    def _is_shown(self, event: Event) -> bool:
        return is_alert(event) or not self._output.for_people

    async def _feed(self, seconds: float, stay: bool | None) -> AsyncIterator[io.Messages]:
        """The messages carry the story's clock, as those of a recording do."""
        note, loop = self._output.note, asyncio.get_running_loop()
        note(
            f"A simulated home has six devices. The monitor is told nothing about them, and first sees "
            f"{story.CALM_DAYS} ordinary days. The very first run compiles for about 30 seconds."
        )
        yield self._until(story.EVENTFUL_DAY)
        await self._caught_up()
        has_browser = self._output.for_people and await _open_browser(self._web.url)
        note(f"Now one more day goes by, in {seconds:g} seconds. Watch it at {self._web.url}")
        times, started = range(int(story.EVENTFUL_DAY), int(story.END), _STEP), loop.time()
        for n, time in enumerate(times, 1):
            for mishap in story.MISHAPS:
                if time <= mishap.time < time + _STEP:
                    await self._caught_up()
                    note(f"At {moment(mishap.time):%H:%M}, {mishap.text}.")
            yield self._until(time + _STEP)
            await asyncio.sleep(started + seconds * n / len(times) - loop.time())
        if has_browser if stay is None else stay:
            await self._caught_up()
            note("The day is over. The page stays up until you press Ctrl-C.")
            await asyncio.sleep(math.inf)

    def _until(self, time: float) -> io.Messages:
        stop = bisect.bisect_left(self._messages, time, key=lambda message: message.time)
        batch, self._n_sent = _batch(self._messages[self._n_sent : stop]), stop
        batch.tick = time, 0.0
        return batch

    async def _caught_up(self) -> None:
        """So that the story stays in step with the alerts."""
        while self._processor.rows < self._n_sent:
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.02)


def _batch(messages: Sequence[Recorded]) -> io.Messages:
    batch = io.Messages()
    batch += messages
    return batch


async def _open_browser(url: str) -> bool:
    """Without a desktop, a text browser would take over the terminal."""
    has_desktop = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    with contextlib.suppress(webbrowser.Error):
        return has_desktop and await in_thread(webbrowser.open, url)
    return False
