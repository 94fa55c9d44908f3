"""What goes wrong with one row, one event or one caller costs nothing else."""

import asyncio
import itertools
import json
import os
import shutil

import pytest
import river.compose
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import faults
from benchmarks.faults import Ledger
from river_catdrift import aio, cluster
from river_catdrift.evolution import Drift, Rejected, Undelivered


def ledger():
    return Ledger(2, window_size=40, seed=1)


def numbered(rows, poison=()):
    return [{**row, "n": n, "a": "poison" if n in poison else row["f0"]} for n, row in enumerate(rows)]


def facts(model):
    return model.numbers, model.clusters, model.drifts


def test_a_mix_of_all_faults_loses_nothing(tmp_path):
    outcome = faults.simulate(tmp_path, n_faults=40, seed=1)
    assert len(outcome.faults) >= 7 and outcome.acknowledged > 500 and outcome.events > 10
    assert (outcome.lost, outcome.keys_that_differ, outcome.events_lost, outcome.false_silences) == (
        0,
        0,
        0,
        0,
    )
    assert outcome.repeated <= faults.IN_FLIGHT * outcome.faults["kill"]


@settings(max_examples=15)
@given(
    st.sets(st.integers(0, 299), max_size=5), st.sampled_from([1, 70, 300]), st.sampled_from([None, "device"])
)
def test_a_model_that_fails_half_way_is_as_if_the_row_had_never_come(run, stream, poison, size, key):
    rows, model = numbered(stream(300, devices=2), poison), ledger()
    batches = [rows[start : start + size] for start in range(0, 300, size)]
    processor, events = asyncio.run(run(model, batches, key=key))
    clean, _ = asyncio.run(run(ledger(), [row for row in rows if row["n"] not in poison], key=key))
    assert all(facts(processor.model(each)) == facts(twin) for each, twin in clean.models().items())
    assert [e.reason for e in events if isinstance(e, Rejected)] == ["MemoryError"] * len(poison)
    assert key or processor.model() is model


async def test_the_steps_of_a_pipeline_stay_the_users_own_objects(run, stream):
    step = ledger()
    await run(river.compose.Discard("f5") | step, numbered(stream(100), {60}))
    assert step.numbers == (*range(60), *range(61, 100))


async def test_poison_in_the_journal_blocks_neither_a_restart_nor_a_reader(run, stream, tmp_path):
    options = {"key": "device", "labels": True}
    async with aio.Processor(ledger(), state=tmp_path / "live", **options) as processor:
        async for _ in processor.run([numbered(stream(200, devices=2), {7, 150})]):
            if not (tmp_path / "crash").exists():
                shutil.copytree(tmp_path / "live", tmp_path / "crash")
    with aio.StoredModels(tmp_path / "crash") as stored:
        assert facts(stored["d0"]) == facts(processor.model("d0")) and len(stored.recent("rejected")) == 2
    restarted, _ = await run(ledger(), [], state=tmp_path / "crash", **options)
    assert (restarted.rows, restarted.rejected) == (198, 2)


def deadly(topic, payload):
    return os._exit(70) if payload == b"deadly" else {"a": payload.decode()}


def test_a_message_that_ends_the_process_is_set_aside_after_a_few_starts(run, tmp_path):
    def life(messages):
        if not (pid := os.fork()):
            asyncio.run(run(cluster.KModes(1), messages, state=tmp_path, decoder=deadly))
            os._exit(0)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    assert life([("t", "1"), ("t", "deadly"), ("t", "2")]) == 70
    assert [life([]) for _ in range(4)] == [70, 70, 70, 0]
    with aio.StoredModels(tmp_path) as stored:
        (rejected,) = stored.recent("rejected")
        assert stored[None].n_rows == 2 and rejected["sample"] == "deadly" and "ended" in rejected["reason"]


@pytest.mark.parametrize(
    "payload",
    [
        json.dumps({"a": 2**1024}),
        '{"a": ' + "9" * 4501 + "}",
        json.dumps([{"bn": "x", "bv": "y" * 400_000, "v": 1}] + [{"v": 1}] * 25_000),
        json.dumps({"a": 1, "t": 1e300}),
    ],
    ids=["huge number", "endless number", "SenML bomb", "huge time"],
)
async def test_odd_payloads_stop_nothing(run, tmp_path, payload):
    messages = [("a", '{"a": 1}')] * 200
    processor, _ = await run(
        cluster.CatStream(), [*messages, ("a", payload), *messages], state=tmp_path, time="t"
    )
    assert processor.rows + processor.rejected == 401 and processor.rows >= 400


async def test_a_number_too_long_to_print_stops_nothing(run, tmp_path):
    rows = [{"a": 1}] * 200
    _, events = await run(cluster.CatStream(), [*rows, *[{"a": 10**5000}] * 50, *rows], state=tmp_path)
    assert [json.loads(aio.as_json(event)) for event in events if isinstance(event, Drift | Rejected)]


class Picky(cluster.KModes):
    def learn_one(self, x, t=None):
        if "boom" in x.values():
            raise RuntimeError("no")
        super().learn_one(x)


async def test_a_rejected_bare_value_does_not_spoil_the_rows_after_it(run):
    messages = [("a", "on"), ("b", "1"), ("a", "boom"), ("b", "2"), ("b", "3")]
    for size in (1, 10):
        processor, _ = await run(river.compose.Discard("x") | Picky(1), messages, mailbox_size=size)
        assert (processor.rows, processor.rejected) == (4, 1)


@pytest.mark.parametrize("n_turns", [0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144])
async def test_no_row_is_lost_whenever_a_run_is_cancelled(tmp_path, monkeypatch, n_turns):
    monkeypatch.setattr("river_catdrift.aio.waiting._TURN_SECONDS", 0)
    monkeypatch.setattr("river_catdrift.aio.runtime.coordinator.MAX_JOURNAL_BYTES", 1)
    taken = itertools.count()

    async def source():
        while True:
            yield {"k": next(taken) % 7, "a": 1}

    async def consume():
        async for _ in processor.run(source()):
            pass

    processor = aio.Processor(cluster.KModes(1), key="k", state=tmp_path, mailbox_size=20)
    running = asyncio.create_task(consume())
    for _ in range(n_turns + 1):
        await asyncio.sleep(0)
    while running.cancel():
        await asyncio.sleep(0)
    with aio.StoredModels(tmp_path) as stored:
        assert running.cancelled()
        assert stored.progress.rows == sum(model.n_rows for model in stored.values()) == next(taken)


@pytest.mark.parametrize("durable", [False, True])
async def test_several_runs_at_once_need_no_async_with(tmp_path, durable):
    async def drain(n_rows):
        async def source():
            for _ in range(n_rows):
                yield {"a": 1}
                await asyncio.sleep(0)

        return [event async for event in processor.run(source())]

    processor = aio.Processor(cluster.KModes(1), state=tmp_path if durable else None)
    await asyncio.gather(drain(10), drain(500), drain(0))
    assert processor.rows == 510


async def test_an_event_that_a_sink_never_takes_is_set_aside_in_the_next_run(run, stream, tmp_path):
    def picky(event):
        if isinstance(event, Drift):
            raise ValueError("too long")
        taken.append(event)

    taken, model = [], cluster.MDDL(2, window_size=50, seed=1)
    with pytest.raises(ValueError, match="too long"):
        await run(model.clone(), [stream(400)], state=tmp_path, sinks=[picky])
    processor, events = await run(model, [None], state=tmp_path, sinks=[picky])
    aside, *_ = [event for event in events if isinstance(event, Undelivered)]
    assert "too long" in aside.reason and '"drift"' in aside.sample and not processor.undelivered
    assert "rejected" in [event.type for event in taken]


async def test_a_sink_that_is_down_for_several_runs_loses_nothing(run, stream, tmp_path):
    def down(event):
        raise OSError("down")

    model, taken = cluster.MDDL(2, window_size=50, seed=1), []
    _, expected = await run(model.clone(), stream(400))
    for source in ([stream(400)], [], [], []):
        with pytest.raises(OSError, match="down"):
            await run(model.clone(), source, state=tmp_path, sinks=[down])
    await run(model, [], state=tmp_path, sinks=[taken.append])
    assert [(e.type, e.row) for e in taken] == [(e.type, e.row) for e in expected]


async def test_a_sink_that_hangs_does_not_keep_a_processor_from_stopping(run, tmp_path, monkeypatch):
    monkeypatch.setattr("river_catdrift.aio.sinks.delivery.STOP_SECONDS", 0.05)

    async def hang(event):
        processor.stop()
        await asyncio.Event().wait()

    async with (
        asyncio.timeout(30),
        aio.Processor(cluster.KModes(1), state=tmp_path, sinks=[hang]) as processor,
    ):
        assert len([event async for event in processor.run([None])]) == 1
    taken = []
    await run(cluster.KModes(1), [], state=tmp_path, sinks=[taken.append])
    assert [event.type for event in taken] == ["rejected"]


async def test_whole_second_times_with_few_keys_in_memory_come_to_an_end(run):
    rows = [{"k": k, "t": t, "a": 1} for t in range(20) for k in range(10)] + [{"k": 0, "t": 24, "a": 1}]
    async with asyncio.timeout(60):
        processor, _ = await run(
            cluster.KModes(1), [rows[:-1], rows[-1:]], key="k", time="t", keys_in_memory=2
        )
    assert processor.rows == 201
