import json
import os
import signal
import socket

import pytest

from benchmarks.mosquitto import free_port, wait_until
from benchmarks.receivers import fetch
from river_catdrift import aio, cluster
from river_catdrift.cli import main

SECRET = "s3cr3t-t0ken"


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as end:
        main(list(map(str, arguments)))
    return end.value.code or 0, *capsys.readouterr()


def test_one_file_makes_a_monitor(broker, hook, listen, catdrift, tmp_path):
    port, heard = free_port(), listen(broker, "homeassistant/#")
    (tmp_path / "catdrift.toml").write_text(f"""
        source = "{broker.url}"
        topic = "z/#"
        state = "state"
        report = "end.html"
        home_assistant = true
        http = {port}
        notify = ["json://127.0.0.1:1/overridden"]

        [keys."z/0x54"]
        name = "Sink"

        [keys."z/+/test"]
        ignore = ["leak"]
        home-assistant = false
    """)
    deaf = socket.create_server(("127.0.0.1", 0))  # a receiver that never answers must not delay the end
    urls = f"json://{hook.address}/{SECRET} json://127.0.0.1:{deaf.getsockname()[1]}/{SECRET}?rto=600"
    environment = os.environ | {"CATDRIFT_NOTIFY": urls, "TZ": "Asia/Tokyo"}
    sooner = {"outlets.pacing.QUIET": 0.05, "outlets.notify._LAST_SECONDS": 0.3}
    service = catdrift("run", "--config", tmp_path / "catdrift.toml", env=environment, constants=sooner)
    service.subscribed()
    keys = ["z/a/test", "z/0x54"]
    broker.publish((key, json.dumps({"leak": n == 300, "on": 1})) for n in range(301) for key in keys)
    wait_until(lambda: hook.messages)
    pages = [fetch(f"http://127.0.0.1:{port}/{path}")[1] for path in ("", "?key=z/0x54", "metrics", "health")]
    assert service.end(signal.SIGTERM) == 0, service.errors
    deaf.close()
    assert "receiver 2 (JSON) is still owed" in service.errors
    assert (hook.messages[0]["title"], hook.messages[0]["path"]) == ("Sink: leak changed", f"/{SECRET}")
    assert " JST" in hook.messages[0]["message"] and "<h1>Sink</h1>" in pages[1]
    assert {json.loads(text)["device"]["name"] for _, text in heard if text} == {"Sink"}
    assert "1 open incident" in (tmp_path / "end.html").read_text() and (tmp_path / "state").is_dir()
    written = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(SECRET.encode() in each for each in [*written, *map(str.encode, pages)])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f'notfy = "{SECRET}"', "no setting 'notfy'. Did you mean 'notify'?"),
        ('topics = ["a"]', "Did you mean 'topic'?"),
        ('[keys."a/#"]\nignor = ["x"]', "[keys.\"a/#\"] has no setting 'ignor'. Did you mean 'ignore'?"),
        ('[keys."a/#"]\nhttp = 80', "goes above the first table"),
        ('[keys."a/#/b"]\nroutine = true', "'a/#/b' is no topic filter"),
        ('[keys."a"]\nset = { rows_per_alarm = 5 }', "can't set up the model for 'a'"),
        ('keys = "a"', "tables such as"),
        ('routine = "no"', "routine is true or false"),
        ("qos = 2", "qos: 2 is not in the range"),
        ('state = ["a", "b"]', "state takes one value"),
        ("set = { rows_per_false_alarms = 5 }", "Did you mean 'rows_per_false_alarm'?"),
        (f'notify = "{SECRET}', "(at end of document)"),
        (f'notify = "{SECRET}"', "notification URL 1 is none"),
        (f'notify = {{ url = "{SECRET}" }}', "notify takes text"),
    ],
)
def test_a_mistake_is_one_line_that_quotes_no_secret(text, error, capsys, tmp_path):
    (tmp_path / "c.toml").write_text(text)
    status, _, said = command(
        capsys, "run", "mqtt://127.0.0.1:1", "--topic", "a", "--config", tmp_path / "c.toml"
    )
    assert status and error in said and said.count("\n") == 1 and SECRET not in said


def test_a_service_s_file_also_serves_a_trial_and_the_command_line_wins(capsys, tmp_path):
    rows = [f"{device},{'on' if n < 300 else 'off'},x" for n in range(310) for device in "ab"]
    (tmp_path / "rows.csv").write_text("\n".join(["device,mode,other", *rows]))
    (tmp_path / "c.toml").write_text(
        'source = "mqtt://127.0.0.1:1"\ntopic = "#"\nroutine = true\nnotify = "x"\nkey = "other"\n'
        '[keys.a]\nignore = "mode"'
    )
    status, out, said = command(
        capsys, "run", tmp_path / "rows.csv", "--config", tmp_path / "c.toml", "--key", "device"
    )
    assert status == 0, said
    assert [event["key"] for event in map(json.loads, out.splitlines()) if event["type"] == "drift"] == ["b"]
    assert "is for a broker" in command(capsys, "run", tmp_path / "rows.csv", "--http", "80")[2]


@pytest.mark.parametrize(
    ("typed", "is_kept"), [(["rows.csv"], False), (["rows.csv", "--state", "live"], True), ([], True)]
)
def test_a_trial_learns_into_the_files_folder_only_if_told_to(capsys, tmp_path, monkeypatch, typed, is_kept):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("door,light\nopen,on\n")
    (tmp_path / "c.toml").write_text('source = "rows.csv"\nstate = "live"')
    status, _, said = command(capsys, "run", *typed, "--config", "c.toml")
    assert (status, (tmp_path / "live").exists(), "trial" in said) == (0, is_kept, not is_kept)


async def test_settings_by_key_can_change_and_hold_in_a_replay(house, tmp_path):
    per_key = {"a": {"ignore": ["leak"]}, "+": {"arguments": {"rows_per_false_alarm": 1000}}}
    async with house(state=tmp_path) as home:
        await home.send(["a", "b", "c/d"], 300, on=1)
    async with house(state=tmp_path, per_key=per_key, start=home.time) as home:
        await home.send(["a", "b", "c/d", "new"], 50, on=1, leak=True)
        with aio.StoredModels(tmp_path) as stored:
            assert [stored[key].rows_per_false_alarm for key in ("a", "new", "c/d")] == [1000, 1000, 200_000]
            assert stored["a"].n_rows == 350 and stored.state("a").incidents == ()
            assert stored.state("b").incidents == (1,)
    assert [event.key for event in home.events if event.type == "drift"] == ["b", "c/d"]


def test_settings_by_key_are_checked():
    with pytest.raises(ValueError, match="need a key"):
        aio.Processor(cluster.CatStream(), per_key={"a": {}})
    with pytest.raises(ValueError, match="no setting 'ignored'"):
        aio.Processor(cluster.CatStream(), key="topic", per_key={"a": {"ignored": []}})
    with pytest.raises(ValueError, match="needs a seed"):
        aio.Processor(cluster.MDDL(), key="topic", per_key={"a": {"arguments": {"n_clusters": 3}}})
