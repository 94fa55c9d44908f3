"""Other settings on a folder, and the owner's commands."""

import asyncio
import datetime as dt
import json
import random
import shutil
import signal

import pytest

from benchmarks.mosquitto import wait_until
from river_catdrift import aio, cluster
from river_catdrift.cli import main
from river_catdrift.core.errors import StateError
from river_catdrift.evolution import Accepted, Forgotten, Muted, Named
from river_catdrift.report import Report

MONDAY = 1772409600
KEYED = {"key": "device", "time": "t"}


def pump(start, stop, celsius=20, **fault):
    rng = random.Random(start)
    for n in range(start, stop):
        mode = ("idle", "busy")[n // 25 % 2]
        row = {
            "mode": mode,
            "valve": mode[0],
            "leak": "dry",
            "celsius": round(rng.gauss(celsius, 0.3), 1),
            "fan": "on",
        }
        yield {"device": "pump", "t": MONDAY + 60 * n, **row, **fault}


async def events_of(processor, rows):
    return [event async for event in processor.run(rows)]


def alerts(events):
    return [event for event in events if event.type in ("drift", "recovered", "silent")]


@pytest.fixture(scope="module")
def learned(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    asyncio.run(run(cluster.CatStream(), pump(0, 1500), state=folder, **KEYED))
    return folder


@pytest.fixture
def folder(learned, tmp_path):
    return shutil.copytree(learned, tmp_path / "state")


@pytest.fixture
def processor(folder):
    return aio.Processor(cluster.CatStream(), state=folder, **KEYED)


@pytest.mark.parametrize(
    ("arguments", "options", "said"),
    [
        ({}, {"ignore": "fan"}, "ignore was [] and is now ['fan']"),
        ({"rows_per_false_alarm": 5000}, {}, "rows_per_false_alarm was 200000 and is now 5000"),
        ({"types": {"celsius": "ignore"}}, {}, "types was None"),
        ({}, {"timezone": "Europe/Berlin"}, "time zone was UTC and is now Europe/Berlin"),
        ({}, {"time": None, "ignore": "t"}, "time was 't' and is now None"),
    ],
)
async def test_other_settings_keep_history_and_ids_and_raise_no_alarm(
    run, folder, caplog, arguments, options, said
):
    caplog.set_level("INFO")
    with aio.StoredModels(folder) as stored:
        ids = list(stored["pump"].clusters)
    model = cluster.CatStream(**arguments)
    processor, events = await run(model, pump(1500, 2400), state=folder, **KEYED | options)
    learned = processor.model("pump")
    assert said in caplog.text and alerts(events) == []
    assert (learned.n_rows, list(learned.clusters), learned._get_params()) == (2400, ids, model._get_params())
    _, events = await run(
        cluster.CatStream(), [*pump(2400, 3200), *pump(3200, 3210, leak="wet")], state=folder, **KEYED
    )
    assert [event.findings[0].attribute for event in alerts(events)] == ["leak"]


async def test_a_journal_is_replayed_with_the_settings_that_it_was_written_under(run, tmp_path):
    async with aio.Processor(cluster.KModes(1), state=tmp_path / "live", labels=True) as processor:
        async for _ in processor.run([[{"a": 1, "b": 2}] * 50]):
            if not (tmp_path / "crash").exists():
                shutil.copytree(tmp_path / "live", tmp_path / "crash")
    restarted, _ = await run(cluster.KModes(1), [], state=tmp_path / "crash", ignore="b")
    assert restarted.clusters() == processor.clusters() != {}


async def test_an_argument_that_cannot_change_holds_for_new_keys(run, tmp_path, caplog):
    await run(cluster.MDDL(2, window_size=50), [{"k": "old", "a": 1}], key="k", state=tmp_path)
    rows = [{"k": "old", "a": 1}, {"k": "new", "a": 1}]
    processor, _ = await run(cluster.MDDL(3, window_size=70), rows, key="k", state=tmp_path)
    assert {key: (m.n_clusters, m.window_size) for key, m in processor.models().items()} == {
        "old": (3, 50),
        "new": (3, 70),
    }
    assert "window_size can't change" in caplog.text


async def test_keys_may_move_from_a_field_to_the_topic_but_not_to_another_field(run, folder):
    with pytest.raises(StateError, match="another key"):
        await run(cluster.CatStream(), [], state=folder, key="mode", time="t")
    processor, _ = await run(
        cluster.CatStream(), [("plant/pump", {"mode": "idle"})], state=folder, key="topic:1"
    )
    assert processor.model("pump").n_rows == 1501


async def test_a_name_is_used_everywhere_and_lasts(processor, folder, run):
    class States(aio.Sink):
        wants_states = True

        async def send(self, events, states):
            heard.extend([*events, *states])

    heard = []
    async with aio.Processor(cluster.CatStream(), state=folder, sinks=[States()], **KEYED) as naming:
        busy = await naming.predict(next(pump(25, 26)))
        await naming.name("pump", busy, "Pumping <b>")
    assert isinstance(heard[0], Named) and heard[0].name == heard[1].name == "Pumping <b>"
    events = await events_of(processor, pump(1500, 3000, mode="idle", valve="i"))
    assert any("Pumping <b>" in str(event) for event in events[1:])
    with aio.StoredModels(folder) as stored:
        assert stored.clusters("pump")[busy].name == "Pumping <b>"
        assert "Pumping &lt;b&gt;" in Report(stored).html()
    await processor.name("pump", busy, "")
    assert (
        "busy" in processor.clusters("pump")[busy].name or "valve=b" in processor.clusters("pump")[busy].name
    )


@pytest.mark.parametrize("fault", [{"leak": "wet"}, {"celsius": 30.0}])
async def test_an_accepted_drift_is_not_told_again_but_another_is(processor, fault):
    async with processor:
        drift, *_ = alerts(await events_of(processor, [*pump(1500, 1530, **fault), *pump(1530, 2000)]))
        await processor.accept("pump", drift.incident)
    events = await events_of(processor, [*pump(2000, 2030, **fault), *pump(2030, 2600)])
    assert isinstance(events[0], Accepted) and alerts(events) == []
    other = {"leak": "flooded"} if "leak" in fault else {"celsius": 90.0}
    assert alerts(await events_of(processor, pump(2600, 2630, **other)))[0].type == "drift"


async def test_a_mute_holds_for_a_while_and_for_its_column(processor):
    await processor.mute("pump", dt.timedelta(hours=10), "leak")
    events = await events_of(processor, [*pump(1500, 1520, leak="wet"), *pump(1520, 1800)])
    assert isinstance(events[0], Muted) and alerts(events) == [] and processor.drifts
    events = await events_of(processor, [*pump(1800, 1820, leak="wet", fan="off"), *pump(1820, 2500)])
    assert [finding.attribute for finding in alerts(events)[0].findings] == ["fan"]
    assert "leak" in str(alerts(await events_of(processor, pump(2500, 2520, leak="flooded")))[0])


@pytest.mark.parametrize(("attribute", "size"), [(None, 1), (None, 200), ("leak", 7)])
async def test_a_drift_that_outlasts_a_mute_is_told_once_when_that_ends(
    processor, folder, run, attribute, size
):
    await processor.mute("pump", 3600, attribute)
    assert alerts(await events_of(processor, pump(1500, 1520, leak="wet"))) == []
    rows = [*pump(1520, 1600, leak="wet"), *pump(1600, 1800)]
    batches = [rows[start : start + size] for start in range(0, len(rows), size)]
    _, events = await run(cluster.CatStream(), batches, state=folder, **KEYED)
    drift, recovered = alerts(events)
    assert (drift.findings[0].attribute, drift.onset) == ("leak", 1500)
    assert drift.time.timestamp() == MONDAY + 60 * 1499 + 3600
    assert (recovered.type, recovered.incident) == ("recovered", drift.incident)


async def test_ending_a_mute_tells_the_part_of_a_drift_that_it_hid(processor):
    await processor.mute("pump", 36_000, "leak")
    told = alerts(await events_of(processor, pump(1500, 1520, leak="wet", fan="off")))
    await processor.mute("pump", 0, "leak")
    told += alerts(await events_of(processor, []))
    assert [[finding.attribute for finding in drift.findings] for drift in told] == [["fan"], ["leak"]]


async def test_a_muted_key_tells_of_a_silence_only_if_that_outlasts_the_mute(processor):
    def other(start, stop):
        return [{"device": "other", "t": MONDAY + 60 * n, "a": 1} for n in range(start, stop)]

    await processor.mute("pump", 7200)
    assert alerts(await events_of(processor, [*pump(1500, 1510, leak="wet"), *other(1510, 1600)])) == []
    (silent,) = alerts(await events_of(processor, other(1600, 1700)))
    assert (silent.type, silent.time.timestamp()) == ("silent", MONDAY + 60 * 1499 + 7200)
    await processor.accept("pump", silent.incident)
    assert processor.models().silences() == []


async def test_a_forgotten_key_is_gone_and_starts_afresh(processor, folder):
    await events_of(processor, pump(1500, 1510, leak="wet"))
    await processor.forget("pump")
    with aio.StoredModels(folder) as stored:
        assert list(stored) == processor.keys() == stored.recent("drift") == []
    events = await events_of(processor, pump(9000, 9005))
    assert [type(event) for event in events] == [Forgotten] and processor.model("pump").n_rows == 5


async def test_the_one_model_without_a_folder_can_be_corrected_too(stream):
    model = cluster.MDDL(2, window_size=50, seed=1)
    async with aio.Processor(model) as processor:
        await events_of(processor, stream(100))
        await processor.name(None, min(model.clusters), "calm")
        assert processor.clusters()[min(model.clusters)].name == "calm"
        await processor.forget(None)
    assert model.n_rows == 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda p: p.name("pump", 99, "x"), ValueError, "no cluster 99"),
        (lambda p: p.name("pump", 0, "two\nlines"), ValueError, "one line"),
        (lambda p: p.accept("pump", 99), ValueError, "incident 99"),
        (lambda p: p.mute("pump", -1), ValueError, "duration"),
        (lambda p: p.mute("pump", 60, "laek"), ValueError, "no attribute 'laek'"),
        (lambda p: p.forget("pmup"), KeyError, "no key 'pmup'"),
    ],
)
async def test_a_wrong_command_is_refused_and_changes_nothing(processor, call, error, message):
    with pytest.raises(error, match=message):
        await call(processor)
    assert await events_of(processor, []) == []


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as end:
        main(list(map(str, arguments)))
    out, errors = capsys.readouterr()
    return end.value.code or 0, json.loads(out) if out else errors


def test_the_commands_on_a_folder_at_rest(folder, capsys):
    id = command(capsys, "status", folder)[1]["clusters"][0]["id"]
    assert command(capsys, "name", folder, "pump", id, "Idle")[0] == 0
    assert command(capsys, "mute", folder, "pump", "1h30m", "leak")[0] == 0
    status = command(capsys, "status", folder)[1]
    assert status["clusters"][0]["name"] == "Idle" and status["muted"][0]["attribute"] == "leak"
    assert command(capsys, "mute", folder, "pump", "soon")[0] == 2
    assert command(capsys, "accept", folder, "pump", 99)[0] == 1
    assert command(capsys, "forget", folder, "pump")[0] == 0
    assert command(capsys, "forget", folder, "pump") == (1, "catdrift: there is no key 'pump'\n")


def test_the_commands_reach_a_running_service_and_outlast_a_kill(broker, catdrift, listen, capsys, tmp_path):
    state, heard = tmp_path / "state", listen(broker, "out/state/#")
    line = ["run", broker.url, "--topic", "#", "--state", state, "--publish", "out", "--model", "kmodes"]
    service = catdrift(*line, "--set", "n_clusters=1").subscribed()
    broker.publish([(topic, '{"a": 1}') for topic in "ab" * 20])
    wait_until(lambda: command(capsys, "status", state)[1]["rows"] == 40)
    assert command(capsys, "forget", state, "b")[0] == command(capsys, "name", state, "a", 0, "Calm")[0] == 0
    assert command(capsys, "name", state, "a", 7, "x")[0] == 1
    wait_until(lambda: ("out/state/b", "") in heard and "Calm" in heard[-1][1])
    service.end(signal.SIGKILL)
    assert [(c["key"], c["name"]) for c in command(capsys, "status", state)[1]["clusters"]] == [("a", "Calm")]
