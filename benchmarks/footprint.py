"""What the service costs its machine: bytes written, the event loop's longest wait, and memory with large rows.

Needs Mosquitto and Linux. Each case runs in a process of its own.
"""

import asyncio
import json
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil

from river_catdrift import aio, cluster
from river_catdrift.aio.runtime.adapter import warm_up

from .common import arguments, table
from .mosquitto import Mosquitto


def reading(n: int) -> bytes:
    rng = random.Random(n)
    return json.dumps(
        {"contact": rng.random() < 0.5, "battery": 97, "linkquality": rng.randrange(90, 99)}
    ).encode()


def written(folder: Path, n_seconds: int) -> list[Any]:
    """Bytes for each message at one a second: those handed to the kernel, and those that it sent to the disk."""

    async def serve(broker: Mosquitto) -> list[Any]:
        source = aio.MQTT(broker.url, "#")
        async with aio.Processor(cluster.CatStream(), key="topic:auto", state=folder / "state") as processor:
            running = asyncio.create_task(drain(processor, source))
            await source.subscribed.wait()
            await asyncio.to_thread(broker.publish, [("z2m/door", reading(n)) for n in range(100)])
            await asyncio.sleep(5)
            before, started = psutil.Process().io_counters(), time.monotonic()
            for n in range(n_seconds):
                await asyncio.to_thread(broker.publish, [("z2m/door", reading(n))])
                await asyncio.sleep(started + n + 1 - time.monotonic())
            after = psutil.Process().io_counters()
            processor.stop()
            await running
        spent = after.write_chars - before.write_chars, after.write_bytes - before.write_bytes
        return [n_seconds, *(round(n_bytes / n_seconds) for n_bytes in spent)]

    warm_up(cluster.CatStream())
    with Mosquitto(folder) as broker:
        return asyncio.run(serve(broker))


async def drain(processor: aio.Processor, source: Any) -> None:
    async for _ in processor.run(source):
        pass


def small_keys(n_keys: int, n_rounds: int) -> Iterator[tuple[str, bytes]]:
    return ((f"z2m/{n % n_keys}", reading(n)) for n in range(n_keys * n_rounds))


def bare_topics(n_topics: int, n_rounds: int) -> Iterator[tuple[str, bytes]]:
    return (
        (f"home/{n % n_topics}", b"%d" % (random.Random(n).random() < 0.1))
        for n in range(n_topics * n_rounds)
    )


def wide_rows(n_keys: int, n_rounds: int) -> Iterator[tuple[str, Any]]:
    rng = random.Random(0)
    return (
        (f"k/{n % n_keys}", {f"a{i}": rng.random() for i in range(2000)}) for n in range(n_keys * n_rounds)
    )


def long_texts(n_keys: int, n_rounds: int) -> Iterator[tuple[str, Any]]:
    return ((f"k/{n % n_keys}", {"text": f"{n} " + "x" * 100_000}) for n in range(n_keys * n_rounds))


def unique_topics(n_keys: int, n_rounds: int) -> Iterator[tuple[str, bytes]]:
    return small_keys(n_keys * n_rounds, 1)


def load(folder: Path, source: Callable[[int, int], Iterable[Any]], n_keys: int, n_rounds: int) -> list[Any]:
    """The loop's longest wait is in its thread's CPU time too, which a busy machine doesn't stretch."""
    waits, spent = [0.0], [0.0]

    async def probe() -> None:
        while True:
            clock, cpu = time.perf_counter(), time.thread_time()
            await asyncio.sleep(0.005)
            waits.append(time.perf_counter() - clock)
            spent.append(time.thread_time() - cpu)

    async def serve() -> None:
        probing = asyncio.create_task(probe())
        processor = aio.Processor(cluster.CatStream(), key="topic:auto", state=folder / source.__name__)
        await drain(processor, source(n_keys, n_rounds))
        probing.cancel()

    warm_up(cluster.CatStream())
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    asyncio.run(serve())
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10
    return [source.__name__.replace("_", " "), n_keys, n_keys * n_rounds, max(waits), max(spent), grown]


LOADS = {
    "small": (small_keys, 3000, 40),
    "bare": (bare_topics, 1000, 10),
    "wide": (wide_rows, 20, 40),
    "long": (long_texts, 60, 200),
    "unique": (unique_topics, 50_000, 1),
}


def main() -> None:
    options = arguments(__doc__, ["written", *LOADS])
    scale, wanted = 10 if options.quick else 1, options.only or ["written", *LOADS]
    with (
        tempfile.TemporaryDirectory(dir=".") as name,  # /tmp may be in memory
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        folder = Path(name).resolve()
        if "written" in wanted:
            headings = ["messages", "bytes written for each", "bytes to the disk for each"]
            table(headings, [fresh.submit(written, folder, 300 // scale).result()])
        if loads := [LOADS[name] for name in wanted if name in LOADS]:
            table(
                [
                    "feed",
                    "keys or topics",
                    "messages",
                    "longest wait, s",
                    "in CPU time",
                    "MB added at the peak",
                ],
                (
                    fresh.submit(load, folder, source, n // scale, rounds).result()
                    for source, n, rounds in loads
                ),
            )


if __name__ == "__main__":
    main()
