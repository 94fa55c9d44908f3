"""Recording a feed, replaying it, and starting a service from history."""

import asyncio
import datetime as dt
import gzip
import json
import shutil
import signal
import subprocess

import pandas as pd
import pytest

from benchmarks.mosquitto import wait_until
from river_catdrift import aio, cluster, io
from river_catdrift.cli import main

START = 1_772_352_000


@pytest.fixture
def command(capsys):
    """The exit status, events and notes of a command, in this process."""

    def command(*arguments):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        out, notes = capsys.readouterr()
        return end.value.code or 0, [json.loads(line) for line in out.splitlines()], notes

    return command


def recording(path, messages):
    lines = (json.dumps({"tst": START + at, "topic": topic, "payload": row}) for at, topic, row in messages)
    path.write_text("\n".join(lines) + "\n")
    return path


def test_a_replay_gives_the_services_own_results(broker, catdrift, command, stream, tmp_path):
    file, topics = tmp_path / "feed.jsonl", ["--topic", "#", "--topic", "z2m/lamp/set"]
    service = catdrift("run", broker.url, *topics, "--record", file).subscribed()
    odd = [("z2m/lamp/set", "ON"), ("z2m/lamp/get", "{}"), ("door", "on"), ("camera", b"\xff\xd8")]
    broker.publish([("plant/press", json.dumps(row)) for row in stream(1000)] + odd)
    wait_until(lambda: any(event["type"] == "rejected" for event in service.lines))
    assert service.end(signal.SIGTERM) == 0
    status, events, _ = command("run", file)
    assert status == 0 and any(event["type"] == "drift" for event in events)
    assert events[:-1] == service.lines[:-1]
    assert events[-1]["rows"] == service.lines[-1]["rows"] >= 1002
    assert service.lines[-1]["left_out"] == {"commands": 1}


async def test_a_replay_knows_when_the_recorder_was_not_listening(run, tmp_path):
    beats = [(60 * n, "pump", {"on": 1}) for n in (*range(100), *range(200, 300))]
    file = recording(tmp_path / "feed.jsonl", beats)

    async def silences():
        _, events = await run(cluster.CatStream(), io.read_batches(file), key="topic")
        return [event.time.timestamp() - START for event in events if event.type == "silent"]

    assert [6000 < time < 12_000 for time in await silences()] == [True]
    lines = file.read_text().splitlines()
    lines[100] = json.dumps({**json.loads(lines[100]), "deaf": [[START + 5950, START + 11_990]]})
    tick = json.dumps({"tst": START + 20_000, "topic": "$catdrift/tick", "payload": ""})
    file.write_text("\n".join([*lines[:150], '{"tst": 17, "topic": "cut sho', *lines[150:], tick]))
    assert [18_000 < time < 20_000 for time in await silences()] == [True]


@pytest.mark.skipif(not shutil.which("mosquitto_sub"), reason="needs mosquitto_sub on PATH")
@pytest.mark.parametrize("form", [["-v"], ["-F", "%J"], ["-F", "%j", "--pretty"], ["-F", "%U %t %p"]])
async def test_mosquitto_subs_output_is_replayed(broker, run, tmp_path, form):
    messages = [("z2m/living room", '{"on": true}'), ("home/temp", "21.5"), ("home/mode", '"eco"')]
    for topic, payload in messages:
        subprocess.run(
            ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(broker.port), "-r", "-t", topic, "-m", payload],
            check=True,
        )
    line = [
        "mosquitto_sub",
        "-h",
        "127.0.0.1",
        "-p",
        str(broker.port),
        "-t",
        "#",
        "-C",
        "3",
        "-W",
        "9",
        *form,
    ]
    (tmp_path / "feed").write_bytes(subprocess.run(line, check=True, capture_output=True).stdout)
    read = [message for batch in io.read_batches(tmp_path / "feed") for message in batch]
    values = {m.topic: json.loads(m.payload) if m.payload != b"eco" else "eco" for m in read}
    assert values == {topic: json.loads(payload) for topic, payload in messages}
    assert all((m.time > START) == (form != ["-v"]) for m in read)


def test_a_service_goes_on_from_an_export(broker, catdrift, command, stream, tmp_path):
    state, file, rows = tmp_path / "state", tmp_path / "history.csv", stream(4000)
    history = pd.DataFrame(rows[:2000]).assign(device=[7, 8] * 1000, at=range(START, START + 120_000, 60))
    history.to_csv(file, index=False)
    line = ["run", file, "--key", "device", "--state", state]
    assert command(*line)[1][-1]["rows"] == 2000
    assert command(*line)[:2] == (0, [])
    history.to_csv(file, index=False, header=False, mode="a")
    assert "already learned the first" in command(*line)[2]

    service = catdrift("run", broker.url, "--topic", "#", "--key", "topic:1", "--state", state).subscribed()
    broker.publish([("plant/7", json.dumps(row)) for row in rows[1990:2040]] + [("plant/7", "{end")])
    wait_until(lambda: any(event["type"] == "rejected" for event in service.lines))
    assert service.end(signal.SIGTERM) == 0
    told = [event for event in service.lines if event["type"] in ("drift", "silent")]
    assert [(event["type"], event["key"]) for event in told][:1] == [("drift", "7")]
    assert all(event["type"] == "drift" and event["onset"] >= 1000 for event in told)
    assert "not matched these keys of the history: '8'." in service.errors


def test_a_file_that_fails_leaves_the_folder_as_it_was(command, tmp_path):
    state, file = tmp_path / "state", tmp_path / "in.json"
    file.write_text(json.dumps([{"a": 1}] * 10))
    command("run", file, "--state", state)
    file.write_text(json.dumps([{"a": 2}] * 100_000)[:-5])
    assert command("run", file, "--state", state)[0] == 1
    with aio.StoredModels(state) as stored:
        assert stored.progress.rows == 10


async def test_the_processor_learns_all_that_it_is_given(run, tmp_path):
    file = recording(tmp_path / "feed.jsonl", [(n, "pump", {"on": 1}) for n in range(50)])
    for total in (50, 100):
        processor, _ = await run(cluster.CatStream(), io.read_batches(file), state=tmp_path / "state")
        assert processor.rows == total


def test_a_folder_learns_only_those_messages_of_a_recording_that_it_lacks(run, command, tmp_path):
    live, backup, file = tmp_path / "live", tmp_path / "backup", tmp_path / "feed.jsonl"

    def serve(n):
        feed = [("pump", {"on": 1})] * n
        asyncio.run(run(cluster.CatStream(), feed, key="topic:auto", state=live, record=file))

    serve(50)
    shutil.copytree(live, backup)
    serve(20)
    packed = tmp_path / "rotated.jsonl.gz"
    packed.write_bytes(gzip.compress(file.read_bytes().split(b"\n", 5)[-1]))
    assert "nothing was done" in command("run", packed, "--state", live)[2]
    for folder, said in ((live, "70 messages"), (backup, "50 messages"), (tmp_path / "new", "Kept")):
        status, _, notes = command("run", file, "--state", folder)
        with aio.StoredModels(folder) as stored:
            assert (status, stored.progress.rows, said in notes) == (0, 70, True)


async def test_a_file_that_is_no_recording_is_not_added_to(run, tmp_path):
    (tmp_path / "mine.csv").write_text("a,b\n")
    with pytest.raises(ValueError, match="not a recording"):
        await run(cluster.CatStream(), [("t", b"1")], record=tmp_path / "mine.csv")
    assert (tmp_path / "mine.csv").read_text() == "a,b\n"


async def test_each_radio_sensor_has_a_model_and_each_binary_topic_is_told_once(run):
    messages = []
    for n in range(40):
        reading = {"time": f"2026-03-13 08:{n:02}:00", "model": "Acme-TH", "id": n % 2, "humidity": 50}
        messages += [("rtl_433/pi/events", reading), (f"rtl_433/pi/devices/Acme-TH/{n % 2}/humidity", "50")]
        messages += [("spBv1.0/g/DDATA/e", b"\x08\x96\x01"), ("z2m/hall/availability", {"state": "online"})]
    processor, events = await run(cluster.CatStream(), messages, key="topic:auto", time="time")
    assert sorted(filter(None, processor.keys())) == [f"rtl_433/pi/devices/Acme-TH/{n}" for n in range(2)]
    assert (processor.rows, processor.rejected, sum(processor.left_out.values())) == (40, 40, 40)
    assert ["decoder=" in event.reason for event in events if event.type == "rejected"] == [True]


async def test_senml_rows_have_their_own_times(run):
    pack = [{"bn": "temp", "bt": START, "v": 20}, {"t": 60, "v": 21}]
    _, events = await run(cluster.CatStream(), [("t", pack)], labels=True)
    assert [event.time.timestamp() for event in events] == [START, START + 60]


async def test_a_bare_version_keeps_its_spelling(run):
    messages = [("firmware", "1.1"), ("door", "on"), ("door", "off")] * 300
    messages += [("firmware", "1.10"), ("door", "on"), ("door", "off")] * 50
    _, events = await run(cluster.CatStream(), messages)
    assert any(event.type == "drift" and "1.10" in str(event) for event in events)


async def test_times_of_rows_and_messages(run):
    eight = dt.datetime(2026, 3, 1, 7, tzinfo=dt.UTC)
    row, options = (
        {"day": "01/03/2026", "clock": "08:00", "a": 1},
        {"labels": True, "timezone": "Europe/Berlin"},
    )
    for source in ([row], [("t", row)], pd.DataFrame([row])):
        _, [event] = await run(cluster.CatStream(), source, time=["day", "clock"], **options)
        assert "--time-format" in event.reason
        _, [event] = await run(
            cluster.CatStream(), source, time=["day", "clock"], time_format="dmy", **options
        )
        assert (event.time, event.time.hour) == (eight, 8)
    frame = pd.DataFrame({"at": [dt.datetime(2026, 3, 1, 8)], "a": 1})
    assert (await run(cluster.CatStream(), frame, time="at", **options))[1][0].time == eight
    _, [event] = await run(cluster.CatStream(), [("t", {"at": 46094.33})], time="at")
    assert "no plausible date" in event.reason
