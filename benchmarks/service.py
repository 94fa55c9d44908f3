"""The service: its rate by broker settings, a slow key's cost, messages lost to kill -9, and memory.

Needs Mosquitto. Rows are a class-mix stream of the mushroom set, which has 22 attributes. The 10,000 keys
are motion sensors of the simulated home.
"""

import asyncio
import contextlib
import itertools
import json
import multiprocessing
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from river_catdrift import aio, cluster, datasets, io
from river_catdrift.aio.runtime.adapter import warm_up
from river_catdrift.cli.process import fewer_collections
from river_catdrift.core.table import FEWEST_ROWS
from river_catdrift.io.files.recording import Recorded

from . import peers
from .common import arguments, cpu_seconds, load, table
from .footprint import reading
from .mosquitto import LOAD_SETTINGS, Mosquitto, wait_until

CATDRIFT = [sys.executable, "-c", "from river_catdrift.cli import main; main()"]
Rows = list[dict[str, Any]]


def mushrooms(data: Path | None, n: int) -> Rows:
    stream = datasets.ClassMix(load(data, "mushroom"), n_concepts=max(2, -(-n // 1000)), seed=0)
    return [x for x, _ in itertools.islice(stream, n)]


def mqtt_rates(folder: Path, rows: Rows) -> Iterator[list[Any]]:
    from .speed import mqtt  # it loads pandas and Polars, which must not count as the service's memory

    messages = [("plant/line", json.dumps(row)) for row in rows]
    for settings in (LOAD_SETTINGS, LOAD_SETTINGS[:1]):
        with Mosquitto(folder, *settings) as broker:
            theirs = asyncio.run(mqtt.script(peers.one_hot_kmeans(5), broker, messages))
        for protocol in ("3.1.1", "5"):
            with Mosquitto(folder, *settings) as broker:
                state = folder / f"rate{broker.port}"
                ours = asyncio.run(mqtt.service(cluster.CatStream(), broker, messages, state, protocol))
            yield [", ".join(settings), protocol, round(theirs), round(ours), ours / theirs]


class Outcome(NamedTuple):
    sent: int
    lost: int
    repeated: int


def subscribed(*arguments: str) -> subprocess.Popen[str]:
    line = [*CATDRIFT, *arguments]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if not any("Subscribed" in line for line in process.stderr):
        raise RuntimeError("the service didn't start")
    return process


def survive_kills(
    folder: Path, kills: int, messages_per_kill: int, in_flight: int, start: Callable[..., Any] = subscribed
) -> Outcome:
    """Kill the command at random moments, then count what its models have learned.

    Each message has a topic, and so a model, of its own. A repeat can then hide no loss.
    """
    rng, state, sent = random.Random(0), folder / "killed", kills * messages_per_kill

    def rows() -> int:
        with aio.StoredModels(state) as stored:
            return stored.progress.rows

    @contextlib.contextmanager
    def running() -> Iterator[subprocess.Popen[str]]:
        process = start("run", broker.url, "--topic", "#", "--state", str(state))
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    with Mosquitto(folder, "max_queued_messages 0", f"max_inflight_messages {in_flight}") as broker:
        with running():
            pass
        for first in range(0, sent, messages_per_kill):
            broker.publish((f"t/{n}", '{"a": 1}') for n in range(first, first + messages_per_kill))
            enough = rows() + rng.randrange(messages_per_kill // 2)
            with running():
                wait_until(lambda enough=enough: rows() >= enough)
                time.sleep(rng.uniform(0, 0.02))
        with running() as process:
            broker.publish([("end", "{broken")])  # comes after the whole backlog
            wait_until(lambda: _rejected(state))
            process.terminate()
            process.wait()
    with aio.StoredModels(state) as stored:
        learned = [model.n_rows for model in stored.values()]
    return Outcome(sent, sent - len(learned), sum(learned) - len(learned))


def _rejected(state: Path) -> int:
    with aio.StoredModels(state) as stored:
        return stored.progress.rejected


def memory(state: Path, payloads: list[bytes], n_keys: int, n_messages: int) -> list[Any]:
    """The resident megabytes after a tenth, half and all of the messages, and the store's size at the end."""
    marks, seen = (n_messages // 10, n_messages // 2, n_messages), []

    def source() -> Iterator[tuple[str, bytes]]:
        for i in range(1, n_messages + 1):
            yield f"device/{i % n_keys}", payloads[(i // n_keys + i % n_keys) % len(payloads)]
            if i in marks:
                seen.append(psutil.Process().memory_info().rss >> 20)

    async def serve() -> None:
        async for _ in aio.Processor(cluster.CatStream(), key="topic", state=state).run(source()):
            pass

    asyncio.run(serve())
    return [n_keys, n_messages, *seen, sum(file.stat().st_size for file in state.iterdir()) >> 20]


def rate_table(data: Path | None, folder: Path, scale: int) -> None:
    table(
        ["broker settings", "MQTT", "script, messages/s", "service with --state", "ratio"],
        mqtt_rates(folder, mushrooms(data, 25_000 // scale)),
    )


def slow_key_costs(folder: Path, rows: Rows, n_keys: int, batch: int) -> list[int]:
    """CPU microseconds a message: in the service, and in the models alone. Each key sends every 10 seconds."""
    times = [1.7e9 + 10 * n // n_keys for n in range(len(rows))]
    messages = [
        Recorded(f"device/{n % n_keys}", json.dumps(x).encode(), False, times[n]) for n, x in enumerate(rows)
    ]
    batches = [io.Messages() for _ in range(0, len(rows), batch)]
    for n, each in enumerate(batches):
        each += messages[n * batch : (n + 1) * batch]

    async def serve() -> None:
        options = {"key": "topic:auto", "state": tempfile.mkdtemp(dir=folder), "mailbox_size": 1}
        async for _ in aio.Processor(cluster.CatStream(), **options).run(batches):
            pass

    def learn() -> None:
        models = [cluster.CatStream() for _ in range(n_keys)]
        for start in range(0, len(rows), batch):
            for n in range(start, min(start + batch, len(rows), start + n_keys)):
                own, model = slice(n, start + batch, n_keys), models[n % n_keys]
                if len(rows[own]) >= FEWEST_ROWS:
                    model.predict_learn_many(rows[own], times[own])
                    continue
                for x, t in zip(rows[own], times[own]):
                    model.predict_one(x)
                    model.learn_one(x, t)

    with fewer_collections():  # as in the command
        return [round(1e6 * cpu_seconds(work) / len(rows)) for work in (lambda: asyncio.run(serve()), learn)]


def slow_table(data: Path | None, folder: Path, scale: int) -> None:
    warm_up(cluster.CatStream())
    small = [json.loads(reading(n)) for n in range(100_000 // scale)]
    cases = [
        ("A backlog of 20 keys, with 22 attributes", mushrooms(data, 100_000 // scale), 20, 4096),
        ("100 keys with 3 attributes, a message of each at a time", small, 100, 100),
        ("10 such keys, one message at a time", small[: 10_000 // scale], 10, 1),
    ]
    table(
        ["slow keys", "CPU µs a message in the service with --state", "in the models alone"],
        ([name, *slow_key_costs(folder, *case)] for name, *case in cases),
    )


def kill_table(data: Path | None, folder: Path, scale: int) -> None:
    kills = max(20 // scale, 2)
    table(["kills", "messages", "lost", "learned twice"], [[kills, *survive_kills(folder, kills, 400, 20)]])


def memory_table(data: Path | None, folder: Path, scale: int) -> None:
    sensor = [payload for topic, payload in datasets.Home(seed=0, with_faults=False) if "hall_m" in topic]
    runs = [
        ([json.dumps(row).encode() for row in some], n_keys, n_messages // scale)
        for some, n_keys, n_messages in (
            (mushrooms(data, 20_000), 1, 2_000_000),
            (sensor, 2000 // scale, 120_000),
        )
    ]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        table(
            ["keys", "messages", "MB after a tenth", "after half", "at the end", "store, MB"],
            (fresh.submit(memory, folder / f"keys{run[1]}", *run).result() for run in runs),
        )


SECTIONS = {"rates": rate_table, "slow": slow_table, "kills": kill_table, "memory": memory_table}


def main() -> None:
    options = arguments(__doc__, SECTIONS)
    with tempfile.TemporaryDirectory(dir=".") as folder:  # /tmp may be in memory, where a sync costs nothing
        for name in options.only or SECTIONS:
            SECTIONS[name](options.data, Path(folder).resolve(), 50 if options.quick else 1)


if __name__ == "__main__":
    main()
