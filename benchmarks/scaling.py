"""The keyed processor on Dask: one and two workers, each stage's cost, and the sizing table that follows.

Needs Mosquitto. Messages are JSON rows of a class-mix stream of the mushroom set, spread over the keys.
"""

import asyncio
import dataclasses
import json
import math
import pickle
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Any

from river_catdrift import aio, cluster
from river_catdrift.aio.config import Config
from river_catdrift.aio.runtime.partition import Partition
from river_catdrift.aio.runtime.records import Records, routes
from river_catdrift.aio.runtime.work import Work
from river_catdrift.aio.sources.mailbox import Mailbox
from river_catdrift.cli.service import dask_client
from river_catdrift.core.table import FEWEST_ROWS
from river_catdrift.io.store import Store

from .common import arguments, cpu_seconds, table
from .mosquitto import LOAD_SETTINGS, Mosquitto
from .service import mushrooms

N_KEYS = 20
BATCH = 4096
LOAD = 0.7  # how busy the sizing table lets a core be
WORKER_BYTES = 4e9  # of models, with keys_in_memory set to match
FLEETS = ((100, 100), (10_000, 1000), (10_000, 10_000), (100_000, 100_000), (1_000_000, 1_000_000))

Messages = list[tuple[str, bytes]]


def rate(messages: Messages, workers: int) -> float:
    async def serve(client: Any, some: Messages) -> None:
        async for _ in aio.Processor(cluster.CatStream(), key="topic", client=client).run(some):
            pass

    with dask_client(workers, None) as client:
        asyncio.run(serve(client, messages[:N_KEYS]))  # the workers import River
        started = time.perf_counter()
        asyncio.run(serve(client, messages))
        return len(messages) / (time.perf_counter() - started)


async def receiving_cost(folder: Path, messages: Messages) -> float:
    """CPU seconds to read and acknowledge a message at QoS 1."""
    with Mosquitto(folder, *LOAD_SETTINGS) as broker:
        source = aio.MQTT(broker.url, "#", client_id="reader")
        await source.start(Mailbox(BATCH), None)
        await source.subscribed.wait()
        await source.close()
        broker.publish(messages)
        started, mailbox, left = time.process_time(), Mailbox(BATCH), len(messages)
        await source.start(mailbox, None)
        while left > 0:
            await mailbox.wait(1)
            source.acknowledge(taken := mailbox.take())
            left -= len(taken)
        await source.close()
        return (time.process_time() - started) / len(messages)


def stage_costs(folder: Path, messages: Messages) -> tuple[dict[str, float], dict[str, float]]:
    """The reader's and the workers' seconds per message, by stage."""
    config, store = Config(cluster.CatStream(), key="topic"), Store(folder / "state")

    def in_batches(stage: Any, seconds_apart: float | None = None) -> float:
        """The second half of the messages is timed, after the first has warmed the models up."""
        items = [(*message, False, i // N_KEYS * (seconds_apart or 0)) for i, message in enumerate(messages)]
        batches = [items[start : start + BATCH] for start in range(0, len(items), BATCH)]
        works = [Work("messages", batch, batch[-1][3], live=seconds_apart is not None) for batch in batches]

        def work_off(seqs: range) -> float:
            seconds = cpu_seconds(lambda: [stage(seq, works[seq]) and None for seq in seqs])
            return seconds / sum(len(batches[seq]) for seq in seqs)

        work_off(range(len(works) // 2))
        return work_off(range(len(works) // 2, len(works)))

    def journal(seq: int, work: Work) -> None:
        with store.transaction(sync=True):
            store.append([(seq, work.to_bytes())])

    def route(seq: int, work: Work) -> None:
        pickle.dumps(work.part(sorted(p for positions in routes(config, work).values() for p in positions)))

    reader = {"receive and acknowledge": asyncio.run(receiving_cost(folder, messages[:30_000]))}
    reader |= {"journal": in_batches(journal), "route and pack": in_batches(route)}
    store.close()
    decode = in_batches(lambda _, work: Records(config, work))
    together, alone = Partition(config, lambda key: None), Partition(config, lambda key: None)

    def one_of_each_key(_: int, work: Work) -> None:
        for start in range(0, len(work.items), N_KEYS):
            alone.apply(dataclasses.replace(work, items=work.items[start : start + N_KEYS]))

    return reader, {
        "decode": decode,
        "learn, with many rows of a key in a batch": in_batches(lambda _, w: together.apply(w), 10) - decode,
        "learn, with one row of a key in a batch": in_batches(one_of_each_key, 10) - decode,
    }


def bytes_per_key(messages: Messages) -> tuple[float, float]:
    """In memory and in the store, for a key that has had 1,000 of these messages."""
    partition, n = Partition(Config(cluster.CatStream(), key="topic"), lambda key: None), 4
    items = [(f"{i % n}", payload, False, i / 1000) for i, (_, payload) in enumerate(messages[: 1000 * n])]
    tracemalloc.start()
    partition.apply(Work("messages", items, 0.0, live=True))
    in_memory = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return in_memory / n, sum(len(snapshot.state) for snapshot in partition.snapshots()) / n


def main() -> None:
    options = arguments(__doc__)
    rows = mushrooms(options.data, 2 * BATCH if options.quick else 200_000)
    messages = [(f"device/{i % N_KEYS}", json.dumps(row).encode()) for i, row in enumerate(rows)]

    none, one, two = (rate(messages, workers) for workers in (0, 1, 2))
    rates = {"none: one process": none, "1": one, "2": two}
    table(["workers", "messages/s", "times one worker"], ([k, round(r), r / one] for k, r in rates.items()))

    with tempfile.TemporaryDirectory() as folder:
        reader, worker = stage_costs(Path(folder), messages[: 24 * BATCH])
    sides = {"reader": reader, "worker": worker}
    table(
        ["where", "stage", "microseconds a message"],
        (
            [side, stage, round(cost * 1e6, 1)]
            for side, costs in sides.items()
            for stage, cost in costs.items()
        ),
    )
    in_memory, on_disk = bytes_per_key(messages)
    table(["kB a key in memory", "in the store"], [[round(in_memory / 1e3), round(on_disk / 1e3)]])

    print(f"An estimate, from the costs above, with cores {LOAD:.0%} busy and 4 GB of models a worker:\n")
    decode, together, alone = worker.values()
    sizing = []
    for devices, per_second in FLEETS:
        # A batch that is spread over many devices has too few rows of each to learn them together.
        cores = per_second * (decode + (alone if devices > BATCH / FEWEST_ROWS else together)) / LOAD
        readers = math.ceil(per_second * sum(reader.values()) / LOAD)
        workers = max(math.ceil(cores), math.ceil(devices * in_memory / WORKER_BYTES))
        gigabytes = (f"{devices * size / 1e9:.2f}" for size in (in_memory, on_disk))
        sizing.append([f"{devices:,}", f"{per_second:,}", readers, workers, *gigabytes])
    table(["devices", "messages/s", "readers", "workers", "models in memory, GB", "store, GB"], sizing)


if __name__ == "__main__":
    main()
