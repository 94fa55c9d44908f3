"""`catdrift run` against the River script that a user would write, as whole processes."""

import compileall
import gzip
import itertools
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import river_catdrift
from river_catdrift.io.files.recording import Recorded, as_line

from ..common import find, table
from ..service import mushrooms
from .streams import Stream

COMMAND = [sys.executable, "-m", "river_catdrift"]
FORMATS = {"CSV": "rows.csv", "JSON Lines": "rows.jsonl", "Parquet": "rows.parquet"}
_PEER_ROWS = 100_000
_KDD_SYMBOLS = ("protocol_type", "service", "flag", "land", "logged_in", "is_host_login", "is_guest_login")

_SCRIPT = """
import itertools, sys
from river import cluster, preprocessing, stream
path, k, n_rows, numbers, dropped = sys.argv[1], *map(int, sys.argv[2:4]), *map(str.split, sys.argv[4:])
if numbers:
    model = preprocessing.StandardScaler() | cluster.KMeans(k, seed=0)
else:
    model = preprocessing.OneHotEncoder() | cluster.KMeans(k, seed=0)
rows = stream.iter_csv(path, converters=dict.fromkeys(numbers, float), drop=dropped)
for x, _ in itertools.islice(rows, n_rows):
    model.predict_one(x)
    model.learn_one(x)
"""

_PIVOT_SCRIPT = """
import sys
import pandas as pd
from river import cluster, preprocessing
log = pd.read_csv(sys.argv[1])
wide = log.pivot_table(index="time", columns="sensor", values="value", aggfunc="last").ffill().bfill()
model = preprocessing.StandardScaler() | cluster.KMeans(5, seed=0)
for x in wide.to_dict("records"):
    model.predict_one(x)
    model.learn_one(x)
"""

_REPLAY_SCRIPT = """
import collections, json, sys
from river import cluster, preprocessing
first = getattr(preprocessing, sys.argv[2])
models = collections.defaultdict(lambda: first() | cluster.KMeans(5, seed=0))
for line in open(sys.argv[1]):
    message = json.loads(line)
    x, model = json.loads(message["payload"]), models[message["topic"]]
    model.predict_one(x)
    model.learn_one(x)
"""
_LONG_LOG_ROWS = 100_000


def _seconds(*command: object, repeats: int = 1) -> tuple[float, str]:
    """The least CPU time that a process took, and what it printed."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times = []
    for _ in range(repeats):
        before = used()
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True)
        times.append(used() - before)
    return min(times), done.stdout


def _script(path: Path, k: int, n_rows: int, numbers: list[str], dropped: tuple[str, ...] = ()) -> float:
    return _seconds(sys.executable, "-c", _SCRIPT, path, k, n_rows, " ".join(numbers), " ".join(dropped))[0]


def _run(path: Path, *options: str) -> tuple[float, int]:
    """The command's seconds, and the rows that it learned."""
    compileall.compile_dir(Path(river_catdrift.__file__).parent, quiet=2)  # as pip has done for the peer
    took, output = _seconds(*COMMAND, "run", path, *options)
    return took, json.loads(output.splitlines()[-1])["rows"]


def _ours(path: Path, n_rows: int, *options: str) -> float:
    took, learned = _run(path, *options)
    if learned != n_rows:
        raise SystemExit(f"catdrift learned {learned:,} of the {n_rows:,} rows of {path.name}")
    return took


def _write_other_formats(frame: pd.DataFrame, folder: Path) -> None:
    frame.to_json(folder / FORMATS["JSON Lines"], orient="records", lines=True)
    frame.to_parquet(folder / FORMATS["Parquet"])


class Files:
    """A stream in each format. `peer` is the script's rate on the CSV, from its start-up and its first rows."""

    def __init__(self, stream: Stream, folder: Path) -> None:
        self.stream, self.folder, path = stream, folder, folder / FORMATS["CSV"]
        folder.mkdir()
        frame = stream.frame.round(4)
        frame.to_csv(path, index=False)
        _write_other_formats(frame, folder)
        n_timed, numbers = min(len(stream), _PEER_ROWS), list(frame) if stream.is_numeric else []
        start_up, took = (_script(path, stream.k, n_rows, numbers) for n_rows in (0, n_timed))
        self.peer = len(stream) / (start_up + (took - start_up) * len(stream) / n_timed)

    def rate(self, method: str, kind: str) -> float:
        told = [f"--set=n_clusters={self.stream.k}"] if method in ("MDDL", "KModes") else []
        path, n_rows = self.folder / FORMATS[kind], len(self.stream)
        return n_rows / _ours(path, n_rows, f"--model={method.lower()}", *told)


def against_scripts(data: Path | None, n_rows: int) -> None:
    after_river = (
        "import river.cluster, time; start = time.process_time(); "
        "from river_catdrift import cluster, drift; print(time.process_time() - start)"
    )
    imports = min(float(_seconds(sys.executable, "-c", after_river)[1]) for _ in range(3))
    helps = _seconds(*COMMAND, "--help", repeats=3)[0]
    table(
        ["start-up", "seconds"], [["`catdrift --help`", helps], ["importing the models after River", imports]]
    )
    with tempfile.TemporaryDirectory() as folder:
        table(["KDD rows", "model", "the script on CSV, seconds", *FORMATS], _kdd(data, Path(folder), n_rows))
        table(
            ["input", "lines", "rows learned", "the script, seconds", "the command, seconds", "times faster"],
            (
                [name, f"{n_lines:,}", f"{learned:,}", *(f"{each:.1f}" for each in (peer, took, peer / took))]
                for name, n_lines, peer, (took, learned) in _logs(
                    data, Path(folder), min(n_rows, _LONG_LOG_ROWS)
                )
            ),
        )


def _logs(data: Path | None, folder: Path, most: int):
    """A flat's sensors as a long log and as a recording, and a recording of 20 devices with 22 categories."""
    log = pd.read_csv(find(data, "feeds/open_smart_home_events"), nrows=most).drop(columns="class")
    log.to_csv(path := folder / "log.csv", index=False)
    peer = _seconds(sys.executable, "-c", _PIVOT_SCRIPT, path)[0]
    yield (
        "`--pivot` of a flat's sensors",
        len(log),
        peer,
        _run(path, "--pivot", "sensor", "value", "--time=time"),
    )
    flat = [(time, f"flat/{sensor}", {"value": value}) for time, sensor, value in log.itertuples(index=False)]
    devices = [(1.7e9 + n / 2, f"device/{n % 20}", x) for n, x in enumerate(mushrooms(data, most))]
    for name, messages, first in (
        ("A recording of those sensors", flat, "StandardScaler"),
        ("A recording of 20 devices with 22 categories", devices, "OneHotEncoder"),
    ):
        lines = (
            as_line(Recorded(topic, json.dumps(x).encode(), False, float(t))) for t, topic, x in messages
        )
        (path := folder / f"{first}.jsonl").write_text("".join(lines))
        yield name, len(messages), _seconds(sys.executable, "-c", _REPLAY_SCRIPT, path, first)[0], _run(path)


def _kdd(data: Path | None, folder: Path, most: int):
    path = folder / "rows.csv.gz"
    with gzip.open(find(data, "kddcup99_10pct"), "rt") as whole, gzip.open(path, "wt", 6) as part:
        part.writelines(itertools.islice(whole, most + 1))
    frame = pd.read_csv(path)
    _write_other_formats(frame, folder)
    dropped = (*_KDD_SYMBOLS, "class")
    peer = _script(path, 23, len(frame), [name for name in frame if name not in dropped], dropped)
    paths = [path, *(folder / name for name in list(FORMATS.values())[1:])]
    for model, ignored in (("catstream", ()), ("dcstream", _KDD_SYMBOLS)):
        options = "--target=class", f"--model={model}", *(f"--ignore={name}" for name in ignored)
        times = [_ours(each, len(frame), *options) for each in paths]
        yield [f"{len(frame):,}", model, f"{peer:.0f}", *(f"{peer / took:.1f}" for took in times)]
