"""The command as users run it: a real process, with real pipes, signals and a terminal."""

import asyncio
import contextlib
import csv
import json
import os
import pty
import random
import signal
import subprocess
import sys

import pandas as pd
import pytest

from river_catdrift import aio, cluster, io
from river_catdrift.cli import main

COMMAND = [sys.executable, "-m", "river_catdrift"]
STATES = {"idle": ("off", "shut", "low"), "busy": ("on", "open", "high"), "fault": ("on", "jammed", "none")}


def machine_rows(count=3000):
    """Two states, and a third from half way on."""
    draw = random.Random(1)
    for row in range(count):
        state = draw.choice(["idle", "busy"] if row < count // 2 else ["idle", "fault", "fault"])
        yield {
            "at": 1_772_352_000 + 60 * row,
            "device": f"pump{row % 2}",
            **dict(zip(("motor", "valve", "flow"), STATES[state])),
            "state": state,
        }


ROWS = list(machine_rows())
HIDE = ["--ignore", "at", "--ignore", "device", "--target", "state"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(ROWS).to_csv("in.csv", index=False)
    return tmp_path


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def process(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=100, **options)


@pytest.fixture
def catdrift(capsys):
    """The command in this process, where a new one would add nothing but time."""

    def call(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, stopped.value.code or 0, *capsys.readouterr())

    return call


def written(path="out.csv"):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "river_catdrift", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "river", "rich", "asyncio"}
    assert all(option in done.stdout for option in ("--target", "--labels", "--topic", "--workers"))


def test_a_run_finds_the_change_and_labels_rows_as_the_model_would():
    done = process("run", "in.csv", *HIDE, "--labels", "out.csv", "--report", "out.html")
    assert done.returncode == 0, done.stderr
    *events, summary = lines_of(done.stdout)
    drifts = [event for event in events if event["type"] == "drift"]
    assert 1500 <= drifts[0]["row"] < 1700
    assert "went from" in drifts[0]["explanation"]
    assert (summary["type"], summary["rows"], summary["rejected"]) == ("summary", 3000, 0)
    assert summary["drifts"] == len(drifts)
    assert summary["scores"]["windows"]["purity"] > 0.95

    labelled = pd.read_csv("out.csv")
    assert labelled.drop(columns="cluster").equals(pd.DataFrame(ROWS))
    expected = cluster.CatStream().predict_learn_many(labelled[["motor", "valve", "flow"]])
    assert labelled["cluster"].tolist() == expected.tolist()
    with open("out.html", encoding="utf-8") as page:
        assert "jammed" in page.read()


@pytest.mark.parametrize("model", ["catstream", "mddl", "kmodes"])
def test_every_format_gives_the_same_output_every_time(catdrift, model):
    pd.DataFrame(ROWS).to_parquet("in.parquet")
    pd.DataFrame(ROWS).to_json("in.jsonl.gz", orient="records", lines=True)
    outputs = [
        catdrift("run", name, *HIDE, "--model", model).stdout
        for name in ("in.csv", "in.parquet", "in.jsonl.gz")
    ]
    assert lines_of(outputs[0])[-1]["rows"] == 3000
    assert outputs[0] == outputs[1] == outputs[2]


def test_set_reaches_the_model(catdrift):
    done = catdrift("run", "in.csv", *HIDE, "--model", "kmodes", "--set", "n_clusters=2")
    assert len(lines_of(done.stdout)[-1]["clusters"]) == 2


def test_dcstream_takes_numbers_and_names_a_row_that_has_none(catdrift, folder):
    rows = [f"{n % 2 * 50 + n % 7},{n % 5 + 1}\n" for n in range(400)]
    (folder / "numbers.csv").write_text("".join(["x,y\n", *rows, "oops,1\n"]))
    done = catdrift(
        "run", "numbers.csv", "--model", "dcstream", "--set", "window_size=100", "--labels", "out.csv"
    )
    *events, summary = lines_of(done.stdout)
    assert (summary["rows"], summary["rejected"]) == (400, 1)
    assert [event["line"] for event in events if event["type"] == "rejected"] == [402]
    assert written()[-1] == {"x": "oops", "y": "1", "cluster": ""}


def test_keys_and_times_are_the_same_on_workers(catdrift):
    arguments = ["run", "in.csv", "--key", "device", "--time", "at", "--target", "state"]
    alone, spread = (
        catdrift(*arguments, "--labels", "a.csv"),
        catdrift(*arguments, "--labels", "b.csv", "--workers", "2"),
    )
    assert spread.returncode == 0, spread.stderr
    *events, summary = lines_of(alone.stdout)
    drifts = [event for event in events if event["type"] == "drift"]
    assert {drift["key"] for drift in drifts} == {"pump0", "pump1"}
    assert all(drift["time"].startswith("2026-03-02T") for drift in drifts)
    assert summary["scores"]["windows"]["purity"] > 0.9
    assert spread.stdout == alone.stdout
    assert written("a.csv") == written("b.csv")


@pytest.mark.parametrize("name", ["in.jsonl", "in.parquet"])
def test_dots_lead_into_nested_rows(catdrift, name):
    nested = [{"meta": {"id": row["device"], "state": row["state"]}, "valve": row["valve"]} for row in ROWS]
    pd.DataFrame(nested).to_json("in.jsonl", orient="records", lines=True)
    pd.DataFrame(nested).to_parquet("in.parquet")
    summary = lines_of(catdrift("run", name, "--key", "meta.id", "--target", "meta.state").stdout)[-1]
    assert {each["key"] for each in summary["clusters"]} == {"pump0", "pump1"}
    assert all(list(each["representative"]) == ["valve"] for each in summary["clusters"])
    assert summary["scores"]["overall"]["purity"] > 0.8


def test_a_state_folder_gives_a_status_and_a_report(catdrift, folder):
    async def learn():
        async with aio.Processor(cluster.CatStream(), key="device", time="at", state="state") as processor:
            return [event async for event in processor.run(io.read_batches("in.csv"))]

    asyncio.run(learn())
    [status] = lines_of(catdrift("status", "state").stdout)
    assert (status["rows"], status["rejected"]) == (3000, 0)
    assert catdrift("report", "state", "out.html").returncode == 0
    assert "pump1" in (folder / "out.html").read_text(encoding="utf-8")
    assert "part of the state" in catdrift("report", "state", max((folder / "state").iterdir())).stderr


def test_bad_lines_on_standard_input_are_counted_and_numbered():
    done = process("run", "-", input="a,b\nx,1\ny\nz,2\n")
    rejected, summary = lines_of(done.stdout)
    assert (rejected["type"], rejected["line"], rejected["sample"]) == ("rejected", 3, "y")
    assert (done.returncode, summary["rows"], summary["rejected"]) == (0, 2, 1)
    assert "line 3" in done.stderr


MISTAKES = {
    "run nowhere.csv": "nowhere.csv: No such file",
    "run .": "Is a directory",
    "run in.csv --target Stat": "no column 'Stat'. Did you mean 'state'? It has: at, device, motor",
    "run in.csv --ignore valv": "--ignore: in.csv has no column 'valv'",
    "run in.csv --key devise": "Did you mean 'device'?",
    "run in.csv --model kmeans": "'catstream', 'mddl', 'kmodes', 'dcstream'",
    "run in.csv --model mddl --set n_cluster=3": "Did you mean 'n_clusters'?",
    "run in.csv --model mddl --set n_clusters=many": "n_clusters must be an integer",
    "run in.csv --set 3": "NAME=VALUE",
    "run in.csv --labels ./in.csv": "would overwrite the input",
    "run in.csv --report link.csv": "would overwrite the input",
    "run in.csv --labels x --report x": "would overwrite the labels",
    "run in.csv --labels no/out.csv": "there is no folder no",
    "run in.csv --record s": "--record is for a broker",
    "run in.csv --one-model": "is for a broker or its recording",
    "run in.csv --workers 2": "need a --key",
    "run in.csv --encoding klingon": "encoding must be",
    "run mqtt://127.0.0.1": "--topic",
    "run mqtt://127.0.0.1 --topic t --labels x.csv": "--labels is for files",
    "run ftp://me:secret@127.0.0.1/x.csv": "Can't read from ftp://.",
    "status nowhere": "nowhere",
    "report nowhere out.html": "nowhere",
}


@pytest.mark.parametrize("arguments", MISTAKES)
def test_a_mistake_is_one_line_and_destroys_nothing(catdrift, folder, arguments):
    os.symlink("in.csv", "link.csv")
    before = (folder / "in.csv").read_bytes()
    done = catdrift(*arguments.split())
    assert done.returncode in (1, 2)
    assert done.stdout == ""
    [message] = done.stderr.splitlines()
    assert MISTAKES[arguments] in message
    assert "secret" not in message
    assert (folder / "in.csv").read_bytes() == before
    assert sorted(os.listdir()) == ["in.csv", "link.csv"]


def test_redirected_input_is_not_overwritten_either():
    with open("in.csv") as file:
        assert "would overwrite the input" in process("run", "-", "--labels", "in.csv", stdin=file).stderr


def test_a_file_of_which_nothing_can_be_learned_is_an_error(catdrift):
    done = catdrift("run", "in.csv", "--model", "dcstream")
    assert done.returncode == 1
    assert "No row of in.csv could be learned" in done.stderr
    assert "CatStream" in done.stderr


def test_a_misspelt_json_field_is_named(catdrift, folder):
    (folder / "in.jsonl").write_text('{"a": {"b": 1}}\n')
    assert "no column 'a.c'" in catdrift("run", "in.jsonl", "--ignore", "a.c").stderr


@contextlib.contextmanager
def live(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "run", "-", *arguments], text=True, bufsize=1, **pipes) as running:
        try:
            yield running
        finally:
            running.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_live_pipe_reports_at_once_and_a_signal_keeps_the_results(number):
    with live("--labels", "out.csv") as running:
        running.stdin.write('{"a": "x"}\n{"a": "y"}\nbroken\n')
        assert json.loads(running.stdout.readline())["line"] == 3
        running.send_signal(number)
        assert running.wait(60) == 128 + number
        summary = lines_of(running.stdout.read())[-1]
        assert "Traceback" not in running.stderr.read()
    assert (summary["rows"], summary["interrupted"]) == (2, True)
    assert [row["a"] for row in written()] == ["x", "y"]


def test_a_closed_pipe_ends_the_run_quietly():
    with live() as running:
        running.stdout.close()
        running.stdin.write('{"a": "x"}\nbroken\n')
        assert running.wait(60) == 141
        assert running.stderr.read() == ""


def test_a_terminal_gets_sentences_and_no_commands_from_the_data():
    frame = pd.DataFrame(ROWS).replace("jammed", "[/red]\x1b]0;x\x07")
    frame.to_csv("in.csv", index=False)
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen(
        [*COMMAND, "run", "in.csv", *HIDE], stdout=terminal, stderr=terminal, env=environment
    ):
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how Linux says that the other side has closed
            while chunk := os.read(screen, 1 << 16):
                shown += chunk
    os.close(screen)
    assert all(text in shown for text in (b"3,000 rows learned", b"what sets it apart", b"purity", b"[/red]"))
    assert b"drift high" in shown
    assert b"\x1b]0;" not in shown
    assert b'"type"' not in shown


@pytest.mark.parametrize(
    ("name", "hidden", "rows"),
    [
        ("mushroom.csv.gz", [], 8124),
        ("adl_ordonez_b.csv", ["--ignore=start_time", "--ignore=end_time"], 2334),
    ],
)
def test_real_files(catdrift, data_file, name, hidden, rows):
    summary = lines_of(catdrift("run", data_file(name), "--target", "class", *hidden).stdout)[-1]
    assert (summary["rows"], summary["rejected"]) == (rows, 0)
    assert len(summary["clusters"]) > 1
    assert summary["scores"]["overall"]["adjusted_rand"] > 0
