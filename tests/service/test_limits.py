"""The service is private and small by default, and says when it reaches a limit."""

import asyncio
import json
import os
import sqlite3
import stat
import threading
import tracemalloc

import pytest

from river_catdrift import aio, cluster, io
from river_catdrift.aio.runtime.task import Task
from river_catdrift.aio.sources.mailbox import Mailbox
from river_catdrift.cli.process import fewer_collections
from river_catdrift.core.errors import StateError
from river_catdrift.io.store import Store


def limits(events):
    return [(event.what, event.limit) for event in events if event.type == "limit"]


async def test_the_store_is_private_in_a_folder_that_is_not(run, tmp_path):
    tmp_path.chmod(0o755)
    for _ in range(2):
        async with aio.Processor(cluster.KModes(1), state=tmp_path):
            assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}
        (tmp_path / "state.sqlite").chmod(0o644)  # as the first release left it


@pytest.mark.parametrize("has_log", [False, True])
async def test_a_folder_that_cannot_be_written_is_read_and_left_alone(tmp_path, monkeypatch, has_log):
    live, copy = tmp_path / "live", tmp_path / "copy"
    copy.mkdir()

    def take_copy():
        for file in live.glob("state.sqlite*"):
            if not file.name.endswith("shm"):
                (copy / file.name).write_bytes(file.read_bytes())

    async with aio.Processor(cluster.KModes(1), state=live) as processor:
        assert not [event async for event in processor.run([{"a": 1}])]
        if has_log:
            take_copy()
    if not has_log:
        take_copy()
    before = sorted(copy.iterdir())
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    with aio.StoredModels(copy) as stored:
        assert stored[None].n_rows == 1 and sorted(copy.iterdir()) == before


def test_a_blob_that_is_too_large_is_not_called_damage(tmp_path):
    store = Store(tmp_path)
    store._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 1000)
    with pytest.raises(StateError, match="too large"), store.transaction(sync=False):
        store.append([(1, bytes(2000))])


async def test_a_few_large_keys_keep_to_the_budget_within_one_batch(run, monkeypatch):
    monkeypatch.setattr("river_catdrift.aio.runtime.memory.BUDGET_BYTES", 3 << 20)
    rows = [{"k": n % 10, "text": f"{n}{'x' * 100_000}"} for n in range(100)]
    processor, _ = await run(cluster.KModes(1), [rows], key="k")
    assert len(processor._coordinator.executor.partition.tasks) <= 3
    assert [model.n_rows for model in processor.models().values()] == [10] * 10


@pytest.mark.parametrize(("n_characters", "least", "most"), [(20_000, 0.6, 0.75), (400_000, 0.1, 0.3)])
async def test_large_models_leave_more_room_for_a_refit(run, monkeypatch, n_characters, least, most):
    monkeypatch.setattr("river_catdrift.aio.runtime.memory.BUDGET_BYTES", budget := 4 << 20)
    rows = [{"k": k, "text": "x" * n_characters} for k in range(budget // n_characters)]
    processor, _ = await run(cluster.KModes(1), [rows], key="k")
    tasks = processor._coordinator.executor.partition.tasks.values()
    assert least < sum(task.weight for task in tasks) / budget <= most


async def test_the_memory_of_a_key_that_left_is_free_without_a_collection(monkeypatch):
    monkeypatch.setattr("river_catdrift.aio.runtime.memory.BUDGET_BYTES", 8 << 20)
    batches = ([{"k": k, "text": f"{n}{'x' * 100_000}"} for k in range(16)] for n in range(12))
    async with aio.Processor(cluster.KModes(1), key="k", mailbox_size=1) as processor:
        with fewer_collections():  # as in the command
            tracemalloc.start()
            try:
                assert not [event async for event in processor.run(batches)]
                peak = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
    assert processor.rows == 16 * 12 and peak < 20 << 20  # the models hold 19 MB, and a batch 1.6


async def test_a_batch_takes_the_keys_in_memory_before_those_on_disk(run, monkeypatch):
    restored, restore = [], Task.restored
    monkeypatch.setattr(Task, "restored", lambda *arguments: restored.append(1) or restore(*arguments))
    await run(cluster.KModes(1), [[{"k": k, "a": 1} for k in range(10)]] * 6, key="k", keys_in_memory=9)
    assert len(restored) == 5


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "feed.jsonl"])
async def test_long_texts_from_a_file_fill_the_mailbox_by_their_size(tmp_path, name):
    text = "x" * 200_000
    line = {"rows.csv": f"1,{text}", "rows.jsonl": json.dumps({"a": text})}.get(
        name, json.dumps({"tst": 1.7e9, "topic": "t", "payload": text})
    )
    (tmp_path / name).write_text("n,a\n" * name.endswith("csv") + f"{line}\n" * 10)
    mailbox = Mailbox(200)
    for batch in io.read_batches(tmp_path / name):
        mailbox._add(batch)
    assert mailbox.is_full()


async def test_too_many_attributes_are_told_once(run):
    rows = [{f"a{700 * n + i}": 1 for i in range(700)} for n in range(5)]
    _, events = await run(cluster.KModes(1), rows, mailbox_size=1)
    assert limits(events) == [("attributes", 2048)]


async def test_too_many_bare_topics_are_told_once(run, monkeypatch):
    monkeypatch.setattr("river_catdrift.io.payloads.decoding.MAX_TOPICS", 5)
    _, events = await run(cluster.KModes(1), [(f"t/{n}", "on") for n in range(20)], mailbox_size=3)
    assert limits(events) == [("topics with bare values", 1000)]


async def test_too_many_clusters_are_told_once(run, stream, monkeypatch):
    monkeypatch.setattr("river_catdrift.aio.runtime.adapter.MOST_STATES", 3)
    _, events = await run(cluster.CatStream(), stream(1000))
    assert limits(events) == [("clusters", 3)]


async def test_a_unique_id_in_each_topic_is_told(run, monkeypatch, caplog):
    monkeypatch.setattr("river_catdrift.aio.runtime.coordinator._SINGLE_ROW_KEYS", 100)
    monkeypatch.setattr("river_catdrift.aio.runtime.monitor.MAX_SENDERS", 50)
    processor, events = await run(cluster.KModes(1), [(f"t/{n}", "{}") for n in range(150)], key="topic")
    assert limits(events) == [("keys that have sent about one row each", 100)] and "unique id" in caplog.text
    assert len(processor._coordinator.monitor.senders) <= 50


async def test_a_wide_model_learns_beside_the_event_loop(run):
    class Wide(cluster.KModes):
        def learn_one(self, x, t=None):
            loop.call_soon_threadsafe(answered.set)
            assert answered.wait(30)
            super().learn_one(x)

    loop, answered = asyncio.get_running_loop(), threading.Event()
    processor, _ = await run(Wide(1), [{f"a{i}": 1 for i in range(500)}])
    assert processor.rows == 1
