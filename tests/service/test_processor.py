import asyncio
import dataclasses
import datetime as dt
import io
import itertools
import json
import threading

import pandas as pd
import polars as pl
import pytest
import river.cluster
import river.compose
from hypothesis import given
from hypothesis import strategies as st
from river import linear_model, preprocessing

from river_catdrift import aio, cluster, compose, drift
from river_catdrift.evolution import Drift, Labelled, Outlier, Rejected


def mddl():
    return cluster.MDDL(2, window_size=50, seed=1)


def by_hand(model, rows):
    labels, events = [], []
    for row in rows:
        labels.append(model.predict_one(row))
        model.learn_one(row)
        events += model.events
    return labels, events


def plain(events):
    return [dataclasses.replace(e, key=None, time=None) for e in events if not isinstance(e, Labelled)]


def labels_of(events, key=None):
    return [e.cluster for e in events if isinstance(e, Labelled) and e.key == key]


async def slowly(rows):
    for i, row in enumerate(rows):
        if i % 37 == 0:
            await asyncio.sleep(0)
        yield row


def reusing(rows):
    shared = {}
    for row in rows:
        shared.update(row)
        yield shared


SOURCES = {
    "list": list,
    "async": slowly,
    "reused dict": reusing,
    "lists": lambda rows: [rows[:7], [], rows[7:]],
    "pandas": lambda rows: [pd.DataFrame(rows[:333]), pd.DataFrame(rows[333:]).astype("category")],
    "polars": pl.DataFrame,
    "data set": lambda rows: [(row, 1) for row in rows],
    "pairs": lambda rows: [("plant", row) for row in rows],
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("make", [mddl, lambda: cluster.CatStream()], ids=["MDDL", "CatStream"])
async def test_any_source_gives_what_the_bare_model_gives(run, stream, source, make):
    rows = stream(1000)
    labels, expected = by_hand(make(), rows)
    model = make()
    processor, events = await run(model, SOURCES[source](rows), labels=True, mailbox_size=100)
    assert labels_of(events) == labels
    assert plain(events) == expected
    assert any(isinstance(event, Drift) for event in events)
    assert (processor.rows, processor.rejected, model.n_rows) == (1000, 0, 1000)
    assert all(event.time is not None for event in events)
    assert model.lineage.time_at(0) is None  # when a list was read says nothing


@pytest.mark.parametrize("source", SOURCES)
async def test_each_key_has_its_own_model(run, stream, source):
    rows, model = stream(1500, devices=3), mddl()
    processor, events = await run(model, SOURCES[source](rows), key="device", labels=True)
    assert sorted(processor.keys()) == ["d0", "d1", "d2"] and model.n_rows == 0
    for key in ("d0", "d1", "d2"):
        own = [{k: v for k, v in row.items() if k != "device"} for row in rows if row["device"] == key]
        twin = mddl()
        labels, expected = by_hand(twin, own)
        assert labels_of(events, key) == labels
        assert plain(e for e in events if e.key == key) == expected
        assert processor.clusters(key) == await processor.clusters(key) == twin.clusters


async def test_keys_leave_memory_and_come_back(run, stream):
    rows = stream(3000, devices=12)
    _, expected = await run(mddl(), rows, key="device", labels=True)
    processor, events = await run(mddl(), rows, key="device", labels=True, keys_in_memory=3, mailbox_size=200)
    assert len(processor._coordinator.executor.partition.tasks) <= 3
    assert plain(events) == plain(expected) and labels_of(events, "d5") == labels_of(expected, "d5")
    assert sum(model.n_rows for model in processor.models().values()) == 3000


async def test_by_default_the_keys_in_memory_fit_a_budget(run, stream, monkeypatch):
    monkeypatch.setattr("river_catdrift.aio.runtime.memory.BUDGET_BYTES", 1 << 20)
    processor, _ = await run(mddl(), [{"k": n % 400, "a": n} for n in range(800)], key="k", mailbox_size=100)
    assert 20 < len(processor._coordinator.executor.partition.tasks) < 300
    assert [model.n_rows for model in processor.models().values()] == [2] * 400


@given(st.sets(st.integers(0, 199), max_size=8), st.sampled_from([1, 30, 500]))
def test_a_bad_row_is_rejected_and_its_neighbours_are_learned(run, stream, bad, size):
    rows, labels = stream(200), []
    dirty = [({"f0": object()} if i % 2 else 42) if i in bad else row for i, row in enumerate(rows)]
    batches = [dirty[start : start + size] for start in range(0, 200, size)]
    processor, events = asyncio.run(run(mddl(), batches, on_batch=lambda _, found: labels.extend(found)))
    assert [i for i, label in enumerate(labels) if label == -2] == sorted(bad)
    assert [n for n in labels if n != -2] == by_hand(mddl(), [r for i, r in enumerate(rows) if i not in bad])[
        0
    ]
    assert [e.row for e in events if isinstance(e, Rejected)] == [i - n for n, i in enumerate(sorted(bad))]
    assert (processor.rows, processor.rejected) == (200 - len(bad), len(bad))


async def test_rows_without_a_key_or_with_a_bad_time_are_rejected(run):
    rows = [{"id": 1, "t": 5}, {"t": 6}, {"id": 1.0, "t": "noon"}, {"id": [1]}, {"id": 1.0}]
    processor, events = await run(mddl(), [*rows, Rejected(row=0, reason="torn", line=9)], key="id", time="t")
    assert (processor.rows, processor.rejected, processor.keys()) == (2, 4, [1])
    for event, cause in zip(events, ["'id', is missing", "'noon'", "one value", "line 9"], strict=True):
        assert cause in str(event)


@pytest.mark.parametrize(
    "when",
    ["2026-03-01T08:00:00Z", "2026-03-01 09:00:00+01:00", "2026-03-01T08:00:00", "1772352000000", 1772352000,
     1772352000 * 10**9, dt.datetime(2026, 3, 1, 8), pd.Timestamp("2026-03-01 09:00", tz="Europe/Paris")],
)  # fmt: skip
@pytest.mark.parametrize("shape", [list, pd.DataFrame])
async def test_times_come_from_the_data(run, when, shape):
    model, expected = mddl(), dt.datetime(2026, 3, 1, 8, tzinfo=dt.UTC)
    _, events = await run(model, shape([{"a": 1, "t": when}]), time="t", labels=True)
    assert events[0].time == model.lineage.time_at(0) == expected


async def test_nested_fields_can_be_the_key_or_be_ignored(run):
    def source():
        row = {"device": {"id": "", "mode": "eco"}, "update": {"state": "idle"}, "update.progress": 1}
        for name in "ab" * 50:
            row["device"]["id"] = name
            yield row

    processor, _ = await run(mddl(), source(), key="device.id", ignore="update")
    assert [processor.model(key).n_rows for key in "ab"] == [50, 50]
    assert processor.clusters("a")[0].representative == {"device.mode": "eco"}


PIPELINES = {
    "detector": lambda: drift.CDD(2, window_size=50, seed=1),
    "last step": lambda: river.compose.Discard("x") | mddl(),
    "watch": lambda: compose.Watch(drift.CDD(2, window_size=50, seed=1)) | cluster.KModes(2, seed=1),
    "watch alone": lambda: compose.Watch(drift.CDD(2, window_size=50, seed=1)),
    "add cluster": lambda: compose.AddCluster(mddl()) | cluster.KModes(2, seed=1),
    "add cluster last": lambda: river.compose.Discard("x") | compose.AddCluster(mddl()),
}


@pytest.mark.parametrize("name", PIPELINES)
async def test_pipelines_and_detectors_report_their_drifts(run, stream, name):
    twin = mddl()
    by_hand(twin, stream(400))
    processor, events = await run(PIPELINES[name](), stream(400))
    assert [e.row for e in events if isinstance(e, Drift)] == [d.row for d in twin.drifts] != []
    assert processor.rows == 400 and len(processor.clusters()) >= 2


async def test_any_river_clusterer_can_be_the_model(run):
    model = preprocessing.StandardScaler() | river.cluster.KMeans(2, seed=1)
    rows = [{"k": i % 2, "x": i % 4 * 10.0} for i in range(100)]
    processor, events = await run(model, [*rows, {"k": 0, "x": "text"}], key="k", labels=True)
    assert (processor.rows, processor.rejected) == (100, 1) and "TypeError" in events[-1].reason
    assert set(labels_of(events, 0)) == {0, 1}


@pytest.mark.parametrize(
    ("model", "message"),
    [(cluster.MDDL, "instance"), (linear_model.LogisticRegression(), "target"), ("kmeans", "not a str")],
)
def test_a_model_that_cannot_cluster_is_refused(model, message):
    with pytest.raises(TypeError, match=message):
        aio.Processor(model)


async def test_outliers_are_reported_on_request(run, stream):
    stray = {f"f{j}": "strange" for j in range(6)}
    _, events = await run(mddl(), [*stream(400)[:120], stray], outliers=True)
    outliers = [event for event in events if isinstance(event, Outlier)]
    assert (outliers[-1].row, outliers[-1].x) == (120, stray) and outliers[0].row >= 50


async def test_a_blocked_iterator_delays_neither_events_nor_queries(stream):
    rows, released = stream(400, devices=1), threading.Event()

    def source():
        yield from rows
        assert released.wait(30)

    async with aio.Processor(mddl(), key="device", labels=True) as processor:
        async for event in processor.run(source()):
            if isinstance(event, Labelled) and event.row == 399:
                assert await processor.predict(rows[-1]) == event.cluster >= 0
                assert await processor.predict({"device": "stranger"}) == -1
                released.set()
    assert released.is_set() and processor.keys() == ["d0"]


@pytest.mark.parametrize("wrap", [iter, slowly])
async def test_leaving_early_learns_what_was_taken_and_takes_a_bounded_amount(wrap):
    counter = itertools.count()
    async with aio.Processor(mddl(), labels=True, mailbox_size=50) as processor:
        async for _ in processor.run(wrap({"a": n % 2} for n in counter)):
            await asyncio.sleep(0.1)
            break
    assert processor.rows == next(counter) <= 101


async def test_a_backlog_of_many_keys_comes_in_bounded_batches_and_is_learned_the_same(run):
    rows = [{"k": n % 60, "a": n % 7, "b": n % 11} for n in range(20_000)]
    outcomes = []
    for options in ({}, {"mailbox_size": 4096}):
        seen = []
        processor, _ = await run(
            mddl(), rows, key="k", on_batch=lambda _, labels, seen=seen: seen.append(labels), **options
        )
        assert max(map(len, seen)) <= options.get("mailbox_size", 60 * 128)
        outcomes.append(([label for labels in seen for label in labels.tolist()], processor.drifts))
    assert outcomes[0] == outcomes[1]


async def test_a_loop_that_was_left_can_be_taken_up_again(stream):
    source, rows = iter(stream(500)), []
    async with aio.Processor(mddl(), labels=True, mailbox_size=20) as processor:
        async for event in processor.run(source):
            rows.append(event.row)
            break
        rows += [event.row async for event in processor.run(source) if isinstance(event, Labelled)]
    assert rows == list(range(500))


async def test_stop_ends_an_endless_source():
    async with aio.Processor(mddl(), labels=True) as processor:
        seen = 0
        async for event in processor.run(itertools.repeat({"a": 1})):
            processor.stop()
            seen += isinstance(event, Labelled)
    assert seen == processor.rows > 0


@pytest.mark.parametrize("wrap", [iter, slowly])
async def test_a_failing_source_reaches_the_caller_after_its_rows(run, stream, wrap):
    def source():
        yield from stream(100)
        raise OSError("unplugged")

    model = mddl()
    with pytest.raises(OSError, match="unplugged"):
        await run(model, wrap(source()))
    assert model.n_rows == 100


async def test_every_sink_gets_every_event_however_slow(run, stream, tmp_path):
    quick, slow, text = [], [], io.StringIO()

    async def dawdle(event):
        await asyncio.sleep(0.002)
        slow.append(event)

    sinks = [quick.append, dawdle, aio.JSONLines(text), aio.JSONLines(tmp_path / "events.jsonl")]
    _, events = await run(mddl(), stream(400), sinks=sinks, mailbox_size=20)
    assert quick == slow == events != []
    assert text.getvalue() == (tmp_path / "events.jsonl").read_text()
    lines = [json.loads(line) for line in text.getvalue().splitlines()]
    assert [line["type"] for line in lines] == [event.type for event in events]
    assert len({line["id"] for line in lines}) == len(events)


async def test_a_failing_sink_reaches_the_caller_and_its_events_are_kept(stream):
    def broken(event):
        raise OSError("pager is down")

    seen, processor = [], aio.Processor(mddl(), sinks=[broken])
    with pytest.raises(OSError, match="pager"):
        async for event in processor.run([stream(400)]):
            seen.append(event)
    assert processor.undelivered == seen != []


async def test_two_sources_can_feed_one_processor(stream):
    async def drain(rows):
        return [event async for event in processor.run(rows)]

    async with aio.Processor(mddl(), labels=True, mailbox_size=10) as processor:
        first, second = await asyncio.gather(drain(stream(200)), drain(slowly(stream(300))))
    assert sorted(e.row for e in first + second if isinstance(e, Labelled)) == list(range(500))
