"""The keyed processor on a real cluster of worker processes."""

import json
import os
import signal

import pandas as pd
import pytest
from distributed import Client, LocalCluster, Security, Status

from benchmarks.faults import Ledger
from river_catdrift import aio, cluster
from river_catdrift.cli.service import dask_client

LOCAL = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


def mddl():
    return cluster.MDDL(2, window_size=50, seed=1)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **LOCAL) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def rows(stream):
    """Six devices with a row every second between them, of which one dies and one sends rubbish."""
    rows = [{**row, "t": 1772409600 + i} for i, row in enumerate(stream(2400, devices=6))]
    rows[100]["t"], rows[200]["device"] = "noon", None
    return [row for i, row in enumerate(rows) if i < 1500 or row["device"] != "d3"]


def outline(events):
    """Each key's events in order. Only a rejection's time is the time of the run."""
    lines = [
        {**e.to_dict(), **({"time": None, "sample": ""} if e.type == "rejected" else {})} for e in events
    ]
    return sorted(lines, key=lambda line: str(line["key"]))


SHAPES = {
    "rows": (list, "device"),
    "frames": (lambda rows: [pd.DataFrame(rows[:900]), pd.DataFrame(rows[900:])], "device"),
    "topics": (lambda rows: [(f"site/{row['device']}", row) for row in rows], "topic:1"),
    "arrays": (
        lambda rows: [("site", json.dumps(rows[i : i + 3])) for i in range(0, len(rows), 3)],
        "device",
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
async def test_labels_and_events_equal_those_of_one_process(client, run, rows, shape):
    make, key = SHAPES[shape]
    model, outcomes = cluster.CatStream() if shape == "topics" else mddl(), []
    for more in (
        {},
        {"client": client, "mailbox_size": 500, "keys_in_memory": 2 if shape == "frames" else None},
    ):
        labels = []
        options = {"labels": True, "on_batch": lambda _, found, labels=labels: labels.extend(found), **more}
        processor, events = await run(model, make(rows), key=key, time="t", **options)
        clusters = {key: processor.clusters(key) for key in processor.models()}
        outcomes.append((outline(events), labels, clusters, processor.rows, processor.rejected))
    assert outcomes[0] == outcomes[1]
    assert {"drift", "silent", "rejected"} <= {event.type for event in events}


async def test_queries_while_the_feed_runs(client, rows):
    async with aio.Processor(mddl(), key="device", time="t", client=client, labels=True) as processor:
        async for event in processor.run([rows[:1000]]):
            if (event.type, event.key, event.row) == ("labelled", "d1", 0):
                row = next(row for row in rows if row["device"] == "d1")
                assert await processor.predict(row) in processor.clusters("d1")


async def test_a_restart_may_use_another_number_of_workers(client, run, rows, tmp_path):
    options = {"key": "device", "time": "t", "labels": True}
    _, expected = await run(mddl(), rows, **options)
    _, first = await run(mddl(), rows[:800], client=client, state=tmp_path, **options)
    _, second = await run(mddl(), rows[800:1700], state=tmp_path, **options)
    async with Client(client.scheduler.address, asynchronous=True, set_as_default=False) as other:
        _, third = await run(mddl(), rows[1700:], client=other, state=tmp_path, **options)
    assert outline(first + second + third) == outline(expected)


async def test_the_keys_of_a_dead_worker_resume_with_nothing_lost(client, run, rows, caplog):
    options = {"key": "device", "time": "t", "labels": True}
    _, expected = await run(mddl(), rows, **options)
    victims = list(client.run(os.getpid).values())

    def kill(event):
        if victims and (event.type, event.key, event.row) in [
            ("labelled", "d1", 100),
            ("labelled", "d1", 250),
        ]:
            os.kill(victims.pop(), signal.SIGKILL)

    processor, events = await run(mddl(), rows, client=client, mailbox_size=300, sinks=[kill], **options)
    assert outline(events) == outline(expected) and not victims
    assert "Lost the worker" in caplog.text and processor.rows == len(rows) - 2


def test_the_command_joins_a_scheduler(client, catdrift, rows, tmp_path):
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    line = ["run", tmp_path / "rows.csv", "--key", "device", "--time", "t"]
    commands = catdrift(*line), catdrift(*line, "--scheduler", client.scheduler.address)
    assert [command.end() for command in commands] == [0, 0]
    alone, shared = ([e for e in c.lines if e["type"] == "drift"] for c in commands)
    assert sorted(alone, key=str) == sorted(shared, key=str) != []


async def test_a_failing_model_and_commands_on_workers_give_what_they_give_here(client, stream):
    rows = [
        {**row, "n": n, "a": "poison" if n in (70, 300) else "a"}
        for n, row in enumerate(stream(600, devices=3))
    ]
    outcomes = []
    for options in ({}, {"client": client, "keys_in_memory": 1}):
        async with aio.Processor(Ledger(2, window_size=40, seed=1), key="device", **options) as processor:
            events = [event async for event in processor.run([rows[:200], rows[200:400]])]
            await processor.forget("d0")
            await processor.name("d1", min(processor.clusters("d1")), "calm")
            events += [event async for event in processor.run([rows[400:]])]
        models = {key: (model.numbers, processor.clusters(key)) for key, model in processor.models().items()}
        outcomes.append((models, sorted((str(e.key), e.row, e.type) for e in events)))
    assert outcomes[0] == outcomes[1] and processor.rejected == 2


async def test_the_keys_of_a_paused_worker_move_on(client, run, rows, caplog, monkeypatch):
    def set_status(name, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False
        dask_worker.status = Status[name]

    def pause(event):
        if (event.type, event.key, event.row) == ("labelled", "d1", 50):
            client.run(set_status, "paused", workers=[min(client.nthreads())])

    monkeypatch.setattr("river_catdrift.aio.executors.dask._PAUSED_SECONDS", 0)
    options = {"key": "device", "time": "t", "labels": True, "mailbox_size": 300}
    processor, _ = await run(mddl(), rows[:900], client=client, sinks=[pause], **options)
    client.run(set_status, "running")
    assert processor.rows == 898 and "paused it" in caplog.text


async def test_an_adaptive_cluster_without_workers_is_asked_for_one(run):
    async with LocalCluster(
        n_workers=0, processes=False, protocol="tcp://", asynchronous=True, **LOCAL
    ) as workers:
        workers.adapt(minimum=0, maximum=1, interval="50ms", wait_count=200)
        async with Client(workers, asynchronous=True, set_as_default=False) as client:
            processor, _ = await run(mddl(), [{"k": 1, "a": 1}], key="k", client=client)
    assert processor.rows == 1


def test_the_commands_own_workers_take_no_other_client():
    with dask_client(1, None) as own:
        assert own.submit(abs, -1).result() == 1
        for address in (own.scheduler.address, *own.nthreads()):
            assert address.startswith("tls://127.0.0.1:")
        with pytest.raises((OSError, RuntimeError)):
            Client(own.scheduler.address, security=Security.temporary(), timeout=1, set_as_default=False)


def test_one_model_cannot_be_shared_out(client):
    with pytest.raises(ValueError, match="need a key"):
        aio.Processor(mddl(), client=client)
