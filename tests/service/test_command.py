"""The service as a process: signals, kills, a full disk, `status`, the demo and the examples."""

import json
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.mosquitto import wait_until
from benchmarks.service import survive_kills
from river_catdrift import aio

EXAMPLES = Path(__file__).parents[2] / "examples"


def stored_rows(folder):
    with aio.StoredModels(folder) as stored:
        return stored.progress.rows


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_from_a_brokers_address_to_alerts_status_and_a_report(broker, catdrift, stream, tmp_path, stop):
    state = tmp_path / "state"
    line = ["run", broker.url, "--topic", "plant/#", "--state", state]
    service = catdrift(*line, fresh=stop == signal.SIGTERM).subscribed()
    broker.publish([("plant/press", json.dumps(row)) for row in stream(1000)] + [("plant/press", "{oops")])
    wait_until(lambda: any(event["type"] == "rejected" for event in service.lines))
    others = [catdrift("status", state)]
    others += [
        catdrift(*line) if stop == signal.SIGTERM else catdrift("report", state, tmp_path / "out.html")
    ]
    assert others[0].end() == 0
    (status,) = others[0].lines
    assert (status["rows"], status["rejected"], status["keys"]) == (1000, 1, 1)
    assert status["clusters"] and status["recent_rejected"][0]["sample"] == "{oops"
    drift = next(event for event in service.lines if event["type"] == "drift")
    assert drift["key"] == "plant/press" and 500 <= drift["row"] < 600 and drift in status["recent_drift"]
    if stop == signal.SIGTERM:
        assert others[1].end() == 1 and "another process" in others[1].errors
    else:
        assert others[1].end() == 0 and "press" in (tmp_path / "out.html").read_text()
    assert service.end(stop) == 0
    assert [service.lines[-1][name] for name in ("type", "rows", "rejected")] == ["summary", 1000, 1]


def test_kill_9_loses_nothing(tmp_path, catdrift):
    def start(*arguments):
        return catdrift(*arguments).subscribed().process

    outcome = survive_kills(tmp_path, kills=3, messages_per_kill=200, in_flight=20, start=start)
    # This holds even for Mosquitto 2.0.11, which answers each acknowledgement with 20 more messages.
    assert outcome.lost == 0 and outcome.repeated <= 3 * 20


def test_the_last_will_tells_of_a_kill(broker, catdrift, listen):
    heard = listen(broker, "out/status")
    catdrift("run", broker.url, "--topic", "#", "--publish", "out").subscribed().end(signal.SIGKILL)
    wait_until(lambda: [text for _, text in heard] == ["online", "offline"])


def test_a_full_disk_stops_the_service_and_loses_nothing(broker, catdrift, stream, tmp_path):
    line = ["run", broker.url, "--topic", "#", "--state", tmp_path / "state"]
    cramped = catdrift(*line, largest_file=200_000).subscribed()
    broker.publish([("press", json.dumps(row)) for row in stream(3000)])
    assert cramped.end() == 1 and "disk is full" in cramped.errors and "Traceback" not in cramped.errors
    roomy = catdrift(*line).subscribed()
    wait_until(lambda: stored_rows(tmp_path / "state") >= 3000)
    assert roomy.end(signal.SIGTERM) == 0 and roomy.lines[-1]["rows"] == 3000


def test_status_of_a_folder_without_a_store(catdrift, tmp_path):
    status = catdrift("status", tmp_path)
    assert status.end() == 1 and "holds no store" in status.errors


def test_the_demo_finds_the_three_mishaps(catdrift, tmp_path):
    demo = catdrift("demo", "--seconds", 0, "--report", tmp_path / "demo.html")
    assert demo.end() == 0, demo.errors
    alerts = [(e["type"], e["key"], e["time"][:10]) for e in demo.lines if e["type"] in ("drift", "silent")]
    assert alerts == [
        ("drift", "zigbee2mqtt/fridge", "2026-03-16"),
        ("drift", "zigbee2mqtt/sink_leak", "2026-03-16"),
        ("silent", "zigbee2mqtt/bedroom_radiator", "2026-03-16"),
    ]
    assert "http://127.0.0.1:" in demo.errors
    assert "2 open incidents and 1 silent device" in (tmp_path / "demo.html").read_text()


def test_the_example_with_an_aiomqtt_client(broker, stream):
    line = [sys.executable, "-u", EXAMPLES / "mqtt_feed.py", "127.0.0.1", str(broker.port), "plant/#"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as example:
        try:
            assert "Listening" in example.stdout.readline()
            broker.publish([("plant/press", json.dumps(row)) for row in stream(1000)])
            assert "plant/press" in example.stdout.readline()
        finally:
            example.kill()


def test_the_example_with_a_model_per_device(capsys):
    runpy.run_path(EXAMPLES / "per_device.py", run_name="__main__")
    printed = capsys.readouterr().out
    assert "has sent nothing" in printed and "cluster" in printed
