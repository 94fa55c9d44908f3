"""`catdrift demo`: a broker, a publisher and the service, in one process."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
import random
import socket
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from river import datasets

from .. import aio, cluster
from ..aio.mqtt.connection import Connection
from ..core.errors import import_extra
from . import service
from .output import Output
from .printer import Printer

TOPIC = "gateway/sites"
ROWS_PER_ACT = 700
# What the publisher says it does, and the share of phishing sites that it sends.
ACTS = (
    ("sends honest sites only", 0.0),
    ("starts a wave of phishing sites", 0.7),
    ("ends the wave", 0.0),
    ("sends phishing sites only", 1.0),
    ("mixes the two evenly", 0.5),
)
_SECONDS_PER_MESSAGE = 0.0025


def demo(report: Path | None = None) -> None:
    for module in ("amqtt", "paho.mqtt"):
        import_extra(module, "demo")
    model = cluster.CatStream()
    if report is not None:
        from ..report import Report

        Report(model).html()  # a missing extra is better found now than at the end
    with Output() as output:
        output.note(
            "A broker on 127.0.0.1 carries real web sites from River's Phishing data set, without their class. "
            "The service is told nothing, and announces each change that it finds."
        )
        processor = aio.Processor(model, sinks=[Printer(output)])
        asyncio.run(_play(processor, output))
        service.conclude(processor, output, report, title="catdrift demo")
        output.note("On a broker of your own: catdrift run mqtt://HOST:PORT --topic 'FILTER' --state DIR")


async def _play(processor: aio.Processor, output: Output) -> None:
    async with _broker() as port, asyncio.TaskGroup() as tasks:
        source = aio.MQTT(f"mqtt://127.0.0.1:{port}", TOPIC)
        publisher = tasks.create_task(_publish(port, source, processor, output))
        await service.serve(processor, source, output)
        publisher.cancel()


@contextlib.asynccontextmanager
async def _broker() -> AsyncIterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    broker = import_extra("amqtt.broker", "demo").Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await broker.start()
    try:
        yield port
    finally:
        await broker.shutdown()


@contextlib.asynccontextmanager
async def _publisher(port: int) -> AsyncIterator[Connection]:
    connection = Connection(aio.Broker(f"mqtt://127.0.0.1:{port}"))
    try:
        await connection.open()
        yield connection
    finally:
        await connection.close()


async def _publish(port: int, source: aio.MQTT, processor: aio.Processor, output: Output) -> None:
    loop, sent = asyncio.get_running_loop(), 0
    await source.subscribed.wait()
    async with _publisher(port) as connection:
        started = loop.time()
        for action, rows in _acts():
            output.note(f"From row {sent}, the publisher {action}.")
            for row in rows:
                connection.client.publish(TOPIC, json.dumps(row), qos=1)
                sent += 1
                while sent - processor.rows > 50:  # so that the story stays in step with the alerts
                    await asyncio.sleep(0.02)
                await asyncio.sleep(started + sent * _SECONDS_PER_MESSAGE - loop.time())
        deadline = loop.time() + 30
        while processor.rows < sent and loop.time() < deadline:
            await asyncio.sleep(0.02)
    processor.stop()


def _acts() -> Iterator[tuple[str, list[dict[Any, Any]]]]:
    sites: dict[bool, list[dict[Any, Any]]] = {False: [], True: []}
    for x, is_phishing in datasets.Phishing():
        sites[bool(is_phishing)].append(x)
    rng = random.Random(0)
    for action, share in ACTS:
        yield action, [rng.choice(sites[rng.random() < share]) for _ in range(ROWS_PER_ACT)]
