import asyncio
import contextlib
import json

import pytest

from benchmarks.receivers import Webhook
from river_catdrift import aio, cluster, io
from river_catdrift.io.files.recording import Recorded
from tests.service.conftest import broker, catdrift, listen, start_broker, until  # noqa: F401

NOON = 1_782_907_200  # 1 July 2026, in UTC


class House:
    """A running processor, whose devices each send once a minute by a clock that the test moves."""

    def __init__(self, processor, start):
        self.processor, self.time, self.events = processor, start, []
        self._batches = asyncio.Queue()

    async def run(self):
        async def batches():
            while True:
                yield await self._batches.get()

        async for event in self.processor.run(batches()):
            self.events.append(event)

    async def send(self, devices, minutes=1, **values):
        batch, goal = io.Messages(), self.processor.rows + len(devices) * minutes
        payload = json.dumps({"leak": False} | values).encode()
        for _ in range(minutes):
            batch += [Recorded(device, payload, False, self.time) for device in devices]
            self.time += 60
        self._batches.put_nowait(batch)
        async with asyncio.timeout(120):
            while self.processor.rows < goal:
                await asyncio.sleep(0.005)


@pytest.fixture
def house():
    @contextlib.asynccontextmanager
    async def house(*sinks, start=NOON - 300 * 60, model=None, **options):
        model = cluster.CatStream() if model is None else model
        async with aio.Processor(model, key="topic", sinks=sinks, **options) as processor:
            made = House(processor, start)
            running = asyncio.create_task(made.run())
            try:
                yield made
            finally:
                processor.stop()
                await running

    return house


@pytest.fixture
def hook():
    with Webhook() as hook:
        yield hook
