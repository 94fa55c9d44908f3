"""The service, with its journal, against the MQTT script that a user would write. Each works off a backlog."""

import asyncio
import json
import time
from pathlib import Path
from typing import Any

import aiomqtt

from river_catdrift import aio
from river_catdrift.aio.runtime.adapter import warm_up

from ..mosquitto import LOAD_SETTINGS, Mosquitto
from .rates import METHODS, peer_model, teacher
from .streams import Stream

Messages = list[tuple[str, str]]
_MOST_MESSAGES, _MOST_FOR_THE_SCRIPT = 100_000, 20_000


def rates(method: str, stream: Stream, folder: Path) -> tuple[float, float]:
    """Ours and the script's."""
    messages = [("plant/line", json.dumps(x)) for rows in stream.head(_MOST_MESSAGES).chunks() for x in rows]
    with Mosquitto(folder, *LOAD_SETTINGS) as broker:
        ours = asyncio.run(service(METHODS[method](stream.k), broker, messages, folder / method))
    with Mosquitto(folder, *LOAD_SETTINGS) as broker:
        return ours, asyncio.run(script(peer_model(method, stream), broker, messages[:_MOST_FOR_THE_SCRIPT]))


async def script(model: Any, broker: Mosquitto, messages: Messages) -> float:
    session = {"identifier": "script", "clean_session": False}
    async with aiomqtt.Client("127.0.0.1", broker.port, **session) as client:
        await client.subscribe("#", qos=1)
    broker.publish(messages)
    started, seen, teach = time.perf_counter(), 0, teacher(model)
    async with aiomqtt.Client("127.0.0.1", broker.port, **session) as client:
        async for message in client.messages:
            teach([json.loads(message.payload)])
            if (seen := seen + 1) == len(messages):
                break
        return seen / (time.perf_counter() - started)


async def service(
    model: Any, broker: Mosquitto, messages: Messages, state: Path, protocol: str = "3.1.1"
) -> float:
    async def serve(n_rows: int) -> float:
        source = aio.MQTT(aio.Broker(broker.url, protocol=protocol), "#")

        async def stop_when_done() -> float:
            await source.subscribed.wait()
            while processor.rows < n_rows:
                await asyncio.sleep(0.01)
            processor.stop()
            return time.perf_counter()

        async with aio.Processor(model, key="topic:auto", state=state) as processor:
            started, stopped = time.perf_counter(), asyncio.create_task(stop_when_done())
            async for _ in processor.run(source):
                pass
        return n_rows / (await stopped - started)

    warm_up(model)
    await serve(0)
    broker.publish(messages)
    return await serve(len(messages))
