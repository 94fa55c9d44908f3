import asyncio
import contextlib
import json
import random
import subprocess
import time

import paho.mqtt.client as paho
import pytest

from benchmarks.mosquitto import Mosquitto, find_mosquitto, wait_until
from benchmarks.service import CATDRIFT
from river_catdrift import aio, cluster
from tests.service.forked import Forked


@pytest.fixture(scope="session")
def stream():
    """Rows of two states and then, from the middle on, of two others."""

    def rows(n, seed=0, devices=0):
        rng, made = random.Random(seed), []
        for i in range(n):
            state = rng.choice("ab" if i < n // 2 else "cd")
            row = {f"f{j}": state if rng.random() < 0.95 else "noise" for j in range(6)}
            made.append({"device": f"d{rng.randrange(devices)}", **row} if devices else row)
        return made

    return rows


@pytest.fixture(scope="session")
def run():
    """Run a processor over a source, and return it with its events."""

    async def run(model, source, **options):
        async with aio.Processor(model, **options) as processor:
            return processor, [event async for event in processor.run(source)]

    return run


@pytest.fixture(scope="session")
def until():
    async def until(condition, seconds=30):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.01)

    return until


@contextlib.asynccontextmanager
async def _serving(source, model=None, **options):
    """A running processor, and the list that its events go to."""
    events = []

    async def consume():
        async for event in processor.run(source):
            events.append(event)

    async with aio.Processor(model or cluster.MDDL(2, window_size=50, seed=1), **options) as processor:
        task, ready = asyncio.create_task(consume()), asyncio.create_task(source.subscribed.wait())
        await asyncio.wait([task, ready], return_when=asyncio.FIRST_COMPLETED, timeout=30)
        ready.cancel()
        try:
            if not task.done():
                yield processor, events
        finally:
            processor.stop()
            await task


@pytest.fixture(scope="session")
def serving():
    return _serving


@pytest.fixture
def start_broker(tmp_path):
    if find_mosquitto() is None:
        pytest.skip("needs Mosquitto on PATH")
    with contextlib.ExitStack() as stack:
        yield lambda *settings: stack.enter_context(Mosquitto(tmp_path, "max_queued_messages 0", *settings))


@pytest.fixture
def broker(start_broker):
    return start_broker("persistence true")


@pytest.fixture
def listen():
    """Subscribe to a broker, and get a list that fills with (topic, text)."""
    clients = []

    def listen(broker, topic):
        heard, subscribed = [], []
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, f"test{time.time_ns()}", clean_session=False)
        client.on_message = lambda _, __, message: heard.append((message.topic, message.payload.decode()))
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", broker.port)
        client.subscribe(topic, qos=1)
        client.loop_start()
        clients.append(client)
        wait_until(lambda: subscribed)
        return heard

    yield listen
    for client in clients:
        client.disconnect()
        client.loop_stop()


class Command:
    """`catdrift` in a process of its own. Only a `fresh` one starts and ends an interpreter, which takes long."""

    def __init__(self, folder, arguments, fresh=False, **options):
        self._out, self._err = (folder / f"{time.time_ns()}.{name}" for name in ("out", "err"))
        with self._out.open("w") as out, self._err.open("w") as err:
            line = list(map(str, arguments))
            if fresh:
                self.process = subprocess.Popen([*CATDRIFT, *line], stdout=out, stderr=err, **options)
            else:
                self.process = Forked(line, self._out, self._err, **options)

    @property
    def lines(self):
        return [json.loads(line) for line in self._out.read_text().split("\n")[:-1]]

    @property
    def errors(self):
        return self._err.read_text()

    def subscribed(self):
        wait_until(lambda: "Subscribed" in self.errors or self.process.poll() is not None)
        assert "Subscribed" in self.errors, self.errors
        return self

    def end(self, signal=None):
        if signal is not None:
            self.process.send_signal(signal)
        return self.process.wait(60)


@pytest.fixture
def catdrift(tmp_path):
    commands = []

    def start(*arguments, **options):
        commands.append(Command(tmp_path, arguments, **options))
        return commands[-1]

    yield start
    for command in commands:
        command.process.kill()
        command.process.wait()
