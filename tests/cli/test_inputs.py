"""Files as users bring them, through the command."""

import datetime as dt
import json
import random
from pathlib import Path

import pandas as pd
import pytest

from river_catdrift.cli import main

START = dt.datetime(2026, 3, 11, tzinfo=dt.UTC)
TIMES = [START + dt.timedelta(minutes=5 * n) for n in range(900)]
SKY = ["sun" if n < 600 else "snow" for n in range(900)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The exit status, events and notes of `catdrift run`, on a frame or text if one is given."""
    monkeypatch.chdir(tmp_path)

    def run(content, *options):
        Path("in").write_text(content if isinstance(content, str) else content.to_csv(index=False))
        with pytest.raises(SystemExit) as end:
            main(["run", "in", *options])
        out, notes = capsys.readouterr()
        return end.value.code or 0, [json.loads(line) for line in out.splitlines()], notes

    return run


def sky(**formats):
    return pd.DataFrame({**{n: [f"{t:{f}}" for t in TIMES] for n, f in formats.items()}, "Sky": SKY})


def first_drift(events):
    return next(event for event in events if event["type"] == "drift")


def test_a_lone_column_of_times_is_used_however_it_is_written(run):
    _, clean, notes = run(sky(At="%Y-%m-%dT%H:%M:%SZ"), "--time", "at")
    assert not notes
    assert first_drift(clean)["time"].startswith("2026-03-13T02:")
    for formats in (
        {"At": "%d/%m/%Y %H:%M"},
        {"Time": "%Y%m%d%H%M"},
        {"Day": "%m/%d/%y", "Clock": "%I:%M %p"},
    ):
        status, events, notes = run(sky(**formats))
        assert (status, events) == (0, clean)
        assert f"times from {next(iter(formats))!r}" in notes


@pytest.mark.parametrize(
    ("frame", "note"),
    [
        (sky(start="%Y-%m-%d %H:%M", end="%Y-%m-%d %H:59"), "--time names the one"),
        (sky(born="%Y-%m-%d %H:%M").sample(frac=1, random_state=0), "in no order"),
        (sky(at="%d/%m/%Y %H:%M")[:200], "--time-format"),
    ],
)
def test_times_in_doubt_are_not_used_unasked(run, frame, note):
    status, events, notes = run(frame)
    assert (status, events[-1]["rows"], events[0].get("time")) == (0, len(frame), None)
    assert note in notes


def test_a_zone_says_how_times_are_read_and_shown(run):
    frame = sky(at="%Y-%m-%d %H:%M")
    drift = first_drift(run(frame, "--timezone", "Asia/Tokyo")[1])
    assert (drift["time"][:14], drift["time"][-6:]) == ("2026-03-13T02:", "+09:00")
    assert "JST" in drift["explanation"]


def test_time_that_runs_backwards_is_noted_with_its_line(run):
    frame = sky(at="%Y-%m-%d %H:%M")
    assert "backwards on line 302" in run(pd.concat([frame[600:], frame[:600]]))[2]


def test_the_labels_keep_the_times_as_they_were_written(run):
    frame = sky(at="%d/%m/%Y %H:%M")
    for content in (frame, frame.to_json(orient="records")):
        run(content, "--labels", "out.csv")
        assert pd.read_csv("out.csv")[["at", "Sky"]].equals(frame)


def test_an_export_sorted_by_entity(run):
    draw = random.Random(0)
    log = pd.DataFrame(
        [("sky", state, time) for state, time in zip(SKY, TIMES)]
        + [("door", draw.choice(["on", "off"]), time) for time in TIMES],
        columns=["entity_id", "state", "last_changed"],
    )
    assert "--key entity_id gives each a model, and --pivot entity_id state" in run(log)[2]
    for options in (["--key", "Entity_ID"], ["--pivot", "entity_id", "State"]):
        status, events, notes = run(log, *options)
        assert (status, events) == run(log.sort_values("last_changed", kind="stable"), *options)[:2]
        assert "backwards" not in notes
        assert "snow" in first_drift(events)["explanation"]
    assert events[-1]["rows"] == 900


def test_a_log_needs_a_pattern(run):
    line = '10.0.0.1 - - [{:%d/%b/%Y:%H:%M:%S} +0000] "GET /a HTTP/1.1" {} 51\n'
    text = "".join(line.format(time, 200 if sky == "sun" else 503) for time, sky in zip(TIMES, SKY))
    status, _, notes = run(text)
    assert status == 1
    assert "--pattern" in notes
    status, events, _ = run(text, "--pattern", r'\[(?P<at>.+)\] ".*" (?P<status>\d+)')
    assert first_drift(events)["time"].startswith("2026-03-13T02:")


def test_a_file_that_is_mostly_rejected_is_an_error(run):
    status, _, notes = run("a,b\n" + "x,1\n" * 1000 + "some text\n" * 1500)
    assert status == 1
    assert "Most lines" in notes


def test_a_new_firmware_is_a_new_value(run):
    events = run("firmware,mode\n" + "1.1,a\n1.1,b\n" * 400 + "1.10,a\n1.10,b\n" * 100)[1]
    assert "1.10" in first_drift(events)["explanation"]


@pytest.mark.parametrize(
    ("first", "n_rows"),
    [
        ("-,°C,%", 100),
        (",[°C],[%]\n,Avg,Smp", 100),
        ("hall,unavailable,unavailable", 101),
        ("cellar,n/a,?", 101),
    ],
)
def test_units_under_the_header_are_no_row(run, first, n_rows):
    _, events, notes = run(f"room,warmth,damp\n{first}\n" + "hall,21.5,40\nloft,19,45\n" * 50)
    assert events[-1]["rows"] == n_rows and ("holds units" in notes) == (n_rows == 100)


def test_a_table_that_is_far_too_wide_is_refused_from_its_first_lines(run):
    status, events, notes = run((",".join(["1"] * 100_000) + "\n") * 3)
    assert (status, events) == (1, []) and "100,000 columns, and the limit is 16,384" in notes


def test_a_cell_of_thousands_of_digits_is_text(run):
    status, events, _ = run("a,b\n" + "1,x\n" * 100 + "9" * 4501 + ",x\n", "--model", "kmodes")
    assert (status, events[-1]["rows"]) == (0, 101)
