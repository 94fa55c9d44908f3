import contextlib
import json
import shutil
import sqlite3
import threading
from pathlib import Path

import pandas as pd
import pytest
import river.cluster
import river.compose
from river import preprocessing

from river_catdrift import aio, cluster
from river_catdrift.core.errors import StateError
from river_catdrift.evolution import Drift, Labelled

SAMPLES = Path(__file__).parent / "samples"


def mddl(**changes):
    return cluster.MDDL(**{"n_clusters": 2, "window_size": 50, "seed": 1, **changes})


def outline(events):
    return [(e.type, e.key, e.row, getattr(e, "cluster", None)) for e in events]


def sql(folder, statement):
    with contextlib.closing(sqlite3.connect(folder / "state.sqlite")) as db, db:
        return db.execute(statement).fetchall()


def contents(folder):
    return (folder / "state.sqlite").read_bytes()


@pytest.mark.parametrize("key", [None, "device"])
@pytest.mark.parametrize(
    "make", [mddl, lambda: preprocessing.OneHotEncoder() | river.cluster.KMeans(3, seed=1)]
)
async def test_a_second_run_goes_on_from_the_first(run, stream, tmp_path, make, key):
    rows = [{**row, "t": 60 * i} for i, row in enumerate(stream(900, devices=3))]
    _, expected = await run(make(), rows, key=key, time="t", labels=True)
    _, first = await run(make(), rows[:333], key=key, time="t", labels=True, state=tmp_path)
    processor, second = await run(make(), rows[333:], key=key, time="t", labels=True, state=tmp_path)
    assert outline(first + second) == outline(expected) and processor.rows == 900
    assert sql(tmp_path, "SELECT count(*) FROM journal") == [(0,)]


@pytest.mark.parametrize("shape", [list, pd.DataFrame])
async def test_a_replay_gives_the_same_models_even_without_a_seed(run, stream, tmp_path, shape):
    rows = [{**row, "t": 60.0 * i} for i, row in enumerate(stream(900, devices=3))]
    options = {"key": "device", "time": "t", "labels": True}
    async with aio.Processor(mddl(n_clusters=4, seed=None), state=tmp_path / "live", **options) as processor:
        async for event in processor.run([shape(rows[:400]), shape(rows[400:])]):
            if processor.rows == 900 and not (tmp_path / "crash").exists():
                shutil.copytree(tmp_path / "live", tmp_path / "crash")  # as kill -9 would leave it
                in_hand = event
                with aio.StoredModels(tmp_path / "live") as stored:
                    assert stored.progress.rows == 900
                    assert {key: stored[key].clusters for key in stored} == {
                        key: model.clusters for key, model in processor.models().items()
                    }
    assert sql(tmp_path / "crash", "SELECT count(*) FROM journal") != [(0,)]
    restarted, events = await run(mddl(n_clusters=4, seed=None), [], state=tmp_path / "crash", **options)
    assert restarted.rows == 900 and aio.as_json(events[0]) == aio.as_json(in_hand)
    for key, model in processor.models().items():
        assert restarted.clusters(key) == model.clusters and restarted.model(key).lineage == model.lineage


async def test_events_that_a_sink_failed_to_take_come_first_in_the_next_run(run, stream, tmp_path):
    def broken(event):
        raise OSError("pager is down")

    _, expected = await run(mddl(), stream(400))
    with pytest.raises(OSError, match="pager"):
        await run(mddl(), [stream(400)], state=tmp_path, sinks=[broken])
    for remaining in (expected, []):
        delivered = []
        await run(mddl(), [], state=tmp_path, sinks=[delivered.append])
        assert outline(delivered) == outline(remaining)


async def test_the_event_that_the_caller_failed_on_comes_again(run, stream, tmp_path):
    with pytest.raises(ZeroDivisionError):
        async with aio.Processor(mddl(), state=tmp_path) as processor:
            async for event in processor.run(stream(400)):
                1 / (not isinstance(event, Drift))
    _, events = await run(mddl(), [], state=tmp_path)
    assert events[0] == event


async def test_a_row_that_cannot_be_stored_is_rejected(run, tmp_path):
    processor, events = await run(mddl(), [{"a": 1}, {"a": threading.Lock()}, {"a": 2}], state=tmp_path)
    assert (processor.rows, processor.rejected) == (2, 1) and "can't be stored" in events[0].reason


async def test_a_frame_without_the_key_column_does_not_spoil_the_store(run, tmp_path):
    with pytest.raises(ValueError, match="'device', is not among the columns"):
        await run(mddl(), pd.DataFrame({"a": [1]}), key="device", state=tmp_path)
    processor, _ = await run(mddl(), pd.DataFrame({"device": [1]}), key="device", state=tmp_path)
    assert processor.rows == 1


async def test_a_model_that_cannot_be_stored_is_refused_at_once(run, tmp_path):
    model = river.compose.FuncTransformer(lambda x: x) | mddl()
    with pytest.raises(StateError, match="can't be pickled"):
        await run(model, [], state=tmp_path / "state")
    processor, _ = await run(model, [{"k": n} for n in range(5)], key="k", keys_in_memory=1)
    assert len(processor.keys()) == 5 and not (tmp_path / "state").exists()


@pytest.fixture
async def folder(run, stream, tmp_path):
    await run(mddl(), stream(400), state=tmp_path / "state")
    return tmp_path / "state"


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (mddl(), {"key": "f0"}, "key was None and is now 'f0'"),
        (cluster.KModes(), {}, "model was MDDL and is now KModes"),
    ],
)
async def test_another_model_or_key_is_refused(run, folder, model, options, message):
    with pytest.raises(StateError, match=message):
        await run(model, [], state=folder, **options)
    assert (await run(mddl(), [], state=folder))[0].rows == 400


def overwrite(folder, start, data):
    whole = contents(folder)
    (folder / "state.sqlite").write_bytes(whole[:start] + data + whole[start + len(data) :])


HARM = {
    "later version": (lambda f: sql(f, "PRAGMA user_version = 99"), "later version"),
    "emptied": (lambda f: (f / "state.sqlite").write_bytes(b""), "damaged"),
    "cut short": (lambda f: (f / "state.sqlite").write_bytes(contents(f)[:10_000]), "damaged"),
    "header": (lambda f: overwrite(f, 0, b"junk" * 25), "damaged"),
    "page": (lambda f: overwrite(f, 4096, b"junk" * 2000), "damaged"),
    "model": (lambda f: sql(f, "UPDATE models SET state = substr(state, 1, 99)"), "damaged"),
}


@pytest.mark.parametrize("name", HARM)
async def test_a_store_that_cannot_be_opened_is_left_alone(run, folder, name):
    harm, message = HARM[name]
    harm(folder)
    before = contents(folder)
    with pytest.raises(StateError, match=message):
        await run(mddl(), [{"a": 1}], state=folder)
    assert contents(folder) == before


async def test_a_second_processor_on_the_folder_is_refused(run, folder):
    async with aio.Processor(mddl(), state=folder):
        with pytest.raises(StateError, match="another process"):
            await run(mddl(), [], state=folder)


async def test_the_store_stays_small(run, stream, tmp_path):
    sizes = []
    for _ in range(4):
        await run(mddl(), [stream(3000), [None] * 1100], state=tmp_path, labels=True)
        sizes.append(sum(file.stat().st_size for file in tmp_path.iterdir()))
    assert sizes[-1] < 1.2 * sizes[1]
    with aio.StoredModels(tmp_path) as stored:
        assert len(stored.recent("rejected")) == 1000 and stored.progress.rejected == 4400


async def test_past_the_limit_the_keys_that_were_silent_longest_are_forgotten(run, tmp_path, monkeypatch):
    monkeypatch.setattr("river_catdrift.aio.runtime.coordinator.MAX_KEYS", 3)
    await run(
        mddl(), [[{"k": n}] for n in range(8)], key="k", state=tmp_path, keys_in_memory=1, mailbox_size=1
    )
    with aio.StoredModels(tmp_path) as stored:
        assert sorted(stored) == [5, 6, 7]


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*")), ids=lambda path: path.name)
async def test_the_stored_samples_open_whole(run, tmp_path, sample):
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    expected = json.loads((sample / "expected.json").read_text())
    more = [("plant/m0", {"mode": "run", "watts": 400, "light": "r", "fan": True})]
    options = {"key": "topic:auto", "time": "t", "state": tmp_path}
    processor, events = await run(cluster.CatStream(), [], **options)
    assert (processor.rows, processor.rejected) == (expected["rows"], expected["rejected"])
    assert events[-1].type == "rejected"
    for each in expected["keys"]:
        model = processor.model(each["key"])
        assert (model.n_rows, [d.row for d in model.drifts]) == (each["rows"], each["drifts"])
        assert list(model.clusters) == each["clusters"]
    _, events = await run(cluster.CatStream(), more, labels=True, **options)
    assert next(e for e in events if isinstance(e, Labelled)).cluster >= 0
