"""The service: its rate by broker settings, messages lost to kill -9, and memory.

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
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from river_catdrift import aio, cluster, datasets

from . import peers
from .common import arguments, load, table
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


def survive_kills(folder: Path, kills: int, messages_per_kill: int, in_flight: int) -> Outcome:
    """Kill the command at random moments, then count what its models have learned.

    Each message has a topic, and so a model, of its own. A repeat can then hide no loss.
    """
    rng, state, sent = random.Random(0), folder / "killed", kills * messages_per_kill

    def rows() -> int:
        with aio.StoredModels(state) as stored:
            return stored.progress.rows

    @contextlib.contextmanager
    def running() -> Iterator[subprocess.Popen[str]]:
        line = [*CATDRIFT, "run", broker.url, "--topic", "#", "--state", str(state)]
        with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            try:
                if not any("Subscribed" in line for line in process.stderr):
                    raise RuntimeError("the service didn't start")
                yield process
            finally:
                process.kill()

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


def main() -> None:
    options = arguments(__doc__)
    scale = 50 if options.quick else 1
    rows = mushrooms(options.data, 200_000 // scale)
    with tempfile.TemporaryDirectory(dir=".") as name:  # /tmp may be in memory, where a sync costs nothing
        folder = Path(name).resolve()
        table(
            ["broker settings", "MQTT", "script, messages/s", "service with --state", "ratio"],
            mqtt_rates(folder, rows[: 25_000 // scale]),
        )
        kills = 2 if options.quick else 20
        table(
            ["kills", "messages", "lost", "learned twice"], [[kills, *survive_kills(folder, kills, 400, 20)]]
        )
        sensor = [payload for topic, payload in datasets.Home(seed=0, with_faults=False) if "hall_m" in topic]
        runs = [
            ([json.dumps(row).encode() for row in some], n_keys, n_messages // scale)
            for some, n_keys, n_messages in (
                (rows[:20_000], 1, 2_000_000),
                (sensor, 10_000 // scale, 600_000),
            )
        ]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
            table(
                ["keys", "messages", "MB after a tenth", "after half", "at the end", "store, MB"],
                (fresh.submit(memory, folder / f"keys{run[1]}", *run).result() for run in runs),
            )


if __name__ == "__main__":
    main()
