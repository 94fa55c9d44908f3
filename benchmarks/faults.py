"""A seeded simulation that mixes every fault which the service must survive, and checks the outcome.

Each life of the service is a process of its own on one state folder, fed by a stand-in for a broker. Lives end by
SIGKILL at a random function call, cancellation, a failing sink or a stop. In between come poison messages, jumps of
the clock, evictions, commands and other settings. A trigger in the store copies each journal entry as it is
written, and an undisturbed run over those must end in the same models and events. The seed fixes the faults, but
not how threads take turns.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import logging
import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from river_catdrift import aio, cluster
from river_catdrift.aio.runtime.adapter import warm_up
from river_catdrift.aio.runtime.journal import decoded
from river_catdrift.aio.sources.feed import Source
from river_catdrift.aio.sources.messages import Message
from river_catdrift.io.store import FILE, from_blob

from .common import table

N_KEYS, IN_FLIGHT = 5, 20
ENDINGS = ("kill", "kill", "cancellation", "sink failure", "stop")
_TAP = """
CREATE TABLE tap (seq INTEGER PRIMARY KEY, entry BLOB, settings BLOB, blank BLOB);
CREATE TRIGGER copy AFTER INSERT ON journal BEGIN
    REPLACE INTO tap SELECT new.seq, new.entry, plan.value, blank.value FROM notes plan, notes blank
    WHERE plan.name = 'plan' AND blank.name = 'blank';
END
"""


class Ledger(cluster.MDDL):
    """Notes the number of each row that it learns. It fails on poison only once that has harmed it."""

    numbers: tuple[int, ...] = ()

    def learn_one(self, x: Any, t: Any = None) -> None:
        super().learn_one({name: value for name, value in x.items() if name != "n"})
        self.numbers += (x["n"],)
        if x["a"] == "poison":
            raise MemoryError

    def predict_learn_many(self, X: Any, t: Any = None) -> Any:
        labels, events = [], []
        for x in X:
            labels.append(self.predict_one(x))
            self.learn_one(x)
            events += self.events
        self._engine.events = events
        return labels


def message(n: int) -> tuple[str, bytes]:
    rng = random.Random(n)
    state = rng.choice("ab" if n // 1500 % 2 else "cd")
    row = {"n": n, **{name: state if rng.random() < 0.95 else "noise" for name in "abc"}}
    payload = json.dumps(row | {"a": "poison"} if n % 397 == 50 else row).encode()
    return f"plant/{n % N_KEYS}", payload[:-1] if n % 397 == 250 else payload


def is_poison(n: int) -> bool:
    return n % 397 in (50, 250)


class Broker(Source):
    """Sends the messages in order from the first that was never acknowledged, in bursts of any size."""

    topics = ("plant/#",)
    listening_since = None

    def __init__(
        self, n_acknowledged: Any, rng: random.Random, stop: int, jumps: dict[int, float], clock: Any
    ):
        self._done, self._rng, self._stop, self._jumps, self._clock = n_acknowledged, rng, stop, jumps, clock

    async def start(self, mailbox: Any, store: Any, journalled: Iterable[Any] = ()) -> None:
        self.listening_since, self._task = time.time(), asyncio.create_task(self._send(mailbox))

    async def _send(self, mailbox: Any) -> None:
        for n in range(self._done.value, self._stop):
            while n - self._done.value >= IN_FLIGHT:
                await asyncio.sleep(0)
            if self._rng.random() < 0.2:
                await asyncio.sleep(0.001)
            self._clock.value += self._jumps.get(n, 0)
            mailbox.offer(Message(*message(n), False, time.time(), (0, n)))
        mailbox.close()

    def may_hold(self, n_messages: int) -> bool:
        return n_messages < 8

    def acknowledge(self, messages: list[Message]) -> None:
        self._done.value = messages[-1].receipt[1] + 1

    async def close(self) -> None:
        if self.listening_since is not None:
            self._task.cancel()


class Life(NamedTuple):
    seed: int
    ending: str
    threshold: float
    ignore: tuple[str, ...]
    keys_in_memory: int | None
    jump: float
    names: bool


def processor_of(model: Any, ignore: Iterable[str], folder: Path, **options: Any) -> aio.Processor:
    return aio.Processor(model, key="topic", ignore=ignore, state=folder, **options)


async def live(life: Life, folder: Path, n_acknowledged: Any, clock: Any) -> None:
    rng, real_time = random.Random(life.seed), time.time
    time.time = lambda: real_time() + clock.value
    first = n_acknowledged.value
    stop = first + rng.randrange(50, 400)
    broker = Broker(n_acknowledged, rng, stop, {rng.randrange(first, stop): life.jump}, clock)
    delivered = os.open(folder / "delivered", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def sink(event: Any) -> None:
        if life.ending == "sink failure":
            raise ConnectionError
        os.write(delivered, f"{aio.as_json(event)}\n".encode())

    model = Ledger(2, window_size=40, outlier_threshold=life.threshold, seed=1)
    processor = processor_of(
        model, life.ignore, folder / "state", sinks=[sink], keys_in_memory=life.keys_in_memory
    )

    async def run() -> None:
        async with processor:
            if life.names and "plant/0" in processor.models() and (clusters := processor.clusters("plant/0")):
                await processor.name("plant/0", min(clusters), f"state {life.seed}")
            async for _ in processor.run(broker):
                pass

    if life.ending == "kill":
        calls, last = itertools.count(), rng.randrange(400_000)
        sys.setprofile(lambda *_: next(calls) < last or os.kill(os.getpid(), signal.SIGKILL))
    running = asyncio.create_task(run())
    if life.ending in ("cancellation", "stop"):
        enough = rng.choice([first, *rng.sample(range(first, stop), 3)])
        while n_acknowledged.value < enough and not running.done():
            await asyncio.sleep(0.001)
        for _ in range(rng.randrange(30)):
            await asyncio.sleep(0)
        for _ in range(rng.choice([1, 1, 50])):
            running.cancel() if life.ending == "cancellation" else processor.stop()
            await asyncio.sleep(0)
    with contextlib.suppress(asyncio.CancelledError, ConnectionError):
        await running


def _in_process(*arguments: Any) -> None:
    logging.disable()
    asyncio.run(live(*arguments))


class Outcome(NamedTuple):
    faults: Counter[str]
    acknowledged: int
    lost: int
    repeated: int
    keys_that_differ: int
    events: int
    events_lost: int
    false_silences: int


def simulate(folder: Path, n_faults: int, seed: int) -> Outcome:
    rng, faults, context = random.Random(seed), Counter[str](), multiprocessing.get_context("fork")
    n_acknowledged, clock = context.RawValue("q"), context.RawValue("d")
    life = Life(seed, "none", 0.3, (), None, 0.0, False)

    def go(life: Life) -> None:
        process = context.Process(target=_in_process, args=(life, folder, n_acknowledged, clock))
        process.start()
        process.join()
        if process.exitcode not in (0, -signal.SIGKILL):
            raise RuntimeError(f"the service failed in {life}")
        faults[life.ending] += life.ending != "none" and (life.ending != "kill" or bool(process.exitcode))

    asyncio.run(
        _learn(processor_of(Ledger(2, window_size=40, outlier_threshold=0.3, seed=1), (), folder / "state"))
    )
    warm_up(cluster.MDDL())  # once, and not in every life
    with contextlib.closing(sqlite3.connect(folder / "state" / FILE)) as db:
        db.executescript(_TAP)
    while faults.total() < n_faults:
        settings = life.threshold, life.ignore
        if rng.random() < 0.3:
            settings = rng.choice([0.2, 0.3, 0.4]), rng.choice([(), ("b",), ("c",)])
            faults["change of settings"] += settings != (life.threshold, life.ignore)
        jump = rng.choice([0, 0, 0, 60, -60, 86_400, -86_400])
        life = Life(
            rng.getrandbits(32),
            rng.choice(ENDINGS),
            *settings,
            rng.choice([None, None, 2]),
            jump,
            rng.random() < 0.2,
        )
        offset, before = clock.value, n_acknowledged.value
        go(life)
        faults["clock jump"] += clock.value != offset
        faults["life with evictions"] += life.keys_in_memory is not None
        faults["poison message"] += sum(map(is_poison, range(before, n_acknowledged.value)))
    go(life._replace(ending="none", jump=0))
    return _judge(folder, +faults, n_acknowledged.value)


async def _learn(processor: aio.Processor, works: Iterable[Any] = ()) -> list[Any]:
    events = []
    async with processor:
        for is_command, some in itertools.groupby(works, lambda work: work.kind == "command"):
            items = [item for work in some if work.kind != "rejected" for item in work.items]
            for command in items if is_command else ():
                await processor.name(command["key"], command["subject"], command["text"])
            events += [event async for event in processor.run([] if is_command else [m[:2] for m in items])]
    return events


def _judge(folder: Path, faults: Counter[str], n_acknowledged: int) -> Outcome:
    with contextlib.closing(sqlite3.connect(folder / "state" / FILE)) as db:
        tap = db.execute("SELECT * FROM tap ORDER BY seq").fetchall()
    works = zip(tap, (work for _, work in decoded(row[:2] for row in tap)))
    expected = []
    for (settings, blank), some in itertools.groupby(works, lambda pair: pair[0][2:]):
        undisturbed = processor_of(
            from_blob(blank), from_blob(settings)["fields"]["ignore"], folder / "undisturbed"
        )
        expected += asyncio.run(_learn(undisturbed, [work for _, work in some]))

    def facts(model: Ledger) -> Any:
        return model.numbers, model.clusters, model.drifts, model.lineage, dict(model.lineage.names)

    def outline(event: dict[str, Any]) -> str:
        return json.dumps({name: value for name, value in event.items() if name not in ("time", "id")})

    with aio.StoredModels(folder / "state") as ours, aio.StoredModels(folder / "undisturbed") as theirs:
        n_differ = sum(key not in ours or facts(ours[key]) != facts(theirs[key]) for key in theirs)
        learned = Counter(n for model in ours.values() for n in model.numbers)
    delivered = list(map(json.loads, (folder / "delivered").read_text().splitlines()))
    told = {outline(event.to_dict()) for event in expected}
    return Outcome(
        faults,
        n_acknowledged,
        sum((n in learned) == is_poison(n) for n in range(n_acknowledged)),
        learned.total() - len(learned),
        n_differ,
        len(told),
        len(told - set(map(outline, delivered))),
        sum(event["type"] == "silent" for event in delivered),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        faults, *outcome = simulate(Path(folder), options.faults, options.seed)
    table(["fault", "times"], sorted(faults.items()))
    table([name.replace("_", " ") for name in Outcome._fields[1:]], [outcome])


if __name__ == "__main__":
    main()
